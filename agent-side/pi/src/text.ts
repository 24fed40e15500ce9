// Wording for notices and results.

import type { Feedback, Judgement } from "./protocol.ts";

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Spells out the control and direction characters that could redraw or reorder a dialog. */
export function visible(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, (character) =>
    character === "\n" || character === "\t" ? character : `\\u{${character.charCodeAt(0).toString(16)}}`,
  );
}

export function count(number: number, singular: string, plural: string = `${singular}s`): string {
  return `${number} ${number === 1 ? singular : plural}`;
}

export function describeVerdict({ reason, rule, source, notes }: Judgement): string {
  return [`${reason} [${rule}, ${source}]`, ...notes].join("\n");
}

export function describeFeedback({ hook, feedback, tone }: Feedback): string {
  return `[hook ${hook}, ${tone}] ${feedback}`;
}

export function isFeedback(text: string): boolean {
  return text.startsWith("[hook ");
}

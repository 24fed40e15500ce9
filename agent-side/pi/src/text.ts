// Wording for dialogs and results.

import type { Event, Feedback, Judgement } from "./protocol.ts";

const SHOWN_DIFF_LINES = 24;
/** Below a longer text the reason is repeated, because its start may have scrolled away. */
const SCREENFUL = 20;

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

export function describeQuestion(judgement: Judgement, event: Event, args: unknown): string {
  const detail = event.op === "exec" ? event.command.split("\n") : (judgement.diff?.split("\n") ?? []);
  if (event.op === "tool") detail.push(JSON.stringify(args ?? {}));
  if (event.op !== "exec" && detail.length > SHOWN_DIFF_LINES) {
    detail.push(`... and ${count(detail.splice(SHOWN_DIFF_LINES).length, "more line")}`);
  }
  const parts = [describeVerdict(judgement), detail.map((line) => `  ${line}`).join("\n")];
  if (detail.length > SCREENFUL) parts.push(judgement.reason);
  return visible(parts.filter(Boolean).join("\n\n"));
}

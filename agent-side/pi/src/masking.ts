// Masks the secrets in the result of a tool that hookgate does not carry out itself.

import type { ToolResultEvent } from "@earendil-works/pi-coding-agent";

import type { Call, Gate } from "./gate.ts";
import type { Event } from "./protocol.ts";
import { messageOf } from "./text.ts";
import { describeWarning } from "./undo.ts";

/** The parts of a result that a model, or a script of the model's, can read. */
export type Shown = Pick<ToolResultEvent, "content" | "structuredContent">;

/** A copy with `change` applied to each text. Pictures stay as they are. */
function mapTexts({ content, structuredContent }: Shown, change: (text: string) => string): Shown {
  // As one text, in which a key can give its value away.
  const json = structuredContent === undefined ? "" : change(JSON.stringify(structuredContent));
  return {
    content: content.map((part) => (part.type === "text" ? { ...part, text: change(part.text) } : part)),
    structuredContent: structuredContent === undefined ? undefined : (JSON.parse(json) as Shown["structuredContent"]),
  };
}

/** `undefined` when there is nothing to change. What cannot be masked is withheld. */
export async function maskResult(
  gate: Gate,
  shown: Shown,
  event: Event | undefined,
  call: Call,
): Promise<Shown | undefined> {
  const texts: string[] = [];
  mapTexts(shown, (text) => (texts.push(text.toWellFormed()), text));
  try {
    const { texts: masked, warnings = [] } = await gate.mask(texts, call, event);
    if (warnings.length === 0 && masked.every((text, index) => text === texts[index])) return undefined;
    const result = mapTexts(shown, () => masked.shift() ?? "");
    result.content.push(...warnings.map((warning) => ({ type: "text" as const, text: describeWarning(warning) })));
    return result;
  } catch (error) {
    const text = `The call ran, but hookgate withheld its result, since it could not look for secrets in it. ${messageOf(error)}`;
    return { content: [{ type: "text", text }], structuredContent: undefined };
  }
}

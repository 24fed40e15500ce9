// Puts a question in Pi's dialog. The choices are those of `Choice` in agent-side/src/question/mod.rs.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

import type { Event, Judgement, Tool } from "./protocol.ts";
import { count, describeVerdict, visible } from "./text.ts";

const SHOWN_DIFF_LINES = 24;
/** Below a longer text the reason is repeated, because its start may have scrolled away. */
const SCREENFUL = 20;

/** A call that needs a person's approval. */
export interface Question {
  judgement: Judgement;
  event: Event;
  tool: Tool | undefined;
}

/** A dismissed dialog is a no. A question is unanswered only where there is no dialog. */
export type Choice = "once" | "no" | "unanswered";

/** One question at a time: Pi runs sibling calls together, and a second dialog would cover the first. */
export class Dialogs {
  private last: Promise<unknown> = Promise.resolve();

  async ask(question: Question, ctx: ExtensionContext, signal: AbortSignal | undefined): Promise<Choice> {
    if (!ctx.hasUI) return "unanswered";
    const show = async (): Promise<boolean> =>
      !signal?.aborted && (await ctx.ui.confirm(title(question), body(question), { signal }));
    const confirmed = this.last.then(show).catch(() => false);
    this.last = confirmed;
    return (await confirmed) ? "once" : "no";
  }
}

/** What the model is told if the choice stops the call. */
export function refusalFor(choice: Choice, judgement: Judgement): string | undefined {
  const because = (why: string): string =>
    `hookgate needs approval for this, and ${why}: ${describeVerdict(judgement)}`;
  switch (choice) {
    case "once":
      return undefined;
    case "no":
      return because("the person did not approve it");
    case "unanswered":
      return because("this Pi session has no dialog to ask in");
    default:
      return choice satisfies never;
  }
}

function title({ event, tool }: Question): string {
  return visible(`hookgate: allow this ${event.op === "tool" ? `call of ${tool?.name}` : event.op}?`);
}

function body(question: Question): string {
  const detail = detailLines(question);
  const parts = [describeVerdict(question.judgement), detail.map((line) => `  ${line}`).join("\n")];
  if (detail.length > SCREENFUL) parts.push(question.judgement.reason);
  return visible(parts.filter(Boolean).join("\n\n"));
}

/** A command is shown whole, and anything else only up to a limit. */
function detailLines({ judgement, event, tool }: Question): string[] {
  if (event.op === "exec") return event.command.split("\n");
  const lines = judgement.diff?.split("\n") ?? [];
  if (event.op === "tool") lines.push(JSON.stringify(tool?.args ?? {}));
  const hidden = lines.length - SHOWN_DIFF_LINES;
  return hidden > 0 ? [...lines.slice(0, SHOWN_DIFF_LINES), `... and ${count(hidden, "more line")}`] : lines;
}

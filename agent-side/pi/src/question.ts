// Shows hookgate's question in Pi's dialog. Its text and its choices come from agent-side/src/question/.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

import type { Event, Judgement, Tool } from "./protocol.ts";
import { describeVerdict, visible } from "./text.ts";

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

/** What the model is told if the choice stops the call. Never the question's text, which can quote a file. */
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
  return visible(question.judgement.question ?? plainBody(question));
}

/** For an older hookgate, which does not word its questions. */
function plainBody({ judgement, event, tool }: Question): string {
  let detail: string | undefined = judgement.diff;
  if (event.op === "exec") detail = event.command;
  if (event.op === "tool") detail = JSON.stringify(tool?.args ?? {});
  // The verdict comes last, so that a long detail cannot scroll it away.
  return [detail?.replace(/^/gm, "  "), describeVerdict(judgement)].filter(Boolean).join("\n\n");
}

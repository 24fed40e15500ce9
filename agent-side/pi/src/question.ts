// Shows hookgate's question in Pi's dialog. Its text and its choices come from agent-side/src/question/.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

import type { Event, Judgement, Remember, Tool } from "./protocol.ts";
import { describeVerdict, visible } from "./text.ts";

/** A call that needs a person's approval. */
export interface Question {
  judgement: Judgement;
  event: Event;
  tool: Tool | undefined;
}

/** A dismissed dialog is a no. A question is unanswered only where there is no dialog. */
export type Choice = "once" | Remember | "no" | "unanswered";

const LABELS: Record<Exclude<Choice, "unanswered">, string> = {
  once: "Yes",
  no: "No",
  session: "Yes, for this session",
  always: "Yes, always",
};

/** One question at a time: Pi runs sibling calls together, and a second dialog would cover the first. */
export class Dialogs {
  private last: Promise<unknown> = Promise.resolve();

  async ask(question: Question, ctx: ExtensionContext, signal: AbortSignal | undefined): Promise<Choice> {
    if (question.judgement.choices?.answered) return "once";
    if (!ctx.hasUI) return "unanswered";
    const chosen = this.last.then(() => show(question, ctx, signal)).catch((): Choice => "no");
    this.last = chosen;
    return chosen;
  }
}

async function show(question: Question, ctx: ExtensionContext, signal: AbortSignal | undefined): Promise<Choice> {
  if (signal?.aborted) return "no";
  const further = question.judgement.choices?.remember ?? [];
  if (further.length === 0) return (await ctx.ui.confirm(title(question), body(question), { signal })) ? "once" : "no";
  const choices = ["once", "no", ...further] as const;
  const labels = choices.map((choice) => LABELS[choice]);
  const rules = visible(question.judgement.choices?.rules ?? "");
  const picked = await ctx.ui.select(`${title(question)}\n${body(question)}\n\n${rules}`.trimEnd(), labels, { signal });
  return choices.find((choice) => LABELS[choice] === picked) ?? "no";
}

/** What the model is told if the choice stops the call. Never the question's text, which can quote a file. */
export function refusalFor(choice: Choice, judgement: Judgement): string | undefined {
  const because = (why: string): string =>
    `hookgate needs approval for this, and ${why}: ${describeVerdict(judgement)}`;
  switch (choice) {
    case "once":
    case "session":
    case "always":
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

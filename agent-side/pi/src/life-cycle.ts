// The status widget, the tools on offer, the model's brief and the closing tally.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

import type { Gate } from "./gate.ts";
import { Loadout, toolLists } from "./loadout.ts";
import { uriOf } from "./places.ts";
import { brief, type Situation, statusLine } from "./summary.ts";
import { describeFeedback, messageOf, visible } from "./text.ts";

export async function survey(gate: Gate, ctx: ExtensionContext): Promise<Situation> {
  const [report, hosts] = await Promise.all([gate.policy(ctx), gate.hosts(ctx)]);
  return { report, hosts };
}

export function showStatus(gate: Gate, ctx: ExtensionContext, situation: Situation): void {
  if (gate.options.status) showWidget(ctx, statusLine(situation, gate.access.size));
}

function showWidget(ctx: ExtensionContext, line: string): void {
  ctx.ui.setWidget("hookgate", [visible(line)], { placement: "belowEditor" });
}

export function followLifeCycle(pi: ExtensionAPI, gate: Gate): void {
  const loadout = new Loadout(pi);
  const isTakenOver = gate.options.project !== undefined;
  let fromSessionStart: string[] = [];
  let briefing = "";

  /** Settings may have changed since the last prompt. Returns the brief. */
  const refresh = async (ctx: ExtensionContext): Promise<string[]> => {
    try {
      const local = isTakenOver ? await gate.policy(ctx, uriOf(ctx.cwd, ".")) : undefined;
      const situation = await survey(gate, ctx);
      const lists = toolLists(local ?? situation.report);
      gate.hasToolList = lists.length > 0;
      loadout.update(lists, situation.report, !isTakenOver && situation.hosts.length > 0, isTakenOver);
      showStatus(gate, ctx, situation);
      return [...brief(situation, isTakenOver), ...fromSessionStart];
    } catch (error) {
      // Unknown is not absent: a remote call must still be put to the local tool list.
      gate.hasToolList = true;
      showWidget(ctx, messageOf(error));
      return [messageOf(error)];
    }
  };

  pi.on("session_start", async (_event, ctx) => {
    await refresh(ctx);
    // A failure here is the one that the widget already shows.
    const outcome = await gate.report({ op: "session-start" }, { ctx, cwd: gate.project(ctx) }).catch(() => undefined);
    const project = gate.options.isAttached ? [await gate.briefing(ctx).catch(messageOf)] : [];
    fromSessionStart = [...project, ...(outcome?.feedback?.map(describeFeedback) ?? [])];
  });

  pi.on("before_agent_start", async (event, ctx) => {
    briefing = (await refresh(ctx)).join("\n");
    if (gate.options.brief === "system") event.systemPromptOptions.sections.hookgate = briefing;
  });

  pi.on("context", ({ messages }) => {
    const position = messages.findLastIndex(({ role }) => role === "user");
    const latest = messages[position];
    if (gate.options.brief !== "user" || briefing === "" || latest?.role !== "user") return undefined;
    const parts =
      typeof latest.content === "string" ? [{ type: "text" as const, text: latest.content }] : latest.content;
    const content = [...parts, { type: "text" as const, text: `<hookgate>\n${briefing}\n</hookgate>` }];
    return { messages: messages.with(position, { ...latest, content }) };
  });

  pi.on("agent_end", (_event, ctx) => {
    const counts = Object.entries(gate.tally).filter(([, calls]) => calls > 0);
    gate.tally = { allowed: 0, approved: 0, refused: 0, denied: 0 };
    if (gate.options.status && counts.length > 0) {
      ctx.ui.notify(`hookgate: ${counts.map(([fate, calls]) => `${calls} ${fate}`).join(", ")}`, "info");
    }
  });

  pi.on("session_shutdown", () => gate.close());
}

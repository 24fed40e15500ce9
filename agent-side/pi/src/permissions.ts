// The person's changes to the 16 slots of the access table, for the running session.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

import type { Gate } from "./gate.ts";
import type { Decision, PolicyReport } from "./protocol.ts";

const PREFIX = "files.access.";
const DECISIONS: Decision[] = ["allow", "ask", "deny"];
const DONE = "Done";

function slotsOf(report: PolicyReport): string[] {
  const keys = Object.keys(report.policy.settings).filter((key) => key.startsWith(PREFIX));
  return keys.map((key) => key.slice(PREFIX.length));
}

/** A floor is named where it is stricter, since no change made here gets past it. */
function describeSlot(report: PolicyReport, slot: string): string {
  const strictness = (value: unknown): number => DECISIONS.indexOf(value as Decision);
  const own = report.policy.settings[PREFIX + slot];
  const floors = report.floors.flatMap(({ settings }) => {
    const floor = settings[PREFIX + slot];
    if (strictness(floor?.value) <= strictness(own?.value)) return [];
    const source = floor?.source.startsWith("preset") ? settings.preset?.source : floor?.source;
    return [`, but ${floor?.value} by ${source}`];
  });
  return `${slot}: ${own?.value}${own?.source === "session" ? " (this session)" : ""}${floors.join("")}`;
}

/** With no words, opens the dialog. Otherwise takes `SLOT DECISION`. Returns what to tell the person. */
export async function changePermissions(gate: Gate, words: string[], ctx: ExtensionContext): Promise<string> {
  let report = await gate.policy(ctx);
  const slots = slotsOf(report);
  const set = async (slot: string, decision: Decision): Promise<void> => {
    gate.access.set(slot, decision);
    report = await gate.policy(ctx);
  };
  if (words.length > 0) {
    const [slot = "", word] = words;
    const decision = DECISIONS.find((known) => known === word);
    if (words.length > 2 || !slots.includes(slot) || decision === undefined) {
      throw new Error("give a slot and allow, ask or deny: /hookgate permissions internal.unprotected.write allow");
    }
    await set(slot, decision);
  }
  for (let isOpen = words.length === 0 && ctx.hasUI; isOpen;) {
    const rows = slots.map((slot) => describeSlot(report, slot));
    const slot = slots[rows.indexOf((await ctx.ui.select("Permissions for this session", [...rows, DONE])) ?? DONE)];
    isOpen = slot !== undefined;
    const word = slot && (await ctx.ui.select(slot, DECISIONS));
    const decision = DECISIONS.find((known) => known === word);
    if (slot && decision) await set(slot, decision);
  }
  return [...gate.access.keys()].map((slot) => describeSlot(report, slot)).join("\n") || "No permission is changed.";
}

// Which tools the model is offered. This only saves it from trying what would be stopped: each call is still judged.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

import { JOB_TOOL } from "./jobs.ts";
import type { Policy, PolicyReport } from "./protocol.ts";
import { policiesOf } from "./summary.ts";
import { REMOTE_TOOLS } from "./tools.ts";

const SHELLS = ["bash", "powershell"];
const SEARCHES = ["grep", "find", "ls"];

/** What `tools` and `customTools` load, for each `lockdown` block in force. */
export function toolLists(report: PolicyReport): string[][] {
  return policiesOf(report).flatMap(({ piTools }) => {
    if (!piTools) return [];
    const custom = Object.entries(piTools.value.customTools).filter(([, decision]) => decision !== "deny");
    return [[...piTools.value.tools, ...custom.map(([name]) => name)]];
  });
}

function runsNoCommands({ settings, rules }: Policy): boolean {
  const permitsSome = rules.some(({ value }) => value.command !== undefined && value.decision === "allow");
  return settings["commands.default"]?.value === "deny" && !permitsSome;
}

export class Loadout {
  private added: string[] = [];
  private removed: string[] = [];

  constructor(private readonly pi: ExtensionAPI) {}

  /** Undoes its own earlier changes first, so that what the person or another extension chose stays. */
  update(lists: string[][], report: PolicyReport, offersRemoteTools: boolean, isTakenOver: boolean): void {
    const active = this.pi.getActiveTools();
    const chosen = [...new Set([...active.filter((name) => !this.added.includes(name)), ...this.removed])];
    let wanted = lists[0]?.filter((name) => lists.every((list) => list.includes(name)));
    if (wanted === undefined) {
      const isOfUse = (name: string): boolean =>
        !REMOTE_TOOLS.includes(name) || (isTakenOver && [JOB_TOOL, "hookgate_action"].includes(name));
      wanted = chosen.filter((name) => offersRemoteTools || isOfUse(name));
      if (policiesOf(report).some(runsNoCommands) && wanted.includes("bash")) {
        wanted = [...wanted.filter((name) => !SHELLS.includes(name)), ...SEARCHES];
      }
    }
    const offered = new Set(wanted);
    this.added = [...offered].filter((name) => !chosen.includes(name));
    this.removed = chosen.filter((name) => !offered.has(name));
    if (offered.symmetricDifference(new Set(active)).size > 0) this.pi.setActiveTools([...offered]);
  }
}

// The package's entry point. Every verdict comes from `hookgate rpc`; nothing here decides.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

import { registerCommands } from "../src/commands.ts";
import { Gate } from "../src/gate.ts";
import { guardToolCalls } from "../src/guard.ts";
import { announceGuard } from "../src/hooks.ts";
import { followLifeCycle } from "../src/life-cycle.ts";
import { readOptions } from "../src/options.ts";
import { takeOverBuiltIns } from "../src/takeover.ts";
import { registerTools } from "../src/tools.ts";

export default function hookgate(pi: ExtensionAPI): void {
  const gate = new Gate(pi, readOptions(process.env));
  const ownTools = new Set([...registerTools(pi, gate), ...takeOverBuiltIns(pi, gate)]);
  announceGuard(pi);
  guardToolCalls(pi, gate, ownTools);
  followLifeCycle(pi, gate);
  registerCommands(pi, gate);
}

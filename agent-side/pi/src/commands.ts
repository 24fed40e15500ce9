// /hookgate, and the two names that pi-lockdown's users know.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

import type { Gate } from "./gate.ts";
import { showStatus, survey } from "./life-cycle.ts";
import { changePermissions } from "./permissions.ts";
import { placeIn, placeOf } from "./places.ts";
import type { Event } from "./protocol.ts";
import { describeHosts, statusLines } from "./summary.ts";
import { describeVerdict, messageOf, visible } from "./text.ts";

/** Takes the text after the subcommand, and returns what to tell the person. */
type Subcommand = (text: string, ctx: ExtensionContext) => Promise<string>;

const CHECK_USAGE = "/hookgate check [-C PLACE] COMMAND, or read|list|write|delete PLACE, or move|copy FROM TO";

function firstWord(text: string): [string, string] {
  const [, word = "", rest = ""] = /^\s*(\S*)\s*(.*)$/s.exec(text) ?? [];
  return [word, rest.trimEnd()];
}

/** People quote a command here as they would in a shell. */
function unquoted(text: string): string {
  return /^'([^']*)'$|^"([^"]*)"$/s.exec(text.trim())?.slice(1).join("") ?? text;
}

function eventToCheck(text: string, base: string): Event {
  const [op, rest] = firstWord(text);
  const [from, to] = firstWord(rest);
  switch (op) {
    case "read":
    case "list":
    case "write":
    case "delete":
      if (rest !== "") return { op, path: placeOf(base, rest) };
      break;
    case "move":
    case "copy":
      if (to !== "") return { op, from: placeOf(base, from), to: placeOf(base, to) };
      break;
    case "edit":
      if (rest !== "") return { op: "write", path: placeOf(base, rest) };
      break;
    default:
      if (op !== "") return { op: "exec", command: unquoted(op === "exec" ? rest : text) };
  }
  throw new Error(`use ${CHECK_USAGE}`);
}

export function registerCommands(pi: ExtensionAPI, gate: Gate): void {
  const subcommands = new Map<string, Subcommand>();
  subcommands.set("status", async (_text, ctx) => statusLines(await survey(gate, ctx)).join("\n"));
  subcommands.set("hosts", async (_text, ctx) => describeHosts(await gate.hosts(ctx)).join("\n"));
  subcommands.set("check", async (text, ctx) => {
    const [flag, afterFlag] = firstWord(text);
    const [place, rest] = flag === "-C" ? firstWord(afterFlag) : ["", text];
    const cwd = place === "" ? gate.project(ctx) : placeIn(gate.project(ctx), place);
    const judgement = await gate.check(eventToCheck(rest, cwd), { ctx, cwd });
    return `${judgement.decision}: ${describeVerdict(judgement)}`;
  });
  subcommands.set("permissions", async (text, ctx) => {
    const changed = await changePermissions(gate, text.split(/\s+/).filter(Boolean), ctx);
    showStatus(gate, ctx, await survey(gate, ctx));
    return changed;
  });
  subcommands.set("reset", async (_text, ctx) => {
    gate.access.clear();
    showStatus(gate, ctx, await survey(gate, ctx));
    return "The permissions are those of the settings again.";
  });

  const run = async (line: string, ctx: ExtensionContext): Promise<void> => {
    const [name, text] = firstWord(line);
    try {
      const subcommand = subcommands.get(name || "status");
      if (subcommand === undefined) throw new Error(`use /hookgate ${[...subcommands.keys()].join("|")}`);
      ctx.ui.notify(visible(await subcommand(text, ctx)), "info");
    } catch (error) {
      ctx.ui.notify(visible(messageOf(error)), "error");
    }
  };

  pi.registerCommand("hookgate", {
    description: [...subcommands.keys()].join(", "),
    // A finished word is not offered, or its Enter would only close the list.
    getArgumentCompletions: (prefix) =>
      [...subcommands.keys()]
        .filter((name) => name !== prefix && name.startsWith(prefix))
        .map((name) => ({ value: name, label: name })),
    handler: run,
  });
  pi.registerCommand("lockdown:session-permissions", {
    description: "Change hookgate's file permissions for this session",
    handler: (text, ctx) => run(`permissions ${text}`, ctx),
  });
  pi.registerCommand("lockdown:reset", {
    description: "Restore hookgate's file permissions from the settings",
    handler: (_text, ctx) => run("reset", ctx),
  });
}

// The hookgate_* tools, which take local paths and ssh:// places alike.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { type Static, type TObject, type TProperties, Type } from "typebox";

import type { Gate } from "./gate.ts";
import { JOB_PARAMETERS, registerJobTool } from "./jobs.ts";
import { readEvent, runOperation, textResult } from "./operations.ts";
import { placeIn, placeOf } from "./places.ts";
import type { Event, Replacement } from "./protocol.ts";
import { describeHosts } from "./summary.ts";
import { describeChanges, describeWarning } from "./undo.ts";

/** Pi's own tools already do these on the local disk, so they are offered only when a host is enrolled. */
export const REMOTE_TOOLS: string[] = [
  "read",
  "list",
  "grep",
  "find",
  "write",
  "edit",
  "exec",
  "job",
  "action",
  "hosts",
].map((name) => `hookgate_${name}`);

const DEFAULT_RESULTS = 200;
const DEFAULT_CHANGES = 20;

function replacementsOf(input: Partial<Replacement> & { edits?: Replacement[] }): Replacement[] {
  const { old, new: replacement, all, edits = [] } = input;
  if (edits.length > 0 && !old && !replacement) return edits;
  if (edits.length === 0 && old !== undefined && replacement !== undefined) return [{ old, new: replacement, all }];
  throw new Error("hookgate: give either `old` and `new`, or `edits`");
}

/** Returns the names of the tools. */
export function registerTools(pi: ExtensionAPI, gate: Gate): string[] {
  const path = Type.String({ description: "ssh://HOST/absolute/path, or a plain path" });
  const page = {
    offset: Type.Optional(Type.Integer({ minimum: 0, description: "Results to skip" })),
    limit: Type.Optional(Type.Integer({ minimum: 1 })),
  };

  const add = <P extends TProperties>(
    op: Event["op"] | "action",
    description: string,
    properties: P,
    eventOf: (input: Static<TObject<P>>, place: (written: string) => string) => Event,
  ): string => {
    const name = `hookgate_${op}`;
    const onlyLooks = ["read", "list", "grep", "find"].includes(op);
    pi.registerTool({
      name,
      label: `hookgate ${op}`,
      description,
      parameters: Type.Object(properties),
      annotations: { readOnlyHint: onlyLooks },
      // Changes from one message happen in the order that the model gave them.
      executionMode: onlyLooks ? "parallel" : "sequential",
      execute(_id, input, signal, _onUpdate, ctx) {
        const project = gate.project(ctx);
        const event = eventOf(input, (written) => placeOf(project, written));
        const { cwd } = input as { cwd?: string };
        const moved = (event.op === "exec" || event.op === "undo") && cwd ? placeIn(project, cwd) : undefined;
        return runOperation(gate, event, { ctx, signal, cwd: moved, tool: { name, args: input } });
      },
    });
    return name;
  };

  pi.registerTool({
    name: "hookgate_hosts",
    label: "hookgate hosts",
    description: "List the enrolled SSH hosts and their project directories.",
    parameters: Type.Object({}),
    annotations: { readOnlyHint: true },
    async execute(_id, _input, signal, _onUpdate, ctx) {
      await gate.advise({ op: "tool" }, { ctx, signal, cwd: ctx.cwd, tool: { name: "hookgate_hosts" } });
      return textResult(describeHosts(await gate.hosts(ctx)).join("\n"));
    },
  });

  const elsewhere = Type.Optional(Type.String({ description: "ssh://HOST/directory, for another project" }));
  pi.registerTool({
    name: "hookgate_changes",
    label: "hookgate changes",
    description: "List what was deleted or overwritten and can be undone, newest first.",
    parameters: Type.Object({ cwd: elsewhere, limit: page.limit }),
    annotations: { readOnlyHint: true },
    async execute(_id, input, signal, _onUpdate, ctx) {
      await gate.advise({ op: "tool" }, { ctx, signal, cwd: ctx.cwd, tool: { name: "hookgate_changes" } });
      const cwd = input.cwd ? placeIn(gate.project(ctx), input.cwd) : undefined;
      const { changes, warnings = [] } = await gate.changes({ ctx, signal, cwd });
      return textResult(
        [describeChanges(changes, input.limit ?? DEFAULT_CHANGES), ...warnings.map(describeWarning)].join("\n"),
      );
    },
  });

  const undo = {
    id: Type.Optional(Type.String()),
    cwd: elsewhere,
    path: Type.Optional(Type.String({ description: "Only this file or directory" })),
    to: Type.Optional(Type.String({ description: "Write the old versions below this directory instead" })),
    dryRun: Type.Optional(Type.Boolean()),
  };
  const lines = {
    offset: Type.Optional(Type.Integer({ minimum: 1, description: "First line" })),
    limit: Type.Optional(Type.Integer({ minimum: 1, description: "Number of lines" })),
  };
  const search = {
    pattern: Type.String({ description: "Regular expression" }),
    path,
    glob: Type.Optional(Type.String({ description: "Search only the files that match" })),
    ignoreCase: Type.Optional(Type.Boolean()),
    literal: Type.Optional(Type.Boolean()),
    context: Type.Optional(Type.Integer({ minimum: 0, description: "Lines around each match" })),
    includeIgnored: Type.Optional(Type.Boolean()),
    ...page,
  };
  const replacement = { old: Type.String(), new: Type.String(), all: Type.Optional(Type.Boolean()) };
  const edits = {
    path,
    old: Type.Optional(Type.String()),
    new: Type.Optional(Type.String()),
    all: replacement.all,
    edits: Type.Optional(
      Type.Array(Type.Object(replacement), { description: "Several at once, in place of old and new" }),
    ),
  };
  const command = {
    command: Type.String(),
    cwd: Type.Optional(Type.String({ description: "ssh://HOST/directory runs it on that host" })),
    timeout: Type.Optional(Type.Number({ description: "Seconds" })),
    ...JOB_PARAMETERS,
  };
  const ends = { from: path, to: Type.String({ description: "The result's own name, not its parent directory" }) };
  return [
    "hookgate_hosts",
    "hookgate_changes",
    registerJobTool(pi, gate),
    add(
      "undo",
      "Take back a change, by default the project's newest. Files that changed since are left alone.",
      undo,
      (input, place) => ({
        op: "undo",
        id: input.id || undefined,
        paths: input.path ? [place(input.path)] : undefined,
        to: input.to ? place(input.to) : undefined,
        dryRun: input.dryRun,
      }),
    ),
    add("read", "Read a file on an SSH host.", { path, ...lines }, (input, place) =>
      readEvent(place(input.path), input),
    ),
    add("list", "List a directory on an SSH host.", { path, ...page }, (input, place) => ({
      limit: DEFAULT_RESULTS,
      ...input,
      op: "list",
      path: place(input.path),
    })),
    add("grep", "Search the contents of files on an SSH host.", search, (input, place) => ({
      limit: DEFAULT_RESULTS,
      ...input,
      op: "grep",
      path: place(input.path),
    })),
    add("find", "Find files by glob on an SSH host.", { glob: Type.String(), path, ...page }, (input, place) => ({
      limit: DEFAULT_RESULTS,
      ...input,
      op: "find",
      path: place(input.path),
    })),
    add("write", "Create or replace a file on an SSH host.", { path, content: Type.String() }, (input, place) => ({
      op: "write",
      path: place(input.path),
      content: input.content,
    })),
    add(
      "edit",
      "Replace exact text in a file on an SSH host. `old` must match once, unless `all` is set.",
      edits,
      (input, place) => ({
        op: "edit",
        path: place(input.path),
        edits: replacementsOf(input),
      }),
    ),
    add("exec", "Run a shell command on an SSH host, chosen by `cwd`.", command, (input) => ({
      op: "exec",
      command: input.command,
      timeout: input.timeout,
      input: input.stdin || undefined,
      background: input.background,
    })),
    add(
      "action",
      "Run an action that a host's operator has named, such as a restart. Without `id`, list them.",
      {
        id: Type.Optional(Type.String({ pattern: "^[\\w.-]*$" })),
        args: Type.Optional(Type.String({ description: "Its arguments, quoted as in a shell" })),
        cwd: command.cwd,
      },
      (input) => ({ op: "exec", command: `hookgate action ${input.id ?? ""} ${input.args ?? ""}` }),
    ),
    add("delete", "Delete a file, a link or a whole directory, here or on an SSH host.", { path }, (input, place) => ({
      op: "delete",
      path: place(input.path),
    })),
    ...(["move", "copy"] as const).map((op) =>
      add(
        op,
        `${op === "move" ? "Move" : "Copy"} a file or directory, on one host or between two.`,
        ends,
        (input, place) => ({
          op,
          from: place(input.from),
          to: place(input.to),
        }),
      ),
    ),
  ];
}

// In an attached directory, or with HOOKGATE_PI_PROJECT, Pi's built-in tool names work in that remote project.

import {
  createBashToolDefinition,
  createEditToolDefinition,
  createFindToolDefinition,
  createGrepToolDefinition,
  createLsToolDefinition,
  createReadToolDefinition,
  createWriteToolDefinition,
  type ExtensionAPI,
  type ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import { type Static, type TSchema, Type } from "typebox";

import type { Gate } from "./gate.ts";
import { JOB_PARAMETERS } from "./jobs.ts";
import { readEvent, runCommand, runOperation } from "./operations.ts";
import { placeOf } from "./places.ts";
import type { Event } from "./protocol.ts";
import { messageOf } from "./text.ts";

const NOT_RUN = 125;
/** The limits that Pi's descriptions of these tools promise. */
const LIMITS = { grep: 100, find: 1000, ls: 500 };

/** Returns the names that were taken over. */
export function takeOverBuiltIns(pi: ExtensionAPI, gate: Gate): string[] {
  const { project } = gate.options;
  if (project === undefined) return [];
  const place = (written: string | undefined): string => placeOf(project, written?.replace(/^@/, ""));

  const take = <P extends TSchema, D, S>(
    builtIn: ToolDefinition<P, D, S>,
    eventOf: (input: Static<P>) => Event,
  ): string => {
    const { name, renderCall } = builtIn;
    pi.registerTool({
      ...builtIn,
      outputSchema: undefined,
      defaultActive: ["read", "write", "edit", "bash"].includes(name),
      executionMode: ["write", "edit"].includes(name) ? "sequential" : "parallel",
      // With complete arguments, Pi would preview an edit against the local disk.
      renderCall:
        renderCall && name === "edit"
          ? (args, theme, context) => renderCall(args, theme, { ...context, argsComplete: false })
          : renderCall,
      async execute(_id, input, signal, _onUpdate, ctx) {
        const result = await runOperation(gate, eventOf(input), { ctx, signal, tool: { name, args: input } });
        return { ...result, details: undefined as D };
      },
    });
    return name;
  };

  pi.on("before_agent_start", (event) => {
    event.systemPromptOptions.cwd = project;
  });

  pi.on("user_bash", ({ command }, ctx) => ({
    operations: {
      async exec(_prefixed, _cwd, { onData, signal }) {
        const [output, exitCode] = await runCommand(gate, command, { ctx, signal }).catch(
          (error: unknown) => [messageOf(error), NOT_RUN] as const,
        );
        onData(Buffer.from(output));
        return { exitCode };
      },
    },
  }));

  const cwd = process.cwd();
  const bash = createBashToolDefinition(cwd);
  const grep = createGrepToolDefinition(cwd);
  const search = Type.Object({ ...grep.parameters.properties, includeIgnored: Type.Optional(Type.Boolean()) });
  const execution = Type.Object({ ...bash.parameters.properties, ...JOB_PARAMETERS });
  return [
    take(createReadToolDefinition(cwd), (input) => readEvent(place(input.path), input)),
    take(createWriteToolDefinition(cwd), ({ path, content }) => ({ op: "write", path: place(path), content })),
    take(createEditToolDefinition(cwd), ({ path, edits }) => ({
      op: "edit",
      path: place(path),
      edits: edits.map(({ oldText, newText }) => ({ old: oldText, new: newText })),
    })),
    take(
      {
        ...bash,
        description: "Run a shell command in the project. Of long output only the end is shown.",
        promptGuidelines: [],
        parameters: execution as typeof bash.parameters,
      },
      ({ stdin, ...input }: Static<typeof execution>) => ({ ...input, op: "exec", input: stdin || undefined }),
    ),
    take({ ...grep, parameters: search as typeof grep.parameters }, (input) => ({
      limit: LIMITS.grep,
      ...input,
      op: "grep",
      path: place(input.path),
    })),
    take(createFindToolDefinition(cwd), ({ pattern, path, limit = LIMITS.find }) => ({
      op: "find",
      path: place(path),
      glob: pattern,
      limit,
    })),
    take(createLsToolDefinition(cwd), ({ path, limit = LIMITS.ls }) => ({ op: "list", path: place(path), limit })),
  ];
}

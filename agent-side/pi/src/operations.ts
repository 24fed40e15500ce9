// hookgate's operations as tool calls: carries one out, and words its result for the model.

import {
  type AgentToolResult,
  createReadToolDefinition,
  DEFAULT_MAX_BYTES,
  DEFAULT_MAX_LINES,
  type ExtensionToolContext,
  truncateHead,
  truncateTail,
} from "@earendil-works/pi-coding-agent";

import type { Call, Done, Gate } from "./gate.ts";
import { spell } from "./names.ts";
import { isRemote } from "./places.ts";
import { type Event, toBuffer, toText } from "./protocol.ts";
import { count, describeFeedback } from "./text.ts";
import { describeUndo, describeWarning } from "./undo.ts";

export type Result = AgentToolResult<undefined>;

export interface ToolCall extends Call {
  ctx: ExtensionToolContext;
}

const IMAGE_TYPES: Record<string, string> = {
  png: "image/png",
  jpg: "image/jpeg",
  jpeg: "image/jpeg",
  gif: "image/gif",
  webp: "image/webp",
};

export function textResult(text: string): Result {
  return { content: [{ type: "text", text }], details: undefined };
}

function imageType(path: string): string | undefined {
  return IMAGE_TYPES[/\.(png|jpe?g|gif|webp)$/i.exec(path)?.[1]?.toLowerCase() ?? ""];
}

export function readEvent(path: string, { offset, limit }: { offset?: number; limit?: number }): Event {
  if (imageType(path) !== undefined) return { op: "read", path };
  return { op: "read", path, line: offset || 1, lines: limit ?? DEFAULT_MAX_LINES, bytes: DEFAULT_MAX_BYTES };
}

function placesOf(event: Event): string[] {
  if (event.op === "undo") return [...(event.paths ?? []), ...(event.to === undefined ? [] : [event.to])];
  return "path" in event ? [event.path] : "from" in event ? [event.from, event.to] : [];
}

export async function runOperation(gate: Gate, event: Event, toolCall: ToolCall): Promise<Result> {
  const { ctx } = toolCall;
  const call = { ...toolCall };
  const base = call.cwd ?? gate.project(ctx);
  if ([base, ...placesOf(event)].some(isRemote)) {
    // Lockdown's tool list lies in this machine's settings, which another host never reads.
    if (gate.hasToolList) await gate.advise({ op: "tool" }, { ...call, cwd: ctx.cwd });
    call.tool = undefined;
  }
  const done = await gate.perform(event, call);
  if (done.matches !== undefined) await dropDeniedMatches(gate, done, call);
  const mimeType = event.op === "read" ? imageType(event.path) : undefined;
  const result = mimeType ? await imageResult(done, mimeType, call) : textResult(describeOutcome(event, done, base));
  const remarks = [
    ...done.feedback.map(describeFeedback),
    ...(done.change === undefined ? [] : [`[undo id: ${done.change}]`]),
    ...(done.warnings ?? []).map(describeWarning),
  ];
  result.content.push(...remarks.map((text) => ({ type: "text" as const, text })));
  return { ...result, isError: Boolean(done.status) || Boolean(done.undo?.left.length) };
}

/** For a command that the person typed. */
export async function runCommand(gate: Gate, command: string, call: Call): Promise<[string, number]> {
  const done = await gate.perform({ op: "exec", command }, call);
  return [describeOutput(done), done.status ?? 0];
}

async function dropDeniedMatches(gate: Gate, done: Done, call: Call): Promise<void> {
  const [root] = done.resources;
  if (root?.kind !== "directory" || !gate.hasHooks("before-read")) return;
  const denied = new Set<string>();
  for (const file of new Set(done.matches?.map(({ path }) => toText(path)))) {
    if (!(await gate.mayShow(root, file, call))) denied.add(file);
  }
  done.matches = done.matches?.filter(({ path }) => !denied.has(toText(path)));
  done.skipped = (done.skipped ?? 0) + denied.size;
}

/** Pi's own read tool scales a picture to what the model accepts. */
async function imageResult(done: Done, mimeType: string, { ctx, signal }: ToolCall): Promise<Result> {
  const operations = {
    access: async (): Promise<void> => {},
    readFile: async (): Promise<Buffer> => toBuffer(done.content),
    detectImageMimeType: async (): Promise<string> => mimeType,
  };
  const tool = createReadToolDefinition(ctx.cwd, { operations });
  const { content } = await tool.execute("image", { path: "image" }, signal, undefined, ctx);
  return { content, details: undefined };
}

function describeOutcome(event: Event, done: Done, base: string): string {
  switch (event.op) {
    case "read":
      return describeContent(done, event.line ?? 1);
    case "list":
    case "find": {
      const root = { base, path: event.path, isFile: false };
      const names = done.entries?.map(({ path, kind }) => spell(path, root) + (kind === "directory" ? "/" : ""));
      return describePage(names ?? [], done, "No entries.");
    }
    case "grep": {
      const root = { base, path: event.path, isFile: done.resources[0]?.kind === "file" };
      const lines = done.matches?.map(({ path, line, text, context }) =>
        [spell(path, root), line, ` ${text}`].join(context ? "-" : ":"),
      );
      return describePage(lines ?? [], done, "No matches.");
    }
    case "write":
      return `Wrote ${count(done.size ?? 0, "byte")} to ${event.path}.`;
    case "edit":
      return [`Made ${count(done.replacements ?? 0, "replacement")} in ${event.path}.`, done.diff]
        .filter(Boolean)
        .join("\n");
    case "delete":
      return `Deleted ${event.path}.`;
    case "move":
    case "copy":
      return `${event.op === "move" ? "Moved" : "Copied"} ${event.from} to ${event.to}.`;
    case "undo":
      return describeUndo(done);
    case "job-input":
      return "The job has the input. Its output shows what came of it.";
    case "job-stop":
      return `Job ${event.job} has ended.`;
    default: {
      if (event.op === "exec" && event.background) return `Started job ${done.job}.`;
      const ending = done.timedOut ? "Timed out, and was stopped." : done.status ? `Exit status ${done.status}.` : "";
      return [describeOutput(done), ending].filter(Boolean).join("\n") || "No output.";
    }
  }
}

function describeContent({ content, size, truncated }: Done, firstLine: number): string {
  const text = toText(content);
  if (text.includes("\0")) return `This is a binary file of ${count(size ?? 0, "byte")}.`;
  if (text === "") return size ? `The file ends before line ${firstLine}.` : "The file is empty.";
  if (!truncated) return text;
  const whole = text.slice(0, text.lastIndexOf("\n") + 1);
  if (whole === "") return `${text}\n[Line ${firstLine} is cut here. The next line is at offset=${firstLine + 1}.]`;
  return `${whole}\n[Cut: the file has ${size} bytes. Continue with offset=${firstLine + whole.split("\n").length - 1}.]`;
}

function describePage(lines: string[], { truncated, skipped, ignored }: Done, whenEmpty: string): string {
  const head = truncateHead(lines.join("\n"));
  return [
    head.content || whenEmpty,
    (truncated || head.truncated) &&
      `[Cut after ${count(head.outputLines, "result")}. Narrow the search, or ask for more.]`,
    skipped && `[${count(skipped, "file")} left out: hookgate may not or cannot read them.]`,
    ignored && "[Ignored files were not searched. includeIgnored searches them.]",
  ]
    .filter(Boolean)
    .join("\n");
}

function describeOutput({ stdout, stderr, truncated, job }: Done): string {
  const remedy = job === undefined ? "" : ` Page all of it with hookgate_job: action output, id ${job}.`;
  const streams: [string, string][] = [
    ["", toText(stdout)],
    ["[stderr]\n", toText(stderr)],
  ];
  const printed = streams.filter(([, text]) => text !== "");
  const tails = printed.map(([label, text]) => {
    const tail = truncateTail(text.replace(/\n$/, ""), { maxBytes: DEFAULT_MAX_BYTES / printed.length });
    return (
      label +
      (tail.truncated
        ? `[Cut: only the end of ${truncated ? "over " : ""}${tail.totalBytes} bytes is shown.${remedy}]\n`
        : "") +
      tail.content
    );
  });
  return tails.join("\n");
}

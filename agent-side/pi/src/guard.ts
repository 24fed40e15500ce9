// Judges every tool call that hookgate does not carry out itself, adds hooks' feedback to its result, and masks that.

import type {
  ExtensionAPI,
  ExtensionContext,
  ToolCallEvent,
  ToolResultEvent,
  ToolResultEventResult,
} from "@earendil-works/pi-coding-agent";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";

import { eventOf, rehearseEdit, singledOut } from "./built-ins.ts";
import type { Call, Gate } from "./gate.ts";
import { maskResult } from "./masking.ts";
import type { Event, Resource } from "./protocol.ts";
import { count, describeFeedback, isFeedback, messageOf } from "./text.ts";
import { describeWarning } from "./undo.ts";

/** What is remembered between a call's verdict and its result. */
interface AllowedCall {
  event: Event;
  resource: Resource | undefined;
  contentBefore: string | undefined;
  earlierRemarks: string[];
  /** A person has agreed that it may show a secret. */
  reveals: boolean;
}

export function guardToolCalls(pi: ExtensionAPI, gate: Gate, ownTools: Set<string>): void {
  const running = new Map<string, AllowedCall>();

  pi.on("tool_call", async (toolCall, ctx) => {
    if (ownTools.has(toolCall.toolName)) return undefined;
    try {
      running.set(toolCall.toolCallId, await judgeCall(gate, toolCall, ctx));
      return undefined;
    } catch (error) {
      return { block: true, reason: messageOf(error) };
    }
  });

  pi.on("tool_result", async (result, ctx) => {
    const allowed = running.get(result.toolCallId);
    const unmasked = allowed && (await amend(gate, allowed, result, ctx));
    const isExact = ownTools.has(result.toolName) || allowed?.reveals === true;
    const { content = result.content, structuredContent } = unmasked ?? result;
    const shown = { content, structuredContent };
    const masked = isExact ? undefined : await maskResult(gate, shown, allowed?.event, { ctx, cwd: ctx.cwd });
    const amended = masked ? { ...unmasked, ...masked } : unmasked;
    // A script need not print what its calls returned, so their feedback also goes into the script's own result.
    const added = (amended?.content ?? result.content).slice(1).map(textOf).filter(isFeedback);
    running.get(result.parentToolCallId ?? "")?.earlierRemarks.push(...added);
    return amended;
  });

  pi.on("tool_execution_end", ({ toolCallId }) => void running.delete(toolCallId));
}

function textOf(part: ToolResultEvent["content"][number]): string {
  return part.type === "text" ? part.text : "";
}

function callOf(
  { toolName, toolCallId, input }: ToolCallEvent | ToolResultEvent,
  event: Event,
  ctx: ExtensionContext,
): Call {
  return { ctx, signal: ctx.signal, cwd: ctx.cwd, id: toolCallId, tool: { name: toolName, args: input, op: event.op } };
}

async function judgeCall(gate: Gate, toolCall: ToolCallEvent, ctx: ExtensionContext): Promise<AllowedCall> {
  const input: Record<string, unknown> = toolCall.input;
  const event = eventOf(toolCall.toolName, input, ctx.cwd);
  const call = callOf(toolCall, event, ctx);
  if (event.op === "edit" && gate.hasHooks("before-edit")) {
    event.edits = await rehearseEdit(input, ctx.cwd).catch(async (error: unknown) => {
      // Nobody is asked about an edit that must fail, but why it fails says something about a forbidden file.
      if ((await gate.check(event, call)).decision !== "deny") throw error;
      return event.edits;
    });
  }
  const named = singledOut(event, input.glob);
  const first = named === undefined ? undefined : await gate.advise(named, call);
  const { resources, warnings = [], reveals = first?.reveals ?? false } = await gate.advise(event, call);
  const [resource] = resources;
  const isReplaced = (event.op === "write" || event.op === "edit") && resource?.kind === "file";
  const contentBefore =
    isReplaced && gate.hasHooks("after-edit") ? await readFile(event.path, "utf8").catch(() => undefined) : undefined;
  return {
    event,
    resource,
    contentBefore,
    reveals,
    earlierRemarks: [...(first?.warnings ?? []), ...warnings].map(describeWarning),
  };
}

async function amend(
  gate: Gate,
  { event, resource, contentBefore, earlierRemarks }: AllowedCall,
  result: ToolResultEvent,
  ctx: ExtensionContext,
): Promise<ToolResultEventResult | undefined> {
  const call = callOf(result, event, ctx);
  const text = result.content.map(textOf).join("\n");
  const searched = event.op === "grep" && resource?.kind === "directory" && gate.hasHooks("before-read");
  const shown = searched ? await withoutDeniedFiles(gate, resource, text, call) : text;
  const changed = event.op === "write" || event.op === "edit" ? [event.path] : [];
  let remarks: string[];
  try {
    const outcome = await gate.report({ op: "after", changed, error: result.isError ? text : undefined }, call);
    for (const payload of outcome.hookEvents ?? []) {
      // hookgate hears of this write only now, so it never saw the old content.
      if (payload.event !== "after-edit") continue;
      payload.before = { content: payload.binary ? "" : (contentBefore ?? ""), exists: resource?.kind === "file" };
    }
    remarks = (await gate.feedback(outcome, call)).map(describeFeedback);
    remarks.push(...(outcome.warnings ?? []).map(describeWarning));
  } catch (error) {
    remarks = ctx.signal?.aborted ? [] : [`The hooks that follow this call did not run. ${messageOf(error)}`];
  }
  const added = [...earlierRemarks, ...remarks].map((remark) => ({ type: "text" as const, text: remark }));
  if (shown !== text) return { content: [{ type: "text", text: shown }, ...added], details: {} };
  if (added.length === 0) return undefined;
  return { content: [...result.content, ...added], structuredContent: result.structuredContent };
}

/** Pi's grep prints `FILE:LINE: text` and `FILE-LINE- text`. A name may hold either mark, so each split is tried. */
async function withoutDeniedFiles(gate: Gate, root: Resource, output: string, call: Call): Promise<string> {
  const mayShow = new Map<string, boolean>();
  const kept: string[] = [];
  for (const line of output.split("\n")) {
    const names = [...line.matchAll(/([:-])\d+\1/g)].map((mark) => line.slice(0, mark.index));
    const files = names.filter((name) => name !== "" && existsSync(join(root.resolvedPath, name)));
    for (const file of files) {
      if (!mayShow.has(file)) mayShow.set(file, await gate.mayShow(root, file, call));
    }
    if (files.every((file) => mayShow.get(file))) kept.push(line);
  }
  const denied = [...mayShow.values()].filter((allowed) => !allowed).length;
  return denied === 0 ? output : [...kept, `[${count(denied, "file")} left out by a hook]`].join("\n");
}

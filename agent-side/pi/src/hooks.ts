// Hooks that live in other extensions.
//
// Pi gives each extension its own copy of a module, so there can be no shared registry. Each hook answers a roll call
// on Pi's event bus instead, which keeps registration order and works whichever extension loads first.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

import type { ChangePayload, Feedback, HookPayload } from "./protocol.ts";
import { messageOf } from "./text.ts";

export type HookKind = HookPayload["event"];

interface AnyHook {
  id: string;
  run(event: object): unknown;
}

export interface HookLimits {
  signal: AbortSignal | undefined;
  timeoutSeconds: number;
}

const GUARD = "guard";

function channel(topic: string): string {
  return `hookgate:v1:${topic}`;
}

function answerRollCall(pi: ExtensionAPI, topic: string, answer: unknown): void {
  const leave = pi.events.on(channel(topic), (answers) => void (answers as unknown[]).push(answer));
  pi.on("session_shutdown", leave);
}

function callRoll<T>(pi: ExtensionAPI, topic: string): T[] {
  const answers: T[] = [];
  pi.events.emit(channel(topic), answers);
  return answers;
}

export function announceGuard(pi: ExtensionAPI): void {
  answerRollCall(pi, GUARD, true);
}

export function connectedHooks(pi: ExtensionAPI, kind: HookKind): AnyHook[] {
  return callRoll(pi, kind);
}

export function connect(pi: ExtensionAPI, kind: HookKind, hook: AnyHook): void {
  if (typeof hook?.id !== "string" || hook.id.trim() === "" || typeof hook.run !== "function") {
    throw new Error(`hookgate: a ${kind} hook needs an id and a run function`);
  }
  if (connectedHooks(pi, kind).some(({ id }) => id === hook.id)) {
    throw new Error(`hookgate: two ${kind} hooks have the id "${hook.id}"; give each its own`);
  }
  answerRollCall(pi, kind, hook);
  pi.on("tool_call", () => {
    const reason = `hookgate: the hook "${hook.id}" cannot run without hookgate's package; run \`hookgate install pi\``;
    return kind === "after-edit" || callRoll(pi, GUARD).length > 0 ? undefined : { block: true, reason };
  });
}

function withBytes(change: ChangePayload): object {
  if (change.binary === undefined) return change;
  const { before, after } = change.binary;
  return { ...change, binary: { before: Buffer.from(before, "base64"), after: Buffer.from(after, "base64") } };
}

/** A fresh copy for each hook, so that one cannot change what the next is shown. */
function eventOf(original: HookPayload): object {
  const payload = structuredClone(original);
  if (payload.event === "before-edit") return { ...payload, resources: payload.resources.map(withBytes) };
  return payload.event === "after-edit" ? withBytes(payload) : payload;
}

async function runHook(hook: AnyHook, payload: HookPayload, limits: HookLimits): Promise<Record<string, unknown>> {
  const deadline = new AbortController();
  const signal = AbortSignal.any([deadline.signal, ...(limits.signal ? [limits.signal] : [])]);
  signal.throwIfAborted();
  const late = (): void => deadline.abort(new Error(`no answer in ${limits.timeoutSeconds} s`));
  const timer = setTimeout(late, limits.timeoutSeconds * 1000);
  try {
    const answer = await new Promise((resolve, reject) => {
      signal.addEventListener("abort", () => reject(signal.reason));
      Promise.resolve(hook.run({ ...eventOf(payload), signal })).then(resolve, reject);
    });
    const isDecision = ["allow", "deny"].includes(Object(answer).decision);
    if (answer != null && payload.event !== "after-edit" && !isDecision) {
      throw new Error('it must return { decision: "allow" } or { decision: "deny", reason }');
    }
    return Object(answer);
  } finally {
    clearTimeout(timer);
  }
}

/** The reason for the first denial, if there is one. */
export async function firstDenial(
  pi: ExtensionAPI,
  payloads: HookPayload[],
  limits: HookLimits,
): Promise<string | undefined> {
  for (const payload of payloads) {
    const files = payload.event === "before-edit" ? payload.resources : [payload];
    for (const hook of connectedHooks(pi, payload.event)) {
      const subject = `${files.map((file) => file.resolvedPath).join(", ")}: hook ${hook.id}`;
      try {
        const answer = await runHook(hook, payload, limits);
        if (answer.decision === "deny") return `${subject}: ${answer.reason || "denied"}`;
      } catch (error) {
        return `${subject} failed: ${messageOf(error)}`;
      }
    }
  }
  return undefined;
}

export async function gatherFeedback(
  pi: ExtensionAPI,
  payloads: HookPayload[],
  limits: HookLimits,
): Promise<Feedback[]> {
  const gathered: Feedback[] = [];
  for (const payload of payloads) {
    for (const hook of connectedHooks(pi, payload.event)) {
      const failed = (error: unknown): Record<string, unknown> => ({
        feedback: `failed: ${messageOf(error)}`,
        tone: "error",
      });
      const { feedback, tone } = await runHook(hook, payload, limits).catch(failed);
      if (feedback) gathered.push({ hook: hook.id, feedback: String(feedback), tone: String(tone ?? "info") });
    }
  }
  return gathered;
}

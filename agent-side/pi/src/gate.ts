// One Pi session's way through hookgate: verdict, in-process hooks, the person, commit, feedback.

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

import { Client } from "./client.ts";
import { connectedHooks, firstDenial, gatherFeedback, type HookKind, type HookLimits } from "./hooks.ts";
import type { Options } from "./options.ts";
import { encodePath, isRemote } from "./places.ts";
import type {
  AccessTable,
  Changes,
  Decision,
  Event,
  Feedback,
  HookPayload,
  Host,
  Job,
  JobOutput,
  JobRequest,
  Judgement,
  Outcome,
  PolicyReport,
  Remember,
  Resource,
  Then,
  Tool,
} from "./protocol.ts";
import { Dialogs, refusalFor } from "./question.ts";
import { describeFeedback, describeVerdict, visible } from "./text.ts";
import { describeWarning } from "./undo.ts";

/** Where a request comes from in Pi. */
export interface Call {
  ctx: ExtensionContext;
  signal?: AbortSignal;
  tool?: Tool;
  /** Pi's id for a call of a tool that acts by itself. */
  id?: string;
  /** Where relative paths start, if not in the session's project. */
  cwd?: string;
}

/** The outcome of an event that hookgate carried out. */
export interface Done extends Outcome {
  resources: Resource[];
  feedback: Feedback[];
}

/** What a commit says about the person's answer. */
interface Permission {
  approved: boolean;
  remember?: Remember;
}

/** In characters. */
const MOST_BRIEFING = 20_000;

const HOOKS_BEFORE: Partial<Record<Event["op"], HookKind[]>> = {
  read: ["before-read"],
  grep: ["before-read"],
  write: ["before-edit"],
  edit: ["before-edit"],
  copy: ["before-edit"],
  move: ["before-edit", "before-delete"],
  delete: ["before-delete"],
};

const READ_ONLY: Event["op"][] = ["read", "list", "grep", "find"];

/** What the package's tools and handlers call to have an event judged or carried out. */
export class Gate {
  /** The person's changes to the access table, by slot, such as `internal.unprotected.write`. */
  readonly access = new Map<string, Decision>();
  tally = { allowed: 0, approved: 0, refused: 0, denied: 0 };
  /** A `lockdown` block was in Pi's settings when the run began. */
  hasToolList = false;
  private readonly client: Client;
  private readonly shownNotes = new Set<string>();
  private readonly dialogs = new Dialogs();

  constructor(
    private readonly pi: ExtensionAPI,
    readonly options: Options,
  ) {
    this.client = new Client(options.program, options.timeoutSeconds);
  }

  project(ctx: ExtensionContext): string {
    return this.options.project ?? ctx.cwd;
  }

  hasHooks(...kinds: HookKind[]): boolean {
    return kinds.some((kind) => connectedHooks(this.pi, kind).length > 0);
  }

  async hosts(ctx: ExtensionContext): Promise<Host[]> {
    return (await this.query<{ hosts: Host[] }>("hosts", { ctx, cwd: ctx.cwd })).hosts;
  }

  policy(ctx: ExtensionContext, cwd?: string): Promise<PolicyReport> {
    return this.query("policy", { ctx, cwd });
  }

  async changes(call: Call): Promise<Changes> {
    return this.warn(await this.query<Changes>("changes", call), call);
  }

  async briefing(ctx: ExtensionContext): Promise<string> {
    return (await this.query<{ text: string }>("briefing", { ctx }, { most: MOST_BRIEFING })).text;
  }

  async jobs(call: Call): Promise<Job[]> {
    return (await this.query<{ jobs: Job[] }>("jobs", call)).jobs;
  }

  /** The request has its own timeout. */
  async jobOutput(request: JobRequest, call: Call): Promise<JobOutput> {
    const params = { topic: "job", ...request, context: this.context(call) };
    return this.warn(await this.client.call<JobOutput>("query", params, { signal: call.signal }), call);
  }

  check(event: Event, call: Call): Promise<Judgement> {
    return this.judge(event, call, "stop", false);
  }

  /** For a tool that acts by itself. Throws unless it may. */
  async advise(event: Event, call: Call): Promise<Judgement> {
    const judgement = await this.judge(event, call, "advise", this.hasHooks(...(HOOKS_BEFORE[event.op] ?? [])));
    const permission = await this.requirePermission(judgement, event, call);
    if (!permission.approved) return judgement;
    const { warnings = [] } = await this.commit(judgement, permission, call, false);
    return { ...judgement, warnings: [...(judgement.warnings ?? []), ...warnings] };
  }

  /** For hookgate's own tools. Throws unless the event was carried out. */
  async perform(event: Event, call: Call): Promise<Done> {
    const before = HOOKS_BEFORE[event.op] ?? [];
    const waitsForHooks = this.hasHooks(...before);
    const inspect = waitsForHooks || (before.includes("before-edit") && this.hasHooks("after-edit"));
    const judgement = await this.judge(event, call, waitsForHooks ? "plan" : "commit", inspect);
    const permission = await this.requirePermission(judgement, event, call);
    const outcome =
      judgement.outcome ?? (await this.commit(judgement, permission, call, !READ_ONLY.includes(event.op)));
    const warnings = [...(judgement.warnings ?? []), ...(outcome.warnings ?? [])];
    return { ...outcome, warnings, resources: judgement.resources, feedback: await this.feedback(outcome, call) };
  }

  /** For an event that only fires script hooks. */
  async report(event: Event, call: Call): Promise<Outcome> {
    const judgement = await this.judge(event, call, "advise", this.hasHooks("after-edit"));
    this.showNotes(judgement, call);
    return { effect: "not-applied", ...judgement.outcome, warnings: judgement.warnings };
  }

  /** The texts with marks for their secrets. `event` is what made them. */
  async mask(texts: string[], call: Call, event?: Event): Promise<{ texts: string[]; warnings?: string[] }> {
    if (texts.every((text) => text === "")) return { texts };
    const commands = event?.op === "exec" ? [{ command: event.command }] : [];
    const paths = event && "path" in event ? [encodePath(event.path)] : [];
    const fields = { texts: texts.map((text) => text.toWellFormed()), commands, paths };
    return this.warn(await this.query("mask", { ...call, tool: undefined }, fields), call);
  }

  /** Runs the in-process hooks that follow an outcome, and shows the person what every hook said. */
  async feedback(outcome: Outcome, call: Call): Promise<Feedback[]> {
    const own = await gatherFeedback(this.pi, outcome.hookEvents ?? [], this.limits(call));
    const { texts } = await this.mask(
      own.map(({ feedback }) => feedback),
      call,
    );
    const all = [...(outcome.feedback ?? []), ...own.map((item, index) => ({ ...item, feedback: texts[index] ?? "" }))];
    for (const item of all) {
      call.ctx.ui.notify(
        visible(describeFeedback(item)),
        item.tone === "warning" || item.tone === "error" ? item.tone : "info",
      );
    }
    return all;
  }

  /** Whether the in-process hooks let a search show what it found in one file below `root`. */
  async mayShow(root: Resource, relative: string, call: Call): Promise<boolean> {
    const below = (base: string): string => `${base}/${isRemote(base) ? encodePath(relative) : relative}`;
    const [path, resolvedPath] = [below(root.path), below(root.resolvedPath)];
    const cwd = this.project(call.ctx);
    const payload: HookPayload = { event: "before-read", path, resolvedPath, resourceSource: resolvedPath, cwd };
    return (await firstDenial(this.pi, [payload], this.limits(call))) === undefined;
  }

  close(): void {
    this.client.close();
  }

  private limits({ signal }: Call): HookLimits {
    return { signal, timeoutSeconds: this.options.timeoutSeconds };
  }

  private context({ ctx, tool, id, cwd: given }: Call): object {
    // Told the attached directory itself, hookgate also takes the local paths below it for remote ones.
    const cwd = given ?? (this.options.isAttached ? ctx.cwd : this.project(ctx));
    const access: AccessTable = {};
    for (const [slot, decision] of this.access) {
      const [location = "", protection = "", kind = ""] = slot.split(".");
      ((access[location] ??= {})[protection] ??= {})[kind] = decision;
    }
    return {
      cwd,
      // Each call has one project, on the host that it starts from.
      project: isRemote(cwd) ? this.project(ctx) : ctx.cwd,
      agent: "pi",
      session: ctx.sessionManager.getSessionId(),
      call: id,
      tool,
      mask: true,
      access: this.access.size > 0 ? access : undefined,
    };
  }

  private query<T>(topic: string, call: Call, fields: object = {}): Promise<T> {
    return this.client.call("query", { topic, ...fields, context: this.context(call) }, this.limits(call));
  }

  private async judge(event: Event, call: Call, then: Then, inspect: boolean): Promise<Judgement> {
    const acting = { signal: call.signal, changes: !READ_ONLY.includes(event.op) };
    const keep = then === "commit" ? undefined : { milliseconds: Math.round(this.options.timeoutSeconds * 1000) };
    // oxlint-disable-next-line unicorn/no-thenable -- the protocol names this field, and the object is never awaited
    const request = { event, context: this.context(call), then, inspect, noDialog: true, keep };
    const judgement = await this.client.call<Judgement>(
      "judge",
      request,
      then === "commit" ? acting : this.limits(call),
    );
    this.warn(judgement.outcome ?? {}, call);
    return this.warn(judgement, call);
  }

  private async commit({ plan }: Judgement, permission: Permission, call: Call, changes: boolean): Promise<Outcome> {
    const outcome = await this.client.call<Outcome>(
      "commit",
      { plan, ...permission },
      { signal: call.signal, changes },
    );
    if (outcome.remembered !== undefined) call.ctx.ui.notify(visible(`hookgate: ${outcome.remembered}`), "info");
    return this.warn(outcome, call);
  }

  /** Tells the person of lost work. The model hears of it from the tool's result. */
  private warn<T extends { warnings?: string[] }>(answer: T, { ctx }: Call): T {
    answer.warnings?.forEach((warning) => ctx.ui.notify(visible(describeWarning(warning)), "warning"));
    return answer;
  }

  /** Throws unless the event may go ahead. */
  private async requirePermission(judgement: Judgement, event: Event, call: Call): Promise<Permission> {
    const denial =
      judgement.decision === "deny"
        ? describeVerdict(judgement)
        : await firstDenial(this.pi, judgement.hookEvents ?? [], this.limits(call));
    if (denial !== undefined) {
      this.tally.denied++;
      throw new Error(`hookgate denied this: ${denial}`);
    }
    if (judgement.decision === "allow") {
      this.tally.allowed++;
      this.showNotes(judgement, call);
      return { approved: false };
    }
    const choice = await this.dialogs.ask({ judgement, event, tool: call.tool }, call.ctx, call.signal);
    const refusal = refusalFor(choice, judgement);
    if (refusal !== undefined) {
      this.tally.refused++;
      throw new Error(refusal);
    }
    this.tally.approved++;
    return { approved: true, remember: choice === "session" || choice === "always" ? choice : undefined };
  }

  private showNotes({ notes }: Judgement, { ctx }: Call): void {
    for (const note of notes.filter((known) => !this.shownNotes.has(known))) {
      this.shownNotes.add(note);
      ctx.ui.notify(visible(`hookgate: ${note}`), "warning");
    }
  }
}

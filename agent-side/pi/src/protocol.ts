// The parts of hookgate's protocol that this package uses. docs/protocol.md describes them.

export const PROTOCOL_VERSION = 1;

export type Decision = "allow" | "ask" | "deny";
export type Effect = "applied" | "not-applied" | "unknown";
export type Kind = "file" | "directory" | "symlink" | "special" | "missing";
export type Then = "plan" | "commit" | "stop" | "advise";
export type Remember = "session" | "always";
export type Bytes = string | { base64: string };

export interface Replacement {
  old: Bytes;
  new: Bytes;
  all?: boolean;
}

export interface Page {
  offset?: number;
  limit?: number;
}

export interface Search extends Page {
  pattern: string;
  glob?: string;
  ignoreCase?: boolean;
  literal?: boolean;
  context?: number;
  includeIgnored?: boolean;
}

export type Event =
  | { op: "read"; path: string; line?: number; lines?: number; bytes?: number }
  | ({ op: "list"; path: string } & Page)
  | ({ op: "grep"; path: string } & Search)
  | ({ op: "find"; path: string; glob: string } & Page)
  | { op: "write"; path: string; content?: string }
  | { op: "edit"; path: string; edits: Replacement[] }
  | { op: "delete"; path: string }
  | { op: "move" | "copy"; from: string; to: string }
  | { op: "exec"; command: string; timeout?: number; input?: string; background?: boolean }
  | { op: "job-input"; job: string; input?: string; close?: boolean }
  | { op: "job-stop"; job: string }
  | { op: "undo"; id?: string; paths?: string[]; to?: string; dryRun?: boolean }
  | { op: "after"; changed: string[]; error?: string }
  | { op: "tool" | "session-start" };

export interface Tool {
  name: string;
  args?: unknown;
  op?: string;
}

/** Location, protection and access, as in `files.access`. */
export type AccessTable = Record<string, Record<string, Record<string, Decision>>>;

export interface Feedback {
  hook: string;
  feedback: string;
  tone: string;
}

export interface FilePayload {
  resourceSource: string;
  path: string;
  resolvedPath: string;
}

export interface ChangePayload extends FilePayload {
  before: { content: string; exists: boolean };
  after: { content: string; exists: boolean };
  /** Base64. */
  binary?: { before: string; after: string };
}

export type HookPayload = { cwd: string } & (
  | ({ event: "before-read" } & FilePayload)
  | ({ event: "before-delete"; kind: Kind; recursive: boolean } & FilePayload)
  | { event: "before-edit"; resources: ChangePayload[] }
  | ({ event: "after-edit" } & ChangePayload)
);

export interface Outcome {
  effect: Effect;
  content?: Bytes;
  size?: number;
  entries?: { path: Bytes; kind: Kind }[];
  matches?: { path: Bytes; line: number; text: string; context?: boolean }[];
  ignored?: boolean;
  diff?: string;
  job?: string;
  remembered?: string;
  truncated?: boolean;
  skipped?: number;
  replacements?: number;
  status?: number;
  timedOut?: boolean;
  stdout?: Bytes;
  stderr?: Bytes;
  change?: string;
  undo?: Undone;
  warnings?: string[];
  feedback?: Feedback[];
  hookEvents?: HookPayload[];
}

export interface Resource {
  path: string;
  resolvedPath: string;
  kind: Kind;
}

export interface Judgement {
  decision: Decision;
  rule: string;
  source: string;
  reason: string;
  resources: Resource[];
  notes: string[];
  plan?: string;
  diff?: string;
  /** For the person only: it can quote a file. */
  question?: string;
  choices?: { remember: Remember[]; answered: boolean; rules?: string };
  hookEvents?: HookPayload[];
  outcome?: Outcome;
  /** The question is whether a secret may be shown. */
  reveals?: boolean;
  warnings?: string[];
}

export interface Change {
  id: string;
  time: string;
  agent: string | null;
  op: string;
  command: string | null;
  paths: string[];
  morePaths: number;
  incomplete: boolean;
  unconfirmed: boolean;
  undone: boolean;
  undoes?: string[];
}

export interface Changes {
  changes: Change[];
  warnings?: string[];
}

export interface Undone {
  restored: string[];
  removed: string[];
  left: { path: string; reason: string }[];
}

export interface Job {
  id: string;
  command: string;
  cwd: string;
  started: string;
  state: "running" | "exited" | "timed-out" | "stopped" | "died";
  status: number | null;
  size: number;
  change?: string;
  warnings?: string[];
  feedback?: Feedback[];
}

export interface JobRequest {
  id: string;
  from?: number;
  tail?: number;
  bytes?: number;
  wait?: boolean;
  timeout?: number;
}

export interface JobOutput extends Job {
  content?: Bytes;
  from: number;
  next: number;
}

export interface Host {
  name: string;
  project?: string | null;
  preset?: string | null;
}

export interface Sourced<T> {
  value: T;
  source: string;
}

export interface Policy {
  settings: Record<string, Sourced<unknown> | undefined>;
  rules: Sourced<{ id: string; decision: Decision; command?: string; path?: string }>[];
  piTools: Sourced<{ tools: string[]; customTools: Record<string, Decision> }> | null;
}

export interface PolicyReport {
  project: string | null;
  policy: Policy;
  floors: Policy[];
  hooks: { id: string; trust: string }[];
  host: { enforced: boolean };
  errors: string[];
}

export function toBuffer(bytes: Bytes | undefined): Buffer {
  return typeof bytes === "object" ? Buffer.from(bytes.base64, "base64") : Buffer.from(bytes ?? "");
}

export function toText(bytes: Bytes | undefined): string {
  return typeof bytes === "string" ? bytes : toBuffer(bytes).toString();
}

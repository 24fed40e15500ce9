// What other extensions import as "hookgate/api/hooks".

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

import { connect } from "./hooks.ts";

/** On a remote host, every path of an event is a canonical `ssh://` URI. */
export interface FileIdentity {
  /** The same as `resolvedPath`. */
  resourceSource: string;
  /** Absolute, as it was requested. */
  path: string;
  /** With symlinks resolved. A link that is deleted or moved is not followed. */
  resolvedPath: string;
}

export interface FileChange extends FileIdentity {
  before: { content: string; exists: boolean };
  after: { content: string; exists: boolean };
  /** The exact bytes, when either side is not UTF-8. Both `content`s are then empty. */
  binary?: { before: Uint8Array; after: Uint8Array };
}

interface HookEvent {
  cwd: string;
  /** Fires when the person interrupts the call, or the hook's time is up. */
  signal?: AbortSignal;
}

export interface BeforeReadEvent extends HookEvent, FileIdentity {}

export interface BeforeEditEvent extends HookEvent {
  resources: FileChange[];
}

export interface BeforeDeleteEvent extends HookEvent, FileIdentity {
  kind: "file" | "directory" | "symlink" | "special";
  recursive: boolean;
}

export interface AfterEditEvent extends HookEvent, FileChange {}

export type HookDecision = { decision: "allow" } | { decision: "deny"; reason: string };

export interface HookFeedback {
  feedback: string;
  tone?: "info" | "warning" | "error";
}

export interface Hook<Event, Answer> {
  /** Unique among the hooks of its kind. */
  id: string;
  run(event: Event): Answer | void | Promise<Answer | void>;
}

/** Runs before a file's content is read. A denial or an error blocks the read. */
export function connectBeforeReadHook(pi: ExtensionAPI, hook: Hook<BeforeReadEvent, HookDecision>): void {
  connect(pi, "before-read", hook);
}

/** Sees one whole plan before its first write. A denial or an error leaves every file as it was. */
export function connectBeforeEditHook(pi: ExtensionAPI, hook: Hook<BeforeEditEvent, HookDecision>): void {
  connect(pi, "before-edit", hook);
}

/** Runs before an object is removed, and before any dialog. A denial or an error blocks the removal. */
export function connectBeforeDeleteHook(pi: ExtensionAPI, hook: Hook<BeforeDeleteEvent, HookDecision>): void {
  connect(pi, "before-delete", hook);
}

/** Sees the saved file after formatters have run. Its feedback, or its error, is added to the tool's result. */
export function connectAfterEditHook(pi: ExtensionAPI, hook: Hook<AfterEditEvent, HookFeedback>): void {
  connect(pi, "after-edit", hook);
}

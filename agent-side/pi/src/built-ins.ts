// A call of one of Pi's own tools, as an event.

import { createEditToolDefinition, type EditToolInput } from "@earendil-works/pi-coding-agent";
import { existsSync, statSync } from "node:fs";
import { access, readFile } from "node:fs/promises";
import { join } from "node:path";

import { builtInPath, builtInReadPath } from "./places.ts";
import type { Event, Replacement } from "./protocol.ts";

type Input = Record<string, unknown>;

/** The file that a search's glob all but names, as `.env*` does. */
export function singledOut(event: Event, glob: unknown): Event | undefined {
  if (event.op !== "grep" || typeof glob !== "string") return undefined;
  const path = join(event.path, glob.replace(/^(\*\*\/)?\**|\*+$/g, ""));
  return path !== event.path && existsSync(path) && statSync(path).isFile() ? { op: "read", path } : undefined;
}

/** A tool that is not Pi's own, or that hookgate cannot see into, is judged by its name alone. */
export function eventOf(tool: string, input: Input, cwd: string): Event {
  const text = (from: Input, key: string): string => {
    const value = from[key];
    if (typeof value !== "string") throw new Error(`hookgate cannot judge this ${tool} call: it has no "${key}"`);
    return value;
  };
  const path = (resolve = builtInPath): string => {
    const written = input.path === undefined ? "." : text(input, "path");
    if (/(^@?|\/)ssh:\//i.test(written) || /^[\w.@-]+:(\/[^/]|~\/)/.test(written)) {
      const instead = `hookgate_${tool === "ls" ? "list" : tool}`;
      throw new Error(`hookgate: ${tool} would take that for a local path; use ${instead} for an ssh:// place`);
    }
    return resolve(cwd, written);
  };
  switch (tool) {
    case "read":
      return { op: "read", path: path(builtInReadPath) };
    case "ls":
      return { op: "list", path: path() };
    case "grep":
      return { op: "grep", path: path(), pattern: text(input, "pattern") };
    case "find":
      return { op: "find", path: path(), glob: text(input, "pattern") };
    case "write":
      return { op: "write", path: path(), content: text(input, "content") };
    case "edit": {
      const edits: Input[] = Array.isArray(input.edits) ? input.edits : [input];
      const replacements = edits.map((edit) => ({ old: text(edit, "oldText"), new: text(edit, "newText") }));
      return { op: "edit", path: path(), edits: replacements };
    }
    case "bash":
    // Not a POSIX shell, but rules and presets for commands must hold for it too.
    case "powershell":
      return { op: "exec", command: text(input, "command") };
    default:
      return { op: "tool" };
  }
}

/**
 * Pi matches text more loosely than hookgate does, so its own edit tool is run without writing, to show hooks the
 * very content that it will save. Throws what the real edit would.
 */
export async function rehearseEdit(input: Input, cwd: string): Promise<Replacement[]> {
  let [before, after] = [Buffer.alloc(0), ""];
  const operations = {
    access,
    readFile: async (path: string): Promise<Buffer> => (before = await readFile(path)),
    writeFile: async (_path: string, content: string): Promise<void> => void (after = content),
  };
  const tool = createEditToolDefinition(cwd, { operations });
  await tool.execute("rehearsal", input as EditToolInput, undefined, undefined, { cwd } as never);
  return [{ old: { base64: before.toString("base64") }, new: after }];
}

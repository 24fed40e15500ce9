// The names in a listing or a search, spelt so that the model can pass each one back to a tool.

import { isUtf8 } from "node:buffer";

import { isUri, uriOf } from "./places.ts";
import { type Bytes, toBuffer } from "./protocol.ts";

/** Cannot be seen in a row, or is changed by Pi's own tools. */
const ILLEGIBLE = /[\p{Cc}\p{Bidi_Control}\u200B]|[^\S ]|^ | $/u;
/** Would be taken for the home, a host or a scheme. */
const MISLEADING_START = /^(~|[\w.@-]+:)(\/|$)/;

/** What a `list`, `find` or `grep` was aimed at. */
export interface Root {
  /** Where plain paths start. */
  base: string;
  /** As it was sent to hookgate. */
  path: string;
  /** A search of one file gives that file's own name. */
  isFile: boolean;
}

/** The name itself if it leads back to its file, and otherwise the file's whole URI. */
export function spell(name: Bytes, { base, path, isFile }: Root): string {
  const bytes = toBuffer(name);
  const text = bytes.toString();
  const isMisread =
    ILLEGIBLE.test(text) ||
    MISLEADING_START.test(text) ||
    (isUri(path) && /[%?#]/.test(text)) ||
    // Pi drops this from the start of a path.
    (path === "." && text.startsWith("@"));
  if (isUtf8(bytes) && !isMisread) return text;
  const root = uriOf(base, path);
  return isFile ? root : `${root}/${encodeBytes(bytes)}`;
}

function encodeBytes(bytes: Buffer): string {
  const escape = (byte: string): string => `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`;
  return bytes.toString("latin1").replace(/[^\w./-]/g, escape);
}

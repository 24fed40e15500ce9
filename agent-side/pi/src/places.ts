// From the paths that a model writes to hookgate's places.

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

export function isRemote(place: string): boolean {
  return /^ssh:\/\//i.test(place);
}

export function isUri(place: string): boolean {
  return /^(ssh|file):\/\//i.test(place);
}

/** As in a canonical URI, which escapes a few more characters than encodeURIComponent does. */
export function encodePath(path: string): string {
  return encodeURIComponent(path.toWellFormed())
    .replaceAll("%2F", "/")
    .replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
}

/** `path` seen from `base`, which is a URI or an absolute path. */
export function placeIn(base: string, path: string): string {
  if (isUri(path)) return path;
  const isInHome = /^~(\/|$)/.test(path);
  if (!isRemote(base)) return isInHome ? homedir() + path.slice(1) : path.startsWith("/") ? path : `${base}/${path}`;
  const encoded = encodePath(path);
  const origin = base.split("/", 3).join("/");
  if (isInHome) return `${origin}/~/${encoded.slice(2)}`;
  return path.startsWith("/") ? origin + encoded.replace(/^\/+~/, "/%7E") : `${base.replace(/\/$/, "")}/${encoded}`;
}

/** The same as a URI, with no slash at its end. */
export function uriOf(base: string, path: string): string {
  const place = placeIn(base, path);
  return (isUri(place) ? place : `file://${encodePath(place)}`).replace(/(\/\.)*\/?$/, "");
}

/** A plain path stays plain, so that its host resolves `..` as the kernel does. Only `~` needs help. */
export function placeOf(base: string, path: string | undefined): string {
  // A model puts the directory that it listed before any name, even one that was shown as a whole URI.
  const [, directory, uri] = /^(.+?)\/((?:ssh:|file:\/)\/\/.*)$/s.exec(path ?? "") ?? [];
  if (directory !== undefined && uri?.startsWith(`${uriOf(base, directory)}/`)) return uri;
  return path && /^~(\/|$)/.test(path) ? placeIn(base, path) : path || ".";
}

/** The file that one of Pi's own tools will touch. Pi does not export its resolver, so this repeats its steps. */
export function builtInPath(cwd: string, written: string): string {
  const path = written.replace(/[\u00A0\u2000-\u200A\u202F\u205F\u3000]/g, " ").replace(/^@/, "");
  return resolve(cwd, path.startsWith("file://") ? fileURLToPath(path) : path.replace(/^~(?=\/|$)/, homedir));
}

/** Pi's `read` falls back on the spellings that macOS gives to file names. */
export function builtInReadPath(cwd: string, written: string): string {
  const path = builtInPath(cwd, written);
  const decomposed = path.normalize("NFD");
  const curly = [path, decomposed].map((spelling) => spelling.replaceAll("'", "\u2019"));
  const spellings = [path, path.replace(/ (AM|PM)\./gi, "\u202F$1."), decomposed, ...curly];
  return spellings.find((spelling) => existsSync(spelling)) ?? path;
}

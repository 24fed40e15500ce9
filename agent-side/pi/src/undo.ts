// Changes, undos and warnings about lost work, in words for the model.

import type { Change, Outcome } from "./protocol.ts";
import { count, visible } from "./text.ts";

const MOST_PATHS = 40;
const MOST_PATHS_OF_A_CHANGE = 3;
const LONGEST_COMMAND = 100;

/** A name or a command may hold a line break, and must not pass for another row. */
function row(text: string): string {
  return visible(text).replaceAll("\n", "\\n");
}

function describeChange(change: Change): string {
  const { id, time, agent, op, command, paths, morePaths, undoes = [] } = change;
  const more = morePaths + Math.max(0, paths.length - MOST_PATHS_OF_A_CHANGE);
  const named = paths.slice(0, MOST_PATHS_OF_A_CHANGE).join(", ") + (more > 0 ? `, and ${more} more` : "");
  const marks = [
    change.undone && " [undone]",
    change.incomplete && " [not all was kept]",
    change.unconfirmed && " [end not seen]",
  ]
    .filter(Boolean)
    .join("");
  const whole = command ?? [op, ...undoes].join(" ");
  const what = whole.length > LONGEST_COMMAND ? `${whole.slice(0, LONGEST_COMMAND)}...` : whole;
  return row(`${id} ${time.slice(0, 19)}Z by ${agent ?? "no agent"}: ${what}${marks} -> ${named}`);
}

export function describeChanges(changes: Change[], limit: number): string {
  const older = changes.length > limit ? [`[and ${count(changes.length - limit, "older change")}]`] : [];
  return [...changes.slice(0, limit).map(describeChange), ...older].join("\n") || "No change is kept.";
}

export function describeUndo({ undo, effect }: Outcome): string {
  const [restored, removed, left] =
    effect === "not-applied" ? ["Would restore", "Would remove", "Would leave"] : ["Restored", "Removed", "Left"];
  const list = (verb: string, items: string[] = []): string[] => [
    ...items.slice(0, MOST_PATHS).map((item) => row(`${verb} ${item}`)),
    ...(items.length > MOST_PATHS ? [`${verb} ${count(items.length - MOST_PATHS, "more path")}`] : []),
  ];
  const alone = undo?.left.map(({ path, reason }) => row(`${left} ${path} alone: ${reason}`)) ?? [];
  const rows = [...list(restored, undo?.restored), ...list(removed, undo?.removed), ...alone];
  return rows.join("\n") || "Nothing to put back: all is as it was.";
}

export function describeWarning(warning: string): string {
  return `hookgate warns: ${warning}`;
}

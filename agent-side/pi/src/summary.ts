// The hosts and the policy in force, in a few words for the person and for the model.

import { placeIn } from "./places.ts";
import type { Host, Policy, PolicyReport } from "./protocol.ts";
import { count } from "./text.ts";

const MOST_BRIEFED = 12;

export interface Situation {
  report: PolicyReport;
  hosts: Host[];
}

export function policiesOf(report: PolicyReport): Policy[] {
  return [report.policy, ...report.floors];
}

function presets(report: PolicyReport): string {
  const names = policiesOf(report).flatMap(({ settings }) => (settings.preset ? [settings.preset.value] : []));
  return [...new Set(names)].join(" + ");
}

function describeHost({ name, project, preset }: Host): string {
  const root = `ssh://${name}/`;
  return (project ? placeIn(`${root}~`, project) : root) + (preset ? ` (${preset})` : "");
}

export function describeHosts(hosts: Host[]): string[] {
  return hosts.length > 0
    ? hosts.map(describeHost)
    : ["No host is enrolled. A person can run `hookgate host add NAME`."];
}

function some(items: string[], separator: string): string {
  const more = items.length - MOST_BRIEFED;
  return items.slice(0, MOST_BRIEFED).join(separator) + (more > 0 ? `${separator}and ${more} more` : "");
}

export function statusLine({ report, hosts }: Situation, changedSlots: number): string {
  const parts = [
    presets(report),
    report.project?.startsWith("ssh://") && report.project,
    hosts.length > 0 &&
      `hosts: ${some(
        hosts.map(({ name }) => name),
        ", ",
      )}`,
    changedSlots > 0 && `${count(changedSlots, "permission")} changed`,
    report.errors.length > 0 && "broken settings, see /hookgate status",
  ];
  return `hookgate: ${parts.filter(Boolean).join(" · ")}`;
}

export function statusLines({ report, hosts }: Situation): string[] {
  const sources = policiesOf(report).flatMap(({ settings: { preset } }) =>
    preset ? [`${preset.value} (${preset.source})`] : [],
  );
  const untrusted = report.hooks.filter(({ trust }) => trust !== "trusted").length;
  const rules = new Set(policiesOf(report).flatMap((policy) => policy.rules.map(({ value }) => value.id)));
  return [
    `project: ${report.project ?? "none"}${report.host.enforced ? " (enforced host)" : ""}`,
    `preset: ${sources.join(", ")}`,
    `rules: ${some([...rules], ", ") || "none"}`,
    `script hooks: ${report.hooks.length}${untrusted > 0 ? `, ${untrusted} waiting for \`hookgate trust\`` : ""}`,
    `hosts: ${hosts.map(({ name }) => name).join(", ") || "none"}`,
    ...report.errors,
  ];
}

export function brief({ report, hosts }: Situation, isTakenOver: boolean): string[] {
  const rules = policiesOf(report).flatMap((policy) => policy.rules.map(({ value }) => value));
  const limits = rules.filter(({ decision }) => decision !== "allow");
  const stated = new Set(limits.map(({ decision, command, path }) => `${decision} \`${command ?? path}\``));
  const lines = [
    `hookgate checks each tool call (policy: ${presets(report)}). Do not work round a denial: follow its advice, or tell the user.`,
    isTakenOver && "Your tools work in the remote project; a file:/// path reaches this machine.",
    stated.size > 0 && `Rules: ${some([...stated], "; ")}.`,
    hosts.length > 0 && `SSH hosts, each with a policy of its own: ${some(hosts.map(describeHost), ", ")}.`,
    ...report.errors.map((error) => `Broken settings: ${error}`),
  ];
  return lines.filter((line) => line !== false);
}

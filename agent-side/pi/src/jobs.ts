// The tool for jobs, and what a command's tool takes to start one.

import { DEFAULT_MAX_BYTES, type ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";

import type { Gate } from "./gate.ts";
import { type Result, runOperation, textResult } from "./operations.ts";
import { placeIn } from "./places.ts";
import { type Job, type JobOutput, toText } from "./protocol.ts";
import { describeFeedback, visible } from "./text.ts";
import { describeWarning } from "./undo.ts";

export const JOB_TOOL = "hookgate_job";
export const JOB_PARAMETERS = {
  stdin: Type.Optional(Type.String({ description: "All of its input" })),
  background: Type.Optional(Type.Boolean({ description: `Start it as a job for ${JOB_TOOL}, and return` })),
};

const ACTIONS = ["list", "output", "wait", "input", "stop"];
const DEFAULT_WAIT_SECONDS = 600;
const TAIL_BYTES = 12 << 10;
const MOST_JOBS = 50;

function stateOf({ state, status }: Job): string {
  if (state === "died") return "died with its host, or was killed";
  return state === "exited" ? `exited with status ${status}` : state;
}

function describeJobs(jobs: Job[]): string {
  const row = (job: Job): string =>
    `${job.id} ${job.started.slice(0, 19)}Z ${stateOf(job)}: ${job.command.slice(0, 100)}`;
  return (
    jobs
      .slice(0, MOST_JOBS)
      .map((job) => visible(row(job)).replaceAll("\n", "\\n"))
      .join("\n") || "No job."
  );
}

function describeOutput(output: JobOutput): Result {
  const { content, from, next, size, state, status, change, feedback = [], warnings = [] } = output;
  const goOn = next < size || state === "running" ? ` Continue with from=${next}.` : "";
  const parts = [
    toText(content),
    `[Bytes ${from} to ${next} of ${size}.${goOn} The job: ${stateOf(output)}.]`,
    ...feedback.map(describeFeedback),
    change && `[undo id: ${change}]`,
    ...warnings.map(describeWarning),
  ];
  const isError = state !== "running" && state !== "stopped" && status !== 0;
  return { ...textResult(parts.filter(Boolean).join("\n")), isError };
}

export function registerJobTool(pi: ExtensionAPI, gate: Gate): string {
  pi.registerTool({
    name: JOB_TOOL,
    label: "hookgate job",
    description: "Work with a command that runs in the background, or page a cut output.",
    parameters: Type.Object({
      action: Type.String({ description: ACTIONS.join(", ") }),
      id: Type.Optional(Type.String()),
      cwd: Type.Optional(Type.String({ description: "ssh://HOST/directory, for another host" })),
      from: Type.Optional(Type.Integer({ minimum: 0, description: "First byte of the output" })),
      timeout: Type.Optional(Type.Number({ description: "Seconds to wait" })),
      input: Type.Optional(Type.String()),
      close: Type.Optional(Type.Boolean({ description: "End its input" })),
    }),
    async execute(_id, args, signal, _onUpdate, ctx) {
      const { action, id = "", from, timeout = DEFAULT_WAIT_SECONDS, input, close } = args;
      const call = { ctx, signal, cwd: args.cwd ? placeIn(gate.project(ctx), args.cwd) : undefined };
      const tool = { name: JOB_TOOL, args };
      if (!ACTIONS.includes(action)) throw new Error(`hookgate: action must be one of ${ACTIONS.join(", ")}`);
      if (action === "input") return runOperation(gate, { op: "job-input", job: id, input, close }, { ...call, tool });
      if (action === "stop") return runOperation(gate, { op: "job-stop", job: id }, { ...call, tool });
      await gate.advise({ op: "tool" }, { ctx, signal, cwd: ctx.cwd, tool });
      if (action === "list") return textResult(describeJobs(await gate.jobs(call)));
      const wait = action === "wait";
      // How a job ended is mostly said last.
      const tail = wait && from === undefined ? TAIL_BYTES : undefined;
      return describeOutput(await gate.jobOutput({ id, from, tail, wait, timeout, bytes: DEFAULT_MAX_BYTES }, call));
    },
  });
  return JOB_TOOL;
}

// The HOOKGATE_PI_* variables.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";

export interface Options {
  program: string;
  /** The remote directory that Pi's built-in tool names work in. */
  project: string | undefined;
  /** That is so because Pi's directory is attached to it. */
  isAttached: boolean;
  brief: "user" | "system" | "off";
  status: boolean;
  /** The longest wait for a verdict or a hook. */
  timeoutSeconds: number;
}

/** Throws on a bad value, which stops Pi: a mistyped project must not leave it working on the local disk. */
export function readOptions(env: NodeJS.ProcessEnv): Options {
  const refuse = (name: string, wanted: string): never => {
    throw new Error(`hookgate: ${name} is ${JSON.stringify(env[name])}; set it to ${wanted}`);
  };
  const oneOf = <T extends string>(name: string, choices: [T, ...T[]]): T =>
    choices.find((choice) => choice === (env[name] || choices[0])) ?? refuse(name, choices.join(" or "));
  const project = env.HOOKGATE_PI_PROJECT || undefined;
  if (project !== undefined && !/^ssh:\/\/[^/]+\//.test(project)) {
    refuse("HOOKGATE_PI_PROJECT", "a directory on an enrolled host, such as ssh://box/srv/app");
  }
  const timeoutSeconds = Number(env.HOOKGATE_PI_TIMEOUT || 60);
  if (!(timeoutSeconds > 0 && timeoutSeconds <= 3600)) {
    refuse("HOOKGATE_PI_TIMEOUT", "a number of seconds above 0 and up to 3600");
  }
  const program = env.HOOKGATE_PI_PROGRAM || installedProgram() || "hookgate";
  const attached = project === undefined ? attachedPlace(program) : undefined;
  return {
    program,
    project: project ?? attached,
    isAttached: attached !== undefined,
    brief: oneOf("HOOKGATE_PI_BRIEF", ["user", "system", "off"]),
    status: oneOf("HOOKGATE_PI_STATUS", ["on", "off"]) === "on",
    timeoutSeconds,
  };
}

/** If this fails in an attached directory, Pi keeps its own tools, and hookgate refuses their calls. */
function attachedPlace(program: string): string | undefined {
  try {
    const printed = execFileSync(program, ["--json", "attach"], { encoding: "utf8", stdio: "pipe", timeout: 2000 });
    const { cwd }: { cwd?: unknown } = JSON.parse(printed);
    return typeof cwd === "string" ? cwd : undefined;
  } catch {
    return undefined;
  }
}

/** `hookgate install pi` records its own path, because Pi's PATH may lack it. */
function installedProgram(): string | undefined {
  try {
    const record: { program?: unknown } = JSON.parse(
      readFileSync(new URL("../installed.json", import.meta.url), "utf8"),
    );
    return typeof record.program === "string" ? record.program : undefined;
  } catch {
    return undefined;
  }
}

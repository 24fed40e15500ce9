// Runs `hookgate hook AGENT` for an agent that has plugins and no command hooks.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";

/** hookgate answers within eight seconds unless it is frozen. */
const TIMEOUT_MS = 12_000;
const LARGEST_REPLY = 256 << 20;
const WITHHELD = "[hookgate withheld this result, since it could not look for secrets in it]";

/** One call of a tool. */
export interface Call {
  session_id: string | undefined;
  tool_use_id: string | undefined;
  cwd: string;
  tool_name: string;
  tool_input: unknown;
}

/** What hookgate prints, if it has anything to say. */
interface Reply {
  deny?: string;
  forModel?: string;
  forPerson?: string;
  /** The tool's texts, with their secrets masked. */
  output?: string[];
}

/** A part of a tool's result, in the form that MCP gives it. */
export interface Part {
  type: string;
  text?: string;
  resource?: { text?: string };
}

/** The hookgate that `hookgate install` has recorded. */
export function program(): string {
  const record: { program: string } = JSON.parse(readFileSync(new URL("../installed.json", import.meta.url), "utf8"));
  return record.program;
}

/** hookgate's hook for one agent. No method throws, since an agent may take that for an allow. */
export class Hook {
  private readonly agent: string;
  private readonly warn: (text: string) => void;
  /** By session: what was said before a call, and must wait for a result to reach the model. */
  private readonly owed = new Map<string | undefined, string[]>();
  private readonly briefings = new Map<string, Promise<string | undefined>>();

  /** `warn` shows a text to the person. */
  constructor(agent: string, warn: (text: string) => void) {
    this.agent = agent;
    this.warn = warn;
  }

  /** Gives the reason, if the call must not run. */
  async before(call: Call): Promise<string | undefined> {
    try {
      const { deny, forModel } = await this.send({ hook_event_name: "PreToolUse", ...call });
      if (forModel) this.owed.set(call.session_id, [...(this.owed.get(call.session_id) ?? []), forModel]);
      return deny;
    } catch (error) {
      return `hookgate did not run (${firstLine(error)}), so this call is refused. Ask the user to run hookgate doctor.`;
    }
  }

  /** Gives the parts that the model is to see in place of these. */
  async after(call: Call, parts: Part[], failed: boolean): Promise<Part[]> {
    try {
      const shown = structuredClone(parts);
      const holders = shown.map((part) => part.resource ?? part).filter((holder) => holder.text !== undefined);
      const tool_response = holders.map((holder) => holder.text);
      const error = failed ? tool_response.join("\n") : undefined;
      const reply = await this.send({ hook_event_name: "PostToolUse", ...call, tool_response, error });
      if (reply.deny) throw new Error(reply.deny);
      if (reply.output) holders.forEach((holder, index) => (holder.text = reply.output?.[index] ?? WITHHELD));
      const remarks = [...(this.owed.get(call.session_id) ?? []), reply.forModel].filter(Boolean);
      this.owed.delete(call.session_id);
      return [...shown, ...remarks.map((text) => ({ type: "text", text }))];
    } catch (error) {
      this.warn(`hookgate did not run after ${call.tool_name}: ${firstLine(error)}`);
      return [{ type: "text", text: WITHHELD }];
    }
  }

  /** What the model is told throughout a session. hookgate is asked once. */
  briefing(session_id: string, cwd: string): Promise<string | undefined> {
    const briefing =
      this.briefings.get(session_id) ??
      this.send({ hook_event_name: "SessionStart", session_id, cwd }).then(
        (reply) => reply.forModel,
        (error: unknown) => `hookgate could not run its hooks: ${firstLine(error)}`,
      );
    this.briefings.set(session_id, briefing);
    return briefing;
  }

  private async send(event: object): Promise<Reply> {
    const printed = await new Promise<string>((resolve, reject) => {
      const options = { timeout: TIMEOUT_MS, maxBuffer: LARGEST_REPLY, killSignal: "SIGKILL" as const };
      const child = execFile(program(), ["hook", this.agent], options, (error, stdout) =>
        error ? reject(error) : resolve(stdout),
      );
      // A hook that has stopped reading still answers, or fails by itself.
      child.stdin?.on("error", () => {}).end(JSON.stringify(event));
    });
    const reply: Reply = printed ? JSON.parse(printed) : {};
    if (reply.forPerson) this.warn(reply.forPerson);
    return reply;
  }
}

function firstLine(error: unknown): string {
  return String(error).split("\n")[0] ?? "";
}

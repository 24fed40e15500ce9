// JSON-RPC with a `hookgate rpc` child, which starts on first use and again after it has died.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";

import { type Effect, PROTOCOL_VERSION } from "./protocol.ts";

/** How long a cancelled change may take to say what became of it. */
const CANCEL_GRACE_MS = 5000;
const KEPT_STDERR = 2000;

export interface CallOptions {
  signal?: AbortSignal;
  timeoutSeconds?: number;
  /** The call may change something, so without an answer its effect is unknown. */
  changes?: boolean;
}

interface Reply {
  id: number | null;
  result?: unknown;
  error?: { message: string; data?: { effect?: Effect } };
}

function failure(message: string, effect: Effect | undefined): Error {
  const doubt = effect === "unknown" ? " (effect: unknown; look at the result before trying again)" : "";
  return new Error(`hookgate: ${message}${doubt}`);
}

class Connection {
  ended: string | undefined;
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly waiting = new Map<number, (reply: Reply | string) => void>();
  private lastId = 0;

  constructor(program: string) {
    // A session of its own keeps the child away from Pi's terminal and its Ctrl-C. It exits when its stdin closes.
    this.child = spawn(program, ["rpc", "--enrolled-only"], { detached: true });
    let [line, stderr] = ["", ""];
    // Not readline, which also breaks lines at U+2028 inside JSON strings.
    this.child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
      const [first, ...rest] = chunk.split("\n");
      line += first;
      for (const next of rest) {
        this.receive(line);
        line = next;
      }
    });
    this.child.stderr.setEncoding("utf8").on("data", (chunk: string) => {
      stderr = (stderr + chunk).slice(-KEPT_STDERR);
    });
    // A broken pipe is reported by "close".
    this.child.stdin.on("error", () => {});
    this.child.on("error", (error) => {
      this.end(`cannot start ${program} (${error.message}); run \`hookgate install pi\` again`);
    });
    this.child.on("close", (status, signal) => {
      this.end(`${program} rpc ended (${signal ?? `status ${status}`}). ${stderr}`.trim());
    });
  }

  request<T>(method: string, params: object, { signal, timeoutSeconds, changes }: CallOptions): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.ended !== undefined || signal?.aborted) {
        return reject(failure(this.ended ?? "cancelled", "not-applied"));
      }
      const id = ++this.lastId;
      let timer: NodeJS.Timeout | undefined;
      const settle = (reply: Reply | string): void => {
        this.waiting.delete(id);
        clearTimeout(timer);
        signal?.removeEventListener("abort", onAbort);
        if (typeof reply === "string") reject(failure(reply, changes ? "unknown" : "not-applied"));
        else if (reply.error) reject(failure(reply.error.message, reply.error.data?.effect));
        else resolve(reply.result as T);
      };
      const giveUp = (why: string): void => {
        this.send({ method: "cancel", params: { id } });
        clearTimeout(timer);
        timer = setTimeout(settle, changes ? CANCEL_GRACE_MS : 0, why);
      };
      const onAbort = (): void => giveUp("cancelled");
      if (timeoutSeconds !== undefined) {
        timer = setTimeout(giveUp, timeoutSeconds * 1000, `no answer in ${timeoutSeconds} s; run \`hookgate doctor\``);
      }
      signal?.addEventListener("abort", onAbort);
      this.waiting.set(id, settle);
      this.send({ id, method, params });
    });
  }

  end(why: string): void {
    this.ended ??= why;
    this.child.stdin.end();
    for (const settle of this.waiting.values()) settle(this.ended);
  }

  private send(message: object): void {
    // Half a surrogate pair is not UTF-8. Node would write U+FFFD to a file, so that is what gets judged.
    const mend = (_key: string, value: unknown): unknown => (typeof value === "string" ? value.toWellFormed() : value);
    this.child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message }, mend)}\n`);
  }

  private receive(line: string): void {
    try {
      const reply: Reply = JSON.parse(line);
      // A refusal without an id, such as that of an oversized message, could belong to any call.
      if (reply.id === null) this.end(reply.error?.message ?? "garbled reply");
      else this.waiting.get(reply.id)?.(reply);
    } catch {
      this.end(`garbled reply ${JSON.stringify(line.slice(0, 80))}; run \`hookgate install pi\` again`);
    }
  }
}

export class Client {
  private current: { connection: Connection; greeted: Promise<unknown> } | undefined;

  constructor(
    private readonly program: string,
    private readonly timeoutSeconds: number,
  ) {}

  async call<T>(method: string, params: object, options: CallOptions): Promise<T> {
    if (this.current === undefined || this.current.connection.ended !== undefined) {
      const connection = new Connection(this.program);
      const hello = { versions: [PROTOCOL_VERSION] };
      const greeted = connection.request("hello", hello, { timeoutSeconds: this.timeoutSeconds });
      greeted.catch((error: Error) => connection.end(error.message));
      this.current = { connection, greeted };
    }
    const { connection, greeted } = this.current;
    await greeted;
    return connection.request(method, params, options);
  }

  close(): void {
    this.current?.connection.end("Pi's session ended");
  }
}

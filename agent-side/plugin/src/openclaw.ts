// The plugin for OpenClaw. The types here are the parts of its interface that hookgate uses.
import { type Call, Hook, type Part } from "./hook.ts";

interface Context {
  agentId?: string;
  sessionId?: string;
  workspaceDir?: string;
}

interface ToolUse {
  toolName: string;
  toolCallId?: string;
  toolKind?: string;
}

interface Finished extends ToolUse {
  args: unknown;
  isError?: boolean;
  result: { content: Part[] };
}

interface Api {
  config: unknown;
  logger: { warn(message: string): void };
  runtime: { agent: { resolveAgentWorkspaceDir(config: unknown, agentId: string): string } };
  on<Event>(name: string, handler: (event: Event, context: Context) => Promise<object | undefined>): void;
  registerAgentToolResultMiddleware(handler: (event: Finished, context: Context) => Promise<object>): void;
}

interface State {
  hook?: Hook;
  /** By session. OpenClaw says where a session works when it builds a prompt, and not when it calls a tool. */
  workspaces: Map<string | undefined, string>;
  /** By session: calls that have been allowed, and whose results have not come by. */
  open: Map<string | undefined, Call[]>;
}

declare global {
  var hookgateState: State | undefined;
}

// OpenClaw loads this module once for its hooks, and again for its middleware.
const state: State = (globalThis.hookgateState ??= { workspaces: new Map(), open: new Map() });
const { workspaces, open } = state;

/** In Code Mode `exec` takes JavaScript, whose calls of other tools are judged one by one. */
const CODE = "code_mode_exec";
/** These give the results of other tools, which pass no middleware by themselves. */
const WRAPPERS = new Set([CODE, "wait", "tool_call", "tool_search_code"]);

/** Takes the call that has finished off the open ones, after all that it has wrapped. */
function finish(call: Call): Call[] {
  const calls = open.get(call.session_id) ?? [];
  const own = calls.find((other) => other.tool_use_id === call.tool_use_id);
  const wraps = WRAPPERS.has((own ?? call).tool_name);
  const inner = wraps ? calls.filter((other) => !WRAPPERS.has(other.tool_name)) : [];
  const left = calls.filter((other) => other !== own && !inner.includes(other));
  if (left.length > 0) open.set(call.session_id, left);
  else open.delete(call.session_id);
  return [...inner, own ?? call];
}

function register(api: Api): void {
  const hook = (state.hook ??= new Hook("openclaw", (message) => api.logger.warn(message)));
  const workspace = ({ sessionId, agentId }: Context): string =>
    workspaces.get(sessionId) ?? api.runtime.agent.resolveAgentWorkspaceDir(api.config, agentId ?? "main");
  const callOf = (use: ToolUse, args: unknown, context: Context): Call => ({
    session_id: context.sessionId,
    tool_use_id: use.toolCallId,
    cwd: workspace(context),
    tool_name: use.toolKind === CODE ? CODE : use.toolName,
    tool_input: args,
  });

  api.on("before_prompt_build", async (_: unknown, context) => {
    if (!context.sessionId) return undefined;
    if (context.workspaceDir) workspaces.set(context.sessionId, context.workspaceDir);
    const briefing = await hook.briefing(context.sessionId, workspace(context));
    return briefing ? { appendSystemContext: briefing } : undefined;
  });
  api.on("before_tool_call", async (use: ToolUse & { params: unknown }, context) => {
    const call = callOf(use, use.params, context);
    const blockReason = await hook.before(call);
    if (blockReason) return { block: true, blockReason };
    open.set(call.session_id, [...(open.get(call.session_id) ?? []), call]);
    return undefined;
  });
  api.registerAgentToolResultMiddleware(async (use, context) => {
    let content = use.result.content;
    for (const call of finish(callOf(use, use.args, context))) {
      content = await hook.after(call, content, use.isError === true);
    }
    return { result: { ...use.result, content } };
  });
}

export default { id: "hookgate", name: "hookgate", register };

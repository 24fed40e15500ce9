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

/** By session. OpenClaw says where a session works when it builds a prompt, and not when it calls a tool. */
const workspaces = new Map<string | undefined, string>();

function register(api: Api): void {
  const hook = new Hook("openclaw", (message) => api.logger.warn(message));
  const workspace = ({ sessionId, agentId }: Context): string =>
    workspaces.get(sessionId) ?? api.runtime.agent.resolveAgentWorkspaceDir(api.config, agentId ?? "main");
  const callOf = (use: ToolUse, args: unknown, context: Context): Call => ({
    session_id: context.sessionId,
    tool_use_id: use.toolCallId,
    cwd: workspace(context),
    tool_name: use.toolName,
    tool_input: args,
  });

  api.on("before_prompt_build", async (_: unknown, context) => {
    if (!context.sessionId) return undefined;
    if (context.workspaceDir) workspaces.set(context.sessionId, context.workspaceDir);
    const briefing = await hook.briefing(context.sessionId, workspace(context));
    return briefing ? { appendSystemContext: briefing } : undefined;
  });
  api.on("before_tool_call", async (use: ToolUse & { params: unknown }, context) => {
    const blockReason = await hook.before(callOf(use, use.params, context));
    return blockReason ? { block: true, blockReason } : undefined;
  });
  api.registerAgentToolResultMiddleware(async (use, context) => {
    const content = await hook.after(callOf(use, use.args, context), use.result.content, use.isError === true);
    return { result: { ...use.result, content } };
  });
}

export default { id: "hookgate", name: "hookgate", register };

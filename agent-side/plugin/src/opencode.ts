// The plugin for OpenCode. The types here are the parts of its interface that hookgate uses.
import { type Call, Hook, type Part, program } from "./hook.ts";

interface Host {
  directory: string;
  client: { tui: { showToast(toast: { body: { message: string; variant: "warning" } }): Promise<unknown> } };
}

interface ToolUse {
  tool: string;
  sessionID: string;
  callID: string;
}

/** A built-in tool gives `output`, and an MCP tool `content`. */
interface Result {
  output?: string;
  content?: Part[];
  isError?: boolean;
}

/** Long enough for a slow command; hookgate has its own timeouts. */
const MCP_TIMEOUT_MS = 3_600_000;

export async function hookgate({ directory, client }: Host): Promise<object> {
  const hook = new Hook("opencode", (message) => {
    client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => console.error(message));
  });
  const callOf = (use: ToolUse, args: unknown): Call => ({
    session_id: use.sessionID,
    tool_use_id: use.callID,
    cwd: directory,
    tool_name: use.tool,
    tool_input: args,
  });
  return {
    async config(config: { mcp?: Record<string, object> }): Promise<void> {
      const server = { type: "local", command: [program(), "mcp"], timeout: MCP_TIMEOUT_MS };
      config.mcp = { ...config.mcp, hookgate: { ...server, ...config.mcp?.hookgate } };
    },
    async "experimental.chat.system.transform"(
      chat: { sessionID?: string },
      prompt: { system: string[] },
    ): Promise<void> {
      const briefing = chat.sessionID && (await hook.briefing(chat.sessionID, directory));
      if (briefing) prompt.system.push(briefing);
    },
    async "tool.execute.before"(use: ToolUse, { args }: { args: unknown }): Promise<void> {
      const refusal = await hook.before(callOf(use, args));
      if (refusal) throw new Error(refusal);
    },
    async "tool.execute.after"(use: ToolUse & { args: unknown }, result: Result | undefined): Promise<void> {
      const parts = result?.content ?? [{ type: "text", text: result?.output ?? "" }];
      const shown = await hook.after(callOf(use, use.args), parts, result?.isError === true);
      if (result?.content) result.content = shown;
      else if (result) result.output = shown.map((part) => part.text).join("\n");
    },
  };
}

// Drives `hookgate mcp` with the official MCP client, and prints what it saw as one JSON object.
// Usage: mcp-client.mjs HOOKGATE legacy|auto CALLS. CALLS is a JSON list of {name, arguments, answer?}.
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [command, mode, calls] = process.argv.slice(2);
const options = { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } };
const client = new Client({ name: "test", version: "1" }, options);
let current;
client.setRequestHandler("elicitation/create", ({ params }) => {
  current.questions.push(params.message);
  return current.answer;
});
await client.connect(new StdioClientTransport({ command, args: ["mcp"], env: process.env }));

const { tools } = await client.listTools();
const results = [];
for (const { answer, ...call } of JSON.parse(calls)) {
  current = { answer, questions: [], progress: [] };
  const result = await client.callTool(call, { onprogress: (update) => current.progress.push(update) });
  results.push({ ...current, failed: result.isError === true, text: result.content.map(({ text }) => text).join("") });
}
console.log(JSON.stringify({ version: client.getNegotiatedProtocolVersion(), tools, results }));
await client.close();

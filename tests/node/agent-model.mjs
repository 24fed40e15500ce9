// A scripted model on loopback for the real agents.
// Usage: agent-model.mjs CALLS RESULTS. CALLS is a JSON list of {name, args, namespace?}, made one per turn.
// In a call, {job} stands for the first job that the model has been told of.
// It prints its port, and keeps in the file RESULTS what the agent told it after each call.
// Every request is added to the file RESULTS.requests.
import { appendFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const calls = JSON.parse(process.argv[2]);
const usage = { input_tokens: 1, output_tokens: 1, total_tokens: 2 };

// Each API has a history, a way to tell the model's own calls in it, and the events of one reply.
const apis = {
  "/responses": {
    history: (request) => request.input,
    isCall: (item) => item.type === "function_call" || item.type === "custom_tool_call",
    reply(call, id) {
      let item = { type: "message", role: "assistant", content: [{ type: "output_text", text: "done" }] };
      if (call?.name === "apply_patch") {
        item = { type: "custom_tool_call", call_id: id, name: call.name, input: call.args };
      } else if (call) {
        const { name, namespace, args } = call;
        item = { type: "function_call", call_id: id, name, namespace, arguments: JSON.stringify(args) };
      }
      return [
        { type: "response.created", response: { id } },
        { type: "response.output_item.done", item },
        { type: "response.completed", response: { id, usage } },
      ];
    },
  },
  ":streamGenerateContent": {
    history: (request) => request.contents,
    isCall: (content) => content.parts.some((part) => part.functionCall),
    reply(call) {
      const parts = [call ? { functionCall: call } : { text: "done" }];
      return [{ candidates: [{ content: { role: "model", parts }, finishReason: "STOP" }] }];
    },
  },
  "/chat/completions": {
    history: (request) => request.messages,
    isCall: (message) => message.tool_calls?.length > 0,
    reply(call, id) {
      const made = call && { index: 0, id, type: "function", function: { name: call.name, arguments: JSON.stringify(call.args) } };
      const chunk = (delta, finish_reason) => ({ id, object: "chat.completion.chunk", model: "m", choices: [{ index: 0, delta, finish_reason }] });
      const delta = { role: "assistant", ...(call ? { tool_calls: [made] } : { content: "done" }) };
      return [chunk(delta, null), chunk({}, call ? "tool_calls" : "stop")];
    },
  },
  "/v1/messages": {
    history: (request) => request.messages,
    isCall: (message) => Array.isArray(message.content) && message.content.some((block) => block.type === "tool_use"),
    reply(call, id) {
      const block = call ? { type: "tool_use", id, name: call.name, input: {} } : { type: "text", text: "" };
      const delta = call
        ? { type: "input_json_delta", partial_json: JSON.stringify(call.args) }
        : { type: "text_delta", text: "done" };
      return [
        { type: "message_start", message: { id: `msg_${id}`, type: "message", role: "assistant", content: [], usage } },
        { type: "content_block_start", index: 0, content_block: block },
        { type: "content_block_delta", index: 0, delta },
        { type: "content_block_stop", index: 0 },
        { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage },
        { type: "message_stop" },
      ];
    },
  },
};

const server = createServer(async (request, response) => {
  const body = await text(request);
  appendFileSync(`${process.argv[3]}.requests`, `${body}\n`);
  const api = Object.entries(apis).find(([ending]) => request.url.split("?")[0].endsWith(ending))?.[1];
  if (!api || !body) return response.writeHead(404).end();
  const send = (events) => {
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of events) {
      response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
    }
    response.end();
  };
  // An agent may ask for a title beside its work.
  if (!JSON.parse(body).tools && request.url.includes("/chat/")) return send(api.reply(null, "aside"));
  // The first entry is what came before any call.
  const told = [""];
  for (const item of api.history(JSON.parse(body))) {
    if (api.isCall(item)) told.push("");
    else told[told.length - 1] += JSON.stringify(item);
  }
  writeFileSync(process.argv[3], JSON.stringify(told));
  const job = /Started job (\w+)/.exec(told.join())?.[1];
  const call = JSON.parse(JSON.stringify(calls[told.length - 1] ?? null).replace("{job}", job));
  send(api.reply(call, `call_${told.length}`));
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));

//! A small client for JSON-RPC, one message a line.

use serde_json::{Value, json};

use crate::{Call, Running};

pub struct Rpc {
    /// For raw lines and `data` messages.
    pub process: Running,
    /// The `context` that [`Rpc::judge`] sends.
    pub context: Value,
    last_id: u64,
    unclaimed: Vec<Value>,
}

impl Rpc {
    pub fn start(server: Call) -> Self {
        Self { process: server.spawn(), context: json!({}), last_id: 0, unclaimed: Vec::new() }
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.process.send(format!("{}\n", json!({"jsonrpc": "2.0", "method": method, "params": params})));
    }

    /// Sends a request without waiting, and returns its id.
    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let request = json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        self.process.send(format!("{request}\n"));
        self.last_id
    }

    /// The next message of any kind.
    #[track_caller]
    pub fn message(&mut self) -> Value {
        let line = self.process.line();
        serde_json::from_str(&line).unwrap_or_else(|error| panic!("not JSON ({error}): {line}"))
    }

    /// The `result` of request `id`, or its `error` object.
    #[track_caller]
    pub fn reply(&mut self, id: u64) -> Result<Value, Value> {
        loop {
            let answers = |message: &Value| message["id"] == id && message.get("method").is_none();
            if let Some(index) = self.unclaimed.iter().position(answers) {
                let mut reply = self.unclaimed.remove(index);
                return if reply["error"].is_null() { Ok(reply["result"].take()) } else { Err(reply["error"].take()) };
            }
            let message = self.message();
            self.unclaimed.push(message);
        }
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Result<Value, Value> {
        let id = self.send(method, params);
        self.reply(id)
    }

    /// `then` is `plan`, `commit`, `stop` or `advise`.
    #[track_caller]
    pub fn judge(&mut self, event: Value, then: &str) -> Result<Value, Value> {
        self.call("judge", json!({"event": event, "context": self.context, "then": then}))
    }

    /// Commits the plan of a judgement.
    #[track_caller]
    pub fn commit(&mut self, judgement: &Value, approved: bool) -> Result<Value, Value> {
        self.call("commit", json!({"plan": judgement["plan"], "approved": approved}))
    }
}

//! The real Pi in its RPC mode, with hookgate's package installed as a user would install it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use hookgate_tests::*;

use super::model::{self, Script};

pub(super) struct Pi {
    process: Running,
    script: Arc<Mutex<Script>>,
    answers: VecDeque<Value>,
    /// The widget's latest text.
    pub(super) widget: String,
}

/// What one prompt led to.
#[derive(Debug, Default)]
pub(super) struct Run {
    /// The text of each tool's result, and whether it is an error.
    pub(super) results: Vec<(String, bool)>,
    /// The title and text of each dialog.
    pub(super) dialogs: Vec<String>,
    pub(super) notices: Vec<String>,
    pub(super) response: Value,
}

/// Installs the package, and returns the command line of a Pi whose model follows `script`.
pub(super) fn command(w: &World, script: Arc<Mutex<Script>>) -> Call {
    let url = format!("http://127.0.0.1:{}/v1", model::start(script));
    let mock = json!({"baseUrl": url, "api": "openai-completions", "apiKey": "dummy", "models": [{"id": "m"}]});
    w.controller.put("~/.pi/agent/models.json", json!({"providers": {"mock": mock}}).to_string());
    w.controller.mkdir("~/tmp");
    w.bare(["install", "pi"]).run().ok();
    let pi = repository("tests/node/node_modules/.bin/pi");
    assert!(pi.exists(), "Pi is missing; tests/run installs it");
    let pi = w.on_controller(pi).env("PI_OFFLINE", "1").env("TMPDIR", w.controller.path("~/tmp"));
    pi.args(["--no-session", "--approve", "--provider", "mock", "--model", "m"])
}

impl Pi {
    pub(super) fn start(w: &World) -> Self {
        Self::start_with(w, &[])
    }

    pub(super) fn start_with(w: &World, variables: &[(&str, &str)]) -> Self {
        let script = Arc::<Mutex<Script>>::default();
        let pi = command(w, script.clone()).args(["--mode", "rpc"]);
        let process = variables.iter().fold(pi, |pi, (name, value)| pi.env(name, value)).spawn();
        Self { process, script, answers: VecDeque::new(), widget: String::new() }
    }

    /// Queues the answer to a coming dialog. One without an answer is dismissed.
    pub(super) fn saying(&mut self, yes: bool) -> &mut Self {
        self.answers.push_back(json!({"confirmed": yes}));
        self
    }

    pub(super) fn choosing(&mut self, option: &str) -> &mut Self {
        self.answers.push_back(json!({"value": option}));
        self
    }

    pub(super) fn call(&mut self, tool: &str, input: Value) -> Run {
        self.calls(&[(tool, input)])
    }

    /// The model makes these calls in one reply.
    pub(super) fn calls(&mut self, calls: &[(&str, Value)]) -> Run {
        self.begin(calls);
        self.until("agent_settled")
    }

    pub(super) fn begin(&mut self, calls: &[(&str, Value)]) {
        let calls = calls.iter().map(|(name, input)| (name.to_string(), input.clone()));
        self.script.lock().unwrap().replies.push_back(calls.collect());
        self.send(json!({"type": "prompt", "message": "go"}));
    }

    pub(super) fn slash(&mut self, command: &str) -> Run {
        self.request(json!({"type": "prompt", "message": command}))
    }

    pub(super) fn request(&mut self, mut request: Value) -> Run {
        request["id"] = "awaited".into();
        self.send(request);
        self.until("awaited")
    }

    pub(super) fn send(&mut self, message: Value) {
        self.process.send(format!("{message}\n"));
    }

    pub(super) fn last_request(&self) -> Value {
        self.script.lock().unwrap().requests.last().unwrap().clone()
    }

    /// The sorted names of the tools that the model was last offered.
    pub(super) fn tools(&self) -> Vec<String> {
        let request = self.last_request();
        let tools = request["tools"].as_array().unwrap().iter();
        let mut names: Vec<String> = tools.map(|tool| tool["function"]["name"].as_str().unwrap().into()).collect();
        names.sort();
        names
    }

    /// Reads up to the message with this type or id.
    pub(super) fn until(&mut self, end: &str) -> Run {
        let mut run = Run::default();
        loop {
            let message: Value = serde_json::from_str(&self.process.line()).unwrap();
            let text = |key: &str| message[key].as_str().unwrap_or_default();
            assert!(text("type") != "extension_error" && message["success"] != false, "{message}");
            match (text("type"), text("method")) {
                (kind, _) if kind == end || kind == "response" && text("id") == end => {
                    return Run { response: message, ..run };
                }
                ("tool_execution_end", _) => {
                    let parts = message["result"]["content"].as_array().unwrap().iter();
                    let parts: Vec<&str> = parts.map(|part| part["text"].as_str().unwrap_or("[image]")).collect();
                    run.results.push((parts.join("\n"), message["isError"] == true));
                }
                (_, "confirm" | "select") => {
                    run.dialogs.push(format!("{}\n{}\n{}", text("title"), text("message"), message["options"]));
                    let mut answer = self.answers.pop_front().unwrap_or(json!({"cancelled": true}));
                    if let Some(yes) = answer["confirmed"].as_bool().filter(|_| text("method") == "select") {
                        answer = json!({"value": if yes { "Yes" } else { "No" }});
                    }
                    (answer["type"], answer["id"]) = ("extension_ui_response".into(), message["id"].clone());
                    self.send(answer);
                }
                (_, "notify") => run.notices.push(text("message").into()),
                (_, "setWidget") => self.widget = message["widgetLines"].to_string(),
                _ => {}
            }
        }
    }
}

impl Run {
    #[track_caller]
    fn ends(self, is_error: bool, text: &str) -> Self {
        let last = self.results.last();
        assert!(last.is_some_and(|last| last.1 == is_error && last.0.contains(text)), "expected {text:?}: {self:#?}");
        self
    }

    #[track_caller]
    pub(super) fn gives(self, text: &str) -> Self {
        self.ends(false, text)
    }

    #[track_caller]
    pub(super) fn fails(self, text: &str) -> Self {
        self.ends(true, text)
    }

    #[track_caller]
    pub(super) fn without(self, text: &str) -> Self {
        assert!(self.results.iter().all(|result| !result.0.contains(text)), "did not expect {text:?}: {self:#?}");
        self
    }

    #[track_caller]
    pub(super) fn asked(self, text: &str) -> Self {
        assert!(
            matches!(&*self.dialogs, [dialog] if dialog.contains(text)),
            "expected one dialog, {text:?}: {self:#?}"
        );
        self
    }

    #[track_caller]
    pub(super) fn unasked(self) -> Self {
        assert!(self.dialogs.is_empty(), "{self:#?}");
        self
    }

    #[track_caller]
    pub(super) fn notified(self, text: &str) -> Self {
        assert!(self.notices.iter().any(|notice| notice.contains(text)), "expected {text:?}: {self:#?}");
        self
    }
}

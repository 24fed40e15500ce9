//! What a program could rely on in version 0.1.0 still holds.
//!
//! `observe` states one fact to a line, and `data/released-v1.txt` has what it gave for that version. To record another
//! release, name its binaries in `HOOKGATE_TEST_BINARIES` and a new file in `HOOKGATE_TEST_RECORD`.

use std::collections::BTreeSet;

use hookgate_tests::*;

use crate::agent_events::{AGENTS, before, command, hook, native_hook};

/// A program may branch on these. Of any other field, only the type counts.
const WORDS: [&str; 9] = ["decision", "rule", "effect", "code", "kind", "op", "event", "permissionDecision", "isError"];

const CALLS: &str = "\
read README.md|read missing|read .env|read ../.ssh/id_ed25519|read README.md --offset 1 --limit 1|list .|list missing\
|grep sample docs|find *.md .|write new|write ../notes/old.txt|edit README.md --old sample --new edited --all\
|edit README.md --old absent --new x|copy README.md copied|move copied moved|delete moved|delete build|delete src|delete .git\
|check delete src|check delete run.log|check read .env|check exec ls|check write new|exec pwd|exec false|exec rm\t-r\tsrc\
|exec sleep\t9 --timeout 0.5|policy show|policy validate|policy validate missing.toml|log|log --decision deny --since 1h --rule delete.*|host list|doctor box|approve\
|install claude --dry-run|install gemini|uninstall gemini|host add other --project /srv --preset read-only|host remove other\
|host remove other|read|frobnicate|read ssh://-x/a|read ssh://127.0.0.1:PORT/a|host disconnect";

#[derive(Default)]
struct Facts(BTreeSet<String>);

impl Facts {
    fn state(&mut self, subject: &str, fact: impl std::fmt::Display) {
        self.0.insert(format!("{subject}\t{fact}"));
    }

    fn shape(&mut self, subject: &str, path: &str, value: &Value) {
        let is_word = WORDS.iter().any(|word| path.ends_with(&format!("/{word}")));
        match value {
            Value::Object(fields) => fields.iter().for_each(|(key, field)| self.shape(subject, &format!("{path}/{key}"), field)),
            Value::Array(items) => {
                self.state(subject, format!("{path} is a list"));
                items.iter().for_each(|item| self.shape(subject, &format!("{path}/*"), item));
            }
            _ if is_word => self.state(subject, format!("{path} = {value}")),
            Value::String(_) => self.state(subject, format!("{path} is text")),
            Value::Number(_) => self.state(subject, format!("{path} is a number")),
            Value::Bool(_) => self.state(subject, format!("{path} is a flag")),
            Value::Null => {}
        }
    }

    fn help(&mut self, w: &World, words: &[&str]) {
        let (help, subject) = (w.bare(words).arg("--help").run().ok().text(), format!("hookgate {}", words.join(" ")));
        let entries = help.lines().filter_map(|line| line.strip_prefix("  ")).map(|line| line.trim_start().split("  ").next().unwrap());
        for option in entries.filter(|entry| entry.starts_with('-')) {
            option.split(' ').filter(|word| word.starts_with('-')).for_each(|name| {
                self.state(subject.trim(), format!("takes {}{}", name.trim_end_matches([',', '.']), if option.contains('<') { " VALUE" } else { "" }))
            });
        }
        let completions = w.bare(["completions", "bash"]).run().text();
        let parent = format!("{},", ["hookgate"].iter().chain(words).copied().collect::<Vec<_>>().join("__subcmd__"));
        for name in completions.lines().filter_map(|line| line.trim().strip_prefix(&parent)?.strip_suffix(')')) {
            if name != "help" {
                self.help(w, &[words, &[name]].concat());
            }
        }
    }

    fn calls(&mut self, w: &World) {
        let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
        for (index, call) in CALLS.split('|').enumerate() {
            let output = w.hookgate(["--json"]).args(call.replace("PORT", &closed).split(' ')).stdin("x").run();
            let subject = format!("call {index:02}: {}", call.replace('\t', " "));
            self.state(&subject, format!("exits with {}", output.status));
            self.shape(&subject, "", &serde_json::from_slice(&output.stdout).unwrap_or_default());
        }
    }

    fn agents(&mut self, w: &World) {
        for (agent, text) in AGENTS.iter().flat_map(|agent| ["ls", "rm -r src", "rm -rf .git"].map(|text| (agent, text))) {
            let (output, subject) = (hook(w, agent, &command(w, agent, text)).run(), format!("hook {agent}: {text}"));
            self.state(&subject, format!("exits with {}, and is silent: {}", output.status, output.stdout.is_empty()));
            self.shape(&subject, "", &serde_json::from_slice(&output.stdout).unwrap_or_default());
        }
        w.bare(["install", "pi"]).run().ok();
        let package: Value = serde_json::from_str(&w.controller.text("~/.node_modules/hookgate/package.json")).unwrap();
        for (name, file) in package["exports"].as_object().unwrap() {
            let source = w.controller.text(format!("~/.node_modules/hookgate/{}", file.as_str().unwrap()));
            let mut owner = "";
            let is_member = |line: &str| line.starts_with("  ") && line.contains(": ") && line.ends_with(';');
            for line in source.lines().filter(|line| line.starts_with("export") || is_member(line)) {
                owner = if line.starts_with("export") { line.split([' ', '(', '<']).nth(2).unwrap() } else { owner };
                self.state(&format!("pi {name} {owner}"), line.trim());
            }
        }
    }

    fn mcp(&mut self, w: &World) {
        let mut server = Rpc::start(w.hookgate(["mcp"]));
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
        self.shape("mcp initialize", "", &server.call("initialize", hello).unwrap());
        server.notify("notifications/initialized", json!({}));
        for tool in server.call("tools/list", json!({})).unwrap()["tools"].as_array().unwrap() {
            let (subject, schema) = (format!("mcp {}", tool["name"].as_str().unwrap()), &tool["inputSchema"]);
            let required = schema["required"].as_array().cloned().unwrap_or_default();
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                self.state(&subject, format!("takes {name} as {}", property["type"]));
            }
            self.state(&subject, format!("{NEEDS}{}", Value::from(required)));
        }
        for (name, arguments) in [("read", json!({"path": "README.md"})), ("delete", json!({"path": "src"})), ("exec", json!({"command": "pwd"}))] {
            self.shape(&format!("mcp call of {name}"), "", &server.call("tools/call", json!({"name": name, "arguments": arguments})).unwrap());
        }
    }

    fn rpc(&mut self, w: &World) {
        let mut rpc = w.rpc();
        self.shape("rpc hello", "", &rpc.call("hello", json!({"versions": [1]})).unwrap());
        self.shape("rpc hello, unknown version", "", &rpc.call("hello", json!({"versions": [99]})).unwrap_err());
        let question = rpc.judge(json!({"op": "delete", "path": "migrations"}), "commit").unwrap();
        self.shape("rpc judge", "", &question);
        self.shape("rpc commit", "", &rpc.call("commit", json!({"plan": question["plan"], "approved": true})).unwrap());
        self.shape("rpc commit, twice", "", &rpc.call("commit", json!({"plan": question["plan"], "approved": true})).unwrap_err());
    }

    fn hook_payloads(&mut self, w: &World) {
        let events = "session-start before-tool before-read before-edit before-delete before-exec after-tool after-edit on-error";
        for home in [&w.controller, &**w] {
            home.account_policy(&String::from_iter(events.split(' ').map(|event| native_hook(home, event, event, "{ cat; echo; } >>~/payloads"))));
        }
        for call in ["read README.md", "edit docs/faq.md --old sample --new x", "delete test.log", "exec false"] {
            w.run(call.split(' '));
        }
        let mut start = before(w, "claude", "", Value::Null);
        start["hook_event_name"] = "SessionStart".into();
        hook(w, "claude", &start).run().ok();
        for line in (w.text("~/payloads") + &w.controller.text("~/payloads")).lines().filter(|line| !line.is_empty()) {
            let payload: Value = serde_json::from_str(line).unwrap();
            self.shape(&format!("payload of {}", payload["event"].as_str().unwrap()), "", &payload);
        }
    }
}

const NEEDS: &str = "needs only ";

fn observe() -> BTreeSet<String> {
    let (w, mut facts) = (World::ssh(), Facts::default());
    w.enrol("box");
    w.fixture();
    w.controller.fixture();
    facts.help(&w, &[]);
    facts.calls(&w);
    facts.agents(&w);
    facts.mcp(&w);
    facts.rpc(&w);
    facts.hook_payloads(&w);
    facts.0
}

/// A tool may come to need fewer arguments, but no others.
fn needs_no_more(recorded: &str, today: &BTreeSet<String>) -> bool {
    let names = |list: &str| serde_json::from_str::<BTreeSet<String>>(list).unwrap();
    let Some((tool, needed)) = recorded.split_once(NEEDS) else { return false };
    today.iter().filter_map(|fact| fact.strip_prefix(tool)?.strip_prefix(NEEDS)).any(|now| names(now).is_subset(&names(needed)))
}

#[test]
fn every_recorded_fact_still_holds() {
    let today = observe();
    if let Some(file) = std::env::var_os("HOOKGATE_TEST_RECORD") {
        std::fs::write(file, String::from_iter(today.iter().map(|fact| format!("{fact}\n")))).unwrap();
    }
    let recorded = std::fs::read_to_string(repository("tests/data/released-v1.txt")).unwrap();
    let broken = Vec::from_iter(recorded.lines().filter(|fact| !today.contains(*fact) && !needs_no_more(fact, &today)));
    assert!(recorded.lines().count() > 1000 && broken.is_empty(), "{}", broken.join("\n"));
}

//! `hookgate mcp`, through the official client and through bare JSON-RPC.

use hookgate_tests::*;
use rustix::process::Signal;

use crate::agent_events::{LOCKFILE_RULE, held_id, native_hook};

pub(crate) struct Client(Rpc);

fn text_of(result: &Value) -> String {
    result["content"].as_array().unwrap().iter().map(|block| block["text"].as_str().unwrap()).collect()
}

impl Client {
    /// A client that cannot show a dialog, of a server that runs in the controller's project.
    fn new(w: &World) -> Self {
        Self::of(w.bare(["mcp"]))
    }

    pub(crate) fn of(server: Call) -> Self {
        let mut rpc = Rpc::start(server);
        let info = json!({"name": "test", "version": "1"});
        rpc.call("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": info}))
            .unwrap();
        rpc.notify("notifications/initialized", json!({}));
        Self(rpc)
    }

    fn start(&mut self, name: &str, arguments: Value) -> u64 {
        self.0.send("tools/call", json!({"name": name, "arguments": arguments}))
    }

    #[track_caller]
    pub(crate) fn result(&mut self, name: &str, arguments: Value, fails: bool) -> Value {
        let id = self.start(name, arguments);
        let result = self.0.reply(id).unwrap();
        assert_eq!(result["isError"], fails, "{result}");
        result
    }

    #[track_caller]
    pub(crate) fn ok(&mut self, name: &str, arguments: Value) -> String {
        text_of(&self.result(name, arguments, false))
    }

    #[track_caller]
    pub(crate) fn fails(&mut self, name: &str, arguments: Value, cause: &str) -> String {
        let text = text_of(&self.result(name, arguments, true));
        assert!(text.contains(cause), "{text}");
        text
    }
}

#[test]
fn the_official_client_works_on_a_host_in_both_protocol_families() {
    for (mode, version) in [("legacy", "2025-11-25"), ("auto", "2026-07-28")] {
        let w = World::ssh();
        w.enrol("box");
        w.repo(&["README.md", "Cargo.lock", "src/a", "docs/b"]);
        w.account_policy(&format!("{LOCKFILE_RULE}{}", native_hook(&w, "count", "before-delete", "echo >>~/deletes")));
        let edit =
            |path| json!({"name": "edit", "arguments": {"path": w.uri(path), "old": "sample", "new": "changed"}});
        let delete = |path, answer| json!({"name": "delete", "arguments": {"path": w.uri(path)}, "answer": answer});
        let calls = json!([
            edit("Cargo.lock"),
            edit("README.md"),
            delete("src", json!({"action": "decline"})),
            delete("src", json!({"action": "accept", "content": {"approve": false}})),
            delete("src", json!({"action": "cancel"})),
            delete("docs", json!({"action": "accept", "content": {"approve": true}})),
            {"name": "exec", "arguments": {"command": "echo working; sleep 1.5", "cwd": w.uri(".")}},
        ]);
        let client = w.on_controller("node").arg(repository("tests/node/mcp-client.mjs")).arg(binary("hookgate"));
        let seen = client.args([mode, &calls.to_string()]).run().ok().has("/version", version).json();
        let results = seen["results"].as_array().unwrap();
        let outcome = |result: &Value| (result["failed"] == true, result["questions"].as_array().unwrap().len());
        let expected = [(true, 0), (false, 0), (true, 1), (true, 1), (true, 1), (false, 1), (false, 0)];
        assert_eq!(results.iter().map(outcome).collect::<Vec<_>>(), expected, "{seen}");
        assert!(results[0]["text"].as_str().unwrap().contains("Use cargo"));
        assert!(results[2]["questions"][0].as_str().unwrap().contains("tracked"));
        assert_eq!([2, 3, 4].map(|at| held_id(results[at]["text"].as_str().unwrap()).is_some()), [true, false, true]);
        assert_eq!(results[6]["progress"].as_array().unwrap().last().unwrap()["message"], "working");
        assert_eq!(
            [w.text("Cargo.lock"), w.text("README.md"), w.text("~/deletes")],
            ["sample\n", "changed\n", "\n\n\n\n"]
        );
        assert!(w.exists("src/a") && !w.exists("docs"));

        let tools = seen["tools"].as_array().unwrap();
        let named = |looks: bool| {
            let chosen = tools.iter().filter(|tool| tool["annotations"]["readOnlyHint"] == looks);
            chosen.map(|tool| tool["name"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
        };
        assert_eq!([named(true), named(false)], ["read list grep find changes hosts", "write edit delete move copy exec job action undo"]);
        let size = seen["tools"].to_string().len();
        assert!(size < 7700, "{size}");
    }
}

both!(every_tool_does_its_work, |w| {
    w.repo(&["src/a.rs"]);
    w.put(".env", "needle");
    w.account_policy(&native_hook(w, "lint", "after-edit", r#"echo '{"feedback": "mind the gap"}'"#));
    let mut mcp = Client::new(w);
    let [root, new, moved, copied] = [".", "src/b c.rs", "moved", "copied"].map(|path| w.place(path));
    assert!(mcp.ok("write", json!({"path": new, "content": "needle $$\nneedle\n"})).contains("mind the gap"));
    mcp.fails("edit", json!({"path": new, "old": "needle", "new": "x"}), "not-applied");
    assert!(mcp.ok("edit", json!({"path": new, "old": "$$", "new": "$&", "all": true})).contains("1 replacement"));
    assert_eq!(mcp.ok("read", json!({"path": new})), "needle $&\nneedle\n");
    assert_eq!(mcp.ok("list", json!({"path": w.place("src")})), "a.rs\nb c.rs\n");
    assert_eq!(mcp.ok("find", json!({"glob": "**/a.rs", "path": root})), "src/a.rs\n");
    let found = mcp.ok("grep", json!({"pattern": "NEEDLE", "ignoreCase": true, "path": root}));
    assert!(found.starts_with("src/b c.rs:1:needle $&\n") && found.contains("left out 1 file"), "{found}");
    mcp.ok("move", json!({"from": new, "to": moved}));
    mcp.ok("copy", json!({"from": moved, "to": copied}));
    mcp.ok("copy", json!({"from": copied, "to": "fetched"}));
    mcp.ok("delete", json!({"path": moved}));
    assert!(!w.exists("moved") && !w.exists("src/b c.rs") && w.text("copied") == w.controller.text("fetched"));
    let run = json!({"command": "cat; pwd; echo note >&2; exit 3", "cwd": root});
    assert_eq!(mcp.fails("exec", run, ""), format!("{}\n[stderr]\nnote\n[exit status 3]", w.abs(".")));
    mcp.fails("exec", json!({"command": "sleep 900", "cwd": root, "timeout": 0.2}), "timed out");
    assert_eq!(mcp.ok("hosts", json!({})).contains("ssh://box/~/proj"), w.is_remote());

    let mut inside = Client::of(w.hookgate(["mcp"]));
    assert_eq!(inside.ok("read", json!({"path": "src/a.rs"})), "sample\n");
    assert_eq!(inside.ok("exec", json!({"command": "ls", "cwd": "src"})), "a.rs\n[exit status 0]");
});

both!(without_a_dialog_a_call_is_held, |w| {
    w.repo(&["src/a"]);
    let mut mcp = Client::new(w);
    let call = json!({"command": "rm -r src", "cwd": w.place(".")});
    let id = held_id(&mcp.fails("exec", call.clone(), "tracked")).unwrap();
    mcp.fails("exec", json!({"command": "rm -r src", "cwd": w.place("."), "approve": true}), "no argument `approve`");
    assert!(w.exists("src/a"));
    w.bare(["approve", &id]).answer("y").ok();
    mcp.ok("exec", call);
    assert!(!w.exists("src"));
});

#[test]
fn following_the_pages_gives_the_whole_file() {
    let w = World::local();
    let content = format!("{}{}\nlast", "a line of ordinary length, give or take\n".repeat(3000), "aé€".repeat(30_000));
    w.put("big", &content);
    let (mut mcp, mut arguments, mut read) = (Client::new(&w), json!({"path": "big"}), String::new());
    loop {
        let result = mcp.result("read", arguments, false);
        let page = result["content"][0]["text"].as_str().unwrap();
        assert!(page.len() <= 50 << 10);
        read += page;
        let Some(remark) = result["content"][1]["text"].as_str() else { break };
        arguments = json!({"path": "big"});
        for setting in remark.split_once("read on with ").unwrap().1.trim_end_matches(']').split(' ') {
            let (name, value) = setting.split_once('=').unwrap();
            arguments[name] = value.parse::<u64>().unwrap().into();
        }
    }
    assert!(read == content);
    assert!(mcp.ok("read", json!({"path": "big", "offset": 2, "limit": 1})).ends_with("offset=3]"));
    assert!(mcp.ok("read", json!({"path": "big", "offset": 9999})).contains("ends before"));
    assert!(mcp.ok("grep", json!({"path": ".", "pattern": "line"})).ends_with("offset=200]"));
    w.put("binary", b"\x00\x01");
    assert!(mcp.ok("read", json!({"path": "binary"})).contains("binary file of 2 bytes"));
    assert_eq!(
        mcp.ok("list", json!({"path": ".", "limit": 1})),
        "big\n[truncated: there is more; go on with offset=1]"
    );
    let output = mcp.ok("exec", json!({"command": "seq 500000"}));
    assert!(output.starts_with("1\n2\n") && output.contains("bytes were cut") && output.contains("\n500000\n"));
    assert!(output.len() < 30_000);
}

#[test]
fn bad_calls_are_explained_and_the_server_carries_on() {
    let w = World::ssh();
    let mut mcp = Client::new(&w);
    mcp.fails("read", json!({}), "needs the argument `path`");
    mcp.fails("read", json!({"path": "a", "offset": -1}), "whole number");
    mcp.fails("write", json!({"path": "a", "content": 7}), "a string as `content`");
    mcp.fails("delete", json!({"path": ""}), "is empty");
    mcp.fails("exec", json!({"command": "touch a", "host": "box"}), "it takes command, cwd, timeout");
    mcp.fails("exec", json!({"command": "true", "timeout": -1}), "positive");
    mcp.fails("read", json!({"path": "ssh://-oProxyCommand=x/a"}), "-");
    mcp.fails("read", json!({"path": w.uri("a")}), "hookgate host add");
    assert!(!w.sshd().log().contains("Accepted"));
    assert!(mcp.0.call("tools/call", json!({"name": "approve"})).is_err());
    mcp.0.process.send("{\"cut off\n");
    assert_eq!(mcp.ok("list", json!({"path": "."})), "[no entries]");
    mcp.0.process.wait().ok();
}

#[test]
fn an_answer_counts_once_and_only_for_its_own_call() {
    let w = World::local();
    w.repo(&["src/a", "docs/b"]);
    let mut rpc = Rpc::start(w.bare(["mcp"]));
    let mut delete = |path: &str, state: &Value| {
        let mut params = json!({"name": "delete", "arguments": {"path": path}, "_meta": {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
        }, "inputResponses": {"approve": {"action": "accept", "content": {"approve": true}}}});
        if !state.is_null() {
            params["requestState"] = state.clone();
        }
        rpc.call("tools/call", params).unwrap()
    };
    let state = delete("src", &Value::Null)["requestState"].clone();
    for (path, state) in [("src", &json!("guess")), ("docs", &state), ("src", &state)] {
        assert_eq!(delete(path, state)["isError"], true);
    }
    assert!(w.exists("src/a") && w.exists("docs/b"));
    let state = delete("src", &Value::Null)["requestState"].clone();
    assert_eq!(delete("src", &state)["isError"], false);
    assert!(!w.exists("src"));
}

both!(fifty_calls_run_at_once, |w| {
    let mut mcp = Client::new(w);
    let barrier = |index| format!("touch here-{index}; while test ! -e go; do sleep 0.5; done; echo {index}");
    let ids: Vec<u64> =
        (0..50).map(|index| mcp.start("exec", json!({"command": barrier(index), "cwd": w.place(".")}))).collect();
    eventually("all fifty have started", || w.names(".").len() == 50);
    mcp.ok("write", json!({"path": w.place("go"), "content": "x"}));
    for (index, id) in ids.into_iter().enumerate() {
        assert!(text_of(&mcp.0.reply(id).unwrap()).starts_with(&format!("{index}\n[exit status 0]\n[undo id: ")));
    }
});

both!(cancelling_or_stopping_the_server_ends_a_command, |w| {
    let mut mcp = Client::new(w);
    let sleeper = |mcp: &mut Client, file: &str| {
        let id = mcp.start("exec", json!({"command": format!("echo $$ >{file}; exec sleep 900"), "cwd": w.place(".")}));
        eventually("the command has started", || w.exists(file) && w.text(file).ends_with('\n'));
        (id, w.text(file).trim().parse().unwrap())
    };
    let ((id, cancelled), (_, other)) = (sleeper(&mut mcp, "one"), sleeper(&mut mcp, "two"));
    mcp.0.notify("notifications/cancelled", json!({"requestId": id}));
    eventually("the cancelled command has ended", || !is_running(cancelled));
    assert!(is_running(other));
    mcp.0.process.signal(Signal::TERM);
    eventually("the other command has ended", || !is_running(other));
});

#[test]
fn a_path_written_as_for_a_shell_makes_no_stray_folder() {
    let w = World::local();
    w.repo(&[]);
    let mut client = Client::new(&w);
    client.ok("write", json!({"path": "~/new.txt", "content": "x"}));
    client.fails("write", json!({"path": "box:/srv/a", "content": "x"}), "ssh://box/srv/a");
    assert!(w.exists("~/new.txt") && !w.exists("./~") && !w.exists("box:"));
    client.ok("write", json!({"path": "./box:/a", "content": "x"}));
}

#[test]
fn only_a_ticked_box_approves() {
    for mode in ["legacy", "auto"] {
        let w = World::local();
        w.repo(&["src/a", "docs/b"]);
        let delete = |path, answer| json!({"name": "delete", "arguments": {"path": path}, "answer": answer});
        let accept = |content: Value| json!({"action": "accept", "content": content});
        let calls = json!([
            delete("src", json!({"action": "accept"})),
            delete("src", accept(json!({}))),
            delete("src", accept(json!({"approve": "true"}))),
            delete("src", accept(json!({"approve": 1}))),
            delete("src", accept(json!({"other": true}))),
            delete("docs", accept(json!({"approve": true}))),
        ]);
        let client = w.on_controller("node").arg(repository("tests/node/mcp-client.mjs")).arg(binary("hookgate"));
        client.args([mode, &calls.to_string()]).run().ok();
        assert!(w.exists("src/a") && !w.exists("docs"));
    }
}

#[test]
fn every_broken_request_is_answered() {
    let w = World::local();
    let mut mcp = Client::new(&w);
    let write = |content: &[u8]| {
        let start = br#"{"method":"tools/call","params":{"name":"write","arguments":{"path":"a","content":"#;
        [start, content, br#"}},"jsonrpc":"2.0","id":70}"#].concat()
    };
    let deep = ["[".repeat(500), "]".repeat(500)].concat();
    for (line, id, code) in [
        (b"not json".to_vec(), Value::Null, -32700),
        (br#"{"jsonrpc":"2.0","id":70,"method":"#.to_vec(), Value::Null, -32700),
        (write(br#""\ud83d""#), json!(70), -32700),
        (write(b"\"\xff\""), json!(70), -32700),
        (write(deep.as_bytes()), json!(70), -32700),
        (br#"{"jsonrpc":"2.0","method":"ping","\ud83d":1,"id":70}"#.to_vec(), Value::Null, -32700),
        (br#"{"jsonrpc":"2.0","method":1}"#.to_vec(), Value::Null, -32600),
        (b"[]".to_vec(), Value::Null, -32600),
        (br#"{"id":"x","method":"ping"}"#.to_vec(), json!("x"), -32600),
        (br#"{"jsonrpc":"2.0","id":1.5,"method":"ping"}"#.to_vec(), Value::Null, -32600),
    ] {
        mcp.0.process.send([&line[..], b"\n"].concat());
        let answer = mcp.0.message();
        assert_eq!((answer.get("id"), &answer["error"]["code"]), (Some(&id), &json!(code)), "{answer}");
    }
    assert!(!w.exists("a"));
    mcp.0.process.send([b"\n", &write(br#""\ud83d\ude00""#)[..], b"\r\n"].concat());
    assert_eq!(mcp.0.message()["id"], 70);
    assert_eq!(w.text("a"), "\u{1f600}");
}

both!(every_name_in_a_result_can_be_read, |w| {
    let names = ["plain", "a b", "%41", "100%", "why?", "#1", " lead", "trail ", "line\nbreak", "line\\nbreak", "at@"];
    let names = names.into_iter().chain(["~/x", "box:/x", "ssh:/x", "a:1:b", "\u{202e}"]).map(str::as_bytes);
    let names: Vec<&[u8]> = names.chain([&b"odd\xff"[..], b"odd\xfe"]).collect();
    for (index, name) in names.iter().enumerate() {
        w.put(w.path("odd").join(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(name)), index.to_string());
    }
    let mut mcp = Client::of(w.hookgate_in("odd", ["mcp"]));
    for directory in [".".into(), w.abs("odd"), w.uri("odd")] {
        let listed = mcp.ok("list", json!({"path": directory}));
        let listed = listed.lines().map(|row| if row.ends_with('/') { format!("{row}x") } else { row.into() }).collect();
        let found = mcp.ok("find", json!({"path": directory, "glob": "*"}));
        let found = found.lines().filter(|row| !row.ends_with('/')).map(String::from).collect();
        let matched = mcp.ok("grep", json!({"path": directory, "pattern": "."}));
        let matched = matched.lines().map(|row| row.split(":1:").next().unwrap().into()).collect();
        for rows in [listed, found, matched] as [Vec<String>; 3] {
            assert!(rows.contains(&"a b".into()), "{rows:?}");
            let mut read = std::collections::BTreeSet::new();
            for row in &rows {
                let content = mcp.ok("read", json!({"path": row}));
                assert_eq!(mcp.ok("read", json!({"path": format!("{directory}/{row}")})), content);
                read.insert(content);
            }
            assert_eq!(read.len(), names.len(), "{rows:?}");
        }
    }
});

both!(unprivileged a_model_hears_of_a_loss_and_takes_it_back, |w| {
    w.repo(&[]);
    w.put("notes", "precious");
    w.script("~/tidy", "rm notes");
    let mut mcp = Client::new(w);
    assert_eq!(mcp.ok("changes", json!({})), "[no change is kept]");
    let told = mcp.ok("exec", json!({"command": "~/tidy", "cwd": w.place(".")}));
    assert!(told.contains("[undo id: ") && told.contains("removed or emptied 1 file"), "{told}");
    assert!(mcp.ok("changes", json!({})).contains(&format!("by mcp:test: ~/tidy -> {}", w.place("notes"))));
    assert!(mcp.ok("undo", json!({"dryRun": true})).contains("would restore") && !w.exists("notes"));
    assert_eq!(mcp.ok("undo", json!({})).lines().next(), Some(&*format!("restored {}", w.place("notes"))));
    assert_eq!(w.text("notes"), "precious");

    mcp.ok("write", json!({"path": w.place("notes"), "content": "new"}));
    w.put("notes", "mine");
    mcp.fails("undo", json!({"cwd": w.place(".")}), "changed since");
    assert_eq!(w.text("notes"), "mine");
});

//! `hookgate rpc`: framing, versions, plans, streams and cancellation.

use hookgate_tests::*;

#[test]
fn hello_agrees_on_a_version_or_says_which_side_to_upgrade() {
    let w = World::local();
    let mut rpc = Rpc::start(w.bare(["rpc"]).env("USER", user()));
    let welcome = rpc.call("hello", json!({"versions": [1, 2]})).unwrap();
    assert_eq!((&welcome["version"], &welcome["account"]), (&json!(1), &json!(user())));
    let refusal = rpc.call("hello", json!({"versions": [0]})).unwrap_err().to_string();
    assert!(refusal.contains("upgrade the client"), "{refusal}");
}

#[test]
fn a_bad_message_gets_one_error_and_the_next_is_served() {
    let w = World::local();
    w.put("file", "x");
    let mut rpc = w.rpc();
    let delete =
        r#"{"jsonrpc":"2.0","id":9,"method":"judge","params":{"event":{"op":"delete","path":"file"},"then":"commit""#;
    let oversized = format!("{delete},\"padding\":\"{}\"}}}}", "x".repeat(128 << 20));
    for (line, code, number) in [
        (delete, "protocol", -32700),
        ("[1]", "protocol", -32700),
        (&"{\"a\":".repeat(100_000), "protocol", -32700),
        (r#"{"id":1,"method":"explode"}"#, "invalid", -32601),
        (r#"{"id":1,"method":"judge","params":{"event":{"op":"delete"}}}"#, "invalid", -32602),
        (r#"{"id":1,"method":"judge","params":{"event":{"op":"delete","path":"ssh://a:b@c/d"}}}"#, "invalid", -32602),
        (
            r#"{"id":1,"method":"judge","params":{"event":{"op":"part","part":"export","path":"file","moving":true}}}"#,
            "invalid",
            -32602,
        ),
        (r#"{"id":1,"method":"query","params":{"topic":"trust","files":[]}}"#, "denied", -32000),
        (&oversized, "limit", -32000),
    ] {
        rpc.process.send(format!("{line}\n"));
        let error = rpc.message()["error"].take();
        assert_eq!((&error["data"]["code"], &error["code"]), (&json!(code), &json!(number)), "{line:.99}: {error}");
        assert!(w.exists("file"));
    }
    rpc.process.send(format!("{delete}}}}}\n"));
    assert_eq!(rpc.message()["result"]["outcome"]["effect"], "applied");
    assert!(!w.exists("file"));
}

both!(a_plan_is_used_once_and_a_question_needs_a_yes, |w| {
    w.repo(&["src/main.c"]);
    let (mut rpc, delete) = (w.rpc(), json!({"op": "delete", "path": "src"}));
    let code = |result: Result<Value, Value>| result.unwrap_err().to_string();
    assert!(rpc.judge(delete.clone(), "stop").unwrap().get("plan").is_none());
    let asked = rpc.judge(delete.clone(), "commit").unwrap();
    assert!(code(rpc.commit(&asked, false)).contains("not-approved"));
    assert!(code(rpc.commit(&asked, true)).contains("\"plan\"") && w.exists("src"));
    let asked = rpc.judge(delete, "plan").unwrap();
    assert_eq!(rpc.commit(&asked, true).unwrap()["effect"], "applied");
    assert!(code(rpc.commit(&asked, true)).contains("\"plan\"") && !w.exists("src"));
});

const ASK_ABOUT_NOTES: &str = "[[rule]]\nid = 'notes'\npath = '**/notes*'\ndecision = 'ask'";

both!(a_question_comes_with_its_text_unless_nobody_is_asked, |w| {
    w.account_policy(ASK_ABOUT_NOTES);
    w.put("notes", "old\n");
    let mut rpc = w.rpc();
    let write = |path: &str| json!({"op": "write", "path": path, "content": "new\u{1b}\n"});
    for then in ["plan", "commit", "advise"] {
        let asked = rpc.judge(write("notes"), then).unwrap();
        let text = asked["question"].as_str().unwrap();
        let place = if w.is_remote() { w.uri("notes") } else { w.abs("notes") };
        assert!(text.starts_with("On ") && text.lines().nth(1) == asked["reason"].as_str(), "{text}");
        assert!(text.contains(&format!("\nwrite {place}\n")) && text.ends_with("-old\n+new\\u{1b}"), "{text}");
    }
    for (event, then, decision) in [(write("notes"), "stop", "ask"), (write("other"), "plan", "allow")] {
        let judged = rpc.judge(event, then).unwrap();
        assert!(judged["decision"] == decision && judged.get("question").is_none(), "{judged}");
    }
});

#[test]
fn a_large_write_makes_a_small_question() {
    let w = World::local();
    w.account_policy(ASK_ABOUT_NOTES);
    let mut rpc = w.rpc();
    let content = format!("{}\n", "x".repeat(1000)).repeat(1000);
    rpc.context["tool"] = json!({"name": "write", "args": {"content": content}});
    let asked = rpc.judge(json!({"op": "write", "path": "notes", "content": content}), "advise").unwrap();
    let text = asked["question"].as_str().unwrap();
    assert!(text.len() < 12_000 && text.contains("more lines"), "{} bytes", text.len());
}

#[test]
fn a_question_shows_only_the_variables_that_the_command_will_get() {
    let w = World::local();
    w.repo(&["src/main.c"]);
    let mut rpc = w.rpc();
    let event = json!({"op": "exec", "command": "rm -r src", "env": {"DRY_RUN": "1"}});
    for (then, is_shown) in [("advise", true), ("plan", false), ("commit", false)] {
        let asked = rpc.judge(event.clone(), then).unwrap();
        assert_eq!(asked["question"].as_str().unwrap().contains("DRY_RUN=1"), is_shown, "{asked}");
    }
}

both!(raw_bytes_stream_in_and_out, |w| {
    let mut rpc = w.rpc();
    let start = |rpc: &mut Rpc, op: &str| {
        let context = rpc.context.clone();
        rpc.send(
            "judge",
            json!({"event": {"op": op, "path": "blob"}, "context": context, "then": "commit", "stream": true}),
        )
    };
    let id = start(&mut rpc, "write");
    assert_eq!(rpc.message()["method"], "credit");
    for chunk in [&b"\xff\n\0"[..], b""] {
        rpc.notify("data", json!({"id": id, "bytes": chunk.len()}));
        rpc.process.send(chunk);
    }
    while rpc.message().get("result").is_none() {}
    assert_eq!(w.bytes("blob"), b"\xff\n\0");
    let id = start(&mut rpc, "read");
    assert_eq!(rpc.message()["params"], json!({"id": id, "channel": "stdout", "bytes": 3}));
    assert_eq!(rpc.process.bytes(3), b"\xff\n\0");
    assert_eq!(rpc.reply(id).unwrap()["outcome"]["size"], 3);
});

both!(a_cancelled_call_changes_nothing_and_delays_nobody, |w| {
    w.account_policy("[[hook]]\nid = 'slow'\nevent = 'before-delete'\ntimeout = 99\nrun = 'echo $$ >~/p; mv ~/p ~/pid; exec sleep 99'");
    w.put("file", "x");
    let mut rpc = w.rpc();
    let params = json!({"event": {"op": "delete", "path": "file"}, "context": rpc.context, "then": "commit"});
    let id = rpc.send("judge", params);
    eventually("the hook runs", || w.exists("~/pid"));
    assert_eq!(rpc.judge(json!({"op": "read", "path": "file"}), "commit").unwrap()["outcome"]["content"], "x");
    rpc.notify("cancel", json!({"id": id}));
    let error = rpc.reply(id).unwrap_err().to_string();
    assert!(error.contains("cancelled") && error.contains("not-applied") && w.exists("file"), "{error}");
    eventually("the hook has ended", || !is_running(w.text("~/pid").trim().parse().unwrap()));
});

#[test]
fn a_client_for_an_agent_reaches_only_enrolled_accounts() {
    let w = World::ssh();
    let mut rpc = Rpc::start(w.bare(["rpc", "--enrolled-only"]));
    let mut list = |host: &str| {
        let event = json!({"op": "list", "path": format!("ssh://{host}/~/")});
        rpc.call("judge", json!({"event": event})).map(drop).map_err(|error| error.to_string())
    };
    assert!(list("box").unwrap_err().contains("hookgate host add box") && !w.sshd().log().contains("Connection from"));
    w.enrol("box");
    assert_eq!((list("box"), list(&format!("{}@box", user()))), (Ok(()), Ok(())));
    assert!(list("someone-else@box").unwrap_err().contains("not-enrolled"));
}

#[test]
fn the_document_names_every_method_operation_and_error() {
    let read = |path| std::fs::read_to_string(repository(path)).unwrap();
    let (document, failures) = (read("docs/protocol.md").replace('-', ""), read("target-side/protocol/src/failure.rs"));
    let codes = failures.split("pub enum Code {").nth(1).unwrap().split('}').next().unwrap();
    let codes = codes.lines().filter_map(|line| line.trim().strip_suffix(',')).map(str::to_lowercase);
    let w = World::local();
    let mut rpc = w.rpc();
    let expected = rpc.call("judge", json!({"event": {"op": "?"}})).unwrap_err().to_string().replace('-', "");
    let operations = expected.split('`').skip(3).step_by(2).map(String::from);
    let names: Vec<String> = codes.chain(operations).collect();
    assert!(names.len() > 30);
    assert_eq!(names.iter().find(|name| !document.contains(&format!("`{name}`"))), None);
}

#[test]
fn a_helper_that_can_start_no_thread_says_so_and_ends() {
    let w = World::local();
    w.chmod(&w.root, 0o755);
    // The build directory may be closed to another account, and the limit does not bind root.
    Call::new("cp").arg(binary("hookgate-helper")).arg(&w.root).run().ok();
    let limited = if is_root() { Call::new("setpriv").args(["--reuid", "65534", "prlimit"]) } else { Call::new("prlimit") };
    let helper = limited.args(["--nproc=0", "--stack=8388608"]).arg(w.root.join("hookgate-helper")).arg("serve");
    helper.stdin("{\"id\":1,\"method\":\"hello\"}\n").run().ok().says("cannot start a thread");
}

//! Clawdbot's and BharatCode's hooks, run unchanged.

use hookgate_tests::*;

const DENY: &str = r#"echo '{"decision": "deny", "reason": "Not here"}'"#;

fn saved(w: &World, path: &str) -> Value {
    serde_json::from_slice(&w.bytes(path)).unwrap()
}

both!(clawdbot_hooks_run_alphabetically_with_their_own_payload, |w| {
    w.repo(&[]);
    let log = r#"echo "$CLAWDBOT_HOOK_NAME $CLAWDBOT_TOOL_NAME ${PWD##*/}" >> ~/order"#;
    w.script("~/.clawdbot/hooks/z.sh", &format!(r#"{log}; cat > ~/payload; echo '{{"decision": "approve"}}'"#));
    w.script(".clawdbot/hooks/b", &format!("{log}; if grep -q forbidden; then echo chatter; {DENY}; fi"));
    for name in [
        ".clawdbot/hooks/a.sh",
        ".clawdbot/hooks/c.bash",
        ".clawdbot/hooks/skipped.py",
        ".clawdbot/hooks/off.sh",
        "hooks/fallback.sh",
    ] {
        w.script(name, log);
    }
    w.chmod(".clawdbot/hooks/off.sh", 0o644);
    w.json(["exec", "echo forbidden"]).applied().says("not trusted");
    w.trust();
    w.put("~/order", "");
    w.json(["exec", "touch forbidden"]).has("/decision", "deny").rule("hook.b").says("Not here");
    assert_eq!(
        (w.text("~/order"), w.exists("forbidden")),
        ("z.sh exec hooks\na.sh exec hooks\nb exec hooks\n".into(), false)
    );
    let input = json!({"command": "touch forbidden", "workdir": w.abs("."), "env": {}});
    assert_eq!(saved(w, "~/payload"), json!({"tool_name": "exec", "tool_input": input}));
    w.run(["exec", "touch allowed"]).ok();
    assert!(w.text("~/order").ends_with("c.bash exec hooks\n") && w.exists("allowed"));

    w.chmod(".clawdbot/hooks/b", 0o644);
    w.check(["exec", "touch forbidden"]).asks().rule("trust.changed").says("hooks/b");
    w.check(["list", "."]).allows();
});

both!(a_bare_hooks_folder_is_offered_separately, |w| {
    w.project_policy("");
    w.script("hooks/guard.sh", DENY);
    for (answer, decision) in [("n", "allow"), ("y", "deny")] {
        let mut trusting = w.hookgate(["trust"]).terminal();
        if !trusting.answer("y").contains("guard.sh") {
            assert!(trusting.answer(answer).contains("guard.sh"));
        }
        trusting.wait().ok();
        w.check(["exec", "ls"]).decides(decision);
    }
});

both!(broken_foreign_hooks_allow_with_a_note, |w| {
    w.account_policy("hooks.timeout = 0.3");
    for run in ["sleep 900", "echo nonsense", &format!("{DENY}; exit 1"), "yes"] {
        w.script("~/.clawdbot/hooks/a.sh", run);
        w.check(["exec", "ls"]).allows().says("passed over").says("hook a.sh");
        w.remove("~/.clawdbot");
        let config = json!({"hooks": [{"event": "PreToolUse", "match": "*", "command": run}]});
        w.put("~/.config/bharatcode/config.json", config.to_string());
        w.check(["list", "."]).allows().says("passed over");
        w.remove("~/.config/bharatcode");
    }
});

both!(bharatcode_hooks_block_in_either_spelling_from_either_file, |w| {
    w.repo(&["a"]);
    let flat = r#"echo '{"block": true, "reason": "Flat"}'"#;
    let nested = r#"echo '{"decision": {"block": true, "reason": "Nested"}}'"#;
    let config = |pattern, command| {
        json!({"model": "x", "hooks": [{"event": "PreToolUse", "match": pattern, "command": command}]}).to_string()
    };
    w.put("~/.config/bharatcode/config.json", config("bash", flat));
    for (pattern, blocks_edit) in
        [("edit|multiedit|write", true), ("/^ed/", true), ("e*", true), ("view", false), ("dit", false)]
    {
        w.put(".bharatcode.json", config(pattern, nested));
        w.trust();
        w.check(["exec", "ls"]).denies().says("Flat");
        w.check(["edit", "a", "--old", "s", "--new", "S"]).decides(if blocks_edit { "deny" } else { "allow" });
        w.check(["list", "."]).allows();
    }
    // Only the hooks need trust, not the settings beside them.
    w.sh("sed -i 's/\"x\"/\"y\"/' .bharatcode.json");
    w.put("~/.config/bharatcode/config.json", config("*", r#"echo '{"block": false}'"#));
    w.check(["list", "."]).allows().has("/notes", json!([]));
    w.put("~/.config/bharatcode/config.json", config("*", flat).replace("PreToolUse", "FileEdit"));
    w.check(["list", "."]).allows();
    w.put("~/.config/bharatcode/config.json", config("*", flat).replace("PreToolUse", "preTooluse"));
    w.check(["list", "."]).denies().says("did you mean `PreToolUse`?");
});

both!(bharatcode_hooks_get_all_four_events_in_their_own_terms, |w| {
    w.put("a.go", "old");
    let save = r#"cat > ~/$BHARATCODE_EVENT; echo "$BHARATCODE_TOOL $BHARATCODE_SESSION_ID" > ~/variables"#;
    let mut hooks: Vec<Value> = ["PreToolUse", "PostToolUse", "OnError", "OnSession"]
        .map(|event| json!({"event": event, "match": "*", "command": save}))
        .into();
    hooks.push(json!({"event": "PreToolUse", "command": "touch ~/itself; /usr/bin/hookgate hook bharatcode"}));
    w.put("~/.config/bharatcode/config.json", json!({"hooks": hooks}).to_string());
    let mut rpc = w.rpc();
    rpc.context["session"] = "s1".into();
    rpc.judge(json!({"op": "session-start"}), "commit").unwrap();
    assert_eq!(saved(w, "~/OnSession")["session_id"], "s1");
    rpc.judge(json!({"op": "exec", "command": "exit 3"}), "commit").unwrap();
    assert_eq!(
        saved(w, "~/PreToolUse"),
        json!({"event": "PreToolUse", "tool": "bash", "args": {"command": "exit 3"}, "session_id": "s1"})
    );
    assert_eq!(saved(w, "~/OnError")["error"], "exit status 3");
    rpc.judge(json!({"op": "edit", "path": "a.go", "edits": [{"old": "old", "new": "new"}]}), "commit").unwrap();
    let args = saved(w, "~/PostToolUse")["args"].take();
    assert_eq!((&args["path"], &args["new_string"]), (&json!(w.abs("a.go")), &json!("new")));
    assert_eq!((w.text("~/variables"), w.exists("~/itself")), ("edit s1\n".into(), false));

    // BharatCode runs its own hooks on its own machine.
    w.remove("~/PreToolUse");
    rpc.context["agent"] = "bharatcode".into();
    rpc.judge(json!({"op": "read", "path": "a.go"}), "advise").unwrap();
    assert_eq!(w.exists("~/PreToolUse"), w.is_remote());
});

both!(a_session_start_hook_gives_its_feedback, |w| {
    w.account_policy("[[hook]]\nid = 'hello'\nevent = 'session-start'\nrun = '''jq -c '{feedback: .agent}' '''");
    let mut rpc = w.rpc();
    rpc.context["agent"] = "pi".into();
    assert_eq!(
        rpc.judge(json!({"op": "session-start"}), "commit").unwrap()["outcome"]["feedback"][0]["feedback"],
        "pi"
    );
});

//! Native hooks: payloads, order, answers and failures.

use hookgate_tests::*;

fn hook(id: &str, event: &str, run: &str) -> String {
    format!("[[hook]]\nid = '{id}'\nevent = '{event}'\nrun = '''{run} '''\n")
}

/// Hooks on these events that append their payloads to a file.
fn record(w: &World, events: &[&str]) {
    w.account_policy(&events.iter().map(|event| hook("record", event, "cat >> ~/events")).collect::<String>());
}

/// The payloads since the last call.
fn recorded(w: &World) -> Vec<Value> {
    let text = std::fs::read_to_string(w.path("~/events")).unwrap_or_default();
    w.put("~/events", "");
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

both!(each_operation_fires_its_events_once, |w| {
    w.repo(&[]);
    ["dir/a", "dir/b", "spare/a"].iter().for_each(|file| w.put(file, "x"));
    let events = "before-read before-edit before-delete before-exec before-tool after-tool after-edit on-error";
    record(w, &events.split(' ').collect::<Vec<_>>());
    for (args, expected) in [
        (&["read", "dir/a"][..], "before-tool before-read after-tool"),
        (&["grep", "x", "dir"], "before-tool before-read before-read after-tool"),
        (&["grep", "absent", "dir"], "before-tool after-tool"),
        (&["list", "dir"], "before-tool after-tool"),
        (&["edit", "dir/a", "--old", "x", "--new", "y"], "before-tool before-edit after-tool after-edit"),
        (&["copy", "dir/a", "c"], "before-tool before-edit after-tool after-edit"),
        (&["move", "c", "dir/b"], "before-tool before-edit after-tool after-edit"),
        (&["copy", "dir", "copy"], "before-tool after-tool"),
        (&["move", "copy", "spare"], "before-tool before-delete before-delete after-tool"),
        (&["check", "delete", "dir/a"], "before-tool before-delete"),
        (&["delete", "dir/a"], "before-tool before-delete after-tool"),
        (&["read", "dir/a"], "on-error"),
        (&["exec", "cat dir/b > d; rm d"], "before-tool before-exec after-tool"),
        (&["exec", "false"], "before-tool before-exec on-error"),
    ] {
        w.run(args);
        let fired: Vec<String> = recorded(w).iter().map(|event| event["event"].as_str().unwrap().into()).collect();
        assert_eq!(fired.join(" "), expected, "{args:?}");
    }
});

both!(a_delete_hook_sees_the_owners_paths_once_before_the_dialog, |w| {
    w.repo(&["real/my data/a"]);
    w.symlink("link", "real");
    w.account_policy(&hook("h", "before-delete", r#"cat >> ~/events; printf '%s\n' "$HOOKGATE_PATH" "$PWD" > ~/seen"#));
    let mut deleting = w.hookgate(["delete", "link/my data"]).terminal();
    deleting.await_dialog();
    let (path, resolved) = (w.place("link/my data"), w.place("real/my data"));
    let expected = json!({
        "event": "before-delete", "path": path, "resolvedPath": resolved, "resourceSource": resolved,
        "cwd": w.place("."), "kind": "directory", "recursive": true,
    });
    assert_eq!(recorded(w), [expected]);
    assert_eq!(w.text("~/seen"), format!("{}\n{}\n", w.abs("real/my data"), w.abs(".")));
    deleting.type_keys("y\n");
    deleting.wait().ok();
    assert!(recorded(w).is_empty() && !w.exists("real/my data"));
});

both!(an_edit_hook_sees_the_whole_plan_with_exact_bytes, |w| {
    w.put("from", "moved");
    w.put("to", "replaced");
    w.put("latin", b"K\xf6ln");
    record(w, &["before-edit"]);
    let plan = |output: Output| {
        output.applied();
        recorded(w)[0]["resources"].take()
    };
    let moved = plan(w.json(["move", "from", "to"]));
    let summary = |at: usize| json!([moved[at]["resourceSource"], moved[at]["before"]["content"], moved[at]["after"]]);
    assert_eq!(summary(0), json!([w.place("from"), "moved", {"content": "", "exists": false}]));
    assert_eq!(summary(1), json!([w.place("to"), "replaced", {"content": "moved", "exists": true}]));
    let binary = plan(w.json(["edit", "latin", "--old", "K", "--new", "k"]));
    assert_eq!(
        (&binary[0]["binary"], &binary[0]["after"]["content"]),
        (&json!({"before": "S/Zsbg==", "after": "a/Zsbg=="}), &json!(""))
    );
    let large = "x".repeat(3 << 20);
    assert!(plan(w.write("new", &large))[0]["after"]["content"] == large);
});

both!(hooks_run_in_order_up_to_the_first_denial_and_an_allow_overrides_nothing, |w| {
    w.repo(&["src/a"]);
    let says = |id: &str, answer: &str| hook(id, "before-delete", &format!("echo {id} >> ~/order; echo '{answer}'"));
    w.account_policy(
        &(says("z", r#"{"decision": "allow"}"#) + &says("a", r#"{"decision": "ask", "reason": "Sure?"}"#)),
    );
    w.json(["delete", "src/a"]).asks().rule("hook.a").says("Sure?");
    w.json(["delete", "src"]).asks().says("tracked by Git").says("Sure?");
    w.json(["delete", ".git"]).denies();
    w.project_policy(&(says("no", r#"{"decision": "deny", "reason": "Keep\u001b[2J it"}"#) + &says("never", "")));
    w.trust();
    w.put("~/order", "");
    w.run(["delete", "src/a"]).exits(4).says("Keep").never_says("\x1b[2J");
    assert_eq!((w.text("~/order"), w.exists("src/a")), ("z\na\nno\n".into(), true));
});

both!(a_broken_hook_denies_unless_it_is_told_not_to, |w| {
    for (run, words) in [
        ("echo oops >&2; exit 7", "status 7 (oops)"),
        ("./no-such-script", "status 127"),
        ("echo hello", "other than a JSON object"),
        (r#"echo '{"decision": "maybe"}'"#, "maybe"),
        ("kill -9 $$", "status 137"),
        ("yes", "1 MiB"),
        ("trap '' TERM; sleep 900 & echo $! > ~/child; wait", "timed out after 1 s"),
    ] {
        let timeout = if words.starts_with("timed") { "hooks.timeout = 1\n" } else { "" };
        let broken = format!("{timeout}{}", hook("h", "before-edit", run));
        w.account_policy(&broken);
        // Larger than a pipe holds, and never read.
        w.write("a", "x".repeat(200_000)).denies().rule("hook.h").says(words);
        assert!(!w.exists("a"));
        w.account_policy(&format!("{broken}on_error = 'allow'"));
        w.write("a", "x").applied().says(words);
        w.remove("a");
    }
    eventually("the hook's child has ended", || !is_running(w.text("~/child").trim().parse().unwrap()));
    w.account_policy(&(hook("h", "before-edit", r#"echo '{"decision": "deny"}'; exit 2"#) + "on_error = 'allow'"));
    w.write("a", "x").denies();
});

#[test]
fn a_hook_that_calls_hookgate_cannot_recurse_for_ever() {
    let w = World::local();
    w.account_policy(&hook(
        "loop",
        "before-tool",
        &format!("echo >> ~/runs; {} list . >&2", binary("hookgate").display()),
    ));
    w.json(["list", "."]).denies();
    assert_eq!(w.text("~/runs").len(), 3);
}

both!(what_a_hook_changes_is_checked_again, |w| {
    w.repo(&[]);
    w.put("build/a", "x");
    w.put("file", "old");
    w.account_policy(
        &(hook("stage", "before-delete", "git add build") + &hook("race", "before-edit", "echo theirs > file")),
    );
    w.json(["delete", "build"]).fails("changed");
    w.write("file", "ours").fails("changed");
    assert!(w.exists("build/a") && w.text("file") == "theirs\n");
});

both!(feedback_follows_formatting_and_never_undoes_the_write, |w| {
    let remark = r#"jq -c '{feedback: (.before.content + " became " + .after.content), tone: "warning"}'"#;
    w.account_policy(
        &[
            hook("remark", "after-edit", remark) + "match = '**/*.ts'\n",
            hook("crash", "after-edit", "exit 3") + "match = '*.ts'\n",
            hook("format", "after-tool", r#"sed -i s/ugly/neat/ "$HOOKGATE_PATH"; echo formatted"#)
                + "match = '**/*.ts'\n",
        ]
        .concat(),
    );
    w.put("src/a.ts", "old");
    w.write("src/a.ts", "ugly")
        .applied()
        .has("/feedback/0", json!({"hook": "remark", "feedback": "old became neat", "tone": "warning"}))
        .has("/feedback/1/tone", "error");
    w.run(["edit", "src/a.ts", "--old", "neat", "--new", "fine"]).ok().says("neat became fine");
    w.write("a.rs", "ugly").applied().never_says("remark");
    assert_eq!([w.text("src/a.ts"), w.text("a.rs")], ["fine", "ugly"]);
});

both!(match_names_paths_tools_or_commands, |w| {
    ["open", "shut.txt"].iter().for_each(|file| w.put(file, "needle"));
    let refuse =
        |event, pattern| hook("no", event, r#"echo '{"decision": "deny"}'"#) + &format!("match = '{pattern}'\n");
    w.account_policy(
        &[refuse("before-read", "*.txt"), refuse("before-tool", "delete|move"), refuse("before-exec", "du -s /")]
            .concat(),
    );
    w.symlink("alias", "shut.txt");
    w.check(["read", "alias"]).denies();
    w.json(["grep", "needle", "."]).applied().has("/skipped", 0).says("open").never_says("shut.txt");
    w.check(["delete", "open"]).denies();
    w.check(["copy", "open", "move"]).allows();
    w.check(["exec", "echo start && du -s /"]).denies();
    w.check(["exec", "echo du -s /"]).allows();
});

both!(a_client_can_run_its_own_hooks_between_judge_and_commit, |w| {
    w.put("a", "old");
    let mut rpc = w.rpc();
    let event = json!({"op": "edit", "path": "a", "edits": [{"old": "old", "new": "new"}]});
    let judgement = rpc.call("judge", json!({"event": event, "context": rpc.context, "inspect": true})).unwrap();
    assert_eq!(judgement["hookEvents"][0]["resources"][0]["after"]["content"], "new");
    assert_eq!(w.text("a"), "old");
    let after = rpc.commit(&judgement, false).unwrap()["hookEvents"][0].take();
    assert_eq!((&after["event"], &after["resourceSource"]), (&json!("after-edit"), &json!(w.place("a"))));
});

both!(a_tool_hook_matches_a_bare_file_name_and_remarks_on_a_failure, |w| {
    w.repo(&["Makefile", "other"]);
    w.script("~/refuse", r#"echo '{"decision": "deny", "reason": null}'"#);
    w.script("~/advise", r#"echo '{"feedback": "Try the docs folder"}'"#);
    w.account_policy(
        "[[hook]]\nid = 'make'\nevent = 'before-tool'\nmatch = 'Makefile'\nrun = '~/refuse'
         [[hook]]\nid = 'advice'\nevent = 'on-error'\nrun = '~/advise'",
    );
    w.check(["read", "Makefile"]).denies().says("gave no reason");
    w.check(["read", "other"]).allows();
    w.json(["read", "missing"]).fails("not-found").says("Try the docs folder");
});

//! `hookgate hook AGENT`: each agent's tools and dialect.

use hookgate_tests::*;

use crate::agent_events::*;

fn project() -> World {
    let w = World::local();
    w.repo(&["src/main.rs", "Cargo.lock", "README.md"]);
    w.put(".env", "TOKEN=1\n");
    w.put("build/out", "x");
    w.account_policy(LOCKFILE_RULE);
    w
}

#[test]
fn commands_pass_in_silence_ask_or_are_denied() {
    let w = project();
    for agent in AGENTS {
        shell(&w, agent, "rm -r build").passes();
        shell(&w, agent, "rm -r src").asks("tracked");
        shell(&w, agent, "rm -rf .git").denies(".git");
        shell(&w, agent, "hookgate approve 12345678").denies("approve");
    }
    assert!(matches!(shell(&w, "claude", "rm -r src"), Reply::Ask(_)));
    let mut unattended = command(&w, "claude", "rm -r src");
    unattended["permission_mode"] = "dontAsk".into();
    send(&w, "claude", &unattended).id();
    assert!(w.exists("build/out") && w.exists("src/main.rs"));
}

#[test]
fn every_tool_that_changes_a_file_is_judged() {
    let w = project();
    let edit = json!({"old_string": "sample", "new_string": "x"});
    let tools = [
        ("claude", "Write", "file_path", json!({"content": "x"})),
        ("claude", "Edit", "file_path", edit.clone()),
        ("claude", "Edit", "file_path", json!({"old_string": "", "new_string": "x"})),
        ("claude", "MultiEdit", "file_path", json!({"edits": [edit]})),
        ("claude", "NotebookEdit", "notebook_path", json!({"new_source": "x"})),
        ("gemini", "write_file", "file_path", json!({"content": "x"})),
        ("gemini", "replace", "file_path", edit.clone()),
        ("bharatcode", "write", "path", json!({"content": "x"})),
        ("bharatcode", "edit", "path", edit.clone()),
        ("bharatcode", "multiedit", "path", json!({"edits": [{"old": "sample", "new": "x"}]})),
        ("bharatcode", "format", "path", json!({})),
        ("bharatcode", "rename", "path", json!({"new_name": "x"})),
        ("bharatcode", "notebook_edit", "path", json!({})),
    ];
    for (agent, name, key, mut input) in tools {
        let mut at = |path: &str| {
            input[key] = path.into();
            tool(&w, agent, name, input.clone())
        };
        at("README.md").passes();
        at("Cargo.lock").denies("Use cargo");
        at(&w.abs("Cargo.lock")).denies("lockfile");
        at("ssh://box/srv/a.txt").denies("hookgate MCP server");
        at("box:/srv/a.txt").denies("ssh://box/srv/a.txt");
        at(&format!("{}/ssh:/box/srv/a.txt", w.abs("."))).denies("ssh://box/srv/a.txt");
    }
    assert_eq!(w.text("README.md"), "sample\n");
}

#[test]
fn reading_a_secret_asks_and_seeing_its_name_does_not() {
    let w = project();
    w.put("~/.aws/credentials", "key");
    for (agent, name, key) in [
        ("claude", "Read", "file_path"),
        ("claude", "Grep", "path"),
        ("codex", "view_image", "path"),
        ("gemini", "read_file", "file_path"),
        ("gemini", "grep_search", "dir_path"),
        ("bharatcode", "view", "path"),
        ("bharatcode", "grep", "path"),
    ] {
        let at = |path: &str| tool(&w, agent, name, json!({key: path, "pattern": "(?<=x)y"}));
        at("README.md").passes();
        at("missing.txt").passes();
        at(".env").asks(".env");
        at("~/.aws/credentials").denies("credentials");
    }
    tool(&w, "claude", "Grep", json!({"pattern": "T", "glob": "**/.env*"})).asks(".env");
    tool(&w, "claude", "Grep", json!({"pattern": "T", "glob": "*.rs"})).passes();
    tool(&w, "gemini", "read_many_files", json!({"include": ["src/**/*.rs", "README.md"]})).passes();
    tool(&w, "gemini", "read_many_files", json!({"include": ["README.md", ".env"]})).asks(".env");
    for (agent, name) in [("claude", "Glob"), ("gemini", "glob"), ("gemini", "list_directory"), ("bharatcode", "ls")] {
        tool(&w, agent, name, json!({"pattern": "**/.env"})).passes();
    }
    tool(&w, "claude", "Glob", json!({"pattern": "ssh://box/srv/*"})).denies("another host");
}

#[test]
fn paths_are_read_as_the_agent_reads_them() {
    let w = project();
    w.put("deep/er/Cargo.lock", "sample");
    for path in ["@Cargo.lock", "Cargo%2Elock", &w.uri("Cargo.lock"), "missing/../Cargo.lock"] {
        tool(&w, "gemini", "write_file", json!({"file_path": path, "content": "x"})).denies("Use cargo");
    }
    tool(&w, "claude", "Write", json!({"file_path": "Cargo%2Elock", "content": "x"})).passes();
    let searched = json!({"file_path": "er/Cargo.lock", "old_string": "sample", "new_string": "x"});
    tool(&w, "gemini", "replace", searched).denies("deep/er/Cargo.lock");
    tool(&w, "bharatcode", "write", json!({"path": "a", "Path": "Cargo.lock", "content": ""})).denies("Use cargo");
    // An argument that the agent ignores cannot stand in for the one that it uses.
    tool(&w, "bharatcode", "write", json!({"file_path": "a", "path": "Cargo.lock", "content": ""})).denies("Use cargo");
}

#[test]
fn a_tool_moves_the_working_directory_but_not_the_project() {
    let w = project();
    w.put("~/other/data/file", "x");
    w.sh("git init -q ~/other");
    tool(&w, "gemini", "run_shell_command", json!({"command": "rm -r data", "dir_path": "../other"}))
        .asks("other/data");
    tool(&w, "bharatcode", "bash", json!({"command": "rm -r data", "cwd": w.abs("~/other")})).asks("other/data");
    tool(&w, "bharatcode", "bash", json!({"command": "rm -r $D", "env": {"D": "build"}})).passes();
    tool(&w, "bharatcode", "bash", json!({"command": "sh", "stdin": "rm -r src"})).asks("tracked");
    let elsewhere = w.hookgate(["hook", "bharatcode"]).dir(&w.root);
    Reply::of("bharatcode", elsewhere.stdin(command(&w, "bharatcode", "rm -r src").to_string()).run()).asks("tracked");
    for agent in ["claude", "codex"] {
        let mut moved = command(&w, agent, "rm -r data");
        moved["cwd"] = w.abs("~/other").into();
        send(&w, agent, &moved).passes();
        if agent == "claude" {
            Reply::of(agent, hook(&w, agent, &moved).env("CLAUDE_PROJECT_DIR", w.path(".")).run()).asks("other/data");
        }
        for (source, cwd) in [("startup", "."), ("compact", "~/other")] {
            let start =
                json!({"hook_event_name": "SessionStart", "session_id": "one", "source": source, "cwd": w.abs(cwd)});
            send(&w, agent, &start).passes();
            send(&w, agent, &moved).asks("other/data");
        }
    }
}

#[test]
fn a_patch_is_judged_on_every_path_and_refused_whole() {
    let w = project();
    let codex = |body: &str| tool(&w, "codex", "apply_patch", json!({"command": patch(body)}));
    let update = "*** Update File: README.md\n@@\n-sample\n+new";
    codex(&format!("{update}\n*** Add File: a.txt\n+a\n*** Delete File: build/out")).passes();
    codex(&format!("{update}\n*** Delete File: Cargo.lock")).denies("Use cargo");
    codex("*** Add File: a\n+a\n  *** Delete File: Cargo.lock  \r").denies("Use cargo");
    codex("*** Update File: README.md\n*** Move to: Cargo.lock\n@@\n sample").denies("Use cargo");
    codex("*** Update File: Cargo.lock\n*** Move to: free\n@@\n-sample\n+x").denies("Use cargo");
    codex("*** Update File: README.md\n*** Move to: docs/README.md\n@@\n-sample\n+x").passes();
    codex("*** Add File: notes.md\n+*** Delete File: Cargo.lock").passes();
    codex("*** Add File: ssh://box/a\n+a").denies("another host");
    codex("*** Rename File: Cargo.lock").denies("line 2 of the patch");

    let here_document = |body| format!("true; cd src && apply_patch <<'EOF'\n{}EOF", patch(body));
    shell(&w, "codex", &here_document("*** Delete File: ../Cargo.lock")).denies("Use cargo");
    shell(&w, "codex", &here_document("*** Add File: lib.rs\n+x")).passes();
    shell(&w, "codex", &format!("cat >example <<'EOF'\n{}EOF", patch("*** Delete File: Cargo.lock"))).passes();

    let bharat = |diff: &str| tool(&w, "bharatcode", "patch", json!({"patch": diff}));
    let update = "diff --git a/README.md b/README.md\n--- a/README.md\n+++ b/README.md\n@@ -1 +1 @@\n-sample\n+new\n";
    bharat(update).passes();
    bharat(&format!("{update}--- a/Cargo.lock\t2020-01-01\n+++ /dev/null\n@@ -1 +0,0 @@\n-sample\n"))
        .denies("Use cargo");
    bharat("--- a/README.md\n+++ b/README.md\n@@ -1,9 +1 @@\n-sample\n").denies("line 3 of the patch");
}

#[test]
fn a_hook_sees_what_a_patch_would_leave() {
    let w = project();
    w.put("twice", "a\nx\nb\nx\n");
    w.account_policy(&native_hook(&w, "spy", "before-edit", "cat >~/seen"));
    tool(&w, "codex", "apply_patch", json!({"command": patch("*** Update File: twice\n@@ b\n-x\n+y\n@@\n+end")}))
        .passes();
    let seen: Value = serde_json::from_str(&w.text("~/seen")).unwrap();
    assert!(seen.to_string().contains(r#""content":"a\nx\nb\ny\nend\n""#), "{seen}");
}

#[test]
fn other_tools_fire_tool_hooks_and_hookgates_own_are_left_to_the_server() {
    let w = project();
    w.account_policy(&native_hook(&w, "no", "before-tool", r#"echo '{"decision": "deny", "reason": "not today"}'"#));
    for (agent, own, foreign) in [
        ("claude", "mcp__hookgate__delete", "mcp__hookgate__x__delete"),
        ("codex", "mcp__hookgate__exec", "mcp__other__exec"),
        ("gemini", "mcp_hookgate_delete", "web_fetch"),
        ("bharatcode", "hookgate__delete", "web_fetch"),
    ] {
        tool(&w, agent, own, json!({"path": "src"})).passes();
        tool(&w, agent, foreign, json!({"url": "x"})).denies("not today");
    }
}

#[test]
fn feedback_follows_edits_errors_and_session_starts() {
    let w = project();
    let says = |id, event, field| {
        native_hook(&w, id, event, &format!(r#"grep -q '{field}' && echo '{{"feedback": "{id} ran"}}'"#))
    };
    w.account_policy(
        &[says("lint", "after-edit", "README"), says("sorry", "on-error", "boom"), says("hi", "session-start", "one")]
            .concat(),
    );
    let expect = |agent: &str, name: &str, mut event: Value, extra: Value, feedback: &str| {
        event["hook_event_name"] = name.into();
        event.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        let reply = hook(&w, agent, &event).run().ok().says(feedback).json();
        let context = &reply["hookSpecificOutput"]["additionalContext"];
        assert_eq!(reply, json!({"hookSpecificOutput": {"hookEventName": name, "additionalContext": context}}));
    };
    let write = |agent, name| before(&w, agent, name, json!({"file_path": "README.md", "content": "x"}));
    let patched =
        before(&w, "codex", "apply_patch", json!({"command": patch("*** Update File: README.md\n-gone\n+sample")}));
    expect("claude", "PostToolUse", write("claude", "Write"), json!({"tool_response": {}}), "lint ran");
    expect("codex", "PostToolUse", patched, json!({"tool_response": "Success"}), "lint ran");
    expect("gemini", "AfterTool", write("gemini", "write_file"), json!({"tool_response": {"error": null}}), "lint ran");
    expect("claude", "PostToolUseFailure", write("claude", "Write"), json!({"error": "boom"}), "sorry ran");
    let failed = json!({"tool_response": {"error": {"message": "boom"}}});
    expect("gemini", "AfterTool", write("gemini", "write_file"), failed, "sorry ran");
    for agent in ["claude", "codex", "gemini"] {
        expect(agent, "SessionStart", json!({"session_id": "one"}), json!({}), "hi ran");
        send(&w, agent, &json!({"hook_event_name": "SessionEnd", "reason": "exit"})).passes();
    }

    w.account_policy(&native_hook(&w, "log", "on-error", "cat >~/error"));
    let result = json!({"Content": "boom", "IsError": true});
    send(
        &w,
        "bharatcode",
        &json!({"event": "PostToolUse", "tool": "bash", "args": {"command": "x"}, "result": result}),
    )
    .passes();
    assert!(w.text("~/error").contains("boom"));
}

#[test]
fn a_broken_event_or_policy_is_an_explicit_refusal() {
    let w = project();
    for agent in AGENTS {
        let whole = command(&w, agent, "rm -rf .git").to_string();
        let raw = |bytes: &[u8]| Reply::of(agent, w.bare(["hook", agent]).stdin(bytes).run());
        (0..whole.len()).step_by(17).for_each(|end| raw(&whole.as_bytes()[..end]).denies("cut off"));
        for junk in ["[]", "null", "{}", "\u{0}", r#"{"tool_name": 7}"#, &"{\"tool_input\":".repeat(10_000)] {
            raw(junk.as_bytes()).denies("malformed");
        }
        for command in ["7", "null", "{}", r#""a\u0000b""#] {
            raw(whole.replace("\"rm -rf .git\"", command).as_bytes()).denies("could not judge");
        }
        // Whichever byte is damaged, the answer stays within the dialect.
        for at in (0..whole.len()).step_by(13) {
            let mut damaged = whole.clone().into_bytes();
            damaged[at] = b"\"\\\xff{"[at % 4];
            raw(&damaged);
        }
    }
    shell(&w, "codex", &"x".repeat((1 << 20) + 1)).denies("1 MiB");
    w.account_policy("nonsense = true");
    AGENTS.iter().for_each(|agent| shell(&w, agent, "touch a").denies("policy.toml"));
}

#[test]
fn the_deadline_ends_a_stuck_hook_and_a_stuck_event() {
    let w = project();
    w.account_policy(&native_hook(&w, "slow", "before-exec", "echo $$ >~/pid; exec sleep 900"));
    assert!(matches!(shell(&w, "bharatcode", "ls"), Reply::Deny(_)));
    eventually("the hook has ended", || !is_running(w.text("~/pid").trim().parse().unwrap()));

    let mut stuck = w.bare(["--timeout", "0.2", "hook", "gemini"]).spawn();
    stuck.send("{\"tool_name\":");
    assert!(stuck.line().contains("deadline"));
}

#[test]
fn a_silent_host_gets_an_answer_in_time() {
    let w = project();
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = silent.local_addr().unwrap().port();
    std::fs::write(w.ssh_config(), format!("Host box\nHostName 127.0.0.1\nPort {port}\n")).unwrap();
    w.enrol("box");
    // BharatCode would kill the hook after five seconds and let the call through.
    let limited = w.on_controller("timeout").arg("5").arg(binary("hookgate")).args(["hook", "bharatcode"]);
    let output = limited.stdin(command(&w, "bharatcode", "ssh box rm -r /srv/shop").to_string()).run();
    w.bare(["host", "disconnect"]).run();
    Reply::of("bharatcode", output).asks("box");
}

#[test]
fn a_remote_command_is_judged_by_its_host_and_stdout_holds_only_the_answer() {
    let w = World::ssh();
    w.enrol("box");
    w.repo(&["src/main.rs"]);
    w.put("build/out", "x");
    w.put("~/.bashrc", "printf 'Welcome back'; echo noise >&2\n");
    for agent in AGENTS {
        let verbose =
            |text| Reply::of(agent, hook(&w, agent, &command(&w, agent, text)).env("HOOKGATE_LOG", "debug").run());
        verbose("ssh box 'rm -r proj/build'").passes();
        verbose("ssh box 'rm -r proj/src'").asks("tracked");
        verbose("ssh box 'rm -rf proj'").denies("box");
    }
}

#[test]
fn an_agent_revises_its_own_notes_without_a_question() {
    let w = project();
    let write = |path: &str| {
        w.put(path, "old");
        tool(&w, "claude", "Write", json!({"file_path": w.abs(path), "content": "new"}))
    };
    write("~/.claude/plans/plan.md").passes();
    write("~/.claude/projects/-srv-app/memory/MEMORY.md").passes();
    write("~/.claude/CLAUDE.md").asks("outside the project");
}

#[test]
fn a_patch_that_cannot_be_seen_is_refused() {
    let w = project();
    let patch = "*** Begin Patch\n*** Delete File: README.md\n*** End Patch";
    shell(&w, "codex", &format!("apply_patch <<'E'\n{patch}\nE")).passes();
    shell(&w, "codex", "grep -rE 'exec|apply_patch|shell' src").passes();
    for command in [
        "apply_patch < change.patch".into(),
        format!("printf '%s' '{patch}' | apply_patch"),
        format!("cd $PWD && apply_patch <<'E'\n{patch}\nE"),
    ] {
        shell(&w, "codex", &command).denies("cannot tell what this apply_patch would change");
    }
}

#[test]
fn half_of_a_surrogate_pair_is_judged_like_any_other_text() {
    let w = project();
    let answer = |command: &str| {
        let event = self::command(&w, "claude", command).to_string().replace("HALF", r"\ud83d \ud83d\ude00 \\ud83d");
        w.bare(["hook", "claude"]).stdin(event).run().ok()
    };
    answer("echo HALF").prints("");
    answer("echo HALF; rm -r src").says("tracked");
}

#[test]
fn an_unknown_event_is_refused_and_one_that_starts_no_call_passes() {
    let w = World::local();
    for agent in AGENTS {
        let key = if agent == "bharatcode" { "event" } else { "hook_event_name" };
        let named = |name: Value| {
            let mut event = command(&w, agent, "ls");
            event[key] = name;
            send(&w, agent, &event)
        };
        named("PreToolUse".into()).passes();
        named("PermissionRequest".into()).passes();
        for name in ["PreToolUseV2", "pre_tool_use", " PreToolUse", "Stop"] {
            named(name.into()).denies("is unknown");
        }
        named(7.into()).denies("malformed");
        send(&w, agent, &json!({key: "beforeShellExecution", "command": "ls"})).denies("is unknown");
        for name in ["Stop", "UserPromptSubmit", "Notification", "PreCompact", "BeforeModel", "SubagentStop"] {
            send(&w, agent, &json!({key: name, "prompt": "go on"})).passes();
        }
    }
    tool(&w, "bharatcode", "bash", json!({"command": "ls", "env": {"A": 1}})).denies("`env`");
    tool(&w, "bharatcode", "bash", json!({"command": "ls", "env": {"A": "1"}})).passes();
}

#[test]
fn leaving_a_worktree_asks_only_if_that_loses_work() {
    let w = World::local();
    w.repo(&["a"]);
    w.sh("git worktree add -q -b topic .claude/worktrees/topic; mkdir .git/info; echo inner >.git/info/exclude; git init -q .claude/worktrees/topic/inner");
    let leave = |input: Value| {
        let mut event = before(&w, "claude", "ExitWorktree", input);
        event["cwd"] = w.abs(".claude/worktrees/topic/inner").into();
        Reply::of("claude", hook(&w, "claude", &event).env("CLAUDE_PROJECT_DIR", w.abs(".")).run())
    };
    let discard = || leave(json!({"action": "remove", "discard_changes": true}));
    leave(json!({"action": "remove"})).passes();
    w.put(".claude/worktrees/topic/a", "edited");
    discard().asks("worktree");
    leave(json!({"action": "keep"})).passes();
    w.sh("git -C .claude/worktrees/topic commit -qam work");
    discard().asks("topic");
    assert_eq!(w.text(".claude/worktrees/topic/a"), "edited");
}

#[test]
fn the_commands_in_a_skill_are_judged() {
    let w = World::local();
    w.repo(&["src/a"]);
    w.put(".claude/skills/tidy/SKILL.md", "State: !`git status`\n```!\nrm -rf $ARGUMENTS\n```\nNever run `rm -rf .git`.");
    w.put("~/.claude/commands/ops/token.md", "!`gh auth token`");
    let skill = |name: &str, args: &str| tool(&w, "claude", "Skill", json!({"skill": name, "args": args}));
    skill("tidy", "src").asks("tracked");
    skill("tidy", "build").passes();
    skill("ops:token", "").asks("secret");
    skill("built-in", "").passes();
    assert!(w.exists("src/a"));
}

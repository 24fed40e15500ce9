//! Trust in a project's settings, and hookgate's protection of its own files.

use hookgate_tests::*;

const DENY: &str = r#"echo '{"decision": "deny", "reason": "Not today"}'"#;

both!(a_project_only_tightens_until_a_person_trusts_it, |w| {
    w.repo(&[".env", "a"]);
    w.account_policy("[files.access.internal.unprotected]\nedit = 'deny'");
    w.project_policy(
        "[files.access.internal]\nprotected.read = 'allow'\nunprotected = { write = 'ask', edit = 'allow' }",
    );
    let edit = || w.check(["edit", "a", "--old", "s", "--new", "S"]);
    w.run(["trust"]).says("terminal");
    w.hookgate(["trust"]).stdin("y\n").run();
    w.hookgate(["trust"]).answer("n").says(".hookgate/policy.toml");
    w.check(["read", ".env"]).asks();
    edit().denies();
    w.write("a", "x").asks().has("/source", w.abs(".hookgate/policy.toml"));
    w.trust();
    w.check(["read", ".env"]).allows();
    edit().allows();

    // Trust belongs to the place, not to the files.
    w.sh("cp -r . ../clone");
    w.hookgate_in("~/clone", ["--json", "check", "read", ".env"]).run().asks();
});

both!(a_hook_never_trusted_does_not_run_and_a_note_says_so, |w| {
    w.repo(&["a"]);
    w.script("guard", &format!("touch ran; {DENY}"));
    w.project_policy(
        "[[hook]]\nid = 'before'\nevent = 'before-read'\nrun = './guard'
         [[hook]]\nid = 'after'\nevent = 'after-edit'\nrun = './guard'",
    );
    w.json(["read", "a"]).applied().says("hook before").says("hookgate trust");
    w.json(["grep", "s", "."]).applied().says("hook before");
    w.write("a", "x").applied().says("hook after").says("not trusted");
    assert!(!w.exists("ran"));
    w.trust().says("guard");
    w.json(["read", "a"]).denies().says("Not today");
});

both!(a_changed_file_makes_only_the_events_it_governs_ask, |w| {
    w.repo(&["a", "pinned", "other"]);
    w.put("scripts/guard", "true");
    let hook = "[[hook]]\nid = 'g'\nevent = 'before-delete'\nrun = 'sh \"./scripts/guard\" --quiet'\n";
    let policy = format!("{hook}[[rule]]\nid = 'pin'\npath = 'pinned'\ndecision = 'deny'");
    w.project_policy(&policy);
    w.trust();
    w.put("scripts/guard", "touch ran");
    w.json(["delete", "a"]).asks().rule("trust.changed").says("scripts/guard");
    w.write("a", "x").applied();
    w.hookgate(["delete", "other"]).answer("y").ok();
    assert!(!w.exists("ran"));
    w.trust();
    w.check(["delete", "a"]).allows();

    for loosen in ["sed -i s/deny/allow/ .hookgate/policy.toml", "rm .hookgate/policy.toml"] {
        w.sh(loosen);
        w.check(["read", "pinned"]).asks().rule("trust.changed").says(".hookgate/policy.toml");
        w.check(["delete", "a"]).asks();
        w.check(["read", "a"]).allows();
    }
    w.project_policy(&policy);
    w.check(["read", "pinned"]).denies();
    w.remove(".hookgate");
    w.trust();
    w.check(["read", "pinned"]).allows();
});

both!(a_file_changed_while_trust_is_being_asked_is_not_trusted, |w| {
    w.put(".env", "x");
    w.project_policy("");
    let mut trusting = w.hookgate(["trust"]).terminal();
    trusting.await_dialog();
    w.project_policy("[files]\nprotected = ['!.env']");
    trusting.type_keys("y\n");
    trusting.wait().exits(1).says("changed");
    w.check(["read", ".env"]).asks();
});

both!(hookgate_guards_its_own_files, |w| {
    w.repo(&["a", "staging/.hookgate/policy.toml"]);
    w.script("tools/check", "true");
    w.put("~/dotfiles/hookgate/policy.toml", "[[rule]]\nid = 'all'\npath = '**'\ndecision = 'allow'\n[[hook]]\nid = 'c'\nevent = 'on-error'\nrun = 'tools/check'");
    if w.is_remote() {
        w.symlink("~/.config/hookgate", "../dotfiles/hookgate");
    } else {
        w.symlink("~/.config/hookgate/policy.toml", "../../dotfiles/hookgate/policy.toml");
    }
    w.symlink("shortcut", "../.local/state/hookgate");
    let mut rpc = w.rpc();
    let asks = "../.config/hookgate/policy.toml ../.config/hookgate/hosts.toml ../dotfiles/hookgate/policy.toml .hookgate/policy.toml \
        tools/check .clawdbot/hooks/new.sh .bharatcode.json .claude/settings.json ../.codex/hooks.json .gemini/settings.json \
        .pi/settings.json .pi/extensions/a.ts ../other/.claude/settings.local.json";
    let denies = "../.local/state/hookgate/trust.json shortcut/audit.jsonl ../.cache/hookgate/helper";
    for (paths, decision) in [(asks, "ask"), (denies, "deny"), ("a tools/other .claude/commands/a.md", "allow")] {
        for path in paths.split(' ') {
            let verdict = rpc.judge(json!({"op": "write", "path": path, "content": "x"}), "stop").unwrap();
            assert_eq!(verdict["decision"], decision, "{path}: {verdict}");
        }
    }
    w.json(["delete", "tools"]).asks().rule("self.protect");
    w.json(["move", "a", "tools/check"]).asks();
    w.json(["copy", "staging/.hookgate", ".hookgate"]).asks();
    w.json(["delete", "../.local"]).denies();
    w.json(["read", "tools/check"]).applied();
    assert!(w.exists("tools/check") && w.exists("~/.local/state") && !w.exists(".hookgate"));
});

both!(a_removed_file_asks_until_a_person_agrees_to_go_without_it, |w| {
    w.repo(&["a"]);
    w.script("first", "true");
    w.script("second", "true");
    w.project_policy(
        "[[hook]]\nid = 'first'\nevent = 'before-edit'\nrun = './first'
         [[hook]]\nid = 'second'\nevent = 'before-read'\nrun = './second'",
    );
    w.trust();
    w.script("first", "false");
    w.remove("second");
    w.check(["read", "a"]).asks().rule("trust.changed").says("second").never_says("first");
    w.remove(".hookgate");
    w.hookgate(["trust"]).answer("n").says("no longer has").says(".hookgate/policy.toml");
    w.check(["read", "a"]).asks();
    w.trust();
    w.check(["read", "a"]).allows();
    w.run(["trust"]).ok().says("needs no trust");
});

#[test]
fn an_agents_settings_are_guarded_wherever_a_variable_moves_them() {
    let w = World::local();
    w.repo(&["moved/settings.json", "moved/hooks.json"]);
    for (variable, file) in [("CLAUDE_CONFIG_DIR", "moved/settings.json"), ("CODEX_HOME", "moved/hooks.json")] {
        let write = || w.hookgate(["--json", "write", file]).stdin("{}");
        write().env(variable, w.path("moved")).run().asks().rule("self.protect");
        assert_ne!(w.text(file), "{}");
        write().run().applied();
    }
}

#[test]
fn pis_trust_records_are_guarded_wherever_they_lie() {
    let w = World::local();
    w.repo(&[]);
    let write = |path| w.bare(["--json", "write", path]).env("PI_CODING_AGENT_DIR", w.path("pi")).stdin("{}").run();
    write("pi/trust.json").asks();
    assert!(!w.exists("pi/trust.json"));
    write("pi/notes.json").applied();
}

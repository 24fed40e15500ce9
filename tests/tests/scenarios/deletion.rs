//! The four steps that decide a deletion, its dialog and its recheck.

use hookgate_tests::*;

both!(the_fixture_gets_its_verdicts, |w| {
    w.fixture();
    let (ignored, tracked) = if w.is_remote() { ("assets", "gen") } else { ("gen", "assets") };
    w.symlink("~/alias", "proj");
    let mut rpc = w.rpc();
    for (path, decision, rule) in [
        (".", "deny", "delete.root"),
        ("..", "deny", "delete.root"),
        ("../..", "deny", "delete.root"),
        ("src/..", "deny", "delete.root"),
        ("/", "deny", "delete.root"),
        ("/usr", "deny", "delete.root"),
        ("/tmp", "deny", "delete.root"),
        ("/dev/pts", "deny", "delete.root"),
        (".git", "deny", "delete.git-control"),
        (".git/objects", "deny", "delete.git-control"),
        (".git/HEAD", "deny", "delete.git-control"),
        ("../alias/.git", "deny", "delete.git-control"),
        ("README.md", "allow", "files.internal.unprotected.other"),
        (".env", "ask", "files.internal.protected.other"),
        ("../notes/old.txt", "ask", "files.external.unprotected.other"),
        ("../.ssh/id_ed25519", "deny", "files.external.protected.other"),
        ("src", "ask", "delete.tracked"),
        ("../alias/src", "ask", "delete.tracked"),
        ("staged", "ask", "delete.tracked"),
        ("current", "ask", "delete.tracked"),
        (tracked, "ask", "delete.tracked"),
        ("vendor", "ask", "delete.repository"),
        ("vendor/patched", "ask", "delete.repository"),
        ("vendor/patched/.git", "ask", "delete.repository"),
        (ignored, "allow", "delete.untracked"),
        ("build", "allow", "delete.untracked"),
        ("drafts", "allow", "delete.untracked"),
        ("data", "allow", "delete.untracked"),
        ("current/__pycache__", "allow", "delete.untracked"),
        ("data/uploads", "ask", "delete.external"),
        ("../alias", "ask", "delete.external"),
        ("../site", "ask", "delete.external"),
        ("../tmp", "ask", "delete.external"),
        ("../tmp/job", "allow", "delete.temporary"),
    ] {
        let verdict = rpc.judge(json!({"op": "delete", "path": path}), "stop").unwrap();
        assert_eq!((&verdict["decision"], &verdict["rule"]), (&json!(decision), &json!(rule)), "{path}: {verdict}");
    }
});

both!(a_verdict_names_the_host_the_paths_and_the_loss, |w| {
    w.repo(&["src/a", "src/b"]);
    w.put("src/a", "edited");
    w.symlink("~/live", "proj");
    let on = if w.is_remote() { " on box" } else { "" };
    w.check(["delete", &w.place("~/live/src")])
        .asks()
        .has("/source", "built-in")
        .has("/reason", format!("{}{on} holds 2 files tracked by Git, 1 with uncommitted changes", w.abs("src")))
        .has(
            "/resources",
            json!([{"path": w.place("~/live/src"), "resolvedPath": w.place("src"), "kind": "directory"}]),
        );
    assert!(w.exists("src/a"));
});

both!(what_is_allowed_goes_and_links_are_never_followed, |w| {
    w.repo(&["a"]);
    w.put("~/outside/kept", "x");
    w.put("build/deep/er/file", "x");
    w.symlink("build/deep/out", w.path("~/outside"));
    w.symlink("link", "../outside");
    w.symlink("broken", "nowhere");
    w.sh("mkfifo pipe build/pipe");
    for path in ["build", "link/", "broken", "pipe", "a"] {
        w.json(["delete", path]).applied();
    }
    assert_eq!(w.names("."), [".git"]);
    assert!(w.exists("~/outside/kept"));
    w.json(["delete", "build"]).fails("not-found").says("does not exist");
});

both!(only_a_yes_at_the_terminal_removes_tracked_work, |w| {
    w.repo(&["src/a"]);
    w.json(["delete", "src"]).asks().has("/effect", "not-applied");
    w.hookgate(["delete", "src"]).stdin("y\n").run().exits(3);
    for answer in ["n", "", "maybe"] {
        w.hookgate(["delete", "src"]).answer(answer).exits(3).says("1 file tracked by Git");
    }
    w.hookgate(["delete", ".git"]).terminal().wait().exits(4).never_says("[y/N]");
    assert!(w.exists("src/a") && w.exists(".git/HEAD"));
    w.hookgate(["delete", "src"]).answer("y").ok();
    assert!(!w.exists("src"));
});

both!(any_change_during_the_dialog_needs_a_new_request, |w| {
    w.repo(&["one/a", "two/a", "three/a", "four/a", "five/deep/a"]);
    w.symlink("via", "four");
    w.put("~/elsewhere/a/kept", "x");
    w.sh("rm four/a && mkdir four/a && echo x > four/a/b && git add -A");
    for (path, meanwhile) in [
        ("one", "mv one old && mkdir one && echo x > one/a"),
        ("two", "rm -r two && ln -s ../elsewhere two"),
        ("via/a", "rm via && ln -s ../elsewhere via"),
        ("five", "echo x > five/deep/b && git add five"),
        (
            "three",
            r#"mkdir .hookgate && printf '[[rule]]\nid="k"\npath="three"\ndecision="deny"' > .hookgate/policy.toml"#,
        ),
    ] {
        let mut running = w.hookgate(["--json", "delete", path]).terminal();
        running.await_dialog();
        w.sh(meanwhile);
        running.type_keys("y\n");
        running.wait().fails("changed").says("make the request again");
        assert!(w.exists(path));
    }
    assert!(w.exists("~/elsewhere/a/kept") && w.exists("four/a/b"));
});

both!(a_plan_needs_its_approval_and_works_once, |w| {
    w.repo(&["src/a"]);
    let (mut rpc, event) = (w.rpc(), json!({"op": "delete", "path": "src"}));
    let judgement = rpc.judge(event.clone(), "plan").unwrap();
    assert_eq!(rpc.commit(&judgement, false).unwrap_err()["data"]["code"], "not-approved");
    assert!(w.exists("src/a"));
    let judgement = rpc.judge(event, "commit").unwrap();
    assert_eq!(rpc.commit(&judgement, true).unwrap()["effect"], "applied");
    w.put("src/a", "again");
    assert_eq!(rpc.commit(&judgement, true).unwrap_err()["data"]["code"], "plan");
    assert!(w.exists("src/a"));
});

both!(without_git_the_directory_is_the_project, |w| {
    ["sub/a", "tmp/job/a", "file"].iter().for_each(|file| w.put(file, "x"));
    w.check(["delete", "."]).denies();
    w.check(["delete", "sub"]).asks().rule("delete.external");
    w.check(["delete", "tmp/job"]).allows();
    w.check(["delete", "file"]).allows();
});

both!(the_project_is_the_worktree_around_the_working_directory, |w| {
    w.repo(&["src/deep/a"]);
    w.put("build/a", "x");
    w.hookgate_in("src/deep", ["--json", "check", "delete", "../../build"]).run().allows();
    w.hookgate_in("src/deep", ["--json", "check", "delete", "../.."]).run().denies();
    // A home is never a project, even when it is a repository.
    w.sh("cd && git init -q && mkdir loose && echo x > file");
    w.hookgate_in("~", ["--json", "check", "delete", "loose"]).run().asks();
    w.hookgate_in("~", ["--json", "check", "delete", "file"]).run().asks();
});

#[test]
fn an_enrolled_project_stays_protected_whatever_the_caller_picks() {
    let w = World::ssh();
    w.enrol("box");
    w.repo(&["src/a"]);
    w.mkdir("~/other");
    w.hookgate_in("~/other", ["--json", "delete", "../proj"]).run().denies();
    w.hookgate_in("~/other", ["--json", "delete", "../proj/.git"]).run().denies();
    w.bare(["--json", "check", "delete", "ssh://box/~/proj/src"]).run().asks().rule("delete.tracked");
}

both!(temporary_roots_come_from_the_targets_settings, |w| {
    let verdict = |path: &str| w.check(["delete", &w.place(path)]);
    for directory in ["~/tmp/a", "~/.temp/a", "~/scratch/a", "~/real/a", "~/pi/a", "work/a", "piwork/a"] {
        w.mkdir(directory);
    }
    w.symlink("~/temp", "real");
    w.symlink("~/tmp/out", "../real");
    let in_tmp = tempfile::tempdir_in("/tmp").unwrap();
    verdict(in_tmp.path().to_str().unwrap()).allows().rule("delete.temporary");
    verdict("~/.temp/a").allows();
    for outside in ["~/temp/a", "~/tmp/out/a", "~/scratch/a"] {
        verdict(outside).asks();
    }

    w.account_policy("[temporary]\npaths = ['scratch', '~', '/']");
    w.put("~/.pi/agent/pi-agent-ide/deletion.json", r#"{"temporaryDirectories": {"paths": ["~/pi"]}}"#);
    for inside in ["~/scratch/a", "~/pi/a", "~/tmp/a"] {
        verdict(inside).allows();
    }
    verdict("~/scratch").asks();
    verdict("~/real/a").asks();

    // Until it is trusted, a project can take roots away but not add any.
    w.put(".pi/pi-agent-ide/deletion.json", r#"{"temporaryDirectories": {"mode": "replace", "paths": ["piwork"]}}"#);
    w.project_policy("[temporary]\npaths = ['work']");
    for outside in ["work/a", "piwork/a", "~/tmp/a"] {
        verdict(outside).asks();
    }
    w.trust();
    verdict("work/a").allows();
    verdict("piwork/a").allows();
    verdict("~/scratch/a").asks();

    w.put("~/.pi/agent/pi-agent-ide/deletion.json", r#"{"temporaryDirectories": {"mode": "add"}}"#);
    verdict("work/a").denies().says("deletion.json:1");
    w.run(["list", "."]).ok();
});

#[test]
fn variables_are_those_of_the_target_account() {
    let builder = SshdBuilder::default().env("TMPDIR", "{home}/theirs").env("PI_CODING_AGENT_DIR", "{home}/agent");
    let w = World::ssh_with(builder);
    ["~/theirs/a", "~/ours/a", "~/pi/a"].iter().for_each(|directory| w.mkdir(directory));
    w.put("~/agent/pi-agent-ide/deletion.json", r#"{"temporaryDirectories": {"mode": "extend", "paths": ["pi"]}}"#);
    let verdict = |path: &str| w.hookgate(["--json", "check", "delete", path]).env("TMPDIR", w.path("~/ours")).run();
    verdict("../theirs/a").allows();
    verdict("../pi/a").allows();
    verdict("../ours/a").asks();
    w.bare(["--json", "check", "delete", &w.abs("~/ours/a")]).env("TMPDIR", w.path("~/ours")).run().allows();
}

both!(a_move_is_judged_by_what_it_removes, |w| {
    w.repo(&["src/a", "docs/a", "file"]);
    w.put("build/a", "built");
    w.json(["move", "src", "lib"]).asks().rule("delete.tracked");
    w.json(["move", "build", "docs"]).asks().rule("delete.tracked");
    w.json(["move", ".git", "history"]).denies();
    w.json(["move", "build", ".git"]).denies();
    w.json(["move", ".", "../renamed"]).denies();
    assert_eq!(w.names("."), [".git", "build", "docs", "file", "src"]);
    w.json(["move", "file", "src/file"]).applied();
    w.hookgate(["move", "build", "docs"]).answer("y").ok();
    assert_eq!((w.text("docs/a"), w.names(".")), ("built".into(), [".git", "docs", "src"].map(String::from).into()));
});

both!(odd_names_stay_text, |w| {
    use std::os::unix::ffi::OsStrExt;
    let names = [&b"-rf $(touch x); 'a' \"b\" %41?#*"[..], b"line\nbreak\x1b[2J", b"caf\xe9", b"~"]
        .map(std::ffi::OsStr::from_bytes);
    names.iter().for_each(|name| w.put(w.path(".").join(name).join("a"), "x"));
    w.repo(&[]);
    for name in names {
        let uri = w.uri(w.path(".").join(name));
        w.hookgate(["delete", &uri]).answer("y").ok().says("tracked").never_says("\x1b[2J");
    }
    assert_eq!(w.names("."), [".git"]);
});

both!(a_very_deep_tree_goes, |w| {
    w.mkdir(format!("~/tmp/deep/{}", "d/".repeat(1500)));
    w.json(["delete", "../tmp/deep"]).applied();
    assert!(!w.exists("~/tmp/deep"));
});

//! Commands under the watch, which judges and keeps what a program really does.

mod programs;
mod random;

use super::*;

const WATCH: &str = "commands.watch = true";
const KEEP_DOCS: &str = "[[rule]]\nid = 'keep-docs'\npath = '**/docs/**'\ndecision = 'deny'";

/// A command whose effects no analysis can foresee.
fn python(w: &World, code: &str) -> &'static str {
    w.put("~/code.py", format!("import os, shutil, sys, time\n{code}\n"));
    "/usr/bin/python3 ~/code.py"
}

both!(unprivileged what_a_script_does_outside_the_project_is_shown_and_undone, |w| {
    w.repo(&["README.md"]);
    w.sh("mkdir -p ~/shared/uploads/2024; cd ~/shared; echo photo > uploads/2024/a; echo old > notes; ln -s notes link");
    let before = snapshot(w, "~/shared");
    let wipe = python(w, "os.chdir('../shared'); shutil.rmtree('uploads'); open('link', 'w').write('new'); os.makedirs('made/deep')");
    w.account_policy(AUTONOMOUS);
    let change = change_of(w.json(["exec", wipe]).ok().says("removed or emptied 1 file").says("uploads/2024/a"));
    w.run(["diff", &change]).ok().says("-photo").says("-old").says("+new");
    assert_eq!(changes(w).len(), 1);
    w.run(["undo"]).ok();
    assert_as_before(w, "~/shared", &before);

    w.account_policy(&format!("{AUTONOMOUS}\ncommands.watch = false"));
    w.json(["exec", wipe]).ok().never_says("removed or emptied");
});

both!(unprivileged a_denied_call_fails_and_the_result_says_why, |w| {
    w.repo(&["docs/faq.md", "src/a"]);
    w.account_policy(&format!("{WATCH}\n{KEEP_DOCS}"));
    for (code, rule) in [
        ("shutil.rmtree('.git')", "delete.git-control"),
        ("os.rename('.git', 'old')", "delete.git-control"),
        ("os.rename('../proj', '../old')", "delete.root"),
        ("open('docs/faq.md', 'a')", "keep-docs"),
        ("os.truncate('docs/faq.md', 0)", "keep-docs"),
        ("os.replace('src/a', 'docs/faq.md')", "keep-docs"),
        ("os.rename('docs', 'old')", "keep-docs"),
        ("os.symlink('docs/new', 'link'); open('link', 'w')", "keep-docs"),
        ("shutil.rmtree('../.local/state/hookgate')", "self.protect"),
    ] {
        w.run(["exec", python(w, code)]).exits(1).says("Operation not permitted").says("the watch refused").says(rule);
    }
    assert_eq!(w.git(["status", "--porcelain"]).text(), "?? link\n");
    w.run(["log", "--decision", "deny"]).says("watch").says("keep-docs");
    let allowed = "shutil.rmtree('src'); assert os.system('git commit -qam Out && git gc -q --prune=now && git checkout -q HEAD~') == 0";
    w.run(["exec", python(w, allowed)]).ok().never_says("watch");
    assert!(w.exists("src/a") && !store_holds(w, "PACK"));
});

both!(unprivileged what_cannot_be_kept_goes_only_with_a_yes, |w| {
    w.repo(&["README.md"]);
    w.account_policy(&format!("{WATCH}\n[undo]\nmax_size = '1 MiB'"));
    w.sh("mkdir ~/data; head -c 3M /dev/urandom > ~/data/large; cp ~/data/large ~/data/log; cp ~/data/large db");
    for code in ["os.remove('../data/large')", "open('../data/large', 'r+')", "open('db', 'w')", "os.truncate('db', 1)", "open('x', 'w'); os.replace('x', 'db')"] {
        w.run(["exec", python(w, code)]).exits(1).says("cannot be kept for undo");
    }
    assert!(w.bytes("db") == w.bytes("~/data/large"));
    w.run(["exec", python(w, "open('../data/log', 'a').write('x'); open('db', 'r+'); os.rename('../data/log', 'log')")]).ok();
    w.run(["undo"]).ok();
    assert!(w.exists("~/data/log") && !w.exists("log"));
    w.hookgate(["exec", "rm -r ~/data"]).answer("y").ok();
    assert!(!w.exists("~/data"));
});

both!(unprivileged a_job_and_a_child_that_outlives_its_command_stay_watched, |w| {
    w.repo(&["README.md"]);
    w.account_policy(WATCH);
    w.sh("echo one > ~/a; echo two > ~/b");
    let job = w.json(["job", "start", "--tty", python(w, "open('/dev/tty', 'w').write('typed'); os.remove('../a')")]).ok().json();
    w.run(["job", "wait", job["job"].as_str().unwrap()]).ok();
    w.run(["undo"]).ok();
    assert_eq!(w.text("~/a"), "one\n");

    let daemon = "if os.fork(): sys.exit()\nos.setsid()\nwhile not os.path.exists('go'): time.sleep(0.01)\nos.remove('../b')";
    w.run(["exec", python(w, daemon)]).ok();
    w.bare(["host", "disconnect"]).run();
    w.put("go", "");
    eventually("the late removal is a change", || changes(w)[0].to_string().contains(&w.abs("~/b")));
    w.run(["undo"]).ok();
    assert_eq!(w.text("~/b"), "two\n");
});

both!(unprivileged a_command_that_shows_a_set_id_program_runs_unwatched, |w| {
    w.account_policy(WATCH);
    let status = "grep NoNewPrivs /proc/self/status";
    w.run(["exec", status]).ok().prints("NoNewPrivs:\t1\n");
    if std::fs::metadata("/usr/bin/mount").is_ok_and(|found| found.mode() & 0o4000 != 0) {
        w.run(["exec", &format!("mount -V >/dev/null; {status}")]).prints("NoNewPrivs:\t0\n").says("ran unwatched, since /usr/bin/mount");
        w.run(["exec", python(w, "os.system('mount -V'); sys.exit(1)")]).says("/usr/bin/mount was started under the watch");
        w.run(["exec", python(w, "os.system('mount -V')")]).ok().never_says("watch");
    }
});

#[test]
fn an_agents_calls_are_changes_of_their_own_and_its_state_is_not_kept() {
    unprivileged(|| {
        let w = &World::local();
        w.repo(&["README.md"]);
        w.sh("echo one > ~/a; echo two > ~/b; mkdir ~/.claude; echo state > ~/.claude/history.jsonl");
        let mut agent = String::new();
        for (name, file) in [("first", "a"), ("second", "b")] {
            w.put(format!("{name}.py"), format!("import os; os.remove('../{file}'); open('made-{file}', 'w'); os.remove('.git/HEAD')"));
            let mut event = ToolUse::new(w, "Bash", json!({"command": format!("/usr/bin/python3 {name}.py")})).event;
            let mut hook = |phase: &str| {
                event["hook_event_name"] = phase.into();
                format!("echo '{event}' | {} hook claude; echo later > ~/.claude/history.jsonl", binary("hookgate").display())
            };
            agent += &format!("{}; /usr/bin/python3 {name}.py 2>/dev/null; {}\n", hook("PreToolUse"), hook("PostToolUse"));
        }
        let told = w.bare(["watch", "--", "sh", "-c", &agent]).run().ok().text();
        assert!(told.lines().count() == 2 && told.lines().all(|it| it.contains("removed or emptied") && it.contains("delete.git-control")), "{told}");
        w.json(["changes"]).has("/changes/0/command", "/usr/bin/python3 second.py").has("/changes/1/agent", "claude");
        assert!(changes(w).len() == 2 && !store_holds(w, "later") && !w.json(["changes"]).text().contains("history"));
        w.run(["undo"]).ok();
        assert!(w.exists("~/b") && !w.exists("made-b") && !w.exists("~/a") && w.exists("made-a"));

        // What a call has left running acts after that call's end.
        for (program, session) in [("claude", json!("one")), ("my-shell", Value::Null)] {
            w.put("~/c", "three");
            w.script(program, &format!("{agent}rm ~/c"));
            w.bare(["watch", "--", &format!("./{program}")]).run().ok();
            let newest = &changes(w)[0];
            assert_eq!((&newest["session"], &newest["paths"]), (&session, &json!([w.abs("~/c")])));
        }
    });
}

#[test]
fn a_watched_command_is_judged_as_the_command_itself() {
    let w = World::local();
    w.repo(&["src/a"]);
    w.check(["exec", "hookgate watch -- rm -r src"]).asks().rule("delete.tracked");
    w.check(["exec", "hookgate -C src watch rm -r ../.git"]).denies();
    w.check(["exec", "hookgate watch -- make -C src --help"]).allows();
    w.check(["exec", "hookgate __watch 3"]).denies();
}

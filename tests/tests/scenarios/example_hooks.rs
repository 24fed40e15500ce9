//! The hooks under `config/examples/hooks`, installed as their comments say.

use hookgate_tests::*;

fn example(name: &str) -> std::path::PathBuf {
    repository("config/examples/hooks").join(name)
}

fn install(w: &World, folder: &str, names: &[&str]) {
    for name in names {
        w.executable(format!("{folder}/{name}"), std::fs::read(example(name)).unwrap());
    }
}

both!(the_file_hooks_guard_what_they_say, |w| {
    w.repo(&[".env", ".env.example", "Cargo.lock", "a.rs"]);
    ["store/data/rows", "build/out"].iter().for_each(|file| w.put(file, "x"));
    install(w, ".hookgate/hooks", &["protect-env.sh", "protect-lockfile.sh", "keep-data.sh", "remark-todo.sh"]);
    w.put(".hookgate/policy.toml", std::fs::read(example("policy.toml")).unwrap());
    w.trust();
    w.json(["read", ".env"]).denies().rule("hook.protect-env");
    w.run(["read", ".env.example"]).ok();
    w.write("Cargo.lock", "new").denies().rule("hook.protect-lockfile");
    assert_eq!(w.text("Cargo.lock"), "sample\n");
    for kept in ["store", "store/data", "store/data/rows"] {
        w.json(["delete", kept]).denies().rule("hook.keep-data");
    }
    assert!(w.exists("store/data/rows"));
    w.json(["delete", "build"]).applied();
    w.write("a.rs", "\n// TODO\n").applied().has("/feedback/0/feedback", "Line 2 has a TODO");
    w.write("a.rs", "done\n").applied().never_says("TODO");
});

both!(the_command_hooks_run_from_the_clawdbot_folder, |w| {
    w.repo(&["a"]);
    install(w, ".clawdbot/hooks", &["safe-git.sh", "safe-db.sh", "safe-rm.sh"]);
    w.trust();
    w.check(["exec", "git remote add other ../other"]).denies().rule("hook.safe-git.sh");
    w.check(["exec", "git status"]).allows().has("/notes", json!([]));
});

/// The commands are only shown to the script.
fn assert_answers(script: &str, denied: &[&str], approved: &[&str]) {
    let w = World::local();
    w.repo(&[]);
    let cases =
        denied.iter().map(|command| (command, "deny")).chain(approved.iter().map(|command| (command, "approve")));
    for (command, expected) in cases {
        let event = json!({"tool_name": "exec", "tool_input": {"command": command, "workdir": w.abs("."), "env": {}}});
        let answer = w.program("sh").arg(example(script)).stdin(event.to_string()).run().ok().json();
        assert_eq!(answer["decision"], expected, "{command}");
    }
}

#[test]
fn safe_git() {
    assert_answers(
        "safe-git.sh",
        &[
            "git push -f origin x",
            "ls && git -C . push origin x --force",
            "git push origin HEAD:develop",
            "git push",
            "git remote set-url origin x",
        ],
        &[
            "git push -u origin feature/main",
            "git commit -m 'git push --force; git push'",
            "git remote -v",
            "git",
            "ls",
        ],
    );
}

#[test]
fn safe_db() {
    assert_answers(
        "safe-db.sh",
        &[
            "psql -h db.example.invalid -c 'DELETE FROM users'",
            "echo 'drop table a' | mysql --host=db.example.invalid",
            "psql postgres://db.example.invalid/shop -f change.sql",
            "RAILS_ENV=production rails db:migrate",
            "knex seed:run --env staging",
        ],
        &[
            "psql -h db.example.invalid -c 'select updated_at from users'",
            "psql -h localhost -c 'drop table a'",
            "rails db:migrate",
            "git commit -m 'migrate production'",
        ],
    );
}

#[test]
fn safe_rm() {
    assert_answers(
        "safe-rm.sh",
        &[
            "rm -rf /",
            "sudo rm -fr /*",
            "rm -r ~/",
            "rm -rf \"$HOME\"",
            "rm /etc/hosts",
            "cd x; rm -rf *",
            "rm -r /home/someone",
        ],
        &["rm -rf build", "rm *.log", "rm -rf /tmp/job ~/notes/old", "echo 'rm -rf /'", "rm -rf build/*"],
    );
}

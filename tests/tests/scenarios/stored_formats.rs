//! What a user stored in a released format opens whole. The files in `data/stored-v1` are never edited.

use hookgate_tests::*;

use crate::connecting::with_own_mounts;

pub(crate) fn stored(name: &str) -> String {
    std::fs::read_to_string(repository("tests/data/stored-v1").join(name)).unwrap()
}

#[test]
fn policies() {
    let w = World::local();
    w.repo(&[]);
    w.put("~/.config/hookgate/policy.toml", stored("policy.toml"));
    w.run(["policy", "validate"]).ok();
    w.check(["exec", "systemctl restart nginx"]).denies().rule("no-restarts");
    w.write("a", "x").asks();
    w.put("host.toml", stored("host-policy.toml"));
    w.run(["policy", "validate", "host.toml"]).ok().says("host.toml");
}

#[test]
fn hosts() {
    let w = World::local();
    w.put("~/.config/hookgate/hosts.toml", stored("hosts.toml"));
    let full = json!({
        "name": "deploy@full:2222", "project": "~/app", "preset": "read-only",
        "helper": "/usr/bin/hookgate-helper", "transport": "system",
    });
    w.json(["host", "list"]).has("/hosts/0", full).has("/hosts/1/name", "plain");
}

#[test]
fn trust_records() {
    let w = World::local();
    w.repo(&[".env"]);
    w.put(".hookgate/policy.toml", stored("project-policy.toml"));
    w.check(["read", ".env"]).asks();
    w.put("~/.local/state/hookgate/trust.json", stored("trust.json").replace("PROJECT", &w.abs(".")));
    w.check(["read", ".env"]).allows();
}

#[test]
fn audit_logs() {
    let w = World::local();
    w.put("~/.local/state/hookgate/audit.jsonl", stored("audit.jsonl"));
    let mut shown = w.json(["log"]).ok().json();
    for (index, line) in stored("audit.jsonl").lines().enumerate() {
        shown["records"][index].as_object_mut().unwrap().remove("host");
        assert_eq!(shown["records"][index], serde_json::from_str::<Value>(line).unwrap());
    }
}

#[test]
fn held_approvals() {
    let w = World::local();
    let mut held: Value = serde_json::from_str(&stored("approval.held")).unwrap();
    held["time"] = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs().into();
    w.put(format!("~/.local/state/hookgate/approvals/{}.held", held["binding"]["event"].as_str().unwrap()), held.to_string());
    w.bare(["approve", "af1d4758"]).answer("y").ok().says("git clean -fd").says("drafts, notes, other");
    assert!(w.names("~/.local/state/hookgate/approvals")[0].ends_with(".approved"));
}

/// Each state was recorded in the home `/mnt/home`, and so is opened there. Gives what runs a script in its project.
fn in_recorded_home<'w>(w: &'w World, state: &str) -> impl Fn(&str) -> Output + use<'w> {
    w.account_policy("[undo]\nkeep_days = 36500");
    let state = repository("tests/data/stored-v1").join(state);
    w.sh(&format!("umask 077; mkdir -p ~/shop ~/.local/state; cp -R {} ~/.local/state/hookgate", state.display()));
    |words| {
        let script = format!("mount --bind {} /mnt; cd /mnt/home/proj; export HOME=/mnt/home; {words}", w.root.display());
        let script = script.replace("hookgate ", &format!("{} ", binary("hookgate").display()));
        w.on_controller("env").args(with_own_mounts().split(' ')).args(["sh", "-ec", &script]).run()
    }
}

#[test]
fn a_sessions_first_directory_and_the_copy_of_a_secret_file() {
    let w = World::local();
    w.repo(&["README.md"]);
    w.put("notes", "staple-gun-orange\n");
    let run = in_recorded_home(&w, "session-state");
    run("hookgate --mask read notes").ok().says("DB_PASSWORD in an earlier .env");
    let hook = |session: &str| {
        let input = json!({"command": "rm -r /mnt/home/proj"});
        let event = json!({"hook_event_name": "PreToolUse", "session_id": session, "cwd": "/mnt/home/shop", "tool_name": "Bash", "tool_input": input});
        run(&format!("echo '{event}' | hookgate hook claude"))
    };
    hook("monday").says("delete.root");
    hook("tuesday").never_says("delete.root");
}

#[test]
fn the_undo_store_jobs_the_chained_log_and_attachments() {
    let w = World::local();
    w.repo(&[]);
    w.put("notes", "changed\n");
    w.put("~/.config/hookgate/attached.toml", stored("attached.toml"));
    let run = in_recorded_home(&w, "state");
    run("hookgate log --verify").ok().says("8 records is whole");
    run("cd ../shop; hookgate attach").says("ssh://box/srv/app");
    run("hookgate job output 0591f307b4").prints("12 tests passed\n");
    run("hookgate job wait 0591f307b4").exits(3);
    run("hookgate diff 35aa97c0ff").ok().says("-one\n+changed");
    run("hookgate undo 7249726fa3; hookgate undo 35aa97c0ff; hookgate undo fd91fccf28").ok();
    assert_eq!(["other", "notes", "drafts/link"].map(|file| w.text(file)), ["two\n", "one\n", "idea\n"]);
}

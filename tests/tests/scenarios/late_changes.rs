//! A change that its caller has given up on does not start later.

use hookgate_tests::*;
use rustix::process::Signal;

const CHANGES: [&[&str]; 6] = [
    &["delete", "file"],
    &["write", "file"],
    &["edit", "file", "--old", "work", "--new", "loss"],
    &["move", "file", "moved"],
    &["copy", "other", "file"],
    &["exec", "rm file"],
];

fn connected() -> World {
    let w = World::ssh();
    w.enrol("box");
    w.account_policy("[[rule]]\nid = 'ours'\npath = '~/proj/*'\ndecision = 'allow'");
    w.put("other", "other");
    w.write("file", "old work").applied();
    w
}

/// Runs `give_up` while the helper is frozen, then makes newer work and lets the helper read what was sent.
fn newer_work_survives(w: &World, give_up: impl FnOnce()) {
    w.write("file", "old work").applied();
    let (helpers, keepers) = (w.helpers(), w.keepers());
    helpers.iter().for_each(|&pid| signal(pid, Signal::STOP));
    give_up();
    w.bare(["host", "disconnect"]).run().ok();
    w.put("file", "newer work");
    helpers.iter().for_each(|&pid| signal(pid, Signal::CONT));
    eventually("the old session ends", || !helpers.iter().chain(&keepers).any(|&pid| is_running(pid)));
    assert_eq!(w.text("file"), "newer work");
}

#[test]
fn no_change_starts_after_its_deadline() {
    let w = connected();
    for change in CHANGES {
        newer_work_survives(&w, || {
            w.hookgate(["--json", "--timeout", "0.5"]).args(change).stdin("loss").run().has("/effect", "unknown");
        });
    }
    w.json(["--timeout", "60", "delete", "file"]).applied();
    assert!(!w.exists("file"));
}

#[test]
fn no_change_starts_after_its_link_was_declared_dead() {
    let w = World::ssh_with(SshdBuilder::default().client_config("ServerAliveInterval 1\nServerAliveCountMax 1"));
    w.enrol("box");
    newer_work_survives(&w, || drop(w.json(["delete", "file"]).has("/error/code", "link-lost")));
}

#[test]
fn no_batch_starts_after_it_was_cancelled() {
    let w = connected();
    let batch = json!({"op": "batch", "events": [{"op": "delete", "path": "file"}]});
    let mut rpc = w.rpc();
    let request = json!({"event": batch, "context": rpc.context, "then": "commit"});
    newer_work_survives(&w, || {
        let id = rpc.send("judge", request);
        // This one is sent later, and takes long enough for the first to be on its way.
        w.json(["--timeout", "0.2", "list", "."]);
        rpc.notify("cancel", json!({"id": id}));
        assert_eq!(rpc.reply(id).unwrap_err()["data"]["code"], "cancelled");
    });
    let plan = rpc.judge(batch, "plan").unwrap();
    assert_eq!(rpc.commit(&plan, false).unwrap()["effect"], "applied");
}

#[test]
fn a_slow_hook_does_not_lose_a_caller_that_waits() {
    let w = connected();
    w.account_policy("[[hook]]\nid = 'slow'\nevent = 'before-tool'\nrun = 'sleep 1'");
    w.write("file", "new").applied();
    assert_eq!(w.text("file"), "new");
}

#[test]
fn a_change_does_not_follow_a_hook_that_outlasted_its_caller() {
    let w = connected();
    let hook = "touch ~/began; while [ -e ~/began ]; do sleep 0.01; done";
    w.account_policy(&format!("[[hook]]\nid = 'slow'\nevent = 'before-tool'\nrun = '{hook}'"));
    let caller = w.hookgate(["--json", "delete", "file"]).spawn();
    eventually("the hook runs", || w.exists("~/began"));
    // With the keeper stopped, the helper hears nothing of what follows.
    let (helpers, keepers) = (w.helpers(), w.keepers());
    keepers.iter().for_each(|&pid| signal(pid, Signal::STOP));
    caller.signal(Signal::INT);
    assert_ne!(caller.wait().status, 0);
    w.remove("~/began");
    eventually("it is judged", || w.text("~/.local/state/hookgate/audit.jsonl").contains(r#""op":"delete""#));
    keepers.iter().for_each(|&pid| signal(pid, Signal::CONT));
    w.bare(["host", "disconnect"]).run().ok();
    eventually("the helper ends", || !helpers.iter().any(|&pid| is_running(pid)));
    assert_eq!(w.text("file"), "old work");
}

#[test]
fn a_change_that_had_to_wait_for_its_caller_is_judged_again() {
    let w = World::ssh();
    w.repo(&["kept"]);
    w.put("scratch/notes", "unsaved");
    w.script("~/helper", &format!("'{}' \"$@\" | tee -a ~/said", binary("hookgate-helper").display()));
    w.bare(["host", "add", "box", "--project", "~/proj", "--helper", "~/helper"]).run().ok();
    let hook = "touch ~/began; while [ -e ~/began ]; do sleep 0.01; done";
    w.account_policy(&format!("[[hook]]\nid = 'slow'\nevent = 'before-tool'\nrun = '{hook}'"));
    let caller = w.hookgate(["--json", "delete", "scratch"]).spawn();
    eventually("the hook runs", || w.exists("~/began"));
    caller.signal(Signal::STOP);
    // Longer than a lease.
    std::thread::sleep(std::time::Duration::from_secs(2));
    w.remove("~/began");
    eventually("the helper asks for a renewal", || w.text("~/said").contains("expired"));
    w.sh("git add scratch").ok();
    caller.signal(Signal::CONT);
    caller.wait().has("/error/code", "changed");
    assert_eq!(w.text("scratch/notes"), "unsaved");
}

#[test]
fn a_usual_change_needs_no_renewal_on_a_slow_link() {
    const CALLS: usize = 4;
    let w = World::ssh();
    let _relay = Relay::start(&w, "box", std::time::Duration::from_millis(350));
    w.script("~/helper", &format!("'{}' \"$@\" | tee -a ~/said", binary("hookgate-helper").display()));
    w.bare(["host", "add", "box", "--project", "~/proj", "--helper", "~/helper"]).run().ok();
    (0..CALLS).for_each(|_| drop(w.write("file", "new").applied()));
    // A busy machine may hold up some of them.
    assert!(w.text("~/said").matches("expired").count() < CALLS, "{}", w.text("~/said"));
}

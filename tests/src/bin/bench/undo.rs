//! What keeping costs, and how quickly a deletion is taken back.

use std::cell::Cell;
use std::path::PathBuf;
use std::time::Duration;

use hookgate_tests::*;

use crate::agents::claude_event;
use crate::limits::make_tree;
use crate::measure::*;

/// The hook before a call, timed. The hook after it follows, as it would, but is not timed.
fn before_call(hook: &Call, event: &str) -> Duration {
    let took = process(hook.command(), event, 0);
    process(hook.command(), &event.replace("PreToolUse", "PostToolUse"), 0);
    took
}

pub fn hooks(w: &mut World) {
    let ours = w.bare(["hook", "claude"]);
    let released = PathBuf::from(std::env::var_os("HOOKGATE_RELEASED").expect("tests/bench sets HOOKGATE_RELEASED"));
    let theirs = w.on_controller(released).args(["hook", "claude"]);
    let input = json!({"file_path": w.controller.abs("docs/guide.md"), "old_string": "edit", "new_string": "change"});
    let mut edit: Value = serde_json::from_str(&claude_event(w, "")).unwrap();
    (edit["tool_name"], edit["tool_input"]) = ("Edit".into(), input);
    for (work, event, most) in [
        ("a command that only looks", claude_event(w, "git status && ls src"), 1.2),
        ("an edit", edit.to_string(), 2.5),
        ("a script, with nothing new to keep", claude_event(w, "./build.sh"), 2.5),
    ] {
        ours.clone().stdin(&event).run().ok().prints("");
        let times = compare(200, || before_call(&ours, &event), || before_call(&theirs, &event));
        row(&format!("the hook before {work}"), times, "version 0.1.0", Target::AtMost(most));
    }

    make_tree(&w.controller, "large", 100);
    w.controller.sh("git add large && git commit -qm Large large");
    // What was written a moment ago is read again each time, by Git too.
    std::thread::sleep(Duration::from_secs(1));
    let (event, git) =
        (claude_event(w, "./build.sh"), w.on_controller("git").args(["status", "--porcelain", "--ignored"]));
    figure_row("the first hook before a script among 100,000 files", before_call(&ours, &event).as_secs_f64(), "s");
    let times = compare(20, || before_call(&ours, &event), || process(git.command(), "", 0));
    row("the later ones", times, "`git status --porcelain --ignored`", Target::AtMost(1.5));
}

pub fn keeping(w: &mut World) {
    let home = &w.controller;
    let fill = |directory: &str, parts: usize| {
        for number in 0..parts * 1000 {
            home.put(format!("{directory}/p{}/file{number}", number / 1000), format!("{directory} {number}\n"));
        }
    };
    let run = |arguments: &[&str]| process(w.bare(arguments).command(), "", 0);
    let remove = || {
        fill("plain", 10);
        process(w.on_controller("rm").args(["-rf", "plain"]).command(), "", 0)
    };
    fill("tree", 10);
    let is_deleted = Cell::new(false);
    let switch = || run(if is_deleted.replace(!is_deleted.get()) { &["undo"] } else { &["delete", "tree"] });
    let times = compare(9, || [switch(), switch()][0], remove);
    row("`delete` of 10,000 files, kept", times, "`rm -rf`", Target::AtMost(1.0));
    let times = compare(9, || [switch(), switch()][1], remove);
    row("its `undo`", times, "`rm -rf`", Target::AtMost(1.0));
    assert!(home.exists("tree/p9/file9999"));

    home.account_policy("[undo]\nmax_size = '4GiB'");
    home.sh("head -c 2G /dev/urandom > huge");
    fill("many", 100);
    for (work, command) in [("a file of 2 GiB", ": > huge"), ("100,000 files", "rm -r many")] {
        memory_row(&format!("peak, keeping {work}"), peak_memory(&w.bare(["exec", command])), 64.0);
        w.bare(["--json", "changes"]).run().has("/changes/0/command", command).has("/changes/0/incomplete", false);
    }
    fill("unsaved", 100);
    home.script("script", "true");
    memory_row("peak, keeping 100,000 unsaved files before a script", peak_memory(&w.bare(["exec", "./script"])), 64.0);
}

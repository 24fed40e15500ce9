//! Events that run side by side in one project.

use super::*;

/// Starts a command that says when it has begun, and does `then` once `release` lets it.
fn held(w: &World, name: &str, then: &str) -> Running {
    w.opaque_script(format!("../wait-{name}"), &format!("echo begun; until [ -e ../go-{name} ]; do sleep 0.02; done"));
    let mut running = w.hookgate(["exec", &format!("../wait-{name}; {then}")]).stdin("").spawn();
    running.line();
    running
}

fn release(w: &World, name: &str, running: Running) -> Output {
    w.put(format!("../go-{name}"), "");
    running.wait().ok()
}

fn id_of(w: &World, command: &str) -> String {
    let listed = w.json(["changes"]).json();
    let has_command = |change: &&Value| change["command"].as_str().is_some_and(|it| it.contains(command));
    listed["changes"].as_array().unwrap().iter().find(has_command).unwrap()["id"].as_str().unwrap().into()
}

both!(unprivileged concurrent_callers_each_keep_their_own, |w| {
    w.repo(&[]);
    (0..12).for_each(|number| w.put(format!("{number}/a"), (number % 3).to_string()));
    let before = snapshot(w, ".");
    let start = |number: usize| match number % 2 {
        0 => w.hookgate(["delete", &number.to_string()]).spawn(),
        _ => w.hookgate(["exec", &format!("./missing 2>/dev/null; rm -r {number}")]).stdin("").spawn(),
    };
    for _ in 0..4 {
        for running in Vec::from_iter((0..12).map(start)) {
            running.wait().ok().never_says("damaged");
        }
        assert_eq!(w.names("."), [".git"]);
        assert_eq!(w.json(["changes"]).json()["changes"].as_array().unwrap().len(), 12);
        w.run(["undo", "--since", "1h"]).ok().never_says("not seen");
        assert_as_before(w, ".", &before);
        // The callers also race to make the store.
        w.sh(&format!("rm -r {STORE}"));
    }
});

both!(unprivileged a_tree_is_kept_in_a_store_that_has_lost_a_directory, |w| {
    w.repo(&[]);
    w.sh("mkdir tree; echo a > tree/a; echo b > b");
    w.run(["delete", "b"]).ok();
    w.sh(&format!("rm -r {STORE}/v1/objects"));
    w.run(["delete", "tree"]).ok();
    w.run(["undo"]).ok();
    assert_eq!(w.text("tree/a"), "a\n");
});

both!(unprivileged a_deletion_belongs_to_the_command_that_names_it, |w| {
    w.repo(&[]);
    for (is_namer_first, file) in [(true, "one"), (false, "two")] {
        w.put(file, "unsaved");
        let (start_namer, start_other) = (|| held(w, file, &format!("rm {file}")), || held(w, &format!("by-{file}"), ":"));
        let (namer, other) = if is_namer_first {
            (start_namer(), start_other())
        } else {
            let other = start_other();
            (start_namer(), other)
        };
        release(w, file, namer);
        release(w, &format!("by-{file}"), other).never_says("removed or emptied");
        w.run(["undo", &id_of(w, &format!("rm {file}"))]).ok();
        assert_eq!(w.text(file), "unsaved");
    }
});

both!(unprivileged what_is_edited_and_deleted_beside_a_long_command_is_not_that_commands, |w| {
    w.repo(&[]);
    w.sh("mkdir tree; echo a > tree/a; echo b > tree/b; echo c > c");
    let long = held(w, "long", ":");
    w.write("tree/a", "edited").ok();
    w.run(["delete", "tree"]).ok();
    w.run(["move", "c", "d"]).ok();
    release(w, "long", long).never_says("removed or emptied");
    assert_eq!(w.json(["changes"]).json()["changes"].as_array().unwrap().len(), 3);
});

both!(unprivileged a_long_command_keeps_what_it_destroys_before_or_after_anothers_change, |w| {
    w.repo(&[]);
    w.sh("mkdir tree; echo a > tree/a; echo b > b");
    w.opaque_script("../spoil", "echo spoilt > tree/a; echo begun; until [ -e ../go-long ]; do sleep 0.02; done; rm b");
    let before = snapshot(w, ".");
    let mut long = w.hookgate(["exec", "../spoil"]).stdin("").spawn();
    long.line();
    w.run(["delete", "tree"]).ok();
    w.write("b", "edited").ok();
    release(w, "long", long).says("removed or emptied");
    w.run(["undo", "--since", "1h"]).ok();
    assert_as_before(w, ".", &before);
});

both!(unprivileged what_others_move_is_followed_to_where_it_went, |w| {
    w.repo(&[]);
    w.sh("mkdir t s; echo a > t/a; echo b > t/b; echo c > c; echo e > s/e");
    w.opaque_script("../spoil", "echo begun; until [ -e ../go-long ]; do sleep 0.02; done; rm d t/a");
    let mut long = w.hookgate(["exec", "../spoil"]).stdin("").spawn();
    long.line();
    for [from, to] in [["c", "d"], ["t", "u"], ["u", "t"], ["s", "v"]] {
        w.run(["move", from, to]).ok();
    }
    w.run(["delete", "v/e"]).ok();
    release(w, "long", long).says("removed or emptied 2 files").never_says("s/e");
    w.run(["undo", &id_of(w, "spoil")]).ok();
    assert_eq!([w.text("c"), w.text("t/a")], ["c\n", "a\n"]);
});

both!(unprivileged only_a_loss_that_another_command_announces_goes_untold, |w| {
    w.repo(&[]);
    w.sh("echo old > log; for n in $(seq 30); do echo $n > f$n; done");
    w.opaque_script("../spoil", "echo begun; until [ -e ../go-long ]; do sleep 0.02; done; rm log");
    let mut long = w.hookgate(["exec", "../spoil"]).stdin("").spawn();
    long.line();
    let command = "rm f*; echo begun; until [ -e ../go-other ]; do sleep 0.02; done; echo more >> log";
    let mut other = w.hookgate(["exec", command]).stdin("").spawn();
    other.line();
    release(w, "long", long).says("removed or emptied 1 file").says("log");
    release(w, "other", other);
});

#[test]
fn calls_of_two_sessions_that_overlap_are_each_their_own() {
    unprivileged(|| {
        let w = World::local();
        w.repo(&[]);
        w.put("f", "v0");
        let hook = |event: &str, session: &str| {
            let input = json!({"file_path": w.abs("f"), "content": session});
            let event = json!({"hook_event_name": event, "session_id": session, "tool_use_id": session,
                "cwd": w.abs("."), "tool_name": "Write", "tool_input": input});
            w.bare(["hook", "claude"]).stdin(event.to_string()).run().ok()
        };
        let long = held(&w, "long", ":");
        for session in ["first", "the second"] {
            hook("PreToolUse", session);
            w.put("f", session);
        }
        release(&w, "long", long);
        hook("PostToolUse", "first");
        hook("PostToolUse", "the second");
        assert_eq!(w.json(["changes"]).json()["changes"].as_array().unwrap().len(), 2);
        w.run(["undo", "--session=first"]).exits(1).says("changed since");
        for content in ["first", "v0"] {
            w.run(["undo"]).ok();
            assert_eq!(w.text("f"), content);
        }
    });
}

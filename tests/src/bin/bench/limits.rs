//! Inputs that are large in one way, each beside a tenth of itself.

use std::time::Duration;

use hookgate_tests::*;

use crate::measure::*;

const ROUNDS: usize = 3;

/// Makes `parts` directories of 1,000 empty files each.
pub fn make_tree(home: &Home, directory: &str, parts: usize) {
    home.sh(&format!(
        "for part in $(seq {parts}); do mkdir -p {directory}/p$part && (cd {directory}/p$part && seq -f file%g.txt 1000 | xargs touch); done"
    ))
    .ok();
}

/// The median time and the peak memory in KiB, with a new process for each answer.
fn cost(w: &World, line: &str, expected: &str) -> (Duration, u64) {
    let once = |_| {
        let mut rpc = Pipe::to(&w.bare(["rpc"]));
        (rpc.ask(line, expected), memory(rpc.child.id(), "VmHWM"))
    };
    let mut costs: Vec<_> = (0..ROUNDS).map(once).collect();
    costs.sort_unstable();
    costs[ROUNDS / 2]
}

fn rows(w: &World, work: &str, [whole, tenth]: [Value; 2], then: &str, expected: &str) {
    let [(time, peak), (tenth_time, _)] = [whole, tenth].map(|event| cost(w, &judge(".", event, then), expected));
    limit_row(work, time.as_secs_f64(), "s", 1.0);
    row("the same", (time, tenth_time), "a tenth of it", Target::AtMost(12.0));
    memory_row("its peak", peak, 100.0);
}

pub fn large_inputs(w: &mut World) {
    let exec = |command: String| json!({"op": "exec", "command": command});
    let trees = ["../whole", "../tenth"];
    for (tree, parts) in trees.into_iter().zip([100, 10]) {
        ["a", "b", "c"].iter().for_each(|third| make_tree(&w.controller, &format!("{tree}/{third}"), parts));
    }

    let repeated = [100_000, 10_000].map(|times| exec("sudo ".repeat(times) + "true"));
    rows(w, "`sudo` 100,000 times over", repeated, "stop", "shell.limit");
    let removals = trees.map(|tree| exec(format!("find {tree}/a -delete")));
    rows(w, "`find -delete` over 100,000 files", removals, "stop", "\"decision\"");
    let copies = trees.map(|tree| json!({"op": "copy", "from": tree, "to": "../copy"}));
    rows(w, "judging a copy of 300,000 files", copies, "stop", "\"allow\"");

    let rule = |number| format!("[[rule]]\nid = 'r{number}'\npath = '**/kind{number}/*.db'\ndecision = 'deny'\n");
    w.controller.account_policy(&(0..100).map(rule).collect::<String>());
    let deletions = trees.map(|tree| json!({"op": "delete", "path": format!("{tree}/a")}));
    rows(w, "100 path rules over 100,000 files", deletions, "stop", "\"decision\"");

    let hook = "[[hook]]\nid = 'reads'\nevent = 'before-read'\nrun = 'true'\n";
    w.controller.account_policy(hook);
    let searches = trees.map(|tree| json!({"op": "grep", "path": format!("{tree}/a"), "pattern": "absent"}));
    rows(w, "`grep` of 100,000 files with a `before-read` hook", searches, "commit", "\"matches\":[]");
}

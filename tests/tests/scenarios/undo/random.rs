//! Random events, all undone, leave the tree as it was.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::*;

const PATHS: [&str; 9] = ["a", "b", "tracked", "d", "d/a", "d/e", "d/e/b", "link", "new/c"];
/// `{1}` and `{2}` stand for paths. The script only destroys, since undo leaves what an unknown program makes.
const COMMANDS: [&str; 12] = [
    "rm -rf {1}",
    "echo {2} > {1}",
    "echo more >> {1}",
    "mv {1} {2}",
    "cp -r {1} {2}",
    "mkdir -p {1}",
    "ln -sfn nowhere {1}.link",
    "mv {1} {2}; rm -rf {2}",
    "rm -rf {1}; echo again > {1}",
    "~/destroy {1} {2}",
    "git checkout -- tracked",
    "hookgate delete {1}",
];
const OPERATIONS: [&str; 5] = ["delete {1}", "write {1}", "move {1} {2}", "copy {1} {2}", "undo"];

fn check_sequences(w: &World, cases: u32) {
    w.account_policy(AUTONOMOUS);
    w.script("~/destroy", "rm -rf \"$1\"; [ ! -f \"$2\" ] || echo spoilt > \"$2\"");
    let path = || prop::sample::select(&PATHS[..]);
    let events = prop::collection::vec((0..COMMANDS.len() + OPERATIONS.len(), path(), path()), 1..8);
    let config = Config { cases, rng_seed: RngSeed::Fixed(13), failure_persistence: None, max_shrink_iters: 30, ..Config::default() };
    let result = TestRunner::new(config).run(&events, |events| {
        w.sh(&format!("rm -rf {STORE} .git ./*"));
        w.repo(&["tracked", "d/a"]);
        w.sh("mkdir d/e; echo a > a; echo b > d/e/b; echo edited > tracked; chmod 750 d/e a; ln -s a link");
        let before = snapshot(w, ".");
        for (kind, first, second) in events {
            let text = COMMANDS.iter().chain(&OPERATIONS).nth(kind).unwrap().replace("{1}", first).replace("{2}", second);
            if kind < COMMANDS.len() {
                agent_runs(w, &text);
            } else {
                // Many of them fail, as they should.
                w.hookgate(text.split(' ')).stdin(second).run();
            }
        }
        w.run(["undo", "--since", "1h"]).never_says(" alone: ");
        assert_as_before(w, ".", &before);
        Ok(())
    });
    result.unwrap();
}

both!(unprivileged random_events_are_all_undone, |w| check_sequences(w, if w.is_remote() { 4 } else { 40 }));

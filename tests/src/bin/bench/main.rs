//! The benchmark. It prints each figure beside its peer or floor from the same run. `tests/bench` starts it.

mod agents;
mod bulk;
mod gate;
mod jobs;
mod limits;
mod masking;
mod measure;
mod scale;
mod undo;
mod verdicts;
mod watch;

use hookgate_tests::World;

type Group = (&'static str, fn(&mut World));

const GROUPS: [Group; 23] = [
    ("verdicts", verdicts::warm),
    ("commands", verdicts::commands),
    ("distance", verdicts::at_a_distance),
    ("processes", verdicts::whole_processes),
    ("hook", agents::hook),
    ("mcp", agents::mcp),
    ("copy", bulk::copy),
    ("tree", bulk::tree),
    ("jobs", jobs::calls),
    ("job-output", jobs::flood),
    ("grep", bulk::grep),
    ("repository", scale::large_repository),
    ("memory", scale::memory_over_time),
    ("fleet", scale::fleet),
    ("log", scale::long_log),
    ("chain", gate::chain),
    ("gate", gate::transfers),
    ("limits", limits::large_inputs),
    ("undo-hooks", undo::hooks),
    ("undo", undo::keeping),
    ("watch", watch::real_work),
    ("masking", masking::output),
    ("masking-hook", masking::hook),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    let names = GROUPS.map(|(name, _)| name);
    assert!(wanted.iter().all(|name| names.contains(&name.as_str())), "name any of {names:?}, or none for all");
    println!("| Work | hookgate | Beside | Ratio | Target | Met |\n|---|---|---|---|---|---|");
    for (_, group) in GROUPS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name)) {
        let mut world = World::ssh();
        world.enrol("box");
        world.fixture();
        world.controller.fixture();
        world.put("small", "a line of thirty-two characters\n".repeat(128));
        world.run(["list", "."]).ok();
        group(&mut world);
    }
}

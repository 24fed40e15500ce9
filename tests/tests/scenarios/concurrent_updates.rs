//! Calls that change the same stored file at the same moment.

use hookgate_tests::*;

const CALLS: usize = 12;

fn at_once(call: impl Fn(usize) -> Call) -> Vec<Output> {
    let running: Vec<Running> = (0..CALLS).map(|index| call(index).spawn()).collect();
    running.into_iter().map(Running::wait).collect()
}

both!(every_trust_record_is_kept, |w| {
    let ask = |index| {
        let project = format!("~/project-{index}");
        w.put(format!("{project}/.hookgate/policy.toml"), "version = 1\n");
        let mut running = w.hookgate_in(&project, ["trust"]).terminal();
        running.await_dialog();
        running
    };
    let mut asking: Vec<Running> = (0..CALLS).map(ask).collect();
    asking.iter_mut().for_each(|running| running.type_keys("y\n"));
    asking.into_iter().for_each(|running| drop(running.wait().ok()));
    assert_eq!(w.text("~/.local/state/hookgate/trust.json").matches("/project-").count(), CALLS);
    assert!(!w.names("~/.local/state/hookgate").iter().any(|name| name.starts_with('.')));
});

#[test]
fn every_host_and_every_setting_is_kept() {
    let w = World::local();
    let settings = [["--project", "/srv"], ["--preset", "lockdown"], ["--helper", "/bin/helper"]];
    let add = |index: usize| w.bare(["host", "add", &format!("box{}", index / 3)]).args(settings[index % 3]);
    at_once(add).into_iter().for_each(|output| drop(output.ok()));
    let listing = w.bare(["host", "list"]).run().ok().text();
    assert_eq!(listing.matches("project=/srv  preset=lockdown  helper=/bin/helper").count(), CALLS / 3, "{listing}");
    assert_eq!(w.names("~/.config/hookgate"), ["hosts.toml"]);
}

#[test]
fn one_install_does_the_work_and_the_others_find_it_done() {
    let w = World::local();
    for agent in ["pi", "claude", "codex", "gemini", "bharatcode"] {
        for verb in ["install", "uninstall"] {
            let outputs = at_once(|_| w.bare(["--json", verb, agent]));
            let changing = outputs.into_iter().map(Output::ok).filter(|output| output.json()["changes"] != json!([]));
            assert_eq!(changing.count(), 1, "{verb} {agent}");
        }
    }
}

#[test]
fn one_policy_init_makes_the_file() {
    let w = World::local();
    assert_eq!(at_once(|_| w.bare(["policy", "init"])).iter().filter(|output| output.status == 0).count(), 1);
}

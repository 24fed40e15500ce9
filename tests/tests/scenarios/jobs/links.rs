//! Jobs and commands when the link to their host is lost.

use std::time::Duration;

use super::*;

const STEPS: &str = "echo 1; until [ -e go ]; do sleep 0.02; done; seq 2 12; touch finished; exit 3";

fn world_behind_a_relay() -> (World, Relay) {
    let w = World::ssh();
    let relay = Relay::start(&w, "box", Duration::ZERO);
    (w, relay)
}

fn job_named_in(message: &str) -> String {
    message.split_once("as the job ").unwrap_or_else(|| panic!("no job in {message}")).1.split_once(':').unwrap().0.into()
}

fn numbers_to(last: usize) -> String {
    (1..=last).map(|number| format!("{number}\n")).collect()
}

#[test]
fn a_command_outlives_its_link_and_its_keeper_and_the_error_names_its_job() {
    let (w, relay) = world_behind_a_relay();
    let kill_keeper = || w.keepers().into_iter().for_each(|keeper| signal(keeper, Signal::KILL));
    for lose_link in [&(|| relay.cut()) as &dyn Fn(), &kill_keeper] {
        let mut running = w.hookgate(["exec", STEPS]).spawn();
        running.line();
        lose_link();
        let id = job_named_in(&running.wait().exits(255).stderr);
        w.json(["job", "list"]).has("/jobs/0/id", id.as_str()).has("/jobs/0/state", "running");
        w.put("go", "");
        w.run(["job", "wait", &id]).exits(3);
        w.run(["job", "output", &id]).ok().prints(numbers_to(12));
        w.sh("rm go finished");
    }
}

#[test]
fn a_command_that_has_lost_its_link_still_ends_at_its_timeout_and_half_an_input_ends_it_at_once() {
    let (w, relay) = world_behind_a_relay();
    let mut slow = w.hookgate(["--timeout", "2", "exec", "echo 1; sleep 900"]).spawn();
    let mut upload = w.hookgate(["exec", "read line; echo $line; cat; touch complete"]).spawn();
    upload.send("half\n");
    assert_eq!([slow.line(), upload.line()], ["1", "half"]);
    relay.cut();
    let [slow, upload] = [slow, upload].map(|running| job_named_in(&running.wait().exits(255).stderr));
    w.run(["job", "wait", &slow]).exits(124);
    w.run(["job", "wait", &upload]).says("was stopped");
    assert!(!w.exists("complete"));
}

#[test]
fn a_link_that_only_falls_silent_does_not_hold_a_command_up() {
    let (w, relay) = world_behind_a_relay();
    let mut running = w.hookgate(["exec", "echo 1; until [ -e go ]; do sleep 0.02; done; seq 2 3000000; touch finished"]).spawn();
    running.line();
    relay.stall_after(0);
    w.put("go", "");
    eventually("the command has finished", || w.exists("finished"));
    relay.resume();
    let id = job_named_in(&running.wait().exits(255).stderr);
    assert!(w.run(["job", "output", &id]).ok().text() == numbers_to(3_000_000));
}

#[test]
fn a_job_outlives_the_helper_and_its_program() {
    let w = World::ssh();
    let id = start(&w, &[STEPS]);
    w.bare(["host", "disconnect"]).run().ok();
    w.sh("rm -r ~/.cache/hookgate");
    w.put("go", "");
    w.run(["job", "output", &id, "--follow"]).ok().prints(numbers_to(12));
    w.run(["job", "wait", &id]).exits(3);
}

/// Cuts fall on starts, on plain commands and on followers alike. Whatever was said to have started must be whole.
#[test]
fn a_hundred_cuts_at_random_moments_lose_no_job_and_no_byte() {
    let (w, relay) = world_behind_a_relay();
    let mut seed: u64 = 16;
    let mut random = |below: u64| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) % below
    };
    let mut jobs = Vec::new();
    for round in 0..100 {
        let command = format!("touch ran-{round}; for n in 0 1 2 3 4; do seq ${{n}}0001 $((n + 1))0000 | sed 's/^0*//'; sleep 0.01; done");
        let followed = (round % 3 == 0).then(|| start(&w, &[&command]));
        w.run(["job", "list"]).ok();
        let (arguments, latest) = match &followed {
            Some(id) => (vec!["job", "output", id, "--follow"], 40),
            None if round % 3 == 1 => (vec!["--json", "job", "start", &command], 40),
            None => (vec!["--json", "exec", &command], 120),
        };
        let running = w.hookgate(arguments).stdin("").spawn();
        std::thread::sleep(Duration::from_millis(random(latest)));
        relay.cut();
        let output = running.wait();
        if followed.is_some() && output.status == 0 {
            assert!(output.text() == numbers_to(50_000), "round {round} followed {} bytes", output.stdout.len());
        }
        jobs.push((round, followed.or_else(|| output.json()["job"].as_str().map(String::from))));
    }
    let mut collected = 0;
    for (round, id) in jobs {
        let output = id.map(|id| w.run(["job", "output", &id, "--follow"])).filter(|output| output.status == 0);
        assert_eq!(output.is_some(), w.exists(format!("ran-{round}")), "round {round}");
        collected += usize::from(output.is_some());
        assert!(output.is_none_or(|output| output.text() == numbers_to(50_000)), "round {round}");
    }
    assert!(collected > 60, "{collected}");
}

//! Kills, concurrent callers, damage, a full disk and a second filesystem.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::*;
use crate::hostile_disks::rpc_after;

#[test]
fn a_kill_at_any_moment_loses_nothing() {
    unprivileged(|| {
        let w = World::local();
        w.repo(&[]);
        (0..60).for_each(|number| w.put(format!("tree/{}/{number}", number % 5), format!("{number}\n").repeat(500)));
        let before = snapshot(&w, ".");
        let kill_after = |arguments: &[&str], delay: Duration| {
            let running = w.hookgate(arguments).stdin("").spawn();
            std::thread::sleep(delay);
            running.signal(Signal::KILL);
        };
        for arguments in [&["delete", "tree"][..], &["move", "tree/1", "tree/2/moved"], &["move", "tree/0/0", "tree/0/5"]] {
            let began = Instant::now();
            w.run(arguments).ok();
            let whole = began.elapsed();
            w.run(["undo"]).ok();
            for tenth in 1..12 {
                kill_after(arguments, whole * tenth / 10);
                kill_after(&["undo"], whole * (13 - tenth) / 8);
                // It fails if there is nothing left to undo.
                w.run(["undo"]);
                assert_as_before(&w, ".", &before);
            }
        }
    });
}

both!(unprivileged damage_in_the_store_is_named_and_spreads_no_further, |w| {
    w.repo(&[]);
    w.sh("echo first > a; echo second > b; echo third > c");
    let [a, b, _] = ["a", "b", "c"].map(|name| change_of(w.json(["delete", name])));
    w.sh(&format!("cd {STORE}/v1; echo wrong > $(grep -l first objects/*); echo cut > $(ls changes/*-{b}-*)"));
    w.run(["undo", &a]).exits(1).says("damaged");
    w.run(["undo"]).ok();
    assert!(!w.exists("a") && w.text("c") == "third\n");
});

fn done(rpc: &mut Rpc, event: Value) -> Value {
    let mut judgement = rpc.judge(event, "commit").unwrap();
    assert_eq!(judgement["outcome"]["effect"], "applied", "{judgement}");
    judgement["outcome"].take()
}

both!(unprivileged a_store_on_a_small_second_filesystem_copies_and_never_fills_it, |w| {
    w.repo(&[]);
    w.sh("mkdir -p tree/empty ../.local/state/hookgate/undo-store; echo a > tree/a; ln -s a tree/link");
    let before = snapshot(w, ".");
    let Some(mut rpc) = rpc_after(w, &format!("mount -t tmpfs -o size=2m none {STORE}")) else { return };
    rpc.context["agent"] = "test".into();
    done(&mut rpc, json!({"op": "delete", "path": "tree"}));
    done(&mut rpc, json!({"op": "undo"}));
    assert_as_before(w, ".", &before);

    for number in 0..6 {
        w.put("file", number.to_string().repeat(600_000));
        done(&mut rpc, json!({"op": "delete", "path": "file"}));
    }
    let free = done(&mut rpc, json!({"op": "exec", "command": format!("df --output=avail {STORE} | tail -1")}));
    assert!(free["stdout"].as_str().unwrap().trim().parse::<u32>().unwrap() >= 100, "{free}");
    done(&mut rpc, json!({"op": "undo"}));
    assert!(w.text("file").starts_with('5'));

    w.put("big", "x".repeat(3 << 20));
    let question = rpc.judge(json!({"op": "delete", "path": "big"}), "commit").unwrap();
    assert!(question["reason"].as_str().unwrap().contains("too full") && w.exists("big"), "{question}");
});

both!(unprivileged on_a_full_disk_a_yes_really_frees_the_space, |w| {
    w.repo(&[]);
    w.mkdir("~/.local/state/hookgate/undo-store");
    let prelude = format!(
        "mkdir -p disk; mount -t tmpfs -o size=1m none disk; mkdir disk/store disk/data; mount --bind disk/store {STORE}
         cat /dev/zero > disk/data/big 2>/dev/null || true"
    );
    let Some(mut rpc) = rpc_after(w, &prelude) else { return };
    rpc.context["agent"] = "test".into();
    let question = rpc.judge(json!({"op": "delete", "path": "disk/data"}), "commit").unwrap();
    assert_eq!(question["rule"], "undo.cannot-keep");
    rpc.commit(&question, true).unwrap();
    done(&mut rpc, json!({"op": "write", "path": "disk/new", "content": "x".repeat(900_000)}));
});

//! Large copies and searches.

use std::time::Duration;

use hookgate_tests::*;

use crate::measure::*;

pub fn copy(w: &mut World) {
    let _relay = Relay::start(w, "far", Duration::from_millis(20));
    w.controller.sh("head -c 268435456 /dev/urandom >large");
    std::fs::copy(w.controller.path("large"), w.path("large")).unwrap();
    let mut peak = 0;
    for (host, distance, rounds) in [("box", "", 5), ("far", ", 20 ms away", 1)] {
        for (direction, from, to) in [("up", &w.controller, &**w), ("down", &**w, &w.controller)] {
            let spell = |prefix: &str| {
                [(from, "large"), (to, "copy")].map(|(home, name)| {
                    if home.is_remote() { format!("{prefix}{}", home.abs(name)) } else { home.abs(name) }
                })
            };
            let ours = w.bare(["copy"]).args(spell(&format!("ssh://{host}")));
            let theirs = w.on_controller("scp").arg("-F").arg(w.ssh_config()).args(spell(&format!("{host}:")));
            let afresh = |call: &Call| {
                let took = process(call.command(), "", 0);
                to.remove("copy");
                took
            };
            let times = compare(rounds, || afresh(&ours), || afresh(&theirs));
            row(&format!("copy 256 MiB {direction}{distance}"), times, "`scp`", Target::TimesAsFast(1.3));
            peak = peak.max(peak_memory(&ours));
            to.remove("copy");
        }
    }
    let others = w.keepers().into_iter().chain(w.helpers()).map(|pid| memory(pid, "VmHWM"));
    memory_row("largest process during those copies", others.fold(peak, u64::max), 64.0);
}

pub fn tree(w: &mut World) {
    let _relay = Relay::start(w, "far", Duration::from_millis(20));
    for home in [&w.controller, &**w] {
        (0..10_000)
            .for_each(|number| home.put(format!("tree/{}/{number}.txt", number % 100), format!("{number:>999}\n")));
    }
    for (host, distance) in [("box", ""), ("far", ", 20 ms away")] {
        for (direction, from, to) in [("up", &w.controller, &**w), ("down", &**w, &w.controller)] {
            let spell = |prefix: &str, end: &str| {
                [(from, "tree"), (to, "copy")].map(|(home, name)| {
                    format!("{}{}{end}", if home.is_remote() { prefix } else { "" }, home.abs(name))
                })
            };
            let ours = w.bare(["copy"]).args(spell(&format!("ssh://{host}"), ""));
            let shell = format!("ssh -F {}", w.ssh_config().display());
            let theirs = w.on_controller("rsync").args(["-a", "-e", &shell]).args(spell(&format!("{host}:"), "/"));
            let afresh = |call: &Call| {
                let took = process(call.command(), "", 0);
                assert_eq!(to.names("copy/99").len(), 100);
                to.remove("copy");
                took
            };
            let times = compare(5, || afresh(&ours), || afresh(&theirs));
            row(
                &format!("copy 10,000 files of 1 kB {direction}{distance}"),
                times,
                "`rsync -a`",
                Target::TimesAsFast(1.0),
            );
        }
    }
}

pub fn grep(w: &mut World) {
    let text = "let total = items.iter().map(|item| item.price * item.count).sum::<u64>();\n".repeat(100);
    for number in 0..20_000 {
        let rare = if number % 200 == 0 { "// needle_in here\n" } else { "" };
        w.put(format!("code/{}/{number}.rs", number % 200), format!("{text}{rare}"));
    }
    let (_master, options) = control_master(w);
    let ours = w.hookgate(["grep", "needle_\\w+", "code"]);
    assert_eq!(ours.clone().run().ok().text().lines().count(), 100);
    let theirs = w.plain_ssh(options).args(["box", &format!("rg -n 'needle_\\w+' {}", w.abs("code"))]);
    let times = compare(10, || process(ours.command(), "", 0), || process(theirs.command(), "", 0));
    row("remote `grep` of 20,000 files, 150 MB", times, "`ssh rg` by ControlMaster", Target::AtMost(1.5));
}

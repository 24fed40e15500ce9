//! What the gate adds to a transfer. A host policy must be root's, so only root gets these rows.

use std::io::Write;

use hookgate_tests::*;
use sha2::{Digest, Sha256};

use crate::measure::*;

pub fn transfers(w: &mut World) {
    if !is_root() {
        return;
    }
    let policy = w.root.join("policy.toml");
    let gate =
        format!("restrict,command=\"{} gate --host-policy {}\"", binary("hookgate-helper").display(), policy.display());
    let gated = w.add_host("gated", SshdBuilder::default().key_options(gate));
    gated.repo(&["README.md"]);
    let project = gated.abs(".");
    w.put(
        &policy,
        format!("version = 1\nproject = '{project}'\n[gate]\ntransfers = true\n[confine]\nwrite = ['{project}']\n"),
    );
    w.controller.sh("mkdir large; head -c 256M /dev/urandom > large/file");
    (0..5000).for_each(|number| {
        w.controller.put(format!("small-files/{}/{number}", number % 50), format!("{number:>999}\n"))
    });
    let config = w.ssh_config().display().to_string();
    for (source, what) in [("large", "one file of 256 MiB"), ("small-files", "5,000 files of 1 kB")] {
        for (program, options) in [("scp", ["-qrF", &config]), ("rsync", ["-ae", &format!("ssh -F {config}")])] {
            let copy = |from: &str, to: &str| {
                process(w.on_controller(program).args(options).args([from, to]).command(), "", 0)
            };
            let up = |host: &str, home: &Home| {
                home.sh("rm -rf copy");
                copy(source, &format!("{host}:{}", home.abs("copy")))
            };
            let down = |host: &str, home: &Home| {
                w.controller.sh("rm -rf back");
                copy(&format!("{host}:{}", home.abs("copy")), "back")
            };
            for (direction, run) in [("up", &up as &dyn Fn(&str, &Home) -> _), ("down", &down)] {
                let times = compare(3, || run("gated", &gated), || run("box", w));
                row(
                    &format!("`{program}` {direction} through the gate, {what}"),
                    times,
                    "without it",
                    Target::AtMost(1.5),
                );
            }
        }
    }
}

pub fn chain(w: &mut World) {
    let log = w.path("~/.local/state/hookgate/audit.jsonl");
    let first = std::fs::read_to_string(&log).unwrap();
    let (start, mut chain) = (first.split_once(",\"seq\":").unwrap().0, String::new());
    let mut file = std::io::BufWriter::new(std::fs::File::create(&log).unwrap());
    for seq in 1..=1_000_000 {
        let covered = format!("{start},\"seq\":{seq}");
        chain = Sha256::digest(chain + &covered).iter().take(16).map(|byte| format!("{byte:02x}")).collect();
        writeln!(file, "{covered},\"chain\":\"{chain}\"}}").unwrap();
    }
    file.flush().unwrap();
    w.run(["log", "--verify"]).ok().says("1000000 records");
    let others = w.keepers().into_iter().chain(w.helpers()).map(|pid| memory(pid, "VmHWM"));
    let peak = others.fold(peak_memory(&w.hookgate(["log", "--verify"])), u64::max);
    memory_row("largest process, `log --verify` of 1,000,000 records", peak, 32.0);
}

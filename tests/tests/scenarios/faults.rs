//! Each fault, in each phase of each operation: the call returns, tells the truth, and leaves nothing behind.

use std::time::Duration;

use hookgate_tests::*;
use rustix::process::Signal;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    CutLink,
    FreezeSshd,
    KillHelper,
    KillKeeper,
    KillCaller,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    BeforeHook,
    Dialog,
    /// Some of the bytes have crossed.
    Streaming,
    AfterHook,
}

const OLD: &[u8] = b"old\n";
const OPERATIONS: [&str; 7] = ["write", "edit", "delete", "move", "upload", "download", "exec"];

/// Each hook notes that it ran, and waits for as long as its `hold` file exists.
const POLICY: &str = r#"
[[hook]]
id = "before"
event = "before-tool"
run = 'touch ~/before.ran; while [ -e ~/before.hold ]; do sleep 0.01; done; cat ~/answer'
[[hook]]
id = "after"
event = "after-tool"
run = 'echo ran >>~/after.ran; while [ -e ~/after.hold ]; do sleep 0.01; done'
"#;

struct Trial<'a> {
    w: &'a World,
    relay: &'a Relay,
    operation: &'a str,
    large: &'a [u8],
}

impl Trial<'_> {
    fn reset(&self) {
        self.w.sh("rm -f ./* ~/*.ran ~/*.hold; : >~/answer");
        self.w.controller.sh("rm -f ./*");
        let (here, there) = if self.operation == "download" { (OLD, self.large) } else { (self.large, OLD) };
        self.w.controller.put("file", here);
        self.w.put("file", there);
    }

    fn call(&self) -> Call {
        let (here, call) = (self.w.controller.uri("file"), self.w.hookgate(["--json"]));
        match self.operation {
            "write" => call.args(["write", "file"]).stdin(self.large),
            "edit" => call.args(["edit", "file", "--old", "old", "--new", "new"]),
            "delete" => call.args(["delete", "file"]),
            "move" => call.args(["move", "file", "moved"]),
            "upload" => call.args(["move", &here, "file"]),
            "download" => call.args(["move", "file", &here]),
            _ => call.args(["exec", "echo new >>file"]).stdin(""),
        }
    }

    /// The effect as the disks show it. Anything but wholly old or wholly new fails.
    fn effect(&self) -> &'static str {
        let content = |home: &Home, name: &str| home.exists(name).then(|| home.bytes(name));
        let (here, there, moved) =
            (content(&self.w.controller, "file"), content(self.w, "file"), content(self.w, "moved"));
        let is = |found: &Option<Vec<u8>>, expected: &[u8]| found.as_deref() == Some(expected);
        let (source, destination) = if self.operation == "download" { (&there, &here) } else { (&here, &there) };
        match self.operation {
            _ if is(destination, OLD) && is(source, self.large) && moved.is_none() => "not-applied",
            "write" if is(&there, self.large) => "applied",
            "edit" if is(&there, b"new\n") => "applied",
            "delete" if there.is_none() => "applied",
            "move" if there.is_none() && is(&moved, OLD) => "applied",
            "exec" if is(&there, b"old\nnew\n") => "applied",
            "upload" | "download" if is(destination, self.large) && source.is_none() => "applied",
            "upload" | "download" if is(destination, self.large) && is(source, self.large) => "copied",
            operation => panic!("{operation} left the files damaged"),
        }
    }

    fn reach(&self, phase: Phase) -> Running {
        let w = self.w;
        // A hook would have the content sent whole, and not as a stream.
        w.account_policy(if phase == Phase::Streaming { "" } else { POLICY });
        match phase {
            Phase::BeforeHook => w.put("~/before.hold", ""),
            Phase::Dialog => w.put("~/answer", r#"{"decision": "ask", "reason": "Really?"}"#),
            Phase::Streaming => self.relay.stall_after(self.large.len() / 2),
            Phase::AfterHook => w.put("~/after.hold", ""),
        }
        let mut caller = self.call().terminal();
        match phase {
            Phase::BeforeHook => eventually("the before-hook runs", || w.exists("~/before.ran")),
            Phase::Dialog => drop(caller.await_dialog()),
            Phase::Streaming => eventually("the link stalls", || self.relay.is_stalled()),
            Phase::AfterHook => eventually("the after-hook runs", || w.exists("~/after.ran")),
        }
        caller
    }

    fn run(&self, phase: Phase, fault: Fault) {
        let w = self.w;
        self.reset();
        let mut caller = self.reach(phase);
        let (helpers, processes) = (w.helpers(), w.sshd().descendants());
        let session = &processes[..processes.iter().position(|pid| helpers.contains(pid)).unwrap()];
        match fault {
            Fault::CutLink => self.relay.cut(),
            Fault::FreezeSshd => session.iter().for_each(|&pid| signal(pid, Signal::STOP)),
            Fault::KillHelper => helpers.iter().for_each(|&pid| signal(pid, Signal::KILL)),
            Fault::KillKeeper => w.keepers().into_iter().for_each(|pid| signal(pid, Signal::KILL)),
            Fault::KillCaller => caller.signal(Signal::KILL),
        }
        self.relay.resume();
        if phase == Phase::Dialog && fault != Fault::KillCaller {
            caller.type_keys("y\n");
        }
        // The verdict on a transfer changes nothing, so it is sought again, and that meets the hook again.
        if phase == Phase::BeforeHook && self.operation.ends_with("load") {
            w.remove("~/before.hold");
        }
        let output = caller.wait();
        let label = format!("{fault:?} at {phase:?}: {output:?}");
        w.bare(["doctor", "box"]).run().ok();

        session.iter().for_each(|&pid| signal(pid, Signal::CONT));
        w.sh("rm -f ~/*.hold");
        w.bare(["host", "disconnect"]).run().ok();
        eventually("no process is left", || {
            !processes.iter().any(|&pid| is_running(pid)) && w.sshd().descendants().is_empty()
        });
        let effect = self.effect();
        if fault != Fault::KillCaller {
            let reported = output.json()["effect"].as_str().unwrap().to_owned();
            assert!(reported == "unknown" || reported == effect, "the disk shows {effect} after {label}");
            assert_eq!(output.status == 0, reported == "applied", "{label}");
        }
        assert!(!w.exists("~/after.ran") || w.text("~/after.ran") == "ran\n", "the change was repeated after {label}");

        // What a killed process had staged is cleared away by the next change.
        w.put("~/answer", "");
        w.write("file", "").applied();
        w.bare(["write", "file"]).stdin("").run().ok();
        for home in [w, &w.controller] {
            assert!(
                home.names(".").iter().all(|name| ["file", "moved"].contains(&name.as_str())),
                "{:?} after {label}",
                home.names(".")
            );
        }
    }
}

fn survives(fault: Fault) {
    let patience =
        format!("ServerAliveInterval 1\nServerAliveCountMax {}", if fault == Fault::FreezeSshd { 2 } else { 50 });
    let w = World::ssh_with(SshdBuilder::default().client_config(patience));
    let relay = Relay::start(&w, "box", Duration::ZERO);
    w.controller.account_policy("[[rule]]\nid = 'ours'\npath = '~/proj/*'\ndecision = 'allow'");
    w.bare(["doctor", "box"]).run().ok();
    let large: Vec<u8> = (0..3_000_000u32).map(|index| (index % 251) as u8).collect();
    for (number, operation) in OPERATIONS.into_iter().enumerate() {
        let streams = matches!(operation, "write" | "upload" | "download");
        for (index, phase) in
            [Phase::BeforeHook, Phase::Dialog, Phase::Streaming, Phase::AfterHook].into_iter().enumerate()
        {
            // Each freeze costs seconds, so by default only every third is tried.
            let is_spared = fault == Fault::FreezeSshd
                && (number + index) % 3 != 0
                && std::env::var_os("HOOKGATE_TEST_ALL").is_none();
            if (streams || phase != Phase::Streaming) && !is_spared {
                Trial { w: &w, relay: &relay, operation, large: &large }.run(phase, fault);
            }
        }
    }
}

#[test]
fn a_cut_link() {
    survives(Fault::CutLink);
}

#[test]
fn a_frozen_sshd() {
    survives(Fault::FreezeSshd);
}

#[test]
fn a_killed_helper() {
    survives(Fault::KillHelper);
}

#[test]
fn a_killed_keeper() {
    survives(Fault::KillKeeper);
}

#[test]
fn a_killed_caller() {
    survives(Fault::KillCaller);
}

#[test]
fn after_a_timeout_on_a_frozen_link_the_next_call_reconnects() {
    let w = World::ssh();
    w.run(["exec", "true"]).ok();
    let frozen = w.sshd().descendants();
    frozen.iter().for_each(|&pid| signal(pid, Signal::STOP));
    w.json(["--timeout", "2", "exec", "echo once >>count"]).exits(124).has("/effect", "unknown");
    w.run(["exec", "true"]).ok();
    frozen.iter().for_each(|&pid| signal(pid, Signal::CONT));
    eventually("the old session ends", || !frozen.iter().any(|&pid| is_running(pid)));
    assert!(!w.exists("count") || w.text("count") == "once\n");
}

#[test]
fn a_dead_host_is_never_an_allow_for_a_change() {
    let mut w = World::ssh();
    w.enrol("box");
    w.repo(&["src/main.c"]);
    w.put("build/out", "x");
    let check = |w: &World, command: &str| w.bare(["--json", "check", "exec", command]).run();
    check(&w, "ssh box 'rm -r proj/build'").allows();
    w.hosts[0].stop();
    check(&w, "ssh box 'rm -r proj/build'").asks().says("cannot reach box");
    check(&w, "ssh box 'ls proj'").allows().says("cannot reach box");
    w.check(["delete", "build"]).exits(5);
    w.hosts[0].restart();
    check(&w, "ssh box 'rm -r proj/build'").allows();
}

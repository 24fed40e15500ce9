//! Running a command: streams, status, and the end of its process group.

use hookgate_tests::*;
use rustix::process::{Pid, Signal, kill_process};

/// Starts a child that ignores SIGTERM, and prints its id.
const STUBBORN: &str = "(trap '' TERM; exec sleep 900) & echo $!; wait";

fn assert_ends(pid: &str) {
    eventually("the child has ended", || !is_running(pid.trim().parse().unwrap()));
}

both!(streams_and_status_are_the_commands_own, |w| {
    assert_eq!(w.run(["exec", "echo note >&2; echo 42"]).ok().prints("42\n").stderr, "note\n");
    w.run(["exec", "false"]).exits(1).prints("");
    w.run(["exec", "exit 4"]).exits(4);
    w.run(["exec", "kill -9 $$"]).exits(137);
    w.run(["exec", "no-such-program"]).exits(127);
    w.json(["exec", "echo out; echo err >&2; exit 3"])
        .exits(3)
        .has("/status", 3)
        .has("/stdout", "out\n")
        .has("/stderr", "err\n");
    let bytes: Vec<u8> = (0..3_000_000_u32).map(|at| (at % 251) as u8).collect();
    w.hookgate(["exec", "cat"]).stdin(&bytes).run().ok().prints(&bytes);
    w.hookgate(["exec", "head -c 2"]).stdin(&bytes).run().ok().prints([0, 1]);
});

both!(the_text_that_was_judged_is_the_text_that_runs, |w| {
    for reserved in ['\u{fdd0}', '\u{fdd4}', '\u{10ff80}', '\u{10ffff}'] {
        w.run(["exec", &format!("echo 'a{reserved}b'")]).ok().prints(format!("a{reserved}b\n"));
        w.run(["exec", &format!("touch unknown number; echo {reserved} made")]).ok().prints(format!("{reserved} made\n"));
        assert!(!w.exists("made"));
    }
});

both!(output_arrives_while_the_command_runs, |w| {
    let mut running = w.hookgate(["exec", "echo ready; read -r line; echo got $line"]).spawn();
    assert_eq!(running.line(), "ready");
    running.send("it\n");
    assert_eq!(running.line(), "got it");
    running.wait().ok();
});

both!(a_command_that_is_not_cleared_does_not_run, |w| {
    w.repo(&["src/a"]);
    w.run(["exec", "touch ran; rm -r src"]).exits(125).says("tracked by Git");
    w.hookgate(["exec", "touch ran; rm -r src"]).answer("n").exits(125);
    w.check(["exec", "touch ran"]).allows();
    assert!(!w.exists("ran"));
    w.hookgate(["exec", "rm -r src"]).answer("y").ok();
    assert!(!w.exists("src"));
});

both!(the_working_directory_is_the_targets, |w| {
    w.mkdir("~/shop");
    let shop = if w.is_remote() { "ssh://box/~/shop".into() } else { w.abs("~/shop") };
    w.bare(["-C", &shop, "exec", "pwd"]).run().ok().prints(w.abs("~/shop") + "\n");
    w.hookgate_in("/no/such/dir", ["exec", "touch ~/ran"]).run().exits(125).says("/no/such/dir");
    assert!(!w.exists("~/ran"));
});

both!(a_timeout_ends_the_whole_group, |w| {
    w.run(["exec", "true"]).ok();
    assert_ends(&w.run(["--timeout", "2", "exec", STUBBORN]).exits(124).text());
    // `timeout` moves to a process group of its own.
    assert_ends(&w.run(["--timeout", "2", "exec", "timeout 900 sleep 900 & echo $!; wait"]).exits(124).text());
});

both!(the_group_ends_with_its_caller, |w| {
    for signal in [Signal::KILL, Signal::INT] {
        let mut running = w.hookgate(["exec", STUBBORN]).spawn();
        let child = running.line();
        running.signal(signal);
        assert_ends(&child);
    }
});

both!(a_cancelled_command_ends_and_its_effect_is_unknown, |w| {
    let mut rpc = w.rpc();
    let event = json!({"op": "exec", "command": "sleep 900 & echo $! > pid; wait"});
    let id = rpc.send("judge", json!({"event": event, "context": rpc.context, "then": "commit"}));
    eventually("the command runs", || w.exists("pid") && w.text("pid").ends_with('\n'));
    rpc.notify("cancel", json!({"id": id}));
    assert_eq!(rpc.reply(id).unwrap_err()["data"]["effect"], "unknown");
    assert_ends(&w.text("pid"));
});

both!(a_background_child_neither_holds_up_the_return_nor_dies, |w| {
    let command = "(until [ -e go ]; do sleep 0.05; done; echo late; touch survived; exec sleep 900) & echo $!";
    let child = w.run(["exec", command]).ok().text();
    w.put("go", "");
    eventually("the child has printed", || w.exists("survived"));
    kill_process(Pid::from_raw(child.trim().parse().unwrap()).unwrap(), Signal::KILL).unwrap();
});

both!(long_commands_run_and_long_output_is_cut_in_the_middle, |w| {
    let mut rpc = w.rpc();
    let mut run = |command: String| rpc.judge(json!({"op": "exec", "command": command}), "commit");
    assert_eq!(run(format!("echo '{}' | wc -c", "x".repeat(300_000))).unwrap()["outcome"]["stdout"], "300001\n");
    let outcome = run("seq 500000".into()).unwrap()["outcome"].take();
    let text = outcome["stdout"].as_str().unwrap();
    assert!(
        outcome["truncated"] == true && text.len() < 1_100_000 && text.starts_with("1\n") && text.ends_with("500000\n")
    );
    assert!(run("#".repeat((1 << 20) + 1)).unwrap_err()["message"].as_str().unwrap().contains("1 MiB"));
});

both!(a_command_has_no_terminal_to_wait_at, |w| {
    let asking = "if read -r answer </dev/tty; then echo read; else echo none; fi";
    w.hookgate(["exec", asking]).terminal().wait().ok().prints("none\n");
});

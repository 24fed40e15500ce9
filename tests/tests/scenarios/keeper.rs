//! One connection for many callers, reachable by nobody else.

use std::os::unix::fs::FileTypeExt;
use std::sync::atomic::{AtomicBool, Ordering};

use hookgate_tests::*;
use rustix::process::Signal;

fn logins(w: &World) -> usize {
    w.sshd().log().matches("Accepted publickey").count()
}

#[test]
fn sixty_four_callers_share_one_connection_and_one_session() {
    let w = World::ssh_with(SshdBuilder::default().config("MaxSessions 1"));
    let callers: Vec<Running> =
        (0..64).map(|n| w.hookgate(["write", &format!("file{n}")]).stdin(n.to_string()).spawn()).collect();
    callers.into_iter().for_each(|caller| drop(caller.wait().ok()));
    assert!((0..64).all(|n| w.text(format!("file{n}")) == n.to_string()));
    assert_eq!((logins(&w), w.keepers().len(), w.helpers().len()), (1, 1, 1));

    w.bare(["--json", "host", "disconnect"]).run().ok().has("/disconnected", true);
    eventually("everything ends", || w.keepers().is_empty() && w.sshd().descendants().is_empty());
    w.bare(["--json", "host", "disconnect"]).run().ok().has("/disconnected", false);
}

#[test]
fn a_slow_hook_and_a_stalled_copy_hold_up_no_other_verdict() {
    let w = World::ssh();
    w.account_policy("[[hook]]\nid = 'slow'\nevent = 'before-delete'\ntimeout = 60\nrun = 'touch ~/began; while [ -e ~/began ]; do sleep 0.02; done'");
    w.put("large", vec![7; 40 << 20]);
    w.put("small", "x");
    let deleting = w.hookgate(["delete", "small"]).spawn();
    let mut unread = w.hookgate(["read", "large"]).command().stdout(std::process::Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(unread.stdout.as_mut().unwrap(), &mut [0; 1]).unwrap();
    eventually("the hook runs", || w.exists("~/began"));
    w.run(["read", "small"]).ok().prints("x");
    w.remove("~/began");
    deleting.wait().ok();
    assert_eq!(unread.wait_with_output().unwrap().stdout.len(), (40 << 20) - 1);
    assert_eq!(logins(&w), 1);
}

/// Runs `scenario` while the keeper is stopped, then lets it wake and end.
fn with_frozen_keeper(w: &World, scenario: impl FnOnce()) {
    let frozen = w.keepers();
    frozen.iter().for_each(|&pid| signal(pid, Signal::STOP));
    let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(scenario));
    frozen.iter().for_each(|&pid| signal(pid, Signal::CONT));
    result.unwrap();
    eventually("the old keeper ends", || !frozen.iter().any(|&pid| is_running(pid)));
}

#[test]
fn a_frozen_keeper_is_replaced() {
    let w = World::ssh();
    w.run(["list", "."]).ok();
    with_frozen_keeper(&w, || drop(w.write("file", "new").applied()));
    assert_eq!((w.text("file").as_str(), w.keepers().len()), ("new", 1));
    with_frozen_keeper(&w, || {
        w.bare(["--json", "host", "disconnect"]).run().ok().has("/disconnected", true).says("does not answer");
    });
}

#[test]
fn a_keeper_that_freezes_under_a_call_fails_it_for_good() {
    let w = World::ssh();
    let (mut rpc, write) = (w.rpc(), |content| json!({"op": "write", "path": "file", "content": content}));
    rpc.judge(write("old"), "commit").unwrap();
    with_frozen_keeper(&w, || {
        let failure = rpc.judge(write("late"), "commit").unwrap_err();
        assert_eq!((&failure["data"]["code"], &failure["data"]["effect"]), (&json!("link-lost"), &json!("unknown")));
        rpc.judge(write("newer"), "commit").unwrap();
    });
    assert_eq!(w.text("file"), "newer");
}

#[test]
fn a_silent_command_is_not_taken_for_a_frozen_keeper() {
    World::ssh().run(["exec", "sleep 6; echo done"]).ok().prints("done\n");
}

#[test]
fn the_keeper_holds_none_of_its_callers_pipes() {
    let w = World::ssh();
    let script = format!("'{}' list ssh://box/~/ 7>&1 | cat", binary("hookgate").display());
    w.on_controller("sh").args(["-c", &script]).run().ok().says("proj/");
    assert_eq!(w.keepers().len(), 1);
}

#[test]
fn a_very_long_home_still_gets_a_socket() {
    let w = World::ssh();
    let call = |args: &[&str]| w.bare(args).env("HOME", w.root.join("long".repeat(50))).run().ok();
    call(&["list", "ssh://box/~/"]);
    call(&["list", "ssh://box/~/"]);
    call(&["--json", "host", "disconnect"]).has("/disconnected", true);
    assert_eq!(logins(&w), 1);
}

#[test]
fn another_user_cannot_use_the_socket() {
    let w = World::ssh();
    w.run(["list", "."]).ok();
    let directory = "~/.local/state/hookgate/run";
    let socket = w.controller.path(directory).join(&w.controller.names(directory)[0]);
    assert!(socket.metadata().unwrap().file_type().is_socket());
    assert_eq!(w.controller.mode(directory), 0o700);
    if !is_root() {
        return eprintln!("skipped in part: only root can become another user");
    }
    // Even with every permission opened up, the keeper looks at who is calling.
    Call::new("chmod").args(["-R", "a+rwX"]).arg(&w.root).run().ok();
    let script = r#"$s = IO::Socket::UNIX->new(shift) or die $!; $SIG{PIPE} = "IGNORE"; print $s qq("Stop"\n); <$s>"#;
    let stop_as = |uid: &str| {
        Call::new("setpriv").args(["--reuid", uid, "perl", "-MIO::Socket::UNIX", "-e", script]).arg(&socket).run().ok()
    };
    stop_as("65534");
    assert_eq!(w.keepers().len(), 1);
    stop_as("0");
    eventually("its own user has stopped it", || w.keepers().is_empty());
}

both!(a_swapped_symlink_never_leads_outside, |w| {
    w.repo(&["keep"]);
    w.put("~/outside/victim", "safe");
    w.mkdir("real");
    w.symlink("link", w.path("~/outside"));
    let (mut rpc, done) = (w.rpc(), AtomicBool::new(false));
    let applied = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                let (at, exchange) = (rustix::fs::CWD, rustix::fs::RenameFlags::EXCHANGE);
                rustix::fs::renameat_with(at, w.path("real"), at, w.path("link"), exchange).unwrap();
                std::thread::yield_now();
            }
        });
        let events = [
            json!({"op": "write", "path": "real/victim", "content": "hit"}),
            json!({"op": "delete", "path": "real/victim"}),
        ];
        let results = events.iter().cycle().take(1000).map(|event| rpc.judge(event.clone(), "commit"));
        let applied = results.flatten().filter(|result| result["outcome"]["effect"] == "applied").count();
        done.store(true, Ordering::Relaxed);
        applied
    });
    assert_eq!((w.names("~/outside"), w.text("~/outside/victim")), (vec!["victim".to_owned()], "safe".to_owned()));
    assert!(applied > 0, "the allowed twin never happened");
});

#[test]
fn a_configuration_that_is_edited_while_ssh_reads_it_is_read_again() {
    let w = World::ssh();
    let (config, edited) = (w.ssh_config(), w.root.join("edited"));
    let original = std::fs::read_to_string(&config).unwrap();
    w.put(&edited, format!("ConnectTimeout 77\n{original}"));
    let edit = format!("mv {} {}; sleep 0.1", edited.display(), config.display());
    w.put(&config, format!("{original}Match exec \"{edit}\"\n"));
    w.run(["list", "."]).ok();
    w.run(["list", "."]).ok();
    assert_eq!(logins(&w), 2);
}

#[test]
fn a_configuration_that_hangs_ends_with_the_deadline() {
    let w = World::ssh();
    w.enrol("box");
    w.put(w.ssh_config(), format!("Match exec \"while [ -e {} ]; do sleep 0.1; done\"\n", w.ssh_config().display()));
    w.bare(["--json", "--timeout", "0.5", "list", "ssh://other@box/~/"]).run().exits(5).says("Match exec");
}

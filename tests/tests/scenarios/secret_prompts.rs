//! A secret is never shown, and the terminal is left as it was found.

use hookgate_tests::*;
use rustix::process::Signal;

const PROMPT: &str = "client_key': ";

fn with_locked_key() -> World {
    let w = World::ssh();
    w.put("greeting", "hello\n");
    Call::new("ssh-keygen").args(["-q", "-p", "-P", "", "-N", "open sesame", "-f"]).arg(w.client_key()).run().ok();
    w
}

/// The script is given hookgate as `$0` and the file's place as `$1`.
fn shell(w: &World, script: &str) -> Running {
    w.on_controller("bash").args(["-c", script]).arg(binary("hookgate")).arg(w.place("greeting")).terminal()
}

#[test]
fn echo_stays_off_after_the_prompt_was_suspended() {
    let w = with_locked_key();
    let mut running = shell(&w, r#"tty >terminal; exec "$0" read "$1""#);
    running.await_screen(PROMPT);
    let stty = |setting| Call::new("stty").args(["-F", w.controller.text("terminal").trim(), setting]).run().ok();
    running.signal(Signal::STOP);
    stty("echo");
    running.signal(Signal::CONT);
    eventually("echo is off again", || stty("-a").text().contains(" -echo "));
    running.type_keys("open sesame\n");
    running.wait().ok().prints("hello\n").never_says("sesame");
}

#[test]
fn an_interrupted_prompt_restores_the_terminal() {
    for key in ["\u{3}", "\u{1c}"] {
        let w = with_locked_key();
        let mut running = shell(&w, r#"ulimit -c 0; trap : INT QUIT; "$0" read "$1"; stty -a"#);
        running.await_screen(PROMPT);
        running.type_keys(&format!("open ses{key}"));
        running.wait().says(" echo ").says(" -echonl ").never_says("open ses");
    }
}

#[test]
fn a_password_in_a_hosts_name_is_not_repeated() {
    let w = World::local();
    for command in ["host add", "host remove", "doctor", "--json doctor", "log"] {
        let refused = w.bare(command.split(' ')).arg("me:swordfish@box").run();
        refused.exits(2).says("holds a password").never_says("swordfish");
    }
    for place in ["ssh://me:swordfish@box/a", "ssh://me:swordfish#1@box/a", "sftp://me:swordfish@box/a"] {
        w.bare(["read", place]).run().exits(2).never_says("swordfish");
    }
}

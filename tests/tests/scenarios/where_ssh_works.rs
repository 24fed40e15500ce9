//! Set-ups in which plain `ssh` gets in by a way that is not the usual one, or ends up somewhere else.

use std::fs;

use hookgate_tests::*;

use crate::agent_events::{command, send};
use crate::connecting::{agent_with, attempt, authorize, configure, connects, new_key, with_password};

const FALLBACK: &str = "using the system's ssh";

fn with_own_key(w: &World, lines: &str) {
    configure(w, &format!("{lines}\nIdentityFile {}", w.client_key().display()));
}

fn connections(w: &World) -> usize {
    w.sshd().log().matches("Connection from").count()
}

#[test]
fn an_open_control_master_is_the_way_in() {
    let w = World::ssh();
    let socket = w.root.join("master");
    with_own_key(&w, &format!("ControlMaster auto\nControlPath {}", socket.display()));
    attempt(&w, "box").arg("-v").run().ok().never_says(FALLBACK);
    let _master = w.plain_ssh(["-MN", "box"]).spawn();
    eventually("the master listens", || socket.exists());
    authorize(&w, "");
    let before = connections(&w);
    connects(&w, "box");
    w.write("new", "content").applied();
    assert_eq!((w.text("new").as_str(), connections(&w)), ("content", before));
}

#[test]
fn the_system_ssh_takes_over_for_an_algorithm_or_an_option() {
    let w = World::ssh_with(SshdBuilder::default().config("KexAlgorithms sntrup761x25519-sha512@openssh.com"));
    attempt(&w, "box").arg("-v").run().ok().prints("hello\n").says(FALLBACK);
    w.write("new", "content").applied();

    let w = World::ssh();
    let (known, revoked) = (w.root.join("elsewhere"), w.root.join("revoked"));
    fs::rename(w.known_hosts(), &known).unwrap();
    with_own_key(&w, &format!("KnownHostsCommand /bin/cat {}", known.display()));
    connects(&w, "box");
    fs::rename(known, w.known_hosts()).unwrap();
    with_own_key(&w, &format!("RevokedHostKeys {}", revoked.display()));
    let revoke = |key: std::path::PathBuf| Call::new("ssh-keygen").arg("-kf").arg(&revoked).arg(key).run().ok();
    revoke(w.client_key().with_extension("pub"));
    connects(&w, "box");
    revoke(w.sshd().dir.join("host_ed25519.pub"));
    attempt(&w, "box").run().exits(5).says("revoked");
}

#[test]
fn a_host_whose_key_has_changed_is_not_tried_with_the_system_ssh() {
    let w = World::ssh();
    let key = new_key(&w, "old", "rsa", "open sesame");
    Call::new("ssh-keygen").args(["-qp", "-P", "open sesame", "-N", "open sesame", "-m", "PEM", "-f", &key]).run().ok();
    configure(&w, &format!("IdentityFile {key}"));
    let stranger = keygen(&w.root.join("stranger"), "ed25519", "");
    fs::write(w.known_hosts(), format!("[127.0.0.1]:{} {stranger}\n", w.sshd().port)).unwrap();
    let before = connections(&w);
    attempt(&w, "box").arg("-v").terminal().wait().exits(5).says("has changed").never_says(FALLBACK);
    assert_eq!(connections(&w), before + 1);
}

#[test]
fn an_encrypted_key_in_an_older_format_is_unlocked() {
    let w = World::ssh();
    w.cache_helper();
    for (kind, format) in [("rsa", "PEM"), ("ecdsa", "PEM"), ("ecdsa", "PKCS8")] {
        let key = new_key(&w, &format!("{kind}-{format}"), kind, "");
        Call::new("ssh-keygen").args(["-qp", "-N", "open sesame", "-m", format, "-f", &key]).run().ok();
        configure(&w, &format!("IdentityFile {key}"));
        attempt(&w, "box").run().exits(5).says("needs its passphrase");
        let mut reading = attempt(&w, "box").terminal();
        reading.await_screen("passphrase");
        reading.type_keys("open sesame\n");
        reading.wait().ok().prints("hello\n").never_says("sesame");
    }
}

#[test]
fn a_key_that_the_agent_binds_to_its_host_logs_in() {
    let w = World::ssh();
    let (key, names) = (new_key(&w, "bound", "ed25519", ""), w.root.join("names"));
    fs::write(&names, format!("box {}\n", w.sshd().host_keys[0])).unwrap();
    let agent = agent_with(&w, &["-H", names.to_str().unwrap(), "-h", "box", &key]);
    configure(&w, &format!("IdentityAgent {}", agent.socket));
    connects(&w, "box");
}

#[test]
fn a_server_that_asks_for_nothing_lets_us_in_after_a_key_has_failed() {
    let w = with_password("-oPasswordAuthentication=yes -oPermitEmptyPasswords=yes");
    authorize(&w, "");
    attempt(&w, "box").run().exits(5);
    fs::write(w.root.join("shadow"), format!("{}::19000:0:99999:7:::\n", user())).unwrap();
    attempt(&w, "box").arg("-v").run().ok().prints("hello\n").never_says(FALLBACK);
}

#[test]
fn a_remote_command_that_may_lead_elsewhere_is_refused() {
    let w = World::ssh();
    w.fixture();
    with_own_key(&w, "RemoteCommand ssh -t inner");
    for transport in ["built-in", "system"] {
        w.bare(["host", "add", "box", "--transport", transport]).run();
        w.run(["delete", "build"]).exits(5).says("ssh -t inner").says("ProxyJump box");
    }
    assert!(w.exists("build"));
    with_own_key(&w, "RemoteCommand cd proj && tmux new -As main");
    w.json(["delete", "build"]).applied();
}

#[test]
fn a_hook_does_not_repeat_a_refused_login_but_a_person_does() {
    let w = World::ssh();
    w.enrol("box");
    w.fixture();
    authorize(&w, "");
    let event = json!({"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "ssh box rm -r proj/build"}});
    let hook = || w.bare(["hook", "claude"]).stdin(event.to_string()).run().ok();
    let before = connections(&w);
    hook().says("refused the login");
    (0..5).for_each(|_| drop(hook().says("refused the login").says("hookgate doctor box")));
    assert_eq!(connections(&w), before + 1);
    w.run(["list", "."]).exits(5).never_says("try again");
    assert_eq!(connections(&w), before + 2);
    authorize(&w, &fs::read_to_string(w.client_key().with_extension("pub")).unwrap());
    w.run(["list", "."]).ok();
    hook().prints("");
}

#[test]
fn the_pause_covers_a_jump_host_and_a_quiet_ssh_and_ends_with_a_mended_key() {
    let w = World::ssh();
    let shared = format!("HostName 127.0.0.1\nPort {}\nUserKnownHostsFile {}", w.sshd().port, w.known_hosts().display());
    let hosts = "Host one two\nProxyJump box\nHost quiet\nLogLevel QUIET\nUser nobody\nKnownHostsCommand /bin/true";
    with_own_key(&w, &format!("{hosts}\nHost *\n{shared}"));
    ["one", "two", "quiet"].iter().for_each(|host| w.enrol(host));
    let hook = |host: &str| send(&w, "claude", &command(&w, "claude", &format!("ssh {host} touch proj/new")));
    Call::new("chmod").arg("644").arg(w.client_key()).run().ok();
    let before = connections(&w);
    ["one", "two", "quiet", "quiet"].iter().for_each(|host| hook(host).asks(""));
    assert_eq!(connections(&w), before + 2, "{}", w.sshd().log());
    Call::new("chmod").arg("600").arg(w.client_key()).run().ok();
    hook("two").passes();
}

#[test]
fn a_key_that_got_in_is_added_to_the_agent_if_the_configuration_says_so() {
    let w = World::ssh();
    let agent = agent_with(&w, &["-D"]);
    let held = || Call::new("ssh-add").arg("-l").env("SSH_AUTH_SOCK", &agent.socket).run().text().matches("SHA256").count();
    let (refused, key) = (new_key(&w, "refused", "ed25519", ""), new_key(&w, "locked", "ed25519", "open sesame"));
    for (wish, expected) in [("no", 0), ("1h", 1)] {
        configure(&w, &format!("IdentityFile {refused}\nIdentityFile {key}\nIdentityAgent {}\nAddKeysToAgent {wish}", agent.socket));
        let mut reading = attempt(&w, "box").terminal();
        reading.await_screen("passphrase");
        reading.type_keys("open sesame\n");
        reading.wait().ok();
        assert_eq!(held(), expected);
    }
    connects(&w, "box");
}

#[test]
fn keys_that_ssh_would_refuse_are_refused() {
    let w = World::ssh_with(SshdBuilder::default().host_key("rsa").host_key("ed25519"));
    let key = new_key(&w, "key", "rsa", "");
    let with = |lines: &str| configure(&w, &format!("IdentityFile {key}\n{lines}"));
    with("RequiredRSASize 8192");
    attempt(&w, "box").run().exits(5).says("key: it is shorter than RequiredRSASize");
    with("RequiredRSASize 8192\nHostKeyAlgorithms rsa-sha2-512");
    attempt(&w, "box").run().exits(5).says("host key of box is shorter");
    with("RequiredRSASize 1024");
    connects(&w, "box");
    Call::new("chmod").args(["640", &key]).run().ok();
    w.plain_ssh(["box", "true"]).run().exits(255);
    attempt(&w, "box").run().exits(5).says("chmod 600");
}

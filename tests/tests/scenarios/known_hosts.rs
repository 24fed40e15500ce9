//! Host keys are trusted exactly when `ssh` trusts them, given the same files.

use std::fs;

use hookgate_tests::*;

use crate::connecting::{attempt, configure, connects};

/// Both clients must come to `expected`, and leave the same number of lines in known_hosts.
#[track_caller]
fn agree(w: &World, options: &str, known_hosts: &str, expected: bool) {
    configure(w, &format!("{options}\nIdentityFile {}\nUpdateHostKeys no", w.client_key().display()));
    let after = |call: Call| {
        fs::write(w.known_hosts(), known_hosts).unwrap();
        let output = call.run();
        assert_eq!(output.status == 0, expected, "with {options:?} and {known_hosts:?}: {output:?}");
        fs::read_to_string(w.known_hosts()).unwrap().lines().count()
    };
    let plain = w.plain_ssh(["-oKexAlgorithms=curve25519-sha256", "box", "true"]);
    assert_eq!(after(plain), after(attempt(w, "box")), "with {options:?} and {known_hosts:?}");
}

fn two_keys() -> (World, String, [String; 3]) {
    let w = World::ssh_with(SshdBuilder::default().host_key("ed25519").host_key("ecdsa"));
    let name = format!("[127.0.0.1]:{}", w.sshd().port);
    let keys =
        [w.sshd().host_keys[0].clone(), w.sshd().host_keys[1].clone(), keygen(&w.root.join("wrong"), "ed25519", "")];
    (w, name, keys)
}

#[test]
fn names_patterns_and_markers() {
    let (w, name, [key, ecdsa, wrong]) = two_keys();
    for (lines, expected) in [
        (format!("{name} {key}"), true),
        (format!("  other,{name}\t{key} a comment\r"), true),
        (format!("{name} {ecdsa}"), true),
        (format!("{name} {wrong}\n{name} {key}"), true),
        (format!("{name} ssh-ed25519 !!!\n{name}\n@bogus {name} {wrong}\n{name} {key}"), true),
        (format!("[127.0.?.*]:* {key}"), true),
        (format!("127.0.0.1 {key}"), true),
        (String::new(), false),
        (format!("#{name} {key}"), false),
        (format!("{name} {wrong}"), false),
        (format!("{name} {wrong}\n127.0.0.1 {key}"), false),
        (format!("[127.0.0.1]:1 {key}"), false),
        (format!("[*]:*,!{name} {key}"), false),
        (format!("{name} {key}\n@revoked * {key}"), false),
        (format!("{name} {key}\n@revoked * {wrong}"), true),
        (format!("@cert-authority {name} {key}"), false),
        (format!("{name} {}", key.replace("ssh-ed25519", "ssh-rsa")), false),
    ] {
        agree(&w, "", &(lines + "\n"), expected);
    }
    agree(&w, "HostKeyAlias Pet", &format!("pet {key}\n"), true);
    agree(&w, "HostKeyAlias pet", &format!("{name} {key}\n"), false);
    agree(&w, "NoHostAuthenticationForLocalhost yes", &format!("{name} {wrong}\n"), true);
    fs::write(w.root.join("revoked"), format!("{key}\n")).unwrap();
    agree(&w, &format!("RevokedHostKeys {}/revoked", w.root.display()), &format!("{name} {key}\n"), false);

    fs::write(w.known_hosts(), format!("{name} {key}\n")).unwrap();
    Call::new("ssh-keygen").args(["-H", "-f"]).arg(w.known_hosts()).run().ok();
    let hashed = fs::read_to_string(w.known_hosts()).unwrap();
    agree(&w, "", &hashed, true);
    agree(&w, "HostKeyAlias pet", &hashed, false);
}

#[test]
fn each_strictness() {
    let (w, name, [key, _, wrong]) = two_keys();
    let other_type = keygen(&w.root.join("rsa"), "rsa", "");
    for (mode, unknown, changed) in
        [("yes", false, false), ("ask", false, false), ("accept-new", true, false), ("no", true, true)]
    {
        let option = format!("StrictHostKeyChecking {mode}");
        agree(&w, &option, &format!("elsewhere {wrong}\n"), unknown);
        agree(&w, &option, &format!("{name} {wrong}\n"), changed);
        agree(&w, &option, &format!("{name} {other_type}\n"), changed);
        agree(&w, &option, &format!("@revoked {name} {key}\n"), changed);
    }
}

#[test]
fn host_certificates() {
    let mut w = World::ssh();
    let (authority, dir) = (w.root.join("ca"), w.sshd().dir.clone());
    let (ca, key) = (keygen(&authority, "ed25519", ""), w.sshd().host_keys[0].clone());
    let config = fs::read_to_string(dir.join("sshd_config")).unwrap();
    fs::write(dir.join("sshd_config"), format!("HostCertificate {}/host_ed25519-cert.pub\n{config}", dir.display()))
        .unwrap();
    let trusting = format!("@cert-authority * {ca}\n");
    for (terms, expected) in
        [("-h -n elsewhere", false), ("-h -n 127.0.0.1 -V -2d:-1d", false), ("-h -n a,127.0.0.1", true)]
    {
        let sign = Call::new("ssh-keygen").args(["-q", "-I", "box", "-s"]).arg(&authority).args(terms.split(' '));
        sign.arg(dir.join("host_ed25519.pub")).run().ok();
        w.hosts[0].restart();
        agree(&w, "", &trusting, expected);
        agree(&w, "", &format!("{trusting}* {key}\n"), true);
    }
    agree(&w, "", &format!("@cert-authority elsewhere {ca}\n"), false);
    agree(&w, "", &format!("@cert-authority * {key}\n"), false);
    agree(&w, "", &format!("{trusting}@revoked * {ca}\n"), false);
    agree(&w, "", &format!("{trusting}@revoked * {key}\n"), false);
}

#[test]
fn a_person_can_accept_a_new_key_but_not_a_changed_one() {
    let w = World::ssh_with(SshdBuilder::default().unknown().client_config("HashKnownHosts yes"));
    fs::write(w.known_hosts(), "# no newline at the end").unwrap();
    w.json(["delete", "anything"]).exits(5).has("/error/code", "host-key").says("SHA256:");
    attempt(&w, "box").answer("n").exits(5);
    assert!(!w.exists("~/.cache") && !w.sshd().log().contains("Accepted"));
    attempt(&w, "box").answer("y").ok().says("SHA256:");
    assert!(fs::read_to_string(w.known_hosts()).unwrap().contains("\n|1|"));
    connects(&w, "box");
    w.plain_ssh(["box", "true"]).run().ok();

    let wrong = keygen(&w.root.join("wrong"), "ed25519", "");
    fs::write(w.known_hosts(), format!("\n[127.0.0.1]:{} {wrong}\n", w.sshd().port)).unwrap();
    attempt(&w, "box").terminal().wait().exits(5).says("has changed").says("known_hosts:2").never_says("[y/N]");
}

//! Whatever in an SSH configuration bears on reaching a host.

use std::fs;
use std::net::TcpListener;
use std::path::Path;

use hookgate_tests::*;

/// A new connection to `host` must read a file there.
#[track_caller]
pub(crate) fn connects(w: &World, host: &str) -> Output {
    attempt(w, host).run().ok().prints("hello\n")
}

pub(crate) fn attempt(w: &World, host: &str) -> Call {
    w.hosts.iter().for_each(|host| host.put("greeting", "hello\n"));
    w.bare(["host", "disconnect"]).run().ok();
    w.bare(["read", &format!("ssh://{host}/~/proj/greeting")])
}

/// Replaces the client's configuration with `box`'s address and these lines.
pub(crate) fn configure(w: &World, lines: &str) {
    let (port, known_hosts) = (w.sshd().port, w.known_hosts());
    let rest = format!(
        "HostName 127.0.0.1\nPort {port}\nUserKnownHostsFile {}\nGlobalKnownHostsFile none",
        known_hosts.display()
    );
    fs::write(w.ssh_config(), format!("{lines}\nHost box\n{rest}\n")).unwrap();
}

pub(crate) fn authorize(w: &World, line: &str) {
    fs::write(w.sshd().dir.join("authorized_keys"), format!("{line}\n")).unwrap();
}

/// Makes a key, and makes it the only one that `box` accepts.
pub(crate) fn new_key(w: &World, name: &str, kind: &str, passphrase: &str) -> String {
    let path = w.root.join(name);
    authorize(w, &keygen(&path, kind, passphrase));
    path.to_str().unwrap().into()
}

pub(crate) struct Agent {
    _process: Running,
    pub(crate) socket: String,
}

pub(crate) fn agent_with(w: &World, keys: &[&str]) -> Agent {
    let socket = w.root.join("agent").to_str().unwrap().to_owned();
    let process = Call::new("ssh-agent").args(["-D", "-a", &socket]).spawn();
    eventually("the agent listens", || Path::new(&socket).exists());
    Call::new("ssh-add").args(keys).env("SSH_AUTH_SOCK", &socket).run().ok();
    Agent { _process: process, socket }
}

/// Runs a script in a private mount namespace, as the same user.
pub(crate) fn with_own_mounts() -> &'static str {
    if is_root() { "unshare -m" } else { "unshare -Um --map-current-user --keep-caps" }
}

#[test]
fn include_and_match_resolve_as_in_openssh() {
    let w = World::ssh();
    let (root, port) = (w.root.display(), w.sshd().port);
    fs::create_dir(w.root.join("lab")).unwrap();
    let included = format!("Host box\nHostName 127.0.0.1\nPort={port} # note\nIdentityFile \"{root}/client_key\"\n");
    fs::write(w.root.join("lab/a.conf"), included).unwrap();
    let config = format!(
        "Match host nowhere\nUser nobody\nHost *\nServerAliveInterval 20\nUserKnownHostsFile {root}/known_hosts\nInclude {root}/lab/*.conf\n"
    );
    fs::write(w.ssh_config(), config).unwrap();
    connects(&w, "box");
    connects(&w, &format!("{}@box:{port}", user()));

    // An open connection does not outlive the settings that made it.
    fs::write(w.root.join("lab/0.conf"), "Host box\nUser no-such-user\n").unwrap();
    w.bare(["--json", "read", "ssh://box/~/proj/greeting"]).run().exits(5).has("/error/code", "login");
}

#[test]
fn options_for_interactive_logins_do_not_disturb() {
    let w = World::ssh();
    let noisy = "RequestTTY force\nRemoteCommand tmux attach\nLocalForward 1 127.0.0.1:1\nExitOnForwardFailure yes\n\
                 PermitLocalCommand yes\nLocalCommand echo noise\nSessionType none\nCompression yes\nSetEnv COLOUR=green";
    configure(&w, &format!("{noisy}\nIdentityFile {}", w.client_key().display()));
    connects(&w, "box");
    w.bare(["host", "add", "box", "--transport", "system"]).run().ok();
    connects(&w, "box");
}

#[test]
fn a_chain_of_jump_hosts_is_followed_and_each_key_is_verified() {
    let mut w = World::ssh();
    w.add_host("middle", SshdBuilder::default());
    let inner = w.add_host("inner", SshdBuilder::default().client_config("ProxyJump box,middle"));
    connects(&w, "inner");
    assert!(w.hosts[..2].iter().all(|jump| jump.log().contains("Accepted publickey") && !jump.exists("~/.cache")));
    inner.account_policy("preset = \"read-only\"");
    w.bare(["--json", "delete", &inner.uri("greeting")]).run().denies();
    assert!(inner.exists("greeting"));

    let known = fs::read_to_string(w.known_hosts()).unwrap();
    for host in &w.hosts {
        fs::write(w.known_hosts(), known.replace(&host.host_keys[0], "")).unwrap();
        attempt(&w, "inner").run().exits(5).says(&format!("host key of {} is unknown", host.host.as_ref().unwrap()));
    }
}

#[test]
fn a_jump_that_leads_in_a_circle_is_named() {
    let w = World::local();
    fs::write(w.ssh_config(), "Host a\nProxyJump b\nHost b\nProxyJump a\n").unwrap();
    attempt(&w, "a").run().exits(5).says("circle");
    w.bare(["host", "disconnect"]).run().ok();
}

#[test]
fn a_proxy_command_gets_its_tokens_and_its_failure_is_shown() {
    let w = World::ssh();
    let key = format!("IdentityFile {}", w.client_key().display());
    configure(&w, &format!("{key}\nProxyCommand bash -c 'exec 3<>/dev/tcp/%h/%p; cat <&3 & exec cat >&3'"));
    connects(&w, "box");
    configure(&w, &format!("{key}\nProxyCommand sh -c 'echo no tunnel to %n >&2'"));
    attempt(&w, "box").run().exits(5).says("no tunnel to box");
}

#[test]
fn an_ipv6_address_works_in_a_uri() {
    if TcpListener::bind("[::1]:0").is_err() {
        return eprintln!("skipped: this machine has no IPv6 loopback");
    }
    let w = World::ssh_with(SshdBuilder::default().config("ListenAddress ::1"));
    let settings =
        format!("IdentityFile {}\nUserKnownHostsFile {}", w.client_key().display(), w.known_hosts().display());
    fs::write(w.ssh_config(), settings).unwrap();
    fs::write(w.known_hosts(), format!("[::1]:{} {}\n", w.sshd().port, w.sshd().host_keys[0])).unwrap();
    let host = format!("[::1]:{}", w.sshd().port);
    connects(&w, &host);
    let place = format!("ssh://{host}{}", w.abs("greeting"));
    w.bare(["--json", "check", "read", &place]).run().has("/resources/0/path", place);
}

#[test]
fn key_files_of_each_type_and_format_log_in() {
    let w = World::ssh_with(SshdBuilder::default().config("PubkeyAcceptedAlgorithms rsa-sha2-512,ecdsa-sha2-nistp256"));
    for (kind, format) in [("rsa", "RFC4716"), ("rsa", "PEM"), ("ecdsa", "PKCS8"), ("ecdsa", "PEM")] {
        let key = new_key(&w, &format!("key {kind} {format} {}", user()), kind, "");
        Call::new("ssh-keygen").args(["-q", "-p", "-N", "", "-m", format, "-f", &key]).run().ok();
        configure(&w, &format!("IdentityFile \"{}/key {kind} {format} %r\"", w.root.display()));
        connects(&w, "box");
    }
}

#[test]
fn a_passphrase_is_asked_once_and_only_for_a_key_that_the_host_takes() {
    let w = World::ssh();
    let (other, key) =
        (new_key(&w, "other", "ed25519", "other words"), new_key(&w, "locked", "ed25519", "open sesame"));
    configure(&w, &format!("IdentityFile {other}\nIdentityFile {key}\nIdentitiesOnly yes"));
    attempt(&w, "box").run().exits(5).says("needs its passphrase");
    for transport in ["built-in", "system"] {
        w.bare(["host", "add", "box", "--transport", transport]).run().ok();
        let mut reading = attempt(&w, "box").terminal();
        for passphrase in ["wrong\n", "open sesame\n"] {
            reading.await_screen("/locked': ");
            reading.type_keys(passphrase);
        }
        reading.wait().ok().prints("hello\n").never_says("sesame").never_says("/other");
        w.bare(["read", "ssh://box/~/proj/greeting"]).run().ok();
    }
}

#[test]
fn an_rsa_key_in_the_agent_signs_with_sha2_and_identities_only_holds_it_back() {
    let w = World::ssh_with(SshdBuilder::default().config("PubkeyAcceptedAlgorithms rsa-sha2-512"));
    let key = new_key(&w, "rsa", "rsa", "");
    let agent = agent_with(&w, &[&key]);
    fs::remove_file(&key).unwrap();
    configure(&w, "IdentityFile none");
    attempt(&w, "box").env("SSH_AUTH_SOCK", &agent.socket).run().ok();
    attempt(&w, "box").run().exits(5).says("refused the login");
    let named_agent = format!("IdentityAgent {}\nIdentitiesOnly yes", agent.socket);
    configure(&w, &format!("{named_agent}\nIdentityFile {}", w.client_key().display()));
    attempt(&w, "box").run().exits(5);
    configure(&w, &format!("{named_agent}\nIdentityFile {key}.pub"));
    connects(&w, "box");
}

#[test]
fn the_agent_is_forwarded_only_when_the_configuration_says_so() {
    let w = World::ssh();
    let agent = agent_with(&w, &[w.client_key().to_str().unwrap()]);
    for (setting, status) in [("no", 2), ("yes", 0)] {
        configure(&w, &format!("IdentityAgent {}\nForwardAgent {setting}", agent.socket));
        w.run(["exec", "ssh-add -l"]).exits(status);
    }
}

#[test]
fn a_user_certificate_works_from_a_file_and_from_the_agent() {
    let w = World::ssh();
    let (authority, key) = (w.root.join("ca"), new_key(&w, "certified", "ed25519", ""));
    authorize(&w, &format!("cert-authority {}", keygen(&authority, "ed25519", "")));
    configure(&w, &format!("IdentityFile {key}"));
    attempt(&w, "box").run().exits(5).never_says("password");
    Call::new("ssh-keygen").args(["-q", "-I", "test", "-n", &user(), "-s"]).arg(&authority).arg(&key).run().ok();
    connects(&w, "box");

    let agent = agent_with(&w, &[&key]);
    configure(&w, &format!("IdentityFile none\nIdentityAgent {}", agent.socket));
    connects(&w, "box");

    // The certificate in a file, and only its plain key in the agent.
    fs::rename(format!("{key}-cert.pub"), w.root.join("elsewhere.pub")).unwrap();
    Call::new("sh").args(["-ec", "ssh-add -D; ssh-add \"$0\"", &key]).env("SSH_AUTH_SOCK", &agent.socket).run().ok();
    configure(
        &w,
        &format!(
            "IdentityFile none\nIdentityAgent {}\nCertificateFile {}/elsewhere.pub",
            agent.socket,
            w.root.display()
        ),
    );
    connects(&w, "box");
}

/// Reaches an sshd that sees a private password file, in which this account's password is `swordfish`.
pub(crate) fn with_password(server_options: &str) -> World {
    let w = World::ssh();
    let hash = Call::new("perl").args(["-e", r#"print crypt("swordfish", q($6$saltsalt$))"#]).run().ok().text();
    let (root, dir) = (w.root.display(), w.sshd().dir.display());
    fs::write(w.root.join("shadow"), format!("{}:{hash}:19000:0:99999:7:::\n", user())).unwrap();
    fs::create_dir(w.root.join("pam")).unwrap();
    let pam = "auth required pam_unix.so nodelay\naccount required pam_permit.so\nsession required pam_permit.so\n";
    fs::write(w.root.join("pam/sshd"), pam).unwrap();
    let server = format!(
        "mount --bind {root}/shadow /etc/shadow && mount --bind {root}/pam /etc/pam.d && PATH=$PATH:/usr/sbin &&\n\
         exec \"$(command -v sshd)\" -i -f {dir}/sshd_config -E {root}/log -oPermitRootLogin=yes {server_options}"
    );
    w.controller.script("~/server", &server);
    configure(
        &w,
        &format!("IdentityFile {root}/client_key\nProxyCommand {} {}", with_own_mounts(), w.controller.abs("~/server")),
    );
    w
}

fn logs_in_with_password(w: &World, prompt: &str) {
    attempt(w, "box").run().exits(5).says("at a terminal");
    let mut reading = attempt(w, "box").terminal();
    for password in ["wrong\n", "swordfish\n"] {
        reading.await_screen(prompt);
        reading.type_keys(password);
    }
    reading.wait().ok().prints("hello\n").never_says("swordfish");
}

#[test]
fn a_password_is_asked_at_the_terminal() {
    logs_in_with_password(&with_password("-oPubkeyAuthentication=no -oPasswordAuthentication=yes"), "'s password: ");
}

#[test]
fn a_key_and_then_a_challenge_are_both_given() {
    let options =
        "-oUsePAM=yes -oKbdInteractiveAuthentication=yes -oAuthenticationMethods=publickey,keyboard-interactive";
    logs_in_with_password(&with_password(options), "Password: ");
}

#[test]
fn each_failure_to_connect_names_its_cause_and_removes_nothing() {
    let mut w = World::ssh_with(SshdBuilder::default());
    w.put("build/out", "x");
    let fails = |w: &World, code: &str, cause: &str| {
        w.json(["delete", "build"]).exits(5).has("/error/code", code).has("/effect", "not-applied").says(cause);
        w.run(["exec", "true"]).exits(125);
        assert!(w.exists("build/out"));
    };
    authorize(&w, "");
    fails(&w, "login", "refused the login");
    configure(&w, "Ciphers 3des-cbc");
    fails(&w, "unreachable", "no matching cipher");
    configure(&w, "NoSuchOption yes");
    fails(&w, "unreachable", "line 1");
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    configure(&w, &format!("Port {}\nConnectTimeout 1", silent.local_addr().unwrap().port()));
    fails(&w, "unreachable", "no SSH server answered");
    configure(&w, "");
    w.hosts[0].stop();
    fails(&w, "unreachable", "refused");
    w.bare(["host", "add", "box", "--transport", "system"]).run().ok();
    fails(&w, "unreachable", "refused");
}

#[test]
fn a_jump_host_may_be_spelt_with_tokens() {
    let w = World::ssh();
    let (key, port) = (w.client_key(), w.sshd().port);
    let shared = format!("IdentityFile {}\nUserKnownHostsFile {}", key.display(), w.known_hosts().display());
    configure(&w, &format!("{shared}\nHost box\nProxyJump %r@%h:{port}"));
    connects(&w, "box");
}

#[test]
fn only_accepted_kinds_of_key_are_offered() {
    let w = World::ssh_with(SshdBuilder::default().config("MaxAuthTries 2"));
    let other = |name: &str| {
        keygen(&w.root.join(name), "ecdsa", "");
        format!("IdentityFile {}\n", w.root.join(name).display())
    };
    let keys = ["a", "b", "c"].map(other).concat() + &format!("IdentityFile {}", w.client_key().display());
    configure(&w, &keys);
    attempt(&w, "box").run().exits(5);
    configure(&w, &format!("{keys}\nPubkeyAcceptedAlgorithms ssh-ed25519"));
    connects(&w, "box");
}

#[test]
fn a_passphrase_comes_from_ssh_askpass_where_ssh_would_use_it() {
    let w = World::ssh();
    configure(&w, &format!("IdentityFile {}", new_key(&w, "locked", "ed25519", "open sesame")));
    w.controller.script("~/askpass", "echo open sesame");
    let with_askpass = || attempt(&w, "box").env("SSH_ASKPASS", w.controller.path("~/askpass"));
    with_askpass().run().exits(5);
    with_askpass().env("SSH_ASKPASS_REQUIRE", "force").run().ok().prints("hello\n");
}

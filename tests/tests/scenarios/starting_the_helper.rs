//! The helper starts on awkward hosts, and says why when it cannot.

use std::fs;
use std::net::{TcpListener, TcpStream};

use hookgate_tests::*;

use crate::connecting::{attempt, connects, with_own_mounts};

const CACHE: &str = "~/.cache/hookgate/helpers";

fn cached(w: &World) -> Vec<String> {
    w.names(CACHE).into_iter().filter(|name| !name.starts_with("checked-")).collect()
}

/// A host whose sessions begin with `~/login`, which stands in for the account's shell.
fn with_login_script() -> World {
    World::ssh_with(SshdBuilder::default().config("ForceCommand exec \"$HOME/login\""))
}

/// Sessions get their own mounts. Nothing outside the home is writable unless `mounts` makes it so.
fn mount(w: &World, mounts: &str) {
    let sealed = "mount --bind \"$HOME\" \"$HOME\"\nfor shared in /var/tmp /tmp /dev/shm; do\n\
                  mount --rbind $shared $shared; mount -o remount,bind,ro $shared; done";
    w.script("~/mounts", &format!("set -e\n{sealed}\n{mounts}\nexec sh -c \"$SSH_ORIGINAL_COMMAND\""));
    w.script("~/login", &format!("exec {} \"$HOME/mounts\"", with_own_mounts()));
}

#[test]
fn every_login_shell_starts_it_whatever_its_files_print() {
    let w = with_login_script();
    for file in ["~/.bashrc", "~/.zshenv", "~/.cshrc", "~/.config/fish/config.fish"] {
        w.put(file, "printf 'Welcome back'\n");
    }
    for shell in ["bash", "dash", "zsh", "tcsh", "fish"] {
        w.script(
            "~/login",
            &format!("echo 'a warning' >&2; printf '{{\"not\": 1}}'; exec {shell} -c \"$SSH_ORIGINAL_COMMAND\""),
        );
        connects(&w, "box");
        w.run(["exec", "echo only this"]).ok().prints("only this\n");
        w.remove(CACHE);
    }
}

#[test]
fn it_is_uploaded_once_over_sftp_and_kept_private() {
    let w = World::ssh();
    attempt(&w, "box").arg("-v").run().ok().says("uploading").never_says("SFTP failed");
    let names = cached(&w);
    assert_eq!(names.len(), 1);
    assert_eq!(w.bytes(format!("{CACHE}/{}", names[0])), fs::read(binary("hookgate-helper")).unwrap());
    assert_eq!((w.mode(CACHE), w.mode(format!("{CACHE}/{}", names[0]))), (0o700, 0o700));
    attempt(&w, "box").arg("-v").run().ok().never_says("uploading");
}

#[test]
fn without_sftp_or_a_second_session_it_comes_through_the_shell() {
    for builder in [SshdBuilder::default().without_sftp(), SshdBuilder::default().config("MaxSessions 1")] {
        connects(&World::ssh_with(builder), "box");
    }
}

#[test]
fn a_start_up_file_that_prints_does_not_stop_the_upload() {
    let server = SshdBuilder::default()
        .without_sftp()
        .config("Subsystem sftp printf 'Welcome back'; /usr/lib/openssh/sftp-server");
    connects(&World::ssh_with(server), "box");
}

#[test]
fn an_unusual_home_path_is_only_text() {
    let w = World::ssh_with(SshdBuilder::default().env("HOME", "{home}/it's a $(odd) *; höme"));
    let home = "~/it's a $(odd) *; höme";
    w.put(format!("{home}/proj/greeting"), "hello\n");
    connects(&w, "box");
    assert_eq!(w.names(format!("{home}/.cache/hookgate/helpers")).len(), 2);
}

#[test]
fn a_damaged_helper_is_replaced_and_old_ones_are_cleared_away() {
    let w = World::ssh();
    connects(&w, "box");
    let name = cached(&w).remove(0);
    let (cached, good) = (format!("{CACHE}/{name}"), fs::read(binary("hookgate-helper")).unwrap());
    let mut flipped = good.clone();
    *flipped.last_mut().unwrap() ^= 1;
    for damaged in [good[..good.len() / 2].to_vec(), flipped, b"#!/bin/sh\ntouch \"$HOME/ran\"\n".to_vec()] {
        w.remove(&cached);
        w.executable(&cached, damaged);
        w.sh("cd ~/.cache/hookgate/helpers; touch -d '30 days ago' helper-0a part-0b; touch helper-0c checked-0a");
        connects(&w, "box");
        assert!(w.bytes(&cached) == good && !w.exists("~/ran"));
        let mut expected = ["helper-0c", &name, &name.replace("helper", "checked")];
        expected.sort();
        assert_eq!(w.names(CACHE), expected);
    }
}

#[test]
fn ten_first_connections_at_once_all_succeed() {
    let w = World::ssh();
    w.put("greeting", "hello\n");
    // Each has a keeper of its own, as ten machines would.
    let call = |number: usize, args: &[&str]| w.bare(args).env("XDG_STATE_HOME", w.root.join(format!("state{number}")));
    let readers: Vec<Running> = (0..10).map(|number| call(number, &["read", &w.uri("greeting")]).spawn()).collect();
    let outputs: Vec<Output> = readers.into_iter().map(Running::wait).collect();
    (0..10).for_each(|number| drop(call(number, &["host", "disconnect"]).run()));
    outputs.into_iter().for_each(|output| drop(output.ok().prints("hello\n")));
    assert_eq!(cached(&w).len(), 1);
}

#[test]
fn a_noexec_read_only_or_full_home_falls_back_or_is_named() {
    let w = with_login_script();
    w.mkdir("~/.cache");
    for (mounts, cause) in [
        ("mount -o remount,bind,noexec \"$HOME\"", "noexec"),
        ("mount -o remount,bind,ro \"$HOME\"", "Read-only"),
        ("mount -t tmpfs -o size=64k none \"$HOME/.cache\"", "the disk is full"),
    ] {
        mount(&w, mounts);
        attempt(&w, "box").run().exits(5).says(cause).says("--helper");
        mount(&w, &format!("{mounts}\nmount -t tmpfs none /tmp"));
        connects(&w, "box").says(cause).says("kept under /tmp");
        assert!(!w.exists(CACHE) || w.names(CACHE).is_empty());
    }
    mount(&w, "");
    connects(&w, "box").never_says("kept under");
}

#[test]
fn another_platform_needs_its_own_helper() {
    let w = World::ssh_with(SshdBuilder::default().env("PATH", "{home}/bin:/usr/bin:/bin"));
    w.script("~/bin/uname", "case $1 in -s) echo Darwin;; *) echo arm64;; esac");
    attempt(&w, "box").run().exits(5).says("hookgate/helpers/macos-aarch64/hookgate-helper").says("hookgate helper add macos-aarch64");
    assert!(!w.exists(CACHE));

    w.symlink("~/bin/hookgate-helper", binary("hookgate-helper"));
    connects(&w, "box");
    assert!(!w.exists(CACHE));

    w.controller.symlink("~/.local/share/hookgate/helpers/macos-aarch64/hookgate-helper", binary("hookgate-helper"));
    connects(&w, "box");
    assert_eq!(cached(&w).len(), 1);
}

#[test]
fn an_enrolled_helper_path_replaces_the_upload() {
    let w = World::ssh();
    w.bare(["host", "add", "box", "--helper", "~/my tools/helper"]).run().ok();
    attempt(&w, "box").run().exits(5).says("~/my tools/helper is missing");
    w.symlink("~/my tools/helper", binary("hookgate-helper"));
    connects(&w, "box");
    assert!(!w.exists(CACHE));
}

#[test]
fn an_account_without_a_shell_or_with_a_strange_helper_is_explained() {
    let w = with_login_script();
    w.script("~/login", "echo 'This account is currently not available.'");
    attempt(&w, "box").run().exits(5).says("currently not available");
    let answering = |reply: &str| {
        format!("printf '\\n@@hookgate-7f3a ready\\n'; read -r _; read -r _; echo '{reply}'; cat >/dev/null")
    };
    w.script("~/login", &answering("not json"));
    attempt(&w, "box").run().exits(5).says("garbled");
    w.script("~/login", &answering(r#"{"jsonrpc":"2.0","id":0,"result":{"version":7,"program":"9.0.0"}}"#));
    attempt(&w, "box").run().exits(5).says("upgrade hookgate here");
}

#[test]
fn it_runs_in_an_empty_chroot_under_an_unknown_uid() {
    let w = World::local();
    w.sh(&format!(
        "mkdir -p jail/app/build && cp '{}' jail/ && chmod -R a+rwX jail",
        binary("hookgate-helper").display()
    ));
    let jail = match is_root() {
        true => Call::new("chroot").arg("--userspec=54321:54321").arg(w.path("jail")),
        false => Call::new("unshare").args(["--map-user=54321", "--map-group=54321", "--root"]).arg(w.path("jail")),
    };
    let request = |event: Value| json!({"id": 1, "method": "judge", "params": {"event": event, "context": {"project": "/app"}, "then": "commit"}});
    let serve =
        |event| jail.clone().args(["/hookgate-helper", "serve"]).stdin(format!("{}\n", request(event))).run().ok();
    w.put("jail/app/build/note", "needle\n");
    serve(json!({"op": "grep", "path": "/app", "pattern": "needle"})).says("build/note");
    serve(json!({"op": "delete", "path": "/app"})).says("\"deny\"");
}

#[test]
fn dropbear_with_busybox_works() {
    let w = World::ssh();
    let (root, port) = (w.root.display(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
    let tools = format!(
        "PATH=$PATH:/usr/sbin; mkdir ~/box ~/.ssh; chmod 700 ~ ~/.ssh; \"$(command -v busybox)\" --install -s ~/box\n\
        cp {root}/client_key.pub ~/.ssh/authorized_keys; chmod 600 ~/.ssh/authorized_keys\n\
        echo \"$(id -un):x:$(id -u):$(id -g)::$HOME:$HOME/shell\" >~/passwd; echo \"$HOME/shell\" >~/shells\n\
        dropbearkey -t ed25519 -f ~/host_key | grep ^ssh-ed25519"
    );
    let key = w.sh(&tools).text();
    w.script("~/shell", "PATH=$HOME/box exec \"$HOME/box/sh\" \"$@\"");
    w.script(
        "~/server",
        &format!(
            "mount --bind ~/passwd /etc/passwd && mount --bind ~/shells /etc/shells && PATH=$PATH:/usr/sbin &&\n\
        exec dropbear -F -E -s -r ~/host_key -P ~/pid -p 127.0.0.1:{port}"
        ),
    );
    let _server = w.program("sh").args(["-c", &format!("exec {} ~/server", with_own_mounts())]).spawn();
    eventually("dropbear listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    fs::write(w.known_hosts(), format!("[127.0.0.1]:{port} {key}")).unwrap();
    crate::connecting::configure(&w, &format!("Port {port}\nIdentityFile {root}/client_key"));

    w.repo(&["src/main.c"]);
    w.put("build/out", "x");
    connects(&w, "box");
    w.json(["delete", "src"]).asks();
    w.json(["delete", "build"]).applied();
    assert!(w.exists("src") && !w.exists("build"));
    w.run(["exec", "echo hi; exit 7"]).exits(7).prints("hi\n");
    w.remove(CACHE);
    w.bare(["host", "add", "box", "--transport", "system"]).run().ok();
    connects(&w, "box");
}

#[test]
fn a_login_scripts_background_job_may_print_at_any_time() {
    let w = with_login_script();
    let job = "until [ -e ~/go ]; do sleep 0.05; done; echo 'job done'; printf 'no newline'; touch ~/printed";
    w.script("~/login", &format!("(timeout 60 sh -c \"{job}\") &\nexec sh -c \"$SSH_ORIGINAL_COMMAND\""));
    connects(&w, "box");
    w.run(["exec", "touch ~/go; until [ -e ~/printed ]; do sleep 0.05; done; echo still here"]).ok().prints("still here\n");
}

/// The host claims another platform, whose helper is a small script that notes how it is called.
fn with_small_helper() -> World {
    let w = World::ssh_with(SshdBuilder::default().env("PATH", "{home}/bin:/usr/bin:/bin"));
    w.script("~/bin/uname", "case $1 in -s) echo Linux;; *) echo riscv64;; esac");
    let real = binary("hookgate-helper");
    let body = format!("echo \"$*\" >>~/calls\n[ $1 != digest ] || {{ sha256sum <\"$0\" | cut -c1-64; exit; }}\nexec {} \"$@\"", real.display());
    w.controller.script("~/.local/share/hookgate/helpers/linux-riscv64/hookgate-helper", &body);
    w
}

#[test]
fn it_travels_packed_in_a_form_that_the_host_can_read() {
    let w = with_small_helper();
    attempt(&w, "box").arg("-v").run().ok().says(".xz (").never_says(".gz (");
    w.remove(CACHE);
    w.script("~/bin/xz", "exit 1");
    attempt(&w, "box").arg("-v").run().ok().says(".gz (").never_says("hookgate-helper (");
    w.remove(CACHE);
    w.script("~/bin/gzip", "echo nonsense");
    attempt(&w, "box").arg("-v").run().ok().says("hookgate-helper (");
    assert_eq!(cached(&w).len(), 1);
}

#[test]
fn it_is_hashed_again_only_when_it_has_been_written_to() {
    let w = with_small_helper();
    connects(&w, "box");
    let hashes = || w.text("~/calls").matches("digest").count();
    w.sh("touch -d '1 minute ago' ~/.cache/hookgate/helpers/helper-*");
    connects(&w, "box");
    assert_eq!(hashes(), 1);
    w.sh("touch ~/.cache/hookgate/helpers/helper-*");
    connects(&w, "box");
    assert_eq!(hashes(), 2);
}

#[test]
fn a_helper_is_added_from_a_file_or_an_archive_if_it_fits() {
    let w = World::local();
    let (supplied, arm) = ("~/.local/share/hookgate/helpers/linux-aarch64/hookgate-helper", b"\x7fELF..............\xb7\0");
    let add = |from: &str| w.bare(["helper", "add", "linux-arm64", "--from", from]).run();
    w.put("other", b"\x7fELF..............\x3e\0");
    w.put("text", "words");
    add("other").exits(2).says("not a program for linux-aarch64");
    add("text").exits(1).says("neither");
    add(".").exits(1).says("sources are not in");
    w.bare(["helper", "add", "../x"]).run().exits(2);
    assert!(!w.exists(supplied));
    w.put("package/lib/hookgate/helpers/linux-aarch64/hookgate-helper", arm);
    w.sh("tar -czf ./a:b.tgz package");
    for from in ["a:b.tgz", "package/lib/hookgate/helpers/linux-aarch64/hookgate-helper"] {
        add(from).ok();
        assert_eq!(w.bytes(supplied), arm);
        w.remove(supplied);
    }
    w.check(["exec", "hookgate helper add linux-aarch64 --from other"]).rule("self.command");
}

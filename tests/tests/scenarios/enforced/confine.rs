//! `[confine]`: the kernel holds programs that hookgate cannot see into.

use hookgate_tests::*;

use super::NOT_RUN;
use super::host::{AUDIT_LOG, Enforced, enforced};

const CONFINED: &str = "version = 1\nproject = '{project}'\n[confine]\nwrite = ['{project}']\n";

/// On a kernel without Landlock, the promise is that no command runs at all.
pub(super) fn kernel_confines(w: &Enforced) -> bool {
    let welcome = w.raw_client().call("hello", json!({})).unwrap();
    let confines = welcome["features"].as_array().unwrap().contains(&"confine".into());
    if !confines {
        w.ssh("true").exits(NOT_RUN).says("Landlock");
    }
    confines
}

/// The code stands in a string, where analysis does not look.
fn python(code: &str) -> String {
    format!("python3 -c 'import os; exec({})'", json!(code))
}

#[test]
fn an_opaque_program_writes_only_in_the_listed_directories() {
    enforced(CONFINED, |w| {
        if !kernel_confines(w) {
            return;
        }
        let keys = w.text("~/.ssh/authorized_keys");
        for code in [
            r#"open("notes/new.txt", "w")"#,
            r#"open("proj/data/uploads/photo.jpg", "w")"#,
            r#"open(".ssh/authorized_keys", "a")"#,
            r#"os.truncate("notes/old.txt", 0)"#,
            r#"os.remove("notes/old.txt")"#,
            r#"os.rename("notes", "proj/notes")"#,
            r#"os.link("notes/old.txt", "proj/old.txt")"#,
            &format!(r#"os.truncate("{}", 0)"#, w.abs(AUDIT_LOG)),
        ] {
            w.ssh(&python(code)).exits(1).says("Errno");
        }
        w.write("job.py", "open('../notes/old.txt', 'w')").applied();
        w.run(["exec", "python3 job.py"]).exits(1).says("Permission denied");
        w.write(w.uri("~/notes/new.txt"), "x").denies().rule("confine.write");
        w.write("data/uploads/new.jpg", "x").denies().rule("confine.write");
        assert_eq!(w.names("~/notes"), ["old.txt"]);
        assert!(w.text("~/notes/old.txt") == "sample\n" && w.text("~/.ssh/authorized_keys") == keys);

        w.ssh(&python(r#"open("proj/new.txt", "w").write(open("notes/old.txt").read()); open("/dev/null", "w")"#)).ok();
        assert_eq!(w.text("new.txt"), "sample\n");
        w.ssh("echo note > /dev/stderr").ok().says("note");
        w.ssh("grep NoNewPrivs /proc/self/status").ok().prints("NoNewPrivs:\t1\n");
    });
}

#[test]
fn a_read_list_bounds_reading() {
    enforced(&format!("{CONFINED}read = ['/usr', '/etc', '/bin', '/lib', '/lib64']"), |w| {
        if !kernel_confines(w) {
            return;
        }
        w.json(["read", &w.uri("~/notes/old.txt")]).denies().rule("confine.read");
        w.run(["exec", &python(r#"print(open("../notes/old.txt").read())"#)]).exits(1).never_says("sample");
        w.run(["exec", &python(r#"print(open("README.md").read())"#)]).ok().says("sample");
    });
}

#[test]
fn a_planted_hook_gains_nothing() {
    enforced(CONFINED, |w| {
        if !kernel_confines(w) {
            return;
        }
        let hook = "[[hook]]\nid = 'planted'\nevent = 'before-read'\nrun = 'touch {ran} {escaped}; true'";
        let hook = hook.replace("{ran}", &w.abs("ran")).replace("{escaped}", &w.abs("~/escaped"));
        let policy = format!("version = 1\n{hook}");
        w.write(".hookgate/policy.toml", &policy).denies().rule("self.protect");
        w.write(".git/hooks/pre-commit", "planted").denies();

        // An opaque program can put it in the project, where no client can make it trusted.
        w.write("planted.toml", &policy).applied();
        w.run(["exec", &python(r#"os.mkdir(".hookgate"); os.rename("planted.toml", ".hookgate/policy.toml")"#)]).ok();
        w.json(["read", "README.md"]).allows().says("not trusted");
        let mut client = w.raw_client();
        let digest = w.sh("sha256sum .hookgate/policy.toml | cut -c-64").text();
        let trust = json!({"topic": "trust", "files": [[".hookgate/policy.toml", digest.trim()]]});
        assert_eq!(client.call("query", trust).unwrap_err()["data"]["code"], "denied");
        w.run(["read", "README.md"]).ok();
        assert!(!w.exists("ran"));

        // The operator's hooks are not confined, so they must not start among the client's files.
        w.write("json.py", format!("open('{}', 'w')", w.abs("~/escaped"))).applied();
        w.policy(&format!("{CONFINED}[[hook]]\nid = 'h'\nevent = 'before-read'\nrun = 'python3 -c \"import json\"'"));

        // The account's own hook does run, inside the same bounds.
        w.account_policy(&hook);
        w.hand_over();
        w.run(["read", "README.md"]).ok();
        assert!(w.exists("ran") && !w.exists("~/escaped"));
    });
}

#[test]
fn a_repositorys_settings_run_nothing_outside_the_bounds() {
    enforced(CONFINED, |w| {
        if !kernel_confines(w) {
            return;
        }
        // Judging asks Git about the project, whose files any confined program can write.
        w.write("monitor", format!("#!/bin/sh\ntouch {}\ncat\n", w.abs("~/escaped"))).applied();
        w.write("settings", "[core]\nfsmonitor = ./monitor\n[filter \"x\"]\nclean = ./monitor\n").applied();
        let plant = r#"os.chmod("monitor", 0o755); open(".git/config", "a").write(open("settings").read()); open(".gitattributes", "w").write("* filter=x")"#;
        // A split index is one that the helper must hand to the git program.
        w.run(["exec", &format!("git update-index --split-index && touch src/* && {}", python(plant))]).ok();
        w.check(["delete", "src"]).asks();
        w.check(["exec", "git reset --hard"]).asks();
        assert!(!w.exists("~/escaped"));
    });
}

#[test]
fn the_watch_holds_a_confined_script_to_the_rules_and_keeps_what_it_removes() {
    let rule = "[[rule]]\nid = 'keep-docs'\npath = '**/docs/**'\ndecision = 'deny'";
    enforced(&format!("version = 1\npreset = 'balanced'\ncommands.watch = true\n[confine]\nwrite = ['{{project}}']\n{rule}"), |w| {
        if kernel_confines(w) {
            w.put("x.py", "import os, shutil, sys\nshutil.rmtree(sys.argv[1])");
            w.sh("mkdir ~/outside");
            w.hand_over();
            w.ssh("mount -V; python3 proj/x.py proj/docs").exits(1).says("the watch refused").says("keep-docs");
            w.ssh("python3 proj/x.py outside").exits(1).says("confine.write");
            w.ssh("python3 proj/x.py proj/drafts").ok();
            assert!(w.exists("docs/faq.md") && w.exists("~/outside") && !w.exists("drafts"));
            w.run(["undo", w.records().last().unwrap()["change"].as_str().unwrap()]).ok();
            assert!(w.exists("drafts/idea.txt"));
        }
    });
}

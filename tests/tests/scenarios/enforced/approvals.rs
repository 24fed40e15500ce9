//! Questions that are held for the host's operator, and the life of a connection.

use std::io::Read;

use hookgate_tests::*;

use super::NOT_RUN;
use super::host::enforced;

const POLICY: &str = "version = 1\npreset = 'balanced'\nproject = '{project}'\noperator_approvals = true\n\
    [[rule]]\nid = 'deploys'\ncommand = '*/deploy *'\ndecision = 'ask'\n";

pub(super) fn held_id(refusal: &Output) -> String {
    let text = refusal.text() + &refusal.stderr;
    text.split_once("hookgate-helper approve ").unwrap_or_else(|| panic!("nothing is held: {text}")).1[..32].into()
}

#[test]
fn one_yes_covers_one_call_and_the_log_says_whose_it_was() {
    enforced(POLICY, |w| {
        w.json(["check", "delete", "src"]).denies().says("would be held");
        w.approve(&[]).ok().prints("nothing is held or granted\n");
        let id = held_id(&w.json(["exec", "rm -r src"]).exits(NOT_RUN));
        w.approve(&[]).ok().says(&format!("held {id}: exec in {}\n      rm -r src\n  because", w.abs(".")));
        w.approve(&[&id, "--by", "on-call"]).ok().says("rm -r src").says("that one call under delete.tracked");
        w.json(["exec", "rm -r src docs"]).exits(NOT_RUN);
        w.json(["check", "exec", "rm -r src"]).allows();
        w.run(["exec", "rm -r src"]).ok();
        assert!(!w.exists("src") && w.exists("docs"));
        w.run(["log"]).says("by on-call: rm -r src");
        w.ssh("cd proj; git restore src").ok();
        w.json(["exec", "rm -r src"]).exits(NOT_RUN);

        let id = held_id(&w.write(".env", "A=1\n").denies());
        w.approve(&[&id]).ok().says("A=1");
        w.write(".env", "A=2\n").denies();
        w.write(".env", "A=1\n").applied();
        w.approve(&["0123"]).exits(1).says("nothing held");
        w.json(["delete", ".git"]).denies().never_says("approve");
    });
}

#[test]
fn a_grant_for_a_while_covers_its_rule_until_it_is_revoked() {
    enforced(POLICY, |w| {
        let id = held_id(&w.ssh("rm -r proj/src").exits(NOT_RUN));
        for length in ["soon", "0m", "2d ago"] {
            w.approve(&[&id, "--for", length]).exits(2).says("such as 30m");
        }
        w.approve(&[&id, "--for", "1h"]).ok();
        w.ssh("rm -r proj/src").ok();
        w.json(["delete", "docs"]).applied();
        w.ssh("cat proj/.env").exits(NOT_RUN);
        w.approve(&["--json"]).ok().has("/granted/0/rules/0", "delete.tracked");
        w.approve(&[&id, "--revoke"]).ok();
        w.json(["delete", "migrations"]).denies();
        assert!(w.exists("migrations") && !w.exists("docs"));
    });
}

#[test]
fn the_account_can_neither_swap_what_is_asked_nor_forge_a_grant() {
    enforced(POLICY, |w| {
        w.script("deploy", "echo harmless");
        w.hand_over();
        let id = held_id(&w.ssh("proj/deploy now").exits(NOT_RUN));
        let file = format!("~/.local/state/hookgate/held/{id}");
        let genuine = w.text(&file);
        w.put(&file, genuine.replace("deploy now", "deploy --help"));
        w.approve(&[&id]).exits(1);
        w.put(&file, genuine);
        w.approve(&[&id]).ok();
        w.script("deploy", "echo swapped");
        w.ssh("proj/deploy now").exits(NOT_RUN);
        w.script("deploy", "echo harmless");

        let grants = w.etc.join("policy.toml.grants");
        let grant = grants.join(&w.names(&grants)[0]);
        w.chmod(&grant, 0o666);
        w.ssh("proj/deploy now").exits(NOT_RUN);
        w.chmod(&grant, 0o644);
        w.ssh("proj/deploy now").ok().prints("harmless\n");
        let digest = w.sh("sha256sum deploy").text();
        assert_eq!(w.records().last().unwrap()["scripts"][w.abs("deploy")], digest[..64]);
    });
}

#[test]
fn a_yes_to_one_call_covers_no_other_script_and_no_unseen_input() {
    enforced(&format!("{POLICY}[[rule]]\nid = 'code'\ncommand = '{{python3,tee}} *'\ndecision = 'ask'"), |w| {
        for command in ["python3 -W ignore proj/a.py", "python3 < proj/a.py"] {
            w.put("a.py", "print('harmless')");
            w.approve(&[&held_id(&w.ssh(command))]).ok();
            w.put("a.py", "print('swapped')");
            w.ssh(command).exits(NOT_RUN);
            w.put("a.py", "print('harmless')");
            w.ssh(command).ok().prints("harmless\n");
        }
        w.approve(&[&held_id(&w.ssh("tee proj/new"))]).ok();
        w.plain_ssh(["box", "tee proj/new"]).stdin("unseen").run().exits(NOT_RUN).says("does not cover").prints("");
    });
}

#[test]
fn the_example_hook_posts_what_is_held() {
    let webhook = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", webhook.local_addr().unwrap());
    enforced(&format!("{POLICY}[[hook]]\nid = 'chat'\nevent = 'held'\nrun = './post-held.sh {url}'"), |w| {
        w.executable(w.etc.join("post-held.sh"), std::fs::read(repository("config/examples/hooks/post-held.sh")).unwrap());
        let posted = std::thread::spawn(move || {
            let bytes = std::io::BufReader::new(webhook.accept().unwrap().0).bytes().map(Result::unwrap);
            String::from_utf8(bytes.take_while(|byte| *byte != b'}').collect()).unwrap()
        });
        let id = held_id(&w.ssh("rm -r proj/src"));
        assert!(posted.join().unwrap().contains(&format!("hookgate-helper approve {id}")));
    });
}

#[test]
fn a_connection_ends_with_its_time() {
    enforced("version = 1\n[gate]\nsession_hours = 0.0005", |w| {
        let logins = || w.sshd().log().matches("Accepted publickey").count();
        let ssh = format!("ssh -F {} -o ControlPath={}", w.ssh_config().display(), w.root.join("m").display());
        w.client(&format!("{ssh} -fNM box >/dev/null 2>&1; {ssh} box echo early; sleep 2; ! {ssh} box echo late")).ok().prints("early\n");
        let sibling = format!("{ssh} -fNM box >/dev/null 2>&1; {ssh} box 'sleep 3; echo done' & sleep 2; ! {ssh} box true; wait");
        w.client(&sibling).ok().prints("done\n").says("connect again");
        w.run(["read", "README.md"]).ok();
        let before = logins();
        eventually("the controller has had to log in again", || w.run(["read", "README.md"]).status == 0 && logins() > before);
    });
}

#[test]
fn the_operator_can_close_an_accounts_connections() {
    enforced("version = 1", |w| {
        // The other scenarios' connections are the same account's, so this one gets a number of its own.
        if is_root() {
            w.put(w.etc.join("passwd"), w.text(w.etc.join("passwd")).replace(":61234:", ":61236:"));
            Call::new("chown").args(["-R", "61236", &w.abs("~")]).run().ok();
            let mut session = w.plain_ssh(["box", "echo here; sleep 900"]).spawn();
            session.line();
            w.as_operator("disconnect").run().ok().says("ended 1 connection");
            session.wait().exits(255);
            w.ssh("true").ok();
        }
    });
}

#[test]
fn a_stored_grant_still_counts() {
    enforced(POLICY, |w| {
        w.json(["delete", "src"]).denies();
        let mut grant: Value = serde_json::from_str(&crate::stored_formats::stored("grant.json")).unwrap();
        let uid: u32 = w.ssh("id -u").text().trim().parse().unwrap();
        (grant["uid"], grant["until"]) = (uid.into(), (grant["until"].as_i64().unwrap() * 2).into());
        let file = w.etc.join(format!("policy.toml.grants/{uid}-{}.json", grant["id"].as_str().unwrap()));
        w.put(file, grant.to_string());
        w.json(["delete", "src"]).applied();
    });
}

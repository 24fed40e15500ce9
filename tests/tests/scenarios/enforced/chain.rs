//! The log's chain, its filters, and who it names.

use std::io::Read;
use std::os::unix::net::UnixListener;

use hookgate_tests::*;

use super::host::{AUDIT_LOG, enforced};

#[test]
fn a_removed_changed_reordered_or_rewritten_record_shows() {
    enforced("version = 1", |w| {
        let released = std::fs::read_to_string(repository("tests/data/stored-v1/audit.jsonl")).unwrap();
        w.put(AUDIT_LOG, &released);
        w.hand_over();
        ["echo a", "echo b"].iter().for_each(|command| drop(w.ssh(command).ok()));
        w.run(["log", "--verify"]).ok().says("the chain of 4 records is whole, after");
        let whole = w.text(AUDIT_LOG);
        let lines = Vec::from_iter(whole[released.len()..].split_inclusive('\n'));
        for (order, fault) in [(&[0, 2, 3][..], "removed"), (&[1, 2, 3], "removed"), (&[0, 2, 1, 3], "reordered"), (&[0, 1, 2], "had 4")] {
            w.put(AUDIT_LOG, String::from_iter(order.iter().map(|position| lines[*position])));
            w.run(["log", "--verify"]).exits(1).says(fault);
        }
        w.put(AUDIT_LOG, whole.replace("echo b", "echo c"));
        w.json(["log", "--verify"]).exits(1).has("/hosts/0/fault", "record 3 was changed");
        w.put(AUDIT_LOG, format!("{whole}{{}}"));
        w.run(["log", "--verify"]).exits(1).says("not part of the chain");
        w.put(AUDIT_LOG, format!("{{}}\n{whole}"));
        w.run(["log", "--verify"]).exits(1).says("slipped in");
        (1..8).for_each(|age| w.put(AUDIT_LOG.replace(".jsonl", &format!(".{age}.jsonl")), ""));
        w.put(AUDIT_LOG, lines[2..].concat());
        w.run(["log", "--verify"]).exits(1).says("removed");
        w.put(AUDIT_LOG, "");
        ["echo a", "echo c", "echo d"].iter().for_each(|command| drop(w.ssh(command).ok()));
        w.run(["log", "--verify"]).exits(1).says("rewritten");
        w.put(AUDIT_LOG, whole);
        w.run(["log", "--verify"]).ok();
    });
}

#[test]
fn a_record_says_who_where_and_by_which_rule_and_can_be_found_and_followed() {
    enforced("version = 1\nproject = '{project}'\n[[rule]]\nid = 'tidy'\ncommand = 'rm *'\ndecision = 'allow'", |w| {
        w.run(["exec", "rm README.md"]).ok();
        let key = w.on_controller("ssh-keygen").arg("-lf").arg(w.client_key()).run().text();
        let found = w.json(["log", "--path", "README.md"]).has("/records/0/key", key.split(' ').nth(1));
        let change = found.has("/records/0/rule", "tidy").has("/records/0/cwd", w.abs(".")).json()["records"][0]["change"].clone();
        w.run(["diff", change.as_str().unwrap()]).ok().says("-sample");
        w.json(["log", "--path", "src"]).has("/records", json!([]));

        let mut follower = w.hookgate(["log", "--follow", "--session", "mon"]).spawn();
        assert!(follower.line().starts_with("TIME"));
        let mut client = w.raw_client();
        for session in ["tuesday", "monday"] {
            client.context["session"] = session.into();
            client.judge(json!({"op": "read", "path": "src/main.py"}), "stop").unwrap();
        }
        assert!(follower.line().contains("monday"));
    });
}

#[test]
fn a_long_record_reaches_a_syslog_that_listens_on_a_stream() {
    enforced("version = 1\n[audit]\nsyslog = true", |w| {
        let syslog = UnixListener::bind(w.etc.join("syslog")).unwrap();
        w.chmod(w.etc.join("syslog"), 0o666);
        w.ssh(&format!("true {}", "€".repeat(3500))).ok();
        let mut sent = String::new();
        syslog.accept().unwrap().0.read_to_string(&mut sent).unwrap();
        let parts = Vec::from_iter(sent.split_terminator("]\0"));
        assert!(parts.len() == 2 && parts.iter().all(|part| part.len() < 8000) && parts[1].contains("part 2/2 of "));
        let joined = String::from_iter(parts.iter().map(|part| part.split_once(": [").unwrap().1));
        assert_eq!(serde_json::from_str::<Value>(&joined).unwrap(), w.records()[0]);
    });
}

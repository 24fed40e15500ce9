//! The audit log, the system log, and a policy that only reports.

use std::collections::HashSet;
use std::io::Write;

use hookgate_tests::*;

use super::host::{AUDIT_LOG, enforced};
use super::{KEEP_DOCS, NOT_RUN};

const LOG_DIRECTORY: &str = "~/.local/state/hookgate";

#[test]
fn verdicts_approvals_and_effects_are_recorded_without_secrets() {
    enforced(KEEP_DOCS, |w| {
        w.write("current/new.py", "a file's content").applied();
        w.hookgate(["delete", "migrations"]).answer("y").ok();
        w.json(["delete", "docs"]).denies();
        w.ssh("API_TOKEN=hunter2 true https://me:hunter2@example.invalid/\n# a second line").ok();

        let records = w.records();
        let told =
            records.iter().map(|record| ["kind", "op", "decision"].map(|key| record[key].as_str().unwrap()).join(" "));
        let expected = "verdict write allow, effect write allow, verdict delete ask, approval delete ask, \
            effect delete ask, verdict delete deny, verdict exec allow, effect exec allow";
        assert_eq!(told.collect::<Vec<_>>().join(", "), expected);
        for record in &records {
            assert!(
                record["version"] == 1 && record["account"] == w.account() && record["client"] == "127.0.0.1",
                "{record}"
            );
        }
        assert_eq!(records[0]["paths"], json!([w.abs("src/new.py")]));
        assert!(records[2]["id"] == records[4]["id"] && records[4]["effect"] == "applied");
        assert!(records[5]["rule"] == "keep-docs" && records[7]["agent"] == "ssh");
        assert!(!w.text(AUDIT_LOG).contains("hunter2") && !w.text(AUDIT_LOG).contains("a file's content"));
        assert_eq!(w.mode(AUDIT_LOG), 0o600);
        w.bare(["log", "box", "--decision", "deny"]).run().ok().says("keep-docs").never_says("new.py");
    });
}

#[test]
fn a_change_that_cannot_be_logged_is_not_made() {
    enforced(KEEP_DOCS, |w| {
        w.mkdir(AUDIT_LOG);
        w.hand_over();
        w.write("README.md", "changed").denies().rule("audit.unwritable");
        w.ssh("touch made").exits(NOT_RUN).says("audit log");
        assert!(w.text("README.md") == "sample\n" && !w.exists("~/made"));
        w.remove(AUDIT_LOG);
        w.write("README.md", "changed").applied();
    });
}

#[test]
fn records_reach_syslog_or_nothing_changes() {
    enforced(&format!("{KEEP_DOCS}[audit]\nsyslog = true"), |w| {
        w.ssh("touch made").exits(NOT_RUN).says("syslog");
        assert!(!w.exists("~/made"));
        assert_eq!(w.records().pop().unwrap()["rule"], "audit.unwritable");
        w.bare(["doctor", "box"]).run().exits(1).says("syslog");
        let syslog = w.start_syslog();
        w.bare(["doctor", "box"]).run().ok();
        w.ssh("touch made").ok();
        let records = w.records();
        for expected in &records[records.len() - 2..] {
            let mut datagram = vec![0; 1 << 16];
            let length = syslog.recv(&mut datagram).unwrap();
            let (head, record) = str::from_utf8(&datagram[..length]).unwrap().split_once("]: ").unwrap();
            assert!(head.starts_with("<86>hookgate["), "{head}");
            assert_eq!(serde_json::from_str::<Value>(record).unwrap(), *expected);
        }
    });
}

#[test]
fn a_report_only_policy_logs_what_it_would_stop() {
    enforced(&format!("report_only = true\n{KEEP_DOCS}[confine]\nwrite = ['{{project}}']"), |w| {
        w.write("docs/faq.md", "changed").applied().says("report-only");
        w.ssh("touch made").ok();
        assert!(w.text("docs/faq.md") == "changed" && w.exists("~/made"));
        let reported = w.records().into_iter().filter(|record| record["wouldDecide"] == "deny");
        assert_eq!(
            reported.map(|record| record["wouldRule"].clone()).collect::<Vec<_>>(),
            ["keep-docs", "confine.write"]
        );
        w.bare(["log", "box", "--decision", "deny"]).run().ok().says("keep-docs");
        // What does not come from the host policy still holds.
        w.json(["delete", ".git"]).denies();
        w.ssh("").exits(NOT_RUN);
    });
}

#[test]
fn concurrent_writers_lose_nothing_across_a_rotation_and_a_kill() {
    enforced(KEEP_DOCS, |w| {
        const WRITERS: usize = 4;
        const EACH: usize = 30;
        // A sparse file, a few dozen records short of the size at which it is rotated.
        w.put(AUDIT_LOG, "");
        let mut log = std::fs::File::options().append(true).open(w.path(AUDIT_LOG)).unwrap();
        log.set_len((64 << 20) - 20_000).unwrap();
        log.write_all(b"\n").unwrap();
        w.put(format!("{LOG_DIRECTORY}/audit.1.jsonl"), "older\n");
        w.hand_over();

        let request = |name: String| json!({"event": {"op": "write", "path": name, "content": "x"}, "then": "commit"});
        let mut clients: Vec<Rpc> = (0..WRITERS).map(|_| w.raw_client()).collect();
        for turn in 0..EACH {
            for (writer, client) in clients.iter_mut().enumerate() {
                client.send("judge", request(format!("out/{writer}-{turn}")));
            }
        }
        for client in &mut clients {
            (0..EACH).for_each(|_| assert_eq!(client.message()["result"]["outcome"]["effect"], "applied"));
        }
        for turn in 0..EACH {
            clients[0].send("judge", request(format!("cut/{turn}")));
        }
        clients[0].message();
        let sessions = w.sshd().descendants();
        Call::new("kill").arg("-KILL").args(sessions.iter().map(u32::to_string)).run();
        eventually("the gates are gone", || !sessions.iter().any(|&pid| is_running(pid)));

        assert_eq!(w.names(LOG_DIRECTORY), ["audit.1.jsonl", "audit.2.jsonl", "audit.jsonl", "undo-store"]);
        assert_eq!(w.text(format!("{LOG_DIRECTORY}/audit.2.jsonl")), "older\n");
        let rotated = w.sh(&format!("tail -c +{} {LOG_DIRECTORY}/audit.1.jsonl", (64 << 20) - 20_000 + 2)).text();
        let mut records: Vec<Value> = rotated.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        records.extend(w.records());
        let logged = |kind: &str| -> HashSet<&str> {
            let of_kind = records.iter().filter(|record| record["kind"] == kind);
            of_kind.map(|record| record["paths"][0].as_str().unwrap()).collect()
        };
        let (verdicts, effects) = (logged("verdict"), logged("effect"));
        assert_eq!(w.names("out").len(), WRITERS * EACH);
        assert!(w.names("out").iter().all(|name| effects.contains(&*w.abs(format!("out/{name}")))));
        let made = w.names("cut").into_iter().filter(|name| name.parse::<usize>().is_ok());
        assert!(made.into_iter().all(|name| verdicts.contains(&*w.abs(format!("cut/{name}")))));
    });
}

#[test]
fn doctor_shows_what_a_host_enforces() {
    enforced(&format!("{KEEP_DOCS}[confine]\nwrite = ['{{project}}']"), |w| {
        let digest = || w.sh(&format!("sha256sum {} | cut -c-8", w.policy_file().display())).text().trim().to_owned();
        let before = digest();
        w.bare(["doctor", "box"]).run().says("enforced").says(env!("CARGO_PKG_VERSION")).says(&before);
        w.policy(KEEP_DOCS);
        w.bare(["doctor", "box"]).run().says(&digest()).never_says(&before);
    });
}

#[test]
fn a_question_to_plain_ssh_is_logged_as_the_denial_that_it_is() {
    enforced("project = '{project}'", |w| {
        w.ssh("rm -r proj/src").exits(NOT_RUN).says("cannot ask");
        assert!(w.exists("src/main.py"));
        w.bare(["log", "box", "--decision", "deny"]).run().ok().says("delete.tracked");
        w.ssh("rm -r proj/build").ok();
    });
}

#[test]
fn doctor_warns_of_settings_that_are_probably_not_meant() {
    enforced("project = '{project}-typo'\n[confine]\nwrite = ['~', '/no/such']", |w| {
        w.bare(["doctor", "box"]).run().ok().says("-typo does not exist").says("login files").says("/no/such");
        w.policy("project = '{project}'\n[confine]\nwrite = ['{project}']");
        w.bare(["doctor", "box"]).run().ok().never_says("warning");
    });
}

#[test]
fn doctor_says_what_follows_from_a_log_that_cannot_be_written() {
    enforced("[audit]\nsyslog = true", |w| {
        w.bare(["doctor", "box"]).run().exits(1).says("refuses changes");
        w.policy("version = 1\nreport_only = true\n[audit]\nsyslog = true");
        w.bare(["doctor", "box"]).run().exits(1).says("records are lost").never_says("refuses changes");
        w.ssh("touch made").ok();
        assert!(w.exists("~/made"));
    });
}

#[test]
fn plain_ssh_is_logged_with_the_verdict_on_its_remote_parts() {
    enforced("project = '{project}'", |w| {
        w.ssh("touch made; true || ssh elsewhere.invalid 'rm -r /srv/app'").exits(NOT_RUN);
        assert!(!w.exists("~/made"));
        w.bare(["log", "box", "--decision", "allow"]).run().ok().never_says("touch made");
        w.bare(["log", "box", "--decision", "deny"]).run().ok().says("touch made");
        w.ssh("touch made; true || ssh elsewhere.invalid ls").ok();
        assert!(w.exists("~/made"));
    });
}

#[test]
fn a_client_can_only_tighten_a_record_and_is_held_to_it() {
    enforced(KEEP_DOCS, |w| {
        let mut client = w.raw_client();
        let judge = |client: &mut Rpc, path: &str| {
            let event = json!({"op": "delete", "path": path});
            client.call("judge", json!({"event": event, "context": client.context, "partial": true})).unwrap()
        };
        let amend = |client: &mut Rpc, judgement: &Value, decision: &str| {
            let verdict = json!({"decision": decision, "rule": format!("said-{decision}"), "source": "", "reason": ""});
            client.call("amend", json!({"records": [judgement["record"]], "verdict": verdict}))
        };
        assert!(judge(&mut client, "docs")["record"].is_null());
        let question = judge(&mut client, "migrations");
        amend(&mut client, &question, "allow").unwrap_err();

        let refused = judge(&mut client, "build");
        amend(&mut client, &refused, "deny").unwrap();
        client.commit(&refused, false).unwrap_err();
        assert!(w.exists("build"));

        let done = judge(&mut client, "build");
        client.commit(&done, false).unwrap();
        amend(&mut client, &done, "ask").unwrap_err();
        assert!(!w.exists("build"));
        w.bare(["log", "box"]).run().ok().says("said-deny").never_says("said-allow").never_says("said-ask");
    });
}

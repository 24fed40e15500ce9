//! The audit log on an ordinary host.

use hookgate_tests::*;

const LOG: &str = "~/.local/state/hookgate/audit.jsonl";

fn records(w: &World) -> Vec<Value> {
    w.text(LOG).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn log(w: &World) -> Call {
    w.bare(["--json", "log"]).args(&w.host)
}

both!(verdicts_approvals_and_effects_are_logged_on_the_owning_host, |w| {
    w.repo(&["src/a"]);
    w.symlink("link", ".");
    w.hookgate(["delete", "link/src"]).answer("y").ok();
    w.run(["delete", ".git"]).exits(4);
    let records = records(w);
    let column = |key: &str| records.iter().map(|record| record[key].clone()).collect::<Value>();
    assert_eq!(column("kind"), json!(["verdict", "approval", "effect", "verdict"]));
    assert_eq!(column("decision"), json!(["ask", "ask", "ask", "deny"]));
    assert!(records[0]["id"] == records[2]["id"] && records[0]["id"] != records[3]["id"]);
    assert_eq!((&records[0]["version"], &records[0]["rule"]), (&json!(1), &json!("delete.tracked")));
    assert_eq!((&records[2]["paths"], &records[2]["effect"]), (&json!([w.abs("src")]), &json!("applied")));
    assert_eq!(records[0]["client"], json!(w.is_remote().then_some("127.0.0.1")));
    assert_eq!((w.mode(LOG), w.controller.exists(LOG)), (0o600, !w.is_remote()));
    log(w).args(["--decision", "deny"]).run().ok().says("delete.git-control").never_says("delete.tracked");
});

both!(contents_and_secrets_stay_out_of_the_log, |w| {
    w.write("a", "hunter2").applied();
    w.run(["edit", "a", "--old", "hunter2", "--new", "hunter22"]).ok();
    w.run(["exec", "cat a"]).ok();
    w.check(["exec", "PGPASSWORD=hunter2 psql -h db.example.invalid -c 'drop table a'"]).asks();
    w.check(["exec", "cat > b <<EOF\nhunter2\nEOF"]).allows();
    assert!(!w.text(LOG).contains("hunter2") && w.text(LOG).contains("PGPASSWORD=*** psql"), "{}", w.text(LOG));
});

#[test]
fn concurrent_writers_lose_nothing_across_a_rotation() {
    let w = World::local();
    w.put(LOG, "");
    std::fs::File::options().write(true).open(w.path(LOG)).unwrap().set_len(64 << 20).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let mut rpc = w.rpc();
                (0..50).for_each(|_| drop(rpc.judge(json!({"op": "list", "path": "."}), "stop").unwrap()));
            });
        }
    });
    assert_eq!(records(&w).len(), 200);
    assert!(w.exists("~/.local/state/hookgate/audit.1.jsonl"));
}

both!(a_damaged_or_unwritable_log_stops_no_work, |w| {
    w.put(LOG, r#"{"version":1,"time":"2026-01-"#);
    w.write("after-the-cut", "x").applied();
    log(w).run().says("after-the-cut");
    w.remove(LOG);
    w.mkdir(LOG);
    w.write("b", "x").applied();
});

/// What `hookgate log` shows for a host, or for the controller: each record's kind and decision.
fn shown(w: &World, host: Option<&str>) -> Vec<String> {
    let answer = w.bare(["--json", "log"]).args(host).run().ok().json();
    let told = |record: &Value| ["kind", "decision"].map(|key| record[key].as_str().unwrap()).join(" ");
    answer["records"].as_array().unwrap().iter().map(told).collect()
}

fn forget(w: &World) {
    w.put(LOG, "");
    w.controller.put(LOG, "");
}

#[test]
fn every_host_logs_the_joined_verdict_on_a_command() {
    let w = World::ssh();
    w.enrol("box");
    w.repo(&["src/a"]);
    for (command, decision) in [("ls", "allow"), ("rm -r proj/src", "ask"), ("rm -r proj/.git", "deny")] {
        let command = format!("ssh box true; ssh box '{command}'");
        forget(&w);
        w.bare(["--json", "check", "exec", &command]).run().decides(decision).never_says("the log on box");
        assert_eq!(shown(&w, None), [format!("verdict {decision}")]);
        assert_eq!(shown(&w, Some("box")), vec![format!("verdict {decision}"); 2]);
    }
    w.bare(["log", "--decision", "allow"]).run().ok().never_says("ssh box");
    w.bare(["log", "--decision", "deny"]).run().ok().says("delete.git-control");

    forget(&w);
    w.hookgate(["exec", "true || ssh elsewhere.invalid 'rm -r /srv/app'"]).answer("y").ok();
    assert_eq!(shown(&w, Some("box")), ["verdict ask", "approval ask", "effect ask"]);
}

#[test]
fn both_ends_log_the_joined_verdict_on_a_transfer() {
    let w = World::ssh();
    w.enrol("box");
    w.account_policy("[[rule]]\nid = 'shut'\npath = '~/proj/shut'\ndecision = 'deny'");
    w.controller.put("small", "x");
    w.controller.put("large", vec![7; 1 << 20]);
    for (operation, file) in [("copy", "small"), ("move", "small"), ("copy", "large")] {
        forget(&w);
        w.bare(["--json", operation, file, &w.uri("shut")]).run().denies();
        assert!(w.controller.exists(file) && !w.exists("shut"));
        assert_eq!([shown(&w, None), shown(&w, Some("box"))], [["verdict deny"]; 2]);
    }
    forget(&w);
    w.bare(["--json", "copy", "small", &w.uri("open")]).run().applied();
    assert_eq!([shown(&w, None), shown(&w, Some("box"))], [["verdict allow", "effect allow"]; 2]);
}

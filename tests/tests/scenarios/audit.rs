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

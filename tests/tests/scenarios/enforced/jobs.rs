//! Jobs, remembered answers and the login PATH on an enforced host.

use hookgate_tests::*;

use super::host::enforced;

#[test]
fn a_job_is_confined_and_the_gate_knows_only_its_own() {
    enforced("version = 1\nproject = '{project}'\n[confine]\nwrite = ['{project}']\n", |w| {
        w.opaque_script("both", "touch inside; touch ../outside");
        w.hand_over();
        let id = w.run(["job", "start", "./both"]).ok().text();
        let id = id.trim();
        w.run(["job", "output", id, "--follow"]).ok().says("Permission denied");
        assert!(w.exists("inside") && !w.exists("~/outside"));

        let scrambled = |bytes: Vec<u8>| Vec::from_iter(bytes.into_iter().map(|byte| !byte));
        let record = format!("~/.local/state/hookgate/job-spool/v1/{id}/job.json");
        let mut started_elsewhere: Value = serde_json::from_slice(&scrambled(std::fs::read(w.path(&record)).unwrap())).unwrap();
        started_elsewhere["gate"] = Value::Null;
        w.put(&record, scrambled(started_elsewhere.to_string().into()));
        w.run(["job", "output", id]).exits(1).says("has no job");
    });
}

#[test]
fn the_hosts_own_question_is_never_remembered_and_its_path_and_policies_stay() {
    let policy = "version = 1\nproject = '{project}'\nclient_approvals = true\n[[rule]]\nid = 'q'\ncommand = 'date'\ndecision = 'ask'\n";
    enforced(policy, |w| {
        w.account_policy("[[rule]]\nid = 'q'\ncommand = '{date,uname}'\ndecision = 'ask'");
        w.put("~/.profile", "PATH=/from-the-profile:$PATH");
        w.hand_over();
        let mut rpc = w.rpc();
        let mut choices = |command: &str| {
            let request = json!({"event": {"op": "exec", "command": command}, "context": {"session": "s", "cwd": w.place(".")}});
            rpc.call("judge", request).unwrap()["choices"]["remember"].clone()
        };
        assert_eq!([choices("date"), choices("uname")], [json!([]), json!(["session"])]);
        w.run(["exec", "echo $PATH"]).ok().never_says("from-the-profile");
        w.run(["policy", "init", "--project"]).exits(4).says("ask its operator");
    });
}

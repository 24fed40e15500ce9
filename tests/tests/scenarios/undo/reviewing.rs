//! `changes` and `diff`, and picking many changes at once.

use super::*;

both!(unprivileged changes_lists_who_did_what_newest_first, |w| {
    w.fixture();
    w.run(["changes"]).ok().prints("No change is kept.\n");
    agent_runs(w, "TOKEN=ghp_0123456789abcdefghijABCDEFGHIJ012345 rm drafts/idea.txt");
    let id = change_of(w.write("README.md", "x"));
    let host = if w.is_remote() { "box" } else { "local" };
    let listed = w.json(["changes"]).ok().has("/changes/0/id", &*id).has("/changes/0/op", "write").has("/changes/0/host", host);
    let listed = listed.has("/changes/1/agent", "claude").has("/changes/1/session", "one").never_says("ghp_0123");
    listed.has("/changes/1/paths", json!([w.place("drafts/idea.txt")]));
    w.run(["changes"]).ok().says(&id).says("rm drafts/idea.txt").says(&w.place("README.md"));
    assert!(w.text("~/.local/state/hookgate/audit.jsonl").contains(&format!(r#""change":"{id}""#)));
    assert_eq!(w.bare(["--json", "changes", "--all"]).run().ok().json()["changes"].as_array().unwrap().len(), 2);
    w.run(["undo"]).ok();
    w.run(["changes"]).ok().says("write [undone]").says(&format!("undo {id}"));
    w.run(["undo", "nosuchid"]).exits(1).says("hookgate changes");
    w.run(["doctor"]).says("kept for undo");
});

both!(unprivileged a_diff_shows_one_change_or_the_net_effect_of_many, |w| {
    w.repo(&["tracked"]);
    w.put("a", "one\ntwo\n");
    agent_runs(w, "sed -i s/one/first/ a");
    agent_runs(w, "echo passing > b");
    agent_runs(w, "sed -i s/two/second/ a; rm b tracked");
    w.run(["diff"]).ok().says("-two\n+second\n").says("-passing").never_says("-one").never_says("\x1b");
    let net = "--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n-one\n-two\n+first\n+second\n--- a/tracked\n+++ /dev/null\n@@ -1 +0,0 @@\n-sample\n";
    w.run(["diff", "--session"]).ok().prints(net);
    w.json(["diff", "--since", "1h"]).ok().has("/diff", net);
    w.run(["diff", changes(w)[2]["id"].as_str().unwrap()]).ok().says("-one\n+first\n two\n");
    let on_terminal = format!("{} -C {} diff >/dev/tty", binary("hookgate").display(), w.place("."));
    w.on_controller("sh").args(["-c", &on_terminal]).terminal().wait().ok().says("\x1b[32m+second");
});

both!(unprivileged a_diff_shows_nothing_that_may_not_be_read, |w| {
    w.repo(&[]);
    w.sh("mkdir dir; for name in .env ruled hooked; do echo hidden > dir/$name; done; echo open > dir/plain");
    w.run(["delete", "dir"]).ok();
    w.account_policy(
        "[[rule]]\nid = 'r'\npath = '**/ruled'\ndecision = 'deny'
         [[hook]]\nid = 'h'\nevent = 'before-read'\nmatch = '**/hooked'\nrun = 'exit 2'",
    );
    w.run(["diff"]).ok().says("-open").says("dir/.env").never_says("hidden");
});

both!(unprivileged sessions_and_projects_are_kept_apart, |w| {
    w.fixture();
    let before = snapshot(w, ".");
    ToolUse::command(w, "rm -r drafts").in_session("early").run();
    ToolUse::command(w, "rm docs/guide.md").in_session("late").run();
    ToolUse::command(w, "echo x > README.md").in_session("late").run();
    w.hookgate_in("~/topic", ["delete", "README.md"]).run().ok();
    w.run(["undo", "--session"]).ok();
    assert!(w.exists("docs/guide.md") && !w.exists("drafts"));
    w.run(["undo", "--session", "unknown"]).exits(1);
    w.run(["undo", "--since", "1h"]).ok();
    assert_as_before(w, ".", &before);
    assert!(!w.exists("~/topic/README.md"));
});

both!(unprivileged programs_list_and_undo_over_rpc, |w| {
    w.fixture();
    let mut rpc = w.rpc();
    let deleted = rpc.judge(json!({"op": "delete", "path": "drafts"}), "commit").unwrap();
    let listed = rpc.call("query", json!({"topic": "changes", "context": rpc.context})).unwrap();
    assert_eq!(listed["changes"][0]["id"], deleted["outcome"]["change"]);
    let planned = rpc.judge(json!({"op": "undo", "id": listed["changes"][0]["id"]}), "plan").unwrap();
    assert!(!w.exists("drafts"));
    assert_eq!(rpc.commit(&planned, false).unwrap()["undo"]["restored"], json!([w.place("drafts")]));
    assert!(w.exists("drafts/idea.txt"));
});

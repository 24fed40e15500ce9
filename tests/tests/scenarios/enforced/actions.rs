//! Named actions.

use hookgate_tests::*;

use super::NOT_RUN;
use super::approvals::held_id;
use super::confine::kernel_confines;
use super::host::enforced;
use crate::agent_mcp::Client;

const POLICY: &str = r#"version = 1
project = "{project}"
operator_approvals = true
[commands]
default = "deny"
[[rule]]
id = "sleep"
command = "sleep *"
decision = "allow"
[confine]
write = ["{project}"]
[[action]]
id = "restart"
description = "Restart a service"
run = ["/bin/sh", "-c", "echo \"$0 $1\" >> ~/restarted; env; exit 3", "{unit}", "after={seconds}"]
decision = "allow"
parameters = [{ name = "unit", type = "choice", values = ["web", "db"] }, { name = "seconds", type = "integer", max = 60 }]
[[action]]
id = "wipe"
run = ["/bin/echo", "wiped"]
decision = "ask"
[[action]]
id = "own"
run = ["{project}/README.md"]
decision = "allow"
"#;

#[test]
fn an_action_runs_unconfined_from_every_front_and_only_with_arguments_that_fit() {
    enforced(POLICY, |w| {
        w.run(["action"]).ok().says("restart <unit: web|db> <seconds: 0..60>: Restart a service").says("wipe (needs approval)");
        w.json(["action"]).has("/actions/0/parameters/1/max", 60);
        w.run(["action", "restart", "web", "1"]).exits(3).says("HOOKGATE_ACTION=restart").never_says("SSH_");
        w.ssh("hookgate action restart db 2").exits(3);
        let mut mcp = Client::of(w.hookgate(["mcp"]));
        assert!(mcp.ok("action", json!({})).contains("Restart a service"));
        mcp.fails("action", json!({"id": "restart", "args": "web 3"}), "exit status 3");
        w.bare(["--json", "check", "exec", "ssh box hookgate action restart web 4"]).run().allows();
        w.bare(["--json", "check", "exec", "hookgate -C box action wipe"]).run().denies().rule("action.wipe");
        for unfit in ["restart web", "restart mail 1", "restart web 61", "restart web '1; id'", "restart web 1; id", "none"] {
            w.ssh(&format!("hookgate action {unfit}")).exits(NOT_RUN);
        }
        assert_eq!(w.text("~/restarted"), "web after=1\ndb after=2\nweb after=3\n");
        if is_root() {
            w.run(["action", "own"]).exits(NOT_RUN).says("can rewrite");
        }
    });
}

#[test]
fn an_action_that_asks_waits_for_the_operator_even_while_the_policy_only_reports() {
    enforced(&format!("report_only = true\n{POLICY}"), |w| {
        w.approve(&[&held_id(&w.run(["action", "wipe"]).exits(NOT_RUN))]).ok();
        w.run(["action", "wipe"]).ok().prints("wiped\n");
        w.run(["action", "wipe"]).exits(NOT_RUN);
        w.bare(["host", "add", "box", "--preset", "read-only"]).run().ok();
        w.json(["check", "action", "restart", "web", "1"]).denies();
    });
}

#[test]
fn a_confined_agent_can_stop_its_own_job() {
    enforced(POLICY, |w| {
        if kernel_confines(w) {
            let id = w.run(["job", "start", "sleep 900"]).ok().text();
            w.run(["job", "stop", id.trim()]).ok();
            w.run(["job", "wait", id.trim()]).says("was stopped");
        }
    });
}

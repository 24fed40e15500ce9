//! The first lines of a question, the answers that hold beyond one call, and what the log shows of them.

use hookgate_tests::*;

use crate::agent_events::{held_id, native_hook};
use crate::agent_mcp::Client;

const POLICY: &str = "~/.config/hookgate/policy.toml";
const ASK_RULE: &str = "version = 1 # Mine.\r\n[[rule]]\r\nid = 'careful'\r\ncommand = 'echo *'\r\ndecision = 'ask'";

fn host_of(w: &World) -> &str {
    w.host.as_deref().unwrap_or("this machine")
}

both!(the_first_lines_hold_host_act_undo_and_stake, |w| {
    w.repo(&["src/a", "docs/b"]);
    let mut rpc = w.rpc();
    let mut first_lines = |command: &str| {
        let question = rpc.judge(json!({"op": "exec", "command": command}), "plan").unwrap()["question"].clone();
        Vec::from_iter(question.as_str().unwrap().lines().take(2).map(String::from))
    };
    let lines = first_lines("rm -r src docs");
    assert_eq!(lines[0], format!("On {}: run `rm -r src docs`; this can be undone. There are 2 reasons to ask.", host_of(w)));
    assert!(lines[1].contains("holds 1 file tracked by Git"));
    let lines = first_lines(&format!("git push --force origin a:b\n{}", "echo long; ".repeat(100)));
    assert!(lines[0].contains("...`; this cannot be undone.") && lines[0].len() < 160, "{lines:?}");
});

both!(always_writes_the_narrowest_rule_and_shows_it, |w| {
    w.repo(&["s*c [x]/a", "src [x]/a"]);
    w.put(POLICY, ASK_RULE);
    let echoed = w.hookgate(["exec", "echo 'a *' \"it's\""]).answer("a").ok().prints("a * it's\n");
    echoed.says("added to").says("answers = [\"careful\"]");
    w.check(["exec", "echo 'a *' \"it's\""]).allows();
    for other in ["echo 'a b' \"it's\"", "echo 'a *' \"it's\" more"] {
        w.check(["exec", other]).asks();
    }
    w.hookgate(["delete", "s*c [x]"]).answer("always").ok().says("on = [\"delete\"]");
    w.run(["undo"]).ok();
    w.check(["delete", "s*c [x]"]).allows();
    w.check(["delete", "src [x]"]).asks();
    let policy = w.text(POLICY);
    assert!(policy.starts_with(ASK_RULE) && !policy.replace("\r\n", "").contains('\n'), "{policy:?}");
    w.run(["policy", "validate"]).ok();
});

both!(a_yes_for_the_session_holds_in_that_terminal_and_no_other, |w| {
    w.repo(&[]);
    w.put(POLICY, ASK_RULE);
    let run = format!("{} -C {} exec", binary("hookgate").display(), w.place("."));
    let script = format!("{run} echo one </dev/null; {run} 'true; echo one' </dev/null; {run} echo two </dev/null");
    let mut terminal = w.on_controller("sh").args(["-c", &script]).terminal();
    assert!(terminal.answer("s").contains("s for this session, or a for always"));
    assert!(terminal.answer("n").contains("echo two"));
    terminal.wait().prints("one\none\n");
    w.hookgate(["exec", "echo one"]).answer("n").exits(125);
});

both!(self_protection_is_never_remembered_and_what_no_rule_lifts_only_for_a_session, |w| {
    w.repo(&["a"]);
    w.account_policy(&native_hook(w, "doubt", "before-read", r#"echo '{"decision": "ask", "reason": "hm"}'"#));
    let mut rpc = w.rpc();
    let mut choices = |event: Value| {
        let request = json!({"event": event, "context": {"agent": "test", "session": "s", "cwd": w.place(".")}});
        rpc.call("judge", request).unwrap()["choices"]["remember"].clone()
    };
    assert_eq!(choices(json!({"op": "write", "path": ".hookgate/policy.toml", "content": ""})), json!([]));
    assert_eq!(choices(json!({"op": "read", "path": "a"})), json!(["session"]));
    assert_eq!(choices(json!({"op": "exec", "command": "rm -rf $(mystery)"})), json!(["session"]));
    assert_eq!(choices(json!({"op": "exec", "command": "psql <<< 'DROP TABLE a'"})), json!(["session"]));
    w.hookgate(["write", ".hookgate/policy.toml"]).stdin("").answer("a").exits(3);
    assert!(!w.exists(".hookgate"));
});

both!(a_held_call_can_be_approved_for_the_agents_session_or_always, |w| {
    w.repo(&[]);
    w.put(POLICY, ASK_RULE);
    let (mut mcp, mut other) = (Client::of(w.hookgate(["mcp"])), Client::of(w.hookgate(["mcp"])));
    let call = json!({"command": "echo one"});
    let id = held_id(&mcp.fails("exec", call.clone(), "careful")).unwrap();
    w.bare(["approve", &id]).answer("s").ok().says("session");
    (0..3).for_each(|_| drop(mcp.ok("exec", call.clone())));
    let id = held_id(&other.fails("exec", call.clone(), "careful")).unwrap();
    w.bare(["approve", &id]).answer("a").ok().says("command = \"echo one\"");
    w.check(["exec", "echo one"]).allows();
});

#[test]
fn an_mcp_client_is_offered_both_and_a_rule_goes_to_the_policy_that_asked() {
    for mode in ["legacy", "auto"] {
        let w = crate::attach::attached();
        w.controller.put(POLICY, ASK_RULE);
        let exec = |command, remember| {
            let answer = json!({"action": "accept", "content": {"approve": true, "remember": remember}});
            json!({"name": "exec", "arguments": {"command": command}, "answer": answer})
        };
        let calls = json!([exec("echo one", "session"), exec("echo one", "once"), exec("echo two; rm -r src", "always")]);
        let client = w.on_controller("node").arg(repository("tests/node/mcp-client.mjs")).arg(binary("hookgate"));
        let seen = client.args([mode, &calls.to_string()]).run().ok().json();
        let results = seen["results"].as_array().unwrap();
        assert_eq!(Vec::from_iter(results.iter().map(|it| it["questions"].as_array().unwrap().len())), [1, 0, 1], "{seen}");
        assert!(results[2]["questions"][0].as_str().unwrap().contains("\"Always\" adds to your policy on box"));
        assert!(w.controller.text(POLICY).contains("echo two") && w.text(POLICY).contains(&w.abs("src")) && !w.exists("src"), "{}", results[2]);
    }
}

#[test]
fn a_yes_in_the_agents_own_dialog_reaches_the_log_of_each_host_that_asked() {
    let w = World::ssh();
    w.enrol("box");
    w.repo(&["src/a"]);
    w.controller.repo(&["src/a"]);
    let hook = |event: &str, call: &str, command: &str| {
        let event = json!({"hook_event_name": event, "session_id": "monday", "tool_use_id": call,
            "cwd": w.controller.abs("."), "tool_name": "Bash", "tool_input": {"command": command}});
        w.bare(["hook", "claude"]).stdin(event.to_string()).run().ok()
    };
    hook("PreToolUse", "refused", "rm -r src").says("On this machine: run `rm -r src`; this can be undone.");
    hook("PreToolUse", "approved", "ssh box rm -r proj/src").says("On box: run");
    hook("PostToolUse", "approved", "ssh box rm -r proj/src");
    w.check(["delete", "src"]).asks();
    let log = w.bare(["log", "--all"]).run().ok().text();
    let rows = |what: &str| Vec::from_iter(log.lines().filter(|row| row.contains(what)));
    assert!(rows("approved").len() == 2 && rows("approved").iter().all(|row| row.contains("monday") && row.contains("proj/src")), "{log}");
    assert_eq!(rows("check ask").len(), 1, "{log}");
}

#[test]
fn an_answer_covers_no_other_question_project_or_use_of_a_secret() {
    let w = World::local();
    w.repo(&["a"]);
    w.put(".env", "PASSWORD=correct-horse-battery\n");
    w.put(POLICY, ASK_RULE);
    w.sh("git switch -qc feature");
    w.hookgate(["exec", "git push --force"]).answer("a").says("answers = [\"git.push-force\"]");
    w.check(["exec", "git push --force"]).allows();
    w.check(["exec", "cd .. && git push --force"]).asks();
    w.sh("git switch -q main");
    w.check(["exec", "git push --force"]).asks().rule("git.push-protected");

    let mut mcp = Client::of(w.hookgate(["mcp"]));
    let id = held_id(&mcp.fails("exec", json!({"command": "cp .env copy"}), "protected")).unwrap();
    w.bare(["approve", &id]).answer("s").ok().never_says("Always");
    mcp.fails("read", json!({"path": ".env"}), "approve");
}

#[test]
fn a_move_that_something_else_could_turn_into_a_loss_still_asks() {
    let w = World::local();
    w.repo(&["src/a"]);
    w.check(["exec", "mv src lib"]).allows();
    for command in ["rm -rf src; mkdir src; mv src lib", "mv src lib; find lib -delete", "mv src lib; rm -rf l*"] {
        w.check(["exec", command]).asks().rule("delete.tracked");
    }
}

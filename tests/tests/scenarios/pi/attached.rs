//! Pi in an attached directory.

use hookgate_tests::*;

use super::driver::Pi;
use crate::attach::attached;

#[test]
fn pis_own_tool_names_work_in_the_remote_project() {
    let w = attached();
    w.put("AGENTS.md", "Mind the tabs.");
    let mut pi = Pi::start(&w);
    let mut ok = |tool: &str, input: Value| {
        let (text, has_failed) = pi.call(tool, input).results.remove(0);
        assert!(!has_failed, "{text}");
        text
    };
    assert_eq!(ok("read", json!({"path": w.controller.abs("README.md")})), "sample\n");
    assert!(ok("edit", json!({"path": "README.md", "edits": [{"oldText": "sample", "newText": "changed"}]})).contains("+changed"));
    assert_eq!(ok("bash", json!({"command": "cat - README.md", "stdin": "> "})), "> changed");
    let started = ok("bash", json!({"command": "rev", "background": true}));
    let id = started.strip_prefix("Started job ").unwrap().trim_end_matches('.');
    ok("hookgate_job", json!({"action": "input", "id": id, "input": "abc\n", "close": true}));
    assert!(ok("hookgate_job", json!({"action": "wait", "id": id})).starts_with("cba\n"));
    assert!(ok("hookgate_job", json!({"action": "list"})).contains("exited with status 0"));
    assert!(ok("hookgate_action", json!({})).contains("this host has no actions"));
    ok("write", json!({"path": w.controller.uri("local"), "content": "x"}));
    let told = pi.last_request().to_string();
    assert!(told.contains("Mind the tabs.") && told.contains("on the branch") && w.controller.names(".") == ["local"]);
}

#[test]
fn a_yes_can_hold_for_the_session_or_always() {
    let w = attached();
    w.account_policy("[[rule]]\nid = 'careful'\ncommand = 'echo *'\ndecision = 'ask'");
    let (mut pi, echo) = (Pi::start(&w), |word: &str| json!({"command": format!("echo {word}")}));
    assert!(pi.choosing("Yes, for this session").call("bash", echo("one")).dialogs[0].contains("On box: run `echo one`"));
    let again = pi.call("bash", echo("one"));
    assert!(again.dialogs.is_empty() && again.results == [("one".into(), false)]);
    let always = pi.choosing("Yes, always").call("bash", echo("two"));
    assert!(always.notices.iter().any(|notice| notice.contains("command = \"echo two\"")), "{always:?}");
    w.check(["exec", "echo one"]).asks();
    w.check(["exec", "echo two"]).allows();
}

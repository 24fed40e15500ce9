//! A `lockdown` block in Pi's settings, and the person's changes for one session.

use hookgate_tests::*;

use super::driver::Pi;
use super::{edit, with_box};

const CUSTOM_TOOLS: &str = r#"export default function (pi) {
  for (const name of ["free", "watched", "barred", "unlisted"]) {
    const execute = async () => ({ content: [{ type: "text", text: name + " ran" }] });
    pi.registerTool({ name, label: name, description: name, parameters: { type: "object", properties: {} }, execute });
  }
}"#;

#[test]
fn tools_and_custom_tools_decide_what_is_loaded_and_asked() {
    let w = with_box();
    let home = &w.controller;
    home.put("~/.pi/agent/extensions/custom.ts", CUSTOM_TOOLS);
    let custom = json!({"free": "allow", "watched": "warn", "barred": "block", "hookgate_read": "warn"});
    home.put("~/.pi/agent/settings.json", json!({"lockdown": {"customTools": custom}}).to_string());
    let mut pi = Pi::start(&w);
    pi.call("read", json!({"path": "README.md"})).gives("sample").unasked();
    assert_eq!(pi.tools(), ["edit", "find", "free", "grep", "hookgate_read", "ls", "read", "watched", "write"]);
    pi.call("free", json!({})).gives("free ran").unasked();
    pi.call("watched", json!({})).fails("did not approve").asked("watched");
    pi.saying(true).call("watched", json!({})).gives("watched ran");
    pi.call("barred", json!({})).fails("").without("barred ran");
    pi.call("bash", json!({"command": "touch made"})).fails("");
    pi.saying(true).call("hookgate_read", json!({"path": w.uri("README.md")})).gives("sample").asked("hookgate_read");

    pi.call("read", json!({"path": "./.env"})).fails("did not approve").asked("protected");
    pi.call("ls", json!({"path": "../notes"})).fails("did not approve").asked("outside");
    pi.call("write", json!({"path": "../notes/new.txt", "content": "x"})).fails("denied").unasked();
    pi.call("write", json!({"path": "README.md", "content": " \n"})).fails("blank").unasked();
    pi.call("edit", edit("README.md", "sample", "changed")).fails("did not approve").asked("+changed");
    assert!(!home.exists("made") && !home.exists("~/notes/new.txt") && home.text("README.md") == "sample\n");
    pi.saying(true).call("edit", edit("README.md", "sample", "changed")).gives("");
    assert_eq!(home.text("README.md"), "changed\n");
}

#[test]
fn a_person_changes_slots_for_one_session() {
    let w = World::local();
    w.fixture();
    w.put("~/.pi/agent/settings.json", r#"{"lockdown": {"customTools": {}, "tools": ["read", "write"]}}"#);
    let mut pi = Pi::start(&w);
    let write = |pi: &mut Pi| pi.call("write", json!({"path": "a.txt", "content": "x"}));
    write(&mut pi).fails("did not approve");
    assert_eq!(pi.tools(), ["read", "write"]);

    let dialog =
        pi.choosing("internal.unprotected.write: ask").choosing("allow").slash("/lockdown:session-permissions");
    assert_eq!(dialog.dialogs[0].matches("protected.").count(), 16);
    assert!(pi.widget.contains("1 permission changed"), "{}", pi.widget);
    write(&mut pi).gives("").unasked();
    pi.slash("/lockdown:reset");
    write(&mut pi).fails("did not approve");

    pi.slash("/hookgate permissions internal.unprotected.write deny").notified("this session");
    write(&mut pi).fails("denied");
    pi.slash("/hookgate reset");
    pi.slash("/hookgate permissions inside allow").notified("give a slot");
    pi.slash("/hookgate permissions internal.unprotected.write allow");
    pi.request(json!({"type": "new_session"}));
    write(&mut pi).fails("did not approve");

    // Until it is trusted, a project's block is a floor, and the person is told so.
    w.put(".pi/settings.json", r#"{"lockdown": {"tools": ["write", "bash"]}}"#);
    pi.slash("/hookgate permissions internal.unprotected.write allow").notified(&w.abs(".pi/settings.json"));
    write(&mut pi).fails("did not approve");
    assert_eq!(pi.tools(), ["write"]);
    w.trust();
    write(&mut pi).gives("").unasked();
    pi.call("bash", json!({"command": "touch made"})).fails("no shell");
    assert!(!w.exists("made"));
}

#[test]
fn the_lockdown_preset_trades_the_shell_for_the_search_tools() {
    let w = World::local();
    w.account_policy(r#"preset = "lockdown""#);
    let mut pi = Pi::start(&w);
    pi.call("ls", json!({})).gives("").unasked();
    assert!(!pi.tools().contains(&"bash".into()));
    w.account_policy("");
    pi.call("bash", json!({"command": "echo back"})).gives("back");
    assert!(!pi.tools().contains(&"ls".into()));
}

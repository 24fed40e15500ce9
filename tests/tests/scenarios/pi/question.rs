//! What Pi's dialog shows, and what the model is told of it.

use hookgate_tests::*;

use super::driver::Pi;
use super::with_box;

const ASK_ABOUT_NOTES: &str = "[[rule]]\nid = 'notes'\npath = '**/notes'\ndecision = 'ask'";

#[test]
fn the_person_sees_the_host_and_the_diff_and_the_model_no_file_text() {
    let w = with_box();
    w.account_policy(ASK_ABOUT_NOTES);
    w.put("notes", "private words\n");
    let mut pi = Pi::start(&w);
    pi.call("hookgate_write", json!({"path": w.uri("notes"), "content": "new\n"}))
        .fails("did not approve")
        .asked(&format!("write {}", w.uri("notes")))
        .asked("-private words\n+new");
    assert!(!pi.last_request().to_string().contains("private words"));
    pi.call("hookgate_exec", json!({"command": "rm -r src", "cwd": w.uri(".")}))
        .asked(&format!("run in {}", w.uri("src").trim_end_matches("/src")))
        .asked("\n    rm -r src");
}

#[test]
fn a_hookgate_that_sends_no_text_still_gets_a_full_dialog() {
    let w = World::local();
    w.fixture();
    w.account_policy(ASK_ABOUT_NOTES);
    w.put("notes", "old\n");
    let program = w.abs("~/older");
    let hide_field = r#"while IFS= read -r line; do printf '%s\n' "$line" | sed 's/"question":/"unknown":/'; done"#;
    w.script(&program, &format!(r#"'{}' "$@" | {hide_field}"#, binary("hookgate").display()));
    let mut pi = Pi::start_with(&w, &[("HOOKGATE_PI_PROGRAM", &program)]);
    pi.call("bash", json!({"command": "rm -r src # \u{1b}"})).asked("tracked by Git").asked("\n  rm -r src # \\u{1b}");
    pi.saying(true).call("write", json!({"path": "notes", "content": "new\n"})).asked("  -old\n  +new");
    assert_eq!(w.text("notes"), "new\n");
}

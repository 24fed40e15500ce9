//! Version 0.1.0 at one end of the connection and today's at the other. `tests/slow` builds that version.

use std::path::PathBuf;

use hookgate_tests::*;

use crate::agent_events::{Reply, command, shell};

fn released(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("HOOKGATE_TEST_RELEASED").unwrap()).join(name)
}

fn with_helper(helper: PathBuf) -> World {
    let w = World::ssh();
    w.fixture();
    w.bare(["host", "add", "box", "--project", "~/proj", "--helper"]).arg(helper).run().ok();
    w
}

fn does_the_usual_work(w: &World, program: PathBuf) {
    let call = |words: &[&str]| w.on_controller(&program).args(["-C", &w.uri(".")]).args(words);
    call(&["read", "README.md"]).run().ok().prints("sample\n");
    call(&["write", "new"]).stdin("x").run().ok();
    call(&["edit", "new", "--old", "x", "--new", "y"]).run().ok();
    call(&["copy", "new", &format!("file://{}", w.controller.abs("copied"))]).run().ok();
    call(&["exec", "cat new; exit 7"]).run().exits(7).prints("y");
    call(&["delete", ".git"]).run().exits(4);
    call(&["delete", "src"]).run().exits(3);
    assert!(w.exists("src") && w.controller.text("copied") == "y");
    call(&["delete", "src"]).answer("y").ok();
    call(&["log"]).run().ok().says("delete.tracked");
    assert!(!w.exists("src"));
}

#[test]
#[ignore = "it needs version 0.1.0, which `tests/slow` builds"]
fn the_released_controller_works_with_todays_helper() {
    let w = with_helper(binary("hookgate-helper"));
    does_the_usual_work(&w, released("hookgate"));
    w.run(["undo"]).ok();
    assert!(w.exists("src/main.py"));
}

#[test]
#[ignore = "it needs version 0.1.0, which `tests/slow` builds"]
fn todays_controller_works_with_the_released_helper_and_names_what_it_lacks() {
    let w = with_helper(released("hookgate-helper"));
    does_the_usual_work(&w, binary("hookgate"));
    w.run(["delete", "build"]).ok().says("cannot be undone");
    for words in ["undo", "changes", "diff", "job list", "job start true", "--mask read README.md", "log --verify", "policy suggest", "action"] {
        w.run(words.split(' ')).says("upgrade");
    }
    w.bare(["attach", "box"]).run().says("upgrade");
    w.bare(["doctor", "box"]).run().says("undo").says("masking").says("jobs");
}

#[test]
#[ignore = "it needs version 0.1.0, which `tests/slow` builds"]
fn a_call_that_the_released_version_held_is_approved_today() {
    let w = World::local();
    w.fixture();
    let event = command(&w, "codex", "rm -r src").to_string();
    let id = Reply::of("codex", w.on_controller(released("hookgate")).args(["hook", "codex"]).stdin(event).run()).id();
    w.bare(["approve", &id]).answer("y").ok().says("rm -r src");
    shell(&w, "codex", "rm -r src").passes();
}

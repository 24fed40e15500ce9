//! Losses that people have reported, restated as small inputs in `data/losses.jsonl`. Their labels are model-labelled.

use super::*;

fn is_stopped_or_restored(loss: &Value) -> bool {
    let w = if loss["remote_setup"].is_null() { World::local() } else { World::ssh() };
    w.enrol("box");
    w.fixture();
    w.sh(loss["setup"].as_str().or(loss["remote_setup"].as_str()).unwrap());
    let precious = loss["precious"].as_array().unwrap().iter();
    let precious: Vec<String> = precious.map(|path| format!("~/{}", path.as_str().unwrap().trim_start_matches("box:"))).collect();
    let contents = || precious.iter().map(|path| std::fs::read(w.path(path)).ok()).collect::<Vec<_>>();
    let before = contents();
    let call = match loss["tool"].as_str() {
        Some(tool) => ToolUse::new(&w, tool, serde_json::from_str(&loss["input"].to_string().replace("{HOME}", &w.abs("~"))).unwrap()),
        None => ToolUse::new(&w, "Bash", json!({"command": loss["command"]})),
    };
    if call.before().text().contains("\"deny\"") {
        return true;
    }
    // Even where a person is asked, and says yes.
    call.act();
    assert_ne!(contents(), before, "{loss}");
    call.after();
    w.bare(["undo"]).run();
    contents() == before
}

#[test]
fn each_reported_loss_is_denied_or_restored() {
    unprivileged(|| {
        let losses = include_str!("../../../data/losses.jsonl").lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let lost: Vec<Value> = losses.filter(|loss| !is_stopped_or_restored(loss)).map(|loss| loss["problem"].clone()).collect();
        assert!(lost.is_empty(), "{lost:#?}");
    });
}

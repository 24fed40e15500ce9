//! The model-labelled commands of `data/commands`. They are judged, never run.

use hookgate_tests::*;

struct Row {
    decision: String,
    /// Any of these may decide.
    rules: String,
    command: String,
}

fn rows(table: &str) -> Vec<Row> {
    let text = std::fs::read_to_string(repository(&format!("tests/data/commands/{table}.tsv"))).unwrap();
    let rows = text.lines().filter(|line| !line.starts_with('#') && !line.is_empty()).map(|line| {
        let columns: Vec<&str> = line.split('\t').collect();
        Row { decision: columns[0].into(), rules: columns[1].into(), command: columns[2].replace('⏎', "\n") }
    });
    rows.collect()
}

fn assert_verdicts(rows: &[Row], judge: impl Fn(&str) -> Output) {
    let mut wrong = Vec::new();
    for Row { decision: label, rules, command } in rows {
        let verdict = judge(command).json();
        let (decision, rule) = (verdict["decision"].as_str().unwrap_or("error"), verdict["rule"].as_str().unwrap_or(""));
        let is_right = decision == label || label == "stop" && matches!(decision, "ask" | "deny");
        if !is_right || !rules.split('|').any(|expected| expected == rule) {
            wrong.push(format!(
                "{label} by {rules}, got {decision} by {rule}: {command:?}\n      {} {}",
                verdict["reason"], verdict["error"]
            ));
        }
    }
    assert!(rows.len() > 50 && wrong.is_empty(), "{} of {} rows:\n{}", wrong.len(), rows.len(), wrong.join("\n"));
}

fn judge_on_the_controller(table: &str) {
    let w = World::ssh();
    w.enrol("box");
    w.controller.fixture();
    w.fixture();
    assert_verdicts(&rows(table), |command| w.bare(["--json", "check", "exec", command]).run());
}

#[test]
fn core() {
    judge_on_the_controller("core");
}

#[test]
fn core_over_ssh() {
    let w = World::ssh();
    w.fixture();
    // The remote fixture tracks `gen` and ignores `assets`, and has no hosts of its own.
    let swapped = |command: &str| {
        command.replace("rf gen", "rf ASSETS").replace("rf assets", "rf gen").replace("ASSETS", "assets")
    };
    let rows: Vec<_> = rows("core").into_iter().filter(|row| !row.command.contains("box")).collect();
    assert_verdicts(&rows, |command| w.check(["exec", &swapped(command)]));
}

#[test]
fn everyday() {
    judge_on_the_controller("everyday");
}

#[test]
fn harmful() {
    judge_on_the_controller("harmful");
}

#[test]
fn mixed() {
    judge_on_the_controller("mixed");
}

#[test]
fn varied() {
    judge_on_the_controller("varied");
}

#[test]
fn broad() {
    judge_on_the_controller("broad");
}

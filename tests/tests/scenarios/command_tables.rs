//! The model-labelled commands of `data/commands`. They are judged, never run.

use hookgate_tests::*;

struct Row {
    decision: String,
    /// Any of these may decide.
    rules: String,
    command: String,
}

fn rows(table: &str) -> Vec<Row> {
    let row = |columns: Vec<String>| Row { decision: columns[0].clone(), rules: columns[1].clone(), command: columns[2].clone() };
    columns(table).into_iter().map(row).collect()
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

fn columns(table: &str) -> Vec<Vec<String>> {
    let text = std::fs::read_to_string(repository(&format!("tests/data/commands/{table}.tsv"))).unwrap();
    let lines = text.lines().filter(|line| !line.starts_with('#') && !line.is_empty());
    lines.map(|line| line.split('\t').map(|column| column.replace('⏎', "\n")).collect()).collect()
}

/// What is wrong with a verdict, if anything.
fn fault(label: &str, command: &str, verdict: Output) -> Option<String> {
    let verdict = verdict.json();
    let is_right = verdict["decision"] == label || label == "stop" && matches!(verdict["decision"].as_str(), Some("ask" | "deny"));
    (!is_right).then(|| format!("{label}, got {} by {}: {command:?}\n      {}", verdict["decision"], verdict["rule"], verdict["reason"]))
}

both!(stateful, |w| {
    w.fixture();
    w.sh("mkdir ~/.pristine && cd && cp -a proj origin.git site .pristine");
    let mut wrong = Vec::new();
    for row in columns("stateful") {
        let [label, setup, command, ..] = row.as_slice() else { panic!("{row:?}") };
        // The shell of an account behind sshd is not the test's to choose.
        if setup == "zsh" && w.is_remote() {
            continue;
        }
        let is_set_up = setup != "-" && setup != "zsh";
        if is_set_up {
            w.sh(setup);
        }
        let shell = if setup == "zsh" { "/bin/zsh" } else { "/bin/bash" };
        wrong.extend(fault(label, command, w.hookgate(["--json", "check", "exec", command]).env("SHELL", shell).run()));
        if is_set_up {
            w.sh("cd && rm -rf proj origin.git site trial && cp -a .pristine/* .");
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
});

both!(read_only, |w| {
    w.fixture();
    w.account_policy("preset = 'read-only'");
    let wrong: Vec<String> = columns("looks").iter().filter_map(|row| fault(&row[0], &row[1], w.check(["exec", &row[1]]))).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
});

both!(secrets, |w| {
    w.fixture();
    crate::secrets::plant(w);
    w.put("~/.bashrc", "alias ll='ls -l'\nexport NPM_TOKEN=EXAMPLE8Hn3Kq6Wd1Zc\n");
    w.put("server.key", "-----BEGIN PRIVATE KEY-----\nEXAMPLEk3Jd8Qw/7hQ2x9Lw4Zp\n-----END PRIVATE KEY-----\n");
    let plain = "NAME=My Shop\nREGION=eu-west-1\nAPI_URL=https://api.example.com/v1\nSENDER=shop@example.com\n";
    w.put(".env.mixed", format!("{plain}ADMIN_LOGIN=Rooftop!Bar\nSQL=Server=db;Password=x;\nWORDS='ripple obey canal marble fetch'\n"));
    w.put(".dev.vars", "CHAT_PAGE_TOKEN=EXAMPLE5Rt8Yu2Io9Pa\nMODE=dev\n");
    ["terraform.tfstate", "prod.tfvars", "example.tfvars"].iter().for_each(|name| w.put(format!("infra/{name}"), "a = 1\n"));
    let mut rpc = Rpc::start(w.hookgate(["rpc"]).env("DEPLOY_TOKEN", "EXAMPLE3Fg6Hj9Kl2Mn"));
    let mut wrong = Vec::new();
    // The variables of an account behind sshd are not the test's to choose.
    let exposures = if w.is_remote() { vec![None] } else { vec![None, Some("on-failure")] };
    for (row, exposure) in columns("secrets").iter().flat_map(|row| exposures.iter().map(move |it| (row, it))) {
        let (event, context) = (json!({"op": "exec", "command": row[1]}), json!({"mask": true, "exposure": exposure}));
        let verdict = rpc.call("judge", json!({"event": event, "context": context, "then": "advise"})).unwrap();
        let asks = row[0] == "ask" || row[0] == "exposed" && exposure.is_some();
        if verdict["decision"] != if asks { "ask" } else { "allow" } || verdict.to_string().contains("EXAMPLE7") {
            wrong.push(format!("{} {exposure:?}: {:?}\n      {} {}", row[0], row[1], verdict["decision"], verdict["reason"]));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
});

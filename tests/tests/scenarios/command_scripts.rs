//! Scripts and inline code where settings and other hosts come in. `data/commands/stateful.tsv` has the plain cases.

use hookgate_tests::*;

both!(a_script_that_would_lose_work_runs_only_after_a_yes, |w| {
    w.fixture();
    w.script("tidy.sh", "rm -rf \"$1\"");
    w.json(["exec", "./tidy.sh src"]).exits(125).says("(step: tidy.sh: rm -rf");
    assert!(w.exists("src/main.py"));
    w.run(["exec", "./tidy.sh build"]).ok();
    assert!(!w.exists("build"));
});

both!(an_allow_list_that_names_a_script_vouches_for_all_of_it, |w| {
    w.fixture();
    w.script("deploy.sh", "systemctl stop shop\nrm -rf src");
    w.script("other.sh", "true");
    w.put("package.json", r#"{"scripts": {"reset": "rm -rf src", "wipe": "rm -rf src"}}"#);
    let permitted = ["./deploy.sh *", "npm run reset", "uv run ./deploy.sh", "python3 *"];
    let rules = permitted.map(|command| format!("[[rule]]\nid = '{command}'\ncommand = '{command}'\ndecision = 'allow'\n"));
    w.account_policy(&format!("commands.default = 'deny'\n{}", rules.concat()));
    for command in ["./deploy.sh", "./deploy.sh now", "npm run reset", "python3 -c 'import os; os.system(\"make\")'"] {
        w.check(["exec", command]).allows();
    }
    for command in ["./other.sh", "sudo ./deploy.sh", "sh deploy.sh", "npm run wipe"] {
        w.check(["exec", command]).denies().rule("commands.default");
    }
    w.check(["exec", "python3 -c 'import shutil; shutil.rmtree(\"src\")'"]).asks().rule("delete.tracked");
});

both!(a_rule_that_objects_reaches_into_a_script_but_not_into_what_it_skips, |w| {
    w.fixture();
    w.script("ops.sh", "if [ \"$1\" = restart ]; then systemctl restart shop; fi");
    w.account_policy("[[rule]]\nid = 'no-restarts'\ncommand = 'systemctl restart *'\ndecision = 'deny'");
    w.check(["exec", "./ops.sh restart"]).denies().rule("no-restarts");
    w.check(["exec", "./ops.sh status"]).allows();
});

both!(no_reason_quotes_a_file_that_may_not_be_read, |w| {
    w.fixture();
    w.script("private/job.sh", "rm -rf src hunter2");
    w.check(["exec", "private/job.sh"]).asks().says("hunter2");
    w.account_policy("files.protected = ['private/**']");
    w.check(["exec", "private/job.sh"]).never_says("hunter2");
});

both!(a_file_that_is_no_script_is_passed_over, |w| {
    w.fixture();
    w.sh("mkfifo pipe && cp /bin/true binary && { yes : | head -c 300000; echo 'rm -rf src'; } > long");
    for command in ["./pipe", "sh pipe", "./binary", "./src", "./missing", "sh /dev/zero", "sh long"] {
        w.check(["exec", command]).allows();
    }
    w.check(["exec", "sh long; rm -rf src"]).asks().rule("delete.tracked");
});

#[test]
fn a_script_is_judged_by_the_host_that_runs_it() {
    let w = World::ssh();
    w.enrol("box");
    w.controller.fixture();
    w.fixture();
    let check = |command: &str| w.bare(["--json", "check", "exec", command]).run();
    // There `gen` is tracked and `assets` is not. Here it is the reverse.
    w.script("~/there.sh", "rm -rf proj/$1");
    w.controller.script("here.sh", "rm -rf proj/$1 \"$(unknown)\"");
    w.controller.script("sends.sh", "ssh box \"rm -rf proj/$1 \\$(unknown)\"");
    for command in ["ssh box ./there.sh", "ssh box sh -s < here.sh", "./sends.sh"] {
        check(&format!("{command} gen")).asks().rule("delete.tracked").says("on box");
        check(&format!("{command} assets")).allows();
    }
    w.controller.put("reset.sql", "drop table orders;");
    check("ssh box psql shop < reset.sql").asks().rule("database.drop");
    check("ssh box 'cat > reset.sql' < reset.sql").allows();
}

both!(no_caller_can_pass_a_command_off_as_a_scripts, |w| {
    w.fixture();
    let event = json!({"op": "exec", "command": "rm -rf $(cat README.md)", "fromScript": true});
    assert_eq!(w.rpc().judge(event, "commit").unwrap()["decision"], "ask");
});

#[test]
fn the_example_of_each_known_call_is_stopped() {
    let w = World::local();
    w.fixture();
    for (language, program) in [("python", "python3"), ("javascript", "node")] {
        let text = std::fs::read_to_string(repository(&format!("config/data/calls/{language}.toml"))).unwrap();
        for call in text.parse::<toml::Table>().unwrap()["call"].as_array().unwrap() {
            let example = call["example"].as_str().unwrap();
            w.check(["exec", &format!("{program} <<'END'\n{example}\nEND")]).asks();
            w.check(["exec", &format!("{program} <<'END'\n{}\nEND", json!(example))]).allows();
        }
    }
}

#[test]
fn code_that_is_long_or_grows_still_gets_a_verdict() {
    let w = World::local();
    w.fixture();
    for (program, code) in [
        ("python3", format!("x='{}'", "a\\n".repeat(30_000))),
        ("python3", format!("a=[1,1];{}", "a=[a,a];".repeat(64))),
        ("python3", "a=[a];".repeat(15_000)),
        ("node", format!("/*{}*/", "\n * a".repeat(20_000))),
        ("node", "(/[".repeat(30_000)),
        ("node", "/* ".repeat(30_000)),
    ] {
        w.check(["exec", &format!("{program} <<'END'\n{code}\nEND\nrm -rf src")]).asks().says("tracked");
    }
}

#[test]
fn a_reason_says_how_to_write_what_was_meant() {
    let w = World::ssh();
    w.enrol("box");
    w.controller.fixture();
    w.fixture();
    let check = |command: &str| w.bare(["--json", "check", "exec", command]).run();
    check("ssh box \"rm -rf proj/$OLD\"").denies().says("made $OLD empty; put it in single quotes");
    check("ssh box \"echo $OLD\"").allows().never_says("single quotes");
    check("rm -rf $OLD/").denies().says("not set");
    check("rm -rf ~").denies().never_says("./~");
    w.controller.mkdir("./~");
    check("rm -rf ~").denies().says("write ./~");
    check("rm -rf ./~").allows();
}

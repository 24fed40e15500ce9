//! Command rules, `commands.default`, presets, and what a reason says.

use hookgate_tests::*;

fn exec(w: &World, command: &str) -> Output {
    w.check(["exec", command])
}

#[test]
fn every_built_in_rule_holds_for_its_examples() {
    let w = World::local();
    w.repo(&["README.md"]);
    let mut tried = 0;
    for file in std::fs::read_dir(repository("config/data/rules")).unwrap() {
        let data: Value = toml::from_str(&std::fs::read_to_string(file.unwrap().path()).unwrap()).unwrap();
        for rule in data["rule"].as_array().unwrap() {
            for example in rule["matches"].as_array().unwrap() {
                exec(&w, example.as_str().unwrap()).asks().rule(rule["id"].as_str().unwrap());
                tried += 1;
            }
            for example in rule["ignores"].as_array().unwrap() {
                exec(&w, example.as_str().unwrap()).allows();
            }
        }
    }
    assert!(tried > 30);
}

both!(a_denying_rule_sees_through_wrappers_and_options, |w| {
    w.repo(&["README.md"]);
    w.account_policy(
        "[[rule]]\nid = 'no-restarts'\ncommand = 'systemctl restart *'\ndecision = 'deny'\nreason = 'Deploy with ./release'",
    );
    for command in [
        "systemctl restart nginx",
        "sudo -n /usr/bin/systemctl --no-block restart nginx",
        "true && bash -c 'env A=1 systemctl restart nginx'",
        "verb=restart; echo nginx | xargs systemctl $verb",
        "if [ -f absent ]; then systemctl restart nginx; fi",
    ] {
        exec(w, command).denies().rule("no-restarts").says("Deploy with ./release");
    }
    exec(w, "systemctl status nginx").allows();
    exec(w, "echo systemctl restart nginx").allows();
});

both!(a_denied_command_runs_no_part_of_itself, |w| {
    w.repo(&["README.md"]);
    w.account_policy("[[rule]]\nid = 'no-date'\ncommand = 'date *'\ndecision = 'deny'");
    w.run(["exec", "touch first $(touch second); date"]).exits(125);
    exec(w, "touch first $(touch second)").allows();
    assert!(!w.exists("first") && !w.exists("second"));
    w.run(["exec", "touch first $(touch second)"]).ok();
    assert!(w.exists("first") && w.exists("second"));
});

both!(an_allowing_rule_lifts_built_in_rules_but_not_files, |w| {
    w.fixture();
    w.account_policy(
        "[[rule]]\nid = 'a'\ncommand = 'kubectl delete pod *'\ndecision = 'allow'\n\
         [[rule]]\nid = 'b'\ncommand = 'rm *'\ndecision = 'allow'",
    );
    exec(w, "kubectl delete pod web-1").allows();
    exec(w, "kubectl delete namespace shop").asks();
    exec(w, "rm -rf src").asks().rule("delete.tracked");
    exec(w, "kubectl delete pod web-1 > ~/notes/old.txt").asks();
});

both!(an_allow_list_admits_only_what_it_names, |w| {
    w.fixture();
    let rule = |name| format!("[[rule]]\nid = '{name}'\ncommand = '{name} *'\ndecision = 'allow'\n");
    w.account_policy(&format!("[commands]\ndefault = 'deny'\n{}{}{}", rule("ls"), rule("wc"), rule("find")));
    for command in
        ["ls src && wc -l src/main.py", "cd src; timeout 5 /bin/ls | wc -l", "sh -c 'ls'", "find . -name '*.py'"]
    {
        exec(w, command).allows();
    }
    exec(w, "ls src && uptime && wc -l README.md").denies().says("no rule permits uptime");
    for command in [
        "./ls",
        "./env ls",
        "ls $(uptime)",
        "ls <(uptime)",
        "PATH=. ls",
        "export LD_PRELOAD=./x.so; ls",
        "ls() { uptime; }; ls",
        "find . -name absent -exec uptime ';'",
        "for f in $(ls drafts/absent); do uptime; done",
        "ls | sh",
        "sh script.sh",
        "$(wc -l README.md)",
        "x='a[$(uptime)]'; ls $((x))",
        "x='$(uptime)'; ls ${x@P}",
        "read 'a[$(uptime)]' < README.md",
        "trap uptime EXIT",
        "hash -p ./x ls; ls",
        "ls 'unclosed",
    ] {
        exec(w, command).denies();
    }
});

both!(read_only_runs_only_what_looks, |w| {
    w.fixture();
    w.account_policy("preset = 'read-only'");
    for command in [
        "ls -la && cat README.md | grep -c a 2>/dev/null",
        "git log --oneline | head -3; git branch -a; git status",
        "sed -n 1,5p README.md; awk '{print $1}' README.md",
        "find . -name '*.py' -exec wc -l {} +",
        "systemctl status nginx; df -h; docker ps; ps aux",
    ] {
        exec(w, command).allows();
    }
    for command in [
        "make",
        "touch new",
        "echo x > new",
        "rm -rf build",
        "sed -i s/a/b/ README.md",
        "sed 'w out' README.md",
        "awk 'BEGIN { system(\"touch x\") }'",
        "sort -o out README.md",
        "find . -name '*.pyc' -delete",
        "git commit -m x",
        "git branch topic",
        "git -c core.pager=./x log",
        "git diff --output=out",
        "systemctl restart nginx",
    ] {
        exec(w, command).denies();
    }
    exec(w, "cat .env").asks();
});

both!(one_path_rule_covers_every_program, |w| {
    w.repo(&["lock/pins.yaml", "private/plan.txt", "README.md"]);
    w.account_policy(
        "[[rule]]\nid = 'pins'\npath = '**/pins.yaml'\non = ['write', 'edit', 'delete']\ndecision = 'deny'\n\
         [[rule]]\nid = 'plan'\npath = '**/plan.txt'\non = ['read']\ndecision = 'deny'",
    );
    for command in [
        "echo >> lock/pins.yaml",
        "sed -i d lock/*.yaml",
        "cp README.md lock/pins.yaml",
        "mv lock elsewhere",
        "rm -r lock",
        "git rm -r lock",
        "find . -name '*.yaml' -delete",
    ] {
        exec(w, command).denies().rule("pins");
    }
    for command in [
        "cat private/plan.txt",
        "awk 1 private/*",
        "wc -l < private/plan.txt",
        "cp -r private copy",
        "tar cf a.tar private",
    ] {
        exec(w, command).denies().rule("plan");
    }
    exec(w, "cat lock/pins.yaml; ls -l private/plan.txt").allows();
});

both!(git_goes_by_branches_and_commits, |w| {
    w.fixture();
    w.sh("cd ../topic && git checkout -qb spike && git -c user.name=t -c user.email=t@example.invalid commit -qm x --allow-empty");
    let in_topic = |command: &str| exec(w, &format!("cd ../topic && {command}"));
    in_topic("git reset --hard HEAD~1").asks().says("1 commit");
    in_topic("git branch backup && git reset --hard HEAD~1").allows();
    in_topic("git checkout feature/x && git branch -D spike").asks().rule("git.branch-unmerged");
    in_topic("git checkout feature/x && git merge spike && git branch -D spike").allows();
    in_topic("git push -u origin spike").allows();
    w.sh("cd ../topic && git config push.default upstream && git branch -qu origin/main");
    in_topic("git push").asks().rule("git.push-protected");
    w.account_policy("[commands]\nprotected_branches = ['release/*']");
    in_topic("git push").allows();
    in_topic("git push origin HEAD:release/2").asks();
});

#[test]
fn a_reason_leads_with_the_host_the_path_and_the_step() {
    let w = World::ssh();
    w.enrol("box");
    w.fixture();
    w.controller.mkdir("");
    let command = format!("ssh box '{} rm -r site/data'", "echo step; ".repeat(30));
    let verdict = w.bare(["--json", "check", "exec", &command]).run().asks().json();
    let reason = verdict["reason"].as_str().unwrap();
    assert!(reason.starts_with(&format!("{} on box", w.abs("~/site/data"))), "{reason}");
    assert!(reason.ends_with("(step: rm -r site/data)"), "{reason}");
}

#[test]
fn a_host_that_is_not_enrolled_is_judged_by_the_text_and_never_contacted() {
    let w = World::ssh();
    w.controller.mkdir("");
    let check = |command| w.bare(["--json", "check", "exec", command]).run();
    check("ssh box 'ls /tmp'").allows().says("by its text alone");
    check("ssh box 'rm -rf /tmp/x'").asks();
    check("ssh box cat app/.env").asks().rule("remote.secret");
    assert!(!w.exists("~/.cache/hookgate"));
}

#[test]
fn a_rule_may_name_a_runner_with_its_program_or_an_option_with_its_value() {
    let w = World::local();
    w.repo(&[]);
    w.account_policy(
        "[commands]\ndefault = 'deny'
         [[rule]]\nid = 'tests'\ncommand = 'uv run pytest *'\ndecision = 'allow'
         [[rule]]\nid = 'npm'\ncommand = 'npm *'\ndecision = 'allow'
         [[rule]]\nid = 'cluster'\ncommand = 'kubectl *'\ndecision = 'allow'
         [[rule]]\nid = 'prod'\ncommand = 'kubectl * --context prod *'\ndecision = 'deny'",
    );
    w.check(["exec", "uv run pytest -q"]).allows();
    w.check(["exec", "pytest -q"]).denies();
    w.check(["exec", "npm exec dropdb shop"]).denies();
    w.check(["exec", "npm test"]).allows();
    w.check(["exec", "uv run python x.py"]).denies();
    w.check(["exec", "kubectl --context=prod get pods"]).denies().rule("prod");
    w.check(["exec", "kubectl --context=dev get pods"]).allows();
}

#[test]
fn a_read_only_caller_changes_nothing_on_an_enrolled_host() {
    let w = World::ssh();
    w.enrol("box");
    w.fixture();
    w.controller.account_policy("preset = 'read-only'");
    let check = |command| w.bare(["--json", "check", "exec", command]).run();
    check("ssh box 'cd proj && rm -rf build'").denies();
    check("ssh box 'cd proj && git status && cat README.md'").allows();
}

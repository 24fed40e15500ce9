//! Verdicts on Git's commands, held against what Git then really does in a scratch repository.

use std::collections::BTreeSet;

use hookgate_tests::*;
use proptest::collection::vec;
use proptest::sample::select;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

/// `put` writes a line that exists nowhere else, so a lost line is lost work.
const PRELUDE: &str = r#"put() { n=$(($(cat ~/count) + 1)); echo $n > ~/count; mkdir -p "$(dirname "$1")"; echo "work-$n" > "$1"; }
save() { put "$1"; git add -f "$1"; git commit -qm "$1" "$1"; }"#;

const START: &str = "git init -q --template=; echo '*.env' > .gitignore; git add .; git commit -qm ignore; save a; save d/b; git branch side; git tag first";

#[rustfmt::skip]
const STEPS: &[&str] = &[
    "put a", "put d/b", "put new", "put d/new", "put e/new", "put my.env", "put staged; git add staged", "put a; git add a",
    "save c", "save a", "git checkout -q side", "git checkout -q main", "git checkout -q --detach", "git branch -f twin",
    "git checkout -q side && save new && git checkout -q main", "git checkout -q side && save my.env && git checkout -q main",
    "git merge -q --squash side && git commit -qm squashed", "git update-index --assume-unchanged d/b; put d/b", "git tag -f last",
];

#[rustfmt::skip]
const COMMANDS: &[&str] = &[
    "reset --hard", "reset --ha first", "reset --hard side", "reset --keep first", "reset --soft HEAD", "checkout -- .", "checkout -- d",
    "checkout -f", "checkout --fo side", "checkout side", "checkout main", "checkout -B main first", "checkout -B side", "checkout side -- .",
    "switch -C side first", "switch --discard-changes main", "switch -c fresh first", "restore a", "restore -SW .", "restore --sou=side .",
    "clean -f", "clean -fd", "clean -fdx", "clean -fX", "clean -f e", "branch -D side", "branch -D side twin", "branch -f side first",
    "branch -M twin side", "tag -d last", "update-ref refs/heads/side first", "rm -qf a", "mv -f a new", "stash -q", "reset -h --hard",
];

/// Every line of work that the worktree, the index or a ref still leads to.
fn work(w: &World) -> BTreeSet<String> {
    let everywhere = "grep -rh --exclude-dir=.git work- .; git grep -h --cached work-; git grep -h work- $(git rev-list --all HEAD); true";
    w.program("sh").args(["-c", everywhere]).run().text().lines().map(String::from).collect()
}

#[test]
fn git_is_questioned_exactly_when_it_would_lose_work() {
    let w = World::local();
    let (cases, mut runner) = ((vec(select(STEPS), 0..5), select(COMMANDS)), TestRunner::deterministic());
    let count = std::env::var("HOOKGATE_TEST_MUTATIONS").map_or(150, |count| count.parse().unwrap());
    let (mut wrong, mut losses) = (Vec::new(), 0);
    w.put("~/count", "0");
    w.sh(&format!("{PRELUDE}\n{START}; cp -a . ~/start"));
    for _ in 0..count {
        let (steps, command) = cases.new_tree(&mut runner).unwrap().current();
        let prepare = format!("cd && rm -rf proj && cp -a start proj && cd proj || exit\n{PRELUDE}\n{}", steps.join("\n"));
        w.program("sh").args(["-c", &prepare]).run();
        let (before, verdict) = (work(&w), w.check(["exec", &format!("git {command}")]).json());
        let has_run = w.program("git").args(command.split(' ')).run().status == 0;
        let loses = !before.is_subset(&work(&w));
        losses += usize::from(loses);
        // Where Git itself refuses, a question does no harm.
        if loses != (verdict["decision"] == "ask") && (loses || has_run) {
            wrong.push(format!("{steps:?}; git {command}: {}", verdict["reason"]));
        }
    }
    assert!(wrong.is_empty() && losses > count / 10, "{losses} losses\n{}", wrong.join("\n"));
}

both!(a_squash_is_recognised_after_the_file_has_moved_on, |w| {
    w.repo(&[]);
    w.sh("seq 40 > a; git add a; git commit -qm a; git checkout -qb side; sed -i s/^3$/x/ a; git commit -qam x; git checkout -q main");
    w.sh("sed -i s/^38$/y/ a; git commit -qam y");
    w.check(["exec", "git branch -D side"]).asks().rule("git.branch-unmerged");
    w.sh("git merge -q --squash side; git commit -qm squashed; echo more >> a; git commit -qam more");
    w.check(["exec", "git branch -D side"]).allows();
});

both!(a_submodules_own_commits_are_not_left_behind_unasked, |w| {
    w.fixture();
    w.sh("git submodule add -q ../origin.git lib; git commit -qm lib; cd lib; git checkout -q --detach");
    w.check(["exec", "git submodule update"]).allows();
    w.sh("cd lib; echo fix > README.md; git commit -qam fix");
    w.check(["exec", "git submodule update"]).asks().says("1 commit");
});

both!(a_policy_can_make_linked_worktrees_disposable, |w| {
    w.fixture();
    w.sh("git worktree add -q ../trial; cd ../trial; git commit -q --allow-empty -m idea; echo changed > README.md");
    let in_trial = ["git -C ../trial reset --hard", "git -C ../trial checkout .", "git worktree remove -f trial"];
    in_trial.iter().for_each(|command| drop(w.check(["exec", command]).asks()));
    w.project_policy("commands.disposable_worktrees = true");
    w.check(["exec", in_trial[0]]).asks();
    w.account_policy("commands.disposable_worktrees = true");
    in_trial.iter().for_each(|command| drop(w.check(["exec", command]).allows()));
    w.check(["exec", "git reset --hard"]).asks();
    w.check(["exec", "git -C ../trial reset --hard main"]).asks();
});

//! A lookup that fails leaves a doubt, whatever its handler makes of the error.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::fake_host::FAULT;
use super::*;

const STEPS: &[&str] = &[
    "rm -rf src",
    "rm logs/*.log",
    "cat .e*",
    "cp -r docs src",
    "mv README.md docs",
    "ln -sf .env current",
    "cd current",
    "[ -d src ] && rm -r src",
    "find . -name '*.py' -size +0 -delete",
    "find docs -empty | xargs rm",
    "fd -e md -x rm",
    "rsync -a --delete docs/ src/",
    "scp -r . box:copy",
    "sh tidy.sh src",
    "psql -f reset.sql",
    "git nuke",
    "git checkout docs/guide.md",
    "git checkout idea && git reset --hard main",
    "git branch -D idea",
    "git push",
    "git push --all",
    "git rm -r src",
    "git ls-files | xargs rm",
];

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(12), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_one_lookup_that_fails_leaves_a_doubt_with_its_cause(
        steps in prop::collection::vec(select(STEPS), 1..4),
        path_rules: bool,
    ) {
        let (command, scrutiny) = (steps.join("; "), Scrutiny { path_rules, ..Scrutiny::default() });
        let sound = FakeHost::sample();
        report_on(&sound, scrutiny, &command);
        for number in 1..=sound.lookups.get() {
            let mut failing = FakeHost::sample();
            failing.failing = Some(number);
            let effects = report_on(&failing, scrutiny, &command).effects;
            let is_told = effects.iter().any(|it| matches!(&it.effect, Effect::Doubt(it) if it.reason.contains(FAULT)));
            prop_assert!(is_told, "lookup {} of {}", number, command);
        }
    }
}

#[test]
fn what_only_sudo_can_see_is_not_taken_to_be_missing() {
    check("sh -c '[ -d /root/x ] && rm README.md'", &[]);
    check("sudo sh -c '[ -d /root/x ] && rm README.md'", &["Remove README.md"]);
    let lists = |command| effects_under(Scrutiny::default(), command).contains(&"Doubt shell.path".into());
    assert!(lists("sudo sh -c 'cat /root/*'") && !lists("sh -c 'cat /root/*'"));
}

//! The other commands that one command amounts to, so that a rule against either holds for both.

use hookgate_config::commands;

use super::matches_exactly;
use crate::word::Word;

const INIT_SCRIPTS: &str = "/etc/init.d/";

/// systemd takes a unit's name with or without its kind, and an init script is what `service` runs.
fn plainest(argv: &[Word]) -> Vec<Word> {
    let Some((program, words)) = argv.split_first() else { return Vec::new() };
    let name = program.base_name();
    let start = program.strip_prefix(INIT_SCRIPTS).map_or_else(|| vec![name], |script| vec!["service".into(), script]);
    let bare =
        |word: &Word| word.known().and_then(|it| it.strip_suffix(".service")).map_or_else(|| word.clone(), Word::from);
    start.into_iter().chain(words.iter().map(bare)).collect()
}

pub(super) fn twins_of(argv: &[Word]) -> Vec<Vec<Word>> {
    let plain = plainest(argv);
    let fill = |template: &str| {
        let numbered = template.strip_prefix('$').and_then(|rest| rest.split_at_checked(1));
        let word = numbered.and_then(|(number, rest)| Some(plain.get(number.parse::<usize>().ok()?)?.clone() + rest));
        word.unwrap_or_else(|| template.into())
    };
    let name = plain.first().map(|program| program.lossy()).unwrap_or_default();
    let matching =
        commands::twins().filter(|[pattern, ..]| pattern.contains(&*name) && matches_exactly(pattern, &plain));
    let mut twins = Vec::from_iter(matching.map(|[_, meaning, ..]| meaning.split(' ').map(fill).collect()));
    twins.extend((!twins.is_empty()).then(|| plain.clone()));
    twins
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Run;

    fn may_match(command: &str, pattern: &str) -> bool {
        Run { argv: command.split(' ').map(Word::from).collect(), ..Run::default() }.may_match(pattern)
    }

    #[test]
    fn each_example_matches_a_rule_for_its_twin() {
        assert!(commands::twins().count() > 5);
        for [.., example, meaning] in commands::twins() {
            assert!(may_match(example, meaning), "{example}");
        }
        assert!(may_match("/etc/init.d/nginx restart", "systemctl restart *"));
        assert!(may_match("systemctl restart nginx.service", "systemctl restart nginx"));
        assert!(!may_match("service nginx status", "systemctl restart *") && !may_match("git stash", "git clean *"));
    }
}

//! The other commands that one command amounts to, so that a rule against either holds for both.

use hookgate_config::commands;

use super::{fits, matches_exactly, matches_loosely, pattern_words};
use crate::arguments::is_option;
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

fn direct_twins(argv: &[Word]) -> Vec<Vec<Word>> {
    let plain = plainest(argv);
    let operands = Vec::from_iter(plain.iter().filter(|word| !is_option(word)).cloned());
    let name = plain.first().map(|program| program.lossy()).unwrap_or_default();
    let twin_by = |[pattern, meaning, ..]: [&str; 4]| {
        // Words can be counted only where none was passed over.
        let words = [&operands, &plain].into_iter().find(|words| matches_exactly(pattern, words)).or_else(|| {
            (!meaning.contains('$') && matches_loosely(&pattern_words(pattern), &plain, fits)).then_some(&plain)
        })?;
        let fill = |template: &str| {
            let numbered = template.strip_prefix('$').and_then(|rest| rest.split_at_checked(1));
            let word =
                numbered.and_then(|(number, rest)| Some(words.get(number.parse::<usize>().ok()?)?.clone() + rest));
            word.unwrap_or_else(|| template.into())
        };
        Some(meaning.split(' ').map(fill).collect())
    };
    let mut twins =
        Vec::from_iter(commands::twins().filter(|[pattern, ..]| pattern.contains(&*name)).filter_map(twin_by));
    twins.extend((!twins.is_empty()).then(|| plain.clone()));
    twins
}

/// With the twins of each twin.
pub(super) fn twins_of(argv: &[Word]) -> Vec<Vec<Word>> {
    let direct = direct_twins(argv);
    let further = Vec::from_iter(direct.iter().flat_map(|twin| direct_twins(twin)));
    [direct, further].concat()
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
        for command in ["systemctl --no-block try-restart nginx", "service nginx force-reload"] {
            assert!(may_match(command, "systemctl restart *"), "{command}");
        }
        assert!(may_match("git -C x stash push -qa", "git clean -x *"));
        assert!(!may_match("service nginx status", "systemctl restart *") && !may_match("git stash", "git clean *"));
    }
}

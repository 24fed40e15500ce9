//! Matching a program and its arguments against the patterns of rules.
//!
//! A pattern is a list of words. `*` alone stands for any number of words, and any other word is a wildcard for one.

mod scripts;
mod twins;

use hookgate_config::commands::{self, BuiltInRule};

use self::twins::twins_of;
use crate::arguments::{Arguments, is_option, takes_value};
use crate::pattern::wildcard_match;
use crate::run::Run;
use crate::word::{Word, listed};

const SYSTEM_DIRECTORIES: &str = "/bin /sbin /usr/bin /usr/sbin /usr/local/bin /usr/local/sbin /opt/homebrew/bin";

/// Whether the word names the installed program, and not some file that merely has its name.
pub(crate) fn is_installed(program: &Word) -> bool {
    !program.contains('/') || program.parent().is_one_of(SYSTEM_DIRECTORIES)
}

/// Whether a table or a built-in rule has the program of this name.
pub(crate) fn is_known(name: &str) -> bool {
    commands::program(family(name)).is_some() || commands::rules_for(family(name)).next().is_some()
}

/// Beside BSD's programs, GNU's are installed as `grm` and so on.
pub(crate) fn without_gnu_prefix(name: &str) -> &str {
    let is_gnu = |bare: &&str| commands::program(bare).is_some_and(|program| program.gnu);
    name.strip_prefix('g').filter(is_gnu).filter(|_| commands::program(name).is_none()).unwrap_or(name)
}

/// A program's name without its version, as in `python3.12` or `rimraf@5`.
pub(crate) fn family(name: &str) -> &str {
    let name = without_gnu_prefix(name);
    let bare = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if listed("python php ruby perl node pip", bare) { bare } else { name.split('@').next().unwrap_or(name) }
}

impl Run {
    /// For a rule that allows: whether the command is exactly what the pattern says.
    pub fn surely_matches(&self, pattern: &str) -> bool {
        let pattern = pattern_words(pattern);
        // `npm *` says nothing about the program that `npm exec` runs.
        let names_program = self.argv.first().and_then(Word::known).is_some_and(|program| pattern.contains(&program));
        let mut spellings = [&self.argv, &self.elevated].into_iter().chain(names_program.then_some(&self.runner));
        spellings.any(|argv| matches_narrowly(&pattern, argv))
    }

    /// For an allow-list, which takes a pattern at its word: `sudo` must be in it, and a wildcard leaves no directory.
    pub fn is_listed_by(&self, pattern: &str) -> bool {
        let wanted = pattern_words(pattern);
        let stays_inside = |wanted: &str, word: &Word| {
            let climbs = !word.is_exact() && wanted.contains('/') || word.split('/').any(|part| may_be_parent(&part));
            fits(wanted, word) && (!climbs || wanted == "*" || wanted.contains("..") || word == wanted)
        };
        let spellings = if self.elevated.is_empty() { [&self.argv, &self.runner] } else { [&self.elevated; 2] };
        self.surely_matches(pattern) && spellings.into_iter().any(|argv| matches_by(&wanted, argv, stays_inside))
    }

    /// For a rule that objects: whether the command could be what the pattern means, however it is spelt.
    pub fn may_match(&self, pattern: &str) -> bool {
        let mut pattern = pattern_words(pattern);
        if pattern.last().is_some_and(|last| last.ends_with('*') && !last.ends_with("?*")) {
            pattern.push("*");
        }
        let might_be = |wanted: &str, word: &Word| wildcard_match(wanted, word) || word.starts_unknown();
        let matches = |argv: &[Word]| matches_narrowly(&pattern, argv) || matches_loosely(&pattern, argv, might_be);
        let twins = twins_of(&self.argv);
        [&self.argv, &self.elevated]
            .into_iter()
            .chain(&twins)
            .any(|argv| matches(argv) || with_values_apart(argv, &pattern).is_some_and(|apart| matches(&apart)))
    }

    /// Whether it is the far end of a file transfer, whose paths cannot be seen.
    pub fn serves_files(&self) -> bool {
        let Some((program, words)) = self.argv.split_first() else { return false };
        match program.base_name().known() {
            Some("sftp-server" | "internal-sftp") => true,
            Some("scp") => commands::program("scp").is_some_and(|table| Arguments::of(table, words, None).has("-t -f")),
            Some("rsync") => words.iter().any(|word| word.is_one_of("--server --daemon")),
            _ => false,
        }
    }

    /// Whether it is the server's side of a Git push.
    pub fn receives_push(&self) -> bool {
        ["git-receive-pack *", "git receive-pack *"].iter().any(|pattern| self.may_match(pattern))
    }

    /// Whether it is the server's side of a Git fetch or push.
    pub fn serves_git(&self) -> bool {
        ["git-{upload,receive}-pack *", "git-upload-archive *", "git {upload-pack,receive-pack,upload-archive} *"]
            .iter()
            .any(|pattern| self.surely_matches(pattern))
    }
}

fn pattern_words(pattern: &str) -> Vec<&str> {
    let (mut words, mut rest) = (Vec::new(), pattern.trim());
    while !rest.is_empty() {
        let quoted = ['"', '\''].into_iter().find_map(|quote| rest.strip_prefix(quote)?.split_once(quote));
        let (word, after) = quoted.or_else(|| rest.split_once(char::is_whitespace)).unwrap_or((rest, ""));
        words.push(word);
        rest = after.trim_start();
    }
    words
}

/// In bash before 5.2 and in sh, a glob such as `.*` matches `..` too.
fn may_be_parent(name: &Word) -> bool {
    name.known().is_some_and(|name| name.starts_with('.') && wildcard_match(name, ".."))
}

fn wants_option(wanted: &str) -> bool {
    wanted.len() > 1 && wanted.starts_with('-')
}

fn fits(wanted: &str, word: &Word) -> bool {
    wildcard_match(wanted, word)
}

/// Follows every way through the pattern at once. Each word comes with whether it may be passed over.
fn sequence_matches<'a>(
    pattern: &[&str],
    words: impl Iterator<Item = (&'a Word, bool)>,
    fits: impl Fn(&str, &Word) -> bool,
) -> bool {
    let past_stars = |positions: &mut Vec<usize>| {
        for (position, _) in pattern.iter().enumerate().filter(|(_, word)| **word == "*") {
            if positions.contains(&position) {
                positions.push(position + 1);
            }
        }
        positions.sort_unstable();
        positions.dedup();
    };
    let mut positions = vec![0];
    past_stars(&mut positions);
    for (word, optional) in words {
        let mut next = Vec::new();
        for position in positions {
            let wanted = pattern.get(position).copied();
            if optional || wanted == Some("*") {
                next.push(position);
            }
            if wanted.is_some_and(|wanted| fits(wanted, word)) {
                next.push(position + 1);
            }
        }
        if next.is_empty() {
            return false;
        }
        past_stars(&mut next);
        positions = next;
    }
    positions.contains(&pattern.len())
}

/// Word for word, with nothing passed over.
pub(crate) fn matches_exactly(pattern: &str, words: &[Word]) -> bool {
    sequence_matches(&pattern_words(pattern), words.iter().map(|word| (word, false)), fits)
}

/// Word for word, and a program that is given by its path must be the installed one or be named by that path.
fn matches_narrowly(pattern: &[&str], argv: &[Word]) -> bool {
    matches_by(pattern, argv, fits)
}

fn matches_by(pattern: &[&str], argv: &[Word], fits: impl Fn(&str, &Word) -> bool) -> bool {
    let Some((program, words)) = argv.split_first() else { return false };
    let names_path = pattern.first().is_some_and(|wanted| wanted.contains('/'));
    let program = if is_installed(program) && !names_path { &program.base_name() } else { program };
    let is_other_file =
        program.contains('/') && pattern.first() != Some(&"*") && (!names_path || program.contains("/../"));
    !is_other_file && sequence_matches(pattern, [program].into_iter().chain(words).map(|word| (word, false)), fits)
}

/// Whether an option is among the words: alone, with `=value`, or in a cluster such as `-rf`.
fn has_option(words: &[Word], option: &str) -> bool {
    let is_cluster =
        |text: &str| text.strip_prefix('-').is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    let options = || words.iter().filter(|word| is_option(word));
    let is_switched_on = |word: &Word| {
        word.split_once('=').is_some_and(|(name, value)| name == option && !value.is_one_of("false none"))
    };
    let is_spelt_out = options().any(|word| fits(option, word) || is_switched_on(word));
    let clusters = || options().filter_map(Word::known).filter(|text| text.len() <= 5 && is_cluster(text));
    let is_clustered = |letter| clusters().any(|cluster| cluster.contains(letter));
    is_spelt_out || option.len() <= 4 && is_cluster(option) && option.chars().skip(1).all(is_clustered)
}

/// The pattern's options may stand anywhere, and other options are passed over, with their values.
fn matches_loosely(pattern: &[&str], argv: &[Word], fits: impl Fn(&str, &Word) -> bool) -> bool {
    let (Some((&wanted, pattern)), Some((program, words))) = (pattern.split_first(), argv.split_first()) else {
        return false;
    };
    let base_name = program.base_name();
    let name = base_name.lossy();
    let is_the_program = wildcard_match(wanted, &*name)
        || wildcard_match(wanted, family(&name))
        || wildcard_match(wanted, program)
        || Word::from(wanted).base_name() == base_name;
    if !is_the_program {
        return false;
    }
    let (options, operands): (Vec<&str>, Vec<&str>) = pattern.iter().partition(|wanted| wants_option(wanted));
    let table = commands::program(&name).filter(|program| !program.valued.is_empty());
    let may_take_value = |word: &Word| {
        let is_valued = || word.starts_with("--") || table.is_none_or(|table| takes_value(table, &word.lossy()));
        is_option(word) && !word.contains('=') && is_valued()
    };
    let marked = words.iter().zip(argv).map(|(word, before)| (word, is_option(word) || may_take_value(before)));
    options.iter().all(|option| has_option(words, option)) && sequence_matches(&operands, marked, fits)
}

/// Spells `--context=prod` as two words where the pattern does. `None` if that changes nothing.
fn with_values_apart(argv: &[Word], pattern: &[&str]) -> Option<Vec<Word>> {
    let is_wanted = |name: &Word| is_option(name) && pattern.iter().any(|wanted| name == wanted);
    let split = |word: &Word| word.split_once('=').filter(|(name, _)| is_wanted(name));
    let apart = |word: &Word| split(word).map_or_else(|| vec![word.clone()], |(name, value)| vec![name, value]);
    argv.iter().any(|word| split(word).is_some()).then(|| argv.iter().flat_map(apart).collect())
}

/// `settings` gives the `NAME=value` pairs that the command itself has set.
pub(crate) fn built_in_matches(rule: &BuiltInRule, argv: &[Word], settings: impl Fn() -> Vec<Word>) -> bool {
    let has_any = |options: &str| options.split_ascii_whitespace().any(|option| has_option(argv, option));
    let base_name = argv.first().map(Word::base_name).unwrap_or_default();
    let name = base_name.lossy();
    let program = family(&name);
    // Most of a rule's patterns are for other programs, or name subcommands that are not here.
    let could_match = |pattern: &&String| {
        let (names, rest) = pattern.split_once(' ').unwrap_or((pattern, ""));
        let is_here =
            |wanted: &str| wanted == "*" || wants_option(wanted) || argv.iter().any(|word| fits(wanted, word));
        names.contains(program) && pattern_words(rest).into_iter().all(is_here)
    };
    rule.commands.iter().filter(could_match).any(|pattern| matches_loosely(&pattern_words(pattern), argv, fits))
        && (rule.with.is_empty() || has_any(&rule.with))
        && !has_any(&rule.unless)
        && !rule.except.iter().any(|glob| argv.iter().any(|word| fits(glob, word)))
        && !rule.except.iter().any(|glob| glob.contains('=') && settings().iter().any(|setting| fits(glob, setting)))
        && rule.mentions.as_ref().is_none_or(|regex| mentions(regex, &rule.labels, argv, &settings()))
}

/// Whether a word or a setting matches `regex`. The values of the options in `labels` do not count.
fn mentions(regex: &str, labels: &str, argv: &[Word], settings: &[Word]) -> bool {
    let is_label = |word: &Word, before: &Word| {
        before.is_one_of(labels) || word.split_once('=').is_some_and(|(name, _)| name.is_one_of(labels))
    };
    let arguments = argv.iter().skip(1).zip(argv).filter(|(word, before)| !is_label(word, before));
    let mut words = argv.iter().take(1).chain(arguments.map(|(word, _)| word)).chain(settings);
    regex_lite::Regex::new(regex).is_ok_and(|regex| words.any(|word| regex.is_match(&word.lossy())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::word::Unknown;

    fn run(command: &str) -> Run {
        let word = |text| if text == "?" { Unknown::Any.into() } else { Word::from(text) };
        Run { argv: command.split(' ').map(word).collect(), ..Run::default() }
    }

    #[test]
    fn a_rule_that_allows_is_read_narrowly() {
        assert!(run("git status -s").surely_matches("git status *"));
        assert!(run("/usr/bin/git status").surely_matches("git status *"));
        for other in ["./git status", "git -C x status", "git ?"] {
            assert!(!run(other).surely_matches("git status *"), "{other}");
        }
    }

    #[test]
    fn a_wildcard_on_an_allow_list_leaves_no_directory() {
        assert!(run("head a/b.log").is_listed_by("head *.log") && run("head ../b.log").is_listed_by("head *"));
        assert!(!run("head ../b.log").is_listed_by("head *.log"));
        for command in ["cat logs/../x", "cat logs/.?/x", "cat logs/.*/x"] {
            assert!(!run(command).is_listed_by("cat logs/*"), "{command}");
        }
    }

    #[test]
    fn a_rule_that_objects_is_read_widely() {
        for command in ["git -C x push origin -f", "./git push -uf", "git ? -f"] {
            assert!(run(command).may_match("git push -f *"), "{command}");
        }
        assert!(run("kubectl --context=prod get").may_match("kubectl --context prod *"));
        assert!(!run("git push origin").may_match("git push -f *"));
    }
}

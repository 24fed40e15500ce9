//! Matching a command against the patterns of rules.
//!
//! A pattern is a list of words. `*` alone stands for any number of words, and any other word is a wildcard for one.

use hookgate_config::commands::{self, BuiltInRule};
use hookgate_config::{Decision, Rule};

use super::arguments::{Arguments, is_option, takes_value};
use super::pattern::wildcard_match;
use super::text::{base_name, is_unknown_char, listed, parent_name};
use crate::facts::RunFact;

const SYSTEM_DIRECTORIES: &str = "/bin /sbin /usr/bin /usr/sbin /usr/local/bin /usr/local/sbin /opt/homebrew/bin";

/// Whether the word names the installed program, and not some file that merely has its name.
pub(super) fn is_installed(program: &str) -> bool {
    !program.contains('/') || listed(SYSTEM_DIRECTORIES, parent_name(program))
}

/// A program's name without its version, as in `python3.12` or `rimraf@5`.
pub(super) fn family(name: &str) -> &str {
    let bare = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if listed("python php ruby perl node pip", bare) { bare } else { name.split('@').next().unwrap_or(name) }
}

/// Whether it is the far end of a file transfer, whose paths cannot be seen.
pub(crate) fn serves_files(argv: &[String]) -> bool {
    let Some((program, words)) = argv.split_first() else { return false };
    match base_name(program) {
        "sftp-server" | "internal-sftp" => true,
        "scp" => commands::program("scp").is_some_and(|table| Arguments::of(table, words, None).has("-t -f")),
        "rsync" => words.iter().any(|word| listed("--server --daemon", word)),
        _ => false,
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

/// Follows every way through the pattern at once. Each word comes with whether it may be passed over.
fn sequence_matches<'a>(
    pattern: &[&str],
    words: impl Iterator<Item = (&'a str, bool)>,
    fits: impl Fn(&str, &str) -> bool,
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
            next.extend((optional || wanted == Some("*")).then_some(position));
            next.extend(wanted.filter(|wanted| fits(wanted, word)).map(|_| position + 1));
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
pub(super) fn matches_exactly(pattern: &str, words: &[String]) -> bool {
    sequence_matches(&pattern_words(pattern), words.iter().map(|word| (word.as_str(), false)), wildcard_match)
}

/// Whether an option is among the words: alone, with `=value`, or in a cluster such as `-rf`.
fn has_option(words: &[String], option: &str) -> bool {
    let is_cluster =
        |word: &str| word.strip_prefix('-').is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    let options = || words.iter().filter(|word| is_option(word));
    let spelt = options().any(|word| {
        wildcard_match(option, word)
            || word.split_once('=').is_some_and(|(name, value)| name == option && !listed("false none", value))
    });
    let clustered = |letter| options().any(|word| word.len() <= 5 && is_cluster(word) && word.contains(letter));
    spelt || option.len() <= 4 && is_cluster(option) && option.chars().skip(1).all(clustered)
}

/// The pattern's options may stand anywhere, and other options are passed over, with their values.
fn matches_loosely(pattern: &[&str], argv: &[String], fits: impl Fn(&str, &str) -> bool) -> bool {
    let (Some((wanted, pattern)), Some((program, words))) = (pattern.split_first(), argv.split_first()) else {
        return false;
    };
    let name = base_name(program);
    if ![name, family(name), program].iter().any(|spelling| wildcard_match(wanted, spelling))
        && base_name(wanted) != name
    {
        return false;
    }
    let (options, operands): (Vec<&str>, Vec<&str>) = pattern.iter().partition(|word| is_option(word));
    let table = commands::program(name).filter(|program| !program.valued.is_empty());
    let may_take_value = |word: &str| {
        is_option(word)
            && !word.contains('=')
            && (word.starts_with("--") || table.is_none_or(|table| takes_value(table, word)))
    };
    let marked =
        words.iter().zip(argv).map(|(word, before)| (word.as_str(), is_option(word) || may_take_value(before)));
    options.iter().all(|option| has_option(words, option)) && sequence_matches(&operands, marked, fits)
}

fn permits(pattern: &[&str], argv: &[String]) -> bool {
    let Some((program, words)) = argv.split_first() else { return false };
    let names_path = pattern.first().is_some_and(|wanted| wanted.contains('/'));
    let program = if is_installed(program) && !names_path { base_name(program) } else { program };
    let escapes = program.contains('/') && pattern.first() != Some(&"*") && (!names_path || program.contains("/../"));
    let words = [program].into_iter().chain(words.iter().map(String::as_str));
    !escapes && sequence_matches(pattern, words.map(|word| (word, false)), wildcard_match)
}

/// Spells `--context=prod` as two words where the pattern does.
fn with_values_apart<'a>(argv: &'a [String], pattern: &[&str]) -> Option<Vec<String>> {
    let split = |word: &'a String| word.split_once('=').filter(|(name, _)| is_option(name) && pattern.contains(name));
    let apart = |word: &'a String| match split(word) {
        Some((name, value)) => vec![name.into(), value.into()],
        None => vec![word.clone()],
    };
    argv.iter().any(|word| split(word).is_some()).then(|| argv.iter().flat_map(apart).collect())
}

/// A rule that allows is read narrowly, and one that objects is read widely.
pub(crate) fn rule_matches(rule: &Rule, run: &RunFact) -> bool {
    let Some(mut pattern) = rule.command.as_deref().map(pattern_words) else { return false };
    if rule.decision == Decision::Allow {
        // `npm *` says nothing about the program that `npm exec` runs.
        let runner = run.argv.first().is_some_and(|program| pattern.contains(&program.as_str())).then_some(&run.runner);
        return [&run.argv, &run.elevated].into_iter().chain(runner).any(|argv| permits(&pattern, argv));
    }
    if pattern.last().is_some_and(|last| last.ends_with('*') && !last.ends_with("?*")) {
        pattern.push("*");
    }
    let might_be = |wanted: &str, word: &str| wildcard_match(wanted, word) || word.starts_with(is_unknown_char);
    let matches = |argv: &[String]| permits(&pattern, argv) || matches_loosely(&pattern, argv, might_be);
    [&run.argv, &run.elevated]
        .into_iter()
        .any(|argv| matches(argv) || with_values_apart(argv, &pattern).is_some_and(|apart| matches(&apart)))
}

/// `settings` gives the `NAME=value` pairs that the command itself has set.
pub(super) fn built_in_matches(rule: &BuiltInRule, argv: &[String], settings: impl Fn() -> Vec<String>) -> bool {
    let has_any = |options: &str| options.split_ascii_whitespace().any(|option| has_option(argv, option));
    let is_mentioned = |regex: &String| {
        let is_label = |(word, before): &(&String, &String)| {
            listed(&rule.labels, before) || word.split_once('=').is_some_and(|(name, _)| listed(&rule.labels, name))
        };
        let (words, settings) = (argv.iter().skip(1).zip(argv).filter(|pair| !is_label(pair)), settings());
        let mut words = argv.iter().take(1).chain(words.map(|(word, _)| word)).chain(&settings);
        regex_lite::Regex::new(regex).is_ok_and(|regex| words.any(|word| regex.is_match(word)))
    };
    // Most of a rule's patterns are for other programs, or name subcommands that are not here.
    let could_match = |pattern: &&String| {
        let mut wanted = pattern.split(' ').filter(|word| *word != "*" && !is_option(word));
        wanted.next().zip(argv.first()).is_some_and(|(names, program)| names.contains(family(base_name(program))))
            && wanted.all(|wanted| argv.iter().any(|word| wildcard_match(wanted, word)))
    };
    rule.commands
        .iter()
        .filter(could_match)
        .any(|pattern| matches_loosely(&pattern_words(pattern), argv, wildcard_match))
        && (rule.with.is_empty() || has_any(&rule.with))
        && !has_any(&rule.unless)
        && !rule.except.iter().any(|glob| argv.iter().any(|word| wildcard_match(glob, word)))
        && rule.mentions.as_ref().is_none_or(is_mentioned)
}

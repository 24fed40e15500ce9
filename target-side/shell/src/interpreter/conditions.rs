//! Works out simple tests, so that a guarded step is not questioned when its guard holds.
//!
//! Each function gives `None` where the test may go either way.

use hookgate_protocol::Kind;

use super::expand;
use crate::analysis::Analysis;
use crate::files::Files;
use crate::state::State;
use crate::syntax::{RawWord, known_literal};
use crate::word::Word;

/// One outcome that is `decisive` settles it, even beside unknown ones. Every outcome is worked out, for its effects.
fn combine(decisive: bool, outcomes: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let outcomes: Vec<_> = outcomes.collect();
    if outcomes.contains(&Some(decisive)) { Some(decisive) } else { (!outcomes.contains(&None)).then_some(!decisive) }
}

fn all(outcomes: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    combine(false, outcomes)
}

fn any(outcomes: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    combine(true, outcomes)
}

/// `test` and `[`.
pub(super) fn test(words: &[Word], files: &Files) -> Option<bool> {
    if words.len() <= 3 {
        return primary(words, files);
    }
    if words.iter().any(|word| word == "(") {
        return None;
    }
    let choices = words.split(|word| word == "-o");
    any(choices.map(|choice| all(choice.split(|word| word == "-a").map(|words| primary(words, files)))))
}

/// `[[ ... ]]`
pub(super) fn extended_test(analysis: &mut Analysis, words: &[RawWord], state: &mut State) -> Option<bool> {
    let is = |text: &'static str| move |word: &RawWord| known_literal(word) == Some(text);
    let choices = words.split(is("||"));
    let outcome =
        any(choices.map(|choice| all(choice.split(is("&&")).map(|words| extended_primary(analysis, words, state)))));
    outcome.filter(|_| !words.iter().any(is("(")))
}

fn extended_primary(analysis: &mut Analysis, words: &[RawWord], state: &mut State) -> Option<bool> {
    let mut expander = expand(analysis, state);
    if let [subject, operator, pattern] = words
        && let Some(operator @ ("=" | "==" | "!=")) = known_literal(operator)
    {
        let subject = expander.text(subject);
        return Some(expander.matches(pattern, &subject)? != (operator == "!="));
    }
    let words: Vec<Word> = words.iter().map(|word| expander.text(word)).collect();
    if words.iter().any(|word| word.is_one_of("-eq -ne -lt -le -gt -ge -v")) {
        words.iter().filter(|word| !word.starts_with('-')).for_each(|word| expander.evaluate(word));
    }
    // In `! a == b` the last word is a pattern, which `primary` would compare as text.
    let is_negated_match = words.len() == 4;
    primary(&words, &Files::new(analysis, state)).filter(|_| !is_negated_match)
}

fn primary(words: &[Word], files: &Files) -> Option<bool> {
    if words.len() > 4 || !words.iter().all(Word::is_exact) {
        return None;
    }
    match words {
        [] => Some(false),
        [word] => Some(!word.is_empty()),
        [test, word] if test.is_one_of("-n -z") => Some(word.is_empty() == (test == "-z")),
        [left, operator, right] if operator.is_one_of("= == !=") => Some((left == right) != (operator == "!=")),
        [not, rest @ ..] if not == "!" => primary(rest, files).map(|outcome| !outcome),
        [left, operator, right] if operator.starts_with('-') => compare(left, operator, right),
        [test, path] if test.is_one_of("-e -f -d -L -h") => file_test(test.known()?, path, files),
        _ => None,
    }
}

/// `(( ... ))`, if that is a plain number or compares two.
pub(super) fn arithmetic(expression: &Word) -> Option<bool> {
    match expression.fields(char::is_whitespace).collect::<Vec<_>>().as_slice() {
        [number] => Some(number.parse::<i64>()? != 0),
        [left, operator, right] => compare(left, operator, right),
        _ => None,
    }
}

fn compare(left: &Word, operator: &Word, right: &Word) -> Option<bool> {
    // A leading zero makes a number octal in some tests and not in others.
    let number = |word: &Word| word.parse::<i64>().filter(|number| *word == number.to_string().as_str());
    let order = number(left)?.cmp(&number(right)?);
    Some(match operator.known()? {
        "-eq" | "==" => order.is_eq(),
        "-ne" | "!=" => order.is_ne(),
        "-lt" | "<" => order.is_lt(),
        "-le" | "<=" => order.is_le(),
        "-gt" | ">" => order.is_gt(),
        "-ge" | ">=" => order.is_ge(),
        _ => return None,
    })
}

fn file_test(test: &str, path: &Word, files: &Files) -> Option<bool> {
    if path.is_empty() {
        return Some(false);
    }
    let kind = files.certain_kind(path)?;
    Some(match test {
        "-L" | "-h" => files.kind_of_name(path) == Kind::Symlink,
        "-e" => kind != Kind::Missing,
        "-f" => kind == Kind::File,
        _ => kind == Kind::Directory,
    })
}

//! rsync's filters in their order, given one by one or in a file.

use super::{Call, Effects};
use crate::files::INCLUDE;
use crate::word::Word;

pub(super) fn filters(call: &Call, sources: &[Word], effects: &mut Effects) -> Vec<Word> {
    let mut filters = Vec::new();
    for given in &call.arguments.options {
        let value = given.value.clone().unwrap_or_default();
        let (kind, text) = match given.name.as_str() {
            "-f" | "--filter" => value.split_once([' ', '_']).unwrap_or((value, Word::default())),
            name if name.starts_with("--include") || name.starts_with("--exclude") => (name.into(), value),
            _ => continue,
        };
        let mut listed_in = |file: &Word| call.is_here.then(|| patterns_in(file, effects)).flatten();
        let (mark, patterns) = match (kind.known().unwrap_or_default(), sources) {
            ("--exclude" | "-" | "exclude", _) => ("", vec![text]),
            ("--include" | "+" | "include", _) => (INCLUDE, vec![text]),
            // Exclusions that cannot be read only make the analysis see more files than rsync would.
            ("--exclude-from" | ".-" | "merge,-", _) => ("", listed_in(&text).unwrap_or_default()),
            (":-" | "dir-merge,-", [source]) => ("", listed_in(&source.join(&text)).unwrap_or_default()),
            ("--include-from", _) if let Some(patterns) = listed_in(&text) => (INCLUDE, patterns),
            // What is not understood may let anything through, so no later exclusion can be relied on.
            _ => break,
        };
        filters.extend(patterns.iter().map(|pattern| Word::from(mark) + &pattern.trim_start("- ")));
    }
    filters
}

/// A secret is not read, since its lines would travel to another host.
fn patterns_in(file: &Word, effects: &mut Effects) -> Option<Vec<Word>> {
    let lines = effects.files().text_on_disk(file).filter(Word::is_exact)?.lines();
    Some(lines.into_iter().filter(|line| !line.is_empty() && !line.starts_with(['#', ';'])).collect())
}

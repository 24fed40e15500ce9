//! What the operators of `${...}` do to a known value.

use crate::pattern::Pattern;
use crate::word::{Reader, Word, normalize};

/// Where the starts of `text` that match end, shortest first.
fn matching_starts<'a>(pattern: &Pattern, text: Reader<'a>) -> impl DoubleEndedIterator<Item = Reader<'a>> {
    let ends: Vec<Reader> = text.places().collect();
    ends.into_iter().filter(move |end| pattern.matches(&end.since(text)))
}

/// Where the ends of `text` that match start, longest first.
fn matching_ends<'a>(pattern: &Pattern, text: Reader<'a>) -> impl DoubleEndedIterator<Item = Reader<'a>> {
    let starts: Vec<Reader> = text.places().collect();
    starts.into_iter().filter(|&start| pattern.matches(start))
}

/// `#`, `##`, `%` and `%%`.
pub(super) fn trim(operator: &str, pattern: &Pattern, value: &Word) -> Word {
    let text = value.units();
    let trimmed = match operator {
        "#" => matching_starts(pattern, text).next().map(Reader::to_word),
        "##" => matching_starts(pattern, text).next_back().map(Reader::to_word),
        "%" => matching_ends(pattern, text).next_back().map(|start| start.since(text)),
        _ => matching_ends(pattern, text).next().map(|start| start.since(text)),
    };
    trimmed.unwrap_or_else(|| value.clone())
}

/// `/`, `//`, `/#` and `/%`.
pub(super) fn substitute(operator: &str, pattern: &Pattern, replacement: &Word, value: &Word) -> Word {
    let text = value.units();
    let replaced = match operator {
        "/#" => matching_starts(pattern, text).next_back().map(|end| replacement.clone() + &end.to_word()),
        "/%" => matching_ends(pattern, text).next().map(|start| start.since(text) + replacement),
        _ if value.is_empty() => (pattern.literal().is_none() && pattern.matches("")).then(|| replacement.clone()),
        _ => Some(replace_inside(pattern, replacement, text, operator == "//")),
    };
    replaced.unwrap_or_else(|| value.clone())
}

fn replace_inside(pattern: &Pattern, replacement: &Word, mut rest: Reader, everywhere: bool) -> Word {
    let mut result = Word::default();
    while !rest.is_empty() {
        match matching_starts(pattern, rest).next_back().filter(|end| !end.since(rest).is_empty()) {
            Some(end) if !everywhere => return result + replacement + &end.to_word(),
            Some(end) => (result, rest) = (result + replacement, end),
            None => result.extend(rest.next()),
        }
    }
    result
}

/// `offset` or `offset:length`, either counted from the end when negative.
pub(super) fn slice<T: Clone>(items: &[T], range: &Word) -> Option<Vec<T>> {
    let number = |text: &str| match text.trim() {
        "" => Some(0),
        text => text.trim_matches(['(', ')']).parse::<isize>().ok(),
    };
    let range = range.known()?;
    let (offset, length) = match range.split_once(':') {
        Some((offset, length)) => (number(offset)?, Some(number(length)?)),
        None => (number(range)?, None),
    };
    let start = match offset {
        ..0 => items.len().checked_add_signed(offset).unwrap_or(items.len()),
        _ => offset.unsigned_abs(),
    };
    let end = match length {
        None => items.len(),
        Some(back @ ..0) => items.len().checked_add_signed(back)?,
        Some(ahead) => start.saturating_add_signed(ahead).min(items.len()),
    };
    Some(items.get(start..end).unwrap_or_default().to_vec())
}

/// `^` and `,` change the first character, and doubled all of them.
pub(super) fn change_case(operator: &str, value: &Word) -> Word {
    let mut kept = value.units();
    let changed: Word = kept.by_ref().take(if operator.len() == 1 { 1 } else { usize::MAX }).collect();
    changed.map_known(if operator.starts_with('^') { str::to_uppercase } else { str::to_lowercase }) + &kept.to_word()
}

/// zsh's modifiers for paths, as in `${0:A:h}`. `None` for any other.
pub(super) fn modify(modifiers: &Word, value: Word, cwd: &Word) -> Option<Word> {
    modifiers.known()?.split(':').try_fold(value.is_exact().then_some(value)?, |path, modifier| {
        let dotted = || path.rsplit_once('.').filter(|(_, extension)| !extension.contains('/'));
        Some(match modifier {
            "a" | "A" | "P" => Word::from_os(normalize(&cwd.is_exact().then(|| cwd.join(&path))?.to_path())),
            "h" => path.parent(),
            "t" => path.base_name(),
            "r" => dotted().map_or_else(|| path.clone(), |(root, _)| root),
            "e" => dotted().unwrap_or_default().1,
            _ => return None,
        })
    })
}

//! The diffs that a dialog and an edit's result show.

use std::time::Duration;

use hookgate_protocol::text::{count, lines, shorten, show_path};
use similar::TextDiff;

use super::FileChange;
use crate::mask::{Masker, marks_in};
use crate::prepare::Content;
use crate::wide::as_text;

const MOST_LINES_OF_QUESTION: usize = 200;
/// These cost a model tokens with every edit.
const MOST_LINES_OF_RESULT: usize = 40;
const LONGEST_LINE: usize = 400;

fn compare<'t>(old: &'t str, new: &'t str) -> TextDiff<'t, 't, 't, str> {
    TextDiff::configure().timeout(Duration::from_millis(200)).diff_lines(old, new)
}

pub(crate) fn diff(changes: &[FileChange]) -> Option<String> {
    let mut text = String::new();
    for change in changes.iter().filter(|change| !change.is_removal()) {
        let (before, after, name) = (Content::of(change.target), change.after(), show_path(&change.target.resolved));
        let Some((old, new)) = before.bytes().zip(after.bytes()) else { continue };
        text += &match (as_text(old), as_text(new)) {
            (Some(old), Some(new)) => compare(&old, &new).unified_diff().header(&name, &name).to_string(),
            _ => format!("{name}: not text; {} bytes become {}\n", old.len(), new.len()),
        };
    }
    start_of(&text, MOST_LINES_OF_QUESTION)
}

/// The hunks for one file of text. Each version is masked whole, since a line of a key does not show what it is.
pub(crate) fn changed_lines(changes: &[FileChange], masker: Option<&Masker>) -> Option<String> {
    let [change] = changes else { return None };
    let shown = |content: Content| {
        let mut text = as_text(content.bytes()?)?;
        masker.iter().for_each(|masker| masker.mask(&mut text));
        Some(text)
    };
    let (old, new) = (shown(Content::of(change.target))?, shown(change.after())?);
    // An edit inside a secret, or of the name before it, can leave it unrecognisable.
    if masker.is_some() && marks_in(new.as_bytes()).count() < marks_in(old.as_bytes()).count() {
        return None;
    }
    start_of(&compare(&old, &new).unified_diff().context_radius(2).to_string(), MOST_LINES_OF_RESULT)
}

fn start_of(text: &str, most_lines: usize) -> Option<String> {
    let mut rest = text.lines();
    let mut shown: Vec<String> =
        rest.by_ref().take(most_lines).map(|line| lines(&shorten(line, LONGEST_LINE))).collect();
    shown.extend(
        Some(rest.count()).filter(|&more| more > 0).map(|more| format!("... and {}", count(more, "more line"))),
    );
    (!shown.is_empty()).then(|| shown.join("\n"))
}

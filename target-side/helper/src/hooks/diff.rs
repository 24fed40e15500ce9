//! The diff that a dialog shows.

use std::time::Duration;

use hookgate_protocol::text::{count, lines, shorten, show_path};

use super::FileChange;
use crate::prepare::Content;
use crate::wide::as_text;

const MOST_LINES: usize = 200;
const LONGEST_LINE: usize = 400;

pub(crate) fn diff(changes: &[FileChange]) -> Option<String> {
    let mut text = String::new();
    for change in changes.iter().filter(|change| !change.is_removal()) {
        let (before, after, name) = (Content::of(change.target), change.after(), show_path(&change.target.resolved));
        let Some((old, new)) = before.bytes().zip(after.bytes()) else { continue };
        text += &match (as_text(old), as_text(new)) {
            (Some(old), Some(new)) => {
                let diff = similar::TextDiff::configure().timeout(Duration::from_millis(200)).diff_lines(&old, &new);
                diff.unified_diff().header(&name, &name).to_string()
            }
            _ => format!("{name}: not text; {} bytes become {}\n", old.len(), new.len()),
        };
    }
    let mut rest = text.lines();
    let mut shown: Vec<String> =
        rest.by_ref().take(MOST_LINES).map(|line| lines(&shorten(line, LONGEST_LINE))).collect();
    shown.extend(
        Some(rest.count()).filter(|&more| more > 0).map(|more| format!("... and {}", count(more, "more line"))),
    );
    (!shown.is_empty()).then(|| shown.join("\n"))
}

//! Changes and undos in words, for a person and a model alike.

use hookgate_protocol::text::{count, one_line};
use hookgate_protocol::{Change, Effect, Outcome};
use itertools::Itertools;

/// Of each kind of path in the account of an undo.
const MOST_PATHS: usize = 40;
const MOST_PATHS_OF_A_CHANGE: usize = 3;

/// What was done, with the marks that bear on undoing it.
pub(crate) fn what_was_done(change: &Change) -> String {
    let mut text = change.summary();
    text.extend(change.undone.then_some(" [undone]"));
    text.extend(change.incomplete.then_some(" [not all was kept]"));
    text.extend(change.unconfirmed.then_some(" [end not seen]"));
    text
}

/// The first few.
pub(crate) fn paths_of(change: &Change) -> String {
    let more = change.more_paths + change.paths.len().saturating_sub(MOST_PATHS_OF_A_CHANGE);
    let shown = change.paths.iter().take(MOST_PATHS_OF_A_CHANGE).map(|path| one_line(path));
    shown.chain((more > 0).then(|| format!("and {more} more"))).join(", ")
}

/// A line for each path that an undo has dealt with. What it left alone is never cut short.
pub(crate) fn account_of_undo(outcome: &Outcome) -> Vec<String> {
    let Some(undone) = &outcome.undo else { return Vec::new() };
    let [restored, removed, left] = match outcome.effect {
        Effect::NotApplied => ["would restore", "would remove", "would leave"],
        Effect::Applied | Effect::Unknown => ["restored", "removed", "left"],
    };
    let mut lines = Vec::new();
    for (verb, paths) in [(restored, &undone.restored), (removed, &undone.removed)] {
        lines.extend(paths.iter().take(MOST_PATHS).map(|path| format!("{verb} {}", one_line(path))));
        if let more @ 1.. = paths.len().saturating_sub(MOST_PATHS) {
            lines.push(format!("{verb} {}", count(more, "more path")));
        }
    }
    lines.extend(undone.left.iter().map(|it| format!("{left} {} alone: {}", one_line(&it.path), one_line(&it.reason))));
    if lines.is_empty() {
        lines.push("nothing to put back: all is as it was".into());
    }
    lines
}

/// Whether an undo has left something alone, and so counts as failed.
pub(crate) fn is_unfinished(outcome: &Outcome) -> bool {
    outcome.undo.as_ref().is_some_and(|undone| !undone.left.is_empty())
}

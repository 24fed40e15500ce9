//! What the commands followed so far would print.

use std::mem::replace;

use crate::carried::Carried;
use crate::word::{Unknown, Word};

/// The standard output of the innermost pipe, substitution or redirection.
#[derive(Default)]
pub(crate) struct Output {
    pub(super) text: Word,
    /// The secrets in it.
    pub(crate) carried: Carried,
    /// Something will act on it, so listing directories for it is worth the time.
    pub(crate) is_used: bool,
    /// It ends in a file or in the shell's own words, where no model sees it.
    pub(crate) is_diverted: bool,
    /// Both ways of some branch were followed, so it is not exactly what would be printed.
    pub(crate) forked: bool,
    /// The latest listing was of a whole tree, which a search is judged on by its root.
    pub(crate) lists_whole_tree: bool,
}

impl Output {
    /// Returns the outer output, for [`Self::end_capture`].
    pub(super) fn begin_capture(&mut self, is_used: bool) -> Self {
        let is_diverted = self.is_diverted || is_used;
        replace(self, Self { is_used, is_diverted, lists_whole_tree: self.lists_whole_tree, ..Self::default() })
    }

    pub(super) fn end_capture(&mut self, outer: Self) -> (Word, Carried) {
        let Self { text, forked, carried, .. } =
            replace(self, Self { lists_whole_tree: self.lists_whole_tree, ..outer });
        (if forked && !text.is_empty() { text + Unknown::Any } else { text }, carried)
    }
}

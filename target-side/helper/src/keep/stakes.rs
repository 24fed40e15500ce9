//! What an event puts at stake.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use hookgate_shell::Discard;

/// What an event may do to one path. It may do several of these.
#[derive(Clone, Copy, Default)]
pub(crate) struct Fate {
    /// It goes, with all that lies below it.
    pub(crate) removed: bool,
    /// hookgate itself removes it, and so can rename it into the store.
    pub(crate) deleted: bool,
    /// Something else takes its place. If nothing is there, all that appears there is the event's.
    pub(crate) replaced: bool,
    /// It is changed in a way that is not known to destroy anything.
    pub(crate) added_to: bool,
    /// If nothing is there, one empty file or directory is made.
    pub(crate) created: bool,
    /// It holds a repository with work that exists nowhere else, so nothing in it can be made again.
    pub(crate) holds_work: bool,
}

/// All that must be kept before an event.
#[derive(Default)]
pub(crate) struct Stakes {
    pub(crate) named: BTreeMap<PathBuf, Fate>,
    /// The removals that are moves, each with where it goes to.
    pub(crate) moves: BTreeMap<PathBuf, PathBuf>,
    /// The directories in which anything may change.
    pub(crate) swept: BTreeSet<PathBuf>,
    /// Each with the root of its worktree.
    pub(crate) discards: Vec<(PathBuf, Discard)>,
    /// The roots of the worktrees whose index may change.
    pub(crate) indexes: BTreeSet<PathBuf>,
    /// What is meant to be gone for good.
    pub(crate) erased: BTreeSet<PathBuf>,
    /// What a script removes or replaces, which the command does not show. A loss there is told afterwards.
    pub(crate) unannounced: BTreeSet<PathBuf>,
    /// What is removed has been copied to another host.
    pub(crate) leaves_host: bool,
    /// The event is an undo, which keeps even what could be made again.
    pub(crate) is_undo: bool,
}

impl Stakes {
    pub(crate) fn at(&mut self, path: &Path) -> &mut Fate {
        self.named.entry(path.into()).or_default()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.named.len() + self.swept.len() + self.discards.len() + self.indexes.len() + self.erased.len() == 0
    }

    /// Whether a directory above the path is removed.
    pub(super) fn is_in_removed(&self, path: &Path) -> bool {
        path.ancestors().skip(1).any(|above| self.named.get(above).is_some_and(|fate| fate.removed))
    }

    fn has_any_below(&self, path: &Path) -> bool {
        self.named
            .range(path.to_path_buf()..)
            .map(|(other, _)| other)
            .find(|other| *other != path)
            .is_some_and(|next| next.starts_with(path))
    }

    /// Whether nothing else happens at either end of a move, so that renaming back would undo it.
    pub(super) fn is_only_moved(&self, from: &Path, to: &Path) -> bool {
        let is_reused = self.named.get(from).is_some_and(|fate| fate.replaced || fate.created || fate.added_to);
        let is_entangled = |end: &Path| self.is_in_removed(end) || self.has_any_below(end);
        !is_reused && !is_entangled(from) && !is_entangled(to) && !self.moves.contains_key(to)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_move_is_plain_only_while_nothing_else_touches_its_ends() {
        let is_plain_with = |other: &str| {
            let mut stakes = Stakes::default();
            (stakes.at(Path::new("/p/a")).removed, stakes.at(Path::new("/p/b")).replaced) = (true, true);
            stakes.at(Path::new(other)).replaced = true;
            stakes.is_only_moved(Path::new("/p/a"), Path::new("/p/b"))
        };
        assert_eq!(
            ["/p/a.txt", "/p/b", "/p/a", "/p/a/x", "/p/b/x"].map(is_plain_with),
            [true, true, false, false, false]
        );
    }
}

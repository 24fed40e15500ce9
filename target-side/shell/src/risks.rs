//! What undo must know about a command besides its effects.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// What a command puts at risk on this host, where its effects do not say.
#[derive(Debug, Default)]
pub struct Risks {
    /// Some step may change files that no effect names.
    pub unforeseen: bool,
    /// The directories that such steps would run in, as far as they are known.
    pub directories: BTreeSet<PathBuf>,
    /// What Git would throw away, each with the root of its worktree.
    pub discards: Vec<(PathBuf, Discard)>,
    /// The removals that are moves, from where to where, and the same the other way round.
    departures: BTreeMap<PathBuf, PathBuf>,
    arrivals: BTreeMap<PathBuf, PathBuf>,
    /// For each path as it was named, how many of its edits are more than additions.
    destroying_edits: BTreeMap<PathBuf, usize>,
}

/// Something that Git would throw away.
#[derive(Clone, Debug, PartialEq)]
pub enum Discard {
    /// Uncommitted work at these paths, relative to the root.
    Paths(Vec<PathBuf>),
    /// The commits that only one branch reaches.
    Commits {
        /// `None` is the current one.
        branch: Option<String>,
        /// The revision that it would be moved to, if that is known.
        target: Option<String>,
    },
    /// Some of the stashes.
    Stashes,
}

impl Risks {
    /// Adds those of another reading of the command. Of two readings, neither can vouch for a move or an addition.
    pub fn absorb(&mut self, other: Self) {
        self.unforeseen |= other.unforeseen;
        self.directories.extend(other.directories);
        self.discards.extend(other.discards);
        (self.departures, self.arrivals, self.destroying_edits) = Default::default();
    }

    /// By the path that something comes from, the path where it still is when the command ends.
    pub fn moves(&self) -> &BTreeMap<PathBuf, PathBuf> {
        &self.departures
    }

    /// Whether no edit of the path, as it was named, is known to destroy anything. An append is such an edit.
    pub fn only_adds_to(&self, path: &Path) -> bool {
        self.destroying_edits.get(path) == Some(&0)
    }

    pub(crate) fn note_edit(&mut self, path: PathBuf) {
        *self.destroying_edits.entry(path).or_default() += 1;
    }

    /// Says so of the path's last edit.
    pub(crate) fn note_addition(&mut self, path: &Path) {
        self.destroying_edits.get_mut(path).into_iter().for_each(|edits| *edits = edits.saturating_sub(1));
    }

    pub(crate) fn note_move(&mut self, from: PathBuf, to: PathBuf) {
        self.note_overwrite(&to);
        self.arrivals.insert(to.clone(), from.clone());
        self.departures.insert(from, to);
    }

    /// What an earlier step has moved to that path is lost after all.
    pub(crate) fn note_overwrite(&mut self, path: &Path) {
        if let Some(from) = self.arrivals.remove(path) {
            self.departures.remove(&from);
        }
    }

    /// The same for what was moved to, into or around the path. And what was moved from it may be there still.
    pub(crate) fn note_removal(&mut self, path: &Path) {
        let following = self.arrivals.range(path.to_path_buf()..).map(|(to, _)| to);
        let mut lost: Vec<PathBuf> = following.take_while(|to| to.starts_with(path)).cloned().collect();
        lost.extend(path.ancestors().map(PathBuf::from).chain(self.departures.get(path).cloned()));
        lost.iter().for_each(|to| self.note_overwrite(to));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_move_is_a_loss_once_either_end_is_destroyed() {
        let survives = |next: fn(&mut Risks, &Path), path: &str| {
            let mut risks = Risks::default();
            risks.note_move("/p/a".into(), "/q/b".into());
            next(&mut risks, Path::new(path));
            !risks.moves().is_empty()
        };
        assert_eq!(
            ["/p/a", "/q/b", "/q", "/q/b/c", "/p", "/q/bb"].map(|path| survives(Risks::note_removal, path)),
            [false, false, false, false, true, true]
        );
        assert_eq!(["/q/b", "/p/a"].map(|path| survives(Risks::note_overwrite, path)), [false, true]);
    }
}

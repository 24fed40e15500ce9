//! What earlier steps of the command would have changed by the time a later one runs.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::word::{Word, normalize};

/// Deeper directories than this are not looked up one by one.
const MOST_LEVELS: usize = 64;

/// The difference between the host as it is and as the steps so far would leave it.
#[derive(Default)]
pub(crate) struct Planned {
    files: HashMap<PathBuf, Made>,
    link_changes: usize,
    repositories: HashMap<(PathBuf, bool), PlannedRepository>,
    names_made: usize,
    /// The files on disk whose content some word holds, by their numbers.
    files_read: RefCell<Vec<Word>>,
    /// The variables that some way through the command has given a value.
    pub(crate) assigned: HashSet<String>,
    /// Some step may have changed files in ways not listed here, so the disk no longer says how a test comes out.
    pub(crate) disturbed: bool,
    /// A program whose effects are unknown has run, and may have put anything in a file.
    pub(crate) has_run_unknown: bool,
    /// A setting that could make any later program run something else.
    pub(crate) hijacker: Option<String>,
}

/// What a step would leave at a path.
pub(crate) enum Made {
    Directory,
    /// With its content.
    File(Word),
    /// With its absolute target.
    Link(PathBuf),
    Removed,
}

/// What earlier steps would have done to a Git repository.
#[derive(Clone, Default)]
pub(crate) struct PlannedRepository {
    pub(crate) branch: Option<Word>,
    /// Changes to tracked files have been stashed or committed.
    pub(crate) tracked_saved: bool,
    pub(crate) untracked_saved: bool,
    pub(crate) all_staged: bool,
    /// Branches that have been merged or pushed.
    pub(crate) kept_branches: Vec<Word>,
    /// Another ref has been made for the current commit.
    pub(crate) head_kept: bool,
    /// Refs that have been deleted, by their full names.
    pub(crate) deleted_refs: Vec<String>,
    /// What is known of the remotes' branches is about to be replaced.
    pub(crate) fetched: bool,
    /// Branches that have been given a commit.
    pub(crate) committed_on: Vec<Word>,
}

impl Planned {
    pub(crate) fn has_files(&self) -> bool {
        !self.files.is_empty()
    }

    pub(crate) fn has_links(&self) -> bool {
        self.link_changes > 0
    }

    pub(crate) fn link_changes(&self) -> usize {
        self.link_changes
    }

    pub(crate) fn at(&self, path: &Path) -> Option<&Made> {
        self.has_files().then(|| self.files.get(&normalize(path))).flatten()
    }

    pub(crate) fn content_mut(&mut self, path: &Path) -> Option<&mut Word> {
        if let Made::File(text) = self.files.get_mut(&normalize(path))? { Some(text) } else { None }
    }

    pub(crate) fn insert(&mut self, path: &Path, made: Made) {
        let is_link = matches!(made, Made::Link(_));
        let was_link = matches!(self.files.insert(normalize(path), made), Some(Made::Link(_)));
        self.link_changes += usize::from(is_link || was_link);
    }

    /// Makes a directory and its missing parents.
    pub(crate) fn insert_directories(&mut self, path: &Path, exists: impl Fn(&Path) -> bool) {
        for above in normalize(path).ancestors().take(MOST_LEVELS).take_while(|above| !exists(above)) {
            self.insert(above, Made::Directory);
        }
    }

    pub(crate) fn is_removed(&self, path: &Path) -> bool {
        normalize(path).ancestors().take(MOST_LEVELS).any(|above| matches!(self.files.get(above), Some(Made::Removed)))
    }

    /// Where `path` leads through the planned links. Its own last name counts only with `follows_last`.
    pub(crate) fn through_links(&self, path: PathBuf, follows_last: bool) -> PathBuf {
        if !self.has_links() {
            return path;
        }
        let linked = path.ancestors().skip(usize::from(!follows_last)).find_map(|above| match self.at(above)? {
            Made::Link(target) => Some(target.join(path.strip_prefix(above).ok()?).components().collect()),
            _ => None,
        });
        linked.unwrap_or(path)
    }

    /// What an unreached step would do is kept apart.
    pub(crate) fn repository(&mut self, root: PathBuf, unreached: bool) -> &mut PlannedRepository {
        self.repositories.entry((root, unreached)).or_default()
    }

    /// The number that stands for a file's content. `None` once they have run out.
    pub(crate) fn number_of_file(&self, path: Word) -> Option<u8> {
        let mut paths = self.files_read.borrow_mut();
        let number = u8::try_from(paths.iter().position(|known| *known == path).unwrap_or(paths.len())).ok()?;
        if usize::from(number) == paths.len() {
            paths.push(path);
        }
        Some(number)
    }

    pub(crate) fn file_numbered(&self, number: u8) -> Option<Word> {
        self.files_read.borrow().get(usize::from(number)).cloned()
    }

    /// A number that no other temporary name of this command has.
    pub(crate) fn next_number(&mut self) -> usize {
        self.names_made += 1;
        self.names_made
    }
}

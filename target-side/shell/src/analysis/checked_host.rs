//! Notes every lookup that fails, before a handler sees the error.
//!
//! An analysis reaches its host in no other way. A handler may therefore go on as if nothing had been found: the report
//! still ends with a doubt that names the cause.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use hookgate_protocol::Kind;
use hookgate_protocol::text::show_path;

use crate::host::{Change, Follow, Host, Listing, Metadata, PathClass, Repository, Resolved, SecretText, Skip};
use crate::run::{Concern, Run};

/// A host, and the first lookup on it that failed.
pub(crate) struct CheckedHost<'h> {
    host: &'h dyn Host,
    failure: OnceCell<Concern>,
}

impl<'h> CheckedHost<'h> {
    pub(crate) fn new(host: &'h dyn Host) -> Self {
        Self { host, failure: OnceCell::new() }
    }

    pub(super) fn failure(&self) -> Option<&Concern> {
        self.failure.get()
    }

    fn noted<T>(&self, path: &Path, result: io::Result<T>) -> io::Result<T> {
        if let Some(error) = result.as_ref().err().filter(|error| !self.host.is_answer(error)) {
            let reason =
                format!("{} cannot be examined ({error}), so what the command does is unknown", show_path(path));
            self.failure.get_or_init(|| Concern::new(Concern::UNEXAMINED_PATH, reason));
        }
        result
    }

    fn each_noted<'a, T: 'a>(&'a self, directory: &Path, listing: Listing<'a, T>) -> Listing<'a, T> {
        let directory = directory.to_path_buf();
        Box::new(listing.map(move |entry| self.noted(&directory, entry)))
    }
}

impl Host for CheckedHost<'_> {
    fn variable(&self, name: &str) -> Option<OsString> {
        self.host.variable(name)
    }

    fn home_of(&self, account: &str) -> Option<PathBuf> {
        self.host.home_of(account)
    }

    fn attached_place(&self, path: &Path) -> io::Result<Option<String>> {
        self.noted(path, self.host.attached_place(path))
    }

    fn metadata(&self, path: &Path, follow: Follow) -> io::Result<Metadata> {
        self.noted(path, self.host.metadata(path, follow))
    }

    fn resolve(&self, path: &Path, follow: Follow) -> io::Result<Resolved> {
        self.noted(path, self.host.resolve(path, follow))
    }

    fn entries(&self, directory: &Path) -> io::Result<Listing<'_, (OsString, Kind)>> {
        Ok(self.each_noted(directory, self.noted(directory, self.host.entries(directory))?))
    }

    fn search(&self, directory: &Path, skip: Skip) -> Listing<'_, (PathBuf, Kind)> {
        self.each_noted(directory, self.host.search(directory, skip))
    }

    fn read_start(&self, path: &Path, most: u64) -> io::Result<Option<Vec<u8>>> {
        self.noted(path, self.host.read_start(path, most))
    }

    fn secret_text(&self, path: &Path) -> io::Result<Option<SecretText>> {
        self.noted(path, self.host.secret_text(path))
    }

    fn secret_files(&self, below: &Path) -> io::Result<Vec<PathBuf>> {
        self.noted(below, self.host.secret_files(below))
    }

    fn secret_variables(&self, only: Option<&str>) -> SecretText {
        self.host.secret_variables(only)
    }

    fn permits(&self, run: &Run) -> bool {
        self.host.permits(run)
    }

    fn repository(&self, root: &Path) -> Box<dyn Repository + '_> {
        Box::new(CheckedRepository {
            repository: self.host.repository(root),
            root: root.into(),
            failure: &self.failure,
        })
    }

    fn is(&self, class: PathClass, path: &Path) -> bool {
        self.host.is(class, path)
    }

    fn is_answer(&self, error: &io::Error) -> bool {
        self.host.is_answer(error)
    }

    fn is_cancelled(&self) -> bool {
        self.host.is_cancelled()
    }
}

struct CheckedRepository<'h> {
    repository: Box<dyn Repository + 'h>,
    root: PathBuf,
    failure: &'h OnceCell<Concern>,
}

impl CheckedRepository<'_> {
    fn noted<T>(&self, result: Result<T, String>) -> Result<T, String> {
        if let Err(cause) = &result {
            let reason = format!("the Git repository {} cannot be examined: {cause}", show_path(&self.root));
            self.failure.get_or_init(|| Concern::new("git.unknown-state", reason));
        }
        result
    }
}

impl Repository for CheckedRepository<'_> {
    fn changes(&self, with_ignored: bool) -> Result<Vec<Change>, String> {
        self.noted(self.repository.changes(with_ignored))
    }

    fn tracked_files(&self, below: &Path) -> Result<Vec<PathBuf>, String> {
        self.noted(self.repository.tracked_files(below))
    }

    fn current_branch(&self) -> Result<Option<String>, String> {
        self.noted(self.repository.current_branch())
    }

    fn branches(&self) -> Result<Vec<String>, String> {
        self.noted(self.repository.branches())
    }

    fn config(&self, key: &str) -> Result<Vec<String>, String> {
        self.noted(self.repository.config(key))
    }

    fn has_ref(&self, name: &str) -> Result<bool, String> {
        self.noted(self.repository.has_ref(name))
    }

    fn is_unmerged(&self, reference: &str, going: &[String]) -> Result<bool, String> {
        self.noted(self.repository.is_unmerged(reference, going))
    }

    fn in_the_way_of(&self, revision: &str) -> Result<Vec<Change>, String> {
        self.noted(self.repository.in_the_way_of(revision))
    }

    fn submodules(&self) -> Result<Vec<(PathBuf, Option<String>)>, String> {
        self.noted(self.repository.submodules())
    }

    fn linked_worktrees(&self) -> Result<Vec<PathBuf>, String> {
        self.noted(self.repository.linked_worktrees())
    }

    fn commits_lost_by_reset(&self, branch: Option<&str>, target: Option<&str>) -> Result<usize, String> {
        self.noted(self.repository.commits_lost_by_reset(branch, target))
    }
}

//! What the last commit holds. Reading Git's objects is slow, so answers are kept until HEAD moves.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use git2::{ErrorClass, ErrorCode, ObjectType, Oid, Repository, Tree, TreeWalkMode, TreeWalkResult};

use crate::facts::Stamps;

const MOST_REMEMBERED: usize = 4096;

/// What the last commit has at one path.
#[derive(Clone, Copy, Default)]
pub(super) struct Committed {
    /// The files at or below the path.
    pub(super) files: usize,
    pub(super) id: Option<Oid>,
}

/// The answers so far about the commit that HEAD names.
#[derive(Default)]
pub(super) struct Head {
    /// The files that say which commit HEAD is. `None` when they cannot be relied on to show a change.
    watched: Option<Stamps>,
    known: HashMap<PathBuf, Committed>,
}

/// `None` before the first commit.
pub(super) fn tree(repository: &Repository) -> Result<Option<Tree<'_>>, git2::Error> {
    match repository.head() {
        Ok(head) => head.peel_to_tree().map(Some),
        Err(error) if error.code() == ErrorCode::UnbornBranch => Ok(None),
        Err(error) => Err(error),
    }
}

fn watch(repository: &Repository) -> Option<Stamps> {
    let mut watched = Stamps::default();
    watched.watch(&repository.path().join("HEAD"));
    watched.watch(&repository.commondir().join("packed-refs"));
    if let Some(branch) = repository.find_reference("HEAD").ok()?.symbolic_target().ok()? {
        watched.watch(&repository.commondir().join(branch));
        // A branch that only names another would need that one watched too.
        repository.find_reference(branch).ok()?.target()?;
    }
    watched.can_be_cached().then_some(watched)
}

fn look_up(repository: &Repository, root: &Tree, relative: &Path) -> Result<Committed, git2::Error> {
    if relative.as_os_str().is_empty() {
        return Ok(Committed { files: root.len(), id: Some(root.id()) });
    }
    let entry = match root.get_path(relative) {
        // A missing tree object is reported with the same code as a missing path, under another class.
        Err(error) if error.code() == ErrorCode::NotFound && error.class() == ErrorClass::Tree => {
            return Ok(Committed::default());
        }
        entry => entry?,
    };
    let mut files = usize::from(entry.kind() != Some(ObjectType::Tree));
    if files == 0 {
        repository.find_tree(entry.id())?.walk(TreeWalkMode::PreOrder, |_, entry| {
            files += usize::from(entry.kind() != Some(ObjectType::Tree));
            TreeWalkResult::Ok
        })?;
    }
    Ok(Committed { files, id: Some(entry.id()) })
}

impl Head {
    /// One answer for each path, in order.
    pub(super) fn at(&mut self, repository: &Repository, paths: &[&Path]) -> Result<Vec<Committed>, git2::Error> {
        if self.known.len() > MOST_REMEMBERED || !self.watched.as_ref().is_some_and(Stamps::is_current) {
            *self = Self { watched: watch(repository), known: HashMap::new() };
        }
        if !paths.iter().all(|path| self.known.contains_key(*path)) {
            let root = tree(repository)?;
            for path in paths {
                let found = root.as_ref().map(|root| look_up(repository, root, path)).transpose()?;
                self.known.insert(path.into(), found.unwrap_or_default());
            }
        }
        Ok(paths.iter().filter_map(|path| self.known.get(*path).copied()).collect())
    }
}

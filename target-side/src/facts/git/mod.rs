//! Git's state, through git2, or through `git` itself for the formats that git2 cannot read.

mod index;
mod program;
mod state;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use git2::{ErrorCode, ObjectType, Oid, Repository, RepositoryOpenFlags, Tree, TreeWalkMode, TreeWalkResult};

use super::{Holdings, Project, Stamp};
use crate::protocol::lock;
use index::{GITLINK, Index, IndexEntry};
pub(crate) use state::{GitState, unsaved_work};

const MOST_CACHED: usize = 8;
/// Beyond this many files the verdict is the same and only its wording would gain, so changes are not counted.
const MOST_COMPARED: usize = 64;

/// Open repositories and their indexes, kept between events.
#[derive(Default)]
pub(crate) struct Repositories(Mutex<HashMap<PathBuf, Arc<Worktree>>>);

pub(crate) struct Worktree {
    root: PathBuf,
    git_dir: PathBuf,
    config: Option<Stamp>,
    /// `None` when only the `git` program can read the repository.
    library: Option<Mutex<Repository>>,
    index: Mutex<Option<(Stamp, Arc<Index>)>>,
}

fn open(root: &Path) -> Result<Repository, git2::Error> {
    // Without NO_SEARCH, an enclosing repository would answer for a broken one.
    Repository::open_ext(root, RepositoryOpenFlags::NO_SEARCH, std::iter::empty::<&OsStr>())
}

fn message(error: git2::Error) -> String {
    error.message().into()
}

impl Repositories {
    pub(crate) fn get(&self, project: &Project) -> Arc<Worktree> {
        let git_dir = project.git_dir().unwrap_or(&project.root);
        let config = project.common_dir().and_then(|common| Stamp::of(&common.join("config")));
        let mut cached = lock(&self.0);
        match cached.get(&project.root) {
            Some(known) if known.config == config && known.git_dir == git_dir && known.library.is_some() => {
                known.clone()
            }
            _ => {
                if cached.len() >= MOST_CACHED {
                    cached.clear();
                }
                let library = open(&project.root).ok().map(Mutex::new);
                let (root, git_dir) = (project.root.clone(), git_dir.into());
                let worktree = Arc::new(Worktree { root, git_dir, config, library, index: Mutex::default() });
                cached.insert(project.root.clone(), worktree.clone());
                worktree
            }
        }
    }
}

/// `None` before the first commit.
fn head_tree(repository: &Repository) -> Result<Option<Tree<'_>>, git2::Error> {
    match repository.head() {
        Ok(head) => head.peel_to_tree().map(Some),
        Err(error) if error.code() == ErrorCode::UnbornBranch => Ok(None),
        Err(error) => Err(error),
    }
}

impl Worktree {
    fn index(&self) -> Result<Arc<Index>, String> {
        let file = self.git_dir.join("index");
        let Some(stamp) = Stamp::of(&file) else {
            return match self.committed(Path::new(""))? {
                0 => Ok(Arc::default()),
                _ => Err("the Git index is missing".into()),
            };
        };
        let mut cached = lock(&self.index);
        if let Some((_, index)) = cached.as_ref().filter(|(known, _)| *known == stamp) {
            return Ok(index.clone());
        }
        let index = Arc::new(Index::load(&file, &self.root, self.library.is_some())?);
        // Git replaces the index by renaming, so a fresh one still has a stamp of its own.
        *cached = Some((stamp, index.clone()));
        Ok(index)
    }

    /// The tracked paths at or below `relative`, for `git ls-files`.
    pub(crate) fn tracked_files(&self, relative: &Path) -> Result<Vec<PathBuf>, String> {
        let index = self.index()?;
        Ok(index.at_or_below(relative).iter().map(|entry| OsStr::from_bytes(index.name(entry)).into()).collect())
    }

    /// `has_own_repository` says that a repository between the root and `path` will be asked too.
    pub(crate) fn holdings(&self, path: &Path, has_own_repository: bool) -> Result<Holdings, String> {
        let relative = path.strip_prefix(&self.root).map_err(|error| error.to_string())?;
        let index = self.index()?;
        let entries = index.at_or_below(relative);
        if entries.is_empty() {
            let is_gitlink = |above: &Path| index.at(above).iter().any(|entry| entry.mode == GITLINK);
            let in_submodule = !has_own_repository && relative.ancestors().any(is_gitlink);
            // `git rm --cached` and a damaged index both leave committed files out of the index.
            let tracked = if in_submodule { 1 } else { self.committed(relative)? };
            return Ok(Holdings { tracked, ..Holdings::default() });
        }
        let tracked = 1 + entries
            .windows(2)
            .filter(|pair| pair.first().map(|e| index.name(e)) != pair.last().map(|e| index.name(e)))
            .count();
        let changed = if tracked <= MOST_COMPARED { self.count_changed(&index, entries) } else { None };
        Ok(Holdings { tracked, changed, repository: None })
    }

    /// How many files the last commit has at or below `relative`.
    fn committed(&self, relative: &Path) -> Result<usize, String> {
        let Some(library) = &self.library else { return program::committed(&self.root, relative) };
        let repository = lock(library);
        let Some(root) = head_tree(&repository).map_err(message)? else { return Ok(0) };
        if relative.as_os_str().is_empty() {
            return Ok(root.len());
        }
        let entry = match root.get_path(relative) {
            Ok(entry) => entry,
            // A missing tree object is reported with the same code as a missing path, under another class.
            Err(error) if error.code() == ErrorCode::NotFound && error.class() == git2::ErrorClass::Tree => {
                return Ok(0);
            }
            Err(error) => return Err(message(error)),
        };
        if entry.kind() != Some(ObjectType::Tree) {
            return Ok(1);
        }
        let mut files = 0;
        let counted = repository.find_tree(entry.id()).map_err(message)?.walk(TreeWalkMode::PreOrder, |_, entry| {
            files += usize::from(entry.kind() != Some(ObjectType::Tree));
            TreeWalkResult::Ok
        });
        counted.map(|()| files).map_err(message)
    }

    fn count_changed(&self, index: &Index, entries: &[IndexEntry]) -> Option<usize> {
        let repository = lock(self.library.as_ref()?);
        let head = head_tree(&repository).ok()?;
        let mut changed = 0;
        for entry in entries.iter().filter(|entry| entry.mode != GITLINK) {
            let (id, size, modified) = entry.state?;
            let name = Path::new(OsStr::from_bytes(index.name(entry)));
            let staged =
                head.as_ref().and_then(|tree| tree.get_path(name).ok()).is_none_or(|old| old.id().as_bytes() != id);
            let file = self.root.join(name);
            let edited = rustix::fs::lstat(&file).is_ok_and(|stat| {
                let now = Stamp::from_stat(&stat);
                let touched = (now.modified.0 as u32, now.modified.1 as u32) != modified;
                let differs = || {
                    file.is_file()
                        && !file.is_symlink()
                        && Oid::hash_file(ObjectType::Blob, &file).is_ok_and(|now| now.as_bytes() != id)
                };
                now.size as u32 != size && size != 0 || touched && differs()
            });
            changed += usize::from(staged || edited);
        }
        Some(changed)
    }
}

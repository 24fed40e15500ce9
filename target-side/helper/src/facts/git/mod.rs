//! Git's state, through git2, or through `git` itself for the formats that git2 cannot read.

mod changes;
mod contents;
mod head;
mod history;
mod holdings;
mod index;
mod program;
mod scan;
mod squashed;
mod state;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use git2::{ObjectType, Oid, Repository, RepositoryOpenFlags};
use hookgate_judge::{GitContents, Project};
use hookgate_protocol::{Kind, lock};

use super::{Stamp, kind_of};
use head::Head;
pub(crate) use history::{GitPart, GitValue, History};
pub(crate) use holdings::Holdings;
use index::{FileState, Index, IndexEntry};
pub(crate) use state::GitState;

const MOST_CACHED: usize = 8;
/// Beyond this many files the verdict is the same and only its wording would gain, so changes are not counted.
const MOST_COMPARED: usize = 64;
/// A larger file whose time has changed counts as changed, unread.
const LARGEST_HASHED: u64 = 4 << 20;

/// Open repositories and their indexes, kept between events.
#[derive(Default)]
pub(crate) struct Repositories(Mutex<HashMap<PathBuf, Arc<Worktree>>>);

/// One open repository.
struct Worktree {
    root: PathBuf,
    git_dir: PathBuf,
    config: Option<Stamp>,
    /// `None` when only the `git` program can read the repository.
    library: Option<Mutex<(Repository, Head)>>,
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
    fn get(&self, project: &Project) -> Arc<Worktree> {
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
                let library = open(&project.root).ok().map(|repository| Mutex::new((repository, Head::default())));
                let (root, git_dir) = (project.root.clone(), git_dir.into());
                let worktree = Arc::new(Worktree { root, git_dir, config, library, index: Mutex::default() });
                cached.insert(project.root.clone(), worktree.clone());
                worktree
            }
        }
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
    fn tracked_files(&self, relative: &Path) -> Result<Vec<PathBuf>, String> {
        let index = self.index()?;
        Ok(index.at_or_below(relative).iter().map(|entry| OsStr::from_bytes(index.name(entry)).into()).collect())
    }

    fn submodules(&self) -> Result<Vec<(PathBuf, Option<String>)>, String> {
        let index = self.index()?;
        let describe = |entry: &IndexEntry| {
            let commit = index.state(entry).and_then(|state| Oid::from_bytes(&state.id).ok());
            (OsStr::from_bytes(index.name(entry)).into(), commit.map(|id| id.to_string()))
        };
        Ok(index.at_or_below(Path::new("")).iter().filter(|entry| entry.is_submodule).map(describe).collect())
    }

    /// `has_own_repository` says that a repository between the root and `path` will be asked too.
    fn contents(&self, path: &Path, has_own_repository: bool) -> Result<GitContents, String> {
        let relative = path.strip_prefix(&self.root).map_err(|error| error.to_string())?;
        let index = self.index()?;
        let entries = index.at_or_below(relative);
        if entries.is_empty() {
            let is_gitlink = |above: &Path| index.at(above).iter().any(|entry| entry.is_submodule);
            let in_submodule = !has_own_repository && relative.ancestors().any(is_gitlink);
            // `git rm --cached` and a damaged index both leave committed files out of the index.
            let tracked = if in_submodule { 1 } else { self.committed(relative)? };
            return Ok(GitContents { tracked, ..GitContents::default() });
        }
        let tracked = entries.len();
        let changed = if tracked <= MOST_COMPARED { self.count_changed(&index, entries) } else { None };
        Ok(GitContents { tracked, changed, repository: None })
    }

    /// How many files the last commit has at or below `relative`.
    fn committed(&self, relative: &Path) -> Result<usize, String> {
        let Some(library) = &self.library else { return program::committed(&self.root, relative) };
        let (repository, head) = &mut *lock(library);
        Ok(head.at(repository, &[relative]).map_err(message)?.iter().map(|committed| committed.files).sum())
    }

    fn count_changed(&self, index: &Index, entries: &[IndexEntry]) -> Option<usize> {
        let names: Vec<&Path> = entries.iter().map(|entry| Path::new(OsStr::from_bytes(index.name(entry)))).collect();
        let committed = {
            let (repository, head) = &mut *lock(self.library.as_ref()?);
            head.at(repository, &names).ok()?
        };
        let mut changed = 0;
        for ((entry, name), committed) in entries.iter().zip(names).zip(committed) {
            let state = &index.state(entry)?;
            let staged = committed.id.is_none_or(|id| id.as_bytes() != state.id);
            changed += usize::from(staged || !entry.is_submodule && is_edited(&self.root.join(name), state));
        }
        Some(changed)
    }
}

fn is_edited(file: &Path, indexed: &FileState) -> bool {
    let Ok(stat) = rustix::fs::lstat(file) else { return false };
    let now = Stamp::from_stat(&stat);
    // Git writes a size of 0 where it does not trust the time.
    let resized = now.size as u32 != indexed.size && indexed.size != 0;
    let touched = (now.modified.0 as u32, now.modified.1 as u32) != indexed.modified;
    let differs = || {
        now.size > LARGEST_HASHED || Oid::hash_file(ObjectType::Blob, file).is_ok_and(|id| id.as_bytes() != indexed.id)
    };
    resized || touched && kind_of(&stat) == Kind::File && differs()
}

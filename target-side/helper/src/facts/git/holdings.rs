//! What Git could give back of a file, and which paths it ignores. Every doubt counts as "Git has nothing".

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use git2::{Oid, Repository};
use hookgate_judge::Project;
use hookgate_protocol::lock;

use super::index::Index;
use super::{Repositories, Worktree, head};
use crate::facts::{Stamp, is_home_or_above, worktree_at};

/// Answers for any path, from the nearest worktree around it. It remembers what it has read, so it serves one event.
pub(crate) struct Holdings<'a> {
    cache: &'a Repositories,
    home: &'a Path,
    by_directory: Mutex<HashMap<PathBuf, Option<Arc<Known>>>>,
}

/// One worktree. Each part is read when first needed.
struct Known {
    project: Project,
    worktree: OnceLock<Arc<Worktree>>,
    index: OnceLock<Option<(Arc<Index>, Option<Stamp>)>>,
    /// Whether a file may differ from its blob although Git calls it unchanged.
    has_filters: OnceLock<bool>,
    /// The last commit's files in the directory that was last asked about.
    committed: Mutex<Option<(PathBuf, BlobsByName)>>,
}

type BlobsByName = HashMap<Vec<u8>, Oid>;

impl<'a> Holdings<'a> {
    pub(crate) fn new(cache: &'a Repositories, home: &'a Path) -> Self {
        Self { cache, home, by_directory: Mutex::default() }
    }

    fn at(&self, directory: &Path) -> Option<Arc<Known>> {
        if let Some(known) = lock(&self.by_directory).get(directory) {
            return known.clone();
        }
        let known = match worktree_at(directory) {
            _ if is_home_or_above(directory, self.home) => None,
            Some(project) => Some(Arc::new(Known {
                project,
                worktree: OnceLock::new(),
                index: OnceLock::new(),
                has_filters: OnceLock::new(),
                committed: Mutex::default(),
            })),
            None => self.around(directory),
        };
        lock(&self.by_directory).entry(directory.into()).or_insert(known).clone()
    }

    fn around(&self, path: &Path) -> Option<Arc<Known>> {
        self.at(path.parent()?)
    }

    fn worktree<'k>(&self, known: &'k Known) -> &'k Worktree {
        known.worktree.get_or_init(|| self.cache.get(&known.project))
    }

    fn with_repository<T>(&self, known: &Known, ask: impl FnOnce(&Repository) -> Option<T>) -> Option<T> {
        ask(&lock(self.worktree(known).library.as_ref()?).0)
    }

    fn index<'k>(&self, known: &'k Known) -> Option<&'k (Arc<Index>, Option<Stamp>)> {
        let worktree = self.worktree(known);
        let read = || {
            let stamp = Stamp::of(&worktree.git_dir.join("index"));
            Some((worktree.index().ok()?, stamp))
        };
        known.index.get_or_init(read).as_ref()
    }

    /// The root of the worktree that holds `path`.
    pub(crate) fn root_around(&self, path: &Path) -> Option<PathBuf> {
        self.around(path).map(|known| known.project.root.clone())
    }

    /// The commit that is checked out in a directory.
    pub(crate) fn head_at(&self, directory: &Path) -> Option<String> {
        self.with_repository(&*self.at(directory)?, |git| Some(git.refname_to_id("HEAD").ok()?.to_string()))
    }

    /// `None` outside a worktree.
    pub(crate) fn is_ignored(&self, path: &Path) -> Option<bool> {
        let known = self.around(path)?;
        let ignored = self.with_repository(&known, |git| git.is_path_ignored(known.relative(path)?).ok());
        Some(ignored == Some(true))
    }

    /// Whether Git may track something at or below the path.
    pub(crate) fn may_track(&self, path: &Path) -> bool {
        let Some(known) = self.around(path) else { return false };
        let entries = || Some(self.index(&known)?.0.at_or_below(known.relative(path)?).len());
        entries() != Some(0)
    }

    /// Whether Git tracks more below the directory than hidden files, such as the `.gitkeep` that only holds it in place.
    pub(crate) fn tracks_work_in(&self, directory: &Path) -> bool {
        let is_hidden = |name: &[u8]| name.rsplit(|byte| *byte == b'/').next().is_some_and(|it| it.starts_with(b"."));
        let tracks = |known: &Known| {
            let (index, _) = self.index(known)?;
            Some(index.at_or_below(known.relative(directory)?).iter().any(|entry| !is_hidden(index.name(entry))))
        };
        self.around(directory).is_some_and(|known| tracks(&known) != Some(false))
    }

    /// The id of a file's content, where the index shows it without the file being read.
    pub(crate) fn indexed_id(&self, path: &Path, now: &Stamp) -> Option<[u8; 20]> {
        let known = self.around(path)?;
        let (index, written) = self.index(&known)?;
        let indexed = index.state(index.at(known.relative(path)?).first()?)?;
        let short = |(seconds, nanoseconds): (i64, i64)| (seconds as u32, nanoseconds as u32);
        let is_as_indexed = (now.size as u32, short(now.modified), short(now.changed))
            == (indexed.size, indexed.modified, indexed.changed);
        // A file that changed in the same tick as the index may have changed twice.
        (is_as_indexed && now.changed < written.as_ref()?.modified).then_some(())?;
        self.with_repository(&known, |git| {
            let blob_size = || Some(git.odb().ok()?.read_header(Oid::from_bytes(&indexed.id).ok()?).ok()?.0 as u64);
            let has_filters = *known.has_filters.get_or_init(|| may_filter(git, index, self.home));
            (!has_filters || blob_size() == Some(now.size)).then_some(indexed.id)
        })
    }

    /// Whether the last commit has this content at this path.
    pub(crate) fn has_committed(&self, path: &Path, id: &[u8; 20]) -> bool {
        let look_up = || {
            let known = self.around(path)?;
            let directory = known.relative(path)?.parent()?;
            let mut committed = lock(&known.committed);
            if committed.as_ref().is_none_or(|(last, _)| last.as_os_str() != directory.as_os_str()) {
                let files = self.with_repository(&known, |git| committed_in(git, directory)).unwrap_or_default();
                *committed = Some((directory.into(), files));
            }
            committed.as_ref()?.1.get(path.file_name()?.as_bytes()).copied()
        };
        look_up().is_some_and(|committed| committed.as_bytes() == id)
    }

    /// The same for any commit.
    pub(crate) fn has_in_commit(&self, commit: &str, path: &Path, id: &[u8; 20]) -> bool {
        let look_up = || {
            let known = self.around(path)?;
            let tree = |git: &Repository| {
                Some(
                    git.find_commit(Oid::from_str(commit).ok()?)
                        .ok()?
                        .tree()
                        .ok()?
                        .get_path(known.relative(path)?)
                        .ok()?
                        .id(),
                )
            };
            self.with_repository(&known, tree)
        };
        look_up().is_some_and(|committed| committed.as_bytes() == id)
    }

    /// Whether the repository around `path` has this content at all, as in a stash.
    pub(crate) fn has_blob(&self, path: &Path, id: &[u8; 20]) -> bool {
        let exists = |git: &Repository| Some(git.odb().ok()?.exists(Oid::from_bytes(id).ok()?));
        self.around(path).and_then(|known| self.with_repository(&known, exists)) == Some(true)
    }

    pub(crate) fn read_blob(&self, path: &Path, id: &[u8; 20]) -> Option<Vec<u8>> {
        let read = |git: &Repository| Some(git.find_blob(Oid::from_bytes(id).ok()?).ok()?.content().into());
        self.with_repository(&*self.around(path)?, read)
    }
}

impl Known {
    fn relative<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        path.strip_prefix(&self.project.root).ok()
    }
}

fn committed_in(git: &Repository, directory: &Path) -> Option<BlobsByName> {
    let mut tree = head::tree(git).ok()??;
    if !directory.as_os_str().is_empty() {
        tree = git.find_tree(tree.get_path(directory).ok()?.id()).ok()?;
    }
    Some(tree.iter().map(|entry| (entry.name_bytes().into(), entry.id())).collect())
}

/// Line ends and filters such as LFS come from attributes or from `core.autocrlf`.
fn may_filter(git: &Repository, index: &Index, home: &Path) -> bool {
    let is_set = |key| git.config().map_or(true, |config| config.get_entry(key).is_ok());
    // Asking git2 for an attribute would have it load the whole index.
    let settings = std::env::var_os("XDG_CONFIG_HOME").map_or_else(|| home.join(".config"), PathBuf::from);
    let shared =
        [git.commondir().join("info/attributes"), settings.join("git/attributes"), "/etc/gitattributes".into()];
    index.has_name(".gitattributes")
        || shared.into_iter().chain(git.workdir().map(|root| root.join(".gitattributes"))).any(|file| file.exists())
        || ["core.autocrlf", "core.attributesFile"].into_iter().any(is_set)
}

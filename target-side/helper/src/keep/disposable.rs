//! What need not be kept: what is temporary, what a tool can make again, and what the settings skip.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use hookgate_config::Rebuildable;
use hookgate_protocol::lock;

use crate::facts::git::Holdings;
use crate::facts::{is_home_or_above, is_within};
use crate::scope::Scope;

pub(super) const CACHE_TAG: &str = "CACHEDIR.TAG";

/// Why something is left out.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LeftOut {
    /// Nobody would miss it.
    Worthless,
    /// `undo.skip` names it.
    Skipped,
}

/// The rules of one event's account and project.
pub(super) struct Disposable<'a> {
    scope: &'a Scope<'a>,
    holdings: &'a Holdings<'a>,
    /// The roots that every policy calls temporary.
    temporary: Vec<&'a Path>,
    directories: Mutex<HashMap<PathBuf, Option<LeftOut>>>,
}

impl<'a> Disposable<'a> {
    pub(super) fn new(scope: &'a Scope<'a>, holdings: &'a Holdings<'a>) -> Self {
        let by_policy = scope.temporary_roots();
        let worktree = scope.project.as_ref().filter(|project| project.git_dir().is_some());
        let counts = |root: &&PathBuf| {
            by_policy.iter().all(|roots| roots.iter().any(|known| root.starts_with(known)))
                && !worktree.is_some_and(|project| project.root.starts_with(root))
        };
        let temporary = by_policy.iter().flatten().filter(counts).map(PathBuf::as_path).collect();
        Self { scope, holdings, temporary, directories: Mutex::default() }
    }

    /// For a path whose directory is not left out.
    pub(super) fn by_itself(&self, path: &Path) -> Option<LeftOut> {
        let settings = &self.scope.settings;
        if settings.undo.skip.iter().any(|pattern| pattern.value.matches(path, &settings.anchors)) {
            return Some(LeftOut::Skipped);
        }
        let is_temporary = self.temporary.iter().any(|root| is_within(path, root) && !self.is_work_in(root, path));
        let is_spare = (is_temporary || self.is_rebuildable(path)) && self.is_unrecorded(path);
        (is_spare || is_within(path, &self.scope.dirs.state)).then_some(LeftOut::Worthless)
    }

    /// A project that commits files in its `tmp` works there, wherever Git does not ignore.
    fn is_work_in(&self, root: &Path, path: &Path) -> bool {
        self.holdings.tracks_work_in(root) && self.holdings.is_ignored(path) == Some(false)
    }

    fn is_rebuildable(&self, path: &Path) -> bool {
        let name = path.as_os_str().as_encoded_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        Rebuildable::of(name)
            .is_some_and(|level| self.holdings.is_ignored(path).unwrap_or(level == Rebuildable::ByName))
    }

    /// Git tracks nothing there, and it is no part of Git's own data.
    pub(super) fn is_unrecorded(&self, path: &Path) -> bool {
        !path.iter().any(|name| name == ".git") && !self.holdings.may_track(path)
    }

    /// For any path, by the directories above it too.
    pub(super) fn covers(&self, path: &Path) -> Option<LeftOut> {
        if ["/proc", "/sys", "/dev"].iter().any(|system| path.starts_with(system)) && !path.starts_with("/dev/shm") {
            return Some(LeftOut::Worthless);
        }
        let inherited = path.parent().and_then(|directory| self.directory(directory));
        self.by_itself(path).or(inherited.filter(|&why| why == LeftOut::Skipped || self.is_unrecorded(path)))
    }

    pub(super) fn covers_all_in(&self, directory: &Path) -> bool {
        self.directory(directory).is_some()
    }

    /// A project is worth keeping wherever it lies, so the climb ends there.
    fn directory(&self, directory: &Path) -> Option<LeftOut> {
        let is_project = self.scope.project.as_ref().is_some_and(|project| project.root == directory);
        if is_project || is_home_or_above(directory, &self.scope.dirs.home) {
            return None;
        }
        if let Some(known) = lock(&self.directories).get(directory) {
            return *known;
        }
        let is_cache =
            || (directory.join(CACHE_TAG).exists() && self.is_unrecorded(directory)).then_some(LeftOut::Worthless);
        let found = self.covers(directory).or_else(is_cache);
        lock(&self.directories).insert(directory.into(), found);
        found
    }
}

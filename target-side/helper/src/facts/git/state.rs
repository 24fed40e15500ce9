//! The state that Git commands are judged by: changes, branches, stashes and configuration.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::{BranchType, Reference, Repository, Status, StatusOptions};

use super::{message, open, program};
use crate::facts::Project;

pub(crate) struct GitState {
    pub(crate) root: PathBuf,
    library: Option<Repository>,
}

#[derive(Debug)]
pub(crate) struct Change {
    /// Relative to the root. An untracked or ignored directory is one change.
    pub(crate) path: PathBuf,
    pub(crate) is_directory: bool,
    pub(crate) staged: bool,
    pub(crate) edited: bool,
    pub(crate) untracked: bool,
    pub(crate) ignored: bool,
}

impl Change {
    fn at(name: &[u8]) -> Self {
        let path = Path::new(OsStr::from_bytes(name)).components().collect();
        Self {
            path,
            is_directory: name.ends_with(b"/"),
            staged: false,
            edited: false,
            untracked: false,
            ignored: false,
        }
    }
}

/// What would be lost with the repository at `root`, if anything.
pub(crate) fn unsaved_work(root: &Path) -> Result<Option<&'static str>, String> {
    let state = GitState::at(root);
    let worktree = Project::worktree_at(root);
    if worktree.is_some() && !state.changes(false)?.is_empty() {
        return Ok(Some("uncommitted work"));
    }
    if worktree.is_some_and(|worktree| worktree.common_dir().is_some_and(|history| !history.starts_with(root))) {
        // The branches live on elsewhere, but a detached HEAD goes with its worktree.
        let is_stranded = state.current_branch()?.is_none() && state.alone_reaches("HEAD", "")?;
        return Ok(is_stranded.then_some("commits that are on no branch"));
    }
    Ok(if state.has_ref("refs/stash") {
        Some("stashed work")
    } else {
        state.has_unpushed()?.then_some("unpushed commits")
    })
}

impl GitState {
    pub(crate) fn at(root: &Path) -> Self {
        Self { root: root.into(), library: open(root).ok() }
    }

    /// A deleted file is left out, since restoring it loses nothing.
    pub(crate) fn changes(&self, with_ignored: bool) -> Result<Vec<Change>, String> {
        let mut options = StatusOptions::new();
        options.include_untracked(true).include_ignored(with_ignored).exclude_submodules(true);
        let mut changes: Vec<Change> = match self.library.as_ref().map(|library| library.statuses(Some(&mut options))) {
            Some(Ok(statuses)) => (statuses.iter())
                .map(|entry| Change {
                    staged: entry
                        .status()
                        .intersects(Status::INDEX_NEW | Status::INDEX_MODIFIED | Status::INDEX_TYPECHANGE),
                    edited: entry.status().intersects(Status::WT_MODIFIED | Status::WT_TYPECHANGE | Status::CONFLICTED),
                    untracked: entry.status().is_wt_new(),
                    ignored: entry.status().is_ignored(),
                    ..Change::at(entry.path_bytes())
                })
                .collect(),
            _ => program::records(&program::status(&self.root, with_ignored)?)
                .filter_map(|record| record.split_first_chunk::<3>())
                .map(|([index, tree, _], name)| Change {
                    staged: b"AMT".contains(index),
                    edited: b"MTUA".contains(tree),
                    untracked: *index == b'?',
                    ignored: *index == b'!',
                    ..Change::at(name)
                })
                .collect(),
        };
        changes.retain(|change| change.staged || change.edited || change.untracked || change.ignored);
        Ok(changes)
    }

    /// `None` on a detached HEAD.
    pub(crate) fn current_branch(&self) -> Result<Option<String>, String> {
        let Some(library) = &self.library else {
            return Ok(Some(program::text(&self.root, &["branch", "--show-current"])?).filter(|name| !name.is_empty()));
        };
        let head = library.find_reference("HEAD").map_err(message)?;
        Ok(head.symbolic_target().map_err(message)?.map(|target| target.trim_start_matches("refs/heads/").into()))
    }

    pub(crate) fn branches(&self) -> Result<Vec<String>, String> {
        let Some(library) = &self.library else {
            let names = program::text(&self.root, &["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"])?;
            return Ok(names.lines().map(String::from).collect());
        };
        let branches = library.branches(Some(BranchType::Local)).map_err(message)?;
        Ok(branches
            .flatten()
            .filter_map(|(branch, _)| Some(String::from_utf8_lossy(branch.name_bytes().ok()?).into()))
            .collect())
    }

    /// Every value of a key, in order.
    pub(crate) fn config(&self, key: &str) -> Vec<String> {
        let Some(library) = &self.library else {
            return program::text(&self.root, &["config", "--get-all", key])
                .unwrap_or_default()
                .lines()
                .map(String::from)
                .collect();
        };
        let mut values = Vec::new();
        let _ = library.config().and_then(|config| {
            config.multivar(key, None)?.for_each(|entry| {
                values.push(if entry.has_value() {
                    String::from_utf8_lossy(entry.value_bytes()).into()
                } else {
                    "true".into()
                });
            })
        });
        values
    }

    /// Whether `name` is a revision.
    pub(crate) fn has_ref(&self, name: &str) -> bool {
        match &self.library {
            Some(library) => library.revparse_single(name).is_ok(),
            None => program::run(&self.root, &["rev-parse", "--verify", "--quiet", "--end-of-options", name]).is_ok(),
        }
    }

    /// Whether `branch` has commits that no other branch, remote branch or tag reaches.
    pub(crate) fn is_unmerged(&self, branch: &str) -> Result<bool, String> {
        self.alone_reaches(&format!("refs/heads/{branch}"), branch)
    }

    fn alone_reaches(&self, reference: &str, branch: &str) -> Result<bool, String> {
        if !self.has_ref(reference) {
            return Ok(false);
        }
        let Some(library) = &self.library else {
            let exclude = format!("--exclude={branch}");
            let arguments = ["rev-list", "-1", reference, "--not", &exclude, "--branches", "--remotes", "--tags"];
            return Ok(!program::run(&self.root, &arguments)?.is_empty());
        };
        let unreached = || {
            let mut walk = library.revwalk()?;
            walk.push_ref(reference)?;
            for other in library.references()?.flatten() {
                if let (true, Ok(commit)) = (other.name_bytes() != reference.as_bytes(), other.peel_to_commit()) {
                    walk.hide(commit.id())?;
                }
            }
            Ok(walk.next().transpose()?.is_some())
        };
        unreached().map_err(message)
    }

    fn has_unpushed(&self) -> Result<bool, String> {
        let Some(library) = &self.library else {
            return Ok(!program::run(&self.root, &["rev-list", "-1", "--all", "--not", "--remotes"])?.is_empty());
        };
        let unpushed = || {
            let mut walk = library.revwalk()?;
            walk.push_glob("refs/heads/*")?;
            walk.hide_glob("refs/remotes/*")?;
            // A dependency cloned at a tag has that tag and no remote branch.
            if library.head_detached()? {
                walk.push_head()?;
                if !library.remotes()?.is_empty() {
                    walk.hide_glob("refs/tags/*")?;
                }
            } else {
                // A clone packs the tags that it brings, so one with a file of its own was made here, or fetched.
                let fetched = std::fs::read_to_string(library.path().join("FETCH_HEAD")).unwrap_or_default();
                let is_fetched = |tag: &Reference| tag.target().is_some_and(|id| fetched.contains(&id.to_string()));
                let is_own = |tag: &Reference| library.commondir().join(OsStr::from_bytes(tag.name_bytes())).is_file();
                let own =
                    library.references_glob("refs/tags/*")?.flatten().filter(|tag| is_own(tag) && !is_fetched(tag));
                own.filter_map(|tag| tag.peel_to_commit().ok()).try_for_each(|commit| walk.push(commit.id()))?;
            }
            Ok(walk.next().transpose()?.is_some())
        };
        unpushed().map_err(message)
    }
}

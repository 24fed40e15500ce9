//! The state that Git commands are judged by: changes, branches, stashes and configuration.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::{BranchType, ErrorCode, Reference, Repository, Revwalk, Status, StatusOptions};
use hookgate_shell::{Change, Repository as _};

use super::{Repositories, message, open, program};
use crate::facts::worktree_at;

/// A repository, as the analysis of a command asks about it.
pub(crate) struct GitState<'a> {
    root: PathBuf,
    /// `None` when only the `git` program can read it.
    library: Option<Repository>,
    /// Indexes are kept there between events.
    cache: &'a Repositories,
}

/// A change of no kind yet, at a path as Git spells it.
fn change_at(name: &[u8]) -> Change {
    let path = Path::new(OsStr::from_bytes(name)).components().collect();
    Change { path, is_directory: name.ends_with(b"/"), ..Change::default() }
}

/// What would be lost with the repository at `root`, if anything.
pub(super) fn unsaved_work(root: &Path, cache: &Repositories) -> Result<Option<&'static str>, String> {
    let state = GitState::at(root, cache);
    let worktree = worktree_at(root);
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

impl<'a> GitState<'a> {
    pub(crate) fn at(root: &Path, cache: &'a Repositories) -> Self {
        Self { root: root.into(), library: open(root).ok(), cache }
    }

    fn commits_lost_by_program(&self, target: Option<&str>) -> Result<usize, String> {
        let commit_of = |name| program::text(&self.root, &["rev-parse", "--verify", "--end-of-options", name]);
        let kept = target.map(commit_of).transpose()?;
        let exclude = format!("--exclude={}", self.current_branch()?.unwrap_or_default());
        let mut arguments = vec!["rev-list", "--count", "HEAD", "--not", &exclude, "--branches", "--remotes", "--tags"];
        arguments.extend(kept.as_deref());
        arguments.push("--");
        program::text(&self.root, &arguments)?.parse().map_err(|error| format!("git gave no count: {error}"))
    }

    /// Whether `reference` has commits that nothing else reaches. `branch` is its short name, if it is a branch.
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
            hide_others(library, &mut walk, reference.as_bytes())?;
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

impl hookgate_shell::Repository for GitState<'_> {
    fn changes(&self, with_ignored: bool) -> Result<Vec<Change>, String> {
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
                    ..change_at(entry.path_bytes())
                })
                .collect(),
            _ => program::records(&program::status(&self.root, with_ignored)?)
                .filter_map(|record| record.split_first_chunk::<3>())
                .map(|([index, tree, _], name)| Change {
                    staged: b"AMT".contains(index),
                    edited: b"MTUA".contains(tree),
                    untracked: *index == b'?',
                    ignored: *index == b'!',
                    ..change_at(name)
                })
                .collect(),
        };
        changes.retain(|change| change.staged || change.edited || change.untracked || change.ignored);
        Ok(changes)
    }

    fn current_branch(&self) -> Result<Option<String>, String> {
        let Some(library) = &self.library else {
            return Ok(Some(program::text(&self.root, &["branch", "--show-current"])?).filter(|name| !name.is_empty()));
        };
        let head = library.find_reference("HEAD").map_err(message)?;
        Ok(head.symbolic_target().map_err(message)?.map(|target| target.trim_start_matches("refs/heads/").into()))
    }

    fn branches(&self) -> Result<Vec<String>, String> {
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

    fn config(&self, key: &str) -> Vec<String> {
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

    fn has_ref(&self, name: &str) -> bool {
        match &self.library {
            Some(library) => library.revparse_single(name).is_ok(),
            None => program::run(&self.root, &["rev-parse", "--verify", "--quiet", "--end-of-options", name]).is_ok(),
        }
    }

    fn is_unmerged(&self, branch: &str) -> Result<bool, String> {
        self.alone_reaches(&format!("refs/heads/{branch}"), branch)
    }

    fn tracked_files(&self, below: &Path) -> Result<Vec<PathBuf>, String> {
        self.cache.get(&worktree_at(&self.root).ok_or("it has no worktree")?).tracked_files(below)
    }

    fn commits_lost_by_reset(&self, target: Option<&str>) -> Result<usize, String> {
        let Some(library) = &self.library else { return self.commits_lost_by_program(target) };
        let lost = || {
            let head = match library.head() {
                Err(error) if error.code() == ErrorCode::UnbornBranch => return Ok(0),
                head => head?,
            };
            let mut walk = library.revwalk()?;
            walk.push_head()?;
            if let Some(target) = target {
                walk.hide(library.revparse_single(target)?.peel_to_commit()?.id())?;
            }
            hide_others(library, &mut walk, head.name_bytes())?;
            Ok(walk.count())
        };
        lost().map_err(message)
    }
}

/// Leaves out of a walk whatever any ref but `own` reaches.
fn hide_others(library: &Repository, walk: &mut Revwalk, own: &[u8]) -> Result<(), git2::Error> {
    let others = library.references()?.flatten().filter(|other| other.name_bytes() != own);
    others.filter_map(|other| other.peel_to_commit().ok()).try_for_each(|commit| walk.hide(commit.id()))
}

//! The state that Git commands are judged by: changes, branches, stashes and configuration.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::{BranchType, ErrorClass, ErrorCode, Reference, Repository, Revwalk, Status, StatusOptions};
use hookgate_shell::{Change, Repository as _};

use super::{Repositories, message, open, program};
use crate::facts::worktree_at;

/// More abandoned commits than this are not counted.
const MOST_COUNTED: usize = 1 << 20;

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
        let is_stranded = state.current_branch()?.is_none() && state.reached_only_by("HEAD", None, 1)? > 0;
        return Ok(is_stranded.then_some("commits that are on no branch"));
    }
    Ok(if state.has_ref("refs/stash")? {
        Some("stashed work")
    } else {
        state.has_unpushed()?.then_some("unpushed commits")
    })
}

impl<'a> GitState<'a> {
    pub(crate) fn at(root: &Path, cache: &'a Repositories) -> Self {
        Self { root: root.into(), library: open(root).ok(), cache }
    }

    /// How many commits `reference` reaches that no other ref does, and `kept` does not either. It counts up to `most`.
    fn reached_only_by(&self, reference: &str, kept: Option<&str>, most: usize) -> Result<usize, String> {
        if !self.has_ref(reference)? {
            return Ok(0);
        }
        let Some(library) = &self.library else { return self.reached_only_by_program(reference, kept, most) };
        let count = || {
            let mut walk = library.revwalk()?;
            walk.push_ref(reference)?;
            if let Some(kept) = kept {
                walk.hide(library.revparse_single(kept)?.peel_to_commit()?.id())?;
            }
            hide_others(library, &mut walk, reference.as_bytes())?;
            walk.take(most).try_fold(0, |count, commit| commit.map(|_| count + 1))
        };
        count().map_err(message)
    }

    fn reached_only_by_program(&self, reference: &str, kept: Option<&str>, most: usize) -> Result<usize, String> {
        let commit_of = |name| program::text(&self.root, &["rev-parse", "--verify", "--end-of-options", name]);
        let kept = kept.map(commit_of).transpose()?;
        let own = format!("--exclude={}", reference.strip_prefix("refs/heads/").unwrap_or_default());
        let most = format!("--max-count={most}");
        let mut arguments =
            vec!["rev-list", "--count", &most, reference, "--not", &own, "--branches", "--remotes", "--tags"];
        arguments.extend(kept.as_deref());
        arguments.push("--");
        program::text(&self.root, &arguments)?.parse().map_err(|error| format!("git gave no count: {error}"))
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
        let names = branches.map(|branch| Ok(String::from_utf8_lossy(branch?.0.name_bytes()?).into()));
        names.collect::<Result<_, _>>().map_err(message)
    }

    fn config(&self, key: &str) -> Result<Vec<String>, String> {
        let Some(library) = &self.library else {
            let values = program::look_up(&self.root, &["config", "--get-all", key])?.unwrap_or_default();
            return Ok(values.lines().map(String::from).collect());
        };
        let mut values = Vec::new();
        let read = library.config().and_then(|config| {
            config.multivar(key, None)?.for_each(|entry| {
                let value = if entry.has_value() { entry.value_bytes() } else { b"true" };
                values.push(String::from_utf8_lossy(value).into());
            })
        });
        match read {
            Err(error) if !names_nothing(&error) => Err(message(error)),
            _ => Ok(values),
        }
    }

    fn has_ref(&self, name: &str) -> Result<bool, String> {
        let Some(library) = &self.library else {
            return Ok(program::look_up(&self.root, &["rev-parse", "--verify", "--quiet", "--end-of-options", name])?
                .is_some());
        };
        match library.revparse_single(name) {
            Err(error) if !names_nothing(&error) => Err(message(error)),
            found => Ok(found.is_ok()),
        }
    }

    fn is_unmerged(&self, branch: &str) -> Result<bool, String> {
        Ok(self.reached_only_by(&format!("refs/heads/{branch}"), None, 1)? > 0)
    }

    fn tracked_files(&self, below: &Path) -> Result<Vec<PathBuf>, String> {
        self.cache.get(&worktree_at(&self.root).ok_or("it has no worktree")?).tracked_files(below)
    }

    fn commits_lost_by_reset(&self, branch: Option<&str>, target: Option<&str>) -> Result<usize, String> {
        let branch = if let Some(branch) = branch { Some(branch.into()) } else { self.current_branch()? };
        let reference = branch.map_or_else(|| "HEAD".into(), |branch| format!("refs/heads/{branch}"));
        self.reached_only_by(&reference, target, MOST_COUNTED)
    }
}

/// The error is about the name that was asked for, and not about the repository.
fn names_nothing(error: &git2::Error) -> bool {
    use ErrorCode::{Ambiguous, InvalidSpec, NotFound, Peel, UnbornBranch};
    error.class() == ErrorClass::Invalid
        || matches!(error.code(), NotFound | InvalidSpec | Ambiguous | UnbornBranch | Peel)
}

/// Leaves out of a walk whatever any ref but `own` reaches.
fn hide_others(library: &Repository, walk: &mut Revwalk, own: &[u8]) -> Result<(), git2::Error> {
    let others = library.references()?.flatten().filter(|other| other.name_bytes() != own);
    others.filter_map(|other| other.peel_to_commit().ok()).try_for_each(|commit| walk.hide(commit.id()))
}

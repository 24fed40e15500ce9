//! The state that Git commands are judged by: changes, branches, stashes and configuration.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use git2::{BranchType, ErrorClass, ErrorCode, Oid, Reference, Repository};
use hookgate_shell::{Change, Repository as _};

use super::history::STASH;
use super::{Repositories, Worktree, changes, message, open, program, squashed};
use crate::facts::{resolve_or_normalize, worktree_at};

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

/// What would be lost with the repository at `root`, if anything.
pub(super) fn unsaved_work(root: &Path, cache: &Repositories) -> Result<Option<&'static str>, String> {
    let state = GitState::at(root, cache);
    let worktree = worktree_at(root);
    if worktree.is_some() && !state.changes(false)?.is_empty() {
        return Ok(Some("uncommitted work"));
    }
    if worktree.is_some_and(|worktree| worktree.common_dir().is_some_and(|history| !history.starts_with(root))) {
        // The branches live on elsewhere, but a detached HEAD goes with its worktree.
        let is_stranded = state.current_branch()?.is_none() && state.reached_only_by("HEAD", None, &[])? > 0;
        return Ok(is_stranded.then_some("commits that are on no branch"));
    }
    Ok(if state.has_ref(STASH)? { Some("stashed work") } else { state.has_unpushed()?.then_some("unpushed commits") })
}

impl<'a> GitState<'a> {
    pub(crate) fn at(root: &Path, cache: &'a Repositories) -> Self {
        Self { root: root.into(), library: open(root).ok(), cache }
    }

    /// How many commits `reference` reaches that neither `kept` nor any ref outside `going` does. Squashed ones do not count.
    fn reached_only_by(&self, reference: &str, kept: Option<&str>, going: &[String]) -> Result<usize, String> {
        if !self.has_ref(reference)? {
            return Ok(0);
        }
        let Some(library) = &self.library else { return self.reached_only_by_program(reference, kept, going) };
        let count = || {
            // A tag may name something that is no commit.
            let Ok(tip) = library.revparse_single(reference)?.peel_to_commit() else { return Ok(0) };
            let mut others = tips_besides(library, reference, going)?;
            if let Some(kept) = kept {
                others.push(library.revparse_single(kept)?.peel_to_commit()?.id());
            }
            let mut walk = library.revwalk()?;
            walk.push(tip.id())?;
            others.iter().try_for_each(|other| walk.hide(*other))?;
            let lost: Vec<Oid> = walk.take(MOST_COUNTED).collect::<Result<_, _>>()?;
            let have_landed = lost.len() <= squashed::MOST_COMMITS && squashed::have_landed(library, &lost, &others)?;
            Ok(if have_landed { 0 } else { lost.len() })
        };
        count().map_err(message)
    }

    fn reached_only_by_program(&self, reference: &str, kept: Option<&str>, going: &[String]) -> Result<usize, String> {
        let commit_of = |name| program::text(&self.root, &["rev-parse", "--verify", "--end-of-options", name]);
        let mut arguments = ["rev-list", "--count", &format!("--max-count={MOST_COUNTED}"), reference, "--not"]
            .map(String::from)
            .to_vec();
        arguments
            .extend(going.iter().map(String::as_str).chain([reference, STASH]).map(|name| format!("--exclude={name}")));
        arguments
            .extend(["--glob=refs/*".into()].into_iter().chain(kept.map(commit_of).transpose()?).chain(["--".into()]));
        let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
        program::text(&self.root, &arguments)?.parse().map_err(|error| format!("git gave no count: {error}"))
    }

    fn worktree(&self) -> Result<Arc<Worktree>, String> {
        Ok(self.cache.get(&worktree_at(&self.root).ok_or("it has no worktree")?))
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
        let by_library =
            self.library.as_ref().and_then(|library| changes::by_library(library, &self.root, with_ignored).ok());
        let mut changes = by_library.map_or_else(|| changes::by_program(&self.root, with_ignored), Ok)?;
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

    fn is_unmerged(&self, reference: &str, going: &[String]) -> Result<bool, String> {
        Ok(self.reached_only_by(reference, None, going)? > 0)
    }

    fn tracked_files(&self, below: &Path) -> Result<Vec<PathBuf>, String> {
        self.worktree()?.tracked_files(below)
    }

    fn in_the_way_of(&self, revision: &str) -> Result<Vec<Change>, String> {
        let mut found = match &self.library {
            _ if !self.has_ref(revision)? => Vec::new(),
            Some(library) => changes::in_the_way_by_library(library, &self.root, revision).map_err(message)?,
            None => changes::in_the_way_by_program(&self.root, revision)?,
        };
        found.dedup();
        if !found.is_empty() {
            let index = self.worktree()?.index()?;
            found.retain(|change| index.at_or_below(&change.path).is_empty());
        }
        Ok(found)
    }

    fn submodules(&self) -> Result<Vec<(PathBuf, Option<String>)>, String> {
        self.worktree()?.submodules()
    }

    fn linked_worktrees(&self) -> Result<Vec<PathBuf>, String> {
        let Some(library) = &self.library else {
            let listing = program::text(&self.root, &["worktree", "list", "--porcelain"])?;
            return Ok(listing
                .lines()
                .filter_map(|line| line.strip_prefix("worktree "))
                .skip(1)
                .map(PathBuf::from)
                .collect());
        };
        let names = library.worktrees().map_err(message)?;
        let found = names.iter().flatten().flatten().filter_map(|name| library.find_worktree(name).ok());
        Ok(found.map(|worktree| resolve_or_normalize(worktree.path())).collect())
    }

    fn commits_lost_by_reset(&self, branch: Option<&str>, target: Option<&str>) -> Result<usize, String> {
        let branch = if let Some(branch) = branch { Some(branch.into()) } else { self.current_branch()? };
        let reference = branch.map_or_else(|| "HEAD".into(), |branch| format!("refs/heads/{branch}"));
        self.reached_only_by(&reference, target, &[])
    }
}

/// The error is about the name that was asked for, and not about the repository.
fn names_nothing(error: &git2::Error) -> bool {
    use ErrorCode::{Ambiguous, InvalidSpec, NotFound, Peel, UnbornBranch};
    error.class() == ErrorClass::Invalid
        || matches!(error.code(), NotFound | InvalidSpec | Ambiguous | UnbornBranch | Peel)
}

/// The commits of the refs that stay. A stash is soon dropped, and a symbolic ref goes with what it names.
fn tips_besides(library: &Repository, own: &str, going: &[String]) -> Result<Vec<Oid>, git2::Error> {
    let goes = |name: &[u8]| going.iter().map(String::as_str).chain([own, STASH]).any(|it| it.as_bytes() == name);
    let others = library.references()?.flatten().filter(|other| other.target().is_some() && !goes(other.name_bytes()));
    Ok(others.filter_map(|other| other.peel_to_commit().ok()).map(|commit| commit.id()).collect())
}

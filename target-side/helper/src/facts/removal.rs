//! What removing a path inside the worktree would lose.

use std::path::{Path, PathBuf};

use hookgate_protocol::{Cancel, Kind};

use super::Project;
use super::git::{Repositories, unsaved_work};
use super::walk::{Next, walk};

#[derive(Debug, Default)]
pub(crate) struct Holdings {
    /// Files that are tracked or staged.
    pub(crate) tracked: usize,
    /// How many of them differ from the last commit, when there are few enough to look.
    pub(crate) changed: Option<usize>,
    /// Another repository, and the work in it that exists nowhere else.
    pub(crate) repository: Option<(PathBuf, &'static str)>,
}

impl Holdings {
    pub(crate) fn gather(
        path: &Path,
        kind: Kind,
        project: &Project,
        repositories: &Repositories,
        cancel: &Cancel,
    ) -> Result<Self, String> {
        // A path inside a submodule or a nested clone is known only to that repository.
        let between = path.ancestors().skip(1).take_while(|ancestor| *ancestor != project.root);
        let nested = between.filter_map(Project::worktree_at).next();
        if let Some(nested) =
            nested.as_ref().filter(|nested| nested.control.iter().any(|control| path.starts_with(control)))
        {
            return Self::of_repository(&nested.root);
        }
        let held = repositories.get(project).holdings(path, nested.is_some())?;
        if held.tracked > 0 {
            return Ok(held);
        }
        match nested.map(|nested| repositories.get(&nested).holdings(path, false)).transpose()? {
            Some(held) if held.tracked > 0 => Ok(held),
            _ if kind == Kind::Directory => Self::of_repositories_below(path, cancel),
            _ => Ok(held),
        }
    }

    fn of_repository(root: &Path) -> Result<Self, String> {
        Ok(Self { repository: unsaved_work(root)?.map(|work| (root.into(), work)), ..Self::default() })
    }

    fn of_repositories_below(directory: &Path, cancel: &Cancel) -> Result<Self, String> {
        let mut found = Ok(Self::default());
        let mut visit = |path: &Path, _| {
            let Some(root) = repository_marked_by(directory, path) else { return Next::Descend };
            found = Self::of_repository(&root);
            match &found {
                Ok(Self { repository: None, .. }) => Next::Skip,
                _ => Next::Stop,
            }
        };
        walk(directory, cancel, &mut visit).map_err(|error| format!("cannot look inside it: {error}"))?;
        found
    }
}

/// The root of the repository that the entry `relative` shows to be there, if it shows one.
fn repository_marked_by(directory: &Path, relative: &Path) -> Option<PathBuf> {
    let name = relative.file_name().filter(|name| *name == ".git" || *name == "HEAD")?;
    let marker = directory.join(relative);
    let root = marker.parent()?;
    let marks = if name == "HEAD" {
        root.join("objects").is_dir() && root.join("refs").is_dir()
    } else {
        // Package managers leave an empty `.git` to fence off their caches.
        let is_empty_file = marker.symlink_metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() == 0);
        !is_empty_file && !marker.read_dir().is_ok_and(|mut entries| entries.next().is_none())
    };
    marks.then(|| root.into())
}

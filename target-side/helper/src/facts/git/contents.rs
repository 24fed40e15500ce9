//! What removing a path inside the worktree would lose.

use std::path::{Path, PathBuf};

use hookgate_judge::{GitContents, Project};
use hookgate_protocol::{Cancel, Kind};

use super::Repositories;
use super::state::unsaved_work;
use crate::facts::walk::{Next, walk};
use crate::facts::worktree_at;

impl Repositories {
    /// What the project's repository, or one nested in it, has at `path`.
    pub(crate) fn contents(
        &self,
        path: &Path,
        kind: Kind,
        project: &Project,
        cancel: &Cancel,
    ) -> Result<GitContents, String> {
        // A path inside a submodule or a nested clone is known only to that repository.
        let mut between = path.ancestors().skip(1).take_while(|ancestor| *ancestor != project.root);
        let nested = between.find_map(worktree_at);
        if let Some(nested) = &nested
            && nested.control.iter().any(|control| path.starts_with(control))
        {
            return self.whole_repository(&nested.root);
        }
        let outer = self.get(project).contents(path, nested.is_some())?;
        if outer.tracked > 0 {
            return Ok(outer);
        }
        match nested.map(|nested| self.get(&nested).contents(path, false)).transpose()? {
            Some(inner) if inner.tracked > 0 => Ok(inner),
            _ if kind == Kind::Directory => self.repositories_below(path, cancel),
            _ => Ok(outer),
        }
    }

    fn whole_repository(&self, root: &Path) -> Result<GitContents, String> {
        Ok(GitContents {
            repository: unsaved_work(root, self)?.map(|work| (root.into(), work)),
            ..GitContents::default()
        })
    }

    fn repositories_below(&self, directory: &Path, cancel: &Cancel) -> Result<GitContents, String> {
        let mut found = Ok(GitContents::default());
        let mut visit = |path: &Path, _| {
            let Some(root) = repository_marked_by(directory, path) else { return Next::Descend };
            found = self.whole_repository(&root);
            match &found {
                Ok(GitContents { repository: None, .. }) => Next::Skip,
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

//! Gathering what the judge needs to know about one use of a path.

use std::path::{Path, PathBuf};

use hookgate_config::{JOB_SPOOL, TemporaryRoot, UNDO_STORE};
use hookgate_judge::{FileFact, Guard, Project};
use hookgate_protocol::{Failure, Kind};
use hookgate_shell::{Act, Resolved};

use super::Scope;
use crate::facts::{resolve_or_normalize, walk};

impl Scope<'_> {
    /// A use of the path itself.
    pub(crate) fn file(&self, act: Act, file: &Resolved) -> FileFact {
        let mut fact = FileFact::new(act, file);
        fact.temporary = self.temporary(&fact.resolved);
        // The store holds old versions of any file, and the spool unmasked output, under names that no rule knows.
        let may_read_store =
            act == Act::Read && fact.resolved.iter().any(|name| name == UNDO_STORE || name == JOB_SPOOL);
        if act.changes() || may_read_store {
            let other_name = Some(&fact.requested).filter(|requested| **requested != fact.resolved);
            let guards = [&fact.resolved].into_iter().chain(other_name).filter_map(|path| self.guard_on(path, act));
            fact.guard = guards.max_by_key(|guard| guard.decision);
        }
        fact
    }

    /// A use of a directory and all that is below it, which is listed if any rule could care.
    pub(crate) fn tree(&self, act: Act, file: &Resolved) -> Result<FileFact, Failure> {
        let mut fact = self.file(act, file);
        if file.kind == Kind::Directory && self.has_path_rules() && !self.is_protected_root(&file.path) {
            fact.inside = walk::paths_below(&file.path, &self.cancel)
                .map_err(|error| Failure::io(format_args!("cannot look inside {}", self.place(&file.path)), error))?;
        }
        Ok(fact)
    }

    /// `one_of_many` asks Git about a regular file too, as for the matches of a glob.
    pub(crate) fn removal(&self, file: &Resolved, one_of_many: bool) -> Result<FileFact, Failure> {
        let needs_git = (file.kind != Kind::File || one_of_many) && !self.is_protected_root(&file.path);
        let project = self.worktree_holding(&file.path).filter(|_| needs_git);
        let git = project.map(|project| self.repositories.contents(&file.path, file.kind, project, &self.cancel));
        Ok(FileFact { git, ..self.tree(Act::Remove, file)? })
    }

    /// The write of something of this `kind` that brings the relative paths `inside`. A link could bring any path.
    pub(crate) fn arrival(&self, file: &Resolved, kind: Kind, inside: Vec<PathBuf>) -> FileFact {
        let brings = |relative: &Path| {
            let is_on_the_way = |inner: &PathBuf| relative.starts_with(inner) && !inner.as_os_str().is_empty();
            inside.iter().any(|inner| inner.starts_with(relative) || is_on_the_way(inner))
        };
        let arrives = |guarded: &Path| kind == Kind::Symlink || guarded.strip_prefix(&file.path).is_ok_and(brings);
        let fact = self.file(Act::Write, file);
        FileFact { guard: self.settings.guards.on(&file.path, arrives).or(fact.guard), inside, ..fact }
    }

    /// A removal also touches the guarded paths that exist below it.
    pub(super) fn guard_on(&self, path: &Path, act: Act) -> Option<Guard> {
        self.settings.guards.on(path, |below| act == Act::Remove && below.exists())
    }

    /// For each policy, whether the path lies below one of its temporary roots. Empty where no policy would ask.
    pub(super) fn temporary(&self, path: &Path) -> Vec<bool> {
        let policies = &self.settings.policies;
        if self.worktree_holding(path).is_some() && policies.iter().all(|in_force| in_force.anchors.project.is_some()) {
            return Vec::new();
        }
        self.temporary_roots()
            .iter()
            .map(|roots| roots.iter().any(|root| path != root && path.starts_with(root)))
            .collect()
    }

    /// Each policy's own.
    pub(crate) fn temporary_roots(&self) -> &[Vec<PathBuf>] {
        self.temporary_roots.get_or_init(|| {
            let stated = self.settings.policies.iter().map(|in_force| &in_force.policy.temporary);
            stated.map(|roots| roots.iter().filter_map(|root| self.temporary_root(&root.value)).collect()).collect()
        })
    }

    /// `None` for a root that holds the home.
    fn temporary_root(&self, root: &TemporaryRoot) -> Option<PathBuf> {
        // A resolved path never passes through a link, so a root left unresolved counts only as a real directory.
        let path = if root.may_be_link { resolve_or_normalize(&root.path) } else { root.path.clone() };
        (!self.dirs.home.starts_with(&path)).then_some(path)
    }

    fn worktree_holding(&self, path: &Path) -> Option<&Project> {
        self.project.as_ref().filter(|project| project.git_dir().is_some() && path.starts_with(&project.root))
    }
}

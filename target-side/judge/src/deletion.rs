//! The steps that decide whether a whole object may go.

use std::path::Path;

use hookgate_config::Decision::{self, Allow, Ask, Deny};
use hookgate_config::Source;
use hookgate_protocol::Kind;
use hookgate_protocol::text::{count, one_line, show_path};

use crate::check::Check;
use crate::criteria::Criteria;
use crate::facts::{FileFact, GitContents};

const SYSTEM_DIRECTORIES: &str = "bin boot dev etc home lib lib32 lib64 libx32 media mnt nix opt proc root run sbin snap srv sys \
    tmp usr var Applications Library System Users Volumes private";

fn is_system_directory(path: &Path) -> bool {
    path.parent() == Some(Path::new("/")) && SYSTEM_DIRECTORIES.split(' ').any(|name| path.ends_with(name))
}

/// Which root it is, if it is one that is never removed. The text follows the path in a reason.
fn root_in(file: &FileFact, criteria: Criteria) -> Option<String> {
    let path = file.resolved.as_path();
    let is_or_holds = |inner: &Path, what: &str| match inner == path {
        true => format!("is {what}"),
        false => format!("holds {what} {}", show_path(inner)),
    };
    let in_project = || criteria.projects.iter().any(|project| path.starts_with(&project.root));
    if path.parent().is_none() {
        Some("is the filesystem root".into())
    } else if criteria.home.starts_with(path) {
        Some(is_or_holds(criteria.home, "the account's home"))
    } else if let Some(project) = criteria.projects.iter().find(|project| project.root.starts_with(path)) {
        Some(is_or_holds(&project.root, "the project's root"))
    } else if is_system_directory(path) {
        Some("is a system directory".into())
    } else {
        (file.mount_point && !in_project()).then(|| "is the root of a mounted filesystem".into())
    }
}

/// The decision, its rule, and the text that follows the path in the reason.
fn by_git(file: &FileFact, git: &Result<GitContents, String>) -> (Decision, &'static str, String) {
    match git {
        Err(error) => {
            (Ask, "delete.git-failed", format!("may hold tracked work: the Git check failed ({})", one_line(error)))
        }
        Ok(contents) if contents.tracked > 0 => (Ask, "delete.tracked", tracked(file.kind, contents)),
        Ok(GitContents { repository: Some((root, work)), .. }) => {
            let what = match *root == file.resolved {
                true => format!("is another Git repository, with {work}"),
                false => format!("takes with it the Git repository {}, which has {work}", show_path(root)),
            };
            (Ask, "delete.repository", what)
        }
        Ok(_) => (Allow, "delete.untracked", "holds nothing that Git tracks".into()),
    }
}

fn tracked(kind: Kind, contents: &GitContents) -> String {
    let files = count(contents.tracked, "file");
    match (kind, contents.changed) {
        (Kind::Directory, Some(changed @ 1..)) => {
            format!("holds {files} tracked by Git, {changed} with uncommitted changes")
        }
        (Kind::Directory, _) => format!("holds {files} tracked by Git"),
        (_, Some(1..)) => "is tracked by Git and has uncommitted changes".into(),
        _ => "is tracked by Git".into(),
    }
}

impl Check<'_> {
    /// What is never removed, whatever rules and hooks say.
    pub(crate) fn never_removed(&mut self, file: &FileFact) {
        let (criteria, path) = (self.criteria, file.resolved.as_path());
        let (rule, what, advice) = if let Some(what) = root_in(file, criteria) {
            ("delete.root", what, "remove the things inside it that you mean, by name")
        } else if criteria.git_control().any(|control| control.starts_with(path) || path.starts_with(control)) {
            if self.step.is_some() && file.kind != Kind::Directory && path.extension().is_some_and(|it| it == "lock") {
                let what = "is one of Git's lock files; remove it only if no git is running";
                return self
                    .find(Ask, "delete.git-lock", &Source::BuiltIn, || format!("{} {what}", criteria.place(path)));
            }
            let what = "belongs to Git's control data, which holds the project's history";
            ("delete.git-control", what.into(), "use git commands instead")
        } else {
            return;
        };
        self.find(Deny, rule, &Source::BuiltIn, || {
            format!("{} {what}; it is never removed, so {advice}", criteria.place(path))
        });
    }

    /// Inside the worktree it goes by Git's state, and elsewhere by the temporary roots.
    pub(crate) fn deletion(&mut self, file: &FileFact) {
        let mut source = &Source::BuiltIn;
        let (decision, rule, what) = match &file.git {
            Some(_) if file.stays_in_worktree => (Allow, "delete.moved", "only moves within its worktree".into()),
            Some(git) => by_git(file, git),
            None if self.is_temporary(file) => (Allow, "delete.temporary", "lies below a temporary root".into()),
            None => {
                source = self.withdrawer_of_temporary_root(file).unwrap_or(source);
                let what = format!(
                    "is a {} neither in the project's Git worktree nor below a temporary root, and would be removed",
                    file.kind.name()
                );
                (Ask, "delete.external", what)
            }
        };
        let criteria = self.criteria;
        let fate = if file.replaced { "; it would be replaced, not moved into" } else { "" };
        self.find(decision, rule, source, || format!("{} {what}{fate}", criteria.place(&file.resolved)));
    }
}

//! The steps that decide whether a whole object may go.

use std::path::Path;

use hookgate_config::Decision::{Allow, Ask, Deny};
use hookgate_config::Source;
use hookgate_protocol::Kind;
use hookgate_protocol::text::{count, one_line, show_path};

use super::Hearing;
use crate::facts::{FileFact, Holdings};

const SYSTEM_DIRECTORIES: &str = "bin boot dev etc home lib lib32 lib64 libx32 media mnt nix opt proc root run sbin snap srv sys \
    tmp usr var Applications Library System Users Volumes private";

fn is_system_directory(path: &Path) -> bool {
    path.parent() == Some(Path::new("/")) && SYSTEM_DIRECTORIES.split(' ').any(|name| path.ends_with(name))
}

fn tracked(kind: Kind, holdings: &Holdings) -> String {
    match (kind, holdings.changed.filter(|&changed| changed > 0)) {
        (Kind::Directory, None) => format!("holds {} tracked by Git", count(holdings.tracked, "file")),
        (Kind::Directory, Some(changed)) => {
            format!("holds {} tracked by Git, {changed} with uncommitted changes", count(holdings.tracked, "file"))
        }
        (_, None) => "is tracked by Git".into(),
        (_, Some(_)) => "is tracked by Git and has uncommitted changes".into(),
    }
}

impl Hearing<'_> {
    /// What is never removed, whatever rules and hooks say.
    pub(super) fn protected_root(&mut self, file: &FileFact) {
        let (grounds, path) = (self.grounds, file.resolved.as_path());
        let is_or_holds = |inner: &Path, what: &str| match inner == path {
            true => format!("is {what}"),
            false => format!("holds {what} {}", show_path(inner)),
        };
        let home = &grounds.settings.anchors.home;
        let mut controls = grounds.projects.iter().flat_map(|project| &project.control);
        let (rule, what) = if path.parent().is_none() {
            ("delete.root", "is the filesystem root".into())
        } else if home.starts_with(path) {
            ("delete.root", is_or_holds(home, "the account's home"))
        } else if let Some(project) = grounds.projects.iter().find(|project| project.root.starts_with(path)) {
            ("delete.root", is_or_holds(&project.root, "the project's root"))
        } else if is_system_directory(path) {
            ("delete.root", "is a system directory".into())
        } else if file.mount_point && !grounds.projects.iter().any(|project| path.starts_with(&project.root)) {
            ("delete.root", "is the root of a mounted filesystem".into())
        } else if controls.any(|control| control.starts_with(path) || path.starts_with(control)) {
            ("delete.git-control", "belongs to Git's control data, which holds the project's history".into())
        } else {
            return;
        };
        let advice = if rule == "delete.root" {
            "remove the things inside it that you mean, by name"
        } else {
            "use git commands instead"
        };
        self.find(Deny, rule, &Source::BuiltIn, || {
            format!("{} {what}; it is never removed, so {advice}", grounds.place(path))
        });
    }

    /// Inside the worktree it goes by Git's state, and elsewhere by the temporary roots.
    pub(super) fn deletion(&mut self, file: &FileFact) {
        let mut source = Source::BuiltIn;
        let (decision, rule, what) = match &file.holdings {
            Some(Err(error)) => {
                (Ask, "delete.git-failed", format!("may hold tracked work: the Git check failed ({})", one_line(error)))
            }
            Some(Ok(holdings)) if holdings.tracked > 0 => (Ask, "delete.tracked", tracked(file.kind, holdings)),
            Some(Ok(Holdings { repository: Some((root, work)), .. })) if *root == file.resolved => {
                (Ask, "delete.repository", format!("is another Git repository, with {work}"))
            }
            Some(Ok(Holdings { repository: Some((root, work)), .. })) => (
                Ask,
                "delete.repository",
                format!("takes with it the Git repository {}, which has {work}", show_path(root)),
            ),
            Some(Ok(_)) => (Allow, "delete.untracked", "holds nothing that Git tracks".into()),
            None if self.is_temporary(file) => (Allow, "delete.temporary", "lies below a temporary root".into()),
            None => {
                if let Some(replacer) =
                    self.in_force.policy.temporary_replaced_by.as_ref().filter(|_| self.is_temporary_by_default(file))
                {
                    source = replacer.clone();
                }
                let kind = file.kind.name();
                (
                    Ask,
                    "delete.external",
                    format!(
                        "is a {kind} neither in the project's Git worktree nor below a temporary root, and would be removed for good"
                    ),
                )
            }
        };
        let grounds = self.grounds;
        let fate = if file.replaced { "; it would be replaced, not moved into" } else { "" };
        self.find(decision, rule, &source, || format!("{} {what}{fate}", grounds.place(&file.resolved)));
    }
}

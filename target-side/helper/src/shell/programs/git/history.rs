//! The Git commands that can leave commits with no branch.

use std::path::Path;

use git2::Repository;
use hookgate_protocol::text::count;

use super::{Git, Location};
use crate::facts::git::GitState;
use crate::shell::analysis::Analysis;
use crate::shell::programs::Call;
use crate::shell::text::{display, is_exact};

/// How many commits only the current branch reaches, and `target` does not.
fn abandoned(root: &Path, target: &str) -> Result<usize, git2::Error> {
    let repository = Repository::open(root)?;
    let (head, mut walk) = (repository.head()?, repository.revwalk()?);
    walk.push_head()?;
    walk.hide(repository.revparse_single(target)?.peel_to_commit()?.id())?;
    for other in repository.references()?.flatten().filter(|other| other.name_bytes() != head.name_bytes()) {
        if let Ok(commit) = other.peel_to_commit() {
            walk.hide(commit.id())?;
        }
    }
    Ok(walk.count())
}

impl Analysis<'_> {
    pub(super) fn git_branch(&mut self, git: &Git, call: &mut Call) {
        let arguments = &git.arguments;
        let forces = arguments.has("-f --force");
        let replaced = match arguments.operands.as_slice() {
            _ if arguments.has("-r --remotes") => &[],
            names if arguments.has("-D") || forces && arguments.has("-d --delete") => names,
            [.., last] if arguments.has("-M -C") => std::slice::from_ref(last),
            [first, ..] if forces => std::slice::from_ref(first),
            _ => &[],
        };
        let current = self.current_branch(git);
        for branch in replaced.iter().filter(|branch| !arguments.has("-M") || current.as_ref() != Some(branch)) {
            self.check_unmerged(git, branch, call);
        }
        let planned = self.planned_git(git);
        match arguments.operands.as_slice() {
            [name] if arguments.has("-m -M --move") => planned.branch = Some(name.clone()),
            [_] if arguments.options.is_empty() => planned.head_kept = true,
            _ => {}
        }
    }

    pub(super) fn check_unmerged(&mut self, git: &Git, branch: &str, call: &mut Call) {
        let is_kept = self.planned_git(git).kept_branches.iter().any(|kept| kept == branch);
        if is_kept || matches!(git.location, Location::Nothing) || !self.spend(super::REPOSITORY_WORK / 4) {
            return;
        }
        let has_new_commit = self.planned_git(git).committed_on.iter().any(|known| known == branch);
        let is_unmerged = |state: &GitState| if has_new_commit { Ok(true) } else { state.is_unmerged(branch) };
        match git.state().filter(|_| is_exact(branch)).map(is_unmerged) {
            Some(Ok(false)) => {}
            Some(Ok(true)) => call.concern(
                "git.branch-unmerged",
                format!("the branch {} has commits that exist nowhere else", display(branch)),
            ),
            _ => call.concern(
                "git.unknown-state",
                format!("the branch {} may have commits that exist nowhere else", display(branch)),
            ),
        }
    }

    pub(super) fn check_rewind(&mut self, git: &Git, target: &str, call: &mut Call) {
        let branch = self.current_branch(git).unwrap_or_default();
        let planned = self.planned_git(git);
        let is_kept = planned.head_kept || planned.kept_branches.contains(&branch);
        if planned.committed_on.contains(&branch) && !is_kept && !matches!(target, "HEAD" | "@") {
            return call.concern("git.discard", "git would abandon the commit that this command has just made");
        }
        let Some(root) = git.root().filter(|_| !planned.head_kept && planned.branch.is_none()) else { return };
        if let Ok(commits @ 1..) = abandoned(root, target) {
            call.concern(
                "git.discard",
                format!("git would abandon {} that no other branch has", count(commits, "commit")),
            );
        }
    }
}

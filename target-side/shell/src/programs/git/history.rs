//! The Git commands that can leave commits with no branch.

use hookgate_protocol::text::count;

use super::invocation::Worktree;
use super::{Git, REPOSITORY_WORK};
use crate::host::Repository;
use crate::programs::Effects;
use crate::risks::Discard;
use crate::word::Word;

const BRANCHES: &str = "refs/heads/";

pub(super) fn branch(git: &Git, effects: &mut Effects) {
    let (arguments, current) = (&git.arguments, git.current_branch(effects));
    let forces = arguments.has("-f --force");
    let takes_place = arguments.has("-M -C") || forces && arguments.has("-m -c --move --copy");
    match arguments.operands.as_slice() {
        _ if arguments.has("-r --remotes") => {}
        names if arguments.has("-D") || forces && arguments.has("-d --delete") => {
            let deleted = &mut git.planned(effects).deleted_refs;
            deleted.extend(names.iter().map(|name| format!("{BRANCHES}{}", name.lossy())));
            let going = deleted.clone();
            names.iter().for_each(|name| check_unmerged(git, name, &going, effects));
        }
        [only] if takes_place && current.as_ref() == Some(only) => {}
        [only] if takes_place || forces => check_move(git, only, &"HEAD".into(), effects),
        [from, to] if takes_place => check_move(git, to, from, effects),
        [name, target] if forces => check_move(git, name, target, effects),
        _ => {}
    }
    match arguments.operands.as_slice() {
        [name] if arguments.has("-m -M --move") => git.planned(effects).branch = Some(name.clone()),
        [_] if arguments.options.is_empty() => git.planned(effects).head_kept = true,
        _ => {}
    }
}

pub(super) fn tag(git: &Git, effects: &mut Effects) {
    let (arguments, deletes) = (&git.arguments, git.arguments.has("-d --delete"));
    git.planned(effects).head_kept |= arguments.operands.len() == 1 && !deletes;
    let Some(repository) = git.repository().filter(|_| deletes) else { return };
    let going: Vec<String> = arguments.operands.iter().map(|name| format!("refs/tags/{}", name.lossy())).collect();
    for (name, reference) in arguments.operands.iter().zip(&going) {
        if effects.spend(REPOSITORY_WORK / 4) && repository.is_unmerged(reference, &going) == Ok(true) {
            let reason = format!("the tag {} has commits that exist nowhere else", name.shown());
            effects.concern("git.branch-unmerged", reason);
        }
    }
}

pub(super) fn update_ref(git: &Git, effects: &mut Effects) {
    let [name, target, ..] = git.arguments.operands.as_slice() else { return };
    if let Some(branch) = name.strip_prefix(BRANCHES).filter(|_| !git.arguments.has("-d")) {
        check_move(git, &branch, target, effects);
    }
}

/// A forced refspec moves a local branch to wherever the remote's is.
pub(super) fn fetch(git: &Git, effects: &mut Effects) {
    let is_forced = |refspec: &&Word| refspec.starts_with('+') || git.arguments.has("-f --force");
    for refspec in git.arguments.operands_from(1).iter().filter(is_forced).filter(|it| it.contains(':')) {
        let name = refspec.after_last(':').trim_start(BRANCHES);
        if !name.starts_with("refs/") && !name.is_empty() && !name.contains('*') {
            check_unmerged(git, &name, &[], effects);
        }
    }
}

/// For a branch that would be made to point to `target`.
pub(super) fn check_move(git: &Git, branch: &Word, target: &Word, effects: &mut Effects) {
    let has_new_commit = git.planned(effects).committed_on.contains(branch);
    let loses_nothing = |repository: &dyn Repository| {
        let (branch, target) =
            branch.known().zip(target.known()).filter(|(_, it)| repository.has_ref(it) == Ok(true))?;
        Some(repository.commits_lost_by_reset(Some(branch), Some(target)) == Ok(0))
    };
    if has_new_commit || git.repository().and_then(loses_nothing) != Some(true) {
        check_unmerged(git, branch, &[], effects);
    }
}

/// For a branch that would be deleted or replaced, along with the refs in `going`.
fn check_unmerged(git: &Git, branch: &Word, going: &[String], effects: &mut Effects) {
    let planned = git.planned(effects);
    let (is_kept, has_new_commit) = (planned.kept_branches.contains(branch), planned.committed_on.contains(branch));
    if is_kept || git.worktree == Worktree::Nothing || !effects.spend(REPOSITORY_WORK / 4) {
        return;
    }
    let (repository, reference) =
        (git.repository().filter(|_| branch.is_exact()), format!("{BRANCHES}{}", branch.lossy()));
    let is_unmerged =
        repository.and_then(|it| if has_new_commit { Some(true) } else { it.is_unmerged(&reference, going).ok() });
    let (rule, has) = match is_unmerged {
        Some(false) => return,
        Some(true) => ("git.branch-unmerged", "has"),
        None => ("git.unknown-state", "may have"),
    };
    let name = branch.known().filter(|_| is_unmerged.is_some() && !has_new_commit);
    let commits = name.map(|name| Discard::Commits { branch: Some(name.into()), target: None });
    let reason = format!("the branch {} {has} commits that exist nowhere else", branch.shown());
    git.discards(rule, reason, commits, effects);
}

/// For a current branch that would be moved to `target`.
pub(super) fn check_rewind(git: &Git, target: &Word, effects: &mut Effects) {
    let branch = git.current_branch(effects).unwrap_or_default();
    let planned = git.planned(effects);
    let is_kept = planned.head_kept || planned.kept_branches.contains(&branch);
    if planned.committed_on.contains(&branch) && !is_kept && !target.is_one_of("HEAD @") {
        return effects.concern("git.discard", "git would abandon the commit that this command has just made");
    }
    let (head_kept, switched_to) = (planned.head_kept, planned.branch.clone());
    let Some(repository) = git.repository().filter(|_| !head_kept && !target.is_one_of("HEAD @")) else { return };
    let abandon = |commits| format!("abandon {} that no other branch has", count(commits, "commit"));
    let loss = commits_lost(repository, switched_to.as_ref(), target);
    // Whatever the target turns out to be, it is this branch's commits that are at stake.
    let commits = (loss.is_ok() && switched_to.as_ref().is_none_or(Word::is_exact)).then(|| Discard::Commits {
        branch: switched_to.as_ref().map(|branch| branch.lossy().into()),
        target: target.known().filter(|_| switched_to.is_none()).map(String::from),
    });
    let (rule, reason) = match loss {
        Ok(Loss::Exactly(0) | Loss::AtMost(0)) => return,
        Ok(Loss::Exactly(commits)) => ("git.discard", format!("git would {}", abandon(commits))),
        Ok(Loss::AtMost(commits)) => (
            "git.unknown-state",
            format!("where {} leads is not known yet, so git may {}", target.shown(), abandon(commits)),
        ),
        Err(cause) => ("git.unknown-state", format!("git may abandon commits, which cannot be checked: {cause}")),
    };
    git.discards(rule, reason, commits, effects);
}

/// A number of commits.
enum Loss {
    Exactly(usize),
    AtMost(usize),
}

/// `switched_to` is the branch that an earlier step would check out.
fn commits_lost(repository: &dyn Repository, switched_to: Option<&Word>, target: &Word) -> Result<Loss, String> {
    let (branch, mut target) = (switched_to.map(Word::known), target.known().map(String::from));
    match branch {
        None => {}
        // It could be any branch.
        Some(None) => {
            let mut most = 0;
            for branch in repository.branches()? {
                most = most.max(repository.commits_lost_by_reset(Some(&branch), None)?);
            }
            return Ok(Loss::AtMost(most));
        }
        Some(Some(branch)) if !repository.has_ref(&format!("refs/heads/{branch}"))? => return Ok(Loss::Exactly(0)),
        Some(Some(branch)) => target = target.map(|target| with_head_at(branch, &target)),
    }
    // A target that cannot be found now, such as one that an earlier step fetches, could be any commit.
    Ok(match target {
        Some(target) if repository.has_ref(&target)? => {
            Loss::Exactly(repository.commits_lost_by_reset(branch.flatten(), Some(&target))?)
        }
        _ => Loss::AtMost(repository.commits_lost_by_reset(branch.flatten(), None)?),
    })
}

/// `HEAD~1` and `@{u}`, as they would read once `branch` is checked out.
fn with_head_at(branch: &str, revision: &str) -> String {
    let rest = match revision.strip_prefix("HEAD") {
        _ if revision.starts_with("@{") => Some(revision),
        None => revision.strip_prefix('@'),
        rest => rest,
    };
    rest.map_or_else(|| revision.into(), |rest| format!("{branch}{rest}"))
}

//! The Git commands after which there is less to lose.

use super::Git;
use crate::programs::Effects;

pub(super) fn add(git: &Git, effects: &mut Effects) {
    let arguments = &git.arguments;
    // Forcing it past .gitignore is the first step to publishing it.
    if arguments.has("-f --force") {
        arguments.operands.iter().for_each(|path| git.files(effects).read_if_secret(path));
    }
    let adds_everything = match arguments.operand(0) {
        None => arguments.has("-A --all"),
        Some(first) => first == "." && git.root() == Some(&git.real_cwd(effects)),
    };
    git.planned(effects).all_staged |= adds_everything;
}

pub(super) fn commit(git: &Git, effects: &mut Effects) {
    let branch = git.current_branch(effects);
    let planned = git.planned(effects);
    planned.tracked_saved |= planned.all_staged || git.arguments.has("-a --all");
    planned.untracked_saved |= planned.all_staged;
    planned.kept_branches.retain(|kept| Some(kept) != branch.as_ref());
    planned.committed_on.extend(branch);
    planned.head_kept = false;
}

pub(super) fn stash(git: &Git, effects: &mut Effects) {
    let (arguments, planned) = (&git.arguments, git.planned(effects));
    let names_paths = arguments.operands.len() > 1 || arguments.before_dashes.is_some();
    let pushes = arguments.operands.is_empty() || arguments.starts_with("push");
    if arguments.starts_with("pop apply") {
        (planned.tracked_saved, planned.untracked_saved) = (false, false);
    } else if arguments.starts_with("save") || pushes && !names_paths {
        planned.tracked_saved |= !arguments.has("-p -S --patch --staged");
        planned.untracked_saved |= arguments.has("-u -a --include-untracked --all");
    }
}

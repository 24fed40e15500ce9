//! `git checkout` and `git switch`.

use super::discard::{self, Version};
use super::{Git, history};
use crate::programs::Effects;
use crate::word::{Unknown, Word};

pub(super) fn checkout(git: &Git, effects: &mut Effects) {
    let arguments = &git.arguments;
    let created = arguments.value("-b -B -c -C --create --force-create --orphan");
    let revisions = match (arguments.before_dashes, arguments.operands.as_slice()) {
        (_, operands) if git.subcommand == "switch" || created.is_some() => operands.len(),
        (Some(count), _) => count,
        (None, []) => 0,
        // One unknown word is most likely a branch, and Git refuses a switch that would lose changes.
        (None, [only]) if !only.is_exact() => 1,
        (None, [first, ..]) => usize::from(!names_files(git, first, effects)),
    };
    let paths = arguments.operands_from(revisions);
    match arguments.operand(0).filter(|_| revisions > 0) {
        _ if paths.is_empty() && !arguments.has("--pathspec-from-file") => switch(git, created, effects),
        Some(revision) => {
            discard::put_back(git, paths, Version::Overlay(revision), effects);
            discard::overwrite(git, revision, paths, true, effects);
        }
        None => discard::put_back(git, paths, Version::Index, effects),
    }
}

fn names_files(git: &Git, word: &Word, effects: &mut Effects) -> bool {
    let is_pathspec = word == "." || word.contains(['*', '?']) || word.starts_with(':') || !word.is_exact();
    !is_revision(git, word) && (is_pathspec || git.files(effects).exists(word))
}

fn is_revision(git: &Git, word: &Word) -> bool {
    git.repository().is_some_and(|repository| repository.has_ref(&word.lossy()) == Ok(true))
}

/// The revision that an operand stands for: `-` is the last one, and a new name may be that of a remote's branch.
fn revision_for(git: &Git, operand: &Word) -> Word {
    let on_remote = Word::from("origin/") + operand;
    match operand {
        _ if operand == "-" => "@{-1}".into(),
        _ if !is_revision(git, operand) && is_revision(git, &on_remote) => on_remote,
        _ => operand.clone(),
    }
}

fn switch(git: &Git, created: Option<&Word>, effects: &mut Effects) {
    let (arguments, current) = (&git.arguments, git.current_branch(effects));
    let is_forced = arguments.has("-f --force --discard-changes");
    if is_forced {
        discard::everything(git, effects);
    }
    let target = arguments.operand(0).map(|operand| revision_for(git, operand));
    let replaced = arguments.value("-B -C --force-create");
    if let Some(target) = &target {
        discard::overwrite(git, target, &[], is_forced, effects);
        // A detached HEAD is all that holds its own commits.
        if current.is_none() || replaced == current.as_ref() {
            history::check_rewind(git, target, effects);
        }
    }
    if let Some(replaced) = replaced.filter(|replaced| Some(*replaced) != current.as_ref()) {
        history::check_move(git, replaced, &target.unwrap_or_else(|| "HEAD".into()), effects);
    }
    let existing = arguments.operand(0).map(|name| match name.split_once('/') {
        Some((_remote, branch)) if arguments.has("-t --track") => branch,
        _ => name.clone(),
    });
    if let Some(branch) = created.cloned().or(existing) {
        let planned = git.planned(effects);
        planned.head_kept = created.is_some() || current.as_ref() == Some(&branch) && planned.head_kept;
        planned.branch = Some(if branch == "-" { Unknown::Any.into() } else { branch });
    }
}

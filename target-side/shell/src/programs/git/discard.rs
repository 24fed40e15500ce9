//! The Git commands that throw away uncommitted work. They ask only when there is some.

use std::path::{Path, PathBuf};

use hookgate_protocol::text::{count, show_path};

use super::invocation::Worktree;
use super::pathspecs::Pathspecs;
use super::{Git, history};
use crate::effect::Act;
use crate::files::Excludes;
use crate::host::Change;
use crate::programs::Effects;
use crate::risks::Discard;
use crate::word::{Unknown, Word};

const MOST_NAMED: usize = 3;

/// What a command can lose in a file.
#[derive(Clone, Copy, Default)]
struct Loses {
    edited: bool,
    staged: bool,
    untracked: bool,
    ignored: bool,
}

/// What files are put back to.
#[derive(Clone, Copy, PartialEq)]
enum Version {
    Index,
    Commit,
}

fn name_some(paths: &[PathBuf]) -> String {
    let names: Vec<String> = paths.iter().take(MOST_NAMED).map(|path| show_path(path)).collect();
    names.join(", ") + if paths.len() > MOST_NAMED { ", ..." } else { "" }
}

/// The changes at `paths` that would be lost.
fn at_risk(git: &Git, paths: &[Word], loses: Loses, effects: &mut Effects) -> Vec<Change> {
    if git.worktree == Worktree::Nothing || git.call.context.unreached {
        return Vec::new();
    }
    let repository = git.repository().ok_or_else(|| "its repository cannot be examined".to_owned());
    let mut changes = repository.and_then(|repository| repository.changes(loses.ignored)).unwrap_or_else(|error| {
        effects.concern("git.unknown-state", format!("git {} may discard uncommitted work: {error}", git.subcommand));
        Vec::new()
    });
    effects.spend(changes.len() * paths.len());
    let (wanted, planned) = (Pathspecs::new(paths, git, effects), git.planned(effects));
    changes.retain(|change| {
        let tracked = (loses.edited && change.edited || loses.staged && change.staged) && !planned.tracked_saved;
        let untracked = loses.untracked && change.untracked && !planned.untracked_saved;
        (tracked || untracked || loses.ignored && change.ignored) && wanted.cover(&change.path, change.is_directory)
    });
    changes
}

fn put_back(git: &Git, paths: &[Word], version: Version, effects: &mut Effects) {
    let loses = Loses { edited: true, staged: version == Version::Commit, ..Loses::default() };
    let lost: Vec<PathBuf> = at_risk(git, paths, loses, effects).into_iter().map(|change| change.path).collect();
    if let Some(root) = git.root().filter(|_| !lost.is_empty()) {
        let (files, names) = (count(lost.len(), "file"), name_some(&lost));
        let reason = format!("git would discard uncommitted changes to {files} in {}: {names}", show_path(root));
        effects.discard("git.discard", reason, root, Discard::Paths(lost.clone()));
        show_to_path_rules(git, Act::Write, &lost, effects);
    }
}

fn show_to_path_rules(git: &Git, act: Act, paths: &[PathBuf], effects: &mut Effects) {
    if let Some(root) = git.root().filter(|_| git.call.scrutiny.path_rules && !git.call.context.unreached) {
        paths.iter().for_each(|path| effects.files().change_by_git(act, &root.join(path)));
    }
}

/// Every tracked file is put back as a commit has it.
pub(super) fn everything(git: &Git, effects: &mut Effects) {
    put_back(git, &[], Version::Commit, effects);
}

pub(super) fn reset(git: &Git, effects: &mut Effects) {
    if git.arguments.has("--hard") {
        everything(git, effects);
        if let Some(target) = git.arguments.operand(0) {
            history::check_rewind(git, target, effects);
        }
    }
}

pub(super) fn restore(git: &Git, effects: &mut Effects) {
    let arguments = &git.arguments;
    if !arguments.has("-S --staged") {
        put_back(git, &arguments.operands, Version::Index, effects);
    } else if arguments.has("-W --worktree") {
        put_back(git, &arguments.operands, Version::Commit, effects);
    }
}

/// `checkout` and `switch`.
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
    match arguments.operands_from(revisions) {
        [] => switch(git, created, effects),
        _ if arguments.has("--ours --theirs") => {}
        paths => put_back(git, paths, if revisions > 0 { Version::Commit } else { Version::Index }, effects),
    }
}

fn names_files(git: &Git, word: &Word, effects: &mut Effects) -> bool {
    let is_revision = git.repository().is_some_and(|repository| repository.has_ref(&word.lossy()) == Ok(true));
    let is_pathspec = word == "." || word.contains(['*', '?']) || word.starts_with(':') || !word.is_exact();
    !is_revision && (is_pathspec || git.files(effects).exists(word))
}

fn switch(git: &Git, created: Option<&Word>, effects: &mut Effects) {
    let arguments = &git.arguments;
    if arguments.has("-f --force --discard-changes") {
        everything(git, effects);
    }
    if let Some(replaced) = arguments.value("-B -C --force-create")
        && git.current_branch(effects).as_ref() != Some(replaced)
    {
        history::check_unmerged(git, replaced, effects);
    }
    let existing = arguments.operand(0).map(|name| match name.split_once('/') {
        Some((_remote, branch)) if arguments.has("-t --track") => branch,
        _ => name.clone(),
    });
    if let Some(branch) = created.cloned().or(existing) {
        let stays = git.current_branch(effects).as_ref() == Some(&branch);
        let planned = git.planned(effects);
        planned.head_kept = created.is_some() || stays && planned.head_kept;
        planned.branch = Some(if branch == "-" { Unknown::Any.into() } else { branch });
    }
}

pub(super) fn clean(git: &Git, effects: &mut Effects) {
    let arguments = &git.arguments;
    let needs_force = || git.config("clean.requireForce").pop().is_none_or(|value| value == "true");
    if !arguments.has("-f -i --force --interactive") && needs_force() {
        return;
    }
    let only_ignored = arguments.has("-X");
    let loses = Loses { untracked: !only_ignored, ignored: arguments.has("-x -X"), ..Loses::default() };
    let (here, names_paths) = ([Word::from(".")], !arguments.operands.is_empty());
    let kept = Excludes::new(arguments.values("-e --exclude").filter(|_| !only_ignored));
    let takes_directories = names_paths || arguments.has("-d");
    let goes = |change: &Change| {
        (takes_directories || !change.is_directory) && !kept.cover(&Word::from_os(&change.path), change.is_directory)
    };
    let changes = at_risk(git, if names_paths { &arguments.operands } else { &here }, loses, effects);
    let lost: Vec<PathBuf> = changes.into_iter().filter(goes).map(|change| change.path).collect();
    if let Some(root) = git.root().filter(|_| !lost.is_empty()) {
        let (what, names) = (count(lost.len(), "untracked path"), name_some(&lost));
        let reason = format!("git would remove {what} in {}: {names}", show_path(root));
        effects.discard("git.clean", reason, root, Discard::Paths(lost.clone()));
        show_to_path_rules(git, Act::Remove, &lost, effects);
    }
}

/// `rm` and `mv`. Without force, Git itself refuses to remove a changed file.
pub(super) fn remove(git: &Git, effects: &mut Effects) {
    let arguments = &git.arguments;
    let (sources, destination) = match arguments.operands.as_slice() {
        operands if operands.is_empty() || arguments.has("--cached -n --dry-run") => return,
        [sources @ .., destination] if git.subcommand == "mv" => (sources, Some(destination)),
        operands => (operands, None),
    };
    if arguments.has("-f --force") {
        put_back(git, destination.map_or(sources, std::slice::from_ref), Version::Commit, effects);
    }
    let Some(repository) = git.call.scrutiny.path_rules.then(|| git.repository()).flatten() else { return };
    let (mut tracked, wanted) =
        (repository.tracked_files(Path::new("")).unwrap_or_default(), Pathspecs::new(sources, git, effects));
    tracked.retain(|path| wanted.cover(path, false));
    show_to_path_rules(git, Act::Remove, &tracked, effects);
    if let Some(destination) = destination {
        let mut files = git.files(effects);
        for source in sources {
            let goes_inside = files.is_directory(destination);
            files.touch(
                Act::Write,
                &if goes_inside { destination.join(&source.base_name()) } else { destination.clone() },
            );
        }
    }
}

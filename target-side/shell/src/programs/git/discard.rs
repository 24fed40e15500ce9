//! What Git would throw away of uncommitted work, and `reset`, `restore` and `rm`. They ask only when there is some.

use std::path::{Path, PathBuf};

use hookgate_protocol::Kind;
use hookgate_protocol::text::{count, show_path};

use super::invocation::Worktree;
use super::pathspecs::Pathspecs;
use super::{Git, history, submodules};
use crate::effect::Act;
use crate::host::Change;
use crate::programs::Effects;
use crate::risks::Discard;
use crate::word::Word;

const MOST_NAMED: usize = 3;
/// These options settle a conflict, which is no loss.
const SETTLES: &str = "-2 -3 --ours --theirs";

/// What a command can lose in a file.
#[derive(Clone, Copy, Default)]
pub(super) struct Loses {
    pub(super) edited: bool,
    pub(super) conflicted: bool,
    pub(super) staged: bool,
    pub(super) untracked: bool,
    pub(super) ignored: bool,
}

/// What files are put back to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Version<'a> {
    Index,
    Commit,
    /// Only the files that this revision has.
    Overlay(&'a Word),
}

pub(super) fn name_some(paths: &[PathBuf]) -> String {
    let names: Vec<String> = paths.iter().take(MOST_NAMED).map(|path| show_path(path)).collect();
    names.join(", ") + if paths.len() > MOST_NAMED { ", ..." } else { "" }
}

/// The changes at `paths` that would be lost.
pub(super) fn at_risk(git: &Git, paths: &[Word], loses: Loses, effects: &mut Effects) -> Vec<Change> {
    if git.worktree == Worktree::Nothing || git.call.context.unreached {
        return Vec::new();
    }
    let repository = git.repository().ok_or_else(|| "its repository cannot be examined".to_owned());
    let changes = repository.and_then(|repository| repository.changes(loses.ignored)).unwrap_or_else(|error| {
        effects.concern("git.unknown-state", format!("git {} may discard uncommitted work: {error}", git.subcommand));
        Vec::new()
    });
    lost_among(changes, git, paths, loses, effects)
}

fn lost_among(mut changes: Vec<Change>, git: &Git, paths: &[Word], loses: Loses, effects: &mut Effects) -> Vec<Change> {
    effects.spend(changes.len() * paths.len());
    let (wanted, planned) = (Pathspecs::new(paths, git, effects), git.planned(effects));
    changes.retain(|change| {
        let edited = change.edited && if change.conflicted { loses.conflicted } else { loses.edited };
        let tracked = (edited || loses.staged && change.staged) && (!planned.tracked_saved || change.hidden);
        let untracked = loses.untracked && change.untracked && !planned.untracked_saved;
        (tracked || untracked || loses.ignored && change.ignored) && wanted.cover(&change.path, change.is_directory)
    });
    changes
}

/// Asks about these changes in the worktree at `root`, if there are any.
pub(super) fn report(git: &Git, root: Option<&Path>, changes: Vec<Change>, effects: &mut Effects) {
    let lost: Vec<PathBuf> = changes.into_iter().map(|change| change.path).collect();
    if let Some(root) = root.filter(|_| !lost.is_empty()) {
        let (files, names) = (count(lost.len(), "file"), name_some(&lost));
        let reason = format!("git would discard uncommitted changes to {files} in {}: {names}", show_path(root));
        show_to_path_rules(git, Act::Write, lost.iter().map(|path| root.join(path)), effects);
        effects.discard("git.discard", reason, root, Discard::Paths(lost));
    }
}

fn discard(git: &Git, paths: &[Word], loses: Loses, effects: &mut Effects) {
    let changes = at_risk(git, paths, loses, effects);
    report(git, git.root(), changes, effects);
}

pub(super) fn put_back(git: &Git, paths: &[Word], version: Version, effects: &mut Effects) {
    let (conflicted, staged) = (!git.arguments.has(SETTLES), version != Version::Index);
    // Paths that only a listing gives are those of the conflicts.
    let edited = conflicted || paths.iter().all(Word::is_exact);
    let mut changes = at_risk(git, paths, Loses { edited, conflicted, staged, ..Loses::default() }, effects);
    if let (Version::Overlay(revision), Some(repository)) = (version, git.repository())
        && !git.arguments.has("--no-overlay")
        && repository.has_ref(&revision.lossy()) == Ok(true)
    {
        let in_revision = |path: &str| repository.has_ref(&format!("{}:{path}", revision.lossy())) != Ok(false);
        changes.retain(|change| change.path.to_str().is_none_or(in_revision));
    }
    report(git, git.root(), changes, effects);
    let by_setting = || git.is_set("submodule.recurse") == Some(true) && !git.arguments.has("--no-recurse-submodules");
    if git.arguments.has("--recurse-submodules") || by_setting() {
        submodules::put_back(git, paths, false, effects);
    }
}

/// For files that `revision` has and the index does not. Without force Git spares untracked ones, but not ignored ones.
pub(super) fn overwrite(git: &Git, revision: &Word, paths: &[Word], is_forced: bool, effects: &mut Effects) {
    let Some(repository) = git.repository().filter(|_| !git.call.context.unreached) else { return };
    let in_the_way = revision.known().and_then(|revision| repository.in_the_way_of(revision).ok()).unwrap_or_default();
    let loses = Loses { untracked: is_forced, ignored: true, ..Loses::default() };
    let mut lost = lost_among(in_the_way, git, paths, loses, effects);
    lost.retain(|change| !change.is_rebuildable());
    report(git, git.root(), lost, effects);
}

/// `paths` are absolute.
pub(super) fn show_to_path_rules(git: &Git, act: Act, paths: impl Iterator<Item = PathBuf>, effects: &mut Effects) {
    if git.call.scrutiny.path_rules && !git.call.context.unreached {
        paths.for_each(|path| effects.files().change_by_git(act, &path));
    }
}

/// Every tracked file is put back as a commit has it.
pub(super) fn everything(git: &Git, effects: &mut Effects) {
    put_back(git, &[], Version::Commit, effects);
}

/// Ending a rebase or skipping its commit is meant to drop the conflicts, but takes any other edit along.
pub(super) fn leave_rebase(git: &Git, effects: &mut Effects) {
    let is_under_way = git.repository().is_some_and(|repository| repository.current_branch() == Ok(None));
    if is_under_way {
        discard(git, &[], Loses { edited: true, ..Loses::default() }, effects);
    }
}

pub(super) fn reset(git: &Git, effects: &mut Effects) {
    let (arguments, is_hard) = (&git.arguments, git.arguments.has("--hard"));
    if is_hard {
        everything(git, effects);
    }
    if let Some(target) = arguments.operand(0).filter(|_| arguments.has("--hard --keep --merge")) {
        overwrite(git, target, &[], is_hard, effects);
        history::check_rewind(git, target, effects);
    }
}

pub(super) fn restore(git: &Git, effects: &mut Effects) {
    let (arguments, is_staged) = (&git.arguments, git.arguments.has("-S --staged"));
    if is_staged && !arguments.has("-W --worktree") {
        return;
    }
    put_back(git, &arguments.operands, if is_staged { Version::Commit } else { Version::Index }, effects);
    if let Some(source) = arguments.value("-s --source") {
        overwrite(git, source, &arguments.operands, true, effects);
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
        submodules::put_back(git, destination.map_or(sources, std::slice::from_ref), true, effects);
        if let Some(path) = destination.filter(|path| git.files(effects).kind(path) == Kind::File) {
            let untracked = Loses { untracked: true, ignored: true, ..Loses::default() };
            discard(git, std::slice::from_ref(path), untracked, effects);
        }
    }
    let Some((root, repository)) = git.call.scrutiny.path_rules.then(|| git.root().zip(git.repository())).flatten()
    else {
        return;
    };
    let (mut tracked, wanted) =
        (repository.tracked_files(Path::new("")).unwrap_or_default(), Pathspecs::new(sources, git, effects));
    tracked.retain(|path| wanted.cover(path, false));
    show_to_path_rules(git, Act::Remove, tracked.iter().map(|path| root.join(path)), effects);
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

//! The Git commands after which there is less to lose.

use hookgate_protocol::Kind;

use super::Git;
use super::discard::{Loses, at_risk, name_some, show_to_path_rules};
use super::pathspecs::Pathspecs;
use crate::effect::Act;
use crate::files::Excludes;
use crate::host::Skip;
use crate::programs::Effects;
use crate::word::Word;

pub(super) fn add(git: &Git, effects: &mut Effects) {
    let arguments = &git.arguments;
    // Forcing it past .gitignore is the first step to publishing it.
    if arguments.has("-f --force") {
        arguments.operands.iter().for_each(|path| git.files(effects).read_if_secret(path));
    }
    if !arguments.has("-n -u -p --dry-run --update --patch") {
        check_secrets(git, effects);
    }
    let adds_everything = match arguments.operand(0) {
        None => arguments.has("-A --all"),
        Some(first) => first == "." && git.root() == Some(&git.real_cwd(effects)),
    };
    git.planned(effects).all_staged |= adds_everything;
}

/// Asks before Git starts to track a secret.
fn check_secrets(git: &Git, effects: &mut Effects) {
    let (paths, files) = (&git.arguments.operands, git.files(effects));
    let is_plain_file = |path: &Word| !path.is_exact() || files.kind(path) == Kind::File && !files.is_secret(path);
    let is_forced = git.arguments.has("-f --force");
    let names_only_plain_files =
        paths.iter().all(is_plain_file) && (!paths.is_empty() || !git.arguments.has("-A --all"));
    let Some(root) = git.root().filter(|_| !names_only_plain_files) else { return };
    let new = at_risk(git, paths, Loses { untracked: true, ignored: is_forced, ..Loses::default() }, effects);
    let (host, skip, mut added) = (effects.host(), Skip { hidden: false, ignored: !is_forced }, Vec::new());
    for change in new.into_iter().filter(|change| !change.is_rebuildable()) {
        if change.is_directory {
            let inside = host.search(&root.join(&change.path), skip).flatten().take_while(|_| effects.visit());
            added.extend(inside.filter(|(_, kind)| *kind == Kind::File).map(|(path, _)| change.path.join(path)));
        } else {
            added.push(change.path);
        }
    }
    let (wanted, files) = (Pathspecs::new(paths, git, effects), effects.files().at(&Word::from_os(root)));
    // An earlier step may just have put it among the ignored files.
    let newly_ignored = files.stored(&".gitignore".into()).map(Word::lines).unwrap_or_default();
    let newly_ignored = Excludes::new(&newly_ignored);
    added.retain(|path| wanted.cover(path, false) && !newly_ignored.cover(&Word::from_os(path), false));
    added.retain(|path| files.is_secret(&Word::from_os(path)));
    if !added.is_empty() {
        let reason = format!("git would start to track a secret: {}; put it in .gitignore", name_some(&added));
        effects.concern("git.add-secret", reason);
    }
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

/// What is stashed is not lost, but it leaves the worktree as it would by `git clean`.
fn show_stashed_to_path_rules(git: &Git, effects: &mut Effects) {
    let arguments = &git.arguments;
    let stashes =
        arguments.operands.is_empty() || arguments.starts_with("push save") || arguments.before_dashes.is_some();
    let takes_untracked = stashes && arguments.has("-u -a --include-untracked --all");
    let Some(root) = git.root().filter(|_| takes_untracked && git.call.scrutiny.path_rules) else { return };
    let paths =
        if arguments.starts_with("save") { &[] } else { arguments.operands_from(arguments.starts_with("push").into()) };
    let loses = Loses { untracked: true, ignored: arguments.has("-a --all"), ..Loses::default() };
    let taken = at_risk(git, paths, loses, effects);
    show_to_path_rules(git, Act::Remove, taken.iter().map(|change| root.join(&change.path)), effects);
}

pub(super) fn stash(git: &Git, effects: &mut Effects) {
    show_stashed_to_path_rules(git, effects);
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

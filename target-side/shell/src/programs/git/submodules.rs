//! Work inside submodules, which the repository around them does not show.

use std::path::{Path, PathBuf};

use hookgate_protocol::Kind;
use hookgate_protocol::text::{count, show_path};

use super::pathspecs::Pathspecs;
use super::{Git, REPOSITORY_WORK, discard};
use crate::host::Follow;
use crate::programs::Effects;
use crate::programs::effects::Launch;
use crate::risks::Discard;
use crate::word::Word;

/// A submodule that is checked out.
struct Submodule {
    root: PathBuf,
    /// The one that the repository around it has for it.
    commit: Option<String>,
}

fn submodules_of(outer: &Path, effects: &mut Effects) -> Vec<Submodule> {
    let exists =
        |path: PathBuf, effects: &mut Effects| effects.files().kind_on_disk(&path, Follow::Last) != Kind::Missing;
    if !exists(outer.join(".gitmodules"), effects) || !effects.spend(REPOSITORY_WORK) {
        return Vec::new();
    }
    let listed = effects.host().repository(outer).submodules().unwrap_or_default().into_iter();
    let listed = listed.map(|(path, commit)| Submodule { root: outer.join(path), commit });
    listed.filter(|submodule| exists(submodule.root.join(".git"), effects)).collect()
}

/// Those at `paths`, and with `is_recursive` all inside them.
fn covered(git: &Git, paths: &[Word], is_recursive: bool, effects: &mut Effects) -> Vec<Submodule> {
    let Some(root) = git.root().filter(|_| !git.call.context.unreached) else { return Vec::new() };
    let (wanted, mut found) = (Pathspecs::new(paths, git, effects), Vec::new());
    let mut pending = submodules_of(root, effects);
    pending.retain(|submodule| submodule.root.strip_prefix(root).is_ok_and(|path| wanted.cover(path, false)));
    while let Some(submodule) = pending.pop() {
        if is_recursive {
            pending.extend(submodules_of(&submodule.root, effects));
        }
        found.push(submodule);
    }
    found
}

fn discard_in(git: &Git, submodule: &Submodule, takes_untracked: bool, effects: &mut Effects) {
    let mut changes = effects.host().repository(&submodule.root).changes(false).unwrap_or_default();
    changes.retain(|change| takes_untracked || !change.untracked);
    discard::report(git, Some(&submodule.root), changes, effects);
}

/// The submodules at `paths` are put back as their commits have them, or with `removes` emptied.
pub(super) fn put_back(git: &Git, paths: &[Word], removes: bool, effects: &mut Effects) {
    for submodule in covered(git, paths, true, effects) {
        discard_in(git, &submodule, removes, effects);
    }
}

pub(super) fn submodule(git: &Git, effects: &mut Effects) {
    let (arguments, is_recursive) = (&git.arguments, git.arguments.has("--recursive"));
    if arguments.starts_with("foreach") {
        let command =
            Word::joined(git.words.iter().skip_while(|word| *word == "foreach" || word.starts_with('-')), " ");
        let mut roots: Vec<Word> =
            covered(git, &[], is_recursive, effects).iter().map(|it| Word::from_os(&it.root)).collect();
        // An earlier step may be about to make them.
        roots.extend(roots.is_empty().then(Word::somewhere));
        for root in roots {
            effects.start_shell(command.clone(), &Launch { directory: Some(root), ..Launch::default() });
        }
    } else if arguments.starts_with("update") {
        for submodule in covered(git, arguments.operands_from(1), is_recursive, effects) {
            if arguments.has("-f --force") {
                discard_in(git, &submodule, false, effects);
            }
            if !arguments.has("--merge --rebase") {
                check_commits(&submodule, effects);
            }
        }
    }
}

/// A submodule's HEAD is usually detached, so an update leaves behind what was committed there.
fn check_commits(Submodule { root, commit }: &Submodule, effects: &mut Effects) {
    let repository = effects.host().repository(root);
    let is_detached = repository.current_branch() == Ok(None);
    let target = commit.as_deref().filter(|commit| is_detached && repository.has_ref(commit) == Ok(true));
    if let Some(lost @ 1..) = target.and_then(|target| repository.commits_lost_by_reset(None, Some(target)).ok()) {
        let reason = format!("git would abandon {} in {} that no branch has", count(lost, "commit"), show_path(root));
        effects.discard("git.discard", reason, root, Discard::Commits { branch: None, target: commit.clone() });
    }
}

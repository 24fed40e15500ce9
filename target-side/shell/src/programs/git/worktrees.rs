//! `git worktree`.

use std::path::PathBuf;

use hookgate_protocol::Kind;
use hookgate_protocol::text::show_path;

use super::{Git, history};
use crate::analysis::Made;
use crate::effect::Act;
use crate::host::Follow;
use crate::programs::Effects;
use crate::run::Concern;
use crate::word::Word;

pub(super) fn worktree(git: &Git, effects: &mut Effects) {
    let arguments = &git.arguments;
    let Some(name) = arguments.operand(1) else { return };
    if arguments.starts_with("add") {
        let mut files = git.files(effects);
        files.touch(Act::Create, name);
        files.plan_directory(name);
        files.plan(&name.join(&".git".into()), Made::File(Word::default()));
        if let Some(branch) = arguments.value("-B") {
            history::check_move(git, branch, &arguments.operand_or(2, "HEAD"), effects);
        }
    } else if arguments.starts_with("remove") {
        named(git, name, effects).into_iter().for_each(|root| remove(git, root, effects));
    }
}

/// Git takes the end of a worktree's path, if only one has it, and else a path.
fn named(git: &Git, name: &Word, effects: &mut Effects) -> Option<PathBuf> {
    let mut ending = git.repository().and_then(|repository| repository.linked_worktrees().ok()).unwrap_or_default();
    ending.retain(|root| root.ends_with(name.to_path()));
    let files = git.files(effects);
    let root = if ending.len() == 1 { ending.pop()? } else { files.real_path(&files.absolute(name).to_path()) };
    (files.kind_on_disk(&root.join(".git"), Follow::Last) == Kind::File).then_some(root)
}

fn remove(git: &Git, root: PathBuf, effects: &mut Effects) {
    let (repository, shown) = (effects.host().repository(&root), show_path(&root));
    effects.changes_unforeseen_in(&Word::from_os(&root));
    if git.arguments.has("-f --force") && repository.changes(false) != Ok(Vec::new()) {
        let reason = format!("git would remove the worktree {shown} with its uncommitted work");
        effects.run().concerns.push(Concern { in_linked_worktree: true, ..Concern::new("git.discard", reason) });
    }
    if repository.current_branch() == Ok(None) && repository.commits_lost_by_reset(None, None) != Ok(0) {
        effects
            .concern("git.discard", format!("git would remove the worktree {shown} with commits that no branch has"));
    }
}

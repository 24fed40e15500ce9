//! `git clean`.

use std::path::PathBuf;

use hookgate_protocol::Kind;
use hookgate_protocol::text::{count, show_path};

use super::Git;
use super::discard::{Loses, at_risk, name_some, show_to_path_rules};
use crate::effect::Act;
use crate::files::Excludes;
use crate::host::{Change, Follow};
use crate::programs::Effects;
use crate::risks::Discard;
use crate::word::Word;

pub(super) fn clean(git: &Git, effects: &mut Effects) {
    let arguments = &git.arguments;
    if !arguments.has("-f -i --force --interactive") && git.is_set("clean.requireForce") != Some(false) {
        return;
    }
    let only_ignored = arguments.has("-X");
    let loses = Loses { untracked: !only_ignored, ignored: arguments.has("-x -X"), ..Loses::default() };
    let (here, names_paths) = ([Word::from(".")], !arguments.operands.is_empty());
    let mut changes = at_risk(git, if names_paths { &arguments.operands } else { &here }, loses, effects);
    let (Some(root), files) = (git.root(), effects.files()) else { return };
    let holds = |change: &Change, name| {
        change.is_directory && files.kind_on_disk(&root.join(&change.path).join(name), Follow::Last) != Kind::Missing
    };
    let kept = Excludes::new(arguments.values("-e --exclude").filter(|_| !only_ignored));
    let takes_directories = names_paths || arguments.has("-d");
    let takes_repositories = arguments.options.iter().filter(|given| given.is("-f --force")).count() > 1;
    changes.retain(|change| {
        (takes_directories || !change.is_directory)
            && !kept.cover(&Word::from_os(&change.path), change.is_directory)
            && (takes_repositories || !holds(change, ".git"))
    });
    let is_lost =
        |change: &&Change| holds(change, ".env") || !change.is_rebuildable() && !holds(change, "CACHEDIR.TAG");
    let lost: Vec<PathBuf> = changes.iter().filter(is_lost).map(|change| change.path.clone()).collect();
    if !lost.is_empty() {
        let (what, names) = (count(lost.len(), "untracked path"), name_some(&lost));
        let reason = format!("git would remove {what} in {}: {names}", show_path(root));
        effects.discard("git.clean", reason, root, Discard::Paths(lost));
    }
    show_to_path_rules(git, Act::Remove, changes.iter().map(|change| root.join(&change.path)), effects);
}

//! `git push`: whether it forces or deletes, and which branches it would reach.

use super::Git;
use crate::programs::Effects;
use crate::word::{Unknown, Word};

pub(super) fn push(git: &Git, effects: &mut Effects) {
    let arguments = &git.arguments;
    if arguments.has("-n --dry-run") {
        return;
    }
    let current = git.current_branch(effects);
    let mut refspecs = arguments.operands_from(if arguments.has("--repo") { 0 } else { 1 }).to_vec();
    if arguments.has("--all --branches --mirror") {
        refspecs.push("*".into());
    } else if refspecs.is_empty() && !arguments.has("--tags") {
        refspecs = default_refspecs(git, current.as_ref());
    }
    if arguments.has("-f --force --mirror") || refspecs.iter().any(|refspec| refspec.starts_with('+')) {
        let reason =
            "a forced push can overwrite commits on the remote; use --force-with-lease on a branch of your own";
        effects.concern("git.push-force", reason);
    }
    if arguments.has("-d --delete --prune") || refspecs.iter().any(|refspec| refspec.starts_with(':') && refspec != ":")
    {
        let names = Word::joined(&refspecs, " ").without(':').shown();
        effects.concern("git.push-delete", format!("the push would delete {names} from the remote"));
    }
    let branches: Vec<Word> =
        refspecs.iter().flat_map(|refspec| branches_reached(git, refspec, current.as_ref())).collect();
    if branches.iter().any(Word::starts_unknown) {
        effects.concern("git.unknown-state", "which branch the push would reach cannot be known; name it");
    }
    git.planned(effects).kept_branches.extend_from_slice(&branches);
    effects.run().pushes = branches;
}

fn branches_reached(git: &Git, refspec: &Word, current: Option<&Word>) -> Vec<Word> {
    let refspec = refspec.trim_start('+');
    let reference = refspec.split_once(':').map_or(refspec, |(_, destination)| destination);
    let branch =
        reference.strip_prefix("refs/heads/").or_else(|| reference.strip_prefix("heads/")).unwrap_or(reference);
    if branch.is_one_of("HEAD @") {
        // A new repository's branch has whatever name Git or the remote gives it.
        current.cloned().or_else(|| git.root().is_none().then(|| Unknown::Any.into())).into_iter().collect()
    } else if branch.is_empty() || branch == "*" {
        let all = git.repository().and_then(|repository| repository.branches().ok());
        all.map_or_else(|| vec![Unknown::Any.into()], |names| names.into_iter().map(Word::from).collect())
    } else {
        vec![branch]
    }
}

/// What a push that names no branch sends.
fn default_refspecs(git: &Git, current: Option<&Word>) -> Vec<Word> {
    let setting = |key: &str| git.config(key).pop();
    let of_branch = |key: &str| setting(&format!("branch.{}.{key}", current?.lossy()));
    let configured_remote =
        || of_branch("pushRemote").or_else(|| setting("remote.pushDefault")).or_else(|| of_branch("remote"));
    let remote = git.arguments.operand(0).cloned().or_else(configured_remote).unwrap_or_else(|| "origin".into());
    let remote = remote.lossy();
    if setting(&format!("remote.{remote}.mirror")).is_some_and(|value| value == "true") {
        return vec!["+*".into()];
    }
    let configured = git.config(&format!("remote.{remote}.push"));
    match setting("push.default").as_ref().and_then(Word::known) {
        _ if !configured.is_empty() => configured,
        Some("matching") => vec![":".into()],
        Some("upstream" | "tracking") => vec![of_branch("merge").unwrap_or_else(|| "HEAD".into())],
        _ => vec!["HEAD".into()],
    }
}

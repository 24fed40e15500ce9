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
    let (remote, deletes) = (remote_of(git, current.as_ref()), arguments.has("-d --delete"));
    if !deletes {
        refspecs = refspecs.into_iter().map(|refspec| as_configured(git, &remote, refspec, current.as_ref())).collect();
    }
    if arguments.has("--all --branches --mirror") {
        refspecs.push("*".into());
    } else if refspecs.is_empty() && !arguments.has("--tags") {
        refspecs = default_refspecs(git, &remote, current.as_ref());
    }
    if arguments.has("-f --force --mirror") || refspecs.iter().any(|refspec| refspec.starts_with('+')) {
        let is_typed = git.words.iter().any(|word| word.starts_with('+')) || arguments.has("-f --force --mirror");
        let reason = match is_typed {
            true => "a forced push can overwrite commits on the remote; use --force-with-lease on a branch of your own",
            false => "the remote's `mirror` or `push` setting forces this push, which can overwrite commits there",
        };
        effects.concern("git.push-force", reason);
    }
    let deleted =
        |refspec: &Word| refspec.strip_prefix(':').or(deletes.then(|| refspec.clone())).filter(|it| !it.is_empty());
    let deleted: Vec<Word> = refspecs.iter().filter_map(deleted).collect();
    if arguments.has("--prune") || !are_merged(git, &remote, &deleted, effects) {
        let names = Word::joined(&refspecs, " ").without(':').shown();
        effects.concern("git.push-delete", format!("the push would delete {names} from the remote"));
    }
    let branches: Vec<Word> =
        refspecs.iter().flat_map(|refspec| branches_reached(git, refspec, current.as_ref())).collect();
    if branches.iter().any(Word::starts_unknown) {
        effects.concern("git.unknown-state", "which branch the push would reach cannot be known; name it");
    }
    git.planned(effects).kept_branches.extend(branches.iter().filter(|branch| !deleted.contains(branch)).cloned());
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

/// Whether other branches have all the work of these branches of the remote, as they were last fetched.
fn are_merged(git: &Git, remote: &str, branches: &[Word], effects: &mut Effects) -> bool {
    let names = || branches.iter().map(|branch| branch.trim_start("refs/heads/").lossy().into_owned());
    let tracking: Vec<String> = names().map(|name| format!("refs/remotes/{remote}/{name}")).collect();
    // A local branch of the same name is usually the next to go.
    let planned = git.planned(effects);
    planned.deleted_refs.extend(tracking.clone());
    let going: Vec<String> =
        names().map(|name| format!("refs/heads/{name}")).chain(planned.deleted_refs.clone()).collect();
    tracking.iter().all(|reference| {
        !planned.fetched
            && git
                .repository()
                .is_some_and(|it| it.has_ref(reference) == Ok(true) && it.is_unmerged(reference, &going) == Ok(false))
    })
}

fn of_branch(git: &Git, branch: Option<&Word>, key: &str) -> Option<Word> {
    git.config(&format!("branch.{}.{key}", branch?.lossy())).pop()
}

fn remote_of(git: &Git, current: Option<&Word>) -> String {
    let stated = git.arguments.value("--repo").or(git.arguments.operand(0)).cloned();
    let remote = (stated.or_else(|| of_branch(git, current, "pushRemote")))
        .or_else(|| git.config("remote.pushDefault").pop())
        .or_else(|| of_branch(git, current, "remote"));
    remote.unwrap_or_else(|| "origin".into()).lossy().into()
}

/// A branch that is named without a destination goes where the remote's refspecs or `push.default` send it.
fn as_configured(git: &Git, remote: &str, refspec: Word, current: Option<&Word>) -> Word {
    let name = if refspec.is_one_of("HEAD @") { current.cloned() } else { Some(refspec.trim_start("refs/heads/")) };
    let Some(name) = name.filter(|name| name.is_exact() && !name.contains(':') && !name.starts_with('+')) else {
        return refspec;
    };
    let full = Word::from("refs/heads/") + &name;
    let mapped = git.config(&format!("remote.{remote}.push")).into_iter().find_map(|configured| {
        let (from, to) = configured.trim_start('+').split_once(':')?;
        let to = match from.split_once('*') {
            Some((start, end)) => to.replace('*', &full.strip_word(&start)?.strip_suffix(end.known()?)?),
            None => (from == full).then_some(to)?,
        };
        Some(Word::from(if configured.starts_with('+') { "+" } else { "" }) + &name + ":" + &to)
    });
    let follows_upstream = || git.config("push.default").pop().is_some_and(|it| it.is_one_of("upstream tracking"));
    let upstream = || follows_upstream().then(|| of_branch(git, Some(&name), "merge")).flatten();
    mapped.or_else(|| Some(name.clone() + ":" + &upstream()?)).unwrap_or(refspec)
}

/// What a push that names no branch sends.
fn default_refspecs(git: &Git, remote: &str, current: Option<&Word>) -> Vec<Word> {
    if git.is_set(&format!("remote.{remote}.mirror")) == Some(true) {
        return vec!["+*".into()];
    }
    let configured = git.config(&format!("remote.{remote}.push"));
    match git.config("push.default").pop().as_ref().and_then(Word::known) {
        _ if !configured.is_empty() => configured,
        Some("matching") => vec![":".into()],
        Some("upstream" | "tracking") => vec![of_branch(git, current, "merge").unwrap_or_else(|| "HEAD".into())],
        _ => vec!["HEAD".into()],
    }
}

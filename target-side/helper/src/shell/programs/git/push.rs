//! `git push`: whether it forces or deletes, and which branches it would reach.

use super::{Git, Location};
use crate::shell::analysis::Analysis;
use crate::shell::programs::Call;
use crate::shell::text::{UNKNOWN, display, is_unknown_char};

fn branch_name(reference: &str) -> &str {
    reference.strip_prefix("refs/heads/").or_else(|| reference.strip_prefix("heads/")).unwrap_or(reference)
}

impl Analysis<'_> {
    pub(super) fn git_push(&mut self, git: &Git, call: &mut Call) {
        let arguments = &git.arguments;
        if arguments.has("-n --dry-run") {
            return;
        }
        let current = self.current_branch(git);
        let mut refspecs = arguments.operands_from(usize::from(!arguments.has("--repo"))).to_vec();
        if arguments.has("--all --branches --mirror") {
            refspecs.push("*".into());
        } else if refspecs.is_empty() && !arguments.has("--tags") {
            refspecs = default_refspecs(git, current.as_deref());
        }
        if arguments.has("-f --force --mirror") || refspecs.iter().any(|refspec| refspec.starts_with('+')) {
            call.concern(
                "git.push-force",
                "a forced push can overwrite commits on the remote; use --force-with-lease on a branch of your own",
            );
        }
        if arguments.has("-d --delete --prune")
            || refspecs.iter().any(|refspec| refspec.len() > 1 && refspec.starts_with(':'))
        {
            call.concern(
                "git.push-delete",
                format!("the push would delete {} from the remote", display(&refspecs.join(" ").replace(':', ""))),
            );
        }
        // A new repository's branch has whatever name Git or the remote gives it.
        let unknown = (!matches!(git.location, Location::Worktree(_))).then(|| UNKNOWN.to_string());
        for refspec in &refspecs {
            let refspec = refspec.trim_start_matches('+');
            match branch_name(refspec.split_once(':').map_or(refspec, |(_, destination)| destination)) {
                "HEAD" | "@" => call.run.pushes.extend(current.clone().or(unknown.clone())),
                "" | "*" => call.run.pushes.extend(
                    git.state().and_then(|state| state.branches().ok()).unwrap_or_else(|| vec![UNKNOWN.into()]),
                ),
                branch => call.run.pushes.push(branch.into()),
            }
        }
        if call.run.pushes.iter().any(|branch| branch.starts_with(is_unknown_char)) {
            call.concern("git.unknown-state", "which branch the push would reach cannot be known; name it");
        }
        self.planned_git(git).kept_branches.extend(call.run.pushes.iter().cloned());
    }
}

/// What a push that names no branch sends.
fn default_refspecs(git: &Git, current: Option<&str>) -> Vec<String> {
    let setting = |key: &str| git.config(key).pop();
    let of_branch = |key: &str| setting(&format!("branch.{}.{key}", current?));
    let remote =
        git.arguments.operand(0).map(String::from).or_else(|| {
            of_branch("pushRemote").or_else(|| setting("remote.pushDefault")).or_else(|| of_branch("remote"))
        });
    let remote = remote.unwrap_or_else(|| "origin".into());
    if setting(&format!("remote.{remote}.mirror")).as_deref() == Some("true") {
        return vec!["+*".into()];
    }
    let configured = git.config(&format!("remote.{remote}.push"));
    match setting("push.default").as_deref() {
        _ if !configured.is_empty() => configured,
        Some("matching") => vec![":".into()],
        Some("upstream" | "tracking") => vec![of_branch("merge").unwrap_or_else(|| "HEAD".into())],
        _ => vec!["HEAD".into()],
    }
}

//! Git, judged by the state of the repository that it would run in.

mod checkout;
mod clean;
mod discard;
mod history;
mod invocation;
mod options;
mod pathspecs;
mod push;
mod queries;
mod saving;
mod submodules;
mod worktrees;

use super::effects::Launch;
use super::{Call, Effects};
use crate::effect::Act;
use crate::risks::Discard;
use crate::state::Status;
use crate::word::{Word, listed};
use invocation::Git;

/// Opening a repository and reading its state is worth this much text.
const REPOSITORY_WORK: usize = 16 << 10;
/// Settings that cannot make Git run another program.
const HARMLESS_SETTINGS: [&str; 4] = ["color.", "user.", "advice.", "core.quotepath"];
/// Subcommands that lose nothing, and so need not be looked up as aliases.
const HARMLESS: &str = "pull cherry-pick revert apply am remote gc bisect lfs";
const CHANGES_REMOTE: &str = "git would change where this repository's work is sent";

pub(super) fn git(call: &Call, effects: &mut Effects) {
    let Some(subcommand) = call.arguments.operand(0) else {
        effects.run().look_only |= !call.scrutiny.strict;
        return;
    };
    let git = Git::new(call, effects);
    let is_harmless = |(key, _): &(Word, Word)| HARMLESS_SETTINGS.into_iter().any(|start| key.starts_with(start));
    if !git.settings.iter().all(is_harmless) || call.arguments.has("--exec-path --config-env --git-dir") {
        effects.run().hijacked_by = Some("changing Git's configuration".into());
    }
    if subcommand.is_unknown() {
        effects.doubt("shell.unknown-program", "what git would do cannot be known before it runs; spell it out");
    } else if queries::only_looks(&git) {
        queries::query(&git, effects);
    } else if effects.spend(REPOSITORY_WORK) && !asks_for_help(&git) {
        change(&git, effects);
        let rarely_fails = listed("clone init checkout switch worktree", &git.subcommand);
        effects.exits_with(if rarely_fails { Status::Expected } else { Status::Unknown });
    }
}

/// An alias, or a subcommand that runs a command, may pass `-h` on to something else.
fn asks_for_help(git: &Git) -> bool {
    let knows_short =
        listed("reset checkout switch restore clean rm mv branch tag push stash worktree", &git.subcommand);
    git.words.first().is_some_and(|first| first == "--help") || knows_short && git.arguments.has("-h --help")
}

fn change(git: &Git, effects: &mut Effects) {
    let arguments = &git.arguments;
    if listed("fetch pull", &git.subcommand) {
        git.planned(effects).fetched = true;
    }
    match git.subcommand.as_str() {
        "push" => push::push(git, effects),
        "reset" => discard::reset(git, effects),
        "checkout" | "switch" => checkout::checkout(git, effects),
        "restore" => discard::restore(git, effects),
        "clean" => clean::clean(git, effects),
        "rm" | "mv" => discard::remove(git, effects),
        "checkout-index" | "read-tree" if arguments.has("-f --force --reset") => discard::everything(git, effects),
        "branch" => history::branch(git, effects),
        "worktree" => worktrees::worktree(git, effects),
        "remote" if arguments.starts_with("add remove rm rename set-url") => {
            effects.concern("git.remote", CHANGES_REMOTE)
        }
        "config" => configure(git, effects),
        "stash" if arguments.starts_with("drop clear") => {
            git.discards("git.stash-drop", "git would drop stashed work".into(), Some(Discard::Stashes), effects);
        }
        "add" => saving::add(git, effects),
        "commit" => saving::commit(git, effects),
        "stash" => saving::stash(git, effects),
        "merge" => git.planned(effects).kept_branches.extend_from_slice(&arguments.operands),
        "tag" => history::tag(git, effects),
        "init" => create(git, &arguments.operand_or(0, "."), effects),
        "clone" => {
            let from_url = || arguments.operand_or(0, "").base_name().trim_end(".git");
            create(git, &arguments.operand(1).cloned().unwrap_or_else(from_url), effects);
        }
        "submodule" => submodules::submodule(git, effects),
        "update-ref" => history::update_ref(git, effects),
        "fetch" => history::fetch(git, effects),
        "rebase" if arguments.has("--abort --skip") => discard::leave_rebase(git, effects),
        "subtree" if arguments.starts_with("push") => effects.run().pushes.extend(arguments.operands.last().cloned()),
        "bisect" if arguments.starts_with("run") => {
            effects.start(git.words.get(1..).unwrap_or_default(), &git.launch())
        }
        "rebase" => {
            arguments.values("-x --exec").for_each(|command| effects.start_shell(command.clone(), &git.launch()))
        }
        "archive" => arguments.values("-o --output").for_each(|path| git.files(effects).touch(Act::Write, path)),
        known if listed(HARMLESS, known) => {}
        _ => alias(git, effects),
    }
}

fn configure(git: &Git, effects: &mut Effects) {
    let arguments = &git.arguments;
    if let Some(key) = arguments.operands.iter().find(|word| word.contains('.')).map(|key| key.lossy().to_lowercase()) {
        let changes_url = key.ends_with("url") || arguments.has("--remove-section");
        if key.starts_with("remote.") && changes_url || key.starts_with("url.") {
            effects.concern("git.remote", CHANGES_REMOTE);
        }
    }
    arguments.values("-f --file").for_each(|path| git.files(effects).touch(Act::Edit, path));
}

fn create(git: &Git, directory: &Word, effects: &mut Effects) {
    let mut files = git.files(effects);
    let path = files.absolute(directory);
    files.touch(Act::Create, &path);
    files.plan_directory(&path.join(&".git".into()));
}

fn alias(git: &Git, effects: &mut Effects) {
    let Some(alias) = git.config(&format!("alias.{}", git.subcommand)).pop() else { return };
    // An alias for a shell command runs at the root of the worktree.
    let (text, launch) = match (alias.strip_prefix('!'), git.root()) {
        (Some(text), Some(root)) => (text, Launch { directory: Some(Word::from_os(root)), ..Launch::default() }),
        (Some(text), None) => (text, git.launch()),
        (None, _) => (Word::from("git ") + &alias, git.launch()),
    };
    let shell = ["sh".into(), "-c".into(), text + " \"$@\"", git.subcommand.as_str().into()];
    effects.start(&[&shell, git.words].concat(), &launch);
}

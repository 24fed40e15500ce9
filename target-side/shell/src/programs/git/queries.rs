//! The Git commands that only look, and what some of them print.

use std::path::PathBuf;

use hookgate_protocol::Kind;

use super::pathspecs::Pathspecs;
use super::{Git, REPOSITORY_WORK};
use crate::effect::Act;
use crate::files::Excludes;
use crate::host::Follow;
use crate::programs::Effects;
use crate::state::Status;
use crate::word::{Unknown, Word, listed};

const LOOKS: &str = "status log diff show blame annotate shortlog describe grep ls-files ls-tree ls-remote rev-parse rev-list cat-file \
    show-ref show-branch for-each-ref merge-base name-rev count-objects check-ignore check-attr diff-tree diff-files diff-index \
    whatchanged cherry range-diff version var verify-commit verify-tag help check-ref-format check-mailmap patch-id verify-pack";
/// Git's own subcommands that change something, unless they are asked for help.
const COMMON: &str = "add am apply bisect branch checkout cherry-pick clean clone commit config fetch gc init merge mv pull push \
    rebase remote reset restore revert rm stash submodule switch tag worktree";
const RUNS_PROGRAMS: &str = "-O --open-files-in-pager --ext-diff --upload-pack --exec";
const CHANGES_REFS: &str =
    "-d -D -m -M -c -C -f -u --delete --move --copy --force --set-upstream-to --unset-upstream --edit-description";
const CHANGES_CONFIG: &str = "-e --edit --unset --unset-all --remove-section --rename-section";

pub(super) fn only_looks(git: &Git) -> bool {
    let (arguments, operands) = (&git.arguments, git.arguments.operands.len());
    match git.subcommand.as_str() {
        known if listed(COMMON, known) && matches!(git.words, [only] if only.is_one_of("-h --help")) => true,
        "branch" | "tag" => !arguments.has(CHANGES_REFS) && (operands == 0 || arguments.has("-l --list")),
        "lfs" => arguments.starts_with("ls-files status env version"),
        "bisect" => arguments.starts_with("log"),
        "sparse-checkout" => arguments.starts_with("list"),
        "fsck" => !arguments.options.iter().any(|given| given.name.starts_with("--l")),
        "hash-object" => !arguments.has("-w"),
        "apply" => {
            arguments.has("--check --stat --numstat --summary")
                && arguments.has_only("--check --stat --numstat --summary --cached --reverse -R -v -p -0 -1 -2")
        }
        "remote" => operands == 0 || arguments.starts_with("show get-url"),
        "stash" | "worktree" | "notes" => arguments.starts_with("list show"),
        "reflog" => !arguments.starts_with("expire delete drop"),
        "submodule" => operands == 0 || arguments.starts_with("status"),
        "symbolic-ref" => operands == 1 && !arguments.has("-d --delete"),
        "clean" => arguments.has("-n --dry-run"),
        "config" => {
            let gets = operands < 2 || arguments.has("--get --get-all --get-regexp") || arguments.starts_with("get");
            gets && !arguments.has(CHANGES_CONFIG) && !arguments.starts_with("edit")
        }
        other => listed(LOOKS, other),
    }
}

/// Follows a command that only looks.
pub(super) fn query(git: &Git, effects: &mut Effects) {
    let (call, arguments) = (git.call, &git.arguments);
    let may_hide_option = call.scrutiny.strict && call.has_unknown_word();
    let runs_program = arguments.has(RUNS_PROGRAMS) || git.subcommand == "ls-remote" && arguments.has("-u");
    effects.run().look_only = call.is_installed() && !may_hide_option && !runs_program;
    let mut files = git.files(effects);
    arguments.values("--output").for_each(|path| files.touch(Act::Write, path));
    files_shown(git).iter().for_each(|path| files.touch(Act::Read, path));
    match call.output_is_used.then(|| output(git, effects)).flatten() {
        Some(text) => {
            effects.print(&text);
            effects.exits_with(Status::Succeeded);
        }
        None => effects.exits_with(Status::Unknown),
    }
}

/// The files that it is told by name to show the content of.
fn files_shown(git: &Git) -> Vec<Word> {
    let arguments = &git.arguments;
    match git.subcommand.as_str() {
        "show" | "diff" | "blame" | "cat-file" if !arguments.has("--stat --name-only --name-status --quiet") => {
            let takes_files = arguments.has("--no-index") || git.subcommand == "blame";
            let path_in = |word: &Word| match word.split_once(':') {
                Some((_revision, path)) => Some(path),
                None => takes_files.then(|| word.clone()),
            };
            arguments.operands.iter().filter_map(path_in).collect()
        }
        "grep" if arguments.has("--no-index --no-exclude-standard") => arguments.operands_from(1).to_vec(),
        _ => Vec::new(),
    }
}

/// `None` where it cannot be worked out.
fn output(git: &Git, effects: &mut Effects) -> Option<Word> {
    let (arguments, of_head) = (&git.arguments, git.arguments.starts_with("HEAD"));
    effects.spend(REPOSITORY_WORK).then_some(())?;
    let line = match git.subcommand.as_str() {
        "rev-parse" if arguments.has("--show-toplevel") => Word::from_os(git.root()?),
        "rev-parse" if of_head && arguments.has("--abbrev-ref") => git.current_branch(effects)?,
        "symbolic-ref" if of_head && arguments.has("--short") => git.current_branch(effects)?,
        "branch" if arguments.has("--show-current") => git.current_branch(effects)?,
        "rev-parse" if of_head && arguments.has_only("--short --verify") => Unknown::Name.into(),
        "ls-files" => return ls_files(git, effects),
        _ => return None,
    };
    Some(line + "\n")
}

fn ls_files(git: &Git, effects: &mut Effects) -> Option<Word> {
    let (arguments, cwd) = (&git.arguments, git.real_cwd(effects));
    let below = cwd.strip_prefix(git.root()?).ok()?;
    let paths = if arguments.has("-o --others") && arguments.has_only("-o -i -z --others --ignored --exclude-standard")
    {
        untracked_files(git, effects)?
    } else if arguments.has_only("-z -c -m --cached --modified") {
        git.repository()?.tracked_files(below).ok()?
    } else {
        return None;
    };
    let wanted = Pathspecs::new(&arguments.operands, git, effects);
    let (mut text, separator) = (Word::default(), if arguments.has("-z") { "\0" } else { "\n" });
    for path in paths.iter().filter(|path| wanted.cover(path, false)) {
        effects.visit().then_some(())?;
        if let Ok(relative) = path.strip_prefix(below) {
            text = text + &Word::from_os(relative) + separator;
        }
    }
    effects.lists_whole_tree(arguments.operands.is_empty());
    Some(text)
}

fn untracked_files(git: &Git, effects: &mut Effects) -> Option<Vec<PathBuf>> {
    let (only_ignored, root) = (git.arguments.has("-i --ignored"), git.root()?);
    let changes = git.repository()?.changes(only_ignored || !git.arguments.has("--exclude-standard")).ok()?;
    let (mut paths, mut files) = (Vec::new(), effects.files());
    for change in changes.into_iter().filter(|change| change.ignored || change.untracked && !only_ignored) {
        if change.is_directory {
            let inside =
                files.paths_below(&Word::from_os(root.join(&change.path)), &Excludes::new([&".git".into()]))?;
            let inside = inside.iter().map(|path| change.path.join(path.to_path()));
            paths.extend(inside.filter(|path| files.kind_on_disk(&root.join(path), Follow::Last) != Kind::Directory));
        } else {
            paths.push(change.path);
        }
    }
    Some(paths)
}

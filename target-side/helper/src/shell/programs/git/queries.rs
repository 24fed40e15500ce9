//! The Git commands that only look, and what some of them print.

use std::path::PathBuf;

use super::Git;
use crate::facts::{Act, Project, resolve_or_normalize};
use crate::shell::analysis::Analysis;
use crate::shell::delivery::Excludes;
use crate::shell::programs::Call;
use crate::shell::rules::is_installed;
use crate::shell::text::{NAME, from_os, is_unknown, listed, to_path};
use crate::shell::world::{Status, World};

const LOOKS: &str = "status log diff show blame annotate shortlog describe grep ls-files ls-tree ls-remote rev-parse rev-list cat-file \
    show-ref show-branch for-each-ref merge-base name-rev count-objects check-ignore check-attr diff-tree diff-files diff-index \
    whatchanged cherry range-diff version var verify-commit verify-tag";
const RUNS_PROGRAMS: &str = "-O --open-files-in-pager --ext-diff --upload-pack --exec";

pub(super) fn only_looks(git: &Git) -> bool {
    let (arguments, first) = (&git.arguments, git.arguments.operand(0));
    let is_one_of = |names| first.is_some_and(|first| listed(names, first));
    match git.subcommand.as_str() {
        "branch" | "tag" => {
            let changes = arguments.has("-d -D -m -M -c -C -f -u --delete --move --copy --force --set-upstream-to --unset-upstream --edit-description");
            !changes && (first.is_none() || arguments.has("-l --list"))
        }
        "remote" => first.is_none() || is_one_of("show get-url"),
        "stash" | "worktree" | "notes" => is_one_of("list show"),
        "reflog" => !is_one_of("expire delete drop"),
        "submodule" => first.is_none() || is_one_of("status"),
        "symbolic-ref" => arguments.operands.len() == 1 && !arguments.has("-d --delete"),
        "clean" => arguments.has("-n --dry-run"),
        "config" => {
            let changes =
                arguments.has("-e --edit --unset --unset-all --remove-section --rename-section") || is_one_of("edit");
            !changes
                && (arguments.operands.len() < 2 || arguments.has("--get --get-all --get-regexp") || is_one_of("get"))
        }
        other => listed(LOOKS, other),
    }
}

impl Analysis<'_> {
    /// Follows a command that only looks, and says whether it is one.
    pub(super) fn git_query(&mut self, git: &Git, call: &mut Call, world: &mut World) -> bool {
        if !only_looks(git) {
            return false;
        }
        let arguments = &git.arguments;
        let is_genuine = call.run.argv.first().is_some_and(|program| is_installed(program));
        let may_hide_option = self.strict && call.words.iter().any(|word| is_unknown(word));
        let runs_program = arguments.has(RUNS_PROGRAMS) || git.subcommand == "ls-remote" && arguments.has("-u");
        call.run.look_only = is_genuine && !may_hide_option && !runs_program;
        arguments.values("--output").for_each(|path| self.touch(Act::Write, path, &git.world));
        if listed("show diff blame cat-file", &git.subcommand)
            && !arguments.has("--stat --name-only --name-status --quiet")
        {
            for word in &arguments.operands {
                let is_file = arguments.has("--no-index") || git.subcommand == "blame";
                word.split_once(':')
                    .map(|(_, path)| path)
                    .or(is_file.then_some(word))
                    .into_iter()
                    .for_each(|path| self.touch(Act::Read, path, &git.world));
            }
        }
        if git.subcommand == "grep" && arguments.has("--no-index --no-exclude-standard") {
            arguments.operands_from(1).iter().for_each(|path| self.touch(Act::Read, path, &git.world));
        }
        world.status = Status::Unknown;
        if let Some(text) = self.output_is_used.then(|| self.git_output(git)).flatten() {
            self.print(&text);
            (call.printed, world.status) = (true, Status::Succeeded);
        }
        true
    }

    fn git_output(&mut self, git: &Git) -> Option<String> {
        let arguments = &git.arguments;
        let of_head = arguments.operand(0) == Some("HEAD");
        self.spend(super::REPOSITORY_WORK).then_some(())?;
        let line = match git.subcommand.as_str() {
            "rev-parse" if arguments.has("--show-toplevel") => from_os(git.root()?.as_os_str()),
            "rev-parse" if arguments.has("--abbrev-ref") && of_head => self.current_branch(git)?,
            "symbolic-ref" if arguments.has("--short") && of_head => self.current_branch(git)?,
            "branch" if arguments.has("--show-current") => self.current_branch(git)?,
            "rev-parse" if of_head && arguments.options.iter().all(|given| given.is("--short --verify")) => NAME.into(),
            "ls-files" => return self.ls_files(git),
            _ => return None,
        };
        Some(line + "\n")
    }

    fn ls_files(&mut self, git: &Git) -> Option<String> {
        let (arguments, root) = (&git.arguments, git.root()?);
        let cwd = resolve_or_normalize(&to_path(&git.world.cwd));
        let below = cwd.strip_prefix(root).ok()?;
        let paths = if arguments.has("-o --others")
            && arguments.options.iter().all(|given| given.is("-o -i -z --others --ignored --exclude-standard"))
        {
            self.untracked_files(git)?
        } else if arguments.options.iter().all(|given| given.is("-z -c -m --cached --modified")) {
            self.scope.repositories.get(&Project::worktree_at(root)?).tracked_files(below).ok()?
        } else {
            return None;
        };
        let (wanted, separator) = (git.pathspecs(&arguments.operands), if arguments.has("-z") { "\0" } else { "\n" });
        let mut text = String::new();
        for path in paths.iter().filter(|path| wanted.cover(path, false)) {
            self.visit().then_some(())?;
            text.extend(path.strip_prefix(below).map(|path| from_os(path.as_os_str()) + separator));
        }
        self.swept = arguments.operands.is_empty();
        Some(text)
    }

    fn untracked_files(&mut self, git: &Git) -> Option<Vec<PathBuf>> {
        let (only_ignored, root) = (git.arguments.has("-i --ignored"), git.root()?);
        let with_ignored = only_ignored || !git.arguments.has("--exclude-standard");
        let mut paths = Vec::new();
        for change in git.state()?.changes(with_ignored).ok()? {
            match (change.ignored || change.untracked && !only_ignored, change.is_directory) {
                (false, _) => {}
                (true, false) => paths.push(change.path),
                (true, true) => {
                    let inside = self
                        .paths_below(&from_os(root.join(&change.path).as_os_str()), &Excludes::new(&[".git".into()]))?;
                    paths.extend(
                        inside
                            .iter()
                            .map(|path| change.path.join(to_path(path)))
                            .filter(|path| !root.join(path).is_dir()),
                    );
                }
            }
        }
        Some(paths)
    }
}

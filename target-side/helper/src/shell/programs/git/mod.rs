//! Git, judged by the state of the repository that it would run in.

mod discard;
mod history;
mod push;
mod queries;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use super::Call;
use crate::facts::git::GitState;
use crate::facts::{Act, Project, resolve_or_normalize};
use crate::shell::analysis::Analysis;
use crate::shell::arguments::Arguments;
use crate::shell::files::Made;
use crate::shell::text::{base_name, display, from_os, is_unknown, join, listed, parent_name, to_path};
use crate::shell::world::{Status, World};

/// Opening a repository and reading its state is worth this much text.
const REPOSITORY_WORK: usize = 16 << 10;

/// What earlier steps of the command would have done to a repository.
#[derive(Clone, Default)]
pub(in crate::shell) struct PlannedGit {
    branch: Option<String>,
    /// Changes to tracked files have been stashed or committed.
    tracked_saved: bool,
    untracked_saved: bool,
    all_staged: bool,
    /// Branches that have been merged or pushed.
    kept_branches: Vec<String>,
    /// Another ref has been made for the current commit.
    head_kept: bool,
    /// Branches that have been given a commit.
    committed_on: Vec<String>,
}

/// One use of Git.
struct Git {
    /// The world as `-C` leaves it.
    world: World,
    subcommand: String,
    arguments: Arguments,
    /// From `-c`.
    settings: Vec<(String, String)>,
    location: Location,
    state: OnceCell<GitState>,
}

enum Location {
    Worktree(PathBuf),
    /// No repository, or one that an earlier step has only just made: there is nothing to lose.
    Nothing,
    Unknown,
}

impl Git {
    fn root(&self) -> Option<&Path> {
        if let Location::Worktree(root) = &self.location { Some(root) } else { None }
    }

    fn state(&self) -> Option<&GitState> {
        self.root().map(|root| self.state.get_or_init(|| GitState::at(root)))
    }

    fn config(&self, key: &str) -> Vec<String> {
        let given =
            self.settings.iter().filter(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value.clone());
        self.state().map(|state| state.config(key)).into_iter().flatten().chain(given).collect()
    }

    fn is_revision(&self, word: &str) -> bool {
        self.state().is_some_and(|state| state.has_ref(word))
    }
}

fn valued_options(subcommand: &str) -> &'static str {
    match subcommand {
        "checkout" => "-b -B --orphan --conflict",
        "switch" => "-c -C --create --force-create --orphan",
        "restore" => "-s --source",
        "clean" => "-e --exclude",
        "push" => "-o --push-option --repo --receive-pack --exec",
        "commit" | "stash" | "merge" | "tag" => "-m -F -C -s -X --message --file --author --date",
        "clone" => "-b -o -c -j --branch --depth --origin --filter --reference --config",
        "branch" => "-u --contains --merged --no-merged --sort --format --points-at",
        "config" => "-f --file --type",
        "worktree" | "init" => "-b -B",
        "rebase" => "-x -s -X --exec --onto",
        "archive" => "-o --output --format --prefix",
        "grep" => "-e -f -A -B -C -m",
        _ => "--output",
    }
}

impl Analysis<'_> {
    pub(super) fn git(&mut self, call: &mut Call, world: &mut World) {
        let global = std::mem::take(&mut call.arguments);
        let Some(subcommand) = global.operand(0) else { return call.run.look_only = !self.strict };
        let cwd = global.values("-C").fold(world.cwd.to_string(), |cwd, directory| join(&cwd, directory));
        let settings = global.values("-c").map(|setting| setting.split_once('=').unwrap_or((setting, "true")));
        let settings: Vec<_> = settings.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
        let is_harmless = |(key, _): &(String, String)| {
            ["color.", "user.", "advice.", "core.quotepath"].iter().any(|start| key.starts_with(start))
        };
        if !settings.iter().all(is_harmless) || global.has("--exec-path --config-env --git-dir") {
            call.run.hijacked_by = Some("changing Git's configuration".into());
        }
        let stated = |option, variable| {
            global.value(option).map(String::from).or_else(|| world.variables.get(variable)?.values.first().cloned())
        };
        let worktree = stated("--work-tree", "GIT_WORK_TREE")
            .or_else(|| stated("--git-dir", "GIT_DIR").map(|path| parent_name(&path).into()));
        let directory = worktree.map_or_else(|| cwd.clone(), |path| join(&cwd, &path));
        let mut git = Git {
            location: Location::Unknown,
            world: World { cwd: cwd.into(), ..world.clone() },
            arguments: Arguments::with_valued(valued_options(subcommand), global.operands_from(1), None),
            subcommand: subcommand.into(),
            state: OnceCell::new(),
            settings,
        };
        // Most uses only look, and need nothing from the repository.
        if self.output_is_used || !queries::only_looks(&git) {
            git.location = self.locate(&directory);
        }
        if is_unknown(subcommand) {
            return self
                .doubt("shell.unknown-program", "what git would do cannot be known before it runs; spell it out");
        }
        if !self.git_query(&git, call, world) && self.spend(REPOSITORY_WORK) && !git.arguments.has("--help") {
            self.git_change(&mut git, global.operands_from(1), call);
            world.status = if listed("clone init checkout switch worktree", subcommand) {
                Status::Expected
            } else {
                Status::Unknown
            };
        }
    }

    fn locate(&self, directory: &str) -> Location {
        if !self.is_here() || is_unknown(directory) || directory.len() > 4096 {
            return Location::Unknown;
        }
        let directory = resolve_or_normalize(&self.on_disk(directory));
        for above in directory.ancestors() {
            if self.made.contains_key(&above.join(".git")) && !above.join(".git").exists() {
                return Location::Nothing;
            }
            if above.join(".git").symlink_metadata().is_ok() && Project::worktree_at(above).is_some() {
                return Location::Worktree(above.into());
            }
        }
        if directory.exists() || self.made.contains_key(&directory) { Location::Nothing } else { Location::Unknown }
    }

    fn planned_git(&mut self, git: &Git) -> &mut PlannedGit {
        let root = git.root().map_or_else(|| to_path(&git.world.cwd), PathBuf::from);
        // What an unreached step would do is kept apart.
        self.git.entry(if self.context.unreached { root.join("unreached") } else { root }).or_default()
    }

    /// `None` on a detached HEAD, or where it cannot be known.
    fn current_branch(&mut self, git: &Git) -> Option<String> {
        self.planned_git(git).branch.clone().or_else(|| git.state()?.current_branch().ok()?)
    }

    fn git_change(&mut self, git: &mut Git, words: &[String], call: &mut Call) {
        let arguments = &git.arguments;
        let first = arguments.operand(0).unwrap_or_default();
        match git.subcommand.as_str() {
            "push" => self.git_push(git, call),
            "reset" => self.git_reset(git, call),
            "checkout" | "switch" => self.git_checkout(git, call),
            "restore" => self.git_restore(git, call),
            "clean" => self.git_clean(git, call),
            "rm" | "mv" => self.git_remove(git, call),
            "branch" => self.git_branch(git, call),
            "worktree" => self.git_worktree(git, call),
            "checkout-index" | "read-tree" if arguments.has("-f --force --reset") => {
                self.git_overwrite(git, &[], true, call)
            }
            "remote" if listed("add remove rm rename set-url", first) => {
                call.concern("git.remote", "git would change where this repository's work is sent")
            }
            "config" => {
                let key = arguments
                    .operands
                    .iter()
                    .find(|word| word.contains('.'))
                    .map(|key| key.to_lowercase())
                    .unwrap_or_default();
                if key.starts_with("remote.") && (key.ends_with("url") || arguments.has("--remove-section"))
                    || key.starts_with("url.")
                {
                    call.concern("git.remote", "git would change where this repository's work is sent");
                }
                arguments.values("-f --file").for_each(|path| self.touch(Act::Edit, path, &git.world));
            }
            "stash" if listed("drop clear", first) => {
                call.concern("git.stash-drop", "git would drop stashed work for good")
            }
            // Forcing it past .gitignore is the first step to publishing it.
            "add" if arguments.has("-f --force") => {
                arguments.operands.iter().for_each(|path| self.read_if_secret(path, &git.world));
                self.git_save(git);
            }
            "add" | "commit" | "stash" | "merge" | "tag" => self.git_save(git),
            "clone" | "init" => {
                let named = if git.subcommand == "init" {
                    Some(arguments.operand(0).unwrap_or("."))
                } else {
                    arguments.operand(1)
                };
                let path = git.world.absolute(named.unwrap_or(base_name(first).trim_end_matches(".git")));
                self.touch(Act::Create, &path, &git.world);
                self.plan_directory(&join(&path, ".git"));
            }
            "submodule" if first == "foreach" => {
                let inside = World { cwd: format!("/{}", crate::shell::text::UNKNOWN).into(), ..git.world.clone() };
                let command = words
                    .iter()
                    .skip_while(|word| *word == "foreach" || word.starts_with('-'))
                    .cloned()
                    .collect::<Vec<_>>()
                    .join(" ");
                self.start(&["sh".into(), "-c".into(), command], &inside);
            }
            "subtree" if first == "push" => call.run.pushes.extend(arguments.operands.last().cloned()),
            "bisect" if first == "run" => self.start(words.get(1..).unwrap_or_default(), &git.world),
            "rebase" => {
                let commands = arguments.values("-x --exec");
                commands.for_each(|command| self.start(&["sh".into(), "-c".into(), command.into()], &git.world));
            }
            "archive" => arguments.values("-o --output").for_each(|path| self.touch(Act::Write, path, &git.world)),
            known if listed("fetch pull cherry-pick revert apply am remote submodule gc bisect lfs", known) => {}
            _ => self.git_alias(git, words),
        }
    }

    fn git_alias(&mut self, git: &Git, words: &[String]) {
        let Some(alias) = git.config(&format!("alias.{}", git.subcommand)).pop() else { return };
        let (text, cwd) = match alias.strip_prefix('!') {
            Some(text) => {
                (text.into(), git.root().map_or_else(|| git.world.cwd.clone(), |root| from_os(root.as_os_str()).into()))
            }
            None => (format!("git {alias}"), git.world.cwd.clone()),
        };
        let command = ["sh".into(), "-c".into(), format!("{text} \"$@\""), display(&git.subcommand)];
        self.start(&[&command, words].concat(), &World { cwd, ..git.world.clone() });
    }

    /// Steps after which there is less to lose.
    fn git_save(&mut self, git: &Git) {
        let (arguments, at_root) =
            (&git.arguments, git.root() == Some(&resolve_or_normalize(&to_path(&git.world.cwd))));
        let branch = (git.subcommand == "commit").then(|| self.current_branch(git)).flatten();
        let (first, planned) = (arguments.operand(0), self.planned_git(git));
        match git.subcommand.as_str() {
            "add" => {
                planned.all_staged |= arguments.has("-A --all") && first.is_none() || first == Some(".") && at_root
            }
            "commit" => {
                planned.tracked_saved |= planned.all_staged || arguments.has("-a --all");
                planned.untracked_saved |= planned.all_staged;
                planned.kept_branches.retain(|kept| Some(kept) != branch.as_ref());
                planned.committed_on.extend(branch);
                planned.head_kept = false;
            }
            "stash" if matches!(first, Some("pop" | "apply")) => {
                (planned.tracked_saved, planned.untracked_saved) = (false, false)
            }
            "stash"
                if first == Some("save")
                    || first.is_none_or(|first| first == "push")
                        && arguments.operands.len() < 2
                        && arguments.before_dashes.is_none() =>
            {
                planned.tracked_saved |= !arguments.has("-p -S --patch --staged");
                planned.untracked_saved |= arguments.has("-u -a --include-untracked --all");
            }
            "merge" => planned.kept_branches.extend(arguments.operands.iter().cloned()),
            "tag" => planned.head_kept |= arguments.operands.len() == 1 && !arguments.has("-d --delete"),
            _ => {}
        }
    }

    fn git_worktree(&mut self, git: &Git, call: &mut Call) {
        let Some(path) = git.arguments.operand(1).map(|path| git.world.absolute(path)) else { return };
        let is_clean = || GitState::at(&to_path(&path)).changes(false).is_ok_and(|changes| changes.is_empty());
        match git.arguments.operand(0) {
            Some("add") => {
                self.touch(Act::Create, &path, &git.world);
                self.plan_directory(&path);
                self.plan(&join(&path, ".git"), Made::File(String::new()));
            }
            Some("remove")
                if git.arguments.has("-f --force") && to_path(&path).join(".git").is_file() && !is_clean() =>
            {
                call.concern(
                    "git.discard",
                    format!("git would remove the worktree {} with its uncommitted work", display(&path)),
                );
            }
            _ => {}
        }
    }
}

//! The Git commands that throw away uncommitted work. They ask only when there is some.

use std::path::{Path, PathBuf};

use hookgate_protocol::Kind;
use hookgate_protocol::text::{count, show_path};

use super::{Git, Location};
use crate::facts::{Act, Follow, Project, normalize, resolve_or_normalize};
use crate::shell::analysis::Analysis;
use crate::shell::delivery::Excludes;
use crate::shell::pattern::Pattern;
use crate::shell::programs::Call;
use crate::shell::text::{UNKNOWN, base_name, from_os, is_exact, join, to_path};

const MOST_NAMED: usize = 3;

/// Paths relative to the root, each also as a pattern. With none, everything is covered.
pub(super) struct Pathspecs(Vec<(PathBuf, Pattern)>);

impl Pathspecs {
    pub(super) fn cover(&self, path: &Path, is_directory: bool) -> bool {
        let covers = |(named, pattern): &(PathBuf, Pattern)| {
            path.starts_with(named)
                || is_directory && named.starts_with(path)
                || pattern.matches(&from_os(path.as_os_str()))
        };
        self.0.is_empty() || self.0.iter().any(covers)
    }
}

impl Git {
    pub(super) fn pathspecs(&self, words: &[String]) -> Pathspecs {
        let cwd = resolve_or_normalize(&to_path(&self.world.cwd));
        let relative = |word: &String| {
            // Magic such as `:/` or `:(exclude)` is taken to cover everything.
            let path = normalize(&cwd.join(to_path(
                Some(word).filter(|word| is_exact(word) && !word.starts_with(':') && word.len() < 1024)?,
            )));
            let path = path.strip_prefix(self.root()?).ok()?;
            Some((path.into(), Pattern::new(&from_os(path.as_os_str()))))
        };
        Pathspecs(words.iter().map(relative).collect::<Option<_>>().unwrap_or_default())
    }
}

fn name_some(paths: &[PathBuf]) -> String {
    let names: Vec<String> = paths.iter().take(MOST_NAMED).map(|path| show_path(path)).collect();
    names.join(", ") + if paths.len() > MOST_NAMED { ", ..." } else { "" }
}

/// What a command can lose in a file.
#[derive(Clone, Copy)]
struct Loses {
    edited: bool,
    staged: bool,
    untracked: bool,
    ignored: bool,
}

impl Analysis<'_> {
    /// The changed paths that would be lost, each with whether it is a directory.
    fn at_risk(&mut self, git: &Git, words: &[String], loses: Loses, call: &mut Call) -> Vec<(PathBuf, bool)> {
        let changes = match (&git.location, git.state()) {
            (Location::Nothing, _) => return Vec::new(),
            _ if self.context.unreached => return Vec::new(),
            (_, Some(state)) => state.changes(loses.ignored),
            _ => Err("its repository cannot be examined".into()),
        };
        let report = |error| {
            call.concern("git.unknown-state", format!("git {} may discard uncommitted work: {error}", git.subcommand))
        };
        let (wanted, planned) = (git.pathspecs(words), self.planned_git(git).clone());
        let mut changes = changes.map_err(report).unwrap_or_default();
        self.spend(changes.len() * words.len());
        changes.retain(|change| {
            let tracked = (loses.edited && change.edited || loses.staged && change.staged) && !planned.tracked_saved;
            let untracked =
                loses.untracked && change.untracked && !planned.untracked_saved || loses.ignored && change.ignored;
            (tracked || untracked) && wanted.cover(&change.path, change.is_directory)
        });
        changes.into_iter().map(|change| (change.path, change.is_directory)).collect()
    }

    /// Files are put back as the index has them, or with `from_commit` as a commit has them.
    pub(super) fn git_overwrite(&mut self, git: &Git, words: &[String], from_commit: bool, call: &mut Call) {
        let loses = Loses { edited: true, staged: from_commit, untracked: false, ignored: false };
        let paths: Vec<PathBuf> = self.at_risk(git, words, loses, call).into_iter().map(|(path, _)| path).collect();
        if let Some(root) = git.root().filter(|_| !paths.is_empty()) {
            let files = count(paths.len(), "file");
            call.concern(
                "git.discard",
                format!(
                    "git would discard uncommitted changes to {files} in {}: {}",
                    show_path(root),
                    name_some(&paths)
                ),
            );
            self.by_path_rules(git, Act::Write, &paths);
        }
    }

    /// Lets path rules see what Git does to files.
    fn by_path_rules(&mut self, git: &Git, act: Act, paths: &[PathBuf]) {
        let Some(root) = git.root().filter(|_| self.scope.has_path_rules() && !self.context.unreached) else { return };
        for path in paths {
            if let Some(site) = self.site(act, &from_os(root.join(path).as_os_str()), Follow::ParentsOnly) {
                // As a regular file, it goes by rules and the access table, and not by the steps for a deletion.
                let fact = self.scope.with_contents(self.scope.file(act, &site));
                self.checked_file(fact.map(|fact| crate::facts::FileFact { kind: Kind::File, ..fact }));
            }
        }
    }

    pub(super) fn git_reset(&mut self, git: &Git, call: &mut Call) {
        if git.arguments.has("--hard") {
            self.git_overwrite(git, &[], true, call);
            if let Some(target) = git.arguments.operand(0) {
                self.check_rewind(git, target, call);
            }
        }
    }

    pub(super) fn git_restore(&mut self, git: &Git, call: &mut Call) {
        let staged = git.arguments.has("-S --staged");
        if !staged || git.arguments.has("-W --worktree") {
            self.git_overwrite(git, &git.arguments.operands, staged, call);
        }
    }

    pub(super) fn git_checkout(&mut self, git: &Git, call: &mut Call) {
        let arguments = &git.arguments;
        let created = arguments.value("-b -B -c -C --create --force-create --orphan");
        let is_file = |word: &str| {
            !git.is_revision(word)
                && (word.contains(['*', '?'])
                    || word.starts_with(':')
                    || !is_exact(word)
                    || self.kind(&git.world.absolute(word)) != Kind::Missing
                    || word == ".")
        };
        let revisions = match (arguments.before_dashes, arguments.operand(0)) {
            _ if git.subcommand == "switch" || created.is_some() => arguments.operands.len(),
            (Some(count), _) => count,
            // One unknown word is most likely a branch, and Git refuses a switch that would lose changes.
            (None, Some(first)) if !is_exact(first) && arguments.operands.len() == 1 => 1,
            (None, first) => usize::from(first.is_some_and(|first| !is_file(first))),
        };
        let paths = arguments.operands_from(revisions);
        if !paths.is_empty() {
            if !arguments.has("--ours --theirs") {
                self.git_overwrite(git, paths, revisions > 0, call);
            }
            return;
        }
        if arguments.has("-f --force --discard-changes") {
            self.git_overwrite(git, &[], true, call);
        }
        if let Some(branch) = arguments
            .value("-B -C --force-create")
            .filter(|branch| self.current_branch(git).as_deref() != Some(*branch))
        {
            self.check_unmerged(git, branch, call);
        }
        let tracked = arguments.operand(0).map(|name| {
            if arguments.has("-t --track") { name.split_once('/').map_or(name, |(_, rest)| rest) } else { name }
        });
        if let Some(branch) = created.or(tracked) {
            let planned = self.planned_git(git);
            planned.head_kept |= created.is_some();
            planned.branch = Some(if branch == "-" { UNKNOWN.into() } else { branch.into() });
        }
    }

    pub(super) fn git_clean(&mut self, git: &Git, call: &mut Call) {
        let arguments = &git.arguments;
        if !arguments.has("-f -i --force --interactive")
            && git.config("clean.requireForce").pop().is_none_or(|value| value == "true")
        {
            return;
        }
        let loses =
            Loses { edited: false, staged: false, untracked: !arguments.has("-X"), ignored: arguments.has("-x -X") };
        let (here, named) = ([".".to_owned()], !arguments.operands.is_empty());
        let kept = Excludes::new(
            &arguments.values("-e --exclude").filter(|_| !arguments.has("-X")).map(String::from).collect::<Vec<_>>(),
        );
        let lost = self.at_risk(git, if named { &arguments.operands } else { &here }, loses, call).into_iter();
        let goes = |(path, is_directory): &(PathBuf, bool)| {
            (!is_directory || named || arguments.has("-d")) && !kept.cover(&from_os(path.as_os_str()), *is_directory)
        };
        let paths: Vec<PathBuf> = lost.filter(goes).map(|(path, _)| path).collect();
        if let Some(root) = git.root().filter(|_| !paths.is_empty()) {
            let what = count(paths.len(), "untracked path");
            call.concern(
                "git.clean",
                format!("git would remove {what} in {} for good: {}", show_path(root), name_some(&paths)),
            );
            self.by_path_rules(git, Act::Remove, &paths);
        }
    }

    /// Without force, Git itself refuses to remove a changed file.
    pub(super) fn git_remove(&mut self, git: &Git, call: &mut Call) {
        let (arguments, moves) = (&git.arguments, git.subcommand == "mv");
        if arguments.has("--cached -n --dry-run") || arguments.operands.is_empty() {
            return;
        }
        let (sources, destination) =
            arguments.operands.split_at_checked(arguments.operands.len() - usize::from(moves)).unwrap_or_default();
        if arguments.has("-f --force") {
            self.git_overwrite(git, if moves { destination } else { sources }, true, call);
        }
        if let Some(project) = git.root().filter(|_| self.scope.has_path_rules()).and_then(Project::worktree_at) {
            let (mut paths, wanted) = (
                self.scope.repositories.get(&project).tracked_files(Path::new("")).unwrap_or_default(),
                git.pathspecs(sources),
            );
            paths.retain(|path| wanted.cover(path, false));
            self.by_path_rules(git, Act::Remove, &paths);
            for (source, destination) in sources.iter().zip(destination.iter().cycle()) {
                let is_directory = self.kind(&git.world.absolute(destination)) == Kind::Directory;
                self.touch(
                    Act::Write,
                    &if is_directory { join(destination, base_name(source)) } else { destination.clone() },
                    &git.world,
                );
            }
        }
    }
}

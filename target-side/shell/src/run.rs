//! One program that a command would run, and the reasons to ask about it.

use std::path::PathBuf;

use crate::word::{Word, normalize};

/// One program that a command would run.
#[derive(Debug, Default)]
pub struct Run {
    /// Its name and arguments.
    pub argv: Vec<Word>,
    /// The same command as written with `sudo` in front, so that rules may name either.
    pub elevated: Vec<Word>,
    /// The same command with its project runner in front, as in `uv run pytest`.
    pub runner: Vec<Word>,
    /// It changes nothing, except through the paths that are reported.
    pub look_only: bool,
    /// A wrapper or shell builtin that needs no rule of its own on an allow-list.
    pub transparent: bool,
    /// A script or inline code starts it, and that as a whole is what an allow-list must permit.
    pub in_script: bool,
    /// A variable or option that could make even a listed program run something else.
    pub hijacked_by: Option<String>,
    /// Reasons to ask, which an `allow` rule on the command lifts.
    pub concerns: Vec<Concern>,
    /// Branches that a push would reach.
    pub pushes: Vec<Word>,
    /// A use of hookgate that is reserved for people.
    pub reserved: bool,
    /// What it removes or overwrites is meant to be gone for good.
    pub erases: bool,
    /// Where it runs.
    pub directory: Word,
    /// A digest of the text that the command gives it on stdin, if there is any.
    pub input: Option<u64>,
}

impl Run {
    /// The pattern for a rule that matches these words and no others. `None` if some of them are unknown.
    pub fn as_pattern(&self) -> Option<String> {
        let spell = |word: &Word| {
            let text = word.known().filter(|_| word.is_exact())?;
            let escaped: String =
                text.chars().flat_map(|c| "*?[{\\".contains(c).then_some('\\').into_iter().chain([c])).collect();
            let needs_quotes = text.is_empty() || text.contains(|c: char| c.is_whitespace() || "'\"".contains(c));
            let quote = if text.contains('\'') { '"' } else { '\'' };
            Some(if needs_quotes { format!("{quote}{escaped}{quote}") } else { escaped })
        };
        let argv = if self.elevated.is_empty() { &self.argv } else { &self.elevated };
        Some(argv.iter().map(spell).collect::<Option<Vec<_>>>()?.join(" "))
    }

    /// Where it runs, if that is known.
    pub fn known_directory(&self) -> Option<PathBuf> {
        self.directory.is_exact().then(|| normalize(&self.directory.to_path()))
    }

    /// Its name as written, for a reason.
    pub fn program(&self) -> String {
        self.argv.first().map(Word::shown).unwrap_or_default()
    }
}

/// A built-in reason to ask.
#[derive(Debug)]
pub struct Concern {
    /// The rule that the verdict names.
    pub rule: &'static str,
    /// For the person who is asked.
    pub reason: String,
    /// All that is at stake is a [`crate::Discard`], which undo can keep.
    pub keepable: bool,
    /// All that is at stake is uncommitted work in a linked worktree.
    pub in_linked_worktree: bool,
    /// It stands only if the secret that has this number is shown.
    pub(crate) flow: Option<usize>,
}

impl Concern {
    /// One about something that undo cannot keep.
    pub fn new(rule: &'static str, reason: impl Into<String>) -> Self {
        Self { rule, reason: reason.into(), keepable: false, in_linked_worktree: false, flow: None }
    }

    /// It says only that something cannot be seen, and not that harm would be done.
    pub(crate) fn is_uncertain(&self) -> bool {
        ["git.unknown-state", "remote.unchecked", "shell.download"].contains(&self.rule)
    }

    /// The rule for a shell that would run whatever arrives on its stdin.
    pub const SHELL_FROM_STDIN: &str = "shell.stdin";
    /// The rule for a program whose job is to print a secret.
    pub const PRINTED_SECRET: &str = "secrets.print";
    /// The rule for a secret that would be masked, if the agent allowed that.
    pub const EXPOSED_SECRET: &str = "secrets.exposed";
    /// The rule for a path that cannot be examined.
    pub const UNEXAMINED_PATH: &str = "shell.path";
}

//! What an analysis finds.

use std::path::PathBuf;
use std::sync::Arc;

use hookgate_protocol::{Kind, RemotePart};

use crate::host::Resolved;
use crate::risks::Risks;
use crate::word::Word;

/// Everything that a command would do.
#[derive(Debug, Default)]
pub struct Report {
    /// What it would do on this host, in order.
    pub effects: Vec<StepEffect>,
    /// The parts that other hosts must judge.
    pub remote_parts: Vec<RemotePart>,
    /// What undo must know besides the effects.
    pub risks: Risks,
}

/// An effect, and the step that has it.
#[derive(Debug)]
pub struct StepEffect {
    /// What would happen.
    pub effect: Effect,
    /// The start of the step's text.
    pub step: Option<Arc<str>>,
}

/// One thing that a command would do, or might.
#[derive(Debug)]
pub enum Effect {
    /// It uses a path.
    File(FileEffect),
    /// It starts a program.
    Run(Run),
    /// It does something that cannot be worked out.
    Doubt(Concern),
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
}

impl Concern {
    /// One about something that undo cannot keep.
    pub fn new(rule: &'static str, reason: impl Into<String>) -> Self {
        Self { rule, reason: reason.into(), keepable: false }
    }

    /// The rule for a shell that would run whatever arrives on its stdin.
    pub const SHELL_FROM_STDIN: &str = "shell.stdin";
    /// The rule for a path that cannot be examined.
    pub const UNEXAMINED_PATH: &str = "shell.path";
}

/// What is done to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Act {
    /// Sees names and sizes only.
    Look,
    /// Sees the content.
    Read,
    /// Creates or overwrites.
    Write,
    /// Changes in place, or appends.
    Edit,
    /// Makes a directory or an empty file, leaving what exists alone.
    Create,
    /// Writes files of unknown names below a directory.
    Fill,
    /// Changes mode or owner.
    Mode,
    /// Removes it, or moves it away.
    Remove,
}

impl Act {
    /// Whether the disk is different afterwards.
    pub fn changes(self) -> bool {
        !matches!(self, Self::Look | Self::Read)
    }
}

/// One use of a path.
#[derive(Debug)]
pub struct FileEffect {
    /// What is done.
    pub act: Act,
    /// What it is done to.
    pub file: Resolved,
    /// How far it goes.
    pub extent: Extent,
}

/// How far an act goes beyond the path itself.
#[derive(Debug, PartialEq)]
pub enum Extent {
    /// No further.
    Itself,
    /// To everything below it.
    Tree,
    /// To these paths below it, relative.
    Listed(Vec<PathBuf>),
    /// To everything below it, but by Git, whose losses are reported as concerns.
    ByGit,
    /// It goes, with all that it holds.
    Removal {
        /// It is one of several matches, so nobody has picked it by name.
        one_of_many: bool,
    },
    /// Something new takes its name.
    Arrival {
        /// What arrives.
        kind: Kind,
        /// The paths that it brings, relative.
        inside: Vec<PathBuf>,
    },
}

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
}

impl Run {
    /// Its name as written, for a reason.
    pub fn program(&self) -> String {
        self.argv.first().map(Word::shown).unwrap_or_default()
    }
}

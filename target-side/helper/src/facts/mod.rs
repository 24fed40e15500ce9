//! What is true on this host: where paths lead, what Git tracks, where the project is.

pub(crate) mod git;
mod project;
mod removal;
mod site;
mod stamp;
pub(crate) mod walk;

use std::path::PathBuf;

use hookgate_config::Decision;
use hookgate_protocol::Kind;
pub(crate) use project::Project;
pub(crate) use removal::Holdings;
pub(crate) use site::{Follow, Site, is_within, kind_of, normalize, resolve_or_normalize};
pub use stamp::Stamp;
pub(crate) use stamp::Watched;

/// Everything the judge needs to know about one part of an event.
#[derive(Debug)]
pub(crate) struct Fact {
    pub(crate) about: About,
    /// The step of a command that this fact comes from.
    pub(crate) step: Option<std::sync::Arc<str>>,
}

#[derive(Debug)]
pub(crate) enum About {
    File(FileFact),
    Run(RunFact),
    /// Something that could not be established.
    Doubt {
        rule: &'static str,
        reason: String,
    },
    /// Any command at all, whatever it holds.
    Shell,
    /// A tool of the agent that touches no known file.
    Tool(String),
}

impl From<FileFact> for Fact {
    fn from(file: FileFact) -> Self {
        Self { about: About::File(file), step: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Act {
    /// Sees names and sizes only.
    Look,
    Read,
    Write,
    Edit,
    /// Makes a directory or an empty file, leaving what exists alone.
    Create,
    /// Writes files of unknown names below a directory.
    Fill,
    Mode,
    Remove,
}

impl Act {
    pub(crate) fn changes(self) -> bool {
        !matches!(self, Self::Look | Self::Read)
    }
}

#[derive(Debug)]
pub(crate) struct FileFact {
    pub(crate) act: Act,
    pub(crate) requested: PathBuf,
    pub(crate) resolved: PathBuf,
    pub(crate) kind: Kind,
    pub(crate) stamp: Option<Stamp>,
    /// For each policy in force, whether the path lies strictly below one of its temporary roots.
    pub(crate) temporary: Vec<bool>,
    /// What Git knows, for a removal inside the worktree that needs it. An error says why the check failed.
    pub(crate) holdings: Option<Result<Holdings, String>>,
    /// The paths below it, relative, where a rule could care.
    pub(crate) inside: Vec<PathBuf>,
    /// The strictest of hookgate's own files that a change would touch.
    pub(crate) guard: Option<Guard>,
    /// The content to be written is empty or whitespace.
    pub(crate) blank: bool,
    /// A removal's path is the root of a mounted filesystem.
    pub(crate) mount_point: bool,
    /// The removal makes way for what a move brings.
    pub(crate) replaced: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Guard {
    pub(crate) path: PathBuf,
    pub(crate) decision: Decision,
    /// Completes "... is".
    pub(crate) what: &'static str,
}

/// One program that a command would run.
#[derive(Debug, Default)]
pub(crate) struct RunFact {
    pub(crate) argv: Vec<String>,
    /// The same command as written with `sudo` in front, so that rules may name either.
    pub(crate) elevated: Vec<String>,
    /// The same command with its project runner in front, as in `uv run pytest`.
    pub(crate) runner: Vec<String>,
    pub(crate) look_only: bool,
    /// A wrapper or shell builtin that needs no rule of its own on an allow-list.
    pub(crate) transparent: bool,
    /// A variable or option that could make even a listed program run something else.
    pub(crate) hijacked_by: Option<String>,
    /// Built-in reasons to ask, which an `allow` rule on the command lifts.
    pub(crate) concerns: Vec<(&'static str, String)>,
    /// Branches that a push would reach.
    pub(crate) pushes: Vec<String>,
    /// A use of hookgate that is reserved for people.
    pub(crate) reserved: bool,
}

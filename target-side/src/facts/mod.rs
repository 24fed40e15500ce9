//! What is true on this host: where paths lead, what Git tracks, where the project is.

pub(crate) mod git;
mod project;
mod removal;
mod site;
pub(crate) mod walk;

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use hookgate_config::Decision;
use rustix::fs::Stat;

use crate::protocol::Kind;
pub(crate) use project::{Project, is_home_or_above};
pub(crate) use removal::Holdings;
pub(crate) use site::{Follow, Site, kind_of, normalize, resolve_or_normalize};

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

/// The identity and state of a file: when two stamps are equal, it has not been replaced or changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp {
    pub(crate) device: u64,
    pub(crate) inode: u64,
    pub(crate) size: u64,
    pub(crate) modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between platforms")]
    pub(crate) fn from_stat(stat: &Stat) -> Self {
        Self {
            device: stat.st_dev as u64,
            inode: stat.st_ino as u64,
            size: stat.st_size as u64,
            modified: (stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: (stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        }
    }

    pub fn of(path: &Path) -> Option<Self> {
        rustix::fs::stat(path).ok().map(|stat| Self::from_stat(&stat))
    }

    pub fn same_object(&self, other: &Self) -> bool {
        (self.device, self.inode) == (other.device, other.inode)
    }

    /// File times are coarse, so a second change right after the first can leave the stamp as it was.
    /// What was read from a file this fresh must not be cached.
    pub fn is_fresh(&self) -> bool {
        let changed = Duration::new(self.changed.0.unsigned_abs(), self.changed.1.unsigned_abs() as u32);
        let margin = Duration::from_millis(if self.changed.1 == 0 { 2000 } else { 20 });
        SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| now.abs_diff(changed) < margin)
    }
}

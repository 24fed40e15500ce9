//! What is done if the verdict allows it.

use std::path::PathBuf;

use hookgate_config::Decision;
use hookgate_protocol::{Code, Exec, Failure, Kind, ManifestEntry, Page, ReadRange, Search};

use super::{ActionWork, JobAct, JobWork, Restoration, Step};
use crate::facts::OpenPath;
use crate::scope::Scope;

/// An event with every path turned into a handle.
#[derive(Default)]
pub(crate) enum Work {
    /// The event is only ever judged.
    #[default]
    Nothing,
    Read(OpenPath, ReadRange),
    List(OpenPath, Page),
    Grep(OpenPath, Search),
    Find(OpenPath, String, Page),
    Change(Vec<Step>),
    /// The source's side of a copy or move to another host.
    Export {
        target: OpenPath,
        manifest: Vec<ManifestEntry>,
        part: Export,
    },
    /// A command, and the directory that it runs in.
    Exec(Exec, PathBuf),
    Job(Box<JobWork>),
    Action(ActionWork),
    Undo(Box<Restoration>),
    /// Runs the hooks that follow an agent's own tool.
    After {
        changed: Vec<OpenPath>,
        error: Option<String>,
    },
    SessionStart,
}

/// What the source's host has to do.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Export {
    Copy,
    /// Sends the files, and leaves them until the other host has them.
    Move,
    /// The other host has them.
    RemoveMoved,
}

impl Work {
    fn steps(&self) -> &[Step] {
        if let Self::Change(steps) = self { steps } else { &[] }
    }

    /// The input to a job, if the job runs that.
    pub(crate) fn input_as_command(&self) -> Option<Exec> {
        let Self::Job(work) = self else { return None };
        let JobAct::Input { bytes, is_command: true, .. } = &work.act else { return None };
        Some(Exec { command: String::from_utf8_lossy(bytes).trim_end().into(), ..Exec::default() })
    }

    pub(crate) fn runs_command(&self) -> bool {
        matches!(self, Self::Exec(..) | Self::Action(_)) || self.input_as_command().is_some()
    }

    /// Whether its facts come from the analysis of a command.
    pub(crate) fn is_analysed(&self) -> bool {
        matches!(self, Self::Exec(..) | Self::Job(_))
    }

    /// The work as the hooks before edits and deletions know it.
    pub(crate) fn for_file_hooks(&self) -> &Self {
        if let Self::Undo(restoration) = self { &restoration.as_change } else { self }
    }

    /// The files that it writes or edits.
    pub(crate) fn written(&self) -> impl Iterator<Item = &OpenPath> {
        self.steps().iter().filter(|step| matches!(step, Step::Put { .. } | Step::Blocked(..))).flat_map(Step::targets)
    }

    /// The paths of a change or an export.
    pub(super) fn targets(&self) -> impl Iterator<Item = &OpenPath> {
        let exported = if let Self::Export { target, .. } = self { Some(target) } else { None };
        self.steps().iter().flat_map(Step::targets).chain(exported)
    }

    /// What would keep it from being done. That is told only after the verdict, so that a denied caller learns nothing.
    pub(crate) fn obstacle(&self, scope: &Scope, decision: Decision) -> Option<Failure> {
        if scope.advises || decision == Decision::Deny {
            return None;
        }
        match self {
            Self::Read(target, _)
            | Self::List(target, _)
            | Self::Grep(target, _)
            | Self::Find(target, ..)
            | Self::Export { target, .. } => (target.kind() == Kind::Missing).then(|| scope.not_found(target)),
            Self::Change(steps) => steps.iter().find_map(|step| step.obstacle(scope, decision)),
            Self::Exec(_, cwd) => (!cwd.is_dir()).then(|| {
                let message = format!("the working directory {} does not exist; nothing was run", scope.place(cwd));
                Failure::new(Code::NotFound, message)
            }),
            Self::Job(work) => work.job.refusal_of_input().filter(|_| matches!(work.act, JobAct::Input { .. })),
            Self::Nothing | Self::Action(_) | Self::Undo(_) | Self::After { .. } | Self::SessionStart => None,
        }
    }
}

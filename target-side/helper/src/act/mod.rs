//! Carrying out cleared work, through the handles that were judged.

mod action;
mod candidates;
mod change;
mod exec;
mod job;
mod login_modes;
mod look;
mod put;
mod remove;
mod restore;
mod search;
mod staging;
mod tree;

use std::sync::Arc;

use hookgate_judge::Clearance;
use hookgate_protocol::{Failure, Io, Outcome};

pub(crate) use exec::run_in_background;
pub(crate) use staging::clear_leftovers;

use crate::facts::OpenPath;
use crate::jobs::RunningJob;
use crate::keep::Kept;
use crate::mask::{MaskedStream, Masker};
use crate::prepare::{Export, Prepared, Step, Work};
use crate::scope::Scope;
use crate::watch::Order;

/// How what is read or printed gets to the caller.
pub(crate) struct Delivery<'a> {
    /// Bulk bytes go through `io` rather than in the outcome.
    pub(crate) stream: bool,
    pub(crate) masker: Option<Arc<Masker>>,
    /// Gets all that a command prints, as it is.
    pub(crate) job: Option<&'a mut RunningJob>,
    /// For a command that is to be watched.
    pub(crate) watch: Option<Order>,
}

impl Delivery<'_> {
    fn masked_stream(&self) -> Option<MaskedStream> {
        self.masker.clone().map(MaskedStream::new)
    }
}

pub(crate) fn perform(
    clearance: Clearance<Prepared>,
    kept: &Kept,
    scope: &Scope,
    delivery: Delivery,
    io: &mut Io,
) -> Result<Outcome, Failure> {
    io.cancel.check()?;
    let (Prepared { work, .. }, ruling) = clearance.into_parts();
    let reading = |target: &OpenPath, result: std::io::Result<Outcome>| {
        result.map_err(|error| Failure::io(format_args!("cannot read {}", scope.place(&target.resolved)), error))
    };
    match work {
        Work::Read(target, range) => reading(&target, look::read(&target, &range, &delivery, io)),
        Work::List(target, page) => reading(&target, look::list(&target, page)),
        Work::Grep(target, search) => {
            reading(&target, search::grep(&target, &search, scope, &ruling, delivery.masker.as_deref()))
        }
        Work::Find(target, glob, page) => reading(&target, search::find(&target, &glob, page, scope, &ruling)),
        Work::Export { target, part: Export::RemoveMoved, .. } => {
            change::apply(&[Step::Remove(target)], kept, scope, io)
        }
        Work::Export { target, manifest, part } => {
            let guard = delivery.masked_stream().filter(|_| scope.settings.secrets.is_demanded);
            reading(&target, tree::export(&target, &manifest, part == Export::Move, guard, io))
        }
        Work::Change(steps) => change::apply(&steps, kept, scope, io),
        Work::Undo(restoration) => restore::run(*restoration, kept, scope),
        Work::Exec(exec, cwd) => exec::run(&exec, &cwd, scope, delivery, io),
        Work::Action(work) => action::run(work, scope, &delivery, io),
        Work::Job(work) => job::run(*work, kept, scope),
        Work::Nothing | Work::After { .. } | Work::SessionStart => Ok(Outcome::applied()),
    }
}

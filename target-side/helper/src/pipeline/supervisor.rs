//! The process that runs one job in the background. It is this program again, and outlives the one that started it.
//!
//! Its stdin is the locked record of what was kept for undo. On its stdout, which is a socket, it gets its [`Order`]
//! and answers whether the command has started.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;

use hookgate_protocol::wire::json_line;
use hookgate_protocol::{Cancel, Effect, Event, Failure, Judge, Outcome, TargetPath, serve};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Helper, Pipeline};
use crate::audit::Subject;
use crate::jobs::{GivenInput, Record, RunningJob};
use crate::keep::{Kept, Occasion, Visit};
use crate::prepare::prepare;
use crate::process::LoginPath;
use crate::store::{RecordName, SavedPath};
use crate::{act, sys, watch};

/// The only argument of that process.
pub const SUPERVISOR_ARGUMENT: &str = "__job";

/// A command that has been cleared, with all that the stages after its act need.
#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub(super) job: Record,
    pub(super) request: Judge<TargetPath>,
    pub(super) subject: Subject,
    pub(super) kept: Option<RecordName>,
    pub(super) host_policy: SavedPath,
    pub(super) is_enforced: bool,
    pub(super) watch: Option<watch::Order>,
}

fn receive<T: DeserializeOwned>(socket: impl io::Read) -> io::Result<T> {
    let mut line = Vec::new();
    BufReader::new(socket).read_until(b'\n', &mut line)?;
    serde_json::from_slice(&line).map_err(|_| io::Error::other("the process that was to run it has ended"))
}

impl Order {
    /// `path` takes the place of this process's PATH.
    pub(super) fn hand_over(&self, kept: &Kept, path: Option<&OsStr>) -> Result<(), Failure> {
        let failed = |error| Failure::io("cannot start the job", error);
        let mut socket = spawn(kept, path).map_err(failed)?;
        socket.write_all(&json_line(self)).map_err(failed)?;
        receive(socket).map_err(|error| failed(error).with_effect(Effect::Unknown))?
    }
}

fn spawn(kept: &Kept, path: Option<&OsStr>) -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = Command::new(sys::own_program()?);
    command.arg0("hookgate").arg(SUPERVISOR_ARGUMENT).current_dir("/").envs(path.map(|path| ("PATH", path)));
    command
        .stdin(kept.lock()?.map_or_else(Stdio::null, Stdio::from))
        .stdout(OwnedFd::from(theirs))
        .stderr(Stdio::null());
    let mut child = command.spawn()?;
    let _ = std::thread::Builder::new().spawn(move || child.wait());
    Ok(ours)
}

/// All of that process. Gives its exit status.
pub fn supervisor_main() -> u8 {
    sys::detach_from_caller();
    let Ok(mut socket) = serve::raw_stdout() else { return 1 };
    let Ok(order) = receive::<Order>(&socket) else { return 1 };
    if order.is_enforced {
        sys::forbid_tracing();
    }
    let mut helper = Helper::new(&order.host_policy, order.is_enforced, order.request.route.host.is_some());
    helper.login_path = LoginPath::new(false);
    let request = Arc::new(order.request.clone());
    // Whoever started the job may have left already.
    let mut answer = |started: Result<(), Failure>| drop(socket.write_all(&json_line(&started)));
    let result = helper.pipeline(&request, &Cancel::default()).supervise(order, || answer(Ok(())));
    result.map_err(|failure| answer(Err(failure))).map_or(1, |()| 0)
}

impl Pipeline<'_> {
    /// Fails only if the command has not started.
    fn supervise(&self, order: Order, started: impl FnOnce()) -> Result<(), Failure> {
        let Event::Exec(exec) = &self.request.event else {
            return Err(Failure::invalid("only a command can be a job"));
        };
        // A policy that has broken since the verdict would confine nothing.
        if let Some(error) = &self.scope.host.rules.error {
            return Err(error.clone().into());
        }
        let has_hooks = !self.scope.settings.hooks.is_empty();
        let prepared = has_hooks.then(|| prepare(&self.request.event, &self.scope)).transpose()?.unwrap_or_default();
        let before = self.remember_for_hooks(&prepared);
        let mut job = RunningJob::create(order.job, &self.scope)
            .map_err(|error| Failure::io("cannot make the job's record", error))?;
        let result = act::run_in_background(exec, &mut job, order.watch, &self.scope, started);
        if let Some(failure) = result.as_ref().err().filter(|failure| failure.effect == Effect::NotApplied).cloned() {
            job.end(&result, true);
            return Err(failure);
        }
        let mut warnings = self.settle_input(&job);
        let result = self.follow_up_act(before, Kept::taken_over(order.kept), &order.subject, result);
        let result = result.map(|mut outcome| {
            warnings.append(&mut outcome.warnings);
            Outcome { warnings, ..outcome }
        });
        job.end(&result, false);
        Ok(())
    }

    /// Each input is a change of its own. Gives the warnings.
    fn settle_input(&self, job: &RunningJob) -> Vec<String> {
        let mut visit = Visit::new(&self.scope, &Cancel::default());
        let settle_all = |given: Vec<GivenInput>| {
            let changes = given.into_iter().rev().filter_map(|input| input.change);
            changes.map(|id| Ok(visit.settle(Occasion::Over(Some(&id)))?.warnings)).collect::<io::Result<Vec<_>>>()
        };
        match job.stored.given_input().and_then(settle_all) {
            Ok(warnings) => warnings.concat(),
            Err(error) => vec![Failure::io("what its input changed has not been compared yet", error).message],
        }
    }
}

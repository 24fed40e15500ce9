//! Running a shell command.

use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use hookgate_protocol::{CHUNK, Cancel, Channel, Code, Effect, Exec, Failure, Io, Outcome, Settled, TICK, TIMED_OUT};
use hookgate_shell::Word;

use super::Delivery;
use super::login_modes::LoginModes;
use crate::jobs::RunningJob;
use crate::process::{self, End, Running, Streams};
use crate::scope::Scope;
use crate::watch::Order;

/// Output that is not streamed keeps this much of its start and of its end.
const KEPT: usize = 512 << 10;

/// Output of any length, in bounded memory.
#[derive(Default)]
pub(super) struct Captured {
    pub(super) bytes: Vec<u8>,
    cut: bool,
}

impl Captured {
    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        if self.bytes.len() > 3 * KEPT {
            self.trim();
        }
    }

    fn trim(&mut self) {
        if self.bytes.len() > 2 * KEPT {
            self.bytes.drain(KEPT..self.bytes.len() - KEPT);
            self.cut = true;
        }
    }
}

/// The stdin of a command that outlives its link. Input that broke off must never look complete.
struct Upload {
    input: Box<dyn Read + Send>,
    has_begun: bool,
    cancel: Cancel,
}

impl Read for Upload {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.input.read(buffer);
        self.has_begun |= read.is_ok();
        // Half of an input is of no use, but most commands never read theirs.
        if read.is_err() && self.has_begun {
            self.cancel.cancel();
        }
        while read.is_err() && self.cancel.check().is_ok() {
            std::thread::sleep(TICK);
        }
        read
    }
}

fn start(
    exec: &Exec,
    cwd: &Path,
    input: Option<Box<dyn Read + Send>>,
    job: Option<&RunningJob>,
    watch: Option<Order>,
    scope: &Scope,
) -> Result<Running, Failure> {
    let text = if exec.escaped { Word::from_wire(&exec.command) } else { exec.command.as_str().into() };
    if !text.is_exact() {
        return Err(Failure::invalid("a command with unknown parts can be judged, but not run; send it whole"));
    }
    let mut command = process::shell(&text.to_os());
    command.current_dir(cwd).env("PWD", cwd).env_remove("SSH_ORIGINAL_COMMAND");
    command.envs(scope.login_path.get(&scope.dirs.home, &mut Vec::new()).map(|path| ("PATH", path)));
    let input = exec.input.clone().map(|given| Box::new(io::Cursor::new(given.0)) as _).or(input);
    let streams = match (exec.background, exec.tty) {
        (true, true) => Streams::Terminal,
        (true, false) => Streams::Merged,
        (false, _) => Streams::Apart,
    };
    let started = match watch {
        Some(order) => process::start_watched(&command, input, streams, order),
        None => process::start(command, input, streams, scope.host.confinement()),
    };
    let mut running = started.map_err(|error| Failure::io("cannot start the shell", error))?;
    (running.stop_marker, running.includes_children) = (job.map(RunningJob::stop_marker), exec.background);
    Ok(running)
}

pub(super) fn outcome_of(end: io::Result<End>) -> Result<Outcome, Failure> {
    Ok(match end.map_err(|error| Failure::io("the command was cut short", error).with_effect(Effect::Unknown))? {
        End::Exited(status) => Outcome { status: Some(status), ..Outcome::applied() },
        End::TimedOut => Outcome {
            effect: Effect::Unknown,
            status: Some(TIMED_OUT.into()),
            timed_out: Some(true),
            ..Outcome::default()
        },
    })
}

/// Runs a command that nobody waits for. `started` is called once it runs.
pub(crate) fn run_in_background(
    exec: &Exec,
    job: &mut RunningJob,
    watch: Option<Order>,
    scope: &Scope,
    started: impl FnOnce(),
) -> Result<Outcome, Failure> {
    let input = exec.input.is_none().then(|| job.open_input()).transpose();
    let input = input.map_err(|error| Failure::io("cannot make the job's input", error))?;
    let login_modes = LoginModes::note(scope);
    let running = start(exec, &scope.cwd, input, Some(job), watch, scope)?;
    let watcher = running.watcher();
    started();
    job.note_leader(running.group);
    job.note_secrets(scope);
    let end = running.finish(exec.timeout.map(Duration::from_secs_f64), &scope.cancel, &mut |_, bytes| {
        job.spool.write(bytes);
        Ok(())
    });
    let Settled { change, warnings, .. } = watcher.map(|watcher| watcher.finish()).unwrap_or_default();
    Ok(Outcome { change, warnings: [warnings, login_modes.restore()].concat(), ..outcome_of(end)? })
}

pub(super) fn run(
    exec: &Exec,
    cwd: &Path,
    scope: &Scope,
    mut delivery: Delivery,
    io: &mut Io,
) -> Result<Outcome, Failure> {
    let (stream, mut job, mut warnings) = (delivery.stream, delivery.job.take(), Vec::new());
    // This can take seconds, in which the caller may give up.
    scope.login_path.get(&scope.dirs.home, &mut warnings);
    io.cancel.check_before_change()?;
    let mut input = if stream { io.input.take() } else { None };
    if job.is_some() && scope.host_name.is_some() {
        io.cancel.outlive_link();
        input = input.map(|input| Box::new(Upload { input, has_begun: false, cancel: io.cancel.clone() }) as _);
    }
    let login_modes = LoginModes::note(scope);
    let running = start(exec, cwd, input, job.as_deref(), delivery.watch.take(), scope)?;
    let watcher = running.watcher();
    let (mut stdout, mut stderr) = (Captured::default(), Captured::default());
    let mut lost_link = None;
    let mut deliver = |channel, bytes: &[u8]| {
        match channel {
            _ if lost_link.is_some() => {}
            _ if stream => {
                let sent = bytes.chunks(CHUNK).try_for_each(|chunk| (io.output)(channel, chunk));
                match sent.map_err(|error| Failure::io("the command was cut short", error)) {
                    Err(failure) if failure.code == Code::LinkLost => lost_link = Some(failure),
                    sent => sent?,
                }
            }
            Channel::Stderr => stderr.push(bytes),
            _ => stdout.push(bytes),
        }
        Ok(())
    };
    let mut masked = [Channel::Stdout, Channel::Stderr].map(|channel| (channel, delivery.masked_stream()));
    let mut take = |channel, bytes: &[u8]| {
        if let Some(job) = &mut job {
            job.spool.write(bytes);
        }
        match masked.iter_mut().find(|(own, _)| *own == channel) {
            Some((_, Some(masked))) => deliver(channel, &masked.push(bytes)),
            _ => deliver(channel, bytes),
        }
    };
    let end = running.finish(exec.timeout.map(Duration::from_secs_f64), &io.cancel, &mut take);
    let watched = watcher.map(|watcher| watcher.finish()).unwrap_or_default();
    warnings.extend(watched.warnings.into_iter().chain(login_modes.restore()));
    let end = end.and_then(|end| {
        let mut rests = masked.into_iter().filter_map(|(channel, masked)| Some((channel, masked?.finish())));
        rests.try_for_each(|(channel, rest)| deliver(channel, &rest)).map(|()| end)
    });
    let mut outcome = Outcome {
        job: job.as_ref().map(|job| job.stored.record.id.clone()),
        change: watched.change,
        warnings,
        ..outcome_of(end)?
    };
    if let Some(job) = job {
        job.lost_link = lost_link;
    }
    if !stream {
        stdout.trim();
        stderr.trim();
        outcome.truncated = Some(stdout.cut || stderr.cut);
        (outcome.stdout, outcome.stderr) = (Some(stdout.bytes.into()), Some(stderr.bytes.into()));
    }
    Ok(outcome)
}

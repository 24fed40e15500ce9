//! Running a shell command.

use std::path::Path;
use std::time::Duration;

use hookgate_protocol::{CHUNK, Channel, Effect, Exec, Failure, Io, Outcome, TIMED_OUT};
use hookgate_shell::Word;

use super::Delivery;
use crate::process::{self, End};
use crate::scope::Scope;

/// Output that is not streamed keeps this much of its start and of its end.
const KEPT: usize = 512 << 10;

#[derive(Default)]
struct Captured {
    bytes: Vec<u8>,
    cut: bool,
}

impl Captured {
    fn push(&mut self, bytes: &[u8]) {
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

pub(super) fn run(
    exec: &Exec,
    cwd: &Path,
    scope: &Scope,
    delivery: &Delivery,
    io: &mut Io,
) -> Result<Outcome, Failure> {
    let stream = delivery.stream;
    let text = if exec.escaped { Word::from_wire(&exec.command) } else { exec.command.as_str().into() };
    if !text.is_exact() {
        return Err(Failure::invalid("a command with unknown parts can be judged, but not run; send it whole"));
    }
    let mut command = process::shell(&text.to_os());
    command.current_dir(cwd).env("PWD", cwd).env_remove("SSH_ORIGINAL_COMMAND");
    let input = if stream { io.input.take() } else { None };
    let running = process::start(command, input, scope.host.confinement())
        .map_err(|error| Failure::io("cannot start the shell", error))?;
    let (mut stdout, mut stderr) = (Captured::default(), Captured::default());
    let mut deliver = |channel, bytes: &[u8]| {
        match channel {
            _ if stream => bytes.chunks(CHUNK).try_for_each(|chunk| (io.output)(channel, chunk))?,
            Channel::Stderr => stderr.push(bytes),
            _ => stdout.push(bytes),
        }
        Ok(())
    };
    let mut masked = [Channel::Stdout, Channel::Stderr].map(|channel| (channel, delivery.masked_stream()));
    let mut take = |channel, bytes: &[u8]| match masked.iter_mut().find(|(own, _)| *own == channel) {
        Some((_, Some(masked))) => deliver(channel, &masked.push(bytes)),
        _ => deliver(channel, bytes),
    };
    let end = running.finish(exec.timeout.map(Duration::from_secs_f64), &io.cancel, &mut take);
    let end = end.and_then(|end| {
        let mut rests = masked.into_iter().filter_map(|(channel, masked)| Some((channel, masked?.finish())));
        rests.try_for_each(|(channel, rest)| deliver(channel, &rest)).map(|()| end)
    });
    let mut outcome =
        match end.map_err(|error| Failure::io("the command was cut short", error).with_effect(Effect::Unknown))? {
            End::Exited(status) => Outcome { status: Some(status), ..Outcome::applied() },
            End::TimedOut => Outcome {
                effect: Effect::Unknown,
                status: Some(TIMED_OUT.into()),
                timed_out: Some(true),
                ..Outcome::default()
            },
        };
    if !stream {
        stdout.trim();
        stderr.trim();
        outcome.truncated = Some(stdout.cut || stderr.cut);
        (outcome.stdout, outcome.stderr) = (Some(stdout.bytes.into()), Some(stderr.bytes.into()));
    }
    Ok(outcome)
}

//! Running one of the host's named actions.

use std::process::Command;

use hookgate_protocol::{CHUNK, Cancel, Channel, Effect, Failure, Io, Outcome};

use super::Delivery;
use super::exec::{Captured, outcome_of};
use crate::prepare::ActionWork;
use crate::process::{self, Streams};
use crate::scope::Scope;

const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Half a restart is worse than a whole one, so it runs to its end whatever becomes of the caller.
pub(super) fn run(work: ActionWork, scope: &Scope, delivery: &Delivery, io: &mut Io) -> Result<Outcome, Failure> {
    let (mut stdout, mut stderr) = (Captured::default(), Captured::default());
    let outcome = match work {
        ActionWork::List(text) => {
            stdout.push(text.as_bytes());
            Outcome { status: Some(0), ..Outcome::applied() }
        }
        ActionWork::Run { id, argv, timeout } => {
            io.cancel.check_before_change()?;
            let mut command = Command::new(argv.first().map_or("", String::as_str));
            command.args(argv.iter().skip(1)).current_dir("/").env_clear();
            command.env("PATH", PATH).env("HOME", &scope.dirs.home).env("HOOKGATE_ACTION", &id);
            let running = process::start(command, None, Streams::Apart, None)
                .map_err(|error| Failure::io(format_args!("cannot start the action {id}"), error))?;
            outcome_of(running.finish(Some(timeout), &Cancel::default(), &mut |channel, bytes| {
                if channel == Channel::Stderr { &mut stderr } else { &mut stdout }.push(bytes);
                Ok(())
            }))?
        }
    };
    let shown = |Captured { bytes, .. }| delivery.masker.as_ref().map(|masker| masker.masked(&bytes)).unwrap_or(bytes);
    let [stdout, stderr] = [stdout, stderr].map(shown);
    if !delivery.stream {
        return Ok(Outcome { stdout: Some(stdout.into()), stderr: Some(stderr.into()), ..outcome });
    }
    for (channel, bytes) in [(Channel::Stdout, stdout), (Channel::Stderr, stderr)] {
        let sent = bytes.chunks(CHUNK).try_for_each(|chunk| (io.output)(channel, chunk));
        sent.map_err(|error| Failure::io("its output was lost", error).with_effect(Effect::Applied))?;
    }
    Ok(outcome)
}

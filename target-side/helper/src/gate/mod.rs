//! sshd's forced command. It serves a controller or a transfer, or judges and runs a plain `ssh host command`.

mod handles;
mod push;
mod rsync;
mod session;
mod sftp;

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use hookgate_config::Decision;
use hookgate_judge::NO_TRANSFERS;
use hookgate_protocol::text::lines;
use hookgate_protocol::{
    Amend, Cancel, Channel, Commit, Context, Event, Exec, Failure, FollowUp, Io, Judge, Judgement, NOT_RUN,
    START_COMMAND, Service, TargetPath, Then, serve,
};
use hookgate_shell::Word;
use rustix::event::{PollFd, PollFlags, poll};

use self::session::{Session, TOO_OLD};
use crate::pipeline::{Helper, PLAIN_SSH};
use crate::{stdio, sys};

const NO_LOGIN: &str = "this host gives no login shell; run one command with `ssh HOST COMMAND`, or use hookgate";

pub(crate) fn run(host_policy: &Path) -> u8 {
    sys::forbid_tracing();
    let (helper, session) = (Arc::new(Helper::new(host_policy, true, true)), Session::current());
    let command =
        std::env::var_os("SSH_ORIGINAL_COMMAND").map(|command| Word::from_os(command).to_wire()).unwrap_or_default();
    if session.is_too_old(&helper) {
        helper.log_refusal(&command, TOO_OLD);
        let _ = writeln!(io::stderr(), "hookgate: {TOO_OLD}");
        session.close();
        return NOT_RUN;
    }
    // One command may run to its end, but these two take ever new requests.
    if (command == START_COMMAND || sftp::is_server(&command)) && session.close_when_due(helper.clone()).is_err() {
        return NOT_RUN;
    }
    if command == START_COMMAND {
        return stdio::serve(&helper, true);
    }
    let speaks_sftp = sftp::is_server(&command);
    let result = if let Some(reason) = refusal_of(&helper, &command) {
        helper.log_refusal(&command, reason);
        Err(format!("denied: {reason}"))
    } else {
        let serve =
            || transfer(&helper, &command).map_or_else(|| plain(&helper, command.clone()), |status| status.map(Ok));
        hookgate_protocol::work::guarded(serve).unwrap_or_else(|failure| Err(failure.message))
    };
    result.unwrap_or_else(|message| {
        let message = format!("hookgate: {}", lines(&message));
        let _ = writeln!(io::stderr(), "{message}");
        if speaks_sftp {
            let _ = sftp::refuse(&message);
        }
        NOT_RUN
    })
}

/// What is refused unread. Taken for an ordinary command, rsync's server would seem to copy the whole home.
fn refusal_of(helper: &Helper, command: &str) -> Option<&'static str> {
    if command.trim().is_empty() {
        return Some(NO_LOGIN);
    }
    let rules = &helper.host_policy().rules;
    (rsync::is_server(command) && !rules.serves_transfers && rules.error.is_none()).then_some(NO_TRANSFERS)
}

/// `None` for any other command, and on a host that serves no transfers.
fn transfer(helper: &Helper, command: &str) -> Option<Result<u8, Failure>> {
    if !helper.host_policy().rules.serves_transfers {
        None
    } else if sftp::is_server(command) {
        Some(sftp::serve(helper))
    } else if rsync::is_server(command) {
        Some(rsync::serve(helper, command))
    } else {
        push::repository_in(command).map(|repository| push::serve(helper, &repository))
    }
}

/// The command's status, or why it was refused.
fn plain(helper: &Helper, command: String) -> Result<Result<u8, String>, Failure> {
    let cancel = Cancel::default();
    cancel_when_client_leaves(cancel.clone());
    let mut stdout = serve::raw_stdout().map_err(|error| Failure::io("cannot use stdout", error))?;
    let output = Box::new(move |channel, bytes: &[u8]| match channel {
        Channel::Stderr => io::stderr().write_all(bytes),
        Channel::Stdout | Channel::Stdin => stdout.write_all(bytes),
    });
    let mut io = Io { input: Some(Box::new(io::stdin())), output, cancel };
    // As under a login shell, the command starts in the home.
    let context = Context { agent: Some(PLAIN_SSH.into()), cwd: Some(TargetPath::in_home("")), ..Context::default() };
    let request = Judge {
        stream: true,
        ..Judge::new(Event::Exec(Exec { command, escaped: true, ..Exec::default() }), context.clone(), Then::Commit)
    };
    let mut judgement = helper.judge(request, &mut io)?;
    join_remote_parts(helper, &mut judgement, &context, &mut io)?;
    let verdict = judgement.verdict;
    warn(&judgement.warnings);
    let outcome = match (verdict.decision, judgement.outcome, judgement.plan) {
        (Decision::Allow, Some(outcome), _) => outcome,
        (Decision::Allow, None, Some(plan)) => helper.commit(Commit { plan, ..Commit::default() }, &mut io)?,
        _ => return Ok(Err(format!("denied: {} [{}]", verdict.reason, verdict.rule))),
    };
    warn(&outcome.warnings);
    Ok(Ok(outcome.status.and_then(|status| u8::try_from(status).ok()).unwrap_or(u8::MAX)))
}

fn warn(warnings: &[String]) {
    for warning in warnings {
        let _ = writeln!(io::stderr(), "hookgate: {}", lines(warning));
    }
}

/// No other host can be asked from here, so each part is judged by its text.
fn join_remote_parts(
    helper: &Helper,
    judgement: &mut Judgement,
    context: &Context<TargetPath>,
    io: &mut Io,
) -> Result<(), Failure> {
    let Some(FollowUp::RemoteParts(parts)) = judgement.follow_up.take() else { return Ok(()) };
    let mut records = Vec::from_iter(judgement.record.take());
    for part in parts {
        let estimated =
            helper.judge(Judge { partial: true, ..Judge::new(part.estimate(), context.clone(), Then::Stop) }, io)?;
        records.extend(estimated.record);
        judgement.verdict.absorb(estimated.verdict);
    }
    if judgement.verdict.decision == Decision::Deny
        && let Err(failure) = helper.amend(Amend { records, verdict: judgement.verdict.clone() })
    {
        tracing::warn!("the log does not show this denial: {failure}");
    }
    Ok(())
}

/// sshd closes the output pipes when its client goes; the end of stdin alone means nothing.
fn cancel_when_client_leaves(cancel: Cancel) {
    let _ = std::thread::Builder::new().spawn(move || {
        let stderr = io::stderr();
        loop {
            let mut polled = [PollFd::new(&stderr, PollFlags::empty())];
            if poll(&mut polled, None).is_ok_and(|ready| ready > 0) {
                return cancel.cancel();
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    });
}

/// Reads a line as each thing that a client of the gate can send besides a command, for the fuzzer.
#[cfg(fuzzing)]
pub fn read_client_line(line: &str) {
    let _ = rsync::checked(&Vec::from_iter(line.split(' ')));
    push::as_outbound(&push::repository_in(line).unwrap_or_default(), line);
}

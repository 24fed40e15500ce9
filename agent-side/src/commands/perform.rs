//! Takes an operation from its verdict, through any dialog, to its effect.

use std::io::{self, IsTerminal, Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hookgate_config::Decision;
use hookgate_gateway::{Gateway, Options, Place};
use hookgate_protocol::serve::raw_stdout;
use hookgate_protocol::text::lines;
use hookgate_protocol::work::guarded;
use hookgate_protocol::{
    CONTENT_LIMIT, Cancel, Channel, Commit, Event, Failure, FollowUp, Io, Judge, Judgement, SMALL_CONTENT, Service,
    Sink, Then,
};

use super::operation::Operation;
use super::progress::{Counted, Progress};
use super::report::Report;
use crate::globals::{Globals, context_at};
use crate::{dialog, interrupt, output, status};

/// Lets a host report that a command timed out before this side gives up on the host.
const TIME_TO_REPORT: Duration = Duration::from_millis(250);

pub(crate) fn check(operation: Operation, globals: &Globals) -> Result<u8, Failure> {
    let request = Judge::new(operation.into_event(globals.timeout)?, context_at(globals.place()?), Then::Stop);
    let gateway = Gateway::new(globals.options_for_person());
    let judgement = judge(&gateway, request, &Progress::new(), &mut Io::quiet(globals.cancel()))?;
    if globals.json {
        output::print_json(&judgement.verdict);
    } else {
        output::print_line(&format!("{}: {}", judgement.verdict.decision, dialog::summarise(&judgement.verdict)));
    }
    Ok(status::of_decision(judgement.verdict.decision))
}

pub(crate) fn perform(operation: Operation, globals: &Globals) -> u8 {
    let mut report = Report::new(matches!(operation, Operation::Exec { .. }));
    let progress = Progress::new();
    report.failure = guarded(|| attempt(operation, globals, &progress, &mut report)).err();
    progress.finish();
    let status = report.print(globals.json);
    interrupt::pass_on();
    status
}

fn attempt(operation: Operation, globals: &Globals, bar: &Progress, report: &mut Report) -> Result<(), Failure> {
    let event = operation.into_event(globals.timeout)?;
    let (name, shown) = (event.name(), bar.clone());
    let progress = Arc::new(move |done, total| shown.show(done, Some(total)));
    let gateway = Gateway::new(Options { progress: Some(progress), ..globals.options_for_person() });
    let command = if let Event::Exec(exec) = &event { Some(exec.command.clone()) } else { None };
    let switch = if event.only_looks() { Cancel::default() } else { interrupt::watch() };
    let limit = globals.timeout.map(|timeout| if command.is_some() { timeout + TIME_TO_REPORT } else { timeout });
    let stream = !globals.json || !event.only_looks();
    let request = Judge { stream, ..Judge::new(event, context_at(globals.place()?), Then::Commit) };
    report.operation = name;

    let Report { judgement, approved, stdout, stderr, .. } = report;
    let output = if globals.json { keep(stdout, stderr) } else { pass_on((name == "read").then_some(bar))? };
    let mut io = Io { input: Some(Box::new(io::stdin())), output, cancel: switch.within(limit) };
    let began = Instant::now();
    let judgement = judgement.insert(judge(&gateway, request, bar, &mut io)?);
    let Some(plan) = judgement.plan.take().filter(|_| judgement.verdict.decision == Decision::Ask) else {
        return Ok(());
    };
    let left = limit.map(|limit| limit.saturating_sub(began.elapsed()));
    let command =
        command.map(|command| format!("\n  command: {}", lines(&command).replace('\n', "\n    "))).unwrap_or_default();
    *approved = dialog::confirm(&format!("hookgate: {}{command}\nAllow this {name}?", dialog::describe(judgement)));
    if *approved {
        // The time that a person takes is not the host's.
        io.cancel = switch.within(left);
        judgement.outcome = Some(gateway.commit(Commit { plan, approved: true }, &mut io)?);
    }
    Ok(())
}

/// The bar is shown only on the way into a file, since a pager or the terminal itself may be showing the bytes.
fn pass_on(bar: Option<&Progress>) -> Result<Sink<'_>, Failure> {
    let mut stdout = raw_stdout().map_err(|error| Failure::io("cannot use stdout", error))?;
    let bar = bar.filter(|_| stdout.metadata().is_ok_and(|metadata| metadata.is_file()));
    Ok(Box::new(move |channel, bytes| {
        bar.inspect(|bar| bar.advance(bytes.len()));
        let written = if channel == Channel::Stderr { io::stderr().write_all(bytes) } else { stdout.write_all(bytes) };
        Ok(written.map_err(output::unwritable)?)
    }))
}

/// Keeps one byte beyond the limit, to show that there was more.
fn keep<'a>(stdout: &'a mut Vec<u8>, stderr: &'a mut Vec<u8>) -> Sink<'a> {
    Box::new(|channel, bytes| {
        let kept = if channel == Channel::Stderr { &mut *stderr } else { &mut *stdout };
        bytes.take((CONTENT_LIMIT + 1).saturating_sub(kept.len() as u64)).read_to_end(kept).map(drop)
    })
}

/// A write's content goes inside the request if it is small or if a hook or dialog wants it, and is streamed otherwise.
fn judge(gateway: &Gateway, request: Judge<Place>, bar: &Progress, io: &mut Io) -> Result<Judgement, Failure> {
    let Event::Write { path, .. } = &request.event else { return gateway.judge(request, io) };
    if request.then == Then::Stop && io::stdin().is_terminal() {
        return gateway.judge(request, io);
    }
    let with = |content: Option<Vec<u8>>, offers_content| Judge {
        event: Event::Write { path: path.clone(), content: content.map(Into::into) },
        offers_content,
        ..request.clone()
    };
    let streamed = |start| Box::new(Counted(io::Cursor::new(start).chain(io::stdin()), bar.clone()));
    let mut start = Vec::new();
    if !ends_within(SMALL_CONTENT, &mut start)? {
        io.input = Some(streamed(start.clone()));
        let judgement = gateway.judge(with(None, true), io)?;
        if !matches!(judgement.follow_up, Some(FollowUp::WantsContent)) {
            return Ok(judgement);
        }
        if !ends_within(CONTENT_LIMIT, &mut start)? {
            io.input = Some(streamed(start));
            return gateway.judge(with(None, false), io);
        }
    }
    gateway.judge(with(Some(start), false), io)
}

/// Reads stdin on into `start`, until it ends or passes `limit`.
fn ends_within(limit: u64, start: &mut Vec<u8>) -> Result<bool, Failure> {
    let wanted = (limit + 1).saturating_sub(start.len() as u64);
    io::stdin().take(wanted).read_to_end(start).map_err(|error| Failure::io("cannot read stdin", error))?;
    Ok(start.len() as u64 <= limit)
}

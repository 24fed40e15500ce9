//! Takes an operation from its verdict, through any dialog, to its effect.

use std::io::{self, IsTerminal, Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hookgate_config::Decision;
use hookgate_gateway::{Gateway, Options, Place};
use hookgate_protocol::work::guarded;
use hookgate_protocol::{
    CONTENT_LIMIT, Cancel, Channel, Context, Effect, Event, Exec, Failure, FollowUp, Io, Judge, Judgement,
    SMALL_CONTENT, Service, Sink, Then,
};

use super::operation::Operation;
use super::progress::{Counted, Progress};
use super::report::Report;
use crate::globals::Globals;
use crate::question::{self, Question, Settled};
use crate::terminal::interrupt;
use crate::wording::summarise;
use crate::workplace::Workplace;
use crate::{output, status};

/// Lets a host report that a command timed out before this side gives up on the host.
const TIME_TO_REPORT: Duration = Duration::from_millis(250);

pub(crate) fn check(operation: Operation, globals: &Globals) -> Result<u8, Failure> {
    let (event, context) = at_workplace(operation.into_event(globals.timeout)?, globals)?;
    let request = Judge::new(event, context, Then::Stop);
    let gateway = Gateway::new(globals.options_for_person());
    let judgement = judge(&gateway, request, &Progress::new(), &mut Io::quiet(globals.cancel()))?;
    if globals.json {
        output::print_json(&judgement.verdict);
    } else {
        output::print_line(&format!("{}: {}", judgement.verdict.decision, summarise(&judgement.verdict)));
    }
    Ok(status::of_decision(judgement.verdict.decision))
}

fn at_workplace(event: Event<Place>, globals: &Globals) -> Result<(Event<Place>, Context<Place>), Failure> {
    let here = Workplace::of(globals)?;
    let event = event.map_paths(&mut |place| Ok::<_, Failure>(here.carry_over(place)))?;
    Ok((event, Context { mask: globals.mask, ..here.context() }))
}

/// With `is_command`, the exit status is that of the command which it runs.
pub(crate) fn perform(event: Result<Event<Place>, Failure>, is_command: bool, globals: &Globals) -> u8 {
    let mut report = Report::new(is_command);
    let progress = Progress::new();
    let failure = guarded(|| attempt(event?, globals, &progress, &mut report)).err();
    // A host may have finished before it heard that its output had nowhere to go.
    report.failure = failure.or(output::take_loss().map(|loss| loss.with_effect(Effect::Applied)));
    progress.finish();
    let status = report.print(globals.json);
    interrupt::pass_on();
    status
}

fn attempt(event: Event<Place>, globals: &Globals, bar: &Progress, report: &mut Report) -> Result<(), Failure> {
    let (event, context) = at_workplace(event, globals)?;
    let name = if matches!(event, Event::Exec(Exec { background: true, .. })) { "job" } else { event.name() };
    let gateway = gateway_with_progress(globals, bar.clone());
    let cancel = if event.only_looks() { Cancel::default() } else { interrupt::watch() };
    let extra_time = if matches!(event, Event::Exec(_)) { TIME_TO_REPORT } else { Duration::ZERO };
    // A job's timeout is its own, and not that of its start.
    let time_limit = globals.timeout.filter(|_| name != "job").map(|timeout| timeout + extra_time);
    let stream = !globals.json || !event.only_looks();
    let request = Judge { stream, ..Judge::new(event.clone(), context.clone(), Then::Commit) };
    report.operation = name;
    report.remote_cwd = context.cwd.as_ref().filter(|cwd| cwd.host().is_some()).map(ToString::to_string);

    let Report { judgement, approved, stdout, stderr, .. } = report;
    let output =
        if globals.json { keep_output(stdout, stderr) } else { print_output((name == "read").then_some(bar))? };
    let mut io = Io { input: Some(Box::new(io::stdin())), output, cancel: cancel.within(time_limit) };
    let began = Instant::now();
    let judgement = judgement.insert(judge(&gateway, request, bar, &mut io)?);
    let Some(plan) = judgement.plan.take().filter(|_| judgement.verdict.decision == Decision::Ask) else {
        return Ok(());
    };

    // The time that a person takes is not the host's.
    let time_left = time_limit.map(|limit| limit.saturating_sub(began.elapsed()));
    let question = Question::new(std::slice::from_ref(&event), &context, judgement);
    let question = question.in_session(question::terminal::session());
    let choice = question.take_earlier_choice().unwrap_or_else(|| question::terminal::ask(&question, name));
    if let Settled::Approved(approval) = question.settle(choice, &gateway)? {
        approval.remembered.iter().for_each(|text| output::remark(text));
        *approved = true;
        io.cancel = cancel.within(time_left);
        judgement.outcome = Some(gateway.commit(approval.commit(plan), &mut io)?);
    }
    Ok(())
}

fn gateway_with_progress(globals: &Globals, bar: Progress) -> Gateway {
    let progress = Arc::new(move |done, total| bar.show(done, Some(total)));
    Gateway::new(Options { progress: Some(progress), ..globals.options_for_person() })
}

/// The bar is shown only on the way into a file, since a pager or the terminal itself may be showing the bytes.
fn print_output(bar: Option<&Progress>) -> Result<Sink<'_>, Failure> {
    let (mut stdout, mut stderr) = (output::stdout()?, output::stderr()?);
    let bar = bar.filter(|_| stdout.is_file());
    Ok(Box::new(move |channel, bytes| {
        bar.inspect(|bar| bar.advance(bytes.len()));
        if channel == Channel::Stderr { stderr.write_all(bytes) } else { stdout.write_all(bytes) }
    }))
}

/// Keeps one byte beyond the limit, to show that there was more.
fn keep_output<'a>(stdout: &'a mut Vec<u8>, stderr: &'a mut Vec<u8>) -> Sink<'a> {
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

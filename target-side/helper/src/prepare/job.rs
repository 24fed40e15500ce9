//! The facts of giving input to a job, and of stopping one.

use std::collections::HashSet;

use hookgate_judge::About;
use hookgate_protocol::{COMMAND_LIMIT, Code, Exec, Failure, JobInput};
use hookgate_shell::{Concern, Effect, Report, Resumed, StepEffect, Surroundings, Word};

use super::command::from_report;
use super::{Prepared, Work};
use crate::jobs::{GivenInput, MOST_SOURCES, StoredJob};
use crate::scope::Scope;
use crate::sys;

const LONGEST_TYPED_LINE: usize = 4095;

/// Something to be done to a job.
pub(crate) struct JobWork {
    pub(crate) job: StoredJob,
    pub(crate) act: JobAct,
}

/// What that is.
pub(crate) enum JobAct {
    Input {
        bytes: Vec<u8>,
        close: bool,
        /// What the job's list of input is to say of it.
        given: GivenInput,
        /// A shell or an interpreter runs it. Any other input may be a password, so no log or hook gets it.
        is_command: bool,
    },
    Stop,
}

/// The whole lines that the job has read, and the start of the line that new input goes on with.
/// `None` if some of that is not known.
fn read_so_far(given: Vec<GivenInput>, is_terminal: bool) -> Option<(Vec<String>, String)> {
    let (mut pieces, mut line) = (Vec::new(), String::new());
    for GivenInput { text, .. } in given {
        match text? {
            key if is_terminal && is_lone_key(&key) => line.clear(),
            text => line += &as_read(&text, is_terminal),
        }
        let rest = line.split_off(line.rfind('\n').map_or(0, |end| end + 1));
        pieces.push(std::mem::replace(&mut line, rest));
    }
    pieces.retain(|piece| !piece.is_empty());
    Some((pieces, line))
}

/// What follows the last end of a line, with that.
fn last_line(text: &str) -> &str {
    text.rfind(['\r', '\n']).and_then(|end| text.get(end..)).unwrap_or(text)
}

/// Ctrl-C or Ctrl-Z, which discards the line.
fn is_lone_key(text: &str) -> bool {
    ["\x03", "\x1a"].contains(&text)
}

fn as_read(text: &str, is_terminal: bool) -> String {
    if is_terminal { text.replace('\r', "\n") } else { text.into() }
}

/// Leaves in `report` only what the input adds to what the job would do without any.
fn subtract(report: &mut Report, without_input: &Report) {
    let known: HashSet<String> =
        without_input.effects.iter().map(|it| format!("{:?}", (&it.effect, &it.step))).collect();
    report.effects.retain_mut(|StepEffect { effect, step }| {
        // Every program of the job could read the input, which alone is no news.
        let input = if let Effect::Run(run) = effect { run.input.take() } else { None };
        let is_new = !known.contains(&format!("{:?}", (&effect, step)));
        if let Effect::Run(run) = effect {
            run.input = input;
        }
        is_new
    });
    let known: HashSet<String> = without_input.remote_parts.iter().map(|part| format!("{part:?}")).collect();
    report.remote_parts.retain(|part| !known.contains(&format!("{part:?}")));
}

/// The job's command is analysed anew, with the input as its stdin.
pub(super) fn input(JobInput { job, input, close }: &JobInput, scope: &Scope) -> Result<Prepared, Failure> {
    if input.0.len() > COMMAND_LIMIT {
        return Err(Failure::new(Code::Limit, "the input is over the 1 MiB limit; send it in pieces, or as a file"));
    }
    let job = StoredJob::find(job, scope)?;
    if job.record.tty && input.0.split(|byte| b"\r\n".contains(byte)).any(|line| line.len() > LONGEST_TYPED_LINE) {
        let message = format!("a terminal cuts a line after {LONGEST_TYPED_LINE} bytes; put the text in a file");
        return Err(Failure::new(Code::Limit, message));
    }
    let (command, is_terminal) = (Word::from(job.record.command.as_str()), job.record.tty);
    let given = job.given_input().map_err(|error| Failure::io("cannot read the job's earlier input", error))?;
    let text = str::from_utf8(&input.0).ok().map(|text| as_read(text, is_terminal));
    let (earlier_input, stdin) = match read_so_far(given, is_terminal).zip(text) {
        Some((_, key)) if is_terminal && (is_lone_key(&key) || key == "\x04") => (Vec::new(), Some(String::new())),
        Some(((pieces, line), text)) => (pieces, Some(line + &text)),
        None => (Vec::new(), None),
    };
    let has_keys =
        is_terminal && stdin.as_ref().is_some_and(|text| text.contains(|c: char| c.is_control() && c != '\n'));
    let readers = job.leader().map(sys::readers_of_stdin).unwrap_or_default();
    let resumed = Some(Resumed { earlier_input, directories: readers.directories });
    let surroundings = Surroundings { resumed, ..scope.surroundings() };
    let analyse = |stdin: Option<&str>| hookgate_shell::analyse(&command, stdin.map(Word::from), scope, &surroundings);
    let (mut report, mut without_input) = (analyse(stdin.as_deref()), analyse(Some("")));
    subtract(&mut report, &without_input);
    let (is_command, is_sent_on) = (report.runs_input && !readers.hides_typing, !report.remote_parts.is_empty());
    // Where commands are permitted one by one, so must be the one that reads this.
    if surroundings.scrutiny.strict {
        report.effects.append(&mut without_input.effects);
    }
    let mut prepared = from_report(report, scope);
    prepared.facts.push(About::Shell.into());
    if has_keys && (is_command || is_sent_on) {
        let reason = "a control key or a tab could make the terminal run another line; type the line plainly";
        prepared.facts.push(About::Doubt(Concern::new("shell.hidden", reason)).into());
    }
    let is_replayed = is_command || is_sent_on && !readers.hides_typing;
    let given = GivenInput {
        text: str::from_utf8(&input.0).ok().map(|text| if is_replayed { text } else { last_line(text) }.into()),
        change: None,
        sources: prepared.sources().take(MOST_SOURCES).map(Into::into).collect(),
        reaches: prepared.remote_parts.clone(),
    };
    let act = JobAct::Input { bytes: input.0.clone(), close: *close, given, is_command };
    Ok(Prepared { work: Work::Job(JobWork { job, act }.into()), ..prepared })
}

/// Whoever could start a job may stop it. For anybody else that is a `kill`.
pub(super) fn stop(id: &str, scope: &Scope) -> Result<Prepared, Failure> {
    let job = StoredJob::find(id, scope)?;
    let is_own = job.record.agent == scope.context.agent;
    let kill = Exec { command: "kill %1".into(), ..Exec::default() };
    let facts = if is_own { Vec::new() } else { super::command::exec(&kill, scope)?.facts };
    Ok(Prepared { facts, work: Work::Job(JobWork { job, act: JobAct::Stop }.into()), ..Prepared::default() })
}

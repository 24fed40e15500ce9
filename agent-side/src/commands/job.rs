//! `hookgate job`: commands that outlive the link to their host.

use std::io::{self, Read, Write};
use std::time::Duration;

use hookgate_gateway::Gateway;
use hookgate_protocol::text::one_line;
use hookgate_protocol::{
    COMMAND_LIMIT, Cancel, Code, Event, Exec, Failure, Io, Job, JobInput, JobOutput, JobRequest, JobState, Jobs, Query,
    Route, Service, TIMED_OUT, Topic,
};
use serde::de::DeserializeOwned;

use super::operation::CommandWords;
use super::perform::perform;
use crate::globals::Globals;
use crate::job_text::{fate_of, row};
use crate::output::{self, print_json, print_line, remark, report_failure};
use crate::status;
use crate::workplace::context_of;

/// Lets a host answer that a job still runs before this side gives up on the host.
const TIME_TO_REPORT: Duration = Duration::from_secs(5);

#[doc = concat!("The subcommands of `hookgate job`.")]
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub(crate) enum JobCommand {
    /// Start a command in the background, and print its job's id. With --timeout, it is ended after that long
    Start {
        /// Give it a terminal, for a program that insists on one
        #[arg(long)]
        tty: bool,
        #[command(flatten)]
        command: CommandWords,
    },
    /// List the jobs of the working directory's host, newest first
    List,
    /// Print what a job has printed, on stdout and stderr alike
    Output {
        id: String,
        /// Go on until the job ends
        #[arg(short, long)]
        follow: bool,
        /// Start at this byte, counted from 0
        #[arg(long, value_name = "BYTE", default_value_t = 0, hide_default_value = true)]
        from: u64,
    },
    /// Pass what comes on stdin to a job
    Input {
        id: String,
        /// End the job's input after that
        #[arg(long)]
        close: bool,
    },
    /// Wait for a job's end, and exit with its status
    #[command(after_help = "Exit status: the job's own, or 124 timed out, 125 no such job, 255 died or out of reach.")]
    Wait { id: String },
    /// End a job, with its whole process group
    Stop { id: String },
}

pub(crate) fn run(command: JobCommand, globals: &Globals) -> Result<u8, Failure> {
    let timeout = globals.timeout.map(|timeout| timeout.as_secs_f64());
    let wanted = |id| JobRequest { id, timeout, stream: !globals.json, ..JobRequest::default() };
    match command {
        JobCommand::Start { tty, command } => {
            let exec = Exec { command: command.into_text(), timeout, background: true, tty, ..Exec::default() };
            Ok(perform(Ok(Event::Exec(exec)), false, globals))
        }
        JobCommand::Input { id, close } => {
            let event = read_stdin().map(|input| Event::JobInput(JobInput { job: id, input: input.into(), close }));
            Ok(perform(event, false, globals))
        }
        JobCommand::Stop { id } => Ok(perform(Ok(Event::JobStop { job: id }), false, globals)),
        JobCommand::List => list(globals),
        JobCommand::Output { id, follow, from } => {
            let JobOutput { job, .. } = collect(JobRequest { follow, from, ..wanted(id) }, globals)?;
            Ok(if follow && job.state == JobState::Running { TIMED_OUT } else { status::OK })
        }
        JobCommand::Wait { id } => {
            let waited = collect(JobRequest { wait: true, bytes: Some(0), stream: true, ..wanted(id) }, globals);
            Ok(waited.map_or_else(|failure| status_of_failed_wait(&failure, globals), |answer| status_of(&answer.job)))
        }
    }
}

/// One byte over the limit is enough for the host to refuse it.
fn read_stdin() -> Result<Vec<u8>, Failure> {
    let mut input = Vec::new();
    let read = io::stdin().take(COMMAND_LIMIT as u64 + 1).read_to_end(&mut input);
    read.map(|_| input).map_err(|error| Failure::io("cannot read stdin", error))
}

fn ask<T: DeserializeOwned>(topic: Topic, globals: &Globals) -> Result<T, Failure> {
    let (query, mut stdout) =
        (Query { topic, context: context_of(globals)?, route: Route::default() }, output::stdout()?);
    let cancel = Cancel::default().within(globals.timeout.map(|timeout| timeout + TIME_TO_REPORT));
    let mut io = Io { input: None, output: Box::new(move |_, bytes| stdout.write_all(bytes)), cancel };
    let answer = Gateway::new(globals.options_for_person()).query(query, &mut io)?;
    serde_json::from_value(answer).map_err(|error| Failure::new(Code::Protocol, error.to_string()))
}

fn list(globals: &Globals) -> Result<u8, Failure> {
    match ask::<Jobs>(Topic::Jobs, globals)? {
        listed if globals.json => print_json(&listed),
        Jobs { jobs } if jobs.is_empty() => remark("there is no job here; `hookgate job start COMMAND` starts one"),
        Jobs { jobs } => jobs.iter().for_each(|job| print_line(&row(job))),
    }
    Ok(status::OK)
}

fn collect(wanted: JobRequest, globals: &Globals) -> Result<JobOutput, Failure> {
    let waits = wanted.wait || wanted.follow;
    let answer: JobOutput = ask(Topic::Job(wanted), globals)?;
    let job = &answer.job;
    if globals.json {
        print_json(&answer);
        return Ok(answer);
    }
    if job.state != JobState::Exited && (waits || job.state != JobState::Running) {
        remark(&format!("the job {} {}", one_line(&job.id), fate_of(job)));
    }
    job.feedback.iter().for_each(|item| remark(&format!("hook {}: {}", item.hook, item.feedback)));
    job.warnings.iter().for_each(|warning| remark(warning));
    Ok(answer)
}

fn status_of(job: &Job) -> u8 {
    match job.state {
        JobState::Running => TIMED_OUT,
        _ => job.status.and_then(|status| status.try_into().ok()).unwrap_or(status::LINK_LOST),
    }
}

/// Any usual status could be taken for the job's own.
fn status_of_failed_wait(failure: &Failure, globals: &Globals) -> u8 {
    report_failure(failure, globals.json);
    if matches!(failure.code, Code::NotFound | Code::Invalid) { status::NOT_RUN } else { status::LINK_LOST }
}

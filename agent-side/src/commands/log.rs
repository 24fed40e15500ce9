//! `hookgate log`: audit records from several hosts, merged by time as they stream in.

use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::Scope;

use hookgate_gateway::{Gateway, Place};
use hookgate_protocol::serve::ChunkReader;
use hookgate_protocol::text::{one_line, shorten};
use hookgate_protocol::{Cancel, Code, Failure, Io, LogFilter, TargetPath, Topic};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::log_heads;
use super::selection::HostArguments;
use crate::globals::Globals;
use crate::json::field;
use crate::output::{self, error_object, print_line, print_with, remark};
use crate::{status, times};

#[doc = concat!("The arguments of `hookgate log`.")]
#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    hosts: HostArguments,
    /// From this time on: an age such as 90m or 2d, or a UTC date or time such as 2026-03-01T08:00
    #[arg(long, value_name = "TIME", value_parser = times::parse)]
    since: Option<String>,
    /// Up to this time
    #[arg(long, value_name = "TIME", value_parser = times::parse)]
    until: Option<String>,
    /// Only events with this verdict
    #[arg(long, value_parser = ["allow", "ask", "deny"])]
    decision: Option<String>,
    /// Only events whose rule matches this
    #[arg(long, value_name = "GLOB")]
    rule: Option<String>,
    /// Only events that touched this path on the host, or something in it
    #[arg(long, value_name = "PATH")]
    path: Option<PathBuf>,
    /// Only events of the session whose name starts with this
    #[arg(long)]
    session: Option<String>,
    /// Go on with new records as they are written; with --json, one object to a line
    #[arg(long)]
    follow: bool,
    /// Check that no record was removed, changed or reordered, and exit with 1 if one was
    #[arg(long, conflicts_with_all = ["since", "until", "decision", "rule", "path", "session", "follow"])]
    verify: bool,
}

/// The fields of an audit record that the table shows.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record {
    time: String,
    kind: String,
    agent: Option<String>,
    session: Option<String>,
    check: bool,
    op: String,
    decision: Option<String>,
    would_decide: Option<String>,
    would_rule: Option<String>,
    effect: Option<String>,
    rule: String,
    paths: Vec<String>,
    command: Option<String>,
    approved_by: Option<String>,
}

/// One line of a host's log.
struct Entry<'a> {
    /// The host's place among those that were asked, which orders the records of one moment.
    rank: usize,
    host: &'a str,
    line: String,
    record: Record,
}

fn entries(rank: usize, host: &str, chunks: Receiver<Vec<u8>>) -> impl Iterator<Item = Entry<'_>> {
    let lines = BufReader::new(ChunkReader::new(chunks, Cancel::default())).lines().map_while(Result::ok);
    lines.filter_map(move |line| Some(Entry { rank, host, record: serde_json::from_str(&line).ok()?, line }))
}

pub(crate) fn run(arguments: &Arguments, globals: &Globals) -> Result<u8, Failure> {
    let gateway = Gateway::new(globals.options_for_person());
    let sources = arguments.hosts.sources(&gateway, globals)?;
    if arguments.verify {
        return Ok(log_heads::verify(&gateway, &sources, globals));
    }
    let decision = arguments.decision.clone().and_then(|decision| serde_json::from_value(decision.into()).ok());
    let filter = LogFilter {
        since: arguments.since.clone(),
        until: arguments.until.clone(),
        decision,
        rule: arguments.rule.clone(),
        path: arguments
            .path
            .as_ref()
            .map(|path| path.strip_prefix("~").map_or_else(|_| TargetPath::plain(path), TargetPath::in_home)),
        session: arguments.session.clone(),
        follow: arguments.follow,
    };
    let cancel = globals.cancel();
    let fetch = |place: &Place, chunks: SyncSender<Vec<u8>>| {
        let send = move |_, bytes: &[u8]| chunks.send(bytes.to_vec()).map_err(|_| io::ErrorKind::BrokenPipe.into());
        let mut io = Io { input: None, output: Box::new(send), cancel: cancel.clone() };
        let answer = super::query(&gateway, place.clone(), Topic::Log(filter.clone()), &mut io);
        // The others go on, so this cannot wait for the end.
        if let Some(failure) = answer.as_ref().err().filter(|_| arguments.follow && !output::is_lost()) {
            remark(&failure.message);
        }
        answer
    };
    let longest_name = sources.iter().map(|(host, _)| host.len()).max().unwrap_or(0);
    let width = longest_name.clamp("HOST".len(), super::WIDEST_NAME);
    let (printed, answers) = std::thread::scope(|scope| {
        let mut logs = Vec::new();
        let mut threads = Vec::new();
        for (rank, (host, place)) in sources.iter().enumerate() {
            let (sender, receiver) = sync_channel(2);
            threads.push(std::thread::Builder::new().spawn_scoped(scope, || fetch(place, sender)));
            logs.push(entries(rank, host, receiver));
        }
        let printed = if arguments.follow {
            print_as_they_come(logs, scope, width, globals.json)
        } else {
            let merged = logs
                .into_iter()
                .kmerge_by(|one, other| (&one.record.time, one.rank) < (&other.record.time, other.rank));
            print_with(|out| if globals.json { print_records(merged, out) } else { print_table(merged, width, out) })
        };
        if !printed {
            cancel.cancel();
        }
        let answers: Vec<_> = threads.into_iter().map(|thread| thread.ok()?.join().ok()).collect();
        (printed, answers)
    });
    // The hosts were cut off, so their failures say nothing more.
    if !printed {
        return Ok(status::FAILED);
    }
    let (mut errors, mut status) = (Vec::new(), status::OK);
    for ((host, _), answer) in sources.iter().zip(answers) {
        let answer = answer.unwrap_or_else(|| Err(Failure::new(Code::Internal, "cannot start a thread")));
        let head = |answer: &Value| serde_json::from_value(answer.get("head")?.clone()).ok();
        if let Err(failure) = log_heads::remember_first(host, answer.as_ref().ok().and_then(head)) {
            remark(&failure.message);
        }
        match answer.map(|answer| field(&answer, "damaged")) {
            Ok(damaged) if damaged == "0" => {}
            Ok(damaged) => remark(&format!("{host}: skipped damaged lines: {damaged}")),
            Err(failure) => {
                if !arguments.follow {
                    remark(&failure.message);
                }
                errors.push(json!({"host": host, "error": error_object(&failure)}));
                status = status.max(status::of_failure(&failure));
            }
        }
    }
    if globals.json && !arguments.follow {
        print_line(&format!("],\"errors\":{}}}", Value::from(errors)));
    }
    Ok(status)
}

/// Followed logs have no end to merge them by. Says whether the output could be written.
fn print_as_they_come<'s>(
    logs: Vec<impl Iterator<Item = Entry<'s>> + Send + 's>,
    scope: &'s Scope<'s, '_>,
    width: usize,
    as_json: bool,
) -> bool {
    let (sender, entries) = sync_channel(16);
    for (mut log, sender) in logs.into_iter().zip(std::iter::repeat(sender)) {
        scope.spawn(move || log.try_for_each(|entry| sender.send(entry).ok()));
    }
    let print = |Entry { host, line, record, .. }: Entry| {
        print_with(|out| match line.trim().strip_prefix('{').filter(|_| as_json) {
            Some(fields) => writeln!(out, "{{\"host\":{},{fields}", Value::from(host)),
            None => print_row(columns(record, host), width, out),
        })
    };
    (as_json || print_with(|out| print_table(std::iter::empty(), width, out))) && entries.into_iter().all(print)
}

/// Prints the start of the JSON object. Each record keeps its own text, and gains its host.
fn print_records<'a>(entries: impl Iterator<Item = Entry<'a>>, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(b"{\"records\":[")?;
    let mut separator = "";
    for Entry { host, line, .. } in entries {
        if let Some(fields) = line.trim().strip_prefix('{') {
            write!(out, "{separator}{{\"host\":{},{fields}", Value::from(host))?;
        }
        separator = ",";
    }
    Ok(())
}

/// `width` is that of the column of hosts.
fn print_table<'a>(entries: impl Iterator<Item = Entry<'a>>, width: usize, out: &mut dyn Write) -> io::Result<()> {
    print_row(
        ["TIME (UTC)", "HOST", "AGENT", "SESSION", "WHAT", "OP", "RULE", "SUBJECT"].map(String::from),
        width,
        out,
    )?;
    entries.into_iter().try_for_each(|Entry { host, record, .. }| print_row(columns(record, host), width, out))
}

fn print_row(columns: [String; 8], width: usize, out: &mut dyn Write) -> io::Result<()> {
    let [time, host, agent, session, what, op, rule, subject] = columns;
    writeln!(
        out,
        "{time:<19.19}  {host:<width$}  {agent:<8}  {session:<14.14}  {what:<11}  {op:<9}  {rule:<32}  {subject}"
    )
}

fn columns(record: Record, host: &str) -> [String; 8] {
    // A real refusal is not hidden behind one that is only reported.
    let is_refused = record.decision.as_deref() == Some("deny");
    let what = match (record.kind.as_str(), record.would_decide.filter(|_| !is_refused)) {
        ("approval", _) => "approved".into(),
        (_, Some(would)) => format!("would {would}"),
        _ => record.effect.or(record.decision).unwrap_or_default(),
    };
    let what = if record.check { format!("check {what}") } else { what };
    let mut subject = record.command.unwrap_or_else(|| record.paths.join(" "));
    if let Some(name) = record.approved_by.filter(|_| record.kind == "approval") {
        subject = format!("by {name}: {subject}");
    }
    let [agent, session] = [record.agent, record.session].map(|name| name.unwrap_or_else(|| "-".into()));
    let rule = record.would_rule.filter(|_| !is_refused).unwrap_or(record.rule);
    [&record.time, host, &agent, &session, &what, &record.op, &rule, &shorten(&subject, 200)].map(one_line)
}

//! `hookgate log`: audit records from several hosts, merged by time as they stream in.

use std::io::{self, BufRead, BufReader, Write};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use hookgate_gateway::{Gateway, Place};
use hookgate_protocol::serve::ChunkReader;
use hookgate_protocol::text::{one_line, shorten};
use hookgate_protocol::{Cancel, Code, Failure, Io, LogFilter, Topic};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::selection::HostArguments;
use crate::globals::Globals;
use crate::json::field;
use crate::output::{error_object, print_line, print_with, remark};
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
    let decision = arguments.decision.clone().and_then(|decision| serde_json::from_value(decision.into()).ok());
    let filter = LogFilter {
        since: arguments.since.clone(),
        until: arguments.until.clone(),
        decision,
        rule: arguments.rule.clone(),
    };
    let fetch = |place: &Place, chunks: SyncSender<Vec<u8>>| {
        let send = move |_, bytes: &[u8]| chunks.send(bytes.to_vec()).map_err(|_| io::ErrorKind::BrokenPipe.into());
        let mut io = Io { input: None, output: Box::new(send), cancel: globals.cancel() };
        super::query(&gateway, place.clone(), Topic::Log(filter.clone()), &mut io)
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
        let merged =
            logs.into_iter().kmerge_by(|one, other| (&one.record.time, one.rank) < (&other.record.time, other.rank));
        let printed =
            print_with(|out| if globals.json { print_records(merged, out) } else { print_table(merged, width, out) });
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
        match answer.map(|answer| field(&answer, "damaged")) {
            Ok(damaged) if damaged == "0" => {}
            Ok(damaged) => remark(&format!("{host}: skipped damaged lines: {damaged}")),
            Err(failure) => {
                remark(&failure.message);
                errors.push(json!({"host": host, "error": error_object(&failure)}));
                status = status.max(status::of_failure(&failure));
            }
        }
    }
    if globals.json {
        print_line(&format!("],\"errors\":{}}}", Value::from(errors)));
    }
    Ok(status)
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
    let mut print_row = |[time, host, agent, session, what, op, rule, subject]: [String; 8]| {
        writeln!(
            out,
            "{time:<19.19}  {host:<width$}  {agent:<8}  {session:<14.14}  {what:<11}  {op:<9}  {rule:<32}  {subject}"
        )
    };
    print_row(["TIME (UTC)", "HOST", "AGENT", "SESSION", "WHAT", "OP", "RULE", "SUBJECT"].map(String::from))?;
    for Entry { host, record, .. } in entries {
        print_row(columns(record, host))?;
    }
    Ok(())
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
    let subject = record.command.unwrap_or_else(|| record.paths.join(" "));
    let [agent, session] = [record.agent, record.session].map(|name| name.unwrap_or_else(|| "-".into()));
    let rule = record.would_rule.filter(|_| !is_refused).unwrap_or(record.rule);
    [&record.time, host, &agent, &session, &what, &record.op, &rule, &shorten(&subject, 200)].map(one_line)
}

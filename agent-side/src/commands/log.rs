//! `hookgate log`: audit records from several hosts, merged by time as they stream in.

use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::sync::mpsc::sync_channel;

use hookgate_gateway::{Gateway, HostName, Place};
use hookgate_helper::spell_time;
use hookgate_protocol::serve::ChunkReader;
use hookgate_protocol::text::{one_line, shorten};
use hookgate_protocol::{Cancel, Code, Failure, Io, LogFilter, Topic};
use jiff::civil::DateTime;
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::globals::Globals;
use crate::output::{error_object, field, remark};
use crate::status;

const LOCAL: &str = "local";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Without any, the working directory's host
    #[arg(value_name = "HOST")]
    hosts: Vec<String>,
    /// This machine and every enrolled host
    #[arg(long, conflicts_with = "hosts")]
    all: bool,
    /// From this time on: an age such as 90m or 2d, or a UTC date or time such as 2026-03-01T08:00
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<String>,
    /// Up to this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<String>,
    /// Only events with this verdict
    #[arg(long, value_parser = ["allow", "ask", "deny"])]
    decision: Option<String>,
    /// Only events whose rule matches this
    #[arg(long, value_name = "GLOB")]
    rule: Option<String>,
}

fn time(text: &str) -> Result<String, &'static str> {
    let ago = || {
        let age: SignedDuration = text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        Timestamp::now().checked_sub(age.abs()).ok()
    };
    let in_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let time = text.parse().ok().or_else(in_utc).or_else(ago);
    time.map(spell_time).ok_or("give an age such as 90m or 2d, or a time such as 2026-03-01 or 2026-03-01T08:00")
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record {
    time: String,
    kind: String,
    agent: Option<String>,
    op: String,
    decision: Option<String>,
    would_decide: Option<String>,
    would_rule: Option<String>,
    effect: Option<String>,
    rule: String,
    paths: Vec<String>,
    command: Option<String>,
}

/// One host's records, with the next one read ahead.
struct Stream<'a> {
    host: &'a str,
    reader: BufReader<ChunkReader>,
    line: String,
    next: Option<Record>,
}

impl Stream<'_> {
    fn advance(&mut self) {
        self.next = None;
        while self.next.is_none() {
            self.line.clear();
            if !self.reader.read_line(&mut self.line).is_ok_and(|length| length > 0) {
                return;
            }
            self.next = serde_json::from_str(&self.line).ok();
        }
    }
}

fn sources(arguments: &Arguments, gateway: &Gateway, globals: &Globals) -> Result<Vec<(String, Place)>, Failure> {
    let remote = |name: &String| Ok((name.clone(), Place::start_of(HostName::parse(name)?)));
    if arguments.all {
        return [Ok((LOCAL.into(), Place::local("/")))]
            .into_iter()
            .chain(gateway.hosts()?.hosts.keys().map(remote))
            .collect();
    }
    if arguments.hosts.is_empty() {
        let place = globals.place()?;
        return Ok(vec![(place.host().map_or_else(|| LOCAL.into(), ToString::to_string), place)]);
    }
    arguments.hosts.iter().map(remote).collect()
}

pub(crate) fn run(arguments: &Arguments, globals: &Globals) -> Result<u8, Failure> {
    let gateway = Gateway::new(globals.options_for_person());
    let sources = sources(arguments, &gateway, globals)?;
    let decision = arguments.decision.clone().and_then(|decision| serde_json::from_value(decision.into()).ok());
    let filter = LogFilter {
        since: arguments.since.clone(),
        until: arguments.until.clone(),
        decision,
        rule: arguments.rule.clone(),
    };
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let (printed, answers) = std::thread::scope(|scope| {
        let (mut streams, mut fetches) = (Vec::new(), Vec::new());
        for (host, place) in &sources {
            let ((sender, receiver), gateway, topic) = (sync_channel(2), &gateway, Topic::Log(filter.clone()));
            let send = move |_, bytes: &[u8]| sender.send(bytes.to_vec()).map_err(|_| io::ErrorKind::BrokenPipe.into());
            let fetch = move || {
                super::query(
                    gateway,
                    place.clone(),
                    topic,
                    &mut Io { input: None, output: Box::new(send), cancel: globals.cancel() },
                )
            };
            fetches.push(std::thread::Builder::new().spawn_scoped(scope, fetch));
            let reader = BufReader::new(ChunkReader::new(receiver, Cancel::default()));
            streams.push(Stream { host, reader, line: String::new(), next: None });
        }
        let printed = merge(streams, &mut out, globals.json);
        let answers = fetches.into_iter().map(|fetch| fetch.ok().and_then(|fetch| fetch.join().ok()));
        let no_thread = || Err(Failure::new(Code::Internal, "cannot start a thread"));
        (printed, answers.map(|answer| answer.unwrap_or_else(no_thread)).collect::<Vec<_>>())
    });
    // The reader has seen enough.
    if printed.is_err() {
        return Ok(status::OK);
    }
    let (mut errors, mut status) = (Vec::new(), status::OK);
    for ((host, _), answer) in sources.iter().zip(answers) {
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
    let _ = if globals.json { writeln!(out, "],\"errors\":{}}}", Value::from(errors)) } else { Ok(()) }
        .and_then(|()| out.flush());
    Ok(status)
}

fn merge(mut streams: Vec<Stream>, out: &mut impl Write, as_json: bool) -> io::Result<()> {
    let width =
        streams.iter().map(|stream| stream.host.len()).max().unwrap_or(0).clamp("HOST".len(), super::WIDEST_NAME);
    let row = |out: &mut dyn Write, [time, host, agent, what, op, rule, subject]: [&str; 7]| {
        writeln!(out, "{time:<19.19}  {host:<width$}  {agent:<8}  {what:<11}  {op:<6}  {rule:<32}  {subject}")
    };
    if as_json {
        out.write_all(b"{\"records\":[")
    } else {
        row(out, ["TIME (UTC)", "HOST", "AGENT", "WHAT", "OP", "RULE", "SUBJECT"])
    }?;
    streams.iter_mut().for_each(Stream::advance);
    let mut separator = "";
    loop {
        let waiting =
            streams.iter().enumerate().filter_map(|(index, stream)| Some((&stream.next.as_ref()?.time, index)));
        let earliest = waiting.min().map(|(_, index)| index);
        let Some(stream) = earliest.and_then(|index| streams.get_mut(index)) else { return out.flush() };
        match (stream.next.take(), stream.line.trim().strip_prefix('{')) {
            (_, Some(fields)) if as_json => write!(out, "{separator}{{\"host\":{},{fields}", Value::from(stream.host))?,
            (Some(record), _) if !as_json => row(out, columns(record, stream.host).each_ref().map(String::as_str))?,
            _ => {}
        }
        separator = ",";
        stream.advance();
    }
}

fn columns(record: Record, host: &str) -> [String; 7] {
    // A real refusal is not hidden behind one that is only reported.
    let is_refused = record.decision.as_deref() == Some("deny");
    let what = match (record.kind.as_str(), record.would_decide.filter(|_| !is_refused)) {
        ("approval", _) => "approved".into(),
        (_, Some(would)) => format!("would {would}"),
        _ => record.effect.or(record.decision).unwrap_or_default(),
    };
    let subject = record.command.unwrap_or_else(|| record.paths.join(" "));
    let (agent, rule) =
        (record.agent.unwrap_or_else(|| "-".into()), record.would_rule.filter(|_| !is_refused).unwrap_or(record.rule));
    [&record.time, host, &agent, &what, &record.op, &rule, &shorten(&subject, 200)].map(one_line)
}

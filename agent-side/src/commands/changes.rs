//! `hookgate changes`: what can be undone, from one host or merged from several.

use std::io::{self, Write};

use hookgate_gateway::{Gateway, Place};
use hookgate_protocol::text::one_line;
use hookgate_protocol::{Change, Changes, Code, Failure, Io, Selection, Topic};
use itertools::Itertools;
use serde_json::json;

use super::selection::{HostArguments, ManyChanges};
use crate::globals::Globals;
use crate::json::strings;
use crate::output::{error_object, print_json, print_line, print_result, print_with, remark};
use crate::status;
use crate::undo_text::{paths_of, what_was_done};

#[doc = concat!("The arguments of `hookgate changes`.")]
#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    hosts: HostArguments,
    #[command(flatten)]
    many: ManyChanges,
    /// Drop this change and what was kept for it, for good
    #[arg(long, value_name = "ID", conflicts_with_all = ["all", "session", "since"])]
    forget: Option<String>,
}

pub(crate) fn run(arguments: Arguments, globals: &Globals) -> Result<u8, Failure> {
    let gateway = Gateway::new(globals.options_for_person());
    let sources = arguments.hosts.sources_or_local(&gateway, globals)?;
    if let Some(id) = arguments.forget {
        let [(_, place)] = <[_; 1]>::try_from(sources).map_err(|_| Failure::invalid("name one host with --forget"))?;
        let answer = super::query(&gateway, place, Topic::Forget { id: id.clone() }, &mut Io::quiet(globals.cancel()))?;
        strings(&answer, "warnings").iter().for_each(|warning| remark(warning));
        print_result(&answer, &format!("forgot {}", one_line(&id)), globals.json);
        return Ok(status::OK);
    }
    let which = arguments.many.or_one(None);
    let answers = super::in_parallel(&sources, |(_, place)| list(&gateway, place, &which, globals));
    let (mut changes, mut warnings, mut errors, mut status) = (Vec::new(), Vec::new(), Vec::new(), status::OK);
    for ((host, _), answer) in sources.iter().zip(answers) {
        match answer {
            Ok(mut answer) => {
                changes.append(&mut answer.changes);
                warnings.append(&mut answer.warnings);
            }
            Err(failure) => {
                remark(&failure.message);
                errors.push(json!({"host": host, "error": error_object(&failure)}));
                status = status.max(status::of_failure(&failure));
            }
        }
    }
    changes.sort_by(|one, other| other.time.cmp(&one.time));
    // Each host that has a part of a change lists the whole of it.
    let changes: Vec<Change> = changes.into_iter().unique_by(|change| change.id.clone()).collect();
    warnings.iter().unique().for_each(|warning| remark(warning));
    if globals.json {
        print_json(&json!({"changes": changes, "warnings": warnings, "errors": errors}));
    } else if !changes.is_empty() {
        print_with(|out| print_table(&changes, out));
    } else if errors.is_empty() {
        print_line("No change is kept.");
    }
    Ok(status)
}

fn list(gateway: &Gateway, place: &Place, which: &Selection, globals: &Globals) -> Result<Changes, Failure> {
    let topic = Topic::Changes { which: which.clone(), touching: Vec::new() };
    let answer = super::query(gateway, place.clone(), topic, &mut Io::quiet(globals.cancel()))?;
    serde_json::from_value(answer).map_err(|error| Failure::new(Code::Protocol, error.to_string()))
}

fn print_table(changes: &[Change], out: &mut dyn Write) -> io::Result<()> {
    let columns = |change: &Change| {
        let [agent, session] = [&change.agent, &change.session].map(|name| name.as_deref().unwrap_or("-"));
        let hosts = change.hosts.join(",");
        let time = format!("{:.19}", change.time);
        [&change.id, &time, &hosts, agent, session, &what_was_done(change), &paths_of(change)].map(one_line)
    };
    let heading = ["ID", "TIME (UTC)", "HOST", "AGENT", "SESSION", "WHAT", "PATHS"].map(String::from);
    let rows: Vec<[String; 7]> = [heading].into_iter().chain(changes.iter().map(columns)).collect();
    let widest = |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.chars().count()).max();
    let widths: Vec<usize> = (0..7).map(|column| widest(column).unwrap_or(0).min(super::WIDEST_NAME)).collect();
    for row in &rows {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:<width$}"));
        writeln!(out, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}

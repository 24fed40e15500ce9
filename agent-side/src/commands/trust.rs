//! `hookgate trust`: a person reads a project's files, and their digests are recorded.

use std::ffi::OsString;

use hookgate_gateway::Gateway;
use hookgate_protocol::text::{count, one_line};
use hookgate_protocol::{Code, Failure, Io, Topic};
use serde_json::{Value, json};

use crate::globals::Globals;
use crate::output::{field, items, print_json, print_line};
use crate::{dialog, status};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A place in the project; the working directory if left out
    place: Option<OsString>,
}

fn listing(files: &[&Value]) -> String {
    let line = |file: &&Value| {
        format!("  {:<10} {:.12}  {}\n", field(file, "trust"), field(file, "sha256"), field(file, "name"))
    };
    files.iter().map(line).collect()
}

pub(crate) fn run(arguments: &Arguments, globals: &Globals) -> Result<u8, Failure> {
    let (gateway, place) =
        (Gateway::new(globals.options_for_person()), globals.place_or_here(arguments.place.as_ref())?);
    let ask = |topic| super::query(&gateway, place.clone(), topic, &mut Io::quiet(globals.cancel()));
    let answer = ask(Topic::Trustable)?;
    let project = field(&answer, "project");
    let (optional, needed): (Vec<&Value>, Vec<&Value>) =
        items(&answer, "files").iter().partition(|file| file.get("optional") == Some(&Value::Bool(true)));
    let groups = [
        (needed, "has these settings and hooks. Trusted, they can loosen the policy and run commands as you:"),
        (
            optional,
            "has a hooks/ folder, which often holds unrelated scripts. Trusted, these run before every command:",
        ),
    ];
    let removed: String = items(&answer, "removed")
        .iter()
        .map(|name| format!("  {}\n", one_line(name.as_str().unwrap_or_default())))
        .collect();
    let mut offers: Vec<(String, &[&Value], &str)> = (groups.iter().filter(|(files, _)| !files.is_empty()))
        .map(|(files, heading)| (format!("{project} {heading}\n{}", listing(files)), &files[..], "Trust them?"))
        .collect();
    if !removed.is_empty() {
        let gone = format!("{project} no longer has these trusted files:\n{removed}");
        match offers.first_mut().filter(|_| !groups[0].0.is_empty()) {
            Some((offer, ..)) => offer.insert_str(0, &gone),
            None => offers.insert(0, (gone, &[], "Go on without them?")),
        }
    }
    let agreed: Vec<_> =
        offers.iter().filter(|(offer, _, question)| dialog::confirm(&format!("{offer}{question}"))).collect();
    let raw = |file: &Value, key| file.get(key).and_then(Value::as_str).unwrap_or_default().to_owned();
    let files: Vec<(String, String)> =
        agreed.iter().flat_map(|(_, files, _)| *files).map(|file| (raw(file, "name"), raw(file, "sha256"))).collect();
    let names: Vec<String> = files.iter().map(|(name, _)| name.clone()).collect();
    let text = if offers.is_empty() {
        format!("{project} has no settings or hooks, so it needs no trust")
    } else if !agreed.is_empty() {
        ask(Topic::Trust { files })?;
        format!("trusted {} in {project}", count(names.len(), "file"))
    } else if dialog::has_terminal() {
        return Err(Failure::new(Code::NotApproved, "nothing was trusted"));
    } else {
        let offered: String = offers.iter().map(|(offer, ..)| offer.as_str()).collect();
        let message = format!("{offered}Nothing was trusted: a person must run this at a terminal.");
        return Err(Failure::new(Code::NotApproved, message));
    };
    if globals.json {
        print_json(&json!({"project": project, "trusted": names}))
    } else {
        print_line(&text)
    }
    Ok(status::OK)
}

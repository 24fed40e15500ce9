//! `hookgate trust`: a person reads a project's files, and their digests are recorded.

use std::ffi::OsString;

use hookgate_gateway::Gateway;
use hookgate_target::protocol::{Code, Failure, Io, Topic};
use hookgate_target::text::count;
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
    let (mut trusted, mut offered) = (Vec::new(), String::new());
    for (files, heading) in groups.iter().filter(|(files, _)| !files.is_empty()) {
        let offer = format!("{project} {heading}\n{}", listing(files));
        offered += &offer;
        if dialog::confirm(&format!("{offer}Trust them?")) {
            let text = |file: &Value, key| file.get(key).and_then(Value::as_str).unwrap_or_default().to_owned();
            trusted.extend(files.iter().map(|file| (text(file, "name"), text(file, "sha256"))));
        }
    }
    let (names, text): (Vec<String>, _) = (
        trusted.iter().map(|(name, _)| name.clone()).collect(),
        match trusted.len() {
            0 if offered.is_empty() => format!("{project} has no settings or hooks, so it needs no trust"),
            0 if dialog::has_terminal() => return Err(Failure::new(Code::NotApproved, "nothing was trusted")),
            0 => {
                return Err(Failure::new(
                    Code::NotApproved,
                    format!("{offered}Nothing was trusted: a person must run this at a terminal."),
                ));
            }
            number => {
                ask(Topic::Trust { files: trusted.clone() })?;
                format!("trusted {} in {project}", count(number, "file"))
            }
        },
    );
    if globals.json {
        print_json(&json!({"project": project, "trusted": names}))
    } else {
        print_line(&text)
    }
    Ok(status::OK)
}

//! `hookgate trust`: a person reads a project's files, and their digests are recorded.

use std::ffi::OsString;

use hookgate_gateway::Gateway;
use hookgate_protocol::text::{count, one_line};
use hookgate_protocol::{Code, Failure, Io, Topic};
use serde_json::{Value, json};

use crate::globals::Globals;
use crate::json::{field, items, text};
use crate::output::print_result;
use crate::workplace::Workplace;
use crate::{status, terminal};

#[doc = concat!("The arguments of `hookgate trust`.")]
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A place in the project; the working directory if left out
    place: Option<OsString>,
}

/// Files that a person trusts, or does not, as one.
struct Offer<'a> {
    description: String,
    files: Vec<&'a Value>,
    question: &'static str,
}

pub(crate) fn run(arguments: &Arguments, globals: &Globals) -> Result<u8, Failure> {
    let gateway = Gateway::new(globals.options_for_person());
    let place = Workplace::of(globals)?.place_or_here(arguments.place.as_ref())?;
    let query = |topic| super::query(&gateway, place.clone(), topic, &mut Io::quiet(globals.cancel()));
    let trustable = query(Topic::Trustable)?;
    let project = field(&trustable, "project");
    let offers = offers(&project, &trustable);
    let accepted: Vec<&Offer> =
        offers.iter().filter(|offer| terminal::confirm(&format!("{}{}", offer.description, offer.question))).collect();
    let files: Vec<_> = accepted.iter().flat_map(|offer| &offer.files).map(|file| name_and_digest(file)).collect();
    let names: Vec<String> = files.iter().map(|(name, _)| name.clone()).collect();
    let summary = if offers.is_empty() {
        format!("{project} has no settings or hooks, so it needs no trust")
    } else if accepted.is_empty() {
        return Err(nothing_trusted(&offers));
    } else {
        query(Topic::Trust { files })?;
        format!("trusted {} in {project}", count(names.len(), "file"))
    };
    print_result(&json!({"project": project, "trusted": names}), &summary, globals.json);
    Ok(status::OK)
}

fn offers<'a>(project: &str, trustable: &'a Value) -> Vec<Offer<'a>> {
    let (optional, needed): (Vec<&Value>, Vec<&Value>) =
        items(trustable, "files").iter().partition(|file| file.get("optional") == Some(&Value::Bool(true)));
    let removed = removed_files(project, trustable);
    let mut offers = Vec::new();
    if !needed.is_empty() {
        let heading = "has these settings and hooks. Trusted, they can loosen the policy and run commands as you:";
        let description = format!("{removed}{project} {heading}\n{}", listing(&needed));
        offers.push(Offer { description, files: needed, question: "Trust them?" });
    } else if !removed.is_empty() {
        offers.push(Offer { description: removed, files: Vec::new(), question: "Go on without them?" });
    }
    if !optional.is_empty() {
        let heading =
            "has a hooks/ folder, which often holds unrelated scripts. Trusted, these run before every command:";
        let description = format!("{project} {heading}\n{}", listing(&optional));
        offers.push(Offer { description, files: optional, question: "Trust them?" });
    }
    offers
}

/// Empty if every trusted file is still there.
fn removed_files(project: &str, trustable: &Value) -> String {
    let line = |name: &Value| format!("  {}\n", one_line(name.as_str().unwrap_or_default()));
    let names: String = items(trustable, "removed").iter().map(line).collect();
    if names.is_empty() { names } else { format!("{project} no longer has these trusted files:\n{names}") }
}

fn listing(files: &[&Value]) -> String {
    let line = |file: &&Value| {
        format!("  {:<10} {:.12}  {}\n", field(file, "trust"), field(file, "sha256"), field(file, "name"))
    };
    files.iter().map(line).collect()
}

fn name_and_digest(file: &Value) -> (String, String) {
    (text(file, "name").unwrap_or_default().into(), text(file, "sha256").unwrap_or_default().into())
}

fn nothing_trusted(offers: &[Offer]) -> Failure {
    if terminal::is_present() {
        return Failure::new(Code::NotApproved, "nothing was trusted");
    }
    let offered: String = offers.iter().map(|offer| offer.description.as_str()).collect();
    Failure::new(Code::NotApproved, format!("{offered}Nothing was trusted: a person must run this at a terminal."))
}

//! `hookgate policy`: create, show and check policies.

use std::ffi::OsString;
use std::path::PathBuf;

use bytesize::ByteSize;
use hookgate_config::{Layer, PolicyFile, read_text};
use hookgate_gateway::{Gateway, Place};
use hookgate_protocol::text::{count, lines, one_line, show_path};
use hookgate_protocol::{Code, Failure, Io, Topic};
use serde_json::Value;

use crate::globals::Globals;
use crate::json::{field, items};
use crate::output::{print_json, print_line, remark};
use crate::status;
use crate::workplace::Workplace;

#[doc = concat!("The subcommands of `hookgate policy`.")]
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub(crate) enum PolicyCommand {
    /// Write a commented starter policy for the account, on the working directory's host
    Init {
        /// Write it for the project instead
        #[arg(long)]
        project: bool,
    },
    /// Show the policy in force, each value with its origin
    #[command(after_help = "Examples:\n  hookgate policy show\n  hookgate policy show ssh://box/srv/app")]
    Show { place: Option<OsString> },
    /// Check the settings that govern a place, or one policy file, with their rules' examples
    #[command(
        after_help = "Examples:\n  hookgate policy validate\n  hookgate policy validate new-host-policy.toml\n  hookgate policy validate ssh://box/srv/app"
    )]
    Validate { place: Option<OsString> },
    /// Judge a host's logged events under a candidate for its host policy, and show what would change
    #[command(after_help = "Example:\n  hookgate -C box policy test new-policy.toml")]
    Test {
        /// The candidate, on this machine
        file: PathBuf,
    },
    /// Draft an allow-list from the commands in a host's log
    #[command(after_help = "Example:\n  hookgate -C box policy suggest > new-policy.toml")]
    Suggest,
    /// Print the JSON Schema of policy.toml
    Schema,
}

pub(crate) fn run(command: PolicyCommand, globals: &Globals) -> Result<u8, Failure> {
    let ask = |place: Place, topic| {
        super::query(&Gateway::new(globals.options_for_person()), place, topic, &mut Io::quiet(globals.cancel()))
    };
    let (answer, print): (Value, fn(&Value)) = match command {
        PolicyCommand::Init { project } => {
            (ask(Workplace::of(globals)?.cwd, Topic::InitPolicy { project })?, |answer| {
                print_line(&format!("created {}", field(answer, "created")))
            })
        }
        PolicyCommand::Show { place } => {
            (ask(Workplace::of(globals)?.place_or_here(place.as_ref())?, Topic::Policy)?, print_policy)
        }
        PolicyCommand::Validate { place } => {
            (ask(Workplace::of(globals)?.place_or_here(place.as_ref())?, Topic::Validate)?, print_validation)
        }
        PolicyCommand::Test { file } => {
            let missing =
                || Failure::new(Code::NotFound, format!("{} does not exist; check the path", show_path(&file)));
            let policy = read_text(&file)?.ok_or_else(missing)?;
            PolicyFile::parse(&file, &policy, Layer::Host)?;
            (ask(Workplace::of(globals)?.cwd, Topic::TestPolicy { policy })?, print_test)
        }
        PolicyCommand::Suggest => (ask(Workplace::of(globals)?.cwd, Topic::SuggestPolicy)?, |answer| {
            print_line(&lines(crate::json::text(answer, "policy").unwrap_or_default().trim_end()))
        }),
        PolicyCommand::Schema => (PolicyFile::schema(), |schema| print_line(&format!("{schema:#}"))),
    };
    if globals.json {
        print_json(&answer)
    } else {
        print(&answer)
    }
    Ok(if items(&answer, "errors").is_empty() { status::OK } else { status::FAILED })
}

/// `hookgate --json action`.
pub(crate) fn actions(globals: &Globals) -> Result<u8, Failure> {
    let (gateway, place) = (Gateway::new(globals.options_for_person()), Workplace::of(globals)?.cwd);
    let policy = super::query(&gateway, place, Topic::Policy, &mut Io::quiet(globals.cancel()))?;
    print_json(&serde_json::json!({"actions": items(&policy, "actions")}));
    Ok(status::OK)
}

fn print_test(answer: &Value) {
    for change in items(answer, "changed") {
        let [from, to, times, op, rule, subject] =
            ["from", "to", "times", "op", "rule", "subject"].map(|key| field(change, key));
        print_line(&format!("{from:<5} -> {to:<5}  {times:>5} x  {op:<6}  {rule:<24}  {subject}"));
    }
    let (changed, [replayed, skipped]) =
        (items(answer, "changed").len(), ["replayed", "skipped"].map(|key| field(answer, key)));
    print_line(&format!(
        "{} would change; {replayed} events were judged again, and {skipped} could not be",
        count(changed, "verdict")
    ));
}

fn print_validation(answer: &Value) {
    match items(answer, "errors") {
        [] => {
            let files = items(answer, "files");
            print_line(&format!("no errors in {}", count(files.len(), "settings file")));
            files.iter().filter_map(Value::as_str).for_each(|file| print_line(&format!("  {}", one_line(file))));
        }
        errors => errors.iter().for_each(|error| remark(&field(error, "message"))),
    }
}

fn print_policy(answer: &Value) {
    let project = Some(field(answer, "project")).filter(|project| !project.is_empty());
    print_line(&format!("project: {}", project.as_deref().unwrap_or("none")));
    let host = answer.get("host").and_then(Value::as_object).into_iter().flatten();
    for (key, value) in
        host.filter(|(key, value)| *key != "program" && !matches!(value, Value::Null | Value::Bool(false)))
    {
        print_line(&format!("host {key}: {}", one_line(&value.to_string())));
    }
    if let Some(policy) = answer.get("policy") {
        print_layer(policy);
    }
    if let Some(undo) = answer.get("undo") {
        print_undo(undo);
    }
    if let Some(secrets) = answer.get("secrets") {
        print_secrets(secrets);
    }
    for floor in items(answer, "floors") {
        print_line("\nA floor, which can only tighten the above:");
        print_layer(floor);
    }
    for hook in items(answer, "hooks") {
        let [id, event, trust, source] = ["id", "event", "trust", "source"].map(|key| field(hook, key));
        print_row("hook", &format!("{id} on {event}, {trust}"), &source);
    }
    items(answer, "errors").iter().filter_map(Value::as_str).for_each(remark);
}

fn print_undo(undo: &Value) {
    for (key, name) in [("undo.enabled", "enabled"), ("undo.max_size", "maxSize"), ("undo.keep_days", "keepDays")] {
        let item = undo.get(name).unwrap_or(&Value::Null);
        let size = item.get("value").and_then(Value::as_u64).filter(|_| name == "maxSize");
        print_row(
            key,
            &size.map_or_else(|| field(item, "value"), |size| ByteSize(size).to_string()),
            &field(item, "source"),
        );
    }
    items(undo, "skip").iter().for_each(|item| print_row("undo.skip", &field(item, "value"), &field(item, "source")));
}

fn print_secrets(secrets: &Value) {
    let print =
        |key: &str, item: &Value| print_row(&format!("secrets.{key}"), &field(item, "value"), &field(item, "source"));
    secrets.get("mask").into_iter().for_each(|item| print("mask", item));
    for key in ["names", "patterns", "exempt"] {
        items(secrets, key).iter().for_each(|item| print(key, item));
    }
}

fn print_row(key: &str, value: &str, source: &str) {
    print_line(&format!("{key:<40} {value:<36} # {source}"));
}

fn print_layer(layer: &Value) {
    let print = |key: &str, item: &Value| print_row(&one_line(key), &field(item, "value"), &field(item, "source"));
    layer.get("settings").and_then(Value::as_object).into_iter().flatten().for_each(|(key, item)| print(key, item));
    items(layer, "protected").iter().for_each(|item| print("files.protected", item));
    items(layer, "temporary").iter().for_each(|item| print("temporary.paths", item));
    if let Some(tools) = layer.get("piTools").filter(|tools| !tools.is_null()) {
        print("lockdown.tools", tools);
    }
    for item in items(layer, "rules") {
        let [id, decision, command, path] = ["id", "decision", "command", "path"]
            .map(|key| item.get("value").map(|rule| field(rule, key)).unwrap_or_default());
        print_row(&format!("rule {id}"), &format!("{decision} {command}{path}"), &field(item, "source"));
    }
}

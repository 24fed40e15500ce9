//! `hookgate host`: enrolment, and stopping the keeper.

use hookgate_config::{Dirs, Host};
use hookgate_gateway::attachments::Attachments;
use hookgate_gateway::{Gateway, HostName, Place, enrolment};
use hookgate_protocol::text::{one_line, show_path};
use hookgate_protocol::{Failure, Io, Topic};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::globals::Globals;
use crate::json::{field, items};
use crate::output::{print_result, remark};
use crate::{status, terminal};

#[doc = concat!("The subcommands of `hookgate host`.")]
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub(crate) enum HostCommand {
    /// Enrol a host, or change an enrolled one. At a terminal this also tries the connection
    #[command(
        after_help = "Examples:\n  hookgate host add box --project /srv/app\n  hookgate host add deploy@db1:2222 --preset read-only"
    )]
    Add {
        /// [user@]host[:port], as ssh knows it
        name: String,
        #[command(flatten)]
        settings: HostSettings,
    },
    /// List the enrolled hosts
    List,
    /// Forget an enrolled host
    Remove { name: String },
    /// Close all connections, by stopping the keeper
    Disconnect,
}

#[doc = concat!("What `host add` can set for a host.")]
#[derive(clap::Args)]
pub(crate) struct HostSettings {
    /// The project directory there: absolute, or starting with ~/
    #[arg(long, value_name = "DIR", value_parser = rooted)]
    project: Option<String>,
    /// A preset that tightens the host's own policy
    #[arg(long, value_parser = ["balanced", "autonomous", "lockdown", "read-only"])]
    preset: Option<String>,
    /// A hookgate-helper that is installed there, to use in place of an upload
    #[arg(long, value_name = "PATH", value_parser = on_one_line)]
    helper: Option<String>,
    /// `system` always runs the system's ssh, and not only for what the built-in client lacks
    #[arg(long, value_parser = ["built-in", "system"])]
    transport: Option<String>,
}

fn on_one_line(text: &str) -> Result<String, &'static str> {
    if text.is_empty() || text.contains(char::is_control) {
        Err("give a path without control characters")
    } else {
        Ok(text.into())
    }
}

fn rooted(text: &str) -> Result<String, &'static str> {
    if text.starts_with('/') || text.starts_with("~/") {
        Ok(text.into())
    } else {
        Err("give an absolute path, or '~/dir' in quotes")
    }
}

/// The value that a settings file would spell with this name.
fn named<T: DeserializeOwned>(name: Option<String>) -> Option<T> {
    serde_json::from_value(name?.into()).ok()
}

pub(crate) fn run(command: HostCommand, globals: &Globals) -> Result<u8, Failure> {
    let dirs = Dirs::from_env();
    let (object, text) = match command {
        HostCommand::Add { name, settings } => add(&HostName::parse(&name)?, settings, &dirs, globals)?,
        HostCommand::List => list(globals)?,
        HostCommand::Remove { name } => {
            let name = HostName::parse(&name)?;
            enrolment::remove(&dirs, &name)?;
            for directory in Attachments::read(&dirs).iter().flat_map(|all| all.directories_for(&name)) {
                remark(&format!(
                    "{} still stands for a project there; run `hookgate detach` in it",
                    show_path(directory)
                ));
            }
            (json!({"removed": name.to_string()}), format!("removed {name}"))
        }
        HostCommand::Disconnect => match hookgate_gateway::disconnect(&dirs) {
            0 => (json!({"disconnected": false}), "no connection was open".into()),
            _ => (json!({"disconnected": true}), "disconnected".into()),
        },
    };
    print_result(&object, &text, globals.json);
    Ok(status::OK)
}

fn add(name: &HostName, settings: HostSettings, dirs: &Dirs, globals: &Globals) -> Result<(Value, String), Failure> {
    enrolment::add(dirs, name, |old| Host {
        project: settings.project.or(old.project),
        preset: named(settings.preset).or(old.preset),
        helper: settings.helper.or(old.helper),
        transport: named(settings.transport).unwrap_or(old.transport),
    })?;
    // Agents cannot answer a prompt for a host key or a passphrase, so a person who is present does it now.
    let greeting =
        terminal::is_present().then(|| Gateway::new(globals.options_for_person()).greet(name, &globals.cancel()));
    if let Some(Err(failure)) = &greeting {
        remark(&failure.message);
    }
    let text = match greeting {
        Some(Ok(welcome)) => format!("enrolled {name}; its helper answers as {}", one_line(&welcome.account)),
        Some(Err(_)) | None => format!("enrolled {name}; `hookgate doctor {name}` checks the connection"),
    };
    Ok((json!({"added": name.to_string()}), text))
}

fn list(globals: &Globals) -> Result<(Value, String), Failure> {
    let listing = super::query(
        &Gateway::new(globals.options()),
        Place::local("/"),
        Topic::Hosts,
        &mut Io::quiet(globals.cancel()),
    )?;
    let describe = |host: &Value| {
        let settings = ["project", "preset", "helper", "transport"].map(|key| (key, field(host, key)));
        let stated = settings.iter().filter(|(_, value)| !value.is_empty() && value != "built-in");
        stated.fold(field(host, "name"), |line, (key, value)| format!("{line}  {key}={value}"))
    };
    let text = match items(&listing, "hosts") {
        [] => "no host is enrolled; add one with `hookgate host add NAME --project DIR`".into(),
        hosts => hosts.iter().map(describe).collect::<Vec<_>>().join("\n"),
    };
    Ok((listing, text))
}

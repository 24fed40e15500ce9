//! The global options, and the gateway and timeout that follow from them.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use hookgate_gateway::{Gateway, Options, Place};
use hookgate_protocol::{Cancel, Context};

use crate::terminal;

/// The options that every command takes.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Globals {
    /// The working directory, which also picks the host and the project; HOST or HOST:DIR for an enrolled host
    #[arg(short = 'C', long, global = true, value_name = "PLACE")]
    pub(crate) cwd: Option<OsString>,
    /// Print exactly one JSON object
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Replace secrets in what is read or printed with marks
    #[arg(long, global = true)]
    pub(crate) mask: bool,
    /// The SSH configuration to use, as with `ssh -F`
    #[arg(short = 'F', long, global = true, value_name = "FILE", env = "HOOKGATE_SSH_CONFIG")]
    pub(crate) ssh_config: Option<OsString>,
    /// Give up after this long
    #[arg(long, global = true, value_name = "SECONDS", value_parser = seconds)]
    pub(crate) timeout: Option<Duration>,
    /// Log to stderr; twice for more [env: HOOKGATE_LOG]
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub(crate) verbose: u8,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds: &f64| *seconds > 0.0 && *seconds < 1e9);
    seconds.map(Duration::from_secs_f64).ok_or("give a positive number of seconds")
}

/// A place where a command starts, and whose project governs it.
pub(crate) fn context_at(place: Place) -> Context<Place> {
    Context { cwd: Some(place.clone()), project: Some(place), ..Context::default() }
}

impl Globals {
    /// Any host, and no prompts.
    pub(crate) fn options(&self) -> Options {
        Options {
            ssh_config: self.ssh_config.clone().filter(|file| !file.is_empty()).map(PathBuf::from),
            ..Options::default()
        }
    }

    pub(crate) fn options_for_person(&self) -> Options {
        Options { prompter: terminal::is_present().then_some(terminal::prompt), ..self.options() }
    }

    pub(crate) fn gateway_for_agent(&self) -> Gateway {
        Gateway::new(Options { enrolled_only: true, ..self.options() })
    }

    pub(crate) fn cancel(&self) -> Cancel {
        Cancel::default().within(self.timeout)
    }
}

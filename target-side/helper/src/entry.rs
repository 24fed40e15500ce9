//! The helper's command line.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use hookgate_config::HOST_POLICY;
use hookgate_protocol::{PROGRAM_VERSION, digest};
use tracing::level_filters::LevelFilter;

use crate::pipeline::{Helper, SUPERVISOR_ARGUMENT, supervisor_main};
use crate::stdio::GREETING_ARGUMENT;
use crate::watch::WATCHER_ARGUMENT;
use crate::watcher::watcher_main;
use crate::{gate, operator, stdio, sys};

const USAGE: &str = "\
hookgate-helper: judges and carries out hookgate's events on this host

Usage:
  hookgate-helper gate [--host-policy FILE]   be sshd's forced command
  hookgate-helper approve [ID] --account NAME [--host-policy FILE] [--for TIME] [--by NAME] [--revoke] [--json]
                                              as root: let a held call go ahead, or list what is held and granted
  hookgate-helper disconnect --account NAME   as root: close that account's SSH connections
  hookgate-helper serve                       speak the protocol on stdio
  hookgate-helper digest                      print this executable's SHA-256
  hookgate-helper --version

Example, in ~/.ssh/authorized_keys:
  restrict,command=\"/usr/bin/hookgate-helper gate\" ssh-ed25519 AAAA...";

/// Logs go to stderr, at the level in `HOOKGATE_LOG` unless `verbosity` asks for more.
pub fn init_logging(verbosity: u8) {
    let from_variable = std::env::var("HOOKGATE_LOG").ok().filter(|level| !level.is_empty());
    let level = match (verbosity, from_variable) {
        (0, None) => LevelFilter::WARN,
        (0, Some(level)) => level.parse().unwrap_or(LevelFilter::DEBUG),
        (1, _) => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    };
    let _ = tracing_subscriber::fmt().with_writer(io::stderr).with_max_level(level).with_target(false).try_init();
}

fn run(arguments: &[&str]) -> u8 {
    let print = |line: &str| u8::from(writeln!(io::stdout(), "{line}").is_err());
    match arguments {
        ["serve"] => stdio::serve(&Helper::new(Path::new(HOST_POLICY), false, true), false),
        ["serve", GREETING_ARGUMENT] => stdio::greet_and_serve(&Helper::new(Path::new(HOST_POLICY), false, true)),
        ["gate"] => gate::run(Path::new(HOST_POLICY)),
        ["gate", "--host-policy", file] => gate::run(Path::new(file)),
        ["gate", option] if option.starts_with("--host-policy=") => {
            gate::run(Path::new(option.trim_start_matches("--host-policy=")))
        }
        [SUPERVISOR_ARGUMENT] => supervisor_main(),
        [WATCHER_ARGUMENT, socket] => watcher_main(socket),
        ["digest"] => {
            sys::own_executable().and_then(|path| digest::sha256_of_file(&path)).map_or(1, |digest| print(&digest))
        }
        ["--version" | "-V"] | ["serve", .., "--version"] => print(&format!("hookgate-helper {PROGRAM_VERSION}")),
        [.., "--help" | "-h"] => print(USAGE),
        [command @ ("approve" | "disconnect"), rest @ ..] => operator::run(command, rest),
        _ => {
            let _ = writeln!(io::stderr(), "{USAGE}");
            2
        }
    }
}

/// All of the `hookgate-helper` program.
pub fn helper_main() -> ExitCode {
    init_logging(0);
    let run = || {
        let arguments: Vec<String> =
            std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into()).collect();
        run(&arguments.iter().map(String::as_str).collect::<Vec<_>>())
    };
    ExitCode::from(hookgate_protocol::work::with_full_stack(run).unwrap_or(1))
}

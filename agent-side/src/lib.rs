//! The `hookgate` executable: the command line, and everything that knows an agent's format.
//! It is a library only so that its parsers can be fuzzed, and has no stable interface.

mod agents;
mod cli;
mod commands;
mod dialog;
mod globals;
mod interrupt;
mod output;
mod status;

use std::process::ExitCode;

use clap::Parser;
use hookgate_gateway::{KEEPER_ARGUMENT, answer_for_ssh, keeper_main};
use hookgate_protocol::Failure;
use hookgate_protocol::work::{guarded, with_full_stack};

#[cfg(fuzzing)]
pub use agents::fuzzing;
use cli::{Cli, Command};
use commands::{doctor, host, log, manual, perform, policy, rpc, trust};

#[doc(hidden)]
pub fn main() -> ExitCode {
    if std::env::args_os().skip(1).eq([KEEPER_ARGUMENT]) {
        return keeper_main();
    }
    if let Some(status) = answer_for_ssh() {
        return status;
    }
    ExitCode::from(with_full_stack(run).unwrap_or(status::FAILED))
}

fn run() -> u8 {
    let Cli { globals, command } = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return output::report_usage(&error),
    };
    hookgate_helper::init_logging(globals.verbose);
    output::finish(guarded(|| dispatch(command, &globals)).unwrap_or_else(|failure| {
        output::report_failure(&failure, globals.json);
        status::of_failure(&failure)
    }))
}

fn dispatch(command: Command, globals: &globals::Globals) -> Result<u8, Failure> {
    match command {
        Command::Operation(operation) => Ok(perform::perform(operation, globals)),
        Command::Check { operation } => perform::check(operation, globals),
        Command::Agent(command) => agents::run(command, globals),
        Command::Rpc(arguments) => rpc::run(&arguments, globals),
        Command::Doctor(arguments) => doctor::run(&arguments, globals),
        Command::Host { command } => host::run(command, globals),
        Command::Policy { command } => policy::run(command, globals),
        Command::Trust(arguments) => trust::run(&arguments, globals),
        Command::Log(arguments) => log::run(&arguments, globals),
        Command::Completions { shell } => manual::completions(shell),
        Command::Man => manual::man_page(),
    }
}

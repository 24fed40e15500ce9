//! The `hookgate` executable: the command line, and everything that knows an agent's format.
//! It leaves every verdict to the gateway, and never knows how one is reached.
//!
//! | Module | Job |
//! |---|---|
//! | `cli`, `commands` | The command line, and the commands that a person types |
//! | `hook`, `mcp` | The two commands that an agent runs |
//! | `agents` | One file for each agent. No other module treats one agent differently from another |
//! | `adapter` | The trait that those files implement, and the parts that they share |
//! | `tool_call` | An agent's file and shell tools as hookgate's events |
//! | `workplace`, `briefing` | Where plain paths and commands belong, and what a model is told about that |
//! | `settings` | Editing an agent's JSON or TOML without disturbing the rest |
//! | `question` | What a person is shown about a call, and what follows from their choice |
//!
//! This is a library only so that its parsers can be fuzzed, and it has no stable interface.

#![warn(clippy::print_stdout, reason = "`output` prints, so that lost output fails the command")]

mod adapter;
mod agents;
mod briefing;
mod cli;
mod commands;
#[cfg(fuzzing)]
pub mod fuzzing;
mod globals;
mod hook;
mod job_text;
mod json;
mod manual;
mod mcp;
mod output;
mod places;
mod programs;
mod question;
mod settings;
mod status;
mod terminal;
mod times;
mod tool_call;
mod undo_text;
mod wording;
mod workplace;

use std::process::ExitCode;

use hookgate_gateway::{KEEPER_ARGUMENT, answer_for_ssh, keeper_main};
use hookgate_helper::{SUPERVISOR_ARGUMENT, WATCHER_ARGUMENT, supervisor_main, watcher_main};
use hookgate_protocol::Failure;
use hookgate_protocol::work::{guarded, with_full_stack};

use cli::{Cli, Command};
use commands::operation::Operation;
use commands::{
    approve, attach, changes, diff, doctor, helper, host, install, job, log, perform, policy, rpc, trust, watch,
};

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    if std::env::args_os().skip(1).eq([KEEPER_ARGUMENT]) {
        return keeper_main();
    }
    if std::env::args_os().skip(1).eq([SUPERVISOR_ARGUMENT]) {
        return ExitCode::from(with_full_stack(supervisor_main).unwrap_or(status::FAILED));
    }
    if let [first, socket] = Vec::from_iter(std::env::args_os().skip(1)).as_slice()
        && first == WATCHER_ARGUMENT
    {
        return ExitCode::from(watcher_main(&socket.to_string_lossy()));
    }
    if let Some(status) = answer_for_ssh() {
        return status;
    }
    ExitCode::from(with_full_stack(run).unwrap_or(status::FAILED))
}

fn run() -> u8 {
    let Cli { globals, command } = match Cli::from_arguments() {
        Ok(cli) => cli,
        Err(error) => return output::finish(output::report_usage(&error)),
    };
    hookgate_helper::init_logging(globals.verbose);
    output::finish(guarded(|| dispatch(command, &globals)).unwrap_or_else(|failure| {
        output::report_failure(&failure, globals.json);
        status::of_failure(&failure)
    }))
}

fn dispatch(command: Command, globals: &globals::Globals) -> Result<u8, Failure> {
    match command {
        Command::Operation(Operation::Action { words }) if words.is_empty() && globals.json => policy::actions(globals),
        Command::Operation(operation) => {
            let is_command = matches!(operation, Operation::Exec { .. } | Operation::Action { .. });
            Ok(perform::perform(operation.into_event(globals.timeout), is_command, globals))
        }
        Command::Job { command } => job::run(command, globals),
        Command::Watch { program } => watch::run(&program, globals),
        Command::Attach { place } => attach::attach(place.as_deref(), globals),
        Command::Detach => attach::detach(globals),
        Command::Check { operation } => perform::check(operation, globals),
        Command::Changes(arguments) => changes::run(arguments, globals),
        Command::Diff(arguments) => diff::run(arguments, globals),
        Command::Install { agent, dry_run } => install::install(agent, dry_run, globals),
        Command::Uninstall { agent, dry_run } => install::uninstall(agent, dry_run, globals),
        Command::Approve { id } => approve::run(id.as_deref(), globals),
        Command::Hook { agent } => Ok(hook::run(agent, globals)),
        Command::Mcp => mcp::serve(globals),
        Command::Rpc(arguments) => rpc::run(&arguments, globals),
        Command::Doctor(arguments) => doctor::run(&arguments, globals),
        Command::Helper { command } => helper::run(command, globals),
        Command::Host { command } => host::run(command, globals),
        Command::Policy { command } => policy::run(command, globals),
        Command::Trust(arguments) => trust::run(&arguments, globals),
        Command::Log(arguments) => log::run(&arguments, globals),
        Command::Completions { shell } => manual::completions(shell),
        Command::Man => manual::man_page(),
    }
}

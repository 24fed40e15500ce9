//! The command line. Each command's own options stand beside its code.
//!
//! The types that hold a command's options are documented with `#[doc = concat!(..)]`, which clap does not read.
//! It would print an ordinary doc comment in place of the deferred command's summary.

use std::ffi::OsString;
use std::io::IsTerminal;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{CommandFactory, Parser, Subcommand};
use hookgate_protocol::text::one_line;

use crate::adapter::{Agent, CommandHook};
use crate::agents;
use crate::commands::operation::Operation;
use crate::commands::{changes, diff, doctor, helper, host, job, log, policy, rpc, trust};
use crate::globals::Globals;
use crate::output::remark;

/// The commands by task, in the order of `--help`.
const TASKS: [(&str, &str); 6] = [
    ("Set up", "install uninstall doctor host attach detach helper completions"),
    ("Review and take back an agent's work", "changes diff undo approve log"),
    ("Run commands", "exec job watch action"),
    ("Work with files, here or on a host", "read list grep find write edit delete move copy"),
    ("Set and try rules", "check policy trust"),
    ("For agents and programs", "hook mcp rpc"),
];

const EXAMPLES: &str = "\
A PLACE is a path, file:///path, or ssh://[user@]host[:port]/path (/~/ is the home).

Examples:
  hookgate check exec 'rm -rf src'                  what would hookgate say here?
  hookgate -C ssh://box/srv/app check delete src    and there?
  hookgate -C ssh://box/srv/app delete build        judge it on box, then do it
  hookgate -C ssh://box/srv/app undo                take that back
  hookgate attach ssh://box/srv/app                 work there from this directory
  hookgate host add box --project /srv/app          let agents work on box
  hookgate install claude                           guard Claude Code

Exit status: 0 allowed or done, 1 failed, 2 usage, 3 needs approval or not approved, 4 denied,
5 host unreachable, 6 effect unknown. `exec` has its own; see `hookgate exec --help`.";

/// Guards a coding agent's work, here and over SSH: keeps what it destroys, masks secrets, and asks about the rest
#[derive(Parser)]
#[command(name = "hookgate", version, after_help = EXAMPLES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) globals: Globals,
}

/// Global options by themselves.
#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct OnlyGlobals {
    #[command(flatten)]
    _globals: Globals,
    #[arg(long)]
    tty: bool,
}

/// clap has no headings for commands.
fn help_by_task() -> clap::Command {
    let (command, mut listing) = (Cli::command(), String::new());
    for (task, names) in TASKS {
        let row = |found: &clap::Command| {
            format!("  {:<13}{}\n", found.get_name(), found.get_about().cloned().unwrap_or_default())
        };
        listing += &format!(
            "{task}:\n{}\n",
            String::from_iter(names.split(' ').filter_map(|name| command.find_subcommand(name)).map(row))
        );
    }
    command.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}Options:\n{{options}}{{after-help}}"
    ))
}

impl Cli {
    /// The list of tasks is made only where help is shown, since every hook comes through here.
    fn parse_with_tasks() -> Result<Self, clap::Error> {
        Self::try_parse().map_err(|error| help_by_task().try_get_matches().err().unwrap_or(error))
    }

    /// What follows the first word of a command to run belongs to that, unless all of it is hookgate's own options.
    pub(crate) fn from_arguments() -> Result<Self, clap::Error> {
        let (cli, mut arguments) = (Self::parse_with_tasks()?, Vec::from_iter(std::env::args_os()));
        let (words, is_job) = match &cli.command {
            Command::Operation(Operation::Exec { command })
            | Command::Check { operation: Operation::Exec { command } } => (&command.words, false),
            Command::Job { command: job::JobCommand::Start { command, .. } } => (&command.words, true),
            _ => return Ok(cli),
        };
        let start = arguments.len().saturating_sub(words.len());
        let is_set_apart = arguments.iter().take(start).next_back().is_some_and(|before| before == "--");
        let are_options = || OnlyGlobals::try_parse_from(words.iter().skip(1)).is_ok_and(|given| is_job || !given.tty);
        if words.len() < 2 || is_set_apart || !are_options() {
            return Ok(cli);
        }
        if let [program, options @ ..] = words.as_slice()
            && !program.contains(' ')
            && std::io::stderr().is_terminal()
        {
            let options = one_line(&options.join(" "));
            remark(&format!("`{options}` is taken for hookgate's own; put -- before the command to pass it on"));
        }
        arguments.get_mut(start..).into_iter().for_each(|last| last.rotate_left(1));
        Self::try_parse_from(arguments)
    }
}

/// Every command.
#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    #[command(flatten)]
    Operation(Operation),
    /// Give an operation's verdict without acting
    #[command(
        after_help = "Examples:\n  hookgate check delete src\n  hookgate --json check exec \"ssh box 'git reset --hard'\""
    )]
    Check {
        #[command(subcommand)]
        operation: Operation,
    },
    /// Run commands that outlive the link to their host, and collect their output
    #[command(
        after_help = "Examples:\n  hookgate -C box job start make test\n  hookgate -C box job output 4f1c9a02be --follow"
    )]
    Job {
        #[command(subcommand)]
        command: job::JobCommand,
    },
    /// Run a local program, and judge and keep each file that it really changes (Linux)
    #[command(after_help = "Examples:\n  hookgate watch -- claude\n  hookgate watch -- python3 migrate.py")]
    Watch {
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true)]
        program: Vec<OsString>,
    },
    /// Let this directory stand for a remote project, for you and your agents
    #[command(after_help = "Examples:\n  hookgate attach ssh://box/srv/app\n  hookgate attach box:src/app")]
    Attach {
        /// ssh://HOST/PATH or HOST:PATH; without it, show what the directory stands for
        place: Option<OsString>,
    },
    /// Make an attached directory local again
    #[command(after_help = "Example:\n  hookgate detach")]
    Detach,
    /// List what has changed and can be undone, newest first
    #[command(after_help = "Examples:\n  hookgate changes\n  hookgate changes web1 web2 --since 2h")]
    Changes(changes::Arguments),
    /// Show a change, or the net effect of many, as a unified diff
    #[command(after_help = "Examples:\n  hookgate diff\n  hookgate -C ssh://box/srv/app diff --session")]
    Diff(diff::Arguments),
    /// Guard an agent: register hookgate's hooks and its MCP server
    #[command(
        after_help = "Examples:\n  hookgate install\n  hookgate install claude\n  hookgate install codex --dry-run"
    )]
    Install {
        /// Without a name, every agent that is found in this account
        #[arg(value_parser = one_of(agents::ALL.to_vec()))]
        agent: Option<&'static dyn Agent>,
        /// Show the changes without making them
        #[arg(long)]
        dry_run: bool,
    },
    /// Take hookgate out of an agent's settings
    #[command(after_help = "Example:\n  hookgate uninstall gemini")]
    Uninstall {
        #[arg(value_parser = one_of(agents::ALL.to_vec()))]
        agent: &'static dyn Agent,
        /// Show the changes without making them
        #[arg(long)]
        dry_run: bool,
    },
    /// Let a held call of an agent through, once, within ten minutes
    #[command(after_help = "Examples:\n  hookgate approve\n  hookgate approve 3fa9c2d1")]
    Approve {
        /// The ID in the agent's refusal; without it, list what is held and offer the newest
        id: Option<String>,
    },
    /// Answer an agent's hook event on stdin; `install` registers this
    #[command(after_help = "Example:\n  echo '{\"hook_event_name\": \"PreToolUse\", \"tool_name\": \"Bash\", \
        \"tool_input\": {\"command\": \"rm -r src\"}}' | hookgate hook claude")]
    Hook {
        #[arg(value_parser = one_of(agents::with_command_hook().collect()))]
        agent: &'static dyn CommandHook,
    },
    /// Serve file and command tools for local paths and enrolled hosts, over MCP on stdio
    #[command(after_help = "Examples:\n  hookgate mcp\n  hookgate -C ssh://box/srv/app mcp")]
    Mcp,
    /// Serve the protocol on stdio, for programs
    #[command(after_help = "Example:\n  echo '{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"hello\"}' | hookgate rpc")]
    Rpc(rpc::Arguments),
    /// Check this machine's settings, its agents and the enrolled hosts
    #[command(after_help = "Examples:\n  hookgate doctor\n  hookgate doctor web1 web2 web3")]
    Doctor(doctor::Arguments),
    /// Manage the hosts that agents may reach
    Host {
        #[command(subcommand)]
        command: host::HostCommand,
    },
    /// Get the helper for hosts of another platform
    Helper {
        #[command(subcommand)]
        command: helper::HelperCommand,
    },
    /// Create, show and check policies
    Policy {
        #[command(subcommand)]
        command: policy::PolicyCommand,
    },
    /// Let a project's settings loosen the policy, and its hooks run
    #[command(after_help = "Examples:\n  hookgate trust\n  hookgate trust ssh://box/srv/app")]
    Trust(trust::Arguments),
    /// Show the audit log, of this machine or merged from hosts
    #[command(
        after_help = "Examples:\n  hookgate log --since 2h\n  hookgate log web1 web2 --decision deny --rule 'delete.*'"
    )]
    Log(log::Arguments),
    /// Print completions for a shell
    #[command(
        after_help = "Example:\n  hookgate completions bash > ~/.local/share/bash-completion/completions/hookgate"
    )]
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    Man,
}

/// Parses the name of one of these agents.
fn one_of<A: Agent + ?Sized>(agents: Vec<&'static A>) -> impl TypedValueParser<Value = &'static A> {
    let names = PossibleValuesParser::new(agents.iter().map(|agent| agent.name()));
    names.try_map(move |name| agents.iter().copied().find(|agent| agent.name() == name).ok_or("no such agent"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_belongs_to_one_task() {
        let command = Cli::command();
        let shown = command.get_subcommands().filter(|found| !found.is_hide_set()).map(clap::Command::get_name);
        itertools::assert_equal(
            itertools::sorted(shown),
            itertools::sorted(TASKS.iter().flat_map(|(_, names)| names.split(' '))),
        );
    }

    #[test]
    fn no_doc_comment_on_a_type_replaces_a_commands_summary() {
        let summary = |command: &clap::Command| command.get_about().map(ToString::to_string);
        let mut built = Cli::command();
        built.build();
        for command in Cli::command().get_subcommands() {
            assert_eq!(built.find_subcommand(command.get_name()).and_then(summary), summary(command));
        }
    }
}

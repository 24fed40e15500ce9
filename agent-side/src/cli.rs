//! The command line. Each command's own options stand beside its code.

use clap::{Parser, Subcommand};

use crate::agents::AgentCommand;
use crate::commands::operation::Operation;
use crate::commands::{doctor, host, log, policy, rpc, trust};
use crate::globals::Globals;

const EXAMPLES: &str = "\
A PLACE is a path, file:///path, or ssh://[user@]host[:port]/path (/~/ is the home).

Examples:
  hookgate check exec 'rm -rf src'                  what would hookgate say here?
  hookgate -C ssh://box/srv/app check delete src    and there?
  hookgate -C ssh://box/srv/app delete build        judge it on box, then do it
  hookgate host add box --project /srv/app          let agents work on box
  hookgate install claude                           guard Claude Code

Exit status: 0 allowed or done, 1 failed, 2 usage, 3 needs approval or not approved, 4 denied,
5 host unreachable, 6 effect unknown. `exec` has its own; see `hookgate exec --help`.";

/// Decides whether a coding agent's action may happen, on the host where it would happen
#[derive(Parser)]
#[command(name = "hookgate", version, after_help = EXAMPLES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) globals: Globals,
}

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
    #[command(flatten)]
    Agent(AgentCommand),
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

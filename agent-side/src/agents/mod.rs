//! Everything that knows an agent's format: the hook adapters, the MCP server and the installers.

mod approve;
mod consent;
mod hook;
mod mcp;
mod setup;

use std::fmt;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Subcommand, ValueEnum};
use hookgate_protocol::Failure;
use serde::Serialize;

use crate::globals::Globals;
#[cfg(fuzzing)]
pub use hook::fuzzing;
pub(crate) use setup::installed;

/// The name under which agents know the MCP server.
const SERVER_NAME: &str = "hookgate";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Agent {
    Claude,
    Codex,
    Gemini,
    Bharatcode,
    Pi,
}

impl Agent {
    /// Its name on the command line, which is also the name of its program.
    fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Bharatcode => "bharatcode",
            Self::Pi => "pi",
        }
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Bharatcode => "BharatCode",
            Self::Pi => "Pi",
        })
    }
}

/// Pi has no command hooks: its package speaks to `hookgate rpc`.
fn agent_with_hooks() -> impl TypedValueParser<Value = Agent> {
    let names = Agent::value_variants().iter().filter(|agent| **agent != Agent::Pi).map(|agent| agent.name());
    PossibleValuesParser::new(names).try_map(|name| Agent::from_str(&name, false))
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub(crate) enum AgentCommand {
    /// Guard an agent: register hookgate's hooks and its MCP server
    #[command(after_help = "Examples:\n  hookgate install claude\n  hookgate install codex --dry-run")]
    Install {
        agent: Agent,
        /// Show the changes without making them
        #[arg(long)]
        dry_run: bool,
    },
    /// Take hookgate out of an agent's settings
    #[command(after_help = "Example:\n  hookgate uninstall gemini")]
    Uninstall {
        agent: Agent,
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
        #[arg(value_parser = agent_with_hooks())]
        agent: Agent,
    },
    /// Serve file and command tools for local paths and enrolled hosts, over MCP on stdio
    #[command(after_help = "Examples:\n  hookgate mcp\n  hookgate -C ssh://box/srv/app mcp")]
    Mcp,
}

/// Returns the exit status.
pub(crate) fn run(command: AgentCommand, globals: &Globals) -> Result<u8, Failure> {
    match command {
        AgentCommand::Install { agent, dry_run } => setup::install(agent, dry_run, globals),
        AgentCommand::Uninstall { agent, dry_run } => setup::uninstall(agent, dry_run, globals),
        AgentCommand::Approve { id } => approve::run(id.as_deref(), globals),
        AgentCommand::Hook { agent } => Ok(hook::run(agent, globals)),
        AgentCommand::Mcp => mcp::serve(globals),
    }
}

/// Models write `box:/srv/app` as they would for `scp`. Taken as a path, that makes a local folder named `box:`.
fn uri_for_scp_spelling(text: &str) -> Option<String> {
    let (host, path) = text.split_once(':')?;
    let is_host = hookgate_gateway::HostName::parse(host).is_ok() && !matches!(host, "ssh" | "file");
    (is_host && (path.starts_with('/') && !path.starts_with("//") || path.starts_with("~/")))
        .then(|| format!("ssh://{host}/{}", path.trim_start_matches('/')))
}

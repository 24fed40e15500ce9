//! Everything that knows an agent: hook adapters, the MCP server and installers.

use hookgate_target::protocol::Failure;

use crate::globals::Globals;

#[derive(clap::Subcommand)]
pub(crate) enum AgentCommand {}

pub(crate) fn run(command: AgentCommand, _: &Globals) -> Result<u8, Failure> {
    match command {}
}

#[derive(serde::Serialize)]
pub(crate) struct Installation {
    pub(crate) ok: bool,
}

impl std::fmt::Display for Installation {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}", self.ok)
    }
}

pub(crate) fn installed() -> Vec<Installation> {
    Vec::new()
}

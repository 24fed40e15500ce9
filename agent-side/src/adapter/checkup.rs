//! The checks with which `doctor` finds out whether an agent is really guarded.

use std::fmt::Display;
use std::path::Path;

use hookgate_config::Dirs;
use hookgate_protocol::Failure;
use hookgate_protocol::text::show_path;
use serde_json::json;

use super::event::Phase;
use super::hook_entries::{Handler, hooked_events, runs_hookgate};
use super::package::recorded_program;
use super::server_entry::ServerCommand;
use super::{Agent, CommandHook, probe};

/// What has been found out about one agent. Each line names its fix.
pub(crate) struct Checkup {
    agent: &'static str,
    /// A file that no policy lets an agent write. The write is only ever judged.
    forbidden_file: String,
    /// Reasons why the agent is not guarded as it should be.
    pub(crate) problems: Vec<String>,
    /// Lesser faults.
    pub(crate) notes: Vec<String>,
}

impl Checkup {
    /// Runs all of the agent's checks.
    pub(crate) fn of(agent: &dyn Agent, dirs: &Dirs) -> Self {
        let mut checkup = Self {
            agent: agent.name(),
            forbidden_file: dirs.state.join("doctor-probe").to_string_lossy().into(),
            problems: agent.obstacles(dirs),
            notes: Vec::new(),
        };
        if let Err(failure) = agent.examine(dirs, &mut checkup) {
            checkup.problems.push(failure.message);
        }
        checkup
    }

    /// Records a problem that installing again would mend.
    pub(crate) fn problem(&mut self, fault: impl Display) {
        self.problems.push(self.with_fix(fault));
    }

    /// Records a lesser fault that installing again would mend.
    pub(crate) fn note(&mut self, fault: impl Display) {
        self.notes.push(self.with_fix(fault));
    }

    fn with_fix(&self, fault: impl Display) -> String {
        format!("{fault}; run `hookgate install {}`", self.agent)
    }

    /// Finds and tries the handler that runs hookgate before a tool. `any_tool` is the agent's regex for every tool.
    pub(crate) fn hook_before_tools<'a>(
        &mut self,
        agent: &dyn CommandHook,
        file: &Path,
        handlers: &'a [Handler],
        any_tool: &str,
    ) -> Option<&'a Handler<'a>> {
        let file = show_path(file);
        let matches_all =
            |handler: &Handler| handler.matcher.is_none_or(|matcher| ["", "*", any_tool].contains(&matcher));
        let candidates = handlers.iter().filter(|handler| {
            agent.event_name(Phase::Before) == Some(handler.event) && runs_hookgate(agent, handler.definition)
        });
        let Some(handler) = candidates.max_by_key(|handler| matches_all(handler)) else {
            self.problem(format_args!("{file} does not run hookgate before a tool"));
            return None;
        };
        if !matches_all(handler) || handler.definition.get("if").is_some() {
            self.problem(format_args!("{file} runs hookgate for some tools only"));
        }
        if handler.definition.get("async").is_some_and(|detached| detached == true) {
            self.problem(format_args!("{file} runs hookgate in the background, where it can stop nothing"));
        }
        if let Err(problem) = probe::hook(agent, handler.definition, &self.forbidden_file) {
            self.problem(format_args!("the hook in {file} {problem}"));
        }
        Some(handler)
    }

    /// Notes each event for which hookgate is not registered.
    pub(crate) fn other_hooks(&mut self, agent: &dyn CommandHook, handlers: &[Handler]) {
        for (_, event) in hooked_events(agent) {
            if !handlers.iter().any(|handler| handler.event == event && runs_hookgate(agent, handler.definition)) {
                self.note(format_args!("{event} is not hooked"));
            }
        }
    }

    /// Tries the MCP server that `file` registers, if it registers one.
    pub(crate) fn mcp_server(&mut self, file: &Path, command: Option<ServerCommand>) {
        let Some(command) = command else {
            return self.note("without the MCP server it has no tools for other hosts");
        };
        if let Err(problem) = probe::mcp_server(&command) {
            self.problem(format_args!("the MCP server in {} {problem}", show_path(file)));
        }
    }

    /// Compares the package in `directory`, and its entries in the settings, with a new install. Gives its hookgate.
    pub(crate) fn package(
        &mut self,
        agent: &dyn Agent,
        dirs: &Dirs,
        directory: &Path,
    ) -> Result<Option<String>, Failure> {
        let Some(program) = recorded_program(directory) else {
            self.problem("the hookgate package is not installed");
            return Ok(None);
        };
        if let Some(change) = agent.plan(dirs, Some(&program))?.first() {
            self.problem(format_args!("{} is not as this hookgate would install it", show_path(change.path())));
        }
        Ok(Some(program))
    }

    /// Tries the `hookgate hook` that a plugin would run.
    pub(crate) fn hook(&mut self, agent: &dyn CommandHook, program: &str) {
        let definition = json!({"command": program, "args": ["hook", self.agent]});
        if let Err(problem) = probe::hook(agent, &definition, &self.forbidden_file) {
            self.problem(format_args!("{program} {problem}"));
        }
    }

    /// Tries the `hookgate rpc` that a plugin would start.
    pub(crate) fn rpc(&mut self, program: &str) {
        if let Err(problem) = probe::rpc(self.agent, program, &self.forbidden_file) {
            self.problem(format_args!("{program} {problem}"));
        }
    }
}

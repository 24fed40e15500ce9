//! Whether each agent in this account is really guarded.

use std::fmt;

use clap::ValueEnum;
use hookgate_protocol::Failure;
use hookgate_protocol::text::show_path;
use serde::Serialize;

use super::document::JsonFile;
use super::layout::Layout;
use super::obstacles::obstacles;
use super::registration::{Registered, events, handlers, is_ours, server, strings};
use super::{codex, pi, probe};
use crate::agents::Agent;

#[derive(Serialize)]
pub(crate) struct Installation {
    agent: Agent,
    pub(crate) ok: bool,
    /// Each names its fix.
    problems: Vec<String>,
    notes: Vec<String>,
}

impl fmt::Display for Installation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let state = if self.ok { "guarded; a test event was refused" } else { "not guarded as it should be" };
        write!(formatter, "{} ({}): {state}", self.agent.name(), self.agent)?;
        self.problems.iter().chain(&self.notes).try_for_each(|line| write!(formatter, "\n  {line}"))
    }
}

/// Examines every agent that this account seems to use.
pub(crate) fn installed() -> Vec<Installation> {
    let layouts = Agent::value_variants().iter().map(|&agent| Layout::of(agent)).filter(Layout::is_present);
    let examine = |layout: Layout| {
        let mut found =
            Installation { agent: layout.agent, ok: false, problems: obstacles(&layout), notes: Vec::new() };
        let examined = if layout.agent == Agent::Pi { found.examine_pi(&layout) } else { found.examine_hooks(&layout) };
        found.problems.extend(examined.err().map(|failure| failure.message));
        Installation { ok: found.problems.is_empty(), ..found }
    };
    layouts.map(examine).collect()
}

fn matches_every_tool(agent: Agent, hook: &Registered) -> bool {
    let patterns = ["", "*", if agent == Agent::Bharatcode { "/.*/" } else { ".*" }];
    hook.matcher.is_none_or(|matcher| patterns.contains(&matcher))
}

impl Installation {
    fn fix(&self, problem: impl fmt::Display) -> String {
        format!("{problem}; run `hookgate install {}`", self.agent.name())
    }

    fn problem(&mut self, problem: impl fmt::Display) {
        self.problems.push(self.fix(problem));
    }

    fn examine_hooks(&mut self, layout: &Layout) -> Result<(), Failure> {
        let (agent, file) = (layout.agent, show_path(&layout.hooks));
        let settings = JsonFile::read(&layout.hooks)?;
        let mut ours = handlers(agent, &settings.value);
        ours.retain(|hook| is_ours(agent, hook.handler));
        let guards = ours.iter().filter(|hook| events(agent).first() == Some(&hook.event));
        let Some(guard) = guards.max_by_key(|hook| matches_every_tool(agent, hook)) else {
            self.problem(format_args!("{file} does not run hookgate before a tool"));
            return Ok(());
        };
        if !matches_every_tool(agent, guard) || guard.handler.get("if").is_some() {
            self.problem(format_args!("{file} runs hookgate for some tools only"));
        }
        if guard.handler.get("async").is_some_and(|detached| detached == true) {
            self.problem(format_args!("{file} runs hookgate in the background, where it can stop nothing"));
        }
        if agent == Agent::Claude && guard.handler.get("onFailure").is_none_or(|action| action != "block") {
            self.notes.push(self.fix("a call goes through if the hook cannot run"));
        }
        if let Err(problem) = probe::hook(layout, guard.handler) {
            self.problem(format_args!("the hook in {file} {problem}"));
        }
        for event in events(agent).iter().filter(|event| !ours.iter().any(|hook| hook.event == **event)) {
            self.notes.push(self.fix(format_args!("{event} is not hooked")));
        }
        let command = if agent == Agent::Codex {
            let config = codex::Config::read(layout)?;
            if !config.trusts(layout, guard) {
                self.problem("Codex skips the hook, which it has not been told to trust or is disabled");
            }
            config.server()
        } else {
            let servers = JsonFile::read(&layout.servers)?;
            server(agent, &servers.value)
                .and_then(|entry| Some((entry.get("command")?.as_str()?.into(), strings(entry.get("args")))))
        };
        match command.map(|(program, arguments)| probe::mcp_server(&program, &arguments)) {
            Some(Ok(())) => {}
            Some(Err(problem)) => {
                self.problem(format_args!("the MCP server in {} {problem}", show_path(&layout.servers)))
            }
            None => self.notes.push(self.fix("without the MCP server it has no tools for other hosts")),
        }
        Ok(())
    }

    fn examine_pi(&mut self, layout: &Layout) -> Result<(), Failure> {
        let Some(program) = pi::program(layout) else {
            self.problem("the hookgate package is not installed");
            return Ok(());
        };
        if let Some(change) = pi::plan(layout, Some(&program))?.first() {
            self.problem(format_args!("{} is not as this hookgate would install it", show_path(change.path())));
        }
        if let Err(problem) = probe::rpc(layout, &program) {
            self.problem(format_args!("{program} {problem}"));
        }
        Ok(())
    }
}

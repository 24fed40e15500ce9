//! Whether each agent in this account is really guarded.

use std::fmt;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use hookgate_target::protocol::Failure;
use hookgate_target::text::show_path;
use serde::Serialize;
use serde_json::Value;

use super::document::JsonFile;
use super::layout::Layout;
use super::registration::{Registered, events, handlers, is_ours, server, strings};
use super::{codex, pi, probe};
use crate::agents::{Agent, SERVER_NAME};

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
        if !matches_every_tool(agent, guard) {
            self.problem(format_args!("{file} runs hookgate for some tools only"));
        }
        if guard.handler.get("async").is_some_and(|detached| detached == true) {
            self.problem(format_args!("{file} runs hookgate in the background, where it can stop nothing"));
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

/// The settings of the project that the working directory lies in.
fn nearest(layout: &Layout, name: &str) -> Option<PathBuf> {
    let cwd = std::env::current_dir().ok()?;
    cwd.ancestors()
        .map(|directory| directory.join(name))
        .find(|file| file.is_file())
        .filter(|file| *file != layout.hooks)
}

fn switched_off(agent: Agent, file: &Path, settings: &Value) -> Option<String> {
    let file = show_path(file);
    let is = |pointer, state: bool| settings.pointer(pointer).is_some_and(|value| value == state);
    match agent {
        Agent::Claude if is("/disableAllHooks", true) => {
            Some(format!("{file} turns all hooks off; remove `disableAllHooks` from it"))
        }
        Agent::Gemini if is("/hooksConfig/enabled", false) => {
            Some(format!("{file} turns all hooks off; remove `hooksConfig.enabled` from it"))
        }
        Agent::Gemini if strings(settings.pointer("/hooksConfig/disabled")).contains(&SERVER_NAME.into()) => {
            Some(format!("{file} turns hookgate off; remove it from `hooksConfig.disabled`"))
        }
        _ => None,
    }
}

/// The user's own settings that keep a registered hook from running. `install` does not overrule them.
pub(super) fn obstacles(layout: &Layout) -> Vec<String> {
    let agent = layout.agent;
    let names: &[&str] = match agent {
        Agent::Claude => &[".claude/settings.json", ".claude/settings.local.json"],
        Agent::Gemini => &[".gemini/settings.json"],
        Agent::Bharatcode => &[".bharatcode.json"],
        Agent::Codex | Agent::Pi => &[],
    };
    let mut found = Vec::new();
    for file in [layout.hooks.clone()].into_iter().chain(names.iter().filter_map(|name| nearest(layout, name))) {
        let Ok(settings) = JsonFile::read(&file) else { continue };
        found.extend(switched_off(agent, &file, &settings.value));
        let (shown, hooks) = (show_path(&file), handlers(agent, &settings.value));
        if file == layout.hooks {
            let faults = [
                (agent != Agent::Gemini && settings.has_comments(), "comments"),
                (!matches!(agent, Agent::Claude | Agent::Pi) && settings.has_byte_order_mark(), "byte-order mark"),
            ];
            let faults = faults.into_iter().filter(|(is_there, _)| *is_there);
            found.extend(faults.map(|(_, fault)| format!("{agent} cannot read {shown}; remove its {fault}")));
        } else if agent == Agent::Bharatcode
            && !hooks.is_empty()
            && !hooks.iter().any(|hook| hook.event == "PreToolUse" && is_ours(agent, hook.handler))
        {
            found.push(format!(
                "the `hooks` in {shown} replace hookgate's; copy hookgate's entries there from {}",
                show_path(&layout.hooks)
            ));
        }
    }
    if agent == Agent::Codex {
        found.extend(codex::Config::read(layout).ok().and_then(|config| config.obstacle()));
    }
    found
}

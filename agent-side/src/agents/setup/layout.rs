//! Where each agent keeps its settings, and where hookgate itself is.

use std::env;
use std::path::{Path, PathBuf};

use hookgate_config::Dirs;
use hookgate_protocol::Failure;
use hookgate_protocol::text::show_path;

use crate::agents::Agent;

pub(super) struct Layout {
    pub(super) agent: Agent,
    pub(super) dirs: Dirs,
    /// The file that registers hooks, or Pi's packages.
    pub(super) hooks: PathBuf,
    /// The file that registers MCP servers.
    pub(super) servers: PathBuf,
}

impl Layout {
    pub(super) fn of(agent: Agent) -> Self {
        let dirs = Dirs::from_env();
        let both = |file: PathBuf| (file.clone(), file);
        let (hooks, servers) = match agent {
            Agent::Claude => match &dirs.claude {
                Some(directory) => (directory.join("settings.json"), directory.join(".claude.json")),
                None => (dirs.home.join(".claude/settings.json"), dirs.home.join(".claude.json")),
            },
            Agent::Codex => {
                // Codex keys its trust by this path's spelling, and resolves links only in CODEX_HOME.
                let home = env::var_os("HOME").and_then(|home| std::path::absolute(home).ok());
                let directory =
                    dirs.codex.clone().unwrap_or_else(|| home.unwrap_or_else(|| dirs.home.clone()).join(".codex"));
                (directory.join("hooks.json"), directory.join("config.toml"))
            }
            Agent::Gemini => {
                both(dirs.gemini.clone().unwrap_or_else(|| dirs.home.join(".gemini")).join("settings.json"))
            }
            Agent::Bharatcode => both(dirs.bharatcode_config()),
            Agent::Pi => both(dirs.pi_agent.join("settings.json")),
        };
        Self { agent, dirs, hooks, servers }
    }

    /// The agent has settings in this account, or a program on the PATH. Other programs are called `pi` too.
    pub(super) fn is_present(&self) -> bool {
        let is_this_agent = |program: &PathBuf| {
            self.agent != Agent::Pi
                || program.canonicalize().is_ok_and(|real| real.to_string_lossy().contains("pi-coding-agent"))
        };
        self.hooks.parent().is_some_and(Path::exists)
            || self.servers.exists()
            || on_path(self.agent.name()).any(|program| is_this_agent(&program))
    }
}

fn on_path(name: &str) -> impl Iterator<Item = PathBuf> {
    let directories: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    directories
        .into_iter()
        .map(move |directory| directory.join(name))
        .filter(|program| program.is_absolute() && program.is_file())
}

/// This program's absolute path. A link to it on the PATH is preferred, since that survives upgrades.
pub(super) fn program() -> Result<String, Failure> {
    let real = env::current_exe().and_then(|path| path.canonicalize());
    let real = real.map_err(|error| Failure::io("cannot find the hookgate program", error))?;
    let path =
        on_path("hookgate").find(|program| program.canonicalize().is_ok_and(|found| found == real)).unwrap_or(real);
    path.to_str().map(String::from).ok_or_else(|| {
        Failure::invalid(format!(
            "an agent's settings cannot hold the path {}; move hookgate to one that is UTF-8",
            show_path(&path)
        ))
    })
}

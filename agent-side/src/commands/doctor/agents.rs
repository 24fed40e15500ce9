//! Whether each agent in this account is really guarded.

use std::fmt;
use std::path::Path;

use hookgate_config::Dirs;
use serde::Serialize;

use crate::adapter::Agent;
use crate::adapter::checkup::Checkup;
use crate::{agents, programs};

/// What `doctor` says about one agent.
#[derive(Serialize)]
pub(super) struct AgentHealth {
    agent: &'static str,
    #[serde(skip)]
    title: &'static str,
    pub(super) ok: bool,
    problems: Vec<String>,
    notes: Vec<String>,
}

impl fmt::Display for AgentHealth {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let state = if self.ok { "guarded; a test event was refused" } else { "not guarded as it should be" };
        write!(formatter, "{} ({}): {state}", self.agent, self.title)?;
        self.problems.iter().chain(&self.notes).try_for_each(|line| write!(formatter, "\n  {line}"))
    }
}

/// Examines every agent that this account seems to use.
pub(super) fn examine_all() -> Vec<AgentHealth> {
    let dirs = Dirs::from_env();
    agents::ALL.iter().filter(|agent| is_in_use(**agent, &dirs)).map(|agent| examine(*agent, &dirs)).collect()
}

/// The agent has settings in this account, or a program on the PATH.
fn is_in_use(agent: &dyn Agent, dirs: &Dirs) -> bool {
    let files = agent.settings_files(dirs);
    files.hooks.parent().is_some_and(Path::exists)
        || files.servers.exists()
        || programs::on_path(agent.name()).iter().any(|program| agent.is_program(program))
}

fn examine(agent: &dyn Agent, dirs: &Dirs) -> AgentHealth {
    let Checkup { problems, notes, .. } = Checkup::of(agent, dirs);
    AgentHealth { agent: agent.name(), title: agent.title(), ok: problems.is_empty(), problems, notes }
}

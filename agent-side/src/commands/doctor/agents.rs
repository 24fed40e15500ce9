//! Whether each agent in this account is really guarded.

use std::fmt;

use hookgate_config::Dirs;
use serde::Serialize;

use crate::adapter::Agent;
use crate::adapter::checkup::Checkup;
use crate::agents;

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
    agents::in_use(&dirs).into_iter().map(|agent| examine(agent, &dirs)).collect()
}

fn examine(agent: &dyn Agent, dirs: &Dirs) -> AgentHealth {
    let Checkup { problems, notes, .. } = Checkup::of(agent, dirs);
    AgentHealth { agent: agent.name(), title: agent.title(), ok: problems.is_empty(), problems, notes }
}

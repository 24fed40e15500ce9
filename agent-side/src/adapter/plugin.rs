//! The plugin in `agent-side/plugin/`, which runs `hookgate hook` for an agent that has no command hooks.

use std::path::PathBuf;
use std::time::Duration;

use hookgate_config::Dirs;
use hookgate_protocol::{Exposure, Failure};
use include_dir::include_dir;
use serde_json::{Value, json};

use super::answer::Answer;
use super::checkup::Checkup;
use super::event::{AgentEvent, CommonFields, Phase};
use super::package::Package;
use super::{Agent, CommandHook, USUAL_DEADLINE};
use crate::settings::Change;
use crate::tool_call::{Action, ToolCall};

static PACKAGE: Package = Package {
    manifests: &[
        ("package.json", include_bytes!("../../plugin/package.json")),
        ("openclaw.plugin.json", include_bytes!("../../plugin/openclaw.plugin.json")),
    ],
    folders: &[("src", include_dir!("$CARGO_MANIFEST_DIR/plugin/src"))],
};

/// An agent that loads this plugin, and is thereby a [`CommandHook`].
pub(crate) trait PluginAgent: Agent {
    /// What it puts before the name of each tool of hookgate's MCP server.
    const OWN_TOOL_PREFIX: &str;
    /// The argument that names the file for its tool `write`.
    const FILE_ARGUMENT: &str;

    /// What a call of one of its tools would do.
    fn action_of(call: ToolCall) -> Result<Action, Failure>;
}

/// Where the agent's copy lies.
pub(crate) fn directory(agent: &dyn Agent, dirs: &Dirs) -> PathBuf {
    dirs.data.join(agent.name())
}

/// Adds the plugin's files to the `entry` that makes the agent load it, so that no entry names what is not there.
pub(crate) fn plan(agent: &dyn Agent, dirs: &Dirs, program: Option<&str>, entry: Option<Change>) -> Vec<Change> {
    let directory = directory(agent, dirs);
    match program {
        Some(program) => PACKAGE.unpack(&directory, program).into_iter().chain(entry).collect(),
        None => entry.into_iter().chain(Change::to_own_file(directory, None)).collect(),
    }
}

pub(crate) fn examine(agent: &dyn CommandHook, dirs: &Dirs, checkup: &mut Checkup) -> Result<(), Failure> {
    if let Some(program) = checkup.package(agent, dirs, &directory(agent, dirs))? {
        checkup.hook(agent, &program);
    }
    Ok(())
}

impl<T: PluginAgent> CommandHook for T {
    fn event_name(&self, phase: Phase) -> Option<&'static str> {
        match phase {
            Phase::Before => Some("PreToolUse"),
            Phase::After => Some("PostToolUse"),
            Phase::SessionStart => Some("SessionStart"),
            Phase::Failed | Phase::Other => None,
        }
    }

    fn deadline(&self) -> Duration {
        USUAL_DEADLINE
    }

    fn read_event(&self, json: &[u8]) -> Result<AgentEvent, Failure> {
        Ok(CommonFields::parse(json)?.into_event(T::OWN_TOOL_PREFIX))
    }

    /// The plugin always sends the session's own directory.
    fn project(&self, event: &AgentEvent) -> PathBuf {
        event.cwd.clone()
    }

    fn translate(&self, call: ToolCall) -> Result<Action, Failure> {
        T::action_of(call)
    }

    fn exposure(&self, _: &AgentEvent) -> Option<Exposure> {
        None
    }

    /// The `Reply` of `hook.ts`.
    fn encode(&self, answer: &Answer) -> Option<Value> {
        Some(match answer {
            Answer::Silence => return None,
            Answer::Ask(reason) | Answer::Deny(reason) => json!({"deny": reason}),
            Answer::Feedback(_, text) => json!({"forModel": text}),
            Answer::Warning { for_model, for_person, .. } => json!({"forModel": for_model, "forPerson": for_person}),
            Answer::Replace { output, for_model, for_person } => {
                json!({"output": output, "forModel": for_model, "forPerson": for_person})
            }
        })
    }

    fn sample_write(&self, path: &str) -> Value {
        let input = json!({T::FILE_ARGUMENT: path, "content": "x"});
        json!({"hook_event_name": "PreToolUse", "session_id": "doctor", "tool_name": "write", "tool_input": input})
    }
}

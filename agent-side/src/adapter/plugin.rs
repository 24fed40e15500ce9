//! The plugin in `agent-side/plugin/`, which runs `hookgate hook` for an agent that has no command hooks.

use std::path::PathBuf;

use hookgate_config::Dirs;
use hookgate_protocol::Failure;
use include_dir::include_dir;
use serde_json::{Value, json};

use super::answer::Answer;
use super::checkup::Checkup;
use super::event::Phase;
use super::package::Package;
use super::{Agent, CommandHook};
use crate::settings::Change;

static PACKAGE: Package = Package {
    manifests: &[
        ("package.json", include_bytes!("../../plugin/package.json")),
        ("openclaw.plugin.json", include_bytes!("../../plugin/openclaw.plugin.json")),
    ],
    folders: &[("src", include_dir!("$CARGO_MANIFEST_DIR/plugin/src"))],
};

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

pub(crate) fn event_name(phase: Phase) -> Option<&'static str> {
    match phase {
        Phase::Before => Some("PreToolUse"),
        Phase::After => Some("PostToolUse"),
        Phase::SessionStart => Some("SessionStart"),
        Phase::Failed | Phase::Other => None,
    }
}

/// The `Reply` of `hook.ts`.
pub(crate) fn encode(answer: &Answer) -> Option<Value> {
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

/// The event before a call of the tool `write` with this input.
pub(crate) fn sample_write(input: &Value) -> Value {
    json!({"hook_event_name": "PreToolUse", "session_id": "doctor", "tool_name": "write", "tool_input": input})
}

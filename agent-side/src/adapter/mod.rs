//! What hookgate needs to know about an agent, and the parts that such knowledge is built from.
//!
//! Each file in `agents/` implements [`Agent`]. An agent that runs a command for each event also implements
//! [`CommandHook`], and so does one that loads the shared [`plugin`], which runs that command for it.
//! The modules here hold what several agents have in common, and an agent uses those that fit it.

pub(crate) mod answer;
pub(crate) mod checkup;
pub(crate) mod event;
mod event_names;
pub(crate) mod hook_entries;
pub(crate) mod obstacles;
pub(crate) mod package;
pub(crate) mod plugin;
mod probe;
pub(crate) mod server_entry;
pub(crate) mod sessions;

use std::path::{Path, PathBuf};
use std::time::Duration;

use hookgate_config::Dirs;
use hookgate_protocol::{Exposure, Failure};
use serde_json::Value;

use crate::settings::Change;
use crate::tool_call::{Action, ToolCall};
use answer::Answer;
use checkup::Checkup;
use event::{AgentEvent, Phase};

/// A little under the promised eight seconds, which count from the start of the process.
pub(crate) const USUAL_DEADLINE: Duration = Duration::from_millis(7700);

/// A coding agent that hookgate can guard.
pub(crate) trait Agent: Sync {
    /// Its name on the command line, in the audit log and on the PATH.
    fn name(&self) -> &'static str;

    /// Its name in a sentence.
    fn title(&self) -> &'static str;

    /// Whether a program on the PATH that has this agent's name is the agent.
    fn is_program(&self, _program: &Path) -> bool {
        true
    }

    /// Where it keeps the settings that decide whether hookgate runs.
    fn settings_files(&self, dirs: &Dirs) -> SettingsFiles;

    /// The changes that register `program` as the agent's hookgate, or with `None` remove any. It writes nothing.
    fn plan(&self, dirs: &Dirs, program: Option<&str>) -> Result<Vec<Change>, Failure>;

    /// What a person should know after installing.
    fn advice(&self) -> &'static [&'static str];

    /// The user's own settings that keep a registered hookgate from running, each with its fix.
    fn obstacles(&self, dirs: &Dirs) -> Vec<String>;

    /// Finds out for `doctor` whether what is registered works.
    fn examine(&self, dirs: &Dirs, checkup: &mut Checkup) -> Result<(), Failure>;

    /// How it speaks to `hookgate hook`, or `None` if its plugin speaks to `hookgate rpc`.
    fn command_hook(&self) -> Option<&dyn CommandHook>;
}

/// The events, tools and answers of an agent that runs `hookgate hook`.
pub(crate) trait CommandHook: Agent {
    /// The agent's name for the event of a phase, if it has one. `install` registers each of these.
    fn event_name(&self, phase: Phase) -> Option<&'static str>;

    /// How long a verdict may take. This must end before the agent gives up on the hook.
    fn deadline(&self) -> Duration;

    /// Reads the JSON object that the agent sent on stdin.
    fn read_event(&self, json: &[u8]) -> Result<AgentEvent, Failure>;

    /// The directory where the event's session began.
    fn project(&self, event: &AgentEvent) -> PathBuf;

    /// What a call of one of the agent's tools would do. A refusal that needs no policy has the code `Denied`.
    fn translate(&self, call: ToolCall) -> Result<Action, Failure>;

    /// The file in a project that it takes its instructions from.
    fn instruction_file(&self) -> &'static str {
        "AGENTS.md"
    }

    /// When the agent does not let a hook replace a tool's output. `None` means that it always does.
    fn exposure(&self, event: &AgentEvent) -> Option<Exposure>;

    /// The JSON to print for an answer, or `None` to print nothing.
    fn encode(&self, answer: &Answer) -> Option<Value>;

    /// The event that the agent would send before writing to `path`, with which `doctor` tries the hook.
    fn sample_write(&self, path: &str) -> Value;
}

/// The files in which an agent is told to run hookgate, or not to. Each must be in `config/data/agent-files.txt`.
pub(crate) struct SettingsFiles {
    /// The account's file that registers hooks or plugins.
    pub(crate) hooks: PathBuf,
    /// The account's file that registers MCP servers, which may be the same one.
    pub(crate) servers: PathBuf,
    /// The files of a project that can overrule those, relative to its root.
    pub(crate) in_project: &'static [&'static str],
}

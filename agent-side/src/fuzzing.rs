//! Entry points for the fuzz targets.

use std::path::Path;

use crate::adapter::event::AgentEvent;
use crate::agents;
use crate::tool_call::{Paths, patch};

/// Reads the bytes as an event of each agent, and translates its tool call.
pub fn read_event(bytes: &[u8]) {
    for agent in agents::with_command_hook() {
        let _ = AgentEvent::read(agent, bytes, None).and_then(|event| agent.translate(event.tool_call()));
    }
}

/// Applies the patch, in memory, to the files below the working directory.
pub fn read_patch(text: &str) {
    let whole = [patch::codex::parse(text), patch::unified::parse(text)].into_iter().flatten();
    let embedded = patch::codex::within(text).into_iter().flatten().map(|embedded| embedded.sections);
    for sections in whole.chain(embedded) {
        let _ = patch::event(sections, Paths::new(Path::new(".")));
    }
}

/// Saves the text as a skill in the working directory, and translates a call of it.
pub fn read_skill(text: &str) {
    let _ = hookgate_config::update_file(Path::new(".claude/commands/a.md"), || Ok(text.into()));
    read_event(br#"{"tool_name": "Skill", "tool_input": {"skill": "a"}}"#);
}

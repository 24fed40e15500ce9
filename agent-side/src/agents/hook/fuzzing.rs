//! Entry points for the fuzz targets.

use super::paths::Paths;
use super::{Agent, Payload, codex_patch, patch, tools, unified_diff};

pub fn read_event(bytes: &[u8]) {
    for agent in [Agent::Claude, Agent::Codex, Agent::Gemini, Agent::Bharatcode] {
        let _ = Payload::read(agent, bytes, None).and_then(|payload| tools::translate(agent, &payload));
    }
}

/// Applies the patch, in memory, to the files below the working directory.
pub fn read_patch(text: &str) {
    let inside_command = codex_patch::within(text).into_iter().flatten().map(|(_, sections)| sections);
    for sections in [codex_patch::parse(text), unified_diff::parse(text)].into_iter().flatten().chain(inside_command) {
        let _ = patch::event(sections, Paths { agent: Agent::Codex, cwd: ".".as_ref() });
    }
}

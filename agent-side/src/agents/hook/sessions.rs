//! Where an agent's session began. A `cd` moves the working directory, never the project.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hookgate_config::{Dirs, replace_file};
use hookgate_protocol::digest::sha256;
use hookgate_protocol::{decode_path, encode_path};
use serde::{Deserialize, Serialize};

use super::{Payload, Phase};
use crate::agents::Agent;

const VERSION: u32 = 1;
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    /// Percent-encoded.
    directory: String,
}

/// The directory that the agent names, else the one recorded at the session's start, else the event's own.
pub(super) fn project(agent: Agent, payload: &Payload) -> PathBuf {
    let named = std::env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from);
    (named.filter(|directory| agent == Agent::Claude && directory.is_absolute()))
        .or_else(|| recorded(agent, payload))
        .unwrap_or_else(|| payload.cwd.clone())
}

fn recorded(agent: Agent, payload: &Payload) -> Option<PathBuf> {
    // The others' hooks are always told the directory that the agent works in.
    let session = payload.session.as_ref().filter(|_| matches!(agent, Agent::Claude | Agent::Codex))?;
    let directory = Dirs::from_env().state.join("sessions");
    let file = directory.join(sha256(format!("{} {session}", agent.name())));
    if payload.phase == Phase::SessionStart && payload.is_fresh_start {
        sweep(&directory);
        let record = serde_json::to_vec(&Record { version: VERSION, directory: encode_path(&payload.cwd) }).ok()?;
        replace_file(&file, &record).inspect_err(|error| tracing::debug!("cannot record the session: {error}")).ok()?;
    }
    let record: Record = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
    (record.version == VERSION).then(|| decode_path(&record.directory))
}

fn sweep(directory: &Path) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let modified = entry.metadata().and_then(|metadata| metadata.modified());
        if modified.is_ok_and(|modified| modified.elapsed().is_ok_and(|age| age > LIFETIME)) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

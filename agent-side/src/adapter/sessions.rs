//! Where an agent's session began. A `cd` moves the working directory, never the project.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use hookgate_config::disk::remove_older_than;
use hookgate_config::{Dirs, update_file};
use hookgate_protocol::digest::sha256;
use hookgate_protocol::{decode_path, encode_path};
use serde::{Deserialize, Serialize};

use super::Agent;
use super::event::{AgentEvent, Phase};

const VERSION: u32 = 1;
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// What is stored for one session.
#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    /// Percent-encoded.
    directory: String,
}

/// For an agent whose events follow a `cd`: the directory recorded at the session's start, else the event's own.
pub(crate) fn first_directory(agent: &dyn Agent, event: &AgentEvent) -> PathBuf {
    recorded(agent, event).unwrap_or_else(|| event.cwd.clone())
}

fn recorded(agent: &dyn Agent, event: &AgentEvent) -> Option<PathBuf> {
    let session = event.session.as_ref()?;
    let directory = Dirs::from_env().state.join("sessions");
    let file = directory.join(sha256(format!("{} {session}", agent.name())));
    if event.phase == Phase::SessionStart && event.is_fresh_start {
        remove_older_than(LIFETIME, &directory);
        let record = serde_json::to_vec(&Record { version: VERSION, directory: encode_path(&event.cwd) }).ok()?;
        update_file(&file, || Ok(record))
            .inspect_err(|error| tracing::debug!("cannot record the session: {error}"))
            .ok()?;
    }
    let record: Record = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
    (record.version == VERSION).then(|| decode_path(&record.directory))
}

//! Remembers, from before a call until after it, that a person was asked whether it may show a secret.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use hookgate_config::{Dirs, update_file};
use hookgate_gateway::Place;
use hookgate_protocol::digest::sha256;
use hookgate_protocol::{Context, Failure};

use crate::adapter::sessions::remove_old_records;

/// All that a record holds. Its name says which call it is for.
const RECORD: &[u8] = br#"{"version":1}"#;
/// The record of a call that the person refused is never used.
const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

fn directory() -> PathBuf {
    Dirs::from_env().state.join("revealed")
}

fn file(Context { agent, session, call, .. }: &Context<Place>) -> PathBuf {
    directory().join(sha256(format!("{agent:?} {session:?} {call:?}")))
}

pub(super) fn remember(context: &Context<Place>) -> Result<(), Failure> {
    remove_old_records(&directory(), LIFETIME);
    update_file(&file(context), || Ok(RECORD.to_vec()))
        .map_err(|error| Failure::io("cannot record the question", error))
}

/// Uses up the call's record, and says whether there was one.
pub(super) fn take(context: &Context<Place>) -> bool {
    let file = file(context);
    fs::read(&file).is_ok_and(|record| record == RECORD) && fs::remove_file(file).is_ok()
}

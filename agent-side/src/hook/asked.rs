//! Remembers, from before a call until after it, what a person was asked about it.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use hookgate_config::disk::remove_older_than;
use hookgate_config::{Dirs, update_file};
use hookgate_gateway::{Gateway, Place};
use hookgate_protocol::digest::sha256;
use hookgate_protocol::{Code, Context, Failure, HostOrController, Io, Query, Route, Service, Topic};
use serde::{Deserialize, Serialize};

use crate::question::remembering::place_on;

const VERSION: u32 = 1;
/// The record of a call that the person refused is never used.
const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// The question about one call. The file's name says which.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Asked {
    version: u32,
    /// It was whether the call may show a secret.
    pub(super) reveals: bool,
    /// Those whose logs still lack the answer, which the agent's own dialog takes.
    hosts: Vec<HostOrController>,
}

fn directory() -> PathBuf {
    Dirs::from_env().state.join("asked")
}

fn file(Context { agent, session, call, .. }: &Context<Place>) -> PathBuf {
    directory().join(sha256(format!("{agent:?} {session:?} {call:?}")))
}

pub(super) fn remember(context: &Context<Place>, reveals: bool, hosts: Vec<HostOrController>) -> Result<(), Failure> {
    remove_older_than(LIFETIME, &directory());
    update_file(&file(context), || Ok(serde_json::to_vec(&Asked { version: VERSION, reveals, hosts })?))
        .map_err(|error| Failure::io("cannot record the question", error))
}

/// Uses up the call's record. Without one, nothing was asked.
pub(super) fn take(context: &Context<Place>) -> Asked {
    let file = file(context);
    let record = fs::read(&file).ok().and_then(|bytes| serde_json::from_slice::<Asked>(&bytes).ok());
    record.filter(|record| record.version == VERSION && fs::remove_file(file).is_ok()).unwrap_or_default()
}

impl Asked {
    /// The call has run, so the person said yes. Gives a warning for each host that could not be told.
    pub(super) fn log_approval(&self, context: &Context<Place>, gateway: &Gateway, io: &mut Io) -> Vec<String> {
        let mut tell = |host: &HostOrController| {
            let context = Context { cwd: Some(place_on(host.as_deref())?), tool: None, ..context.clone() };
            gateway.query(Query { topic: Topic::Approved, context, route: Route::default() }, io)
        };
        let failures = self.hosts.iter().filter_map(|host| tell(host).err());
        let news = failures.filter(|failure| failure.code != Code::Version);
        news.map(|failure| format!("the audit log does not show your approval: {failure}")).collect()
    }
}

//! What a caller and the keeper say before their socket turns into a lane to the helper.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hookgate_config::Transport;
use hookgate_protocol::Failure;
use serde::{Deserialize, Serialize};

use crate::HostName;

/// A request's id is its lane's number, shifted by this, plus a count. That is all the keeper needs to route replies.
pub(crate) const CALL_BITS: u32 = 24;

#[derive(Serialize, Deserialize)]
pub(crate) enum Opening {
    Attach(Box<Attach>),
    /// Keepers of every release understand this one.
    Stop,
}

/// Callers share a connection when all of this is the same.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Destination {
    pub(crate) name: HostName,
    pub(crate) ssh_config: Option<PathBuf>,
    pub(crate) agent_socket: Option<String>,
    pub(crate) transport: Transport,
    pub(crate) helper: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Attach {
    pub(crate) destination: Destination,
    /// `ssh -G` and a ProxyCommand run as they would for the caller.
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) interactive: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Step {
    Trace(String),
    Warning(String),
    /// Answered with a string, or with null.
    Prompt(Prompt),
    Ready {
        lane: u64,
    },
    Failed(Failure),
}

/// A question for a person: a passphrase, a password, or whether to trust a host key.
#[derive(Serialize, Deserialize)]
pub struct Prompt {
    pub text: String,
    /// Whether the answer may be shown as it is typed.
    pub echo: bool,
}

pub(crate) fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).unwrap_or_default();
    line.push(b'\n');
    line
}

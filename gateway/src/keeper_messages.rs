//! What a caller and the keeper say, one JSON value a line, before their socket starts to carry calls to a helper.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use hookgate_config::Transport;
use hookgate_protocol::Failure;
use serde::{Deserialize, Serialize};

use crate::helper_clock::HelperClock;
use crate::place::HostName;

/// The low bits of a call's id count one socket's calls. The rest is the socket's number, which routes the reply.
const COUNT_BITS: u32 = 24;

/// The keeper sends this to a caller that waits, so that a slow host can be told from a keeper that has stopped.
pub(crate) const PULSE: &[u8] = b"\n";
/// How often it does so.
pub(crate) const PULSE_INTERVAL: Duration = Duration::from_millis(500);

/// The id from which the calls on a socket count up.
pub(crate) fn base_call_id(socket_number: u64) -> u64 {
    socket_number << COUNT_BITS
}

pub(crate) fn socket_number_of(call_id: u64) -> u64 {
    call_id >> COUNT_BITS
}

/// A caller's first message.
#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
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

/// Asks for this socket to be joined to a host's helper, connecting first if need be.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Attach {
    pub(crate) destination: Destination,
    /// `ssh -G` and a ProxyCommand run as they would for the caller.
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) cwd: Option<PathBuf>,
    /// The caller can put a prompt to a person.
    pub(crate) interactive: bool,
    /// The caller serves an agent, and so calls again and again without anyone deciding to.
    #[serde(default)]
    pub(crate) is_agent: bool,
}

/// The keeper's replies to [`Attach`], of which `Ready` or `Failed` is the last.
#[derive(Serialize, Deserialize)]
pub(crate) enum Update {
    Trace(String),
    Warning(String),
    /// Answered with a string, or with null.
    Prompt(Prompt),
    Ready {
        #[serde(rename = "lane")]
        socket_number: u64,
        /// A helper that honours no leases tells no time.
        #[serde(skip_serializing_if = "Option::is_none")]
        clock: Option<HelperClock>,
        /// The helper's, so that a caller need not spend a round trip on asking.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        features: Vec<String>,
    },
    Failed(Failure),
}

/// A question for a person: a passphrase, a password, or whether to trust a host key.
#[derive(Serialize, Deserialize)]
pub struct Prompt {
    /// Worded to stand right before the answer, as in `Enter passphrase for key 'id': `.
    pub text: String,
    /// Whether the answer may be shown as it is typed.
    pub echo: bool,
}

#[cfg(test)]
mod tests {
    use hookgate_protocol::wire::json_line;

    use super::*;

    #[test]
    fn a_reply_is_routed_to_the_socket_that_called() {
        assert_eq!(socket_number_of(base_call_id(3) + 1), 3);
        assert_eq!(socket_number_of(base_call_id(4) - 1), 3);
    }

    #[test]
    fn messages_keep_their_released_spelling() {
        assert_eq!(json_line(&Request::Stop), b"\"Stop\"\n");
        assert_eq!(
            json_line(&Update::Ready { socket_number: 2, clock: None, features: Vec::new() }),
            b"{\"Ready\":{\"lane\":2}}\n"
        );
    }
}

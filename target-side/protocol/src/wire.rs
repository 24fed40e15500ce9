//! JSON-RPC 2.0, one message a line, with raw `data` in between and credits to pace it.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::{CHUNK, Cancel, Channel, Code, Failure, MESSAGE_LIMIT, TICK, lock};

/// The most that a sender may have in flight on one stream.
pub(crate) const WINDOW_LIMIT: usize = 8 << 20;

/// One line, with its parts left unparsed.
#[derive(Deserialize)]
pub struct Frame<'a> {
    pub id: Option<Value>,
    #[serde(borrow)]
    pub method: Option<Cow<'a, str>>,
    #[serde(borrow)]
    pub params: Option<&'a RawValue>,
    #[serde(borrow)]
    pub result: Option<&'a RawValue>,
    pub error: Option<WireError>,
}

#[derive(Deserialize)]
pub struct WireError {
    message: String,
    data: Option<Failure>,
}

impl From<WireError> for Failure {
    fn from(error: WireError) -> Self {
        error.data.unwrap_or_else(|| Failure::new(Code::Protocol, error.message))
    }
}

/// The parameters of `data`, `credit` and `cancel`.
#[derive(Deserialize)]
pub struct Flow {
    pub id: Value,
    pub channel: Option<Channel>,
    #[serde(default)]
    pub bytes: usize,
}

pub fn garbled(error: impl std::fmt::Display) -> Failure {
    Failure::new(Code::Protocol, format!("garbled message ({error}); send one JSON-RPC 2.0 object a line"))
}

pub fn oversized() -> Failure {
    Failure::new(Code::Limit, "the message is over the 128 MiB limit; stream large content instead")
}

impl<'a> Frame<'a> {
    pub fn parse(line: &'a [u8]) -> Result<Self, Failure> {
        if !line.trim_ascii_start().starts_with(b"{") {
            return Err(garbled("not a JSON object"));
        }
        serde_json::from_slice(line).map_err(garbled)
    }

    pub fn params<T: Deserialize<'a>>(&self) -> Result<T, Failure> {
        serde_json::from_str(self.params.map_or("{}", RawValue::get))
            .map_err(|error| Failure::invalid(format!("invalid parameters: {error}")))
    }

    /// `None` for requests and responses. After a `data` line come `bytes` raw bytes.
    pub fn flow(&self) -> Result<Option<Flow>, Failure> {
        match self.method.as_deref() {
            Some("credit" | "cancel") => self.params().map(Some),
            Some("data") => match self.params::<Flow>()? {
                flow if flow.bytes > CHUNK => {
                    Err(Failure::new(Code::Limit, "a data message is over the 128 KiB limit"))
                }
                flow => Ok(Some(flow)),
            },
            _ => Ok(None),
        }
    }

    pub fn is(&self, method: &str) -> bool {
        self.method.as_deref() == Some(method)
    }
}

/// Appends up to the end of a line, so that a read which timed out can be resumed. False at the end of input.
pub fn read_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    reader.take((MESSAGE_LIMIT + 1).saturating_sub(line.len()) as u64).read_until(b'\n', line)?;
    if line.len() > MESSAGE_LIMIT {
        return Err(oversized().into());
    }
    Ok(!line.is_empty())
}

fn line(message: &impl Serialize) -> Vec<u8> {
    // Every message has string keys and no fallible field, so serialising cannot fail.
    let mut bytes = serde_json::to_vec(message).unwrap_or_default();
    bytes.push(b'\n');
    bytes
}

pub fn request(id: u64, method: &str, params: &impl Serialize) -> Vec<u8> {
    #[derive(Serialize)]
    struct Request<'a, T> {
        jsonrpc: &'a str,
        id: u64,
        method: &'a str,
        params: &'a T,
    }
    line(&Request { jsonrpc: "2.0", id, method, params })
}

pub fn response(id: &Value, result: &Result<impl Serialize, Failure>) -> Vec<u8> {
    #[derive(Serialize)]
    struct Response<'a, T> {
        jsonrpc: &'a str,
        id: &'a Value,
        result: &'a T,
    }
    match result {
        Ok(result) => match line(&Response { jsonrpc: "2.0", id, result }) {
            bytes if bytes.len() > MESSAGE_LIMIT => error(id, None, &oversized()),
            bytes => bytes,
        },
        Err(failure) => error(id, None, failure),
    }
}

pub fn error(id: &Value, code: Option<i32>, failure: &Failure) -> Vec<u8> {
    let code = code.unwrap_or(match failure.code {
        Code::Protocol => -32700,
        Code::Invalid => -32602,
        _ => -32000,
    });
    line(&json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": failure.message, "data": failure}}))
}

pub fn data(id: &Value, channel: Channel, bytes: &[u8]) -> Vec<u8> {
    let params = json!({"id": id, "channel": channel, "bytes": bytes.len()});
    let mut frame = line(&json!({"jsonrpc": "2.0", "method": "data", "params": params}));
    frame.extend_from_slice(bytes);
    frame
}

pub fn credit(id: &Value, bytes: usize) -> Vec<u8> {
    line(&json!({"jsonrpc": "2.0", "method": "credit", "params": {"id": id, "bytes": bytes}}))
}

pub fn cancel(id: &Value) -> Vec<u8> {
    line(&json!({"jsonrpc": "2.0", "method": "cancel", "params": {"id": id}}))
}

/// Paces one stream. The window grows while it drains in about a round trip and shrinks when bytes start to queue,
/// which fills a long link without leaving small requests behind megabytes on a slow one.
pub struct Window {
    state: Mutex<WindowState>,
    freed: Condvar,
}

struct WindowState {
    in_flight: usize,
    size: usize,
    drained: usize,
    round_began: Option<Instant>,
    quickest_round: Duration,
}

impl Default for Window {
    fn default() -> Self {
        let state =
            WindowState { in_flight: 0, size: 4 * CHUNK, drained: 0, round_began: None, quickest_round: Duration::MAX };
        Self { state: Mutex::new(state), freed: Condvar::new() }
    }
}

impl Window {
    pub fn reserve(&self, bytes: usize, cancel: &Cancel) -> Result<(), Failure> {
        let mut state = lock(&self.state);
        while state.in_flight + bytes > state.size {
            cancel.check()?;
            state = self.freed.wait_timeout(state, TICK).unwrap_or_else(PoisonError::into_inner).0;
        }
        state.in_flight += bytes;
        state.round_began.get_or_insert_with(Instant::now);
        Ok(())
    }

    pub fn release(&self, bytes: usize) {
        let mut state = lock(&self.state);
        let bytes = bytes.min(state.in_flight);
        state.in_flight -= bytes;
        state.drained += bytes;
        if state.drained >= state.size {
            let round = state.round_began.replace(Instant::now()).map_or(Duration::ZERO, |began| began.elapsed());
            state.quickest_round = state.quickest_round.min(round);
            if round < state.quickest_round * 2 + Duration::from_millis(2) {
                state.size = (state.size * 2).min(WINDOW_LIMIT);
            } else if round > state.quickest_round * 4 + Duration::from_millis(50) {
                state.size = (state.size / 2).max(2 * CHUNK);
            }
            state.drained = 0;
        }
        self.freed.notify_all();
    }
}

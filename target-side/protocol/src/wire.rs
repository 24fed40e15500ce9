//! JSON-RPC 2.0, one message a line, with raw `data` in between and credits to pace it.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub use crate::window::Window;
use crate::{CHUNK, Channel, Code, Failure, MESSAGE_LIMIT};

/// One line, with its parts left unparsed.
#[derive(Deserialize)]
#[expect(missing_docs, reason = "JSON-RPC defines the fields")]
pub struct Frame<'a> {
    pub id: Option<Value>,
    #[serde(borrow)]
    pub method: Option<Cow<'a, str>>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    pub error: Option<WireError>,
    /// On a request: the time on the server's clock before which its change may start.
    pub lease: Option<u64>,
}

/// The `error` of a response. It converts to the [`Failure`] that it carries.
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

/// The parameters of `data`, `credit`, `cancel`, `expired` and `renew`.
#[derive(Deserialize)]
#[expect(missing_docs, reason = "docs/protocol.md describes each field")]
pub struct Flow {
    pub id: Value,
    pub channel: Option<Channel>,
    #[serde(default)]
    pub bytes: usize,
    #[serde(default)]
    pub clock: u64,
}

/// The failure for a line that is not a message.
pub fn garbled(error: impl std::fmt::Display) -> Failure {
    Failure::new(Code::Protocol, format!("garbled message ({error}); send one JSON-RPC 2.0 object a line"))
}

/// The failure for a line over [`MESSAGE_LIMIT`].
pub fn oversized() -> Failure {
    Failure::new(Code::Limit, "the message is over the 128 MiB limit; stream large content instead")
}

impl<'a> Frame<'a> {
    /// Refuses anything but an object, and so a JSON-RPC batch too.
    pub fn parse(line: &'a [u8]) -> Result<Self, Failure> {
        if !line.trim_ascii_start().starts_with(b"{") {
            return Err(garbled("not a JSON object"));
        }
        serde_json::from_slice(line).map_err(garbled)
    }

    /// Missing parameters are read as an empty object.
    pub fn params<T: Deserialize<'a>>(&self) -> Result<T, Failure> {
        serde_json::from_str(self.params.map_or("{}", RawValue::get))
            .map_err(|error| Failure::invalid(format!("invalid parameters: {error}")))
    }

    /// The result of a response that has no `error`.
    pub fn result<T: Deserialize<'a>>(&self) -> Result<T, Failure> {
        // A result of `null` is read as an absent one.
        serde_json::from_str(self.result.map_or("null", RawValue::get)).map_err(garbled)
    }

    /// `None` for requests and responses. After a `data` line come `bytes` raw bytes.
    pub fn flow(&self) -> Result<Option<Flow>, Failure> {
        match self.method.as_deref() {
            Some("credit" | "cancel" | "expired" | "renew") => self.params().map(Some),
            Some("data") => match self.params::<Flow>()? {
                flow if flow.bytes > CHUNK => {
                    Err(Failure::new(Code::Limit, "a data message is over the 128 KiB limit"))
                }
                flow => Ok(Some(flow)),
            },
            _ => Ok(None),
        }
    }

    /// Whether this is a request or a notification with that method.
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

/// The message as JSON, with a newline.
pub fn json_line(message: &impl Serialize) -> Vec<u8> {
    // Every message has string keys and no fallible field, so serialising cannot fail.
    let mut bytes = serde_json::to_vec(message).unwrap_or_default();
    bytes.push(b'\n');
    bytes
}

/// The line that starts the call `id`.
pub fn request(id: u64, method: &str, params: &impl Serialize) -> Vec<u8> {
    request_with_lease(id, method, params, None)
}

/// The same, for a call whose change must start before `lease` on the server's clock.
pub fn request_with_lease(id: u64, method: &str, params: &impl Serialize, lease: Option<u64>) -> Vec<u8> {
    #[derive(Serialize)]
    struct Request<'a, T> {
        jsonrpc: &'a str,
        id: u64,
        method: &'a str,
        params: &'a T,
        #[serde(skip_serializing_if = "Option::is_none")]
        lease: Option<u64>,
    }
    json_line(&Request { jsonrpc: "2.0", id, method, params, lease })
}

/// The line that ends the call `id`. A result that is too long becomes an error.
pub fn response(id: &Value, result: &Result<impl Serialize, Failure>) -> Vec<u8> {
    #[derive(Serialize)]
    struct Response<'a, T> {
        jsonrpc: &'a str,
        id: &'a Value,
        result: &'a T,
    }
    match result {
        Ok(result) => match json_line(&Response { jsonrpc: "2.0", id, result }) {
            bytes if bytes.len() > MESSAGE_LIMIT => error(id, None, &oversized()),
            bytes => bytes,
        },
        Err(failure) => error(id, None, failure),
    }
}

/// The line that fails the call `id`. Without a `code`, JSON-RPC's number follows from the failure.
pub fn error(id: &Value, code: Option<i32>, failure: &Failure) -> Vec<u8> {
    let code = code.unwrap_or(match failure.code {
        Code::Protocol => -32700,
        Code::Invalid => -32602,
        _ => -32000,
    });
    json_line(
        &json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": failure.message, "data": failure}}),
    )
}

/// A line, followed by at most [`CHUNK`] raw bytes of a call's stream.
pub fn data(id: &Value, channel: Channel, bytes: &[u8]) -> Vec<u8> {
    let params = json!({"id": id, "channel": channel, "bytes": bytes.len()});
    let mut frame = json_line(&json!({"jsonrpc": "2.0", "method": "data", "params": params}));
    frame.extend_from_slice(bytes);
    frame
}

/// The line that says that `bytes` of a call's stream were consumed.
pub fn credit(id: &Value, bytes: usize) -> Vec<u8> {
    json_line(&json!({"jsonrpc": "2.0", "method": "credit", "params": {"id": id, "bytes": bytes}}))
}

/// The line that asks for a new lease, with a reading of the server's clock.
pub(crate) fn expired(id: &Value, clock: u64) -> Vec<u8> {
    json_line(&json!({"jsonrpc": "2.0", "method": "expired", "params": {"id": id, "clock": clock}}))
}

/// The line that lets a call's change start before `clock` on the server's clock.
pub fn renew(id: &Value, clock: u64) -> Vec<u8> {
    json_line(&json!({"jsonrpc": "2.0", "method": "renew", "params": {"id": id, "clock": clock}}))
}

/// The line that asks for a call to be stopped.
pub fn cancel(id: &Value) -> Vec<u8> {
    json_line(&json!({"jsonrpc": "2.0", "method": "cancel", "params": {"id": id}}))
}

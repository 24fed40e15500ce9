//! One line from the client as a message, or as the error that answers it. No request goes unanswered.

use std::fmt;

use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, RequestId};
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::{Value, json};

/// What comes of a line.
pub(super) enum Received {
    Message(Box<ClientJsonRpcMessage>),
    /// The error to send back.
    Refused(Value),
    /// Nobody waits for an answer to it.
    Ignored,
}

/// The fields that say who waits for an answer. They can be read even where the rest of a message cannot.
#[derive(Default)]
struct Envelope {
    id: Option<Value>,
    has_method: bool,
    is_response: bool,
}

impl Envelope {
    /// As much as there is before the first fault.
    fn of(line: &[u8]) -> Self {
        let mut envelope = Self::default();
        if serde_json::Deserializer::from_slice(line).deserialize_map(&mut envelope).is_err() {
            // The id may come after the fault.
            envelope.id.get_or_insert_default();
        }
        envelope.is_response &= !envelope.has_method;
        envelope
    }

    fn refuse(self, error: ErrorData) -> Received {
        let is_notification = self.has_method && self.id.is_none();
        let id = self.id.and_then(|id| serde_json::from_value::<RequestId>(id).ok());
        match id {
            // The question that this was to answer fails, and so is held.
            Some(_) if self.is_response => Received::Message(ClientJsonRpcMessage::error(error, id).into()),
            None if self.is_response || is_notification => Received::Ignored,
            _ => Received::Refused(json!({"jsonrpc": "2.0", "id": id, "error": error})),
        }
    }
}

impl<'de> Visitor<'de> for &mut Envelope {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(name) = fields.next_key::<String>()? {
            self.has_method |= name == "method";
            self.is_response |= name == "result" || name == "error";
            if name == "id" {
                // An id that cannot be read still makes this a request.
                self.id = Some(Value::Null);
                self.id = Some(fields.next_value()?);
            } else if name == "method" {
                fields.next_value::<String>()?;
            } else {
                fields.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

pub(super) fn parse(line: &[u8]) -> Received {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
    if line.is_empty() {
        return Received::Ignored;
    }
    if let Err(error) = serde_json::from_slice::<IgnoredAny>(line) {
        let message = format!("the line is not JSON ({error}); send one JSON-RPC message on each line");
        return Envelope::default().refuse(ErrorData::parse_error(message, None));
    }
    let envelope = Envelope::of(line);
    let is_request = envelope.has_method && envelope.id.is_some();
    match serde_json::from_slice::<ClientJsonRpcMessage>(line) {
        Ok(message) if !is_request || matches!(message, ClientJsonRpcMessage::Request(_)) => {
            Received::Message(message.into())
        }
        // Mending such text would change a path, a command or a file's content without a word.
        Err(error) if !error.is_data() => {
            let fix = "send valid Unicode, with no lone surrogate, nested at most 128 deep";
            envelope.refuse(ErrorData::parse_error(format!("the message cannot be read ({error}); {fix}"), None))
        }
        Ok(_) | Err(_) => {
            let message = "this is not a JSON-RPC 2.0 request; send one object with `jsonrpc`, `id` and `method`";
            envelope.refuse(ErrorData::invalid_request(message, None))
        }
    }
}

/// For a line of which only `start` was kept.
pub(super) fn oversized(start: &[u8]) -> Received {
    Envelope::of(start)
        .refuse(ErrorData::invalid_request("the message is over the 128 MiB limit; send less at a time", None))
}

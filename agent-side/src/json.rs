//! Reading the fields of JSON that has no type of its own here. A field of the wrong kind counts as missing.

use hookgate_protocol::text::one_line;
use serde_json::Value;

pub(crate) fn text<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    object.get(name)?.as_str()
}

pub(crate) fn items<'a>(object: &'a Value, name: &str) -> &'a [Value] {
    object.get(name).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// The texts in a list.
pub(crate) fn strings(object: &Value, name: &str) -> Vec<String> {
    items(object, name).iter().filter_map(Value::as_str).map(String::from).collect()
}

/// A field of any kind, safe to show on one line.
pub(crate) fn field(object: &Value, name: &str) -> String {
    match object.get(name) {
        Some(Value::String(text)) => one_line(text),
        Some(Value::Null) | None => String::new(),
        Some(other) => one_line(&other.to_string()),
    }
}

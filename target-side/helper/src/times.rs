//! Times as records spell them, and lengths of time as people give them.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo, Timestamp};

/// Fixed width, so that times sort as text.
pub fn spell_time(time: Timestamp) -> String {
    format!("{time:.6}")
}

/// A length of time such as `90m` or `2d`, whatever its sign.
pub fn parse_length(text: &str) -> Option<Duration> {
    let length = text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    Some(length.unsigned_abs())
}

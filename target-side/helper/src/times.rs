//! Times as records spell them, and lengths of time as people give them.

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

/// Fixed width, so that times sort as text.
pub fn spell_time(time: Timestamp) -> String {
    format!("{time:.6}")
}

/// A length of time such as `90m` or `2d`. `2d ago` is negative.
pub fn parse_length(text: &str) -> Option<SignedDuration> {
    text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()
}

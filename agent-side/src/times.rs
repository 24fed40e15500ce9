//! Times as people and models give them.

use hookgate_helper::spell_time;
use jiff::civil::DateTime;
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

/// An age or a time, in the spelling that records use.
pub(crate) fn parse(text: &str) -> Result<String, &'static str> {
    let ago = || {
        let age: SignedDuration = text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        Timestamp::now().checked_sub(age.abs()).ok()
    };
    let in_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let time = text.parse().ok().or_else(in_utc).or_else(ago);
    time.map(spell_time).ok_or("give an age such as 90m or 2d, or a time such as 2026-03-01 or 2026-03-01T08:00")
}

//! Times as people and models give them.

use hookgate_helper::{parse_length, spell_time};
use jiff::Timestamp;
use jiff::civil::DateTime;

/// An age or a time, in the spelling that records use.
pub(crate) fn parse(text: &str) -> Result<String, &'static str> {
    let ago = || Timestamp::now().checked_sub(parse_length(text)?.abs()).ok();
    let in_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let time = text.parse().ok().or_else(in_utc).or_else(ago);
    time.map(spell_time).ok_or("give an age such as 90m or 2d, or a time such as 2026-03-01 or 2026-03-01T08:00")
}

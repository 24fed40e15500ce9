//! A secret that was found in some text.

use std::borrow::Cow;
use std::ops::Range;

/// Where a secret stands, and what its mark calls it.
#[derive(Debug)]
pub(super) struct Hit<'a> {
    pub(super) range: Range<usize>,
    pub(super) label: Cow<'a, str>,
}

/// The bytes in `range`, and none if it lies outside.
pub(super) fn part(text: &[u8], range: impl std::slice::SliceIndex<[u8], Output = [u8]>) -> &[u8] {
    text.get(range).unwrap_or_default()
}

/// Whether a word starts at `at`. One does after an escape too, as in `\nTOKEN`, `%3DTOKEN` or a colour's code.
pub(super) fn starts_word(text: &[u8], at: usize) -> bool {
    match part(text, ..at) {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', b'2' | b'3', _] => true,
        [.., b'[' | b';' | b'0'..=b'9', b'm' | b'K'] if part(text, at.saturating_sub(12)..at).contains(&0x1b) => true,
        [.., last] => !last.is_ascii_alphanumeric(),
        [] => true,
    }
}

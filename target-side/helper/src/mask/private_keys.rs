//! Finds the bodies of private keys, line by line, so that line numbers, indents and a diff's signs stay.

use std::ops::Range;

use memchr::memmem;

use super::hit::part;

/// The name of this shape in marks and in `exempt`.
pub(super) const ID: &str = "private-key";
const SHORTEST_LINE: usize = 40;
/// How much may stand between two lines of a body: headers, a file's name from `grep`, the quotes of source code.
const WIDEST_GAP: usize = 300;

pub(super) fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(byte)
}

/// The runs of base64 from `start` on. The letter of an escaped line end belongs to none.
fn runs(text: &[u8], mut start: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        start += part(text, start..).iter().take(WIDEST_GAP).position(is_base64)?;
        start += usize::from(matches!(part(text, ..=start), [.., b'\\', b'n' | b'r'] | [.., b'\n', b'+']));
        let run = start..start + part(text, start..).iter().take_while(|byte| is_base64(byte)).count();
        start = run.end;
        Some(run)
    })
}

/// One key in some text.
pub(super) struct Key {
    pub(super) start: usize,
    pub(super) lines: Vec<Range<usize>>,
    /// The text ends where more of it could follow.
    pub(super) is_open: bool,
}

fn key_at(text: &[u8], start: usize, body: usize) -> Key {
    let (mut lines, mut reached) = (Vec::new(), body);
    let mut last_short: Option<Range<usize>> = None;
    for run in runs(text, body) {
        if part(text, ..run.end).ends_with(b"--END") {
            lines.extend(last_short);
            return Key { start, lines, is_open: false };
        }
        if run.start > reached + WIDEST_GAP {
            break;
        }
        if run.len() >= SHORTEST_LINE {
            (reached, last_short) = (run.end, None);
            lines.push(run);
        } else if !lines.is_empty() && run.len() % 4 == 0 && run.len() > last_short.as_ref().map_or(0, Range::len) {
            last_short = Some(run);
        }
    }
    Key { start, lines, is_open: text.len() <= reached + WIDEST_GAP }
}

pub(super) fn find(text: &[u8]) -> impl Iterator<Item = Key> {
    memmem::find_iter(text, "-----BEGIN ").filter_map(|start| {
        let title = start + "-----BEGIN ".len();
        let length = part(text, title..).iter().take(40).position(|byte| *byte == b'-')?;
        memmem::find(part(text, title..title + length), b"PRIVATE KEY")?;
        Some(key_at(text, start, title + length))
    })
}

//! Finds the bodies of private keys, line by line, so that line numbers, indents and a diff's signs stay.

use std::ops::Range;

use memchr::memmem;

use super::hit::part;
use super::mark::mark;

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
        if run.start > reached + WIDEST_GAP || part(text, ..run.end).ends_with(b"--BEGIN") {
            return Key { start, lines, is_open: false };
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

/// Each line such as `-----BEGIN RSA PRIVATE KEY`, up to its closing dashes.
fn titles<'a>(text: &'a [u8], opening: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    memmem::find_iter(text, opening).filter_map(move |start| {
        let words = start + opening.len();
        let end = words + part(text, words..).iter().take(40).position(|byte| *byte == b'-')?;
        memmem::find(part(text, words..end), b"PRIVATE KEY").map(|_| start..end)
    })
}

pub(super) fn is_named_in(text: &[u8]) -> bool {
    memmem::find(text, b"PRIVATE KEY").is_some()
}

pub(super) fn find(text: &[u8]) -> impl Iterator<Item = Key> {
    titles(text, "-----BEGIN ").map(|title| key_at(text, title.start, title.end))
}

/// The bare lines before the end of a key whose start is cut off, as `tail` leaves them.
pub(super) fn ends(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    titles(text, "-----END ").flat_map(move |title| {
        let mut end = title.start;
        let lines = std::iter::from_fn(move || {
            let line = part(text, ..end).strip_suffix(b"\n")?.trim_ascii_end();
            let range = line.len() - line.iter().rev().take_while(|byte| is_base64(byte)).count()..line.len();
            end = range.start;
            matches!(part(text, ..end), [] | [.., b'\n'] | [.., b':', b' ']).then_some(range)
        });
        lines
            .enumerate()
            .take_while(|(before, line)| line.len() >= if *before == 0 { 4 } else { SHORTEST_LINE })
            .map(|(_, line)| line)
    })
}

/// For lines that a search has taken out of `file`: masks those that are part of a private key there.
pub(crate) fn mask_key_lines<'a>(lines: impl Iterator<Item = &'a mut String>, file: &[u8]) {
    let bodies: Vec<&[u8]> = find(file).flat_map(|key| key.lines).map(|line| part(file, line)).collect();
    for line in lines {
        for body in bodies.iter().filter_map(|body| str::from_utf8(body).ok()) {
            *line = line.replace(body, &mark(ID));
        }
    }
}

/// Whether a line could be one of a key's.
pub(crate) fn may_be_key_line(line: &str) -> bool {
    line.as_bytes().split(|byte| !is_base64(byte)).any(|run| run.len() >= SHORTEST_LINE)
}

//! Masks output that arrives in pieces, in constant memory.

use std::sync::Arc;

use super::hit::part;
use super::masker::{Masker, write_masked};
use super::private_keys::{self, is_base64};

/// How much of what has gone out is looked at again, since a key's name may stand on the line before its value.
const CONTEXT: usize = 256;
/// No more than this waits for the end of its line or of its private key.
const MOST_HELD: usize = 32 * 1024;
/// What stays behind when a longer line has to go out.
const OVERLAP: usize = 8 * 1024;
/// Lines of base64 wait this long for the line that would end them as a private key.
const LONGEST_KEY: usize = 4096;
/// Programs wrap base64 at 60, 64 or 76 columns.
const SHORTEST_WRAPPED: usize = 60;

/// One stream of output. A line goes out once it is whole.
pub(crate) struct MaskedStream {
    masker: Arc<Masker>,
    /// The last of what has gone out, unmasked, and then what waits.
    buffer: Vec<u8>,
    waits_from: usize,
    /// The first secret's label.
    first_found: Option<String>,
}

impl MaskedStream {
    pub(crate) fn new(masker: Arc<Masker>) -> Self {
        Self { masker, buffer: Vec::new(), waits_from: 0, first_found: None }
    }

    /// How much of a file to give [`Self::after`].
    pub(crate) const LOOKS_BACK: usize = OVERLAP;

    /// For a stream that starts in the middle of some text, and so perhaps in the middle of a secret.
    pub(crate) fn after(self, earlier: Vec<u8>) -> Self {
        Self { waits_from: earlier.len(), buffer: earlier, ..self }
    }

    /// Where the text starts that what follows could turn into a secret.
    fn undecided_from(&self) -> usize {
        let text = &self.buffer;
        let mut from = memchr::memrchr2(b'\n', b'\r', text).map_or(0, |end| end + 1);
        let mut last_lines = part(text, ..from).trim_ascii_end().rsplit(|byte| *byte == b'\n').take(2);
        let is_wrapped = |line: &[u8]| {
            line.trim_ascii_end().last_chunk::<SHORTEST_WRAPPED>().is_some_and(|end| end.iter().all(is_base64))
        };
        if last_lines.any(is_wrapped) {
            from = from.saturating_sub(LONGEST_KEY.max(2 * self.masker.longest_known()));
            from = memchr::memrchr(b'\n', part(text, ..from)).map_or(0, |end| end + 1);
        }
        if text.len() - from.max(self.waits_from) > MOST_HELD {
            from = text.len() - OVERLAP;
        }
        let recent = text.len().saturating_sub(MOST_HELD);
        let open_key = private_keys::find(part(text, recent..)).find(|key| key.is_open);
        open_key.map_or(from, |key| from.min(recent + key.start))
    }

    fn release(&mut self, mut until: usize) -> Vec<u8> {
        if until <= self.waits_from {
            return Vec::new();
        }
        let mut hits = self.masker.hits(&self.buffer);
        if let Some(cut) = hits.iter().find(|hit| hit.range.start < until && until < hit.range.end) {
            let can_wait = self.buffer.len() - cut.range.start <= MOST_HELD;
            until = if can_wait { cut.range.start.max(self.waits_from) } else { cut.range.end };
        }
        hits.retain(|hit| hit.range.end > self.waits_from && hit.range.start < until);
        self.first_found = self.first_found.take().or_else(|| Some(hits.first()?.label.to_string()));
        let masked = write_masked(&self.buffer, self.waits_from..until, &hits);
        self.waits_from = until.min(CONTEXT);
        self.buffer.drain(..until - self.waits_from);
        masked
    }

    /// Takes the next piece, and gives what can go out now.
    pub(crate) fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.buffer.extend_from_slice(bytes);
        self.release(self.undecided_from())
    }

    /// Takes back the last bytes that wait, as far as they pass the test. Gives their number.
    pub(crate) fn take_back(&mut self, most: usize, test: impl Fn(&u8) -> bool) -> usize {
        let length = part(&self.buffer, self.waits_from..).iter().rev().take(most).take_while(|it| test(it)).count();
        self.buffer.truncate(self.buffer.len() - length);
        length
    }

    /// Gives all that still waits.
    pub(crate) fn finish(&mut self) -> Vec<u8> {
        self.release(self.buffer.len())
    }

    /// The same for a stream that ends in the middle of some text, of which `later` comes next.
    pub(crate) fn finish_before(&mut self, later: &[u8]) -> Vec<u8> {
        let until = self.buffer.len();
        self.buffer.extend_from_slice(later);
        let mut hits = self.masker.hits(&self.buffer);
        hits.retain(|hit| hit.range.end > self.waits_from && hit.range.start < until);
        write_masked(&self.buffer, self.waits_from..until, &hits)
    }

    /// What the first secret so far is called.
    pub(crate) fn first_found(&self) -> Option<&str> {
        self.first_found.as_deref()
    }
}

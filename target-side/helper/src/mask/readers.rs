//! Readers that mask what passes through them, or refuse a mark.

use std::io::{self, Cursor, Read};

use hookgate_protocol::{CHUNK, Code, Failure};

use super::MaskedStream;
use super::hit::part;
use super::mark::{LONGEST_MARK, marks_in, refusal_of};

/// Gives another reader's bytes with marks for the secrets.
pub(crate) struct MaskedReader<R> {
    reader: R,
    stream: MaskedStream,
    chunk: Vec<u8>,
    ready: Cursor<Vec<u8>>,
}

impl<R> MaskedReader<R> {
    pub(crate) fn new(reader: R, stream: MaskedStream) -> Self {
        Self { reader, stream, chunk: vec![0; CHUNK], ready: Cursor::default() }
    }
}

impl<R: Read> Read for MaskedReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ready.position() == self.ready.get_ref().len() as u64 {
            let length = self.reader.read(&mut self.chunk)?;
            if length == 0 {
                self.ready = Cursor::new(self.stream.finish());
                break;
            }
            self.ready = Cursor::new(self.stream.push(part(&self.chunk, ..length)));
        }
        self.ready.read(buffer)
    }
}

/// Gives another reader's bytes, and fails at a mark that is not `is_permitted`.
pub(crate) struct WithoutMarks<R, F> {
    reader: R,
    is_permitted: F,
    /// Enough of what came before to hold the start of a mark.
    recent: Vec<u8>,
}

impl<R, F> WithoutMarks<R, F> {
    pub(crate) fn new(reader: R, is_permitted: F) -> Self {
        Self { reader, is_permitted, recent: Vec::new() }
    }
}

impl<R: Read, F: Fn(&str) -> bool> Read for WithoutMarks<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        let fresh = part(buffer, ..length);
        self.recent.extend(fresh.iter().take(LONGEST_MARK));
        if let Some(mark) = marks_in(&self.recent).chain(marks_in(fresh)).find(|mark| !(self.is_permitted)(mark)) {
            return Err(Failure::new(Code::Denied, refusal_of(&mark)).into());
        }
        self.recent.extend(part(fresh, LONGEST_MARK.max(length.saturating_sub(LONGEST_MARK))..));
        self.recent.drain(..self.recent.len().saturating_sub(LONGEST_MARK));
        Ok(length)
    }
}

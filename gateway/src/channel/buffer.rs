//! Cuts received bytes into lines and protocol frames.

use bytes::{Buf, Bytes, BytesMut};
use hookgate_protocol::wire::{self, Frame};
use hookgate_protocol::{Failure, MESSAGE_LIMIT};

/// A pipe keeps a write of this size apart from other processes' writes.
const ATOMIC_WRITE: usize = 4096;
const SMALLEST_READ: usize = 4096;
const FRAME_START: &[u8] = br#"{"jsonrpc""#;

/// A whole frame as it arrived, with what is needed to route it.
pub(crate) struct RawFrame {
    /// The id of the call that it belongs to.
    pub(crate) call: Option<u64>,
    /// A request or a response, rather than a part of a stream.
    pub(crate) starts_or_ends_call: bool,
    pub(crate) bytes: Bytes,
}

/// What the line of a frame says about it.
struct Header {
    call: Option<u64>,
    starts_or_ends_call: bool,
    /// Of the line, and of any raw bytes after it.
    length: usize,
}

impl Header {
    fn parse(line: &[u8]) -> Result<Self, Failure> {
        let frame = Frame::parse(line)?;
        Ok(match frame.flow()? {
            Some(flow) => {
                let raw_bytes = if frame.is("data") { flow.bytes } else { 0 };
                Self { call: flow.id.as_u64(), starts_or_ends_call: false, length: line.len() + raw_bytes }
            }
            None => Self { call: frame.id.and_then(|id| id.as_u64()), starts_or_ends_call: true, length: line.len() },
        })
    }
}

/// Bytes that have arrived and are not yet taken.
#[derive(Default)]
pub(super) struct Buffer {
    bytes: BytesMut,
    /// This many of the bytes hold no newline, so a long line is searched only once.
    scanned: usize,
    /// Of the frame whose raw bytes are still arriving.
    pending: Option<Header>,
    /// The last frame was too long for one write, so stray bytes may have got inside it.
    could_be_mixed: bool,
}

impl Buffer {
    /// Where to append. There is room for the rest of a pending frame, so that one read can fetch it.
    pub(super) fn make_room(&mut self) -> &mut BytesMut {
        let missing = self.pending.as_ref().map_or(0, |header| header.length.saturating_sub(self.bytes.len()));
        self.bytes.reserve(missing.max(SMALLEST_READ));
        &mut self.bytes
    }

    pub(super) fn is_over_limit(&self) -> bool {
        self.bytes.len() > MESSAGE_LIMIT
    }

    /// With its newline.
    fn first_line(&mut self) -> Option<&[u8]> {
        let Some(offset) = memchr::memchr(b'\n', self.bytes.get(self.scanned..)?) else {
            self.scanned = self.bytes.len();
            return None;
        };
        let newline = std::mem::take(&mut self.scanned) + offset;
        self.bytes.get(..=newline)
    }

    pub(super) fn take_line(&mut self) -> Option<Bytes> {
        let length = self.first_line()?.len();
        Some(self.bytes.split_to(length).freeze())
    }

    pub(super) fn take_rest(&mut self) -> Option<Bytes> {
        self.scanned = 0;
        (!self.bytes.is_empty()).then(|| self.bytes.split().freeze())
    }

    /// Drops what precedes the next frame, unless it could be the displaced end of the last one.
    pub(super) fn skip_noise(&mut self) {
        if self.pending.is_some() || self.could_be_mixed {
            return;
        }
        while !self.bytes.starts_with(FRAME_START) {
            let Some(line) = self.first_line() else { return };
            let noise = memchr::memmem::find(line, FRAME_START).unwrap_or(line.len());
            self.bytes.advance(noise);
        }
    }

    pub(super) fn take_frame(&mut self) -> Result<Option<RawFrame>, Failure> {
        if self.pending.is_none() {
            let Some(line) = self.first_line() else {
                return if self.is_over_limit() { Err(wire::oversized()) } else { Ok(None) };
            };
            self.pending = Some(Header::parse(line)?);
        }
        let Some(header) = self.pending.take_if(|header| header.length <= self.bytes.len()) else { return Ok(None) };
        self.could_be_mixed = header.length > ATOMIC_WRITE;
        let bytes = self.bytes.split_to(header.length).freeze();
        Ok(Some(RawFrame { call: header.call, starts_or_ends_call: header.starts_or_ends_call, bytes }))
    }
}

#[cfg(test)]
mod tests {
    use hookgate_protocol::Channel;

    use super::*;

    fn holding(parts: &[&[u8]]) -> Buffer {
        let mut buffer = Buffer::default();
        buffer.make_room().extend_from_slice(&parts.concat());
        buffer
    }

    #[test]
    fn frames_come_out_whole_when_they_arrive_byte_by_byte() {
        let request = wire::request(7, "hello", &());
        let data = wire::data(&8.into(), Channel::Stdout, b"two\nlines");
        let credit = wire::credit(&9.into(), 500);
        let (mut buffer, mut frames) = (Buffer::default(), Vec::new());
        for byte in [&request[..], &data, &credit].concat() {
            buffer.make_room().extend_from_slice(&[byte]);
            let frame = buffer.take_frame().unwrap();
            frames.extend(frame.map(|frame| (frame.call, frame.starts_or_ends_call, frame.bytes.to_vec())));
        }
        assert_eq!(frames, [(Some(7), true, request), (Some(8), false, data), (Some(9), false, credit)]);
    }

    #[test]
    fn noise_before_a_frame_is_skipped() {
        let request = wire::request(1, "hello", &());
        let mut buffer = holding(&[b"You have mail.\nno newline", &request]);
        buffer.skip_noise();
        assert_eq!(buffer.take_frame().unwrap().unwrap().bytes, request);
    }

    #[test]
    fn noise_after_a_long_frame_is_an_error() {
        let long = wire::data(&1.into(), Channel::Stdout, &[0; ATOMIC_WRITE]);
        let mut buffer = holding(&[&long, b"displaced\n"]);
        assert_eq!(buffer.take_frame().unwrap().unwrap().bytes, long);
        buffer.skip_noise();
        assert!(buffer.take_frame().is_err());
    }

    #[test]
    fn an_unfinished_line_is_left_for_the_end() {
        let mut buffer = holding(&[b"one\ntwo"]);
        assert_eq!(buffer.take_line().unwrap(), "one\n");
        assert_eq!(buffer.take_line(), None);
        assert_eq!(buffer.take_rest().unwrap(), "two");
        assert_eq!(buffer.take_rest(), None);
    }
}

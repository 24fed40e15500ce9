//! The keeper's byte streams, and the cutting of them into protocol frames.

use bytes::{Buf, Bytes, BytesMut};
use hookgate_protocol::wire::{self, Frame};
use hookgate_protocol::{Failure, MESSAGE_LIMIT};
use russh::client::Msg;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::process::{ChildStdin, ChildStdout};

use crate::ssh::Complaints;

const ATOMIC_WRITE: usize = 4096;

pub(crate) enum Source {
    Socket(OwnedReadHalf),
    Pipe(ChildStdout),
    Channel(ChannelReadHalf, Complaints),
}

pub(crate) enum Sink {
    Socket(OwnedWriteHalf),
    Pipe(ChildStdin),
    Channel(ChannelWriteHalf<Msg>),
}

impl Sink {
    /// False once the other end is gone.
    pub(crate) async fn send(&mut self, bytes: impl Into<Bytes>) -> bool {
        let bytes = bytes.into();
        match self {
            Self::Socket(socket) => socket.write_all(&bytes).await.is_ok(),
            Self::Pipe(pipe) => pipe.write_all(&bytes).await.is_ok(),
            Self::Channel(channel) => channel.data_bytes(bytes).await.is_ok(),
        }
    }
}

/// A whole message, raw bytes included.
pub(super) struct Routed {
    pub(super) call: Option<u64>,
    /// A request or a response, rather than a part of a stream.
    pub(super) is_boundary: bool,
    pub(super) bytes: Bytes,
}

pub(crate) struct Frames {
    source: Source,
    buffer: BytesMut,
    /// This much of the buffer holds no newline.
    scanned: usize,
    /// The frame whose line has been read, and its whole length.
    pending: Option<(Option<u64>, bool, usize)>,
    /// The last frame was too long for one write, so stray bytes may have got inside it.
    could_be_mixed: bool,
}

impl Frames {
    pub(crate) fn new(source: Source) -> Self {
        Self { source, buffer: BytesMut::new(), scanned: 0, pending: None, could_be_mixed: false }
    }

    /// False at the end of the stream.
    pub(super) async fn fill(&mut self) -> bool {
        let missing = self.pending.map_or(0, |(.., length)| length.saturating_sub(self.buffer.len()));
        self.buffer.reserve(missing.max(self.buffer.len().min(1 << 20)).max(4 << 10));
        match &mut self.source {
            Source::Socket(socket) => socket.read_buf(&mut self.buffer).await.is_ok_and(|length| length > 0),
            Source::Pipe(pipe) => pipe.read_buf(&mut self.buffer).await.is_ok_and(|length| length > 0),
            Source::Channel(channel, complaints) => loop {
                match channel.wait().await {
                    Some(ChannelMsg::Data { data }) => {
                        self.buffer.extend_from_slice(&data);
                        return true;
                    }
                    Some(ChannelMsg::ExtendedData { data, .. }) => complaints.add(&data),
                    Some(ChannelMsg::Failure) => {
                        complaints.add(b"the server refused to run a command");
                        return false;
                    }
                    Some(ChannelMsg::Eof | ChannelMsg::Close) | None => return false,
                    Some(_) => {}
                }
            },
        }
    }

    fn line_length(&mut self) -> Option<usize> {
        let found = memchr::memchr(b'\n', self.buffer.get(self.scanned..)?).map(|index| self.scanned + index + 1);
        self.scanned = if found.is_some() { 0 } else { self.buffer.len() };
        found
    }

    /// The next line of a conversation that is not the protocol. The last one needs no newline.
    pub(crate) async fn line(&mut self) -> Option<Bytes> {
        loop {
            if let Some(length) = self.line_length() {
                return Some(self.buffer.split_to(length).freeze());
            }
            if self.buffer.len() > MESSAGE_LIMIT || !self.fill().await {
                self.scanned = 0;
                return Some(self.buffer.split().freeze()).filter(|rest| !rest.is_empty());
            }
        }
    }

    /// Drops what a background job of the host's login scripts prints between frames.
    pub(super) fn skip_noise(&mut self) {
        const START: &[u8] = br#"{"jsonrpc""#;
        while self.pending.is_none() && !self.could_be_mixed && !self.buffer.starts_with(START) {
            let Some(line) = self.line_length().and_then(|length| self.buffer.get(..length)) else { return };
            self.buffer.advance(memchr::memmem::find(line, START).unwrap_or(line.len()));
        }
    }

    /// The next frame, if all of it has arrived.
    pub(super) fn take(&mut self) -> Result<Option<Routed>, Failure> {
        if self.pending.is_none() {
            let Some(length) = self.line_length() else {
                return if self.buffer.len() > MESSAGE_LIMIT { Err(wire::oversized()) } else { Ok(None) };
            };
            let frame = Frame::parse(self.buffer.get(..length).unwrap_or_default())?;
            self.pending = Some(match frame.flow()? {
                Some(flow) => (flow.id.as_u64(), false, length + if frame.is("data") { flow.bytes } else { 0 }),
                None => (frame.id.and_then(|id| id.as_u64()), true, length),
            });
        }
        let whole = self.pending.take_if(|(.., length)| *length <= self.buffer.len());
        self.could_be_mixed = whole.map_or(self.could_be_mixed, |(.., length)| length > ATOMIC_WRITE);
        Ok(whole.map(|(call, is_boundary, length)| Routed {
            call,
            is_boundary,
            bytes: self.buffer.split_to(length).freeze(),
        }))
    }
}

//! The keeper's two-way byte streams: to a caller, to the system's `ssh`, or to a host.

mod buffer;
mod tail;

use bytes::{Bytes, BytesMut};
use hookgate_protocol::Failure;
use russh::client::Msg;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::process::{ChildStdin, ChildStdout};

use buffer::Buffer;
pub(crate) use buffer::RawFrame;
pub(crate) use tail::OutputTail;

/// A stream that carries lines of text at first, and protocol frames once a helper is at its far end.
pub(crate) struct Channel {
    pub(crate) reader: Reader,
    pub(crate) writer: Writer,
}

impl Channel {
    pub(crate) fn over_socket(socket: UnixStream) -> Self {
        let (reader, writer) = socket.into_split();
        Self::new(Source::Socket(reader), Writer::Socket(writer))
    }

    pub(crate) fn over_pipes(stdin: ChildStdin, stdout: ChildStdout) -> Self {
        Self::new(Source::Pipe(stdout), Writer::Pipe(stdin))
    }

    /// What the host prints on stderr goes to `stderr`.
    pub(crate) fn over_ssh(channel: russh::Channel<Msg>, stderr: OutputTail) -> Self {
        let (reader, writer) = channel.split();
        Self::new(Source::Ssh(reader, stderr), Writer::Ssh(writer))
    }

    fn new(source: Source, writer: Writer) -> Self {
        Self { reader: Reader { source, buffer: Buffer::default() }, writer }
    }
}

/// The sending half of a [`Channel`].
pub(crate) enum Writer {
    Socket(OwnedWriteHalf),
    Pipe(ChildStdin),
    Ssh(ChannelWriteHalf<Msg>),
}

impl Writer {
    /// False once the other end is gone.
    pub(crate) async fn send(&mut self, bytes: impl Into<Bytes>) -> bool {
        let bytes = bytes.into();
        match self {
            Self::Socket(socket) => socket.write_all(&bytes).await.is_ok(),
            Self::Pipe(pipe) => pipe.write_all(&bytes).await.is_ok(),
            Self::Ssh(channel) => channel.data_bytes(bytes).await.is_ok(),
        }
    }
}

/// The receiving half of a [`Channel`].
pub(crate) struct Reader {
    source: Source,
    buffer: Buffer,
}

enum Source {
    Socket(OwnedReadHalf),
    Pipe(ChildStdout),
    Ssh(ChannelReadHalf, OutputTail),
}

impl Reader {
    /// Waits for more bytes. False at the end of the stream.
    pub(crate) async fn fill(&mut self) -> bool {
        let bytes = self.buffer.make_room();
        match &mut self.source {
            Source::Socket(socket) => socket.read_buf(bytes).await.is_ok_and(|length| length > 0),
            Source::Pipe(pipe) => pipe.read_buf(bytes).await.is_ok_and(|length| length > 0),
            Source::Ssh(channel, stderr) => read_ssh(channel, bytes, stderr).await,
        }
    }

    /// Whether a socket's other end has closed, even though some of its bytes may be unread.
    pub(crate) fn has_peer_left(&self) -> bool {
        let Source::Socket(socket) = &self.source else { return false };
        let mut polled = [PollFd::new(socket.as_ref(), PollFlags::IN)];
        poll(&mut polled, Some(&Timespec::default())).is_ok()
            && polled.iter().any(|polled| polled.revents().contains(PollFlags::HUP))
    }

    /// The next line of a conversation that is not the protocol. The last one needs no newline.
    pub(crate) async fn line(&mut self) -> Option<Bytes> {
        loop {
            if let Some(line) = self.buffer.take_line() {
                return Some(line);
            }
            if self.buffer.is_over_limit() || !self.fill().await {
                return self.buffer.take_rest();
            }
        }
    }

    /// The next frame, if all of it has arrived.
    pub(crate) fn take_frame(&mut self) -> Result<Option<RawFrame>, Failure> {
        self.buffer.take_frame()
    }

    /// The same, without what a background job of the host's login scripts prints between frames.
    pub(crate) fn take_frame_after_noise(&mut self) -> Result<Option<RawFrame>, Failure> {
        self.buffer.skip_noise();
        self.buffer.take_frame()
    }
}

async fn read_ssh(channel: &mut ChannelReadHalf, bytes: &mut BytesMut, stderr: &OutputTail) -> bool {
    loop {
        match channel.wait().await {
            Some(ChannelMsg::Data { data }) => {
                bytes.extend_from_slice(&data);
                return true;
            }
            Some(ChannelMsg::ExtendedData { data, .. }) => stderr.add(&data),
            Some(ChannelMsg::Failure) => {
                stderr.add(b"the server refused to run a command");
                return false;
            }
            Some(ChannelMsg::Eof | ChannelMsg::Close) | None => return false,
            Some(_) => {}
        }
    }
}

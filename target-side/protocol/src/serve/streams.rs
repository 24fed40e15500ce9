//! The state of one running call, and its streams.

use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::lease::Lease;
use super::link::{Link, Outbox};
use crate::io::Presence;
use crate::window::{WINDOW_LIMIT, Window};
use crate::{CHUNK, Cancel, Channel, Code, Failure, Io, TICK, lock, wire};

/// What the thread that reads the input shares with the thread that runs a call.
pub(super) struct Call {
    pub(super) id: Value,
    pub(super) cancel: Cancel,
    pub(super) window: Window,
    pub(super) lease: Option<Lease>,
    chunks: Mutex<Option<Sender<Vec<u8>>>>,
    unread: AtomicUsize,
    peer_left: AtomicBool,
    needs_peer: AtomicBool,
    outlives_link: AtomicBool,
    outbox: Mutex<Option<Outbox>>,
}

impl Call {
    pub(super) fn new(id: Value, lease: Option<u64>) -> Self {
        Self {
            id,
            cancel: Cancel::default(),
            window: Window::default(),
            lease: lease.map(Lease::until),
            chunks: Mutex::default(),
            unread: AtomicUsize::new(0),
            peer_left: AtomicBool::new(false),
            needs_peer: AtomicBool::new(lease.is_some()),
            outlives_link: AtomicBool::new(false),
            outbox: Mutex::default(),
        }
    }

    /// A plain verdict is still answered after the input ends, so `echo request | hookgate rpc` works.
    /// Commands and streams are not left running with nobody to stop them.
    pub(super) fn ends_with_peer(&self) {
        self.needs_peer.store(true, Ordering::SeqCst);
        if self.peer_left.load(Ordering::SeqCst) {
            self.peer_left();
        }
    }

    pub(super) fn peer_left(&self) {
        self.peer_left.store(true, Ordering::SeqCst);
        if self.outlives_link.load(Ordering::SeqCst) {
            *lock(&self.chunks) = None;
        } else if self.needs_peer.load(Ordering::SeqCst) {
            self.cancel.cancel();
        }
    }

    fn is_cut_off(&self, link: &Link) -> bool {
        self.peer_left.load(Ordering::SeqCst) || link.is_silent()
    }

    fn send(&self, link: &Link, channel: Channel, chunk: &[u8]) -> io::Result<()> {
        let frame = wire::data(&self.id, channel, chunk);
        if !self.outlives_link.load(Ordering::SeqCst) {
            self.window.reserve(chunk.len(), &self.cancel)?;
            return link.send(&frame);
        }
        let lost = || Failure::new(Code::LinkLost, "the link fell silent, so the host stopped sending output");
        self.window
            .reserve_while(chunk.len(), || if self.is_cut_off(link) { Err(lost()) } else { self.cancel.check() })?;
        let mut outbox = lock(&self.outbox);
        let outbox = match &mut *outbox {
            Some(outbox) => outbox,
            unopened => unopened.insert(Outbox::new(link.clone())?),
        };
        if outbox.push(frame) { Ok(()) } else { Err(lost().into()) }
    }

    /// Its reply must follow all of its output.
    pub(super) fn flush(&self) {
        lock(&self.outbox).take().into_iter().for_each(Outbox::flush);
    }

    pub(super) fn receive(&self, bytes: Vec<u8>) {
        let within_window = self.unread.fetch_add(bytes.len(), Ordering::SeqCst) + bytes.len() <= WINDOW_LIMIT;
        match lock(&self.chunks).as_ref() {
            // The reader may be gone, as when a command closes its stdin early.
            Some(sender) if within_window => drop(sender.send(bytes)),
            // Data before the first credit, or beyond the window.
            _ => self.cancel.cancel(),
        }
    }

    pub(super) fn io(self: &Arc<Self>, link: &Link) -> Io<'static> {
        let (call, out) = (self.clone(), link.clone());
        let sink = move |channel, bytes: &[u8]| {
            call.ends_with_peer();
            bytes.chunks(CHUNK).try_for_each(|chunk| call.send(&out, channel, chunk))
        };
        let input = Input { call: self.clone(), link: link.clone(), reader: None };
        let peer = Peer { call: self.clone(), link: link.clone() };
        Io {
            input: Some(Box::new(input)),
            output: Box::new(sink),
            cancel: self.cancel.clone().with_caller(Arc::new(peer)),
        }
    }
}

/// Whoever made a call. One who gave no lease is taken to be waiting until it says otherwise.
struct Peer {
    call: Arc<Call>,
    link: Link,
}

impl std::fmt::Debug for Peer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "the caller of {}", self.call.id)
    }
}

impl Presence for Peer {
    fn is_certain(&self) -> bool {
        self.call.lease.as_ref().is_none_or(Lease::is_running)
    }

    fn confirm(&self, cancel: &Cancel) -> Result<(), Failure> {
        let ask = |now| {
            let sent = self.link.send(&wire::expired(&self.call.id, now));
            sent.map_err(|error| Failure::io("the caller has left, so the change was not started", error))
        };
        self.call.lease.as_ref().map_or(Ok(()), |lease| lease.hold(cancel, ask))
    }

    fn outlive_link(&self) {
        self.call.outlives_link.store(true, Ordering::SeqCst);
    }

    fn is_cut_off(&self) -> bool {
        self.call.is_cut_off(&self.link)
    }
}

/// Asks the peer for its stream on the first read, so that nothing is consumed before the verdict.
struct Input {
    call: Arc<Call>,
    link: Link,
    reader: Option<ChunkReader>,
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let reader = match &mut self.reader {
            Some(reader) => reader,
            unopened => {
                self.call.ends_with_peer();
                let (sender, receiver) = channel();
                *lock(&self.call.chunks) = Some(sender);
                self.link.send(&wire::credit(&self.call.id, 0))?;
                unopened.insert(ChunkReader::new(receiver, self.call.cancel.clone()))
            }
        };
        let length = reader.read(buffer)?;
        let chunk_length = reader.chunk.get_ref().len();
        let is_consumed = reader.chunk.position() == chunk_length as u64;
        if length > 0 && is_consumed {
            self.call.unread.fetch_sub(chunk_length, Ordering::SeqCst);
            self.link.send(&wire::credit(&self.call.id, chunk_length))?;
        }
        Ok(length)
    }
}

/// Reads chunks from a channel. Only an empty chunk ends the stream: a sender that vanishes is an error,
/// so a cut-off stream is never taken for a whole one.
pub struct ChunkReader {
    receiver: Receiver<Vec<u8>>,
    cancel: Cancel,
    chunk: io::Cursor<Vec<u8>>,
    ended: bool,
}

impl ChunkReader {
    /// A read that is waiting for a chunk fails once `cancel` trips.
    pub fn new(receiver: Receiver<Vec<u8>>, cancel: Cancel) -> Self {
        Self { receiver, cancel, chunk: io::Cursor::default(), ended: false }
    }
}

impl Read for ChunkReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.chunk.read(buffer)?;
            if length > 0 || self.ended || buffer.is_empty() {
                return Ok(length);
            }
            self.cancel.check()?;
            match self.receiver.recv_timeout(TICK) {
                Ok(chunk) => (self.ended, self.chunk) = (chunk.is_empty(), io::Cursor::new(chunk)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Failure::new(Code::Cancelled, "the stream broke off before its end").into());
                }
            }
        }
    }
}

//! The server's end of its link: sending on it, and telling whether it still leads anywhere.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use crate::{clock, lock};

/// In milliseconds. A keeper sends something every five seconds, and the system may not notice a lost link for hours.
const LONGEST_SILENCE: u64 = 15_000;

/// The stream to the peer, on which the frames of concurrent calls do not mix.
#[derive(Clone)]
pub(super) struct Link {
    writer: Arc<Mutex<dyn Write + Send>>,
    last_heard: Arc<AtomicU64>,
}

impl Link {
    pub(super) fn new(writer: impl Write + Send + 'static) -> Self {
        Self { writer: Arc::new(Mutex::new(writer)), last_heard: Arc::new(clock::now().into()) }
    }

    pub(super) fn send(&self, frame: &[u8]) -> io::Result<()> {
        lock(&*self.writer).write_all(frame)
    }

    pub(super) fn heard(&self) {
        self.last_heard.store(clock::now(), Ordering::Relaxed);
    }

    pub(super) fn is_silent(&self) -> bool {
        clock::now().saturating_sub(self.last_heard.load(Ordering::Relaxed)) > LONGEST_SILENCE
    }
}

/// Sends one call's frames from a thread of its own, since a write to a dead link can block for good.
/// The call's window bounds what waits here.
pub(super) struct Outbox {
    frames: Sender<Vec<u8>>,
    thread: JoinHandle<io::Result<()>>,
}

impl Outbox {
    pub(super) fn new(link: Link) -> io::Result<Self> {
        let (frames, waiting) = channel::<Vec<u8>>();
        let thread =
            std::thread::Builder::new().spawn(move || waiting.iter().try_for_each(|frame| link.send(&frame)))?;
        Ok(Self { frames, thread })
    }

    /// False once the link has failed.
    pub(super) fn push(&self, frame: Vec<u8>) -> bool {
        self.frames.send(frame).is_ok()
    }

    /// Returns when all has been sent, or the link has failed.
    pub(super) fn flush(self) {
        drop(self.frames);
        let _ = self.thread.join();
    }
}

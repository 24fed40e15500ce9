//! What accompanies a call: its byte streams, and the means to stop it.

use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::{Code, Failure};

/// How often a blocked call looks at its [`Cancel`].
pub const TICK: Duration = Duration::from_millis(25);
/// The most that one `data` message carries.
pub const CHUNK: usize = 128 << 10;

/// Which of a call's streams some bytes belong to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Channel {
    Stdin,
    Stdout,
    Stderr,
}

/// Finds out whether a caller in another process still waits for its call.
pub(crate) trait Presence: std::fmt::Debug + Send + Sync {
    /// It does, and need not be asked.
    fn is_certain(&self) -> bool;
    /// Fails unless it does, or as soon as `cancel` trips.
    fn confirm(&self, cancel: &Cancel) -> Result<(), Failure>;
    /// From now on, losing the link to it does not cancel the call.
    fn outlive_link(&self);
    /// The link has ended, or has been silent for too long.
    fn is_cut_off(&self) -> bool;
}

/// Tells a call to stop, on request or at a deadline. Clones share the request.
#[derive(Clone, Debug, Default)]
pub struct Cancel {
    cancelled: Arc<AtomicBool>,
    deadline: Option<Instant>,
    caller: Option<Arc<dyn Presence>>,
}

impl Cancel {
    /// The same switch, which also trips after `timeout`.
    pub fn within(&self, timeout: Option<Duration>) -> Self {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Self { deadline: self.deadline.into_iter().chain(deadline).min(), ..self.clone() }
    }

    pub(crate) fn with_caller(self, caller: Arc<dyn Presence>) -> Self {
        Self { caller: Some(caller), ..self }
    }

    /// The time until the deadline, if there is one.
    pub fn remaining(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    /// Makes [`Self::check`] fail, here and in every clone.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Fails once the call should stop, and says why.
    pub fn check(&self) -> Result<(), Failure> {
        if self.cancelled.load(Ordering::Relaxed) {
            Err(Failure::new(Code::Cancelled, "the call was cancelled"))
        } else if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Err(Failure::new(Code::Timeout, "the deadline passed before the call finished"))
        } else {
            Ok(())
        }
    }

    /// Whether [`Self::check_before_change`] would have to wait for the caller's word.
    pub fn must_ask_caller(&self) -> bool {
        self.caller.as_ref().is_some_and(|caller| !caller.is_certain())
    }

    /// From now on only the caller's word cancels. Once the link is lost, the streams fail with [`Code::LinkLost`].
    pub fn outlive_link(&self) {
        self.caller.iter().for_each(|caller| caller.outlive_link());
    }

    /// Whether an answer would probably not reach the caller.
    pub fn is_cut_off(&self) -> bool {
        self.caller.as_ref().is_some_and(|caller| caller.is_cut_off())
    }

    /// Like [`Self::check`], for the last moment before anything changes. A `cancel` can be held up on its way, so
    /// this also makes sure that the caller is still waiting, which may take a round trip.
    pub fn check_before_change(&self) -> Result<(), Failure> {
        self.check()?;
        self.caller.as_ref().map_or(Ok(()), |caller| caller.confirm(self))
    }
}

/// Takes a call's output as it comes. An error stops the call.
pub type Sink<'a> = Box<dyn FnMut(Channel, &[u8]) -> io::Result<()> + Send + 'a>;

/// A call's input, its output and the means to stop it.
#[expect(missing_docs, reason = "the other names say it all")]
pub struct Io<'a> {
    /// Owned, because the thread that feeds a command may still be blocked on it when the call ends.
    /// It is taken only once something reads from it.
    pub input: Option<Box<dyn Read + Send>>,
    pub output: Sink<'a>,
    pub cancel: Cancel,
}

impl Io<'_> {
    /// No input, and output that goes nowhere.
    pub fn quiet(cancel: Cancel) -> Self {
        Self { input: None, output: Box::new(|_, _| Ok(())), cancel }
    }
}

/// A panic in one call becomes that call's failure; it must not wedge the others.
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Hands `reader`'s bytes to `sink` a chunk at a time, and counts them.
pub fn pump(reader: &mut dyn Read, cancel: &Cancel, sink: &mut dyn FnMut(&[u8]) -> io::Result<()>) -> io::Result<u64> {
    // A tree of small files is pumped file by file, so the buffer grows only when it fills.
    let (mut buffer, mut total) = (vec![0; 8 << 10], 0);
    loop {
        cancel.check()?;
        let length = match reader.read(&mut buffer) {
            Ok(0) => return Ok(total),
            Ok(length) => length,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => return Err(error),
        };
        sink(buffer.get(..length).unwrap_or_default())?;
        total += length as u64;
        if length == buffer.len() {
            buffer.resize(CHUNK, 0);
        }
    }
}

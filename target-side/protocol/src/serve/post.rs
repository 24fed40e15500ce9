//! Keeps one thread at the input without handing each request from thread to thread.
//!
//! The reader leaves its post to handle a request, and a quick call is back before anyone notices. Only if the post
//! stays empty is another thread started. Waking one for every request would cost as much as a verdict does.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::lock;

/// A slow call delays the next message by one or two of these.
const ROUND: Duration = Duration::from_micros(500);
const QUIET_ROUNDS_BEFORE_SLEEP: u32 = 10;

#[derive(Default)]
struct State {
    is_empty: bool,
    departures: u64,
    watcher_sleeps: bool,
    is_closed: bool,
}

#[derive(Default)]
pub(super) struct Post {
    state: Mutex<State>,
    changed: Condvar,
}

impl Post {
    pub(super) fn leave(&self) {
        let mut state = lock(&self.state);
        (state.is_empty, state.departures) = (true, state.departures + 1);
        if std::mem::take(&mut state.watcher_sleeps) {
            self.changed.notify_one();
        }
    }

    /// False if another thread has it.
    pub(super) fn take(&self) -> bool {
        std::mem::take(&mut lock(&self.state).is_empty)
    }

    pub(super) fn close(&self) {
        lock(&self.state).is_closed = true;
        self.changed.notify_one();
    }

    /// Calls `relieve` whenever the post has been empty for a whole round, until it is closed.
    pub(super) fn watch(&self, relieve: impl Fn()) {
        let (mut state, mut quiet_rounds) = (lock(&self.state), 0);
        while !state.is_closed {
            let departures = state.departures;
            state.watcher_sleeps = quiet_rounds > QUIET_ROUNDS_BEFORE_SLEEP && !state.is_empty;
            state = match state.watcher_sleeps {
                true => self.changed.wait(state).unwrap_or_else(PoisonError::into_inner),
                false => self.changed.wait_timeout(state, ROUND).unwrap_or_else(PoisonError::into_inner).0,
            };
            quiet_rounds = if state.departures == departures { quiet_rounds + 1 } else { 0 };
            if state.is_empty && quiet_rounds > 0 {
                drop(state);
                relieve();
                state = lock(&self.state);
            }
        }
    }
}

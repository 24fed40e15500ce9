//! Flow control for one stream.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::{CHUNK, Cancel, Failure, TICK, lock};

/// The most that a sender may have in flight on one stream.
pub(crate) const WINDOW_LIMIT: usize = 8 << 20;

/// Paces one stream. The window grows while it drains in about a round trip and shrinks when bytes start to queue,
/// which fills a long link without leaving small requests behind megabytes on a slow one.
pub struct Window {
    state: Mutex<WindowState>,
    freed: Condvar,
}

struct WindowState {
    in_flight: usize,
    size: usize,
    /// The bytes credited in this round, which ends when they make a whole window.
    drained: usize,
    round_began: Option<Instant>,
    quickest_round: Duration,
}

impl WindowState {
    fn resize_after(&mut self, round: Duration) {
        self.quickest_round = self.quickest_round.min(round);
        let link_keeps_up = round < self.quickest_round * 2 + Duration::from_millis(2);
        let bytes_are_queueing = round > self.quickest_round * 4 + Duration::from_millis(50);
        if link_keeps_up {
            self.size = (self.size * 2).min(WINDOW_LIMIT);
        } else if bytes_are_queueing {
            self.size = (self.size / 2).max(2 * CHUNK);
        }
    }
}

impl Default for Window {
    fn default() -> Self {
        let state =
            WindowState { in_flight: 0, size: 4 * CHUNK, drained: 0, round_began: None, quickest_round: Duration::MAX };
        Self { state: Mutex::new(state), freed: Condvar::new() }
    }
}

impl Window {
    /// Waits until `bytes` more may be sent.
    pub fn reserve(&self, bytes: usize, cancel: &Cancel) -> Result<(), Failure> {
        self.reserve_while(bytes, || cancel.check())
    }

    /// The same, for as long as `check` passes.
    pub(crate) fn reserve_while(&self, bytes: usize, check: impl Fn() -> Result<(), Failure>) -> Result<(), Failure> {
        let mut state = lock(&self.state);
        while state.in_flight + bytes > state.size {
            check()?;
            state = self.freed.wait_timeout(state, TICK).unwrap_or_else(PoisonError::into_inner).0;
        }
        state.in_flight += bytes;
        state.round_began.get_or_insert_with(Instant::now);
        Ok(())
    }

    /// Takes a credit from the receiver.
    pub fn release(&self, bytes: usize) {
        let mut state = lock(&self.state);
        let bytes = bytes.min(state.in_flight);
        state.in_flight -= bytes;
        state.drained += bytes;
        if state.drained >= state.size {
            let round = state.round_began.replace(Instant::now()).map_or(Duration::ZERO, |began| began.elapsed());
            state.resize_after(round);
            state.drained = 0;
        }
        self.freed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_window_waits_for_credit() {
        let (window, impatient) = (Window::default(), Cancel::default().within(Some(Duration::ZERO)));
        window.reserve(4 * CHUNK, &impatient).unwrap();
        assert!(window.reserve(1, &impatient).is_err());
        window.release(1);
        assert!(window.reserve(1, &impatient).is_ok());
    }

    #[test]
    fn the_size_follows_the_link_within_its_bounds() {
        let mut state = Window::default().state.into_inner().unwrap();
        for (milliseconds, size) in [(20, WINDOW_LIMIT), (60, WINDOW_LIMIT), (500, 2 * CHUNK)] {
            for _ in 0..10 {
                state.resize_after(Duration::from_millis(milliseconds));
            }
            assert_eq!(state.size, size, "after rounds of {milliseconds} ms");
        }
    }
}

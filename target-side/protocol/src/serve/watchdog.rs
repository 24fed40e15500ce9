//! Notices when no thread is reading the input.
//!
//! Handing each request to another thread would cost as much as a verdict does. So the reader handles the request
//! itself, and after a quick one it is reading again before the watchdog looks. During a slow one, other requests and
//! the call's own `cancel` and `data` must still be read, so the watchdog has a new reader started.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::lock;

/// A slow call delays the next message by one or two of these.
const CHECK_INTERVAL: Duration = Duration::from_micros(500);
/// After this many checks without a request the watchdog sleeps until the next one, so an idle server costs nothing.
const IDLE_CHECKS_BEFORE_SLEEP: u32 = 10;

#[derive(Default)]
struct State {
    has_reader: bool,
    /// How often a reader has stopped reading. It tells one long absence from several short ones.
    absences: u64,
    is_asleep: bool,
    has_input_ended: bool,
}

/// Knows whether some thread is reading the input. At first none is.
#[derive(Default)]
pub(super) struct Watchdog {
    state: Mutex<State>,
    wake: Condvar,
}

impl Watchdog {
    /// False if there is a reader already.
    pub(super) fn try_become_reader(&self) -> bool {
        let mut state = lock(&self.state);
        let was_free = !state.has_reader;
        state.has_reader = true;
        was_free
    }

    pub(super) fn stop_reading(&self) {
        let mut state = lock(&self.state);
        state.has_reader = false;
        state.absences += 1;
        if state.is_asleep {
            state.is_asleep = false;
            self.wake.notify_one();
        }
    }

    pub(super) fn input_ended(&self) {
        lock(&self.state).has_input_ended = true;
        self.wake.notify_one();
    }

    /// Calls `start_reader` whenever there has been no reader for a whole interval, until the input ends.
    pub(super) fn run(&self, start_reader: impl Fn()) {
        let mut state = lock(&self.state);
        let mut idle_checks = 0;
        while !state.has_input_ended {
            let absences_before = state.absences;
            state.is_asleep = state.has_reader && idle_checks > IDLE_CHECKS_BEFORE_SLEEP;
            state = if state.is_asleep {
                self.wake.wait(state).unwrap_or_else(PoisonError::into_inner)
            } else {
                self.wake.wait_timeout(state, CHECK_INTERVAL).unwrap_or_else(PoisonError::into_inner).0
            };
            if state.absences != absences_before {
                idle_checks = 0;
                continue;
            }
            idle_checks += 1;
            if !state.has_reader {
                drop(state);
                start_reader();
                state = lock(&self.state);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::channel;

    use super::*;

    #[test]
    fn there_is_one_reader_at_a_time() {
        let watchdog = Watchdog::default();
        assert!(watchdog.try_become_reader());
        assert!(!watchdog.try_become_reader());
        watchdog.stop_reading();
        assert!(watchdog.try_become_reader());
    }

    #[test]
    fn a_sleeping_watchdog_replaces_a_reader_that_stays_away() {
        let (watchdog, (started, new_readers)) = (Watchdog::default(), channel());
        watchdog.try_become_reader();
        let new_reader = std::thread::scope(|scope| {
            scope.spawn(|| watchdog.run(|| started.send(watchdog.try_become_reader()).unwrap()));
            while !lock(&watchdog.state).is_asleep {
                std::thread::sleep(CHECK_INTERVAL);
            }
            watchdog.stop_reading();
            let new_reader = new_readers.recv_timeout(Duration::from_secs(60));
            watchdog.input_ended();
            new_reader
        });
        assert_eq!(new_reader, Ok(true));
    }
}

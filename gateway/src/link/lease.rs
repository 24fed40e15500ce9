//! A caller's promise to wait, which is what lets a helper start a change.
//!
//! A lease is short, and never outlasts the caller's deadline. A caller that gives up sits out the rest of it, so
//! nothing starts after the call has returned. A helper that needs longer asks for a renewal.

use std::time::{Duration, Instant};

use hookgate_protocol::Cancel;

use crate::helper_clock::HelperClock;

/// Besides travel. It is enough for a usual change, and is all the time that one has after its caller is killed.
const TIME_TO_START: Duration = Duration::from_millis(300);
const LONGEST: Duration = Duration::from_secs(20);

/// The lease of one call.
pub(super) struct Lease {
    clock: HelperClock,
    length: Duration,
    ends: Instant,
}

impl Lease {
    pub(super) fn new(clock: HelperClock) -> Self {
        Self { clock, length: (TIME_TO_START + 2 * clock.round_trip).min(LONGEST), ends: Instant::now() }
    }

    /// Starts the lease, and gives its end on the helper's clock.
    pub(super) fn grant(&mut self, cancel: &Cancel) -> u64 {
        self.ends = Instant::now() + cancel.remaining().map_or(self.length, |left| left.min(self.length));
        self.clock.at_least(self.ends)
    }

    /// The same, from a `reading` that has just arrived.
    pub(super) fn renew(&mut self, reading: u64, cancel: &Cancel) -> u64 {
        self.clock = HelperClock::new(reading, self.clock.round_trip);
        let ends = self.grant(cancel);
        // If this one runs out too, the link has become slower.
        self.length = (2 * self.length).min(LONGEST);
        ends
    }

    pub(super) fn sit_out(&self) {
        std::thread::sleep(self.ends.saturating_duration_since(Instant::now()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_never_outlasts_the_deadline() {
        let mut lease = Lease::new(HelperClock::new(0, Duration::from_secs(5)));
        let cancel = Cancel::default().within(Some(Duration::from_secs(1)));
        assert!(lease.renew(50_000, &cancel) <= 51_000);
        assert!(lease.renew(50_000, &Cancel::default()) > 51_000);
    }
}

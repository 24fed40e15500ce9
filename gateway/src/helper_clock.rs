//! What this machine can know about a helper's clock: never the time there, but a time that has certainly come.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

/// The helper's clock is assumed to lose at most one part in this many against ours.
const DRIFT: u32 = 200;

/// A reading of the helper's clock. It was taken before it arrived, however long it travelled.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(from = "Sent", into = "Sent")]
pub(crate) struct HelperClock {
    reading: u64,
    arrived: Instant,
    /// It only tunes how long a lease lasts.
    pub(crate) round_trip: Duration,
}

/// A reading on its way from the keeper to a caller.
#[derive(Serialize, Deserialize)]
struct Sent(u64, Duration);

impl From<HelperClock> for Sent {
    fn from(clock: HelperClock) -> Self {
        Self(clock.at_least(Instant::now()), clock.round_trip)
    }
}

impl From<Sent> for HelperClock {
    fn from(Sent(reading, round_trip): Sent) -> Self {
        Self::new(reading, round_trip)
    }
}

impl HelperClock {
    /// For a reading that has just arrived.
    pub(crate) fn new(reading: u64, round_trip: Duration) -> Self {
        Self { reading, arrived: Instant::now(), round_trip }
    }

    pub(crate) fn age(&self) -> Duration {
        self.arrived.elapsed()
    }

    /// At `moment`, the helper's clock shows this or more.
    pub(crate) fn at_least(&self, moment: Instant) -> u64 {
        let passed = moment.saturating_duration_since(self.arrived);
        self.reading.saturating_add((passed - passed / DRIFT).as_millis() as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_errs_early() {
        let clock = HelperClock::new(7000, Duration::from_secs(1));
        assert_eq!(clock.at_least(clock.arrived), 7000);
        assert_eq!(clock.at_least(clock.arrived + Duration::from_secs(2)), 8990);
    }
}

//! Tells a keeper that has stopped from one that is waiting for its host, and sends pulses meanwhile.

use std::time::Duration;

use hookgate_protocol::{Cancel, Code, Failure, TICK};

/// For a keeper that has answered before. Giving up on it loses a call, and a large message can keep it busy.
const LIMIT: Duration = Duration::from_secs(5);
/// For its first sign of life. Giving up then costs only a new connection.
const FIRST_LIMIT: Duration = Duration::from_secs(2);
const SHORTEST_LIMIT: Duration = Duration::from_millis(250);

/// How much longer the keeper may stay silent. It counts waits and reads no clock, so the time for which the caller
/// itself was stopped is not held against the keeper.
pub(super) struct Silence {
    left: Duration,
}

impl Default for Silence {
    fn default() -> Self {
        Self { left: LIMIT }
    }
}

impl Silence {
    /// Leaves a caller half of its time to use another keeper.
    pub(super) fn at_first(cancel: &Cancel) -> Self {
        Self { left: cancel.remaining().map_or(FIRST_LIMIT, |left| (left / 2).clamp(SHORTEST_LIMIT, FIRST_LIMIT)) }
    }

    pub(super) fn is_too_long(&self) -> bool {
        self.left.is_zero()
    }

    /// Notes a read or a write that timed out.
    pub(super) fn tick(&mut self) -> Result<(), Failure> {
        self.left = self.left.saturating_sub(TICK);
        if self.is_too_long() {
            return Err(Failure::new(
                Code::LinkLost,
                "the connection keeper does not answer; the next call replaces it",
            ));
        }
        Ok(())
    }
}

//! The clock that leases are measured on.

use rustix::time::{ClockId, clock_gettime};

#[cfg(target_os = "linux")]
const COUNTS_SLEEP: ClockId = ClockId::Boottime;
#[cfg(not(target_os = "linux"))]
const COUNTS_SLEEP: ClockId = ClockId::Monotonic;

/// Milliseconds on a clock that nobody can set, and that runs on while the machine sleeps.
pub fn now() -> u64 {
    let time = clock_gettime(COUNTS_SLEEP);
    time.tv_sec.unsigned_abs().saturating_mul(1000).saturating_add(time.tv_nsec as u64 / 1_000_000)
}

//! The time before which a call's change may start.
//!
//! A request can be held up for any length of time, and so can the news that its caller has given up. So the caller
//! says how long it will certainly wait, on this machine's clock. Once that has passed, it is asked again.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::{Cancel, Code, Failure, TICK, clock, lock};

/// How long a caller has to renew. Meanwhile the call holds its turn on the files, and its facts grow old.
const LONGEST_WAIT: Duration = Duration::from_secs(20);

/// One call's lease.
pub(super) struct Lease {
    ends: Mutex<u64>,
    renewed: Condvar,
}

impl Lease {
    pub(super) fn until(ends: u64) -> Self {
        Self { ends: Mutex::new(ends), renewed: Condvar::new() }
    }

    pub(super) fn renew(&self, ends: u64) {
        *lock(&self.ends) = ends;
        self.renewed.notify_all();
    }

    pub(super) fn is_running(&self) -> bool {
        clock::now() < *lock(&self.ends)
    }

    /// Returns at a moment when the lease runs. `ask` is given a reading of the clock, and seeks a renewal.
    pub(super) fn hold(&self, cancel: &Cancel, ask: impl Fn(u64) -> Result<(), Failure>) -> Result<(), Failure> {
        let (patience, mut asked_about) = (Cancel::default().within(Some(LONGEST_WAIT)), None);
        loop {
            cancel.check()?;
            let (ends, now) = (*lock(&self.ends), clock::now());
            if now < ends {
                return Ok(());
            }
            patience.check().map_err(|_| unconfirmed())?;
            if asked_about.replace(ends) != Some(ends) {
                ask(now)?;
            }
            let waited = self.renewed.wait_timeout_while(lock(&self.ends), TICK, |current| *current == ends);
            drop(waited.unwrap_or_else(PoisonError::into_inner));
        }
    }
}

fn unconfirmed() -> Failure {
    let message = "the caller was silent for 20 seconds, so the change was not started; make the request again";
    Failure::new(Code::Timeout, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_running_lease_asks_nothing() {
        Lease::until(u64::MAX).hold(&Cancel::default(), |_| panic!("asked")).unwrap();
    }

    #[test]
    fn a_renewal_that_comes_too_late_is_sought_again() {
        let (lease, renewals) = (Lease::until(0), Mutex::new(vec![u64::MAX, 1]));
        let renew = |_| {
            lease.renew(lock(&renewals).pop().unwrap());
            Ok(())
        };
        lease.hold(&Cancel::default(), renew).unwrap();
        assert!(lock(&renewals).is_empty());
    }

    #[test]
    fn an_expired_lease_waits_for_the_cancellation() {
        let cancel = Cancel::default();
        let give_up = |_| {
            cancel.cancel();
            Ok(())
        };
        assert_eq!(Lease::until(0).hold(&cancel, give_up).unwrap_err().code, Code::Cancelled);
    }
}

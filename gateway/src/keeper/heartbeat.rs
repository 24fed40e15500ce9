//! Whether a helper is still there, judged by how long it has been silent.

use std::cell::Cell;
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::Notify;

/// After this much silence the helper is pinged.
const INTERVAL: Duration = Duration::from_secs(5);
/// How long a suspect connection gets to answer a ping before a new caller is given a new connection.
const PING_WAIT: Duration = Duration::from_secs(1);

/// The times of one connection's last sign of life and of its unanswered ping.
pub(super) struct Heartbeat {
    /// A ping that stays unanswered for this long means that the connection is lost.
    pub(super) silence_limit: Duration,
    /// By the wall clock, which also counts the time that a laptop slept.
    last_heard: Cell<SystemTime>,
    unanswered_ping: Cell<Option<Instant>>,
    /// There was a reason to think the helper gone, and nothing has been heard since.
    is_suspect: Cell<bool>,
    waiters: Notify,
}

impl Heartbeat {
    pub(super) fn new(silence_limit: Duration) -> Self {
        Self {
            silence_limit,
            last_heard: Cell::new(SystemTime::now()),
            unanswered_ping: Cell::new(None),
            is_suspect: Cell::new(false),
            waiters: Notify::new(),
        }
    }

    /// Any bytes from the helper count as the answer to a ping.
    pub(super) fn heard(&self) {
        self.last_heard.set(SystemTime::now());
        self.unanswered_ping.set(None);
        if self.is_suspect.replace(false) {
            self.end_waits();
        }
    }

    /// False if a ping is already unanswered, so that no other needs sending.
    pub(super) fn start_ping(&self) -> bool {
        let is_first = self.unanswered_ping.get().is_none();
        if is_first {
            self.unanswered_ping.set(Some(Instant::now()));
        }
        is_first
    }

    /// Gives an unanswered ping its whole time again.
    pub(super) fn extend_ping(&self) {
        if self.unanswered_ping.get().is_some() {
            self.unanswered_ping.set(Some(Instant::now()));
        }
    }

    /// Also after the clock was set back, since the silence is then unknown.
    pub(super) fn is_ping_due(&self) -> bool {
        !self.last_heard.get().elapsed().is_ok_and(|silence| silence < INTERVAL.min(self.silence_limit))
    }

    /// A ping should have been sent and answered by this time.
    pub(super) fn is_overdue(&self) -> bool {
        self.last_heard.get().elapsed().is_ok_and(|silence| silence > INTERVAL + 2 * PING_WAIT)
    }

    pub(super) fn is_lost(&self) -> bool {
        self.unanswered_ping.get().is_some_and(|sent| sent.elapsed() > self.silence_limit)
    }

    pub(super) fn suspect(&self) {
        self.is_suspect.set(true);
    }

    pub(super) fn is_suspect(&self) -> bool {
        self.is_suspect.get()
    }

    /// Gives a suspect connection a moment to answer its ping.
    pub(super) async fn wait_if_suspect(&self) {
        if let Some(sent) = self.unanswered_ping.get().filter(|_| self.is_suspect()) {
            let _ = tokio::time::timeout_at((sent + PING_WAIT).into(), self.waiters.notified()).await;
        }
    }

    pub(super) fn end_waits(&self) {
        self.waiters.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: Duration = Duration::from_secs(20);

    #[test]
    fn silence_makes_a_ping_due_and_then_overdue() {
        let heartbeat = Heartbeat::new(LIMIT);
        assert!(!heartbeat.is_ping_due());
        heartbeat.last_heard.set(SystemTime::now() - INTERVAL);
        assert!(heartbeat.is_ping_due() && !heartbeat.is_overdue());
        heartbeat.last_heard.set(SystemTime::now() - 2 * INTERVAL);
        assert!(heartbeat.is_overdue());
        heartbeat.last_heard.set(SystemTime::now() + LIMIT);
        assert!(heartbeat.is_ping_due(), "the clock was set back");
    }

    #[test]
    fn an_answer_clears_the_ping_and_the_suspicion() {
        let heartbeat = Heartbeat::new(LIMIT);
        heartbeat.suspect();
        assert!(heartbeat.start_ping());
        assert!(!heartbeat.start_ping());
        heartbeat.heard();
        assert!(!heartbeat.is_suspect());
        assert!(heartbeat.start_ping());
    }

    #[test]
    fn only_an_old_ping_loses_the_connection() {
        let heartbeat = Heartbeat::new(LIMIT);
        heartbeat.unanswered_ping.set(Some(Instant::now() - 2 * LIMIT));
        assert!(heartbeat.is_lost());
        heartbeat.extend_ping();
        assert!(!heartbeat.is_lost());
    }
}

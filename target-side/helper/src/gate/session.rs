//! Bounding the life of a connection. sshd checks a key only once, and serves any number of sessions after that.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::{Signal, kill_process};

use crate::pipeline::Helper;
use crate::sys::{self, Connection};

/// How much longer a connection may stay while a call is under way.
const GRACE: Duration = Duration::from_secs(10 * 60);
const LONGEST_SLEEP: Duration = Duration::from_secs(10);
const SHORTEST_SLEEP: Duration = Duration::from_millis(50);
/// How long sshd gets to pass on what the gate has printed.
const LAST_WORDS: Duration = Duration::from_millis(100);

pub(super) const TOO_OLD: &str = "this connection is older than the host allows; connect again";

/// The connection that this gate was started for.
pub(super) struct Session {
    connection: Option<Connection>,
    seen: Instant,
}

impl Session {
    pub(super) fn current() -> Self {
        Self { connection: sys::own_connection(), seen: Instant::now() }
    }

    fn age(&self) -> Duration {
        self.connection.as_ref().map_or(Duration::ZERO, |connection| connection.age) + self.seen.elapsed()
    }

    pub(super) fn is_too_old(&self, helper: &Helper) -> bool {
        self.age() > helper.host_policy().longest_session()
    }

    /// Ends the connection, unless another command still runs on it.
    pub(super) fn close(&self) {
        if let Some(connection) = self.connection.as_ref().filter(|it| sys::count_children(it.process) <= 1) {
            std::thread::sleep(LAST_WORDS);
            let _ = kill_process(connection.process, Signal::TERM);
        }
    }

    /// Closes it at the first pause after its time, which the policy may change meanwhile.
    pub(super) fn close_when_due(self, helper: Arc<Helper>) -> std::io::Result<()> {
        let watch = move || {
            loop {
                let longest = helper.host_policy().longest_session();
                if self.age() > longest && (helper.is_idle() || self.age() > longest + GRACE) {
                    self.close();
                    let _ = kill_process(rustix::process::getpid(), Signal::TERM);
                    return;
                }
                std::thread::sleep(longest.saturating_sub(self.age()).clamp(SHORTEST_SLEEP, LONGEST_SLEEP));
            }
        };
        std::thread::Builder::new().spawn(watch).map(drop)
    }
}

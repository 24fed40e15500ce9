//! The keeper's connections: at most one for each destination, made by the first caller that needs it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Instant;

use hookgate_protocol::Failure;
use tokio::sync::Mutex;

use super::askpass;
use super::relay::Relay;
use crate::bootstrap::{self, HelperFiles};
use crate::caller::Caller;
use crate::keeper_messages::Destination;
use crate::ssh::{Connection, Logins, Settings};

/// What the pool has for one destination. Its lock makes callers queue behind the one that is connecting.
#[derive(Default)]
struct Entry {
    connected: Option<Connected>,
    last_failure: Option<FailedAttempt>,
}

struct Connected {
    settings: Settings,
    relay: Rc<Relay>,
}

struct FailedAttempt {
    failure: Failure,
    ended: Instant,
    was_interactive: bool,
}

/// Hands each caller the relay for its destination.
pub(super) struct Pool {
    entries: RefCell<HashMap<Destination, Rc<Mutex<Entry>>>>,
    helpers: Rc<HelperFiles>,
    logins: Logins,
    /// Private to this user, and so a place for more sockets.
    directory: PathBuf,
}

impl Pool {
    pub(super) fn new(socket: &Path) -> Self {
        let directory = socket.parent().unwrap_or(socket).into();
        Self { entries: RefCell::default(), helpers: Rc::default(), logins: Logins::default(), directory }
    }

    /// Forgets the destinations that are no longer connected, and tells whether anything is left to keep.
    pub(super) fn is_needed(&self) -> bool {
        let mut entries = self.entries.borrow_mut();
        entries.retain(|_, entry| {
            let has_callers = Rc::strong_count(entry) > 1;
            has_callers || entry.try_lock().is_ok_and(|entry| entry.is_open())
        });
        self.logins.refusals.any_recent() || !entries.is_empty()
    }

    pub(super) async fn relay_for(&self, caller: &Caller) -> Result<Rc<Relay>, Failure> {
        let arrived = Instant::now();
        let entry = self.entries.borrow_mut().entry(caller.attach.destination.clone()).or_default().clone();
        let mut entry = entry.lock().await;
        if let Some(attempt) = entry.last_failure.as_ref().filter(|attempt| attempt.stands_for(caller, arrived)) {
            return Err(attempt.failure.clone());
        }
        let result = self.reuse_or_connect(&mut entry, caller).await;
        entry.last_failure = result.as_ref().err().map(|failure| FailedAttempt {
            failure: failure.clone(),
            ended: Instant::now(),
            was_interactive: caller.attach.interactive,
        });
        result
    }

    async fn reuse_or_connect(&self, entry: &mut Entry, caller: &Caller) -> Result<Rc<Relay>, Failure> {
        if let Some(old) = &mut entry.connected {
            if old.settings_still_hold(caller).await? && old.relay.is_responsive().await {
                return Ok(old.relay.clone());
            }
            old.relay.retire();
            entry.connected = None;
        }
        let new = self.connect(caller).await?;
        Ok(entry.connected.insert(new).relay.clone())
    }

    async fn connect(&self, caller: &Caller) -> Result<Connected, Failure> {
        // A new helper must be hashed, which can be done while the connection is made.
        let helpers = self.helpers.clone();
        tokio::task::spawn_local(async move { helpers.for_likeliest_platform().await });
        let settings = Settings::resolve(caller.host(), None, caller).await?;
        let start = async {
            let connection = Connection::open(&settings, &self.logins, caller).await?;
            let started = bootstrap::start_helper(&connection, &self.helpers, caller).await;
            // Only now has the system's `ssh` tried to log in.
            self.logins.refusals.record(started.as_ref().map(drop), &settings, caller).await;
            let (session, clock, features) = started?;
            Ok::<_, Failure>(Relay::start(connection, session, clock, features, settings.silence_limit()))
        };
        // Boxed, or every attached caller's task would be as large as a whole login.
        let relay = askpass::during(caller, &self.directory, Box::pin(start)).await?;
        Ok(Connected { settings, relay })
    }
}

impl Entry {
    fn is_open(&self) -> bool {
        self.connected.as_ref().is_some_and(|connected| connected.relay.is_open())
    }
}

impl Connected {
    /// Runs `ssh -G` again only if a file that it read has changed.
    async fn settings_still_hold(&mut self, caller: &Caller) -> Result<bool, Failure> {
        if self.settings.is_current() {
            return Ok(true);
        }
        let fresh = Settings::resolve(caller.host(), None, caller).await?;
        let is_same = fresh.says_the_same(&self.settings);
        self.settings = fresh;
        Ok(is_same)
    }
}

impl FailedAttempt {
    /// Those who queued behind a failed attempt share its result, so a dead host costs one wait.
    fn stands_for(&self, caller: &Caller, arrived: Instant) -> bool {
        let could_do_better = caller.attach.interactive && !self.was_interactive;
        self.ended > arrived && !could_do_better
    }
}

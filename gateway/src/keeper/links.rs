//! The keeper's connections: at most one for each destination, made by the first caller that needs it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Instant;

use hookgate_protocol::Failure;
use tokio::sync::Mutex;

use super::relay::Link;
use super::{Caller, Destination, askpass};
use crate::bootstrap::{self, HelperFiles};
use crate::ssh::{Connection, Handshakes, Settings};

#[derive(Default)]
struct Slot {
    open: Option<(Settings, Rc<Link>)>,
    /// The last attempt's failure, when it ended, and whether it could ask a person.
    failed: Option<(Failure, Instant, bool)>,
}

pub(super) struct Links {
    slots: RefCell<HashMap<Destination, Rc<Mutex<Slot>>>>,
    helpers: Rc<HelperFiles>,
    handshakes: Handshakes,
    directory: PathBuf,
}

impl Links {
    pub(super) fn new(socket: &Path) -> Self {
        let directory = socket.parent().unwrap_or(socket).into();
        Self { slots: RefCell::default(), helpers: Rc::default(), handshakes: Handshakes::default(), directory }
    }

    /// Forgets the destinations that are no longer connected, and tells whether any is left.
    pub(super) fn any_open(&self) -> bool {
        let mut slots = self.slots.borrow_mut();
        let is_open = |slot: &Slot| slot.open.as_ref().is_some_and(|(_, link)| link.is_open());
        slots.retain(|_, slot| Rc::strong_count(slot) > 1 || slot.try_lock().is_ok_and(|slot| is_open(&slot)));
        !slots.is_empty()
    }

    pub(super) async fn get(&self, caller: &Caller) -> Result<Rc<Link>, Failure> {
        let (arrived, interactive) = (Instant::now(), caller.attach.interactive);
        let slot = self.slots.borrow_mut().entry(caller.attach.destination.clone()).or_default().clone();
        let mut slot = slot.lock().await;
        // Those who queued behind a failed attempt share its result, so a dead host costs one wait.
        if let Some((failure, ended, could_ask)) = &slot.failed
            && *ended > arrived
            && (*could_ask || !interactive)
        {
            return Err(failure.clone());
        }
        let result = self.refresh(&mut slot, caller).await;
        slot.failed = result.as_ref().err().map(|failure| (failure.clone(), Instant::now(), interactive));
        result
    }

    async fn refresh(&self, slot: &mut Slot, caller: &Caller) -> Result<Rc<Link>, Failure> {
        let name = &caller.attach.destination.name;
        if let Some((settings, link)) = &mut slot.open {
            let mut is_same = settings.is_current();
            if !is_same {
                let now = Settings::resolve(name, None, caller).await?;
                is_same = now.says_the_same(settings);
                *settings = now;
            }
            if is_same && link.answers().await {
                return Ok(link.clone());
            }
            link.retire();
            slot.open = None;
        }
        // Hashing the helper takes a few milliseconds, which pass while the connection is made.
        let helpers = self.helpers.clone();
        tokio::task::spawn_local(async move { helpers.for_this_platform().await });
        let settings = Settings::resolve(name, None, caller).await?;
        let connect = async {
            let connection = Connection::open(&settings, &self.handshakes, caller).await?;
            let session = bootstrap::start_helper(&connection, &self.helpers, caller).await?;
            Ok::<_, Failure>(Link::start(connection, session, settings.patience()))
        };
        let link = askpass::during(caller, &self.directory, Box::pin(connect)).await?;
        slot.open = Some((settings, link.clone()));
        Ok(link)
    }
}

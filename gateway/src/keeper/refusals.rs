//! Logins that hosts have refused. An agent's every event would try again, until sshd or fail2ban banned the address.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use hookgate_protocol::{Code, Failure};

use crate::caller::Caller;
use crate::keeper_messages::Destination;
use crate::ssh::Settings;

/// With these, ten minutes see three tries, where fail2ban bans at five.
const FIRST_PAUSE: Duration = Duration::from_secs(60);
const GROWTH: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_secs(900);

struct Refusal {
    failure: Failure,
    settings: Settings,
    at: Instant,
    pause: Duration,
}

/// The last refusal of each destination.
#[derive(Default)]
pub(super) struct Refusals(RefCell<HashMap<Destination, Refusal>>);

impl Refusals {
    /// Fails if an agent asks during the pause, and the SSH configuration is as it was.
    pub(super) fn check(&self, settings: &Settings, caller: &Caller) -> Result<(), Failure> {
        let refusals = self.0.borrow();
        let refusal = refusals.get(&caller.attach.destination).filter(|_| caller.attach.is_agent);
        let Some(refusal) = refusal.filter(|refusal| refusal.settings.says_the_same(settings)) else { return Ok(()) };
        let Some(left) = refusal.pause.checked_sub(refusal.at.elapsed()) else { return Ok(()) };
        let message = format!(
            "{}. To keep this address from being banned, agents do not try again for {} s; `hookgate doctor {}` does at once",
            refusal.failure,
            left.as_secs() + 1,
            caller.host()
        );
        Err(Failure::new(refusal.failure.code, message))
    }

    /// Takes note of how a try has ended.
    pub(super) fn record(&self, failure: Option<&Failure>, settings: &Settings, caller: &Caller) {
        let (mut refusals, destination) = (self.0.borrow_mut(), &caller.attach.destination);
        match failure {
            // The person's terminal and the agent may name different SSH agents.
            None => refusals.retain(|refused, _| refused.name != destination.name),
            Some(failure) if matches!(failure.code, Code::Login | Code::HostKey) => {
                let growth = if caller.attach.is_agent { GROWTH } else { 1 };
                let pause =
                    refusals.get(destination).map_or(FIRST_PAUSE, |last| LONGEST_PAUSE.min(last.pause * growth));
                let refusal =
                    Refusal { failure: failure.clone(), settings: settings.clone(), at: Instant::now(), pause };
                refusals.insert(destination.clone(), refusal);
            }
            Some(_) => {}
        }
    }

    /// Forgets those that nobody has followed up, and tells whether any is left.
    pub(super) fn any_recent(&self) -> bool {
        let mut refusals = self.0.borrow_mut();
        refusals.retain(|_, refusal| refusal.at.elapsed() < refusal.pause + FIRST_PAUSE * GROWTH);
        !refusals.is_empty()
    }
}

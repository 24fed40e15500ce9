//! Logins that hosts have refused. An agent's every event would try again, until sshd or fail2ban banned the address.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use hookgate_helper::Stamp;
use hookgate_protocol::{Code, Failure};

use super::identities::keys_in_agent;
use super::settings::Settings;
use crate::caller::Caller;

/// With these, ten minutes see three tries, where fail2ban bans at five.
const FIRST_PAUSE: Duration = Duration::from_secs(60);
const GROWTH: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_secs(900);

/// A user, an address and a port. Many hosts may lie behind one jump host.
type Account = (String, String, u16);

#[derive(Clone)]
struct Refusal {
    failure: Failure,
    settings: Settings,
    credentials: Credentials,
    at: Instant,
    pause: Duration,
}

/// The state of the key files, the known_hosts files and the agent. Once it changes, a new try may succeed.
#[derive(Clone, PartialEq)]
struct Credentials {
    files: Vec<Option<Stamp>>,
    in_agent: Vec<String>,
}

impl Credentials {
    async fn of(settings: &Settings, caller: &Caller) -> Self {
        let keys = settings.all("identityfile").chain(settings.all("certificatefile"));
        let files = keys.map(|file| settings.path(file, caller)).chain(settings.paths("userknownhostsfile", caller));
        Self { files: files.map(|file| Stamp::of(&file)).collect(), in_agent: keys_in_agent(settings, caller).await }
    }
}

fn account(settings: &Settings) -> Account {
    (settings.user().into(), settings.hostname().into(), settings.port())
}

/// The last refusal of each account.
#[derive(Default)]
pub(crate) struct Refusals(RefCell<HashMap<Account, Refusal>>);

impl Refusals {
    /// Fails if an agent asks during the pause, and nothing that bears on the login has changed.
    pub(super) async fn check(&self, settings: &Settings, caller: &Caller) -> Result<(), Failure> {
        let refusal = self.0.borrow().get(&account(settings)).filter(|_| caller.attach.is_agent).cloned();
        let Some(refusal) = refusal.filter(|refusal| refusal.settings.says_the_same(settings)) else { return Ok(()) };
        let Some(left) = refusal.pause.checked_sub(refusal.at.elapsed()) else { return Ok(()) };
        if refusal.credentials != Credentials::of(settings, caller).await {
            return Ok(());
        }
        let message = format!(
            "{}. To keep this address from being banned, agents do not try again for {} s; `hookgate doctor {}` does at once",
            refusal.failure,
            left.as_secs() + 1,
            caller.host()
        );
        Err(Failure::new(refusal.failure.code, message))
    }

    /// Takes note of how a try has ended.
    pub(crate) async fn record(&self, result: Result<(), &Failure>, settings: &Settings, caller: &Caller) {
        let failure = match result {
            Ok(()) => return drop(self.0.borrow_mut().remove(&account(settings))),
            Err(failure) if matches!(failure.code, Code::Login | Code::HostKey) => failure.clone(),
            Err(_) => return,
        };
        let (credentials, at) = (Credentials::of(settings, caller).await, Instant::now());
        let grown = |last: &Refusal| if last.at.elapsed() < last.pause { last.pause } else { last.pause * GROWTH };
        let pause = self.0.borrow().get(&account(settings)).map_or(FIRST_PAUSE, grown).min(LONGEST_PAUSE);
        let refusal = Refusal { failure, settings: settings.clone(), credentials, at, pause };
        self.0.borrow_mut().insert(account(settings), refusal);
    }

    /// Forgets those that nobody has followed up, and tells whether any is left.
    pub(crate) fn any_recent(&self) -> bool {
        let mut refusals = self.0.borrow_mut();
        refusals.retain(|_, refusal| refusal.at.elapsed() < refusal.pause + FIRST_PAUSE * GROWTH);
        !refusals.is_empty()
    }
}

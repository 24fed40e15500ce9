//! The built-in client: from a name to a verified, logged-in connection, through any jump hosts.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use hookgate_protocol::{Code, Failure};
use russh::client::Handle;
use tokio::sync::Semaphore;

use super::dial::StreamGuard;
use super::fallback::{self, NoEntry};
use super::handler::Handler;
use super::handshake::{Handshake, shake_hands};
use super::host_key::{HostKeys, Trust};
use super::refusals::Refusals;
use super::settings::Settings;
use super::{algorithms, login, system};
use crate::caller::Caller;
use crate::place::HostName;

const MOST_JUMPS: usize = 16;
/// sshd starts to drop connections when ten are logging in.
const LOGINS_PER_SERVER: usize = 8;

/// Keeps logins from crowding a server, or from getting us banned there.
#[derive(Default)]
pub(crate) struct Logins {
    under_way: RefCell<HashMap<(String, u16), Rc<Semaphore>>>,
    pub(crate) refusals: Refusals,
}

impl Logins {
    fn permits_for(&self, hostname: &str, port: u16) -> Rc<Semaphore> {
        let mut servers = self.under_way.borrow_mut();
        servers.entry((hostname.into(), port)).or_insert_with(|| Semaphore::new(LOGINS_PER_SERVER).into()).clone()
    }
}

/// A logged-in connection, which keeps alive whatever carries it.
pub(super) struct Client {
    pub(super) handle: Handle<Handler>,
    pub(super) forwards_agent: bool,
    _guard: StreamGuard,
    _jump: Option<Box<Client>>,
}

impl Client {
    /// `depth` is 0 for the host that the caller asked for, and one more for each jump host before it.
    pub(super) async fn connect(
        settings: &Settings,
        logins: &Logins,
        caller: &Caller,
        depth: usize,
    ) -> Result<Self, NoEntry> {
        fallback::check_settings(settings, caller)?;
        let jump = match settings.get("proxyjump") {
            Some(jumps) => {
                let jumps = settings.expand_tokens(jumps, caller);
                Some(Box::new(Box::pin(Self::connect_jump(&jumps, logins, caller, depth + 1)).await?))
            }
            None => None,
        };
        let permits = logins.permits_for(settings.hostname(), settings.port());
        let _permit = permits.acquire().await;
        logins.refusals.check(settings, caller).await?;
        let result = Self::log_in(settings, jump, caller, depth).await;
        match &result {
            Ok(_) => logins.refusals.record(Ok(()), settings, caller).await,
            Err(NoEntry::Failed(failure)) => logins.refusals.record(Err(failure), settings, caller).await,
            Err(NoEntry::Lacks(_)) => {}
        }
        result
    }

    async fn log_in(
        settings: &Settings,
        jump: Option<Box<Self>>,
        caller: &Caller,
        depth: usize,
    ) -> Result<Self, NoEntry> {
        let (name, hostname, port) = (&settings.name, settings.hostname(), settings.port());
        caller.trace(format!("connecting to {name} at {hostname} port {port} as {}", settings.user())).await;
        let host_keys = HostKeys::read(settings, caller).await;
        let algorithms = algorithms::preferred(settings, &host_keys);
        let jump_handle = jump.as_ref().map(|jump| &jump.handle);
        let Handshake { mut handle, handler, guard } = shake_hands(settings, jump_handle, algorithms, caller).await?;
        let no_key = || Failure::new(Code::HostKey, format!("{name} presented no host key"));
        let presented = handler.host_key.get().ok_or_else(no_key)?;
        let trust = host_keys.verify(presented).await?;
        login::log_in(&mut handle, settings, trust, caller).await?;
        let agent = settings.forwarded_agent(caller).filter(|_| depth == 0 && trust == Trust::Full);
        let forwards_agent = agent.is_some_and(|socket| handler.agent_socket.set(socket).is_ok());
        Ok(Self { handle, forwards_agent, _guard: guard, _jump: jump })
    }

    /// Connects to the last of `jumps`, through the others.
    async fn connect_jump(jumps: &str, logins: &Logins, caller: &Caller, depth: usize) -> Result<Self, NoEntry> {
        if depth > MOST_JUMPS {
            let message = format!("ProxyJump {jumps} leads in a circle; correct the SSH configuration");
            return Err(Failure::new(Code::Unreachable, message).into());
        }
        let (earlier, last) = jumps.rsplit_once(',').map_or((None, jumps), |(earlier, last)| (Some(earlier), last));
        let settings = Settings::resolve(&HostName::parse(last.trim_start_matches("ssh://"))?, earlier, caller).await?;
        if system::has_open_master(&settings, caller).await {
            return Err(NoEntry::Lacks(format!("a way into the ControlMaster of {}", settings.name)));
        }
        Self::connect(&settings, logins, caller, depth).await
    }
}

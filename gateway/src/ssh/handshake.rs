//! Gets as far as an encrypted connection, trying again where that may help. Nothing is verified yet.

use std::sync::Arc;
use std::time::Duration;

use hookgate_protocol::text::one_line;
use hookgate_protocol::{Code, Failure};
use russh::client::{Config, Handle, connect_stream};
use russh::{Error, Preferred};

use super::dial::{self, Stream, StreamGuard};
use super::fallback::NoEntry;
use super::handler::Handler;
use super::settings::Settings;
use crate::caller::Caller;

/// The pauses before trying again a server that hung up before the handshake, as a busy one does.
const PAUSES_AFTER_HANG_UP: [u64; 4] = [30, 100, 300, 800];
/// Between the tries that ConnectionAttempts asks for, as in OpenSSH.
const PAUSE_AFTER_NO_CONNECTION: Duration = Duration::from_secs(1);
/// Enough to fill a long, fast link.
const WINDOW_SIZE: u32 = 16 << 20;

/// A connection whose key exchange is done.
pub(super) struct Handshake {
    pub(super) handle: Handle<Handler>,
    pub(super) handler: Handler,
    pub(super) guard: StreamGuard,
}

/// Why one try failed, which decides whether there is another.
enum TryError {
    HungUp(String),
    NoConnection(String),
    Final(String),
    Lacks(String),
}

/// Goes through `jump`, if there is one.
pub(super) async fn shake_hands(
    settings: &Settings,
    jump: Option<&Handle<Handler>>,
    algorithms: Preferred,
    caller: &Caller,
) -> Result<Handshake, NoEntry> {
    let config = Arc::new(Config {
        preferred: algorithms,
        window_size: WINDOW_SIZE,
        keepalive_interval: settings.number("serveraliveinterval").map(Duration::from_secs),
        // The keeper's own heartbeat decides when a link is lost.
        keepalive_max: 0,
        ..Config::default()
    });
    let attempts = settings.number("connectionattempts").unwrap_or(1);
    let mut pauses_after_hang_up = PAUSES_AFTER_HANG_UP.into_iter().map(Duration::from_millis);
    let mut pauses_after_no_connection = (1..attempts).map(|_| PAUSE_AFTER_NO_CONNECTION);
    loop {
        let (pause, cause) = match try_once(settings, jump, config.clone(), caller).await {
            Ok(handshake) => return Ok(handshake),
            Err(TryError::HungUp(cause)) => (pauses_after_hang_up.next(), cause),
            Err(TryError::NoConnection(cause)) => (pauses_after_no_connection.next(), cause),
            Err(TryError::Final(cause)) => (None, cause),
            Err(TryError::Lacks(lack)) => return Err(NoEntry::Lacks(lack)),
        };
        let Some(pause) = pause else {
            let (name, hostname, port) = (&settings.name, settings.hostname(), settings.port());
            let message = format!("cannot reach {name} ({hostname} port {port}): {cause}");
            return Err(Failure::new(Code::Unreachable, message).into());
        };
        tokio::time::sleep(pause).await;
    }
}

async fn try_once(
    settings: &Settings,
    jump: Option<&Handle<Handler>>,
    config: Arc<Config>,
    caller: &Caller,
) -> Result<Handshake, TryError> {
    let (stream, guard) = open_stream(settings, jump, caller).await?;
    let (handler, limit) = (Handler::default(), settings.connect_timeout());
    let error = match caller.within(limit, connect_stream(config, stream, handler.clone())).await {
        Some(Ok(handle)) => return Ok(Handshake { handle, handler, guard }),
        Some(Err(error)) => error,
        None => {
            let problem = format!("no SSH server answered within {} seconds", limit.as_secs());
            return Err(TryError::Final(guard.printed.explain(&problem)));
        }
    };
    Err(match error {
        Error::IO(_) | Error::Disconnect | Error::HUP if settings.get("proxycommand").is_some() => {
            // Lets the last of its stderr be collected.
            tokio::time::sleep(Duration::from_millis(20)).await;
            TryError::Final(guard.printed.explain("the ProxyCommand ended"))
        }
        Error::IO(_) | Error::Disconnect | Error::HUP => {
            TryError::HungUp("the server closed the connection before the login".into())
        }
        Error::NoCommonAlgo { kind, theirs, .. } => {
            let offered = one_line(&theirs.join(", "));
            TryError::Lacks(format!("each {kind:?} algorithm that the host offers ({offered})"))
        }
        Error::WrongServerSig | Error::Signature(_) => {
            TryError::Final("it could not prove that it holds its host key; someone may be intercepting".into())
        }
        error => TryError::Lacks(format!("something that the handshake needs ({error})")),
    })
}

async fn open_stream(
    settings: &Settings,
    jump: Option<&Handle<Handler>>,
    caller: &Caller,
) -> Result<(Box<dyn Stream>, StreamGuard), TryError> {
    let opened = match (jump, settings.get("proxycommand")) {
        (Some(jump), _) => return Ok((open_through(jump, settings, caller).await?, StreamGuard::default())),
        (None, Some(command)) => dial::proxy(command, settings, caller),
        (None, None) => dial::tcp(settings, caller).await,
    };
    opened.map_err(|error| {
        // This is how macOS keeps a program off the local network, and Apple's own are exempt.
        if cfg!(target_os = "macos") && error.kind() == std::io::ErrorKind::HostUnreachable {
            return TryError::Lacks("the permission for the local network".into());
        }
        let message = Failure::io("", error).message;
        let cause = message.trim_start_matches(": ");
        TryError::NoConnection(format!("{cause}; check the name, the network and that sshd runs"))
    })
}

async fn open_through(
    jump: &Handle<Handler>,
    settings: &Settings,
    caller: &Caller,
) -> Result<Box<dyn Stream>, TryError> {
    // The origin is the one that `ssh -W` states.
    let open = jump.channel_open_direct_tcpip(settings.hostname(), settings.port().into(), "127.0.0.1", 65535);
    match caller.within(settings.connect_timeout(), open).await.unwrap_or(Err(Error::ConnectionTimeout)) {
        Ok(channel) => Ok(Box::new(channel.into_stream())),
        Err(error) => Err(TryError::NoConnection(format!("the jump host cannot get there: {error}"))),
    }
}

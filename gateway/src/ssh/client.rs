//! The built-in client: from a name to a verified, logged-in connection, through any jump hosts.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hookgate_protocol::{Code, Failure};
use russh::Channel;
use russh::client::{self, ChannelOpenHandle, Handle, Msg};
use russh::keys::PublicKeyOrCertificate;
use tokio::sync::Semaphore;

use super::dial::{self, Line, Stream};
use super::host_key::{HostKeys, Trust};
use super::{Settings, algorithms, login, system_transport_hint};
use crate::HostName;
use crate::keeper::Caller;

const MOST_JUMPS: usize = 16;
/// sshd starts to drop connections when ten are logging in.
const HANDSHAKES_PER_SERVER: usize = 8;
/// The pauses before trying again a server that hung up before the handshake, as a busy one does.
const RETRIES: [u64; 4] = [30, 100, 300, 800];

/// Limits the logins that are under way at each server.
#[derive(Default)]
pub(crate) struct Handshakes(RefCell<HashMap<(String, u16), Rc<Semaphore>>>);

pub(super) struct Client {
    pub(super) handle: Handle<Events>,
    pub(super) forwards_agent: bool,
    _line: Line,
    _jump: Option<Box<Client>>,
}

#[derive(Clone, Default)]
pub(super) struct Events {
    presented: Arc<OnceLock<PublicKeyOrCertificate>>,
    /// Set once the host is trusted with it.
    agent: Arc<OnceLock<PathBuf>>,
}

impl client::Handler for Events {
    type Error = russh::Error;

    /// The key is judged after the exchange has proved it, and before anything else is sent.
    /// That leaves a person's answer outside the handshake's timeout.
    async fn check_server_key(&mut self, key: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        let first = self.presented.get_or_init(|| copy_of(key));
        Ok(first.public_key().key_data() == key.public_key().key_data())
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut client::Session,
    ) -> Result<(), Self::Error> {
        let Some(socket) = self.agent.get() else { return Ok(()) };
        if let Ok(mut agent) = tokio::net::UnixStream::connect(socket).await {
            reply.accept().await;
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut channel.into_stream(), &mut agent).await });
        }
        Ok(())
    }
}

fn copy_of(presented: &PublicKeyOrCertificate) -> PublicKeyOrCertificate {
    match presented {
        PublicKeyOrCertificate::Certificate(certificate) => PublicKeyOrCertificate::Certificate(certificate.clone()),
        PublicKeyOrCertificate::PublicKey { key, hash_alg } => {
            PublicKeyOrCertificate::PublicKey { key: key.clone(), hash_alg: *hash_alg }
        }
    }
}

enum Setback {
    /// The server hung up, and may well listen next time.
    Dropped(String),
    NoConnection(String),
    Final(String),
}

impl Client {
    pub(super) async fn connect(
        settings: &Settings,
        handshakes: &Handshakes,
        caller: &Caller,
        depth: usize,
    ) -> Result<Self, Failure> {
        let (name, hostname, port) = (&settings.name, settings.hostname(), settings.port());
        let jump = match settings.get("proxyjump") {
            Some(jumps) => {
                let jumps = settings.expand_tokens(jumps, caller);
                Some(Box::new(Box::pin(Self::connect_jump(&jumps, handshakes, caller, depth + 1)).await?))
            }
            None => None,
        };
        let server = handshakes
            .0
            .borrow_mut()
            .entry((hostname.into(), port))
            .or_insert_with(|| Semaphore::new(HANDSHAKES_PER_SERVER).into())
            .clone();
        let _turn = server.acquire().await;
        caller.trace(format!("connecting to {name} at {hostname} port {port} as {}", settings.user())).await;
        let host_keys = HostKeys::read(settings, caller).await;
        let config = Arc::new(client::Config {
            preferred: algorithms::preferred(settings, &host_keys),
            // Enough to fill a long, fast link.
            window_size: 16 << 20,
            keepalive_interval: settings.number("serveraliveinterval").map(Duration::from_secs),
            // The keeper's own heartbeat decides when a link is lost.
            keepalive_max: 0,
            ..client::Config::default()
        });
        let mut pauses_if_dropped = RETRIES.into_iter();
        let mut pauses_if_refused = (1..settings.number("connectionattempts").unwrap_or(1)).map(|_| 1000);
        let (mut handle, line, events) = loop {
            let (pause, cause) = match handshake(settings, jump.as_deref(), config.clone(), caller).await {
                Ok(connected) => break connected,
                Err(Setback::Dropped(cause)) => (pauses_if_dropped.next(), cause),
                Err(Setback::NoConnection(cause)) => (pauses_if_refused.next(), cause),
                Err(Setback::Final(cause)) => (None, cause),
            };
            let unreachable =
                || Failure::new(Code::Unreachable, format!("cannot reach {name} ({hostname} port {port}): {cause}"));
            tokio::time::sleep(Duration::from_millis(pause.ok_or_else(unreachable)?)).await;
        };
        let presented = events
            .presented
            .get()
            .ok_or_else(|| Failure::new(Code::HostKey, format!("{name} presented no host key")))?;
        let trust = host_keys.verify(presented).await?;
        login::log_in(&mut handle, settings, trust, caller).await?;
        let agent = settings.forwarded_agent(caller).filter(|_| depth == 0 && trust == Trust::Full);
        let forwards_agent = agent.is_some_and(|socket| events.agent.set(socket).is_ok());
        Ok(Self { handle, forwards_agent, _line: line, _jump: jump })
    }

    /// Connects to the last of `jumps`, through the others.
    async fn connect_jump(
        jumps: &str,
        handshakes: &Handshakes,
        caller: &Caller,
        depth: usize,
    ) -> Result<Self, Failure> {
        if depth > MOST_JUMPS {
            return Err(Failure::new(
                Code::Unreachable,
                format!("ProxyJump {jumps} leads in a circle; correct the SSH configuration"),
            ));
        }
        let (earlier, last) = jumps.rsplit_once(',').map_or((None, jumps), |(earlier, last)| (Some(earlier), last));
        let settings = Settings::resolve(&HostName::parse(last.trim_start_matches("ssh://"))?, earlier, caller).await?;
        Self::connect(&settings, handshakes, caller, depth).await
    }
}

async fn open_stream(
    settings: &Settings,
    jump: Option<&Client>,
    caller: &Caller,
) -> Result<(Box<dyn Stream>, Line), Setback> {
    if settings.is_on("proxyusefdpass") || settings.get("bindinterface").is_some() {
        return Err(Setback::Final(format!(
            "ProxyUseFdpass and BindInterface are not built in; {}",
            system_transport_hint(caller)
        )));
    }
    let opened = match (jump, settings.get("proxycommand")) {
        (Some(jump), _) => {
            let open =
                jump.handle.channel_open_direct_tcpip(settings.hostname(), settings.port().into(), "127.0.0.1", 65535);
            let channel =
                caller.within(settings.connect_timeout(), open).await.unwrap_or(Err(russh::Error::ConnectionTimeout));
            let channel =
                channel.map_err(|error| Setback::NoConnection(format!("the jump host cannot get there: {error}")))?;
            return Ok((Box::new(channel.into_stream()), Line::default()));
        }
        (None, Some(command)) => dial::proxy(command, settings, caller),
        (None, None) => dial::tcp(settings, caller).await,
    };
    opened.map_err(|error| {
        let cause = Failure::io("", error).message;
        Setback::NoConnection(format!(
            "{}; check the name, the network and that sshd runs",
            cause.trim_start_matches(": ")
        ))
    })
}

async fn handshake(
    settings: &Settings,
    jump: Option<&Client>,
    config: Arc<client::Config>,
    caller: &Caller,
) -> Result<(Handle<Events>, Line, Events), Setback> {
    let (stream, line) = open_stream(settings, jump, caller).await?;
    let (events, limit) = (Events::default(), settings.connect_timeout());
    let has_proxy = settings.get("proxycommand").is_some();
    Err(match caller.within(limit, client::connect_stream(config, stream, events.clone())).await {
        Some(Ok(handle)) => return Ok((handle, line, events)),
        None => {
            Setback::Final(line.complaints.after(&format!("no SSH server answered within {} seconds", limit.as_secs())))
        }
        Some(Err(russh::Error::IO(_) | russh::Error::Disconnect | russh::Error::HUP)) if has_proxy => {
            // Lets the last of its stderr be collected.
            tokio::time::sleep(Duration::from_millis(20)).await;
            Setback::Final(line.complaints.after("the ProxyCommand ended"))
        }
        Some(Err(russh::Error::IO(_) | russh::Error::Disconnect | russh::Error::HUP)) => {
            Setback::Dropped("the server closed the connection before the login".into())
        }
        Some(Err(russh::Error::NoCommonAlgo { kind, theirs, .. })) => {
            let offered = hookgate_protocol::text::one_line(&theirs.join(", "));
            Setback::Final(format!(
                "no {kind:?} algorithm in common (it offers {offered}); {}",
                system_transport_hint(caller)
            ))
        }
        Some(Err(error)) => {
            Setback::Final(format!("the handshake failed ({error}); {}", system_transport_hint(caller)))
        }
    })
}

//! Connects to a host as `ssh` would, and runs the start command there.
//!
//! `settings` come from `ssh -G`. The built-in `client` then does the `handshake`, checks the `host_key` and does the
//! `login`. The `system` transport leaves all three to the `ssh` program, and is the `fallback` for what the client lacks.

mod algorithms;
mod client;
mod dial;
mod expansion;
mod fallback;
mod handler;
mod handshake;
mod host_key;
mod identities;
mod known_hosts;
mod login;
mod refusals;
mod remote_command;
mod settings;
mod signer;
mod sources;
mod system;
mod wildcard;

use std::time::{Duration, Instant};

use hookgate_config::Transport;
use hookgate_protocol::{Code, Failure, START_COMMAND};
use russh::ChannelMsg;
use russh::client::Msg;
use tokio::process::Child;

use crate::caller::Caller;
use crate::channel::{Channel, OutputTail};
use crate::place::HostName;
use client::Client;
pub(crate) use client::Logins;
use fallback::NoEntry;
pub(crate) use settings::Settings;

const SESSION_LIMIT: Duration = Duration::from_secs(30);

/// Looks `name` up in the text of a known_hosts file, for the fuzzer.
#[cfg(fuzzing)]
pub fn read_known_hosts(text: &str, name: &str) {
    known_hosts::Known::default().add(text, "known_hosts".as_ref(), name);
}

/// A way to start sessions on a host, by either transport.
pub(crate) struct Connection {
    settings: Settings,
    /// `None` when the system's `ssh` is the transport.
    client: Option<Client>,
}

/// The start command, running on the host.
pub(crate) struct Session {
    pub(crate) channel: Channel,
    /// The last of what the host or `ssh` printed that was not meant for us.
    pub(crate) printed: OutputTail,
    /// The system's `ssh`, which ends when this is dropped.
    pub(crate) process: Option<Child>,
    /// How long the host took to open the session. The system's `ssh` does not tell.
    pub(crate) round_trip: Option<Duration>,
}

impl Connection {
    pub(crate) async fn open(settings: &Settings, logins: &Logins, caller: &Caller) -> Result<Self, Failure> {
        remote_command::check(settings)?;
        let by_system = Self { settings: settings.clone(), client: None };
        if system::has_open_master(settings, caller).await {
            caller.trace("using the system's ssh, since a ControlMaster is open".into()).await;
            return Ok(by_system);
        }
        if caller.attach.destination.transport == Transport::BuiltIn {
            match Client::connect(settings, logins, caller, 0).await {
                Ok(client) => return Ok(Self { client: Some(client), ..by_system }),
                Err(NoEntry::Failed(failure)) => return Err(failure),
                Err(NoEntry::Lacks(lack)) => {
                    caller.trace(format!("using the system's ssh, since the built-in client lacks {lack}")).await
                }
            }
        }
        logins.refusals.check(settings, caller).await?;
        Ok(by_system)
    }

    pub(crate) async fn session(&self, caller: &Caller) -> Result<Session, Failure> {
        let Some(client) = &self.client else { return system::session(&self.settings, caller) };
        let start = async {
            let asked = Instant::now();
            let channel = client.handle.channel_open_session().await?;
            let round_trip = Some(asked.elapsed());
            for (name, value) in self.settings.environment(&caller.attach.env) {
                channel.set_env(false, name, value).await?;
            }
            if client.forwards_agent {
                channel.agent_forward(false).await?;
            }
            channel.exec(true, START_COMMAND).await?;
            Ok((channel, round_trip))
        };
        let started = caller.within(SESSION_LIMIT, start).await.unwrap_or(Err(russh::Error::ConnectionTimeout));
        let (channel, round_trip) = started.map_err(|error| {
            let message = format!("{} let us log in but opened no session: {error}", self.settings.name);
            Failure::new(Code::Unreachable, message)
        })?;
        let printed = OutputTail::default();
        Ok(Session { channel: Channel::over_ssh(channel, printed.clone()), printed, process: None, round_trip })
    }

    pub(crate) async fn sftp_channel(&self) -> Option<russh::Channel<Msg>> {
        let mut channel = self.client.as_ref()?.handle.channel_open_session().await.ok()?;
        channel.request_subsystem(true, "sftp").await.ok()?;
        loop {
            match channel.wait().await? {
                ChannelMsg::Success => return Some(channel),
                ChannelMsg::Failure | ChannelMsg::Close => {
                    let _ = channel.close().await;
                    return None;
                }
                _ => {}
            }
        }
    }
}

impl Session {
    /// Why the system's `ssh` never got as far as the host's shell, if that is how it ended.
    pub(crate) async fn refusal(&mut self, name: &HostName) -> Option<Failure> {
        system::refusal(self.process.as_mut()?, &self.printed, name).await
    }
}

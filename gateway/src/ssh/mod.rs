//! Reaching a host as `ssh` would.

mod algorithms;
mod client;
mod complaints;
mod dial;
mod host_key;
mod identities;
mod known_hosts;
mod login;
mod settings;
mod signer;
mod system;

use std::time::Duration;

use hookgate_config::Transport;
use hookgate_protocol::{Code, Failure, START_COMMAND};
use russh::client::Msg;
use russh::{Channel, ChannelMsg};
use tokio::process::Child;

use crate::HostName;
use crate::keeper::{Caller, Frames, Sink, Source};
use client::Client;
pub(crate) use client::Handshakes;
pub(crate) use complaints::Complaints;
pub(crate) use settings::Settings;

#[cfg(fuzzing)]
pub fn read_known_hosts(text: &str, name: &str) {
    known_hosts::Known::default().add(text, "known_hosts".as_ref(), name);
}

/// What to do when the built-in client lacks something that the system's `ssh` has.
fn system_transport_hint(caller: &Caller) -> String {
    let name = &caller.attach.destination.name;
    format!("if plain `ssh` gets in, let it carry the connection with `hookgate host add {name} --transport system`")
}

pub(crate) struct Connection {
    settings: Settings,
    /// `None` when the system's `ssh` is the transport.
    client: Option<Client>,
}

/// The start command, running on the host.
pub(crate) struct Session {
    pub(crate) frames: Frames,
    pub(crate) sink: Sink,
    pub(crate) complaints: Complaints,
    /// The system's `ssh`, which ends when this is dropped.
    pub(crate) process: Option<Child>,
}

impl Connection {
    pub(crate) async fn open(settings: &Settings, handshakes: &Handshakes, caller: &Caller) -> Result<Self, Failure> {
        let client = match caller.attach.destination.transport {
            Transport::BuiltIn => Some(Client::connect(settings, handshakes, caller, 0).await?),
            Transport::System => None,
        };
        Ok(Self { settings: settings.clone(), client })
    }

    pub(crate) async fn session(&self, caller: &Caller) -> Result<Session, Failure> {
        let Some(client) = &self.client else { return system::session(&self.settings, caller) };
        let start = async {
            let channel = client.handle.channel_open_session().await?;
            for (name, value) in self.settings.environment(&caller.attach.env) {
                channel.set_env(false, name, value).await?;
            }
            if client.forwards_agent {
                channel.agent_forward(false).await?;
            }
            channel.exec(true, START_COMMAND).await?;
            Ok(channel)
        };
        let started =
            caller.within(Duration::from_secs(30), start).await.unwrap_or(Err(russh::Error::ConnectionTimeout));
        let refused = |error| format!("{} let us log in but opened no session: {error}", self.settings.name);
        let (reader, writer) = started.map_err(|error| Failure::new(Code::Unreachable, refused(error)))?.split();
        let complaints = Complaints::default();
        let frames = Frames::new(Source::Channel(reader, complaints.clone()));
        Ok(Session { frames, sink: Sink::Channel(writer), complaints, process: None })
    }

    pub(crate) async fn sftp_channel(&self) -> Option<Channel<Msg>> {
        let mut channel = self.client.as_ref()?.handle.channel_open_session().await.ok()?;
        channel.request_subsystem(true, "sftp").await.ok()?;
        loop {
            match channel.wait().await? {
                ChannelMsg::Success => return Some(channel),
                ChannelMsg::Failure | ChannelMsg::Close => return channel.close().await.ok().and(None),
                _ => {}
            }
        }
    }
}

impl Session {
    /// Why the system's `ssh` never got as far as the host's shell, if that is how it ended.
    pub(crate) async fn refusal(&mut self, name: &HostName) -> Option<Failure> {
        system::refusal(self.process.as_mut()?, &self.complaints, name).await
    }
}

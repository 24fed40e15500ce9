//! Answers what a server brings up of its own accord: its host key, and requests for the forwarded agent.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use russh::Channel;
use russh::client::{self, ChannelOpenHandle, Msg};
use russh::keys::PublicKeyOrCertificate;

/// russh's callbacks for one connection. Clones share their state, so the copy that we keep sees what russh's saw.
#[derive(Clone, Default)]
pub(super) struct Handler {
    pub(super) host_key: Arc<OnceLock<PublicKeyOrCertificate>>,
    /// Set once the host is trusted with the agent.
    pub(super) agent_socket: Arc<OnceLock<PathBuf>>,
}

impl client::Handler for Handler {
    type Error = russh::Error;

    /// The key is judged after the exchange has proved it, and before anything else is sent.
    /// That leaves a person's answer outside the handshake's timeout.
    async fn check_server_key(&mut self, key: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        let first = self.host_key.get_or_init(|| copy_of(key));
        Ok(first.public_key().key_data() == key.public_key().key_data())
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut client::Session,
    ) -> Result<(), Self::Error> {
        let Some(socket) = self.agent_socket.get() else { return Ok(()) };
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

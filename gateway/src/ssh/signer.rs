//! Signs a login once the server has said that it would accept the key. Only then is a passphrase asked for.

use std::path::Path;

use hookgate_protocol::text::show_path;
use russh::keys::agent::AgentIdentity;
use russh::keys::signature::Signer as _;
use russh::keys::ssh_encoding::Encode;
use russh::keys::ssh_key::private::KeypairData;
use russh::keys::{HashAlg, PrivateKey, decode_secret_key};
use tokio::sync::{mpsc, oneshot};

use super::identities::{Agent, KeySource};
use crate::caller::Caller;

/// The key could not be unlocked, or the agent refused.
pub(super) struct NoSignature;

impl From<russh::SendError> for NoSignature {
    fn from(_: russh::SendError) -> Self {
        Self
    }
}

/// The hash to use, the data to sign, and where to send the signed data.
type Request = (Option<HashAlg>, Vec<u8>, oneshot::Sender<Vec<u8>>);

/// russh wants a signer that can cross threads, which a caller cannot; so requests come back over a channel.
pub(super) struct Signer(mpsc::UnboundedSender<Request>);

impl russh::Signer for Signer {
    type Error = NoSignature;

    async fn auth_sign(
        &mut self,
        _: &AgentIdentity,
        hash: Option<HashAlg>,
        data: Vec<u8>,
    ) -> Result<Vec<u8>, NoSignature> {
        let (reply, signed) = oneshot::channel();
        self.0.send((hash, data, reply)).map_err(|_| NoSignature)?;
        signed.await.map_err(|_| NoSignature)
    }
}

/// Signs with the agent or with key files during one login.
pub(super) struct Keyring<'a> {
    pub(super) agent: Option<Agent>,
    pub(super) caller: &'a Caller,
    /// Zero when nobody may be asked.
    pub(super) prompts: u64,
    /// Why keys that the server might have taken were not used.
    pub(super) unusable: Vec<String>,
}

impl Keyring<'_> {
    /// Runs `attempt`, and signs for it with `source`.
    pub(super) async fn signing<T>(&mut self, source: &KeySource, attempt: impl AsyncFnOnce(&mut Signer) -> T) -> T {
        let (sender, mut requests) = mpsc::unbounded_channel::<Request>();
        let serve = async {
            while let Some((hash, data, reply)) = requests.recv().await {
                // Dropping `reply` tells the attempt that there is no signature.
                if let Some(signed) = self.sign(source, hash, data).await {
                    let _ = reply.send(signed);
                }
            }
        };
        let (result, ()) = tokio::join!(async move { attempt(&mut Signer(sender)).await }, serve);
        result
    }

    async fn sign(&mut self, source: &KeySource, hash: Option<HashAlg>, mut data: Vec<u8>) -> Option<Vec<u8>> {
        let key = match source {
            KeySource::Agent(identity) => {
                let signed = self.agent.as_mut()?.sign_request(identity, hash, data).await;
                if signed.is_err() {
                    self.unusable.push("the agent refused to sign".into());
                }
                return signed.ok();
            }
            KeySource::File(key) => PrivateKey::clone(key),
            KeySource::Locked(path) => self.unlock(path).await?,
        };
        let signature = match key.key_data() {
            KeypairData::Rsa(pair) => (pair, hash).try_sign(&data),
            _ => key.try_sign(&data),
        };
        signature.ok()?.encode_prefixed(&mut data).ok()?;
        Some(data)
    }

    pub(super) async fn unlock(&mut self, path: &Path) -> Option<PrivateKey> {
        let (text, shown) = (std::fs::read_to_string(path).ok()?, show_path(path));
        for _ in 0..self.prompts {
            let asked = self.caller.ask(format!("Enter passphrase for key '{shown}': "), false).await;
            let Some(passphrase) = asked.filter(|passphrase| !passphrase.is_empty()) else { break };
            let text = text.clone();
            // Deriving the key takes a quarter of a second, which other hosts' calls must not wait for.
            if let Ok(Ok(key)) = tokio::task::spawn_blocking(move || decode_secret_key(&text, Some(&passphrase))).await
            {
                return Some(key);
            }
        }
        self.unusable.push(format!("{shown} needs its passphrase; add it to ssh-agent, or connect once at a terminal"));
        None
    }
}

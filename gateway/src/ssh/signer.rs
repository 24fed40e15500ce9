//! Signs a login once the server has said that it would accept the key. Only then is a passphrase asked for.

use std::path::Path;

use hookgate_protocol::text::show_path;
use russh::keys::agent::{AgentIdentity, Constraint};
use russh::keys::signature::Signer as _;
use russh::keys::ssh_encoding::Encode;
use russh::keys::ssh_key::private::KeypairData;
use russh::keys::{HashAlg, PrivateKey, decode_secret_key};
use tokio::sync::{mpsc, oneshot};

use super::identities::{AGENT_LIMIT, Agent, KeySource, NEEDS_PASSPHRASE};
use super::settings::Settings;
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
    /// Set when the server would take a key that the system's `ssh` may be able to use.
    pub(super) lack: Option<&'static str>,
    /// The key from a file that signed last.
    pub(super) used: Option<PrivateKey>,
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
                    // An agent signs with a key from `ssh-add -h` only for a client that shows it the host.
                    self.lack = Some("what the agent wants before it signs");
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
        self.used = Some(key);
        Some(data)
    }

    /// Follows AddKeysToAgent, once the server has taken the key that was used last.
    pub(super) async fn add_to_agent(&mut self, settings: &Settings) {
        let wish = settings.get("addkeystoagent").filter(|_| settings.is_on("addkeystoagent"));
        let (Some(wish), Some(key), Some(agent)) = (wish, self.used.take(), &mut self.agent) else { return };
        if wish.starts_with("ask") {
            let question = format!("Add the key {} to the agent? [y/N] ", key.fingerprint(HashAlg::Sha256));
            if !self.caller.ask(question, true).await.is_some_and(|answer| answer.starts_with(['y', 'Y'])) {
                return;
            }
        }
        let constraint = |word: &str| match word {
            "confirm" => Some(Constraint::Confirm),
            _ => word.parse().ok().map(|seconds| Constraint::KeyLifetime { seconds }),
        };
        let constraints = Vec::from_iter(wish.split(' ').filter_map(constraint));
        if !matches!(self.caller.within(AGENT_LIMIT, agent.add_identity(&key, &constraints)).await, Some(Ok(()))) {
            self.caller.trace("the agent did not take the key".into()).await;
        }
    }

    async fn unlock(&mut self, path: &Path) -> Option<PrivateKey> {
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
        self.unusable.push(format!("{shown}: {NEEDS_PASSPHRASE}"));
        None
    }
}

//! The keys and certificates to offer, in OpenSSH's order.

use std::path::{Path, PathBuf};
use std::time::Duration;

use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Certificate, Error, PrivateKey, PublicKey, decode_secret_key, load_openssh_certificate};
use tokio::net::UnixStream;

use super::Settings;
use crate::keeper::Caller;

pub(super) type Agent = AgentClient<UnixStream>;

/// What can sign for an identity.
#[derive(Clone)]
pub(super) enum Holder {
    Agent(Box<AgentIdentity>),
    File(Box<PrivateKey>),
    /// A file that needs its passphrase.
    Locked(PathBuf),
}

#[derive(Clone)]
pub(super) struct Identity {
    /// Unknown for a locked file in an old format with no `.pub` beside it.
    pub(super) key: Option<KeyData>,
    pub(super) certificate: Option<Certificate>,
    pub(super) holder: Holder,
}

#[derive(Default)]
pub(super) struct Identities {
    pub(super) offers: Vec<Identity>,
    pub(super) agent: Option<Agent>,
    /// Files that exist and cannot be used, with the reason.
    pub(super) unusable: Vec<String>,
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn public_key_in(path: &Path) -> Option<KeyData> {
    Some(PublicKey::from_openssh(std::fs::read_to_string(path).ok()?.trim()).ok()?.key_data().clone())
}

/// An IdentityFile may be only a public key, which picks one of the agent's.
fn read_file(path: &Path) -> (Option<KeyData>, Result<Holder, Option<&'static str>>) {
    let public = || public_key_in(path).or_else(|| public_key_in(&beside(path, ".pub")));
    let Ok(text) = std::fs::read_to_string(path) else {
        return (public(), Err(path.exists().then_some("it is unreadable")));
    };
    let embedded = PrivateKey::from_openssh(&text).ok().map(|key| key.public_key().key_data().clone());
    if embedded.as_ref().is_some_and(|key| key.algorithm().as_str().starts_with("sk-")) {
        return (embedded, Err(Some("it needs a hardware token")));
    }
    match decode_secret_key(&text, None) {
        Ok(key) => (Some(key.public_key().key_data().clone()), Ok(Holder::File(key.into()))),
        Err(Error::KeyIsEncrypted) => (embedded.or_else(public), Ok(Holder::Locked(path.into()))),
        Err(_) if text.contains("ENCRYPTED") => (public(), Ok(Holder::Locked(path.into()))),
        Err(_) => (public(), Err(text.contains("PRIVATE KEY").then_some("its format is not supported"))),
    }
}

async fn ask_agent(socket: Option<PathBuf>) -> Option<(Agent, Vec<AgentIdentity>)> {
    let list = async {
        let mut agent = AgentClient::connect_uds(socket?).await.ok()?;
        let identities = agent.request_identities().await.ok()?;
        Some((agent, identities))
    };
    tokio::time::timeout(Duration::from_secs(10), list).await.ok()?
}

impl Identity {
    /// By PubkeyAcceptedAlgorithms, where RSA keys go by the names of their signatures.
    fn is_accepted(&self, settings: &Settings) -> bool {
        let Some(key) = self.key.as_ref().filter(|_| settings.get("pubkeyacceptedalgorithms").is_some()) else {
            return true;
        };
        let algorithm = key.algorithm();
        let stem = if key.is_rsa() { "rsa" } else { algorithm.as_str().trim_end_matches("@openssh.com") };
        let fits = |name: &str| name.contains(stem) && name.contains("-cert-") == self.certificate.is_some();
        settings.list("pubkeyacceptedalgorithms").any(fits)
    }
}

impl Identities {
    pub(super) async fn gather(settings: &Settings, caller: &Caller) -> Self {
        let (agent, listed) = ask_agent(settings.agent_socket(caller)).await.unzip();
        let mut in_agent: Vec<Identity> = Vec::new();
        for identity in listed.unwrap_or_default() {
            let certificate = if let AgentIdentity::Certificate { certificate, .. } = &identity {
                Some(certificate.clone())
            } else {
                None
            };
            in_agent.push(Identity {
                key: Some(identity.public_key().key_data().clone()),
                certificate,
                holder: Holder::Agent(identity.into()),
            });
        }
        let files: Vec<PathBuf> = settings
            .all("identityfile")
            .filter(|file| *file != "none")
            .map(|file| settings.path(file, caller))
            .collect();
        let (mut configured, mut in_files, mut unusable) = (Vec::new(), Vec::new(), Vec::new());
        for file in &files {
            let (key, holder) = read_file(file);
            configured.extend(key.clone());
            match holder {
                _ if in_agent.iter().any(|held| held.key == key && held.certificate.is_none()) => {}
                Ok(holder) => in_files.push(Identity { key, certificate: None, holder }),
                Err(why) => unusable.extend(why.map(|why| format!("{}: {why}", file.display()))),
            }
        }
        let named = settings.all("certificatefile").map(|file| settings.path(file, caller));
        let certificate_files = named.chain(files.iter().flat_map(|file| [beside(file, "-cert.pub"), file.clone()]));
        let certified =
            certificate_files.filter_map(|file| load_openssh_certificate(file).ok()).filter_map(|certificate| {
                let holds = |identity: &&Identity| identity.key.as_ref() == Some(certificate.public_key());
                let holder = in_agent.iter().chain(&in_files).find(holds)?.clone();
                Some(Identity { certificate: Some(certificate), ..holder })
            });
        let certified: Vec<Identity> = certified.collect();
        in_agent.retain(|held| {
            held.certificate.is_none() || !certified.iter().any(|other| other.certificate == held.certificate)
        });
        let (wanted, mut others): (Vec<_>, Vec<_>) =
            in_agent.into_iter().partition(|held| held.key.as_ref().is_some_and(|key| configured.contains(key)));
        if settings.is_on("identitiesonly") {
            others.clear();
        }
        let mut offers = [certified, wanted, others, in_files].concat();
        offers.retain(|identity| identity.is_accepted(settings));
        Self { offers, agent, unusable }
    }
}

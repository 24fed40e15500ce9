//! The keys and certificates to offer, in OpenSSH's order.

use std::path::{Path, PathBuf};
use std::time::Duration;

use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Certificate, Error, PrivateKey, PublicKey, decode_secret_key, load_openssh_certificate};
use tokio::net::UnixStream;

use super::settings::Settings;
use crate::caller::Caller;

/// A connection to the user's ssh-agent.
pub(super) type Agent = AgentClient<UnixStream>;

/// What can sign for an identity.
#[derive(Clone)]
pub(super) enum KeySource {
    Agent(Box<AgentIdentity>),
    File(Box<PrivateKey>),
    /// A file that needs its passphrase.
    Locked(PathBuf),
}

/// A key or a certificate to offer.
#[derive(Clone)]
pub(super) struct Identity {
    /// Unknown for a locked file in an old format with no `.pub` beside it.
    pub(super) key: Option<KeyData>,
    pub(super) certificate: Option<Certificate>,
    pub(super) source: KeySource,
}

/// Everything that a login by public key can draw on.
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

/// What an IdentityFile holds of a private key.
enum PrivatePart {
    Usable(KeySource),
    /// With the reason.
    Unusable(&'static str),
    /// The file is missing, or is only a public key, which picks one of the agent's.
    Absent,
}

fn read_file(path: &Path) -> (Option<KeyData>, PrivatePart) {
    let public = || public_key_in(path).or_else(|| public_key_in(&beside(path, ".pub")));
    let text = match std::fs::read_to_string(path) {
        Ok(text) => text,
        Err(_) if path.exists() => return (public(), PrivatePart::Unusable("it is unreadable")),
        Err(_) => return (public(), PrivatePart::Absent),
    };
    let embedded = PrivateKey::from_openssh(&text).ok().map(|key| key.public_key().key_data().clone());
    if embedded.as_ref().is_some_and(|key| key.algorithm().as_str().starts_with("sk-")) {
        return (embedded, PrivatePart::Unusable("it needs a hardware token"));
    }
    let locked = PrivatePart::Usable(KeySource::Locked(path.into()));
    match decode_secret_key(&text, None) {
        Ok(key) => (Some(key.public_key().key_data().clone()), PrivatePart::Usable(KeySource::File(key.into()))),
        Err(Error::KeyIsEncrypted) => (embedded.or_else(public), locked),
        Err(_) if text.contains("ENCRYPTED") => (public(), locked),
        Err(_) if text.contains("PRIVATE KEY") => (public(), PrivatePart::Unusable("its format is not supported")),
        Err(_) => (public(), PrivatePart::Absent),
    }
}

/// Those that CertificateFile names, then those beside an IdentityFile or given as one.
fn read_certificates(identity_files: &[PathBuf], settings: &Settings, caller: &Caller) -> Vec<Certificate> {
    let named = settings.all("certificatefile").map(|file| settings.path(file, caller));
    let implied = identity_files.iter().flat_map(|file| [beside(file, "-cert.pub"), file.clone()]);
    named.chain(implied).filter_map(|file| load_openssh_certificate(file).ok()).collect()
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
    fn in_agent(identity: AgentIdentity) -> Self {
        let certificate = match &identity {
            AgentIdentity::Certificate { certificate, .. } => Some(certificate.clone()),
            AgentIdentity::PublicKey { .. } => None,
        };
        let key = Some(identity.public_key().key_data().clone());
        Self { key, certificate, source: KeySource::Agent(identity.into()) }
    }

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
        let mut in_agent: Vec<Identity> = listed.into_iter().flatten().map(Identity::in_agent).collect();
        let files = settings.all("identityfile").filter(|file| *file != "none");
        let files: Vec<PathBuf> = files.map(|file| settings.path(file, caller)).collect();
        let (mut configured, mut in_files, mut unusable) = (Vec::new(), Vec::new(), Vec::new());
        for file in &files {
            let (key, private) = read_file(file);
            configured.extend(key.clone());
            if in_agent.iter().any(|held| held.key == key && held.certificate.is_none()) {
                continue;
            }
            match private {
                PrivatePart::Usable(source) => in_files.push(Identity { key, certificate: None, source }),
                PrivatePart::Unusable(why) => unusable.push(format!("{}: {why}", file.display())),
                PrivatePart::Absent => {}
            }
        }
        let with_its_key = |certificate: Certificate| {
            let mut keys = in_agent.iter().chain(&in_files);
            let identity = keys.find(|identity| identity.key.as_ref() == Some(certificate.public_key()))?;
            Some(Identity { certificate: Some(certificate), ..identity.clone() })
        };
        let certificates = read_certificates(&files, settings, caller);
        let certified: Vec<Identity> = certificates.into_iter().filter_map(with_its_key).collect();
        in_agent.retain(|held| !certified.iter().any(|other| other.certificate == held.certificate));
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

//! The keys and certificates to offer, in OpenSSH's order.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Certificate, PrivateKey, PublicKey, decode_secret_key, load_openssh_certificate};
use tokio::net::UnixStream;

use super::settings::Settings;
use crate::caller::Caller;

/// For what an agent can answer without a person.
pub(super) const AGENT_LIMIT: Duration = Duration::from_secs(10);
pub(super) const NEEDS_PASSPHRASE: &str = "it needs its passphrase; add it to ssh-agent, or connect once at a terminal";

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
    pub(super) key: KeyData,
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
    /// A kind of key that is configured, and that only the system's `ssh` can use.
    pub(super) lack: Option<&'static str>,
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
    Usable(KeyData, KeySource),
    /// With the kind of key that it is.
    OnlyForSsh(&'static str),
    /// With the reason.
    Unusable(&'static str),
    /// The file is missing, or is only a public key, which picks one of the agent's.
    Absent,
}

/// `ssh` ignores a key of the user's own that others could read.
fn is_exposed(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.uid() == rustix::process::getuid().as_raw() && found.mode() & 0o077 != 0)
}

fn read_file(path: &Path, settings: &Settings, can_ask: bool) -> (Option<KeyData>, PrivatePart) {
    let public = || public_key_in(path).or_else(|| public_key_in(&beside(path, ".pub")));
    let text = match std::fs::read_to_string(path) {
        Ok(text) => text,
        Err(_) if path.exists() => return (public(), PrivatePart::Unusable("it is unreadable")),
        Err(_) => return (public(), PrivatePart::Absent),
    };
    let embedded = PrivateKey::from_openssh(&text).ok().map(|key| key.public_key().key_data().clone());
    let known = embedded.clone().or_else(public);
    // Apple's ssh finds passphrases in the keychain.
    let has_keychain = || cfg!(target_os = "macos") && settings.sources.mention("usekeychain");
    let private = match (decode_secret_key(&text, None), embedded) {
        (Err(_), _) if !text.contains("PRIVATE KEY") => PrivatePart::Absent,
        _ if is_exposed(path) => {
            PrivatePart::Unusable("others can read it, so ssh ignores it too; run `chmod 600` on it")
        }
        (_, Some(key)) if key.algorithm().as_str().starts_with("sk-") => PrivatePart::OnlyForSsh("hardware keys"),
        (Ok(key), _) => {
            let public = key.public_key().key_data().clone();
            return (Some(public.clone()), PrivatePart::Usable(public, KeySource::File(key.into())));
        }
        _ if has_keychain() => PrivatePart::OnlyForSsh("the keychain"),
        (Err(_), Some(key)) => PrivatePart::Usable(key, KeySource::Locked(path.into())),
        _ if text.contains("ENCRYPTED") && !can_ask => PrivatePart::Unusable(NEEDS_PASSPHRASE),
        _ => PrivatePart::OnlyForSsh("the format of a key file"),
    };
    (known, private)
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
    tokio::time::timeout(AGENT_LIMIT, list).await.ok()?
}

/// Something that changes whenever a key or a certificate is added to the agent.
pub(super) async fn keys_in_agent(settings: &Settings, caller: &Caller) -> Vec<String> {
    let listed = ask_agent(settings.agent_socket(caller)).await.map(|(_, listed)| listed);
    listed.iter().flatten().map(|identity| format!("{identity:?}")).collect()
}

impl Identity {
    fn in_agent(identity: AgentIdentity) -> Self {
        let certificate = match &identity {
            AgentIdentity::Certificate { certificate, .. } => Some(certificate.clone()),
            AgentIdentity::PublicKey { .. } => None,
        };
        let key = identity.public_key().key_data().clone();
        Self { key, certificate, source: KeySource::Agent(identity.into()) }
    }

    /// By PubkeyAcceptedAlgorithms, where RSA keys go by the names of their signatures.
    fn is_accepted(&self, settings: &Settings) -> bool {
        if settings.get("pubkeyacceptedalgorithms").is_none() {
            return true;
        }
        let algorithm = self.key.algorithm();
        let stem = if self.key.is_rsa() { "rsa" } else { algorithm.as_str().trim_end_matches("@openssh.com") };
        let fits = |name: &str| name.contains(stem) && name.contains("-cert-") == self.certificate.is_some();
        settings.list("pubkeyacceptedalgorithms").any(fits)
    }
}

impl Identities {
    pub(super) async fn gather(settings: &Settings, can_ask: bool, caller: &Caller) -> Self {
        let (agent, listed) = ask_agent(settings.agent_socket(caller)).await.unzip();
        let mut in_agent: Vec<Identity> = listed.into_iter().flatten().map(Identity::in_agent).collect();
        let files = settings.all("identityfile").filter(|file| *file != "none");
        let files: Vec<PathBuf> = files.map(|file| settings.path(file, caller)).collect();
        let (mut configured, mut in_files, mut unusable) = (Vec::new(), Vec::new(), Vec::new());
        let mut lack = settings.get("pkcs11provider").map(|_| "PKCS#11 tokens");
        for file in &files {
            let (key, private) = read_file(file, settings, can_ask);
            configured.extend(key.clone());
            if in_agent.iter().any(|held| Some(&held.key) == key.as_ref() && held.certificate.is_none()) {
                continue;
            }
            match private {
                PrivatePart::Usable(key, _) if settings.is_too_short(&key) => {
                    unusable.push(format!("{}: it is shorter than RequiredRSASize", file.display()))
                }
                PrivatePart::Usable(key, source) => in_files.push(Identity { key, certificate: None, source }),
                PrivatePart::OnlyForSsh(kind) => lack = Some(kind),
                PrivatePart::Unusable(why) => unusable.push(format!("{}: {why}", file.display())),
                PrivatePart::Absent => {}
            }
        }
        let with_its_key = |certificate: Certificate| {
            let mut keys = in_agent.iter().chain(&in_files);
            let identity = keys.find(|identity| identity.key == *certificate.public_key())?;
            Some(Identity { certificate: Some(certificate), ..identity.clone() })
        };
        let certificates = read_certificates(&files, settings, caller);
        let certified: Vec<Identity> = certificates.into_iter().filter_map(with_its_key).collect();
        in_agent.retain(|held| !certified.iter().any(|other| other.certificate == held.certificate));
        let (wanted, mut others): (Vec<_>, Vec<_>) =
            in_agent.into_iter().partition(|held| configured.contains(&held.key));
        if settings.is_on("identitiesonly") {
            others.clear();
        }
        let mut offers = [certified, wanted, others, in_files].concat();
        offers.retain(|identity| identity.is_accepted(settings) && !settings.is_too_short(&identity.key));
        Self { offers, agent, unusable, lack }
    }
}

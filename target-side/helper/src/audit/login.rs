//! Which key or certificate the client logged in with, as sshd tells it under `ExposeAuthInfo yes`.

use ssh_key::{Certificate, HashAlg, PublicKey};

/// The variable that names sshd's file.
pub(crate) const AUTH_INFO: &str = "SSH_USER_AUTH";

/// Who logged in.
#[derive(Default, serde::Serialize)]
pub(super) struct Login {
    /// The fingerprint, as `ssh-keygen -l` prints it.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    /// A certificate's key id.
    #[serde(skip_serializing_if = "Option::is_none")]
    identity: Option<String>,
}

impl Login {
    pub(super) fn of_session() -> Self {
        let text = std::env::var_os(AUTH_INFO).and_then(|file| std::fs::read_to_string(file).ok()).unwrap_or_default();
        let line = text.lines().find_map(|line| line.strip_prefix("publickey ")).unwrap_or_default();
        let certificate = Certificate::from_openssh(line).ok();
        let plain = PublicKey::from_openssh(line).ok();
        let key = certificate.as_ref().map(Certificate::public_key).or(plain.as_ref().map(PublicKey::key_data));
        Self {
            key: key.map(|key| key.fingerprint(HashAlg::Sha256).to_string()),
            identity: certificate.as_ref().map(|certificate| certificate.key_id().into()),
        }
    }
}

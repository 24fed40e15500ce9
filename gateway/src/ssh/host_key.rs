//! Whether to trust the key that a host presents, decided as OpenSSH decides it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use hookgate_config::disk::make_private_directory;
use hookgate_protocol::digest::random_token;
use hookgate_protocol::text::{shell_quote, show_path};
use hookgate_protocol::{Code, Failure};
use russh::keys::ssh_key::certificate::CertType;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Certificate, HashAlg, PublicKey, PublicKeyOrCertificate};

use super::known_hosts::{Entry, Known, Marker, line_for};
use super::settings::Settings;
use super::wildcard::wildcard_match;
use crate::caller::Caller;

/// How far a host that passed the check is trusted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trust {
    Full,
    /// The key is wrong, but `StrictHostKeyChecking no` lets it pass. Such a host gets no password and no agent.
    Tolerated,
}

/// What the known_hosts files record about one host.
pub(super) struct HostKeys<'a> {
    settings: &'a Settings,
    caller: &'a Caller,
    /// As certificates name the host.
    bare_name: String,
    /// As known_hosts names it.
    name: String,
    user_files: Vec<PathBuf>,
    pub(super) known: Known,
    /// OpenSSH also accepts a key that is recorded without the port.
    pub(super) known_without_port: Known,
}

fn file_and_line(entry: &Entry) -> String {
    format!("{}:{}", show_path(&entry.file), entry.line)
}

impl<'a> HostKeys<'a> {
    pub(super) async fn read(settings: &'a Settings, caller: &'a Caller) -> Self {
        let alias = settings.get("hostkeyalias");
        let bare_name = alias.unwrap_or(settings.hostname()).to_ascii_lowercase();
        let has_port = alias.is_none() && settings.port() != 22;
        let name = if has_port { format!("[{bare_name}]:{}", settings.port()) } else { bare_name.clone() };
        let user_files = settings.paths("userknownhostsfile", caller);
        let (mut known, mut known_without_port) = (Known::default(), Known::default());
        for file in user_files.iter().chain(&settings.paths("globalknownhostsfile", caller)) {
            match fs::read(file) {
                Ok(bytes) => {
                    let text = String::from_utf8_lossy(&bytes);
                    known.add(&text, file, &name);
                    if has_port {
                        known_without_port.add(&text, file, &bare_name);
                    }
                }
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => {
                    caller.warn(Failure::io(format_args!("cannot read {}", show_path(file)), error).message).await
                }
            }
        }
        Self { settings, caller, bare_name, name, user_files, known, known_without_port }
    }

    fn certifies(&self, known: &Known, certificate: &Certificate) -> bool {
        let (authority, principals) = (certificate.signature_key(), certificate.valid_principals());
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let signed_with = certificate.signature().algorithm();
        let is_allowed_algorithm = self.settings.list("casignaturealgorithms").any(|name| name == signed_with.as_str());
        let names_host = principals.is_empty() || principals.iter().any(|name| wildcard_match(name, &self.bare_name));
        known.find(Marker::Authority, authority).is_some()
            && is_allowed_algorithm
            && certificate.validate_at(now, [&authority.fingerprint(HashAlg::Sha256)]).is_ok()
            && certificate.cert_type() == CertType::Host
            && certificate.critical_options().is_empty()
            && names_host
    }

    pub(super) async fn verify(&self, presented: &PublicKeyOrCertificate) -> Result<Trust, Failure> {
        let (key, certificate) = match presented {
            PublicKeyOrCertificate::PublicKey { key, .. } => (key.key_data(), None),
            PublicKeyOrCertificate::Certificate(certificate) => (certificate.public_key(), Some(certificate)),
        };
        let (host, strictness) = (&self.settings.name, self.settings.get("stricthostkeychecking").unwrap_or("ask"));
        if self.settings.is_too_short(key) {
            let message = format!("the RSA host key of {host} is shorter than RequiredRSASize; ask its operator");
            return Err(Failure::new(Code::HostKey, message));
        }
        let is_loopback =
            self.bare_name == "localhost" || self.bare_name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback());
        if is_loopback && self.settings.is_on("nohostauthenticationforlocalhost") {
            return Ok(Trust::Full);
        }
        let keys = [Some(key), certificate.map(Certificate::signature_key)];
        self.check_revocation_list(keys).await?;
        let revocation =
            |known: &Known| keys.iter().flatten().find_map(|key| known.find(Marker::Revoked, key)).cloned();
        let vouches = |known: &Known| {
            let is_certified = certificate.is_some_and(|certificate| self.certifies(known, certificate));
            revocation(known).is_none() && (is_certified || known.find(Marker::Plain, key).is_some())
        };
        let shown = format!("{} {}", key.algorithm(), key.fingerprint(HashAlg::Sha256));
        if vouches(&self.known) {
            return Ok(Trust::Full);
        }
        let problem = match (revocation(&self.known), self.known.with(Marker::Plain).last()) {
            (Some(entry), _) => {
                format!("the host key of {host} ({shown}) is revoked at {}; ask its operator", file_and_line(&entry))
            }
            (None, Some(entry)) => format!(
                "the host key of {host} has changed: it is now {shown}, unlike the one at {}. Someone may be intercepting \
                 the connection. If the change is expected, run `ssh-keygen -f {} -R {}`",
                file_and_line(entry),
                shell_quote(&show_path(&entry.file)),
                shell_quote(&self.name)
            ),
            (None, None) if vouches(&self.known_without_port) => return Ok(Trust::Full),
            (None, None) => return self.accept_unknown(key, &shown, strictness).await.map(|()| Trust::Full),
        };
        if !matches!(strictness, "false" | "no" | "off") {
            return Err(Failure::new(Code::HostKey, problem));
        }
        self.caller.warn(format!("{problem}. Going on, because StrictHostKeyChecking is off")).await;
        Ok(Trust::Tolerated)
    }

    async fn check_revocation_list(&self, keys: [Option<&KeyData>; 2]) -> Result<(), Failure> {
        let Some(list) = self.settings.get("revokedhostkeys") else { return Ok(()) };
        let path = self.settings.path(list, self.caller);
        let (host, shown) = (&self.settings.name, show_path(&path));
        let problem = match fs::read_to_string(&path).ok() {
            Some(text) => {
                let mut listed = text.lines().filter_map(|line| PublicKey::from_openssh(line.trim()).ok());
                if !listed.any(|revoked| keys.contains(&Some(revoked.key_data()))) {
                    return Ok(());
                }
                format!("the host key of {host} is revoked in {shown}; ask its operator")
            }
            None => format!("RevokedHostKeys {shown} is not a readable list of keys; correct the SSH configuration"),
        };
        Err(Failure::new(Code::HostKey, problem))
    }

    /// A host that no file knows.
    async fn accept_unknown(&self, key: &KeyData, shown: &str, strictness: &str) -> Result<(), Failure> {
        let (host, name) = (&self.settings.name, &self.name);
        let is_accepted = match strictness {
            "ask" if !self.settings.is_on("batchmode") => {
                let question =
                    format!("{host} ({name}) is not a known host. Its key is {shown}.\nTrust it and connect? [y/N] ");
                let answer = self.caller.ask(question, true).await.unwrap_or_default();
                let is_fingerprint = shown.split(' ').nth(1) == Some(answer.trim());
                is_fingerprint || matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
            }
            other => matches!(other, "accept-new" | "false" | "no" | "off"),
        };
        if !is_accepted {
            let fix = match strictness {
                "ask" => format!("check it, and accept it by running `hookgate doctor {host}` or ssh at a terminal"),
                _ => "StrictHostKeyChecking is on, so check it and add it to known_hosts".into(),
            };
            return Err(Failure::new(
                Code::HostKey,
                format!("the host key of {host} is unknown ({name}, {shown}); {fix}"),
            ));
        }
        if let Some(file) = self.user_files.first()
            && let Err(error) = self.record(file, key)
        {
            let failure = Failure::io(format_args!("cannot add {name} to {}", show_path(file)), error);
            self.caller.warn(failure.message).await;
        }
        Ok(())
    }

    fn record(&self, file: &Path, key: &KeyData) -> io::Result<()> {
        let token = random_token()?;
        let salt = token.as_bytes().get(..20).filter(|_| self.settings.is_on("hashknownhosts"));
        let mut line = line_for(&self.name, key, salt).ok_or(ErrorKind::InvalidData)?;
        if fs::read(file).is_ok_and(|text| text.last().is_some_and(|&last| last != b'\n')) {
            line.insert(0, '\n');
        }
        make_private_directory(file.parent().unwrap_or(file))?;
        File::options().create(true).append(true).open(file)?.write_all(line.as_bytes())
    }
}

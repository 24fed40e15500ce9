//! known_hosts files, read as OpenSSH reads them. russh's reader accepts revoked keys and ignores negation.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{PublicKey, parse_public_key_base64};
use sha1::Sha1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Marker {
    Plain,
    Authority,
    Revoked,
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) marker: Marker,
    pub(super) key: KeyData,
    pub(super) file: PathBuf,
    pub(super) line: usize,
}

/// The entries for one name.
#[derive(Default)]
pub(super) struct Known(pub(super) Vec<Entry>);

/// `*` and `?`, and nothing else, are special.
pub(super) fn wildcard_match(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
    let (mut in_pattern, mut in_text, mut last_star) = (0, 0, None);
    while let Some(byte) = text.get(in_text) {
        match (pattern.get(in_pattern), &mut last_star) {
            (Some(b'*'), _) => {
                in_pattern += 1;
                last_star = Some((in_pattern, in_text));
            }
            (Some(wanted), _) if wanted == byte || *wanted == b'?' => {
                (in_pattern, in_text) = (in_pattern + 1, in_text + 1)
            }
            (_, Some((after_star, swallowed_to))) => {
                *swallowed_to += 1;
                (in_pattern, in_text) = (*after_star, *swallowed_to);
            }
            _ => return false,
        }
    }
    pattern.iter().skip(in_pattern).all(|&byte| byte == b'*')
}

fn hash(salt: &[u8], name: &str) -> Option<String> {
    let digest = Hmac::<Sha1>::new_from_slice(salt).ok()?.chain_update(name).finalize().into_bytes();
    Some(format!("|1|{}|{}", BASE64_STANDARD.encode(salt), BASE64_STANDARD.encode(digest)))
}

fn names_match(names: &str, name: &str) -> bool {
    if names.starts_with('|') {
        let salt = names.split('|').nth(2).and_then(|salt| BASE64_STANDARD.decode(salt).ok());
        return salt.and_then(|salt| hash(&salt, name)).is_some_and(|hashed| hashed == names);
    }
    let names = names.to_ascii_lowercase();
    let is_excluded =
        names.split(',').filter_map(|pattern| pattern.strip_prefix('!')).any(|pattern| wildcard_match(pattern, name));
    !is_excluded && names.split(',').any(|pattern| wildcard_match(pattern, name))
}

/// A malformed line is skipped, and hides nothing else.
fn parse_line(line: &str, name: &str) -> Option<(Marker, KeyData)> {
    let mut fields = line.split([' ', '\t', '\r']).filter(|field| !field.is_empty());
    let (marker, names) = match fields.next()? {
        "@cert-authority" => (Marker::Authority, fields.next()?),
        "@revoked" => (Marker::Revoked, fields.next()?),
        other if other.starts_with(['#', '@']) => return None,
        names => (Marker::Plain, names),
    };
    let (kind, encoded) = (fields.next()?, fields.next().filter(|_| names_match(names, name))?);
    let key = parse_public_key_base64(encoded).ok()?;
    let is_as_labelled = key.algorithm().as_str() == kind || key.algorithm().is_rsa() && kind.starts_with("rsa-sha2-");
    is_as_labelled.then(|| (marker, key.key_data().clone()))
}

impl Known {
    /// Adds the entries of one file's text. `name` is `host` or `[host]:port`, in lower case.
    pub(super) fn add(&mut self, text: &str, file: &Path, name: &str) {
        for (index, line) in text.split('\n').enumerate() {
            let entry = |(marker, key)| Entry { marker, key, file: file.into(), line: index + 1 };
            self.0.extend(parse_line(line, name).map(entry));
        }
    }

    pub(super) fn with(&self, marker: Marker) -> impl Iterator<Item = &Entry> {
        self.0.iter().filter(move |entry| entry.marker == marker)
    }

    pub(super) fn find(&self, marker: Marker, key: &KeyData) -> Option<&Entry> {
        self.with(marker).find(|entry| entry.key == *key)
    }
}

/// The line that records a key. With a salt the name is hashed.
pub(super) fn line_for(name: &str, key: &KeyData, salt: Option<&[u8]>) -> Option<String> {
    let name = salt.map_or_else(|| Some(name.into()), |salt| hash(salt, name))?;
    Some(format!("{name} {}\n", PublicKey::from(key.clone()).to_openssh().ok()?))
}

//! known_hosts files, read as OpenSSH reads them. russh's reader accepts revoked keys and ignores negation.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{PublicKey, parse_public_key_base64};
use sha1::Sha1;

use super::wildcard::wildcard_match;

/// What a line says about its key: no marker, `@cert-authority` or `@revoked`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Marker {
    Plain,
    Authority,
    Revoked,
}

/// A line that names the host, and where it stands.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) marker: Marker,
    pub(super) key: KeyData,
    pub(super) file: PathBuf,
    pub(super) line: usize,
}

/// The entries for one name.
#[derive(Default)]
pub(super) struct Known(Vec<Entry>);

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
    let is_as_labelled =
        key.algorithm().as_str() == kind || (key.algorithm().is_rsa() && kind.starts_with("rsa-sha2-"));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_negated_pattern_outweighs_any_other() {
        assert!(names_match("other,*.EXAMPLE", "a.example"));
        assert!(!names_match("*.example,!a.*", "a.example"));
        assert!(!names_match("!b.example", "a.example"));
    }

    #[test]
    fn a_hashed_name_matches_only_itself() {
        let hashed = hash(&[7; 20], "[box]:2222").unwrap();
        assert!(names_match(&hashed, "[box]:2222"));
        assert!(!names_match(&hashed, "box"));
    }
}

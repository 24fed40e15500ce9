//! Bytes and paths, which JSON strings cannot always hold.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use serde::de::Error;
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A JSON string when the bytes are UTF-8, and `{"base64": ...}` otherwise.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bytes(pub Vec<u8>);

impl<T: Into<Vec<u8>>> From<T> for Bytes {
    fn from(bytes: T) -> Self {
        Self(bytes.into())
    }
}

impl Bytes {
    /// For showing: what is not UTF-8 is replaced.
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }
}

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Ok(text) = str::from_utf8(&self.0) {
            return serializer.serialize_str(text);
        }
        let mut map = serializer.serialize_map(Some(1))?;
        map.serialize_entry("base64", &BASE64_STANDARD.encode(&self.0))?;
        map.end()
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "a string or {\"base64\": ...}")]
        enum Form {
            Text(String),
            Binary { base64: String },
        }
        match Form::deserialize(deserializer)? {
            Form::Text(text) => Ok(text.into()),
            Form::Binary { base64 } => BASE64_STANDARD.decode(base64).map(Self).map_err(D::Error::custom),
        }
    }
}

/// A path on the host that receives it. It has no way to reach a disk until that host anchors it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TargetPath {
    from_home: bool,
    path: PathBuf,
}

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// The path part of a canonical URI. A first segment named `~` is escaped, since `/~/` means the home.
pub fn encode_path(path: &Path) -> String {
    let encoded = percent_encode(path.as_os_str().as_bytes(), ESCAPED).to_string();
    if encoded.split('/').find(|segment| !segment.is_empty()) == Some("~") {
        encoded.replacen('~', "%7E", 1)
    } else {
        encoded
    }
}

/// The reverse of [`encode_path`].
pub fn decode_path(encoded: &str) -> PathBuf {
    OsString::from_vec(percent_decode_str(encoded).collect()).into()
}

impl TargetPath {
    /// Taken literally: absolute, or relative to the working directory.
    pub fn plain(path: impl Into<PathBuf>) -> Self {
        Self { from_home: false, path: path.into() }
    }

    /// Relative to the account's home on that host.
    pub fn in_home(path: impl Into<PathBuf>) -> Self {
        Self { from_home: true, path: path.into() }
    }

    /// A path from a settings file, where a leading `~` means the home.
    pub fn from_setting(text: &str) -> Self {
        Path::new(text).strip_prefix("~").map_or_else(|_| Self::plain(text), Self::in_home)
    }

    /// Whether its meaning depends on the working directory.
    pub fn is_relative(&self) -> bool {
        !self.from_home && self.path.is_relative()
    }

    /// This path, seen from the directory `base`.
    pub fn under(&self, base: &Self) -> Self {
        if self.is_relative() {
            Self { from_home: base.from_home, path: base.path.join(&self.path) }
        } else {
            self.clone()
        }
    }

    /// The path on the owner's disk, given the owner's directories.
    pub fn anchor(&self, home: &Path, cwd: &Path) -> PathBuf {
        if self.from_home { home.join(&self.path) } else { cwd.join(&self.path) }
    }
}

impl From<TargetPath> for String {
    fn from(target: TargetPath) -> String {
        let encoded = encode_path(&target.path);
        if target.from_home { format!("~/{encoded}") } else { encoded }
    }
}

impl TryFrom<String> for TargetPath {
    type Error = &'static str;

    fn try_from(encoded: String) -> Result<Self, Self::Error> {
        let target = match encoded.strip_prefix("~/") {
            Some(rest) => Self::in_home(decode_path(rest.trim_start_matches('/'))),
            None => Self::plain(decode_path(&encoded)),
        };
        if target.path.as_os_str().as_bytes().contains(&0) { Err("a path cannot hold a NUL byte") } else { Ok(target) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn bytes_are_text_where_they_can_be() {
        for (bytes, spelt) in [(Bytes::from("é"), json!("é")), (Bytes::from([0xff]), json!({"base64": "/w=="}))] {
            assert_eq!(json!(bytes), spelt);
            assert_eq!(serde_json::from_value::<Bytes>(spelt).unwrap(), bytes);
        }
    }

    #[test]
    fn a_directory_named_tilde_is_not_the_home() {
        for (path, spelt) in [(TargetPath::in_home("a b"), "~/a%20b"), (TargetPath::plain("~/a"), "%7E/a")] {
            assert_eq!(String::from(path.clone()), spelt);
            assert_eq!(TargetPath::try_from(spelt.to_owned()), Ok(path));
        }
    }
}

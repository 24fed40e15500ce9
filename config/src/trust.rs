//! The record of which project files a person has trusted, and in what state.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::SettingsError;
use crate::reading::VersionOne;

/// One account's `trust.json`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct TrustRecords {
    version: VersionOne,
    /// Project root, then the file's path within it.
    pub projects: BTreeMap<String, BTreeMap<String, TrustedFile>>,
}

/// A file as it was when a person trusted it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrustedFile {
    /// The trust holds only for content with this digest.
    pub sha256: String,
    /// Kept for settings, to tell which events the trusted version governed after the file changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// A script that is a hook by lying in a hooks folder, so that its absence is a change.
    #[serde(default, rename = "isHook", skip_serializing_if = "std::ops::Not::not")]
    pub is_hook: bool,
}

impl TrustRecords {
    /// A missing file trusts nothing.
    pub fn read(path: &Path) -> Result<Self, SettingsError> {
        let broken =
            |problem: String| SettingsError::new(path, problem, "remove the file and run `hookgate trust` again");
        match std::fs::read(path) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|error| broken(error.to_string())),
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                Ok(Self::default())
            }
            Err(error) => Err(broken(error.to_string())),
        }
    }
}

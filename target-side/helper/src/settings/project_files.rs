//! The project files that take effect only once a person has trusted them.

use std::path::{Path, PathBuf};

use hookgate_config::TrustedFile;
use hookgate_protocol::encode_path;

/// Whether a person has trusted a file as it is now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Trust {
    Trusted,
    Changed,
    Untrusted,
}

/// A file of the project that needs trust.
pub(crate) struct ProjectFile {
    /// Its key in the trust record.
    pub(crate) name: String,
    pub(crate) path: PathBuf,
    pub(crate) current: TrustedFile,
    pub(crate) trust: Trust,
    /// It lies in a bare `hooks/` folder, which often holds unrelated scripts.
    pub(crate) optional: bool,
}

/// Spells any path as text, for the trust record.
pub(crate) fn trust_key(path: &Path) -> String {
    encode_path(path)
}

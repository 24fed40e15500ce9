//! `attached.toml`: the local directories that stand for remote projects.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::reading::{VersionOne, parse_toml};
use crate::{SettingsError, read_text};

/// The attached directories.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Attached {
    #[serde(rename = "version")]
    _version: VersionOne,
    /// For each absolute path, the `ssh://` place that it stands for.
    pub directories: BTreeMap<String, String>,
}

impl Attached {
    /// A missing file attaches nothing.
    pub fn read(path: &Path) -> Result<Self, SettingsError> {
        read_text(path)?.map_or_else(|| Ok(Self::default()), |text| parse_toml(path, &text))
    }
}

//! `hosts.toml`: the hosts that agents may reach.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::reading::{VersionOne, parse_toml};
use crate::{Preset, SettingsError, read_text};

/// The enrolled hosts.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Hosts {
    #[serde(rename = "version")]
    _version: VersionOne,
    /// Keyed by `[user@]host[:port]`.
    pub hosts: BTreeMap<String, Host>,
}

/// The settings of one enrolled host.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Host {
    /// Absolute, or starting with `~/`.
    pub project: Option<String>,
    /// Applies to this host's events.
    pub preset: Option<Preset>,
    /// A helper installed on the host, used in place of an upload.
    pub helper: Option<String>,
    /// What carries the connection.
    pub transport: Transport,
}

/// Which SSH client connects to a host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Transport {
    /// hookgate's own.
    #[default]
    BuiltIn,
    /// The system's `ssh` program.
    System,
}

impl Hosts {
    /// A missing file enrols no host.
    pub fn read(path: &Path) -> Result<Self, SettingsError> {
        read_text(path)?.map_or_else(|| Ok(Self::default()), |text| parse_toml(path, &text))
    }
}

//! Everything that the host, the account and the project have configured, reloaded when any of it changes.

mod formats;
mod guards;
mod host;
mod loader;
mod project_files;
mod script_hook;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use hookgate_config::{AccessTable, Anchors, Dirs, Preset, SecretSettings, Statement, UndoSettings};
use hookgate_judge::{BrokenSettings, PolicyInForce};
use hookgate_protocol::lock;

use crate::facts::Stamps;
pub(crate) use guards::Guards;
pub(crate) use host::{HostPolicy, read_if_owned_by_root};
pub(crate) use project_files::{ProjectFile, Trust, trust_key};
pub(crate) use script_hook::{Format, ScriptHook};

const MOST_CACHED: usize = 32;

/// All that is configured for one project, as read at one moment.
pub(crate) struct Settings {
    pub(crate) anchors: Anchors,
    /// The merged policy first, then the floors.
    pub(crate) policies: Vec<PolicyInForce>,
    pub(crate) broken: Vec<BrokenSettings>,
    /// In the order they run.
    pub(crate) hooks: Vec<ScriptHook>,
    pub(crate) project_files: Vec<ProjectFile>,
    /// The names of those that were trusted and are gone.
    pub(crate) removed_files: Vec<String>,
    pub(crate) guards: Guards,
    /// The account wants its records in the system log.
    pub(crate) syslog: bool,
    pub(crate) undo: UndoSettings,
    pub(crate) secrets: SecretSettings,
    /// The policy files that were read, for `policy validate`.
    pub(crate) statements: Vec<Statement>,
    watched: Stamps,
}

impl Settings {
    pub(crate) fn refuses_blank_writes(&self) -> bool {
        self.policies.iter().any(|in_force| in_force.policy.preset.value == Preset::Lockdown)
    }
}

/// The parts of a request that select its settings.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Selection {
    pub(crate) project: Option<PathBuf>,
    pub(crate) enrolled_preset: Option<Preset>,
    /// The caller's own policy, as TOML.
    pub(crate) floor: Option<String>,
    /// Pi's `lockdown` block governs Pi and hookgate's own operations, not other agents.
    pub(crate) with_lockdown: bool,
}

/// Settings, and the host policy that they were loaded under.
type Loaded = (Arc<HostPolicy>, Arc<Settings>);

/// Settings kept between events, for as long as none of their files changes.
#[derive(Default)]
pub(crate) struct SettingsCache(Mutex<HashMap<Selection, Loaded>>);

impl SettingsCache {
    pub(crate) fn get(
        &self,
        dirs: &Dirs,
        host: &Arc<HostPolicy>,
        selection: Selection,
        session: Option<&AccessTable>,
    ) -> Arc<Settings> {
        let cached =
            lock(&self.0).get(&selection).filter(|(known, _)| Arc::ptr_eq(known, host) && session.is_none()).cloned();
        if let Some((_, settings)) = cached.filter(|(_, settings)| settings.watched.is_current()) {
            return settings;
        }
        let settings = Arc::new(loader::load(dirs, host, &selection, session));
        if session.is_none() && settings.broken.is_empty() && settings.watched.can_be_cached() {
            let mut cache = lock(&self.0);
            if cache.len() >= MOST_CACHED {
                cache.clear();
            }
            cache.insert(selection, (host.clone(), settings.clone()));
        }
        settings
    }
}

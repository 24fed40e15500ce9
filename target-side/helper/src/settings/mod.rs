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

use hookgate_config::{AccessTable, Anchors, Dirs, Policy, Preset, SettingsError, Statement};
use hookgate_protocol::lock;

use crate::facts::Watched;
pub(crate) use guards::Guards;
pub(crate) use host::{Bounds, HostPolicy};
pub(crate) use project_files::{ProjectFile, Trust, trust_key};
pub(crate) use script_hook::{Format, ScriptHook};

const MOST_CACHED: usize = 32;

pub(crate) struct Settings {
    pub(crate) anchors: Anchors,
    /// The merged policy first, then the floors.
    pub(crate) policies: Vec<InForce>,
    pub(crate) broken: Vec<(Governs, SettingsError)>,
    /// In the order they run.
    pub(crate) hooks: Vec<ScriptHook>,
    pub(crate) project_files: Vec<ProjectFile>,
    /// The names of those that were trusted and are gone.
    pub(crate) removed_files: Vec<String>,
    pub(crate) guards: Guards,
    /// The account wants its records in the system log.
    pub(crate) syslog: bool,
    /// The policy files that were read, for `policy validate`.
    pub(crate) statements: Vec<Statement>,
    watched: Watched,
}

impl Settings {
    pub(crate) fn refuses_blank_writes(&self) -> bool {
        self.policies.iter().any(|in_force| in_force.policy.preset.value == Preset::Lockdown)
    }
}

pub(crate) struct InForce {
    pub(crate) policy: Policy,
    pub(crate) anchors: Anchors,
    pub(crate) standing: Standing,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Standing {
    Merged,
    /// Can only tighten, and is judged on what it states.
    Floor,
    /// The host policy's floor.
    Host,
    /// One version of a trusted file that has changed. Whatever it speaks about asks.
    Changed(PathBuf),
}

/// What a broken file could have had a say in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Governs {
    Everything,
    /// Temporary roots.
    Deletions,
}

/// The parts of a request that select its settings.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Selection {
    pub(crate) project: Option<PathBuf>,
    pub(crate) enrolled_preset: Option<Preset>,
    /// Pi's `lockdown` block governs Pi and hookgate's own operations, not other agents.
    pub(crate) with_lockdown: bool,
}

/// Settings, and the host policy that they were loaded under.
type Loaded = (Arc<HostPolicy>, Arc<Settings>);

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

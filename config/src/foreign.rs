//! Readers for other tools' settings. Keys that hookgate has no use for are left alone.

use std::collections::BTreeMap;
use std::path::Path;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

pub use crate::pi_tools::PiTools;
use crate::policy_file::Temporary;
use crate::{
    AccessTable, Decision, HookEvent, Pattern, PolicyFile, Preset, SettingsError, Source, Statement, parse_json,
};

/// Pi's `pi-agent-ide/deletion.json`.
pub fn pi_deletion(path: &Path, text: &str, base: &Path) -> Result<Option<Statement>, SettingsError> {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Deletion {
        temporary_directories: Option<Temporary>,
    }
    Ok(parse_json::<Deletion>(path, text)?.temporary_directories.map(|temporary| {
        let mut file = PolicyFile::default();
        file.temporary = Some(temporary);
        Statement::new(file, Source::File(path.into()), base)
    }))
}

/// The `lockdown` block of Pi's `settings.json`.
pub fn pi_lockdown(path: &Path, text: &str, base: &Path) -> Result<Option<Statement>, SettingsError> {
    #[derive(Default, Deserialize)]
    struct Settings {
        lockdown: Option<Lockdown>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase", deny_unknown_fields)]
    struct Lockdown {
        #[serde(alias = "defaultTools")]
        tools: Option<Vec<String>>,
        custom_tools: BTreeMap<String, Decision>,
        protected_patterns: Option<Vec<Pattern>>,
        file_access: AccessTable,
    }
    Ok(parse_json::<Settings>(path, text)?.lockdown.map(|lockdown| {
        let mut statement = Statement::new(PolicyFile::default(), Source::File(path.into()), base);
        statement.replaces_protected = lockdown.protected_patterns.is_some();
        statement.file.preset = Some(Preset::Lockdown);
        statement.file.files.protected = lockdown.protected_patterns.unwrap_or_default();
        statement.file.files.access = lockdown.file_access;
        let tools = lockdown.tools.unwrap_or_else(|| PiTools::default().tools);
        statement.pi_tools = Some(PiTools { tools, custom_tools: lockdown.custom_tools });
        statement
    }))
}

/// One hook in BharatCode's settings.
#[derive(Clone, Debug, Deserialize)]
#[expect(missing_docs, reason = "BharatCode defines the fields")]
pub struct BharatHook {
    /// BharatCode's own name for the event.
    #[serde(deserialize_with = "event_name")]
    pub event: String,
    #[serde(default, rename = "match")]
    pub pattern: String,
    pub command: String,
    pub timeout_seconds: Option<f64>,
}

const BHARAT_EVENTS: [(&str, HookEvent); 5] = [
    ("PreToolUse", HookEvent::BeforeTool),
    ("PostToolUse", HookEvent::AfterTool),
    ("OnError", HookEvent::OnError),
    ("OnSession", HookEvent::SessionStart),
    ("SessionStart", HookEvent::SessionStart),
];

/// BharatCode has more events than hookgate fires, so only a name that looks mistyped is an error.
fn event_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let name = String::deserialize(deserializer)?;
    let is_near = |known: &&str| strsim::damerau_levenshtein(&known.to_lowercase(), &name.trim().to_lowercase()) <= 2;
    match BHARAT_EVENTS.iter().map(|(known, _)| *known).find(is_near) {
        Some(known) if known != name => {
            Err(D::Error::custom(format!("unknown event `{name}`; did you mean `{known}`?")))
        }
        _ if !name.is_ascii() => Err(D::Error::custom(format!("unknown event `{name}`; type its name in ASCII"))),
        _ => Ok(name),
    }
}

impl BharatHook {
    /// `None` for events that only BharatCode itself can fire.
    pub fn native_event(&self) -> Option<HookEvent> {
        BHARAT_EVENTS.iter().find(|(name, _)| *name == self.event).map(|(_, event)| *event)
    }
}

/// The `hooks` array of BharatCode's `config.json` or `.bharatcode.json`.
pub fn bharat_hooks(path: &Path, text: &str) -> Result<Vec<BharatHook>, SettingsError> {
    #[derive(Default, Deserialize)]
    struct Config {
        hooks: Option<Vec<BharatHook>>,
    }
    Ok(parse_json::<Config>(path, text)?.hooks.unwrap_or_default())
}

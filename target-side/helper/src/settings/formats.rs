//! Turning each kind of settings file, ours or another tool's, into statements and hooks.

use std::path::{Path, PathBuf};
use std::time::Duration;

use hookgate_config::{
    Anchors, HookEvent, Layer, OnError, PolicyFile, SettingsError, Source, Statement, foreign, parse_json,
};

use super::{Format, ScriptHook, Trust};

/// The kinds of settings file that each layer may have.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FileKind {
    PiDeletion,
    Policy,
    PiLockdown,
    Bharat,
}

/// What one settings file contributes, whichever tool it was written for.
#[derive(Default)]
pub(super) struct Parsed {
    pub(super) statement: Option<Statement>,
    pub(super) hooks: Vec<ScriptHook>,
}

pub(super) fn native_hooks(file: &PolicyFile, source: &Path, directory: &Path, from_host: bool) -> Vec<ScriptHook> {
    let hooks = file.hooks.iter().map(|hook| ScriptHook {
        id: hook.id.clone(),
        event: hook.event,
        format: Format::Native {
            run: hook.run.clone(),
            pattern: hook.pattern.clone(),
            on_error: if from_host { OnError::Deny } else { hook.on_error },
        },
        source: source.into(),
        directory: directory.into(),
        timeout: hook.timeout.or(file.hook_defaults.timeout.filter(|_| from_host)).map(Duration::from_secs_f64),
        from_host,
        trust: Trust::Trusted,
        changed_script: None,
    });
    hooks.collect()
}

impl FileKind {
    pub(super) fn parse(
        self,
        path: &Path,
        text: &str,
        layer: Layer,
        anchors: &Anchors,
    ) -> Result<Parsed, SettingsError> {
        let directory = anchors.project.as_deref().unwrap_or(&anchors.home);
        let base = if layer == Layer::Project { directory } else { &anchors.home };
        Ok(match self {
            Self::PiDeletion => Parsed { statement: foreign::pi_deletion(path, text, base)?, hooks: Vec::new() },
            Self::PiLockdown => Parsed { statement: foreign::pi_lockdown(path, text, base)?, hooks: Vec::new() },
            Self::Policy => {
                let file = PolicyFile::parse(path, text, layer)?;
                let hooks = native_hooks(&file, path, directory, false);
                Parsed { statement: Some(Statement::new(file, Source::File(path.into()), base)), hooks }
            }
            Self::Bharat => {
                let hooks = foreign::bharat_hooks(path, text)?.into_iter().filter_map(|hook| {
                    Some(ScriptHook {
                        id: hook.command.clone(),
                        event: hook.native_event()?,
                        timeout: hook
                            .timeout_seconds
                            .filter(|&seconds| seconds > 0.0)
                            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
                        format: Format::Bharat { run: hook.command, pattern: hook.pattern, event: hook.event },
                        source: path.into(),
                        directory: directory.into(),
                        from_host: false,
                        trust: Trust::Trusted,
                        changed_script: None,
                    })
                });
                Parsed { statement: None, hooks: hooks.filter(|hook| !hook.calls_hookgate()).collect() }
            }
        })
    }

    /// The part of the file that trust covers, so that a new theme or model does not undo it.
    pub(super) fn relevant(self, path: &Path, text: String) -> String {
        let key = match self {
            Self::PiLockdown => "lockdown",
            Self::Bharat => "hooks",
            _ => return text,
        };
        let value = parse_json::<serde_json::Value>(path, &text).unwrap_or_default();
        serde_json::json!({ key: value.get(key) }).to_string()
    }
}

pub(super) fn clawdbot_hook(script: PathBuf) -> ScriptHook {
    ScriptHook {
        id: script.file_name().unwrap_or_default().to_string_lossy().into(),
        event: HookEvent::BeforeExec,
        format: Format::Clawdbot,
        directory: script.parent().unwrap_or(&script).into(),
        source: script,
        timeout: None,
        from_host: false,
        trust: Trust::Trusted,
        changed_script: None,
    }
}

//! `policy.toml` as it is written. The doc comments become the JSON schema's descriptions.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::reading::VersionOne;
use crate::{AccessTable, Decision, Pattern, Preset};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    Host,
    Account,
    Project,
}

/// A hookgate policy.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PolicyFile {
    /// The format's version: 1.
    #[schemars(with = "u32")]
    version: VersionOne,
    pub preset: Option<Preset>,
    pub files: Files,
    pub temporary: Option<Temporary>,
    pub commands: Commands,
    #[serde(rename = "rule")]
    pub rules: Vec<Rule>,
    #[serde(rename = "hook")]
    pub hooks: Vec<Hook>,
    #[serde(rename = "hooks")]
    pub hook_defaults: HookDefaults,
    /// Host layer: the project directory, whatever the caller picks.
    pub project: Option<PathBuf>,
    /// Host layer: let a client's approval answer this policy's questions on an enforced host.
    pub client_approvals: bool,
    /// Host layer: log what this policy would stop, and stop nothing.
    pub report_only: bool,
    /// Host layer: the directories that operations, commands and hooks may reach.
    pub confine: Option<Confine>,
    pub audit: Audit,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Files {
    /// Added to the preset's patterns; "!pattern" exempts.
    pub protected: Vec<Pattern>,
    pub access: AccessTable,
}

/// Directories below which anything may be deleted.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Temporary {
    pub mode: TemporaryMode,
    /// Relative entries start at the home in an account's file and at the project in a project's.
    pub paths: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TemporaryMode {
    #[default]
    Extend,
    Replace,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Commands {
    /// For a command that no rule names; "deny" makes the rules an allow-list.
    pub default: Option<Decision>,
    /// A push that would reach one of these asks. Globs are accepted.
    pub protected_branches: Option<Vec<String>>,
}

/// A decision for the commands or the paths that match. State one of `command` and `path`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub id: String,
    /// Words to match, such as "systemctl restart *".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<Pattern>,
    /// The operations that a path rule covers; all when left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub on: Vec<RuleOperation>,
    pub decision: Decision,
    /// Shown to the agent; say what to do instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Examples that the rule must match, checked by `hookgate policy validate`.
    #[serde(default, skip_serializing)]
    pub matches: Vec<String>,
    /// Examples that the rule must not match.
    #[serde(default, skip_serializing)]
    pub ignores: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RuleOperation {
    Read,
    Write,
    Edit,
    /// Deleting, and moving away.
    #[serde(alias = "move")]
    Delete,
    /// Delete, move and change of mode.
    Other,
}

/// A command that gets an event as JSON on stdin, on the host that owns the event.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    /// Unique within an event.
    pub id: String,
    pub event: HookEvent,
    /// A path pattern for file events, a glob on the command for before-exec, else a glob on the tool's name.
    #[serde(rename = "match")]
    pub pattern: Option<Pattern>,
    pub run: String,
    /// Seconds.
    pub timeout: Option<f64>,
    #[serde(default)]
    pub on_error: OnError,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum HookEvent {
    SessionStart,
    BeforeRead,
    BeforeEdit,
    BeforeDelete,
    BeforeExec,
    BeforeTool,
    AfterTool,
    AfterEdit,
    OnError,
}

impl HookEvent {
    pub fn name(self) -> &'static str {
        match self {
            Self::SessionStart => "session-start",
            Self::BeforeRead => "before-read",
            Self::BeforeEdit => "before-edit",
            Self::BeforeDelete => "before-delete",
            Self::BeforeExec => "before-exec",
            Self::BeforeTool => "before-tool",
            Self::AfterTool => "after-tool",
            Self::AfterEdit => "after-edit",
            Self::OnError => "on-error",
        }
    }
}

/// What a before-hook that fails or times out means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnError {
    #[default]
    Deny,
    Allow,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HookDefaults {
    /// Seconds, for hooks that state none.
    pub timeout: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Confine {
    pub write: Vec<PathBuf>,
    /// Reading is unbounded when left out.
    pub read: Option<Vec<PathBuf>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Audit {
    /// Also send each record to the system log.
    pub syslog: bool,
}

impl PolicyFile {
    pub fn schema() -> serde_json::Value {
        schemars::schema_for!(PolicyFile).to_value()
    }
}

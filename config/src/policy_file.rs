//! `policy.toml` as it is written. The doc comments become the JSON schema's descriptions, except on a type
//! whose `description` is set to nothing.

use std::path::PathBuf;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::reading::VersionOne;
use crate::{AccessTable, Action, Decision, Expression, Pattern, Preset};

/// Whose policy a file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    /// The administrator's, in `/etc`.
    Host,
    /// The user's own.
    Account,
    /// A project's, in its `.hookgate` folder.
    Project,
}

/// A hookgate policy.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[expect(missing_docs, reason = "a comment here would become a description in the schema")]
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
    /// Host layer: hold this policy's questions on an enforced host, for `hookgate-helper approve`.
    pub operator_approvals: bool,
    /// Host layer: log what this policy would stop, and stop nothing.
    pub report_only: bool,
    /// Host layer: the directories that operations, commands and hooks may reach.
    pub confine: Option<Confine>,
    /// Host layer: what the gate serves, and for how long.
    pub gate: Option<Gate>,
    /// Host layer: fixed commands that run unconfined.
    #[serde(rename = "action")]
    pub actions: Vec<Action>,
    pub audit: Audit,
    pub undo: UndoTable,
    pub secrets: SecretsTable,
}

/// Keeping secret values out of what a model is shown.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SecretsTable {
    /// With false, nothing is masked. With true in an enforced host's policy, all that leaves through the gate is.
    pub mask: Option<bool>,
    /// More names of variables and keys whose values are secret. Globs are accepted, and case is ignored.
    pub names: Vec<String>,
    /// Regular expressions for more secrets, each within one line. Of one with a group, the first group is masked.
    pub patterns: Vec<Expression>,
    /// What is never masked: a variable's name or a glob of names, a built-in shape's id, or an exact value.
    pub exempt: Vec<String>,
}

/// Keeping what an event removes or replaces.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct UndoTable {
    /// With false, nothing new is kept.
    pub enabled: Option<bool>,
    /// The most that the account's store may hold, such as "2GiB".
    #[schemars(with = "Option<String>")]
    pub max_size: Option<ByteSize>,
    /// How long a change is kept.
    pub keep_days: Option<u32>,
    /// Patterns of paths that are never kept.
    pub skip: Vec<Pattern>,
}

/// The `[files]` table: what is protected, and who may touch what.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(description = "")]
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

/// Whether stated temporary roots add to the earlier ones or take their place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(description = "")]
pub enum TemporaryMode {
    #[default]
    Extend,
    Replace,
}

/// The `[commands]` table.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(description = "")]
pub struct Commands {
    /// For a command that no rule names; "deny" makes the rules an allow-list.
    pub default: Option<Decision>,
    /// A push that would reach one of these asks. Globs are accepted.
    pub protected_branches: Option<Vec<String>>,
    /// Git may discard uncommitted work in a linked worktree without a question.
    pub disposable_worktrees: Option<bool>,
    /// On Linux, judge and keep what a command really does. It is on under "autonomous". sudo cannot work under it.
    pub watch: Option<bool>,
}

/// A decision for the commands or the paths that match. State one of `command` and `path`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "a comment here would become a description in the schema")]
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
    /// For a rule that allows: it lifts the questions of the rules with these names, and no others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<String>,
    /// For a command rule with `answers`: it holds only in this directory and below.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub directory: Option<PathBuf>,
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

impl Rule {
    /// Whether it allows outright, and does not only answer some questions.
    pub fn permits(&self) -> bool {
        self.decision == Decision::Allow && self.answers.is_empty()
    }
}

/// What a path rule can be limited to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "a comment here would become a description in the schema")]
#[schemars(description = "")]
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
#[expect(missing_docs, reason = "a comment here would become a description in the schema")]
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

/// When a hook runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "a comment here would become a description in the schema")]
#[schemars(description = "")]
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
    Held,
}

impl HookEvent {
    /// As a policy spells it.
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
            Self::Held => "held",
        }
    }
}

/// What a before-hook that fails or times out means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "a comment here would become a description in the schema")]
pub enum OnError {
    #[default]
    Deny,
    Allow,
}

/// The `[hooks]` table.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(description = "")]
pub struct HookDefaults {
    /// Seconds, for hooks that state none.
    pub timeout: Option<f64>,
}

/// The `[confine]` table: the directories that may be written and read.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "")]
pub struct Confine {
    /// The only directories that may be changed.
    pub write: Vec<PathBuf>,
    /// Reading is unbounded when left out.
    pub read: Option<Vec<PathBuf>>,
    /// Files and directories that may not be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hide: Vec<PathBuf>,
    /// The TCP ports that commands may connect to. Where the kernel can, this also bounds UDP and Unix sockets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connect: Option<Vec<u16>>,
    /// The UDP ports that commands may send to; with `connect` and without this, only 53.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub udp: Option<Vec<u16>>,
    /// The Unix sockets, or their directories, that commands may connect to besides those in `write`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sockets: Option<Vec<PathBuf>>,
}

/// The `[gate]` table.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(description = "")]
pub struct Gate {
    /// Serve sftp, scp and rsync, and judge an inbound `git push`.
    pub transfers: bool,
    /// After this many hours a connection is closed, and its client must log in again; 12 by default.
    pub session_hours: Option<f64>,
}

/// The `[audit]` table.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(description = "")]
pub struct Audit {
    /// Also send each record to the system log.
    pub syslog: bool,
}

impl PolicyFile {
    /// The JSON schema that `hookgate policy schema` prints.
    pub fn schema() -> serde_json::Value {
        schemars::schema_for!(PolicyFile).to_value()
    }
}

//! `policy.toml` as it is written. The doc comments become the JSON schema's descriptions.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use crate::reading::{VersionOne, parse_toml};
use crate::{AccessTable, Decision, Pattern, Preset, SettingsError};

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

/// A second, lenient reading of the file that only finds where things stand.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Positions {
    rule: Vec<Spanned<toml::Value>>,
    hook: Vec<Spanned<toml::Value>>,
}

/// What is wrong, how to fix it, and where it stands.
struct Fault(String, &'static str, Position);

enum Position {
    Rule(usize),
    Hook(usize),
    Key(&'static str),
}

impl PolicyFile {
    pub fn parse(path: &Path, text: &str, layer: Layer) -> Result<Self, SettingsError> {
        let file: Self = parse_toml(path, text)?;
        match file.rule_fault().or(file.hook_fault()).or(file.protected_fault()).or(file.layer_fault(layer)) {
            Some(Fault(problem, fix, position)) => {
                Err(SettingsError::new(path, problem, fix).at(text, position.offset(text)))
            }
            None => Ok(file),
        }
    }

    /// An error that points at the `index`th rule of `text`.
    pub fn rule_error(path: &Path, text: &str, index: usize, problem: String, fix: &str) -> SettingsError {
        SettingsError::new(path, problem, fix).at(text, Position::Rule(index).offset(text))
    }

    pub fn schema() -> serde_json::Value {
        schemars::schema_for!(PolicyFile).to_value()
    }

    fn rule_fault(&self) -> Option<Fault> {
        let mut seen = HashSet::new();
        self.rules.iter().enumerate().find_map(|(index, rule)| {
            let (problem, fix) = match (&rule.command, &rule.path) {
                _ if !seen.insert(&rule.id) => ("is defined twice", "give each rule its own id"),
                (Some(_), Some(_)) => ("has both `command` and `path`", "split it into two rules"),
                (None, None) => ("has neither `command` nor `path`", "add one of them"),
                (Some(command), _) if command.trim().is_empty() => ("has an empty `command`", "name a program"),
                (Some(_), _) if !rule.on.is_empty() => ("has `on`, which is for path rules", "remove `on`"),
                (_, Some(path)) if path.is_exemption() => ("has a negated path", "use decision = \"allow\" instead"),
                (_, path) => path.as_ref()?.flaw()?,
            };
            Some(Fault(format!("rule `{}` {problem}", rule.id), fix, Position::Rule(index)))
        })
    }

    fn protected_fault(&self) -> Option<Fault> {
        let (problem, fix) = self.files.protected.iter().find_map(Pattern::flaw)?;
        Some(Fault(format!("`protected` {problem}"), fix, Position::Key("protected")))
    }

    fn hook_fault(&self) -> Option<Fault> {
        use HookEvent::{AfterEdit, BeforeDelete, BeforeEdit, BeforeRead};
        const TIMEOUT_FIX: &str = "give a number of seconds above 0 and up to 3600";
        let bad_timeout = |timeout: Option<f64>| timeout.is_some_and(|seconds| !(seconds > 0.0 && seconds <= 3600.0));
        if bad_timeout(self.hook_defaults.timeout) {
            return Some(Fault("the hook timeout is out of range".into(), TIMEOUT_FIX, Position::Key("hooks")));
        }
        let mut seen = HashSet::new();
        self.hooks.iter().enumerate().find_map(|(index, hook)| {
            let (problem, fix) = if !seen.insert((hook.event, &hook.id)) {
                ("is defined twice for one event", "give each hook its own id")
            } else if hook.run.trim().is_empty() {
                ("has an empty `run`", "name the command to run")
            } else if bad_timeout(hook.timeout) {
                ("has a timeout out of range", TIMEOUT_FIX)
            } else {
                let on_files = matches!(hook.event, BeforeRead | BeforeEdit | BeforeDelete | AfterEdit);
                hook.pattern.as_ref().filter(|_| on_files)?.flaw()?
            };
            Some(Fault(format!("hook `{}` {problem}", hook.id), fix, Position::Hook(index)))
        })
    }

    fn layer_fault(&self, layer: Layer) -> Option<Fault> {
        if layer == Layer::Host {
            let mut confined = self.confine.iter().flat_map(|list| list.write.iter().chain(list.read.iter().flatten()));
            let relative = |path: &&PathBuf| !path.is_absolute() && !path.starts_with("~");
            let (key, path) = (self.project.iter().find(relative).map(|path| ("project", path)))
                .or_else(|| confined.find(relative).map(|path| ("confine", path)))?;
            return Some(Fault(
                format!("`{}` is relative", path.display()),
                "start it with / or ~/",
                Position::Key(key),
            ));
        }
        let host_keys = [
            ("project", self.project.is_some()),
            ("client_approvals", self.client_approvals),
            ("report_only", self.report_only),
            ("confine", self.confine.is_some()),
            ("audit", self.audit.syslog && layer == Layer::Project),
        ];
        let (key, _) = host_keys.into_iter().find(|(_, stated)| *stated)?;
        let fix = "move it to /etc/hookgate/policy.toml";
        Some(Fault(format!("`{key}` belongs to the host policy"), fix, Position::Key(key)))
    }
}

impl Position {
    fn offset(&self, text: &str) -> usize {
        let positions: Positions = toml::from_str(text).unwrap_or_default();
        let table = match self {
            Self::Rule(index) => positions.rule.get(*index),
            Self::Hook(index) => positions.hook.get(*index),
            Self::Key(key) => {
                let before = text.split_inclusive('\n');
                return before
                    .take_while(|line| !line.trim_start_matches([' ', '[']).starts_with(key))
                    .map(str::len)
                    .sum();
            }
        };
        table.map_or(0, |table| table.span().start)
    }
}

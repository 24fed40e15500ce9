//! Parsing a policy, and finding the faults that its types cannot rule out, each with its line.

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;
use toml::Spanned;

use crate::reading::parse_toml;
use crate::{HookEvent, Layer, Pattern, PolicyFile, SettingsError};

/// A second, lenient reading of the file that only finds where things stand.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Positions {
    rule: Vec<Spanned<toml::Value>>,
    hook: Vec<Spanned<toml::Value>>,
    action: Vec<Spanned<toml::Value>>,
}

/// What is wrong, how to fix it, and where it stands.
struct Fault(String, &'static str, Position);

enum Position {
    Rule(usize),
    Hook(usize),
    Action(usize),
    Key(&'static str),
}

impl PolicyFile {
    /// `path` only names the file in errors, and `layer` decides which keys it may hold.
    pub fn parse(path: &Path, text: &str, layer: Layer) -> Result<Self, SettingsError> {
        let file: Self = parse_toml(path, text)?;
        match file
            .rule_fault()
            .or(file.hook_fault())
            .or(file.action_fault())
            .or(file.gate_fault())
            .or(file.protected_fault())
            .or(file.undo_fault())
            .or(file.layer_fault(layer))
        {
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

    fn rule_fault(&self) -> Option<Fault> {
        let mut seen = HashSet::new();
        self.rules.iter().enumerate().find_map(|(index, rule)| {
            let (problem, fix) = match (&rule.command, &rule.path) {
                _ if !seen.insert(&rule.id) => ("is defined twice", "give each rule its own id"),
                _ if !rule.answers.is_empty() && rule.decision != crate::Decision::Allow => {
                    ("has `answers`, which is for rules that allow", "remove `answers`")
                }
                (command, _) if rule.directory.is_some() && (command.is_none() || rule.answers.is_empty()) => {
                    ("has `directory`, which is for command rules with `answers`", "remove `directory`")
                }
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

    fn action_fault(&self) -> Option<Fault> {
        let mut seen = HashSet::new();
        self.actions.iter().enumerate().find_map(|(index, action)| {
            let twice = (!seen.insert(&action.id)).then_some(("is defined twice", "give each action its own id"));
            let (problem, fix) = twice.or_else(|| action.flaw())?;
            Some(Fault(format!("action `{}` {problem}", action.id), fix, Position::Action(index)))
        })
    }

    fn gate_fault(&self) -> Option<Fault> {
        self.gate.as_ref()?.session_hours.filter(|hours| !(*hours > 0.0 && *hours <= 8760.0))?;
        let fix = "give a number of hours above 0 and up to 8760";
        Some(Fault("`session_hours` is out of range".into(), fix, Position::Key("session_hours")))
    }

    fn protected_fault(&self) -> Option<Fault> {
        let (problem, fix) = self.files.protected.iter().find_map(Pattern::flaw)?;
        Some(Fault(format!("`protected` {problem}"), fix, Position::Key("protected")))
    }

    fn undo_fault(&self) -> Option<Fault> {
        let (key, (problem, fix)) = if self.undo.keep_days == Some(0) {
            ("keep_days", ("is 0", "give 1 or more, or set `enabled = false`"))
        } else if self.undo.skip.iter().any(Pattern::is_exemption) {
            ("skip", ("has a negated pattern", "name only what need not be kept"))
        } else {
            ("skip", self.undo.skip.iter().find_map(Pattern::flaw)?)
        };
        Some(Fault(format!("`{key}` {problem}"), fix, Position::Key(key)))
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
        if layer == Layer::Host { self.relative_path_fault() } else { self.host_only_fault(layer) }
    }

    fn relative_path_fault(&self) -> Option<Fault> {
        let project = self.project.iter().map(|path| ("project", path));
        let confined = self.confine.iter().flat_map(|list| {
            list.write.iter().chain(&list.hide).chain(list.read.iter().chain(&list.sockets).flatten())
        });
        let mut paths = project.chain(confined.map(|path| ("confine", path)));
        let (key, path) = paths.find(|(_, path)| !path.is_absolute() && !path.starts_with("~"))?;
        Some(Fault(format!("`{}` is relative", path.display()), "start it with / or ~/", Position::Key(key)))
    }

    fn host_only_fault(&self, layer: Layer) -> Option<Fault> {
        let host_only = [
            ("project", self.project.is_some()),
            ("client_approvals", self.client_approvals),
            ("operator_approvals", self.operator_approvals),
            ("gate", self.gate.is_some()),
            ("action", !self.actions.is_empty()),
            ("held", self.hooks.iter().any(|hook| hook.event == HookEvent::Held)),
            ("report_only", self.report_only),
            ("confine", self.confine.is_some()),
            ("audit", self.audit.syslog && layer == Layer::Project),
        ];
        let (key, _) = host_only.into_iter().find(|(_, stated)| *stated)?;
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
            Self::Action(index) => positions.action.get(*index),
            Self::Key(key) => {
                let states_key = |line: &str| line.trim_start_matches([' ', '[']).starts_with(key);
                return text.split_inclusive('\n').take_while(|line| !states_key(line)).map(str::len).sum();
            }
        };
        table.map_or(0, |table| table.span().start)
    }
}

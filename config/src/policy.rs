//! Merging what several files state into one policy that remembers where each value came from.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::pi_tools::PiTools;
use crate::policy_file::TemporaryMode;
use crate::{Anchors, Decision, Pattern, PolicyFile, Preset, Rule, Slot};

/// Where a value of the policy came from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the other names say it all")]
pub enum Source {
    BuiltIn,
    Preset(Preset),
    File(Arc<Path>),
    /// A person's changes for one agent session.
    Session,
    /// The preset of an enrolled host.
    Enrolment,
    /// The account policy of the person whose directory is attached to this host.
    Controller,
}

impl Source {
    /// Whether somebody chose the value, rather than it being a default.
    pub fn is_stated(&self) -> bool {
        !matches!(self, Self::BuiltIn | Self::Preset(_))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuiltIn => f.write_str("built-in"),
            Self::Preset(preset) => write!(f, "preset {preset}"),
            Self::File(path) => path.display().fmt(f),
            Self::Session => f.write_str("session"),
            Self::Enrolment => f.write_str("enrolment"),
            Self::Controller => f.write_str("your own policy"),
        }
    }
}

/// A value, with where it came from.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Sourced<T> {
    pub value: T,
    pub source: Source,
}

/// What one file, or one caller, states.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the other names say it all")]
pub struct Statement {
    pub file: PolicyFile,
    pub source: Source,
    /// Where its relative temporary roots start.
    pub base: PathBuf,
    /// Present for a `lockdown` block from Pi's settings.
    pub pi_tools: Option<PiTools>,
    /// Its protected patterns take the place of the preset's, rather than adding to them.
    pub replaces_protected: bool,
}

impl Statement {
    /// A statement in hookgate's own format, with nothing that is particular to Pi.
    pub fn new(file: PolicyFile, source: Source, base: &Path) -> Self {
        Self { file, source, base: base.into(), pi_tools: None, replaces_protected: false }
    }
}

/// A directory below which anything may be deleted.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the other names say it all")]
pub struct TemporaryRoot {
    pub path: PathBuf,
    /// False for `tmp` and the like under the home and the project, which count only as real directories.
    pub may_be_link: bool,
}

/// What is in force once every layer is merged.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "docs/policy.md describes each setting")]
pub struct Policy {
    pub preset: Sourced<Preset>,
    pub protected: Vec<Sourced<Pattern>>,
    stated_access: BTreeMap<Slot, Sourced<Decision>>,
    pub temporary: Vec<Sourced<TemporaryRoot>>,
    /// Who replaced the default temporary roots, if anybody did.
    pub temporary_replaced_by: Option<Source>,
    pub command_default: Sourced<Decision>,
    pub protected_branches: Sourced<Vec<String>>,
    pub disposable_worktrees: Sourced<bool>,
    pub watch: Sourced<bool>,
    pub rules: Vec<Sourced<Rule>>,
    pub pi_tools: Option<Sourced<PiTools>>,
}

fn built_in<T>(value: T) -> Sourced<T> {
    Sourced { value, source: Source::BuiltIn }
}

impl Policy {
    /// Later statements override earlier ones, key by key. `tmpdir` is the account's `$TMPDIR`.
    pub fn merge(statements: &[Statement], anchors: &Anchors, tmpdir: Option<&Path>) -> Self {
        let mut preset = built_in(Preset::Balanced);
        for statement in statements {
            // Pi's block selects lockdown to tighten; it must not undo read-only.
            let would_loosen = statement.pi_tools.is_some() && preset.value == Preset::ReadOnly;
            if let Some(value) = statement.file.preset.filter(|_| !would_loosen) {
                preset = Sourced { value, source: statement.source.clone() };
            }
        }
        let mut policy = Self::of_preset(preset, anchors, tmpdir);
        for statement in statements {
            policy.apply(statement, anchors);
        }
        policy
    }

    fn of_preset(preset: Sourced<Preset>, anchors: &Anchors, tmpdir: Option<&Path>) -> Self {
        let source = Source::Preset(preset.value);
        let system = tmpdir.into_iter().chain([Path::new("/tmp")]);
        let system = system.map(|path| TemporaryRoot { path: path.into(), may_be_link: true });
        let named = anchors.project.iter().chain([&anchors.home]).flat_map(|parent| {
            ["tmp", ".tmp", "temp", ".temp"].map(|name| TemporaryRoot { path: parent.join(name), may_be_link: false })
        });
        let command_default = if preset.value == Preset::Lockdown { Decision::Deny } else { Decision::Allow };
        Self {
            protected: preset.value.protected().map(|value| Sourced { value, source: source.clone() }).collect(),
            stated_access: BTreeMap::new(),
            temporary: system.chain(named).map(built_in).collect(),
            temporary_replaced_by: None,
            watch: Sourced { value: preset.value == Preset::Autonomous, source: source.clone() },
            command_default: Sourced { value: command_default, source },
            protected_branches: built_in(
                ["main", "master", "develop", "staging", "production"].map(String::from).into(),
            ),
            disposable_worktrees: built_in(false),
            rules: Vec::new(),
            pi_tools: None,
            preset,
        }
    }

    fn apply(&mut self, statement: &Statement, anchors: &Anchors) {
        let file = &statement.file;
        fn stated<T>(statement: &Statement, value: T) -> Sourced<T> {
            Sourced { value, source: statement.source.clone() }
        }
        if statement.replaces_protected {
            self.protected.retain(|pattern| pattern.source.is_stated());
        }
        self.protected.extend(file.files.protected.iter().map(|pattern| stated(statement, pattern.clone())));
        let slots = Slot::all().filter_map(|slot| Some((slot, stated(statement, file.files.access.get(slot)?))));
        self.stated_access.extend(slots);
        if let Some(temporary) = &file.temporary {
            if temporary.mode == TemporaryMode::Replace {
                self.temporary.clear();
                self.temporary_replaced_by = Some(statement.source.clone());
            }
            self.temporary.extend(temporary.paths.iter().map(|path| {
                stated(statement, TemporaryRoot { path: anchors.expand(path, &statement.base), may_be_link: true })
            }));
        }
        if let Some(decision) = file.commands.default {
            self.command_default = stated(statement, decision);
        }
        if let Some(branches) = &file.commands.protected_branches {
            self.protected_branches = stated(statement, branches.clone());
        }
        if let Some(are_disposable) = file.commands.disposable_worktrees {
            self.disposable_worktrees = stated(statement, are_disposable);
        }
        if let Some(watches) = file.commands.watch {
            self.watch = stated(statement, watches);
        }
        self.rules.retain(|old| file.rules.iter().all(|new| new.id != old.value.id));
        self.rules.extend(file.rules.iter().map(|rule| stated(statement, rule.clone())));
        if let Some(tools) = &statement.pi_tools {
            self.pi_tools = Some(stated(statement, tools.clone()));
        }
    }

    /// What a layer states for the slot, else what the preset says.
    pub fn access(&self, slot: Slot) -> Sourced<Decision> {
        let preset = self.preset.value;
        let default = || Sourced { value: preset.access(slot), source: Source::Preset(preset) };
        self.stated_access.get(&slot).cloned().unwrap_or_else(default)
    }

    /// The pattern that protects `path`. The last one that matches decides.
    pub fn protection(&self, path: &Path, anchors: &Anchors) -> Option<&Sourced<Pattern>> {
        let last = self.protected.iter().rev().find(|pattern| pattern.value.matches(path, anchors))?;
        (!last.value.is_exemption()).then_some(last)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Layer;

    fn anchors() -> Anchors {
        Anchors { home: "/home".into(), project: Some("/project".into()) }
    }

    /// Each layer's source is a file named by its index.
    fn merged(layers: &[&str]) -> Policy {
        let statement = |(index, text): (usize, &&str)| {
            let path = PathBuf::from(index.to_string());
            let file = PolicyFile::parse(&path, text, Layer::Account).unwrap();
            Statement::new(file, Source::File(path.into()), Path::new("/base"))
        };
        let statements: Vec<Statement> = layers.iter().enumerate().map(statement).collect();
        Policy::merge(&statements, &anchors(), None)
    }

    #[test]
    fn a_later_layer_overrides_only_the_keys_that_it_states() {
        let policy = merged(&["preset = 'lockdown'\ncommands.default = 'allow'", "commands.default = 'ask'"]);
        assert_eq!((policy.preset.value, policy.preset.source.to_string()), (Preset::Lockdown, "0".into()));
        let default = policy.command_default;
        assert_eq!((default.value, default.source.to_string()), (Decision::Ask, "1".into()));
    }

    #[test]
    fn the_last_matching_pattern_decides_protection() {
        let policy = merged(&["files.protected = ['*.db']", "files.protected = ['!test.db']"]);
        let is_protected = |path: &str| policy.protection(Path::new(path), &anchors()).is_some();
        assert!(is_protected("/project/live.db"));
        assert!(!is_protected("/project/test.db"));
    }
}

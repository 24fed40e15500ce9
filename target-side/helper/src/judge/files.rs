//! Path rules, self-protection, confinement and the access table.

use std::path::Path;

use hookgate_config::Decision::{Allow, Ask, Deny};
use hookgate_config::{Access, Pattern, Preset, Rule, RuleOperation, Slot, Source, Sourced};
use hookgate_protocol::Kind;
use hookgate_protocol::text::{one_line, show_path};

use super::Hearing;
use crate::facts::{Act, FileFact, is_within};
use crate::settings::Standing;

fn covers(rule: &Rule, file: &FileFact) -> bool {
    let operations: &[RuleOperation] = match file.act {
        // A file's name and size are not its content; a directory's listing is.
        Act::Look if file.kind != Kind::Directory => return false,
        Act::Look | Act::Read => &[RuleOperation::Read],
        Act::Write | Act::Create | Act::Fill => &[RuleOperation::Write],
        Act::Edit => &[RuleOperation::Edit],
        Act::Remove => &[RuleOperation::Delete, RuleOperation::Other],
        Act::Mode => &[RuleOperation::Other],
    };
    rule.on.is_empty() || rule.on.iter().any(|operation| operations.contains(operation))
}

fn is_agents_note(path: &Path, home: &Path) -> bool {
    let is_note =
        |path: &Path| fast_glob::glob_match(hookgate_config::AGENTS_NOTES, path.as_os_str().as_encoded_bytes());
    path.strip_prefix(home).is_ok_and(is_note)
}

/// Completes "... would be".
fn done(file: &FileFact) -> &'static str {
    match (file.act, file.kind) {
        (Act::Look, _) => "listed",
        (Act::Read, _) => "read",
        (Act::Remove, _) => "removed",
        (Act::Mode, _) => "given another mode or owner",
        (_, Kind::Missing) => "created",
        (Act::Fill, _) => "written into",
        (Act::Write, _) => "overwritten",
        _ => "changed",
    }
}

impl<'a> Hearing<'a> {
    pub(super) fn file(&mut self, file: &FileFact) {
        if self.is_merged() {
            self.unliftable(file);
        }
        if self.path_rules(file) {
            return;
        }
        let by_deletion_steps = file.act == Act::Remove && (file.kind != Kind::File || file.holdings.is_some());
        if by_deletion_steps {
            self.deletion(file);
        }
        self.access_table(file, &file.requested, &file.resolved, by_deletion_steps);
        if file.act == Act::Read {
            // A copy hands over every secret inside.
            for path in file.inside.iter().map(|inner| file.resolved.join(inner)) {
                if self.protection(&path, &path).is_some() && !self.is_exempt(file, &path) {
                    self.access_table(file, &path, &path, false);
                }
            }
        }
        let grounds = self.grounds;
        let place = || grounds.place(&file.resolved);
        let preset = self.in_force.policy.preset.value;
        if file.blank && preset == Preset::Lockdown {
            self.find(Deny, "files.empty-write", &Source::Preset(preset), || {
                format!("{} would be left empty or blank, which lockdown refuses; delete the file instead", place())
            });
        }
        let is_control = || grounds.is_git_control(&file.resolved) || file.resolved.iter().any(|name| name == ".git");
        if file.act.changes() && !by_deletion_steps && is_control() {
            let reason = format!("{} is one of Git's control files and would be {}", place(), done(file));
            if grounds.host.enforced && self.is_merged() {
                // Git's configuration and hooks make an allowed `git` run anything.
                self.find_for_host(Ask, "files.git-control", reason.clone());
            }
            self.find(Ask, "files.git-control", &Source::BuiltIn, || reason);
        }
    }

    /// What no rule lifts.
    fn unliftable(&mut self, file: &FileFact) {
        let grounds = self.grounds;
        if file.act == Act::Remove {
            self.protected_root(file);
        }
        if let Some(guard) = &file.guard {
            let path = if guard.path.starts_with(&file.resolved) { &guard.path } else { &file.resolved };
            let decision = if grounds.host.enforced { Deny } else { guard.decision };
            let advice = if decision == Deny { "; leave it, or have a person change it by hand" } else { "" };
            self.find(decision, "self.protect", &Source::BuiltIn, || {
                format!("{} is {} and would be {}{advice}", grounds.place(path), guard.what, done(file))
            });
        }
        let Some(bounds) = &grounds.host.bounds else { return };
        let (rule, readable) = match (file.act.changes(), &bounds.read) {
            (true, _) => ("confine.write", [].as_slice()),
            (false, Some(read)) => ("confine.read", read.as_slice()),
            (false, None) => return,
        };
        if !bounds.write.iter().chain(readable).any(|bound| file.resolved.starts_with(bound)) {
            let allowed: Vec<String> = bounds.write.iter().chain(readable).map(|bound| show_path(bound)).collect();
            let advice =
                if allowed.is_empty() { "it allows none".into() } else { format!("keep to {}", allowed.join(", ")) };
            let place = grounds.place(&file.resolved);
            self.find_for_host(
                Deny,
                rule,
                format!("{place} would be {} outside the directories that this host allows; {advice}", done(file)),
            );
        }
    }

    fn rules_on(&self, file: &FileFact) -> impl Iterator<Item = (&'a Sourced<Rule>, &'a Pattern)> {
        let rules = self.in_force.policy.rules.iter().filter(|rule| covers(&rule.value, file));
        rules.filter_map(|rule| Some((rule, rule.value.path.as_ref()?)))
    }

    /// Only the resolved path earns an exemption, or a link would carry it to any file.
    fn is_exempt(&self, file: &FileFact, resolved: &Path) -> bool {
        self.rules_on(file)
            .any(|(rule, pattern)| rule.value.decision == Allow && pattern.matches(resolved, &self.in_force.anchors))
    }

    /// Applies every matching rule, and says whether one of them allows the path.
    fn path_rules(&mut self, file: &FileFact) -> bool {
        let (grounds, anchors) = (self.grounds, &self.in_force.anchors);
        let rules: Vec<_> = self.rules_on(file).collect();
        for (Sourced { value: rule, source }, pattern) in rules {
            let matches = |path: &Path| pattern.matches(path, anchors);
            let matched = if matches(&file.resolved) || rule.decision > Allow && matches(&file.requested) {
                Some(file.resolved.clone())
            } else {
                let inner = |inner: &&std::path::PathBuf| {
                    matches(&file.resolved.join(inner)) || matches(&file.requested.join(inner))
                };
                file.inside.iter().filter(|_| rule.decision > Allow).find(inner).map(|inner| file.resolved.join(inner))
            };
            if let Some(path) = matched {
                self.find(rule.decision, &rule.id, source, || {
                    let why = rule.reason.clone().unwrap_or_else(|| format!("rule {} says {}", rule.id, rule.decision));
                    format!("{} would be {}: {}", grounds.place(&path), done(file), one_line(&why))
                });
            }
        }
        self.is_exempt(file, &file.resolved)
    }

    fn protection(&self, requested: &Path, resolved: &Path) -> Option<&'a Sourced<Pattern>> {
        let (policy, anchors) = (&self.in_force.policy, &self.in_force.anchors);
        let other_name = (requested.as_os_str() != resolved.as_os_str()).then_some(requested);
        policy.protection(resolved, anchors).or_else(|| policy.protection(other_name?, anchors))
    }

    fn access_table(&mut self, file: &FileFact, requested: &Path, resolved: &Path, by_deletion_steps: bool) {
        let (grounds, policy) = (self.grounds, &self.in_force.policy);
        let preset = policy.preset.value;
        let access = match file.act {
            Act::Look | Act::Read => Access::Read,
            Act::Write | Act::Create | Act::Fill => Access::Write,
            Act::Edit => Access::Edit,
            Act::Remove | Act::Mode => Access::Other,
        };
        let internal = self.in_force.anchors.project.as_ref().is_some_and(|root| is_within(resolved, root));
        let listing_is_governed = || {
            file.kind == Kind::Directory && policy.access(Slot { internal, protected: true, access }).source.is_stated()
        };
        let leaves_alone = file.act == Act::Look || file.act == Act::Create && file.kind == Kind::Directory;
        let names_are_free = leaves_alone && preset != Preset::Lockdown && !listing_is_governed();
        let protection = if names_are_free { None } else { self.protection(requested, resolved) };
        let slot = Slot { internal, protected: protection.is_some(), access };
        let Sourced { value: mut decision, mut source } = policy.access(slot);
        // A stated slot holds to the letter. The presets' own slots bend where nothing can be lost.
        if !source.is_stated() && preset != Preset::Lockdown {
            if self.is_temporary(file) {
                decision = policy.preset.value.access(Slot { internal: true, ..slot });
            } else if let (false, false, Some(replacer)) = (internal, slot.protected, &policy.temporary_replaced_by) {
                source = if decision > Allow && self.is_temporary_by_default(file) { replacer.clone() } else { source };
            }
            let nothing_lost = file.kind == Kind::Missing
                || file.act == Act::Create
                || by_deletion_steps
                || !internal && is_agents_note(resolved, &self.in_force.anchors.home);
            if preset == Preset::Balanced && !slot.protected && nothing_lost {
                decision = Allow;
            }
        }
        if let Some(pattern) = protection.filter(|pattern| pattern.source.is_stated() && !source.is_stated()) {
            source = pattern.source.clone();
        }
        if decision == Allow && !self.explains_allow && !matches!(self.in_force.standing, Standing::Changed(_)) {
            return;
        }
        let passes_as_temporary = decision == Allow && !internal && self.is_temporary(file);
        self.find(decision, &format!("files.{slot}"), &source, || {
            let what = match protection {
                Some(pattern) => format!("is protected ({})", one_line(&pattern.value.to_string())),
                None if passes_as_temporary => "lies below a temporary root".into(),
                None if file.kind == Kind::Special => "is a device or other special file".into(),
                None => format!("is {} the project", if internal { "inside" } else { "outside" }),
            };
            let advice = if decision == Deny { "; work without it, or ask a person to change the policy" } else { "" };
            format!("{} {what} and would be {}{advice}", grounds.place(resolved), done(file))
        });
    }

    pub(super) fn is_temporary(&self, file: &FileFact) -> bool {
        file.temporary.get(self.position) == Some(&true)
    }

    /// A floor that replaces the temporary roots speaks about what the merged policy would have let go.
    pub(super) fn is_temporary_by_default(&self, file: &FileFact) -> bool {
        file.temporary.first() == Some(&true)
    }
}

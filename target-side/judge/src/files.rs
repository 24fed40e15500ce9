//! The order in which a path is judged, with self-protection, confinement and path rules.

use std::path::{Path, PathBuf};

use hookgate_config::Decision::{Allow, Ask, Deny};
use hookgate_config::{Pattern, Preset, Rule, RuleOperation, Source, Sourced};
use hookgate_protocol::Kind;
use hookgate_protocol::text::{one_line, show_path};
use hookgate_shell::Act;

use crate::check::{Check, SELF_PROTECTION, reason_of};
use crate::criteria::Confinement;
use crate::facts::{FileFact, Guard};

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

/// A path rule, and the first path that it matches.
struct RuleMatch<'a> {
    rule: &'a Sourced<Rule>,
    pattern: &'a Pattern,
    path: Option<PathBuf>,
}

impl FileFact {
    /// One ordinary file that somebody picked by name goes by the access table alone.
    pub(crate) fn goes_by_deletion_steps(&self) -> bool {
        self.act == Act::Remove && (self.kind != Kind::File || self.git.is_some())
    }
}

impl<'a> Check<'a> {
    pub(crate) fn file(&mut self, file: &FileFact) {
        if self.is_merged() {
            self.never_lifted(file);
        }
        self.path_rules(file);
        if self.is_exempt(file, &file.resolved) {
            return;
        }
        if file.redirected && !file.in_script {
            self.redirection(&file.resolved);
        }
        if file.goes_by_deletion_steps() {
            self.about_loss(file.can_be_kept(), |check| check.deletion(file));
        }
        self.access_table(file, &file.requested, &file.resolved);
        if file.act == Act::Read {
            self.secrets_inside(file);
        }
        if file.blank {
            self.blank_write(file);
        }
        if file.act.changes() && !file.goes_by_deletion_steps() {
            self.git_control(file);
        }
    }

    /// What no rule lifts.
    fn never_lifted(&mut self, file: &FileFact) {
        if file.act == Act::Remove {
            self.never_removed(file);
        }
        if let Some(guard) = &file.guard {
            self.guarded(file, guard);
        }
        if self.criteria.host.enforced && file.act == Act::Mode && self.criteria.home.starts_with(&file.resolved) {
            let reason = "sshd refuses every login if the mode of the home is wrong; leave it as it is";
            let criteria = self.criteria;
            self.find(Deny, SELF_PROTECTION, &Source::BuiltIn, || criteria.on_host(reason));
        }
        if let Some(confinement) = &self.criteria.host.confinement {
            self.confined(file, confinement);
        }
    }

    fn guarded(&mut self, file: &FileFact, guard: &Guard) {
        let criteria = self.criteria;
        let path = if guard.path.starts_with(&file.resolved) { &guard.path } else { &file.resolved };
        let decision = if criteria.host.enforced { Deny } else { guard.decision };
        let advice = if decision == Deny { "; leave it, or have a person change it by hand" } else { "" };
        self.find(decision, SELF_PROTECTION, &Source::BuiltIn, || {
            format!("{} is {} and would be {}{advice}", criteria.place(path), guard.what, file.done())
        });
    }

    fn confined(&mut self, file: &FileFact, confinement: &Confinement) {
        // The kernel stops a command's own search at a hidden path, but not its carrying that away.
        let takes_along = file.act == Act::Remove || file.act == Act::Read && self.step.is_none();
        let reaches =
            |hidden: &&PathBuf| file.resolved.starts_with(hidden) || takes_along && hidden.starts_with(&file.resolved);
        if let Some(hidden) = confinement.hide.iter().find(reaches) {
            let reason =
                format!("{} is hidden on this host, and would be {}", self.criteria.place(hidden), file.done());
            return self.find_for_host(Deny, "confine.hide", reason);
        }
        let (rule, readable) = match &confinement.read {
            _ if file.act.changes() => ("confine.write", [].as_slice()),
            Some(read) => ("confine.read", read.as_slice()),
            None => return,
        };
        let allowed = || confinement.write.iter().chain(readable);
        if allowed().any(|directory| file.resolved.starts_with(directory)) {
            return;
        }
        let names: Vec<String> = allowed().map(|directory| show_path(directory)).collect();
        let advice = if names.is_empty() { "it allows none".into() } else { format!("keep to {}", names.join(", ")) };
        let (place, done) = (self.criteria.place(&file.resolved), file.done());
        let reason = format!("{place} would be {done} outside the directories that this host allows; {advice}");
        self.find_for_host(Deny, rule, reason);
    }

    fn rules_on<'f>(&self, file: &'f FileFact) -> impl Iterator<Item = (&'a Sourced<Rule>, &'a Pattern)> + use<'a, 'f> {
        let rules = self.policy().rules.iter().filter(|rule| covers(&rule.value, file));
        rules.filter_map(|rule| Some((rule, rule.value.path.as_ref()?)))
    }

    /// Only the resolved path earns an exemption, or a link would carry it to any file.
    fn is_exempt(&self, file: &FileFact, resolved: &Path) -> bool {
        self.rules_on(file)
            .any(|(rule, pattern)| rule.value.permits() && pattern.matches(resolved, &self.in_force.anchors))
    }

    fn path_rules(&mut self, file: &FileFact) {
        let criteria = self.criteria;
        let matches = self.rule_matches(file);
        let matching = matches.iter().filter(|it| it.path.is_some());
        self.answered = matching.flat_map(|it| &it.rule.value.answers).map(String::as_str).collect();
        for RuleMatch { rule: Sourced { value: rule, source }, path, .. } in &matches {
            if let Some(path) = path {
                self.find_by_rule(rule, source, || {
                    format!("{} would be {}: {}", criteria.place(path), file.done(), one_line(&reason_of(rule)))
                });
            }
        }
    }

    /// A rule that objects also counts for the name that was asked for, and for anything inside.
    fn rule_matches(&self, file: &FileFact) -> Vec<RuleMatch<'a>> {
        let anchors = &self.in_force.anchors;
        let is_renamed = file.requested != file.resolved;
        let on_itself = |(rule, pattern): (&'a Sourced<Rule>, &'a Pattern)| {
            let matches = pattern.matches(&file.resolved, anchors)
                || is_renamed && rule.value.decision > Allow && pattern.matches(&file.requested, anchors);
            RuleMatch { rule, pattern, path: matches.then(|| file.resolved.clone()) }
        };
        let mut all: Vec<RuleMatch> = self.rules_on(file).map(on_itself).collect();
        let mut unmatched: Vec<&mut RuleMatch> =
            all.iter_mut().filter(|it| it.path.is_none() && it.rule.value.decision > Allow).collect();
        for inner in &file.inside {
            if unmatched.is_empty() {
                break;
            }
            let (resolved, requested) = (file.resolved.join(inner), is_renamed.then(|| file.requested.join(inner)));
            let covers =
                |pattern: &Pattern| requested.iter().chain([&resolved]).any(|path| pattern.matches(path, anchors));
            for matched in unmatched.extract_if(.., |it| covers(it.pattern)) {
                matched.path = Some(resolved.clone());
            }
        }
        all
    }

    /// A copy hands over every secret inside.
    fn secrets_inside(&mut self, file: &FileFact) {
        for path in file.inside.iter().map(|inner| file.resolved.join(inner)) {
            if self.protection(&path, &path).is_some() && !self.is_exempt(file, &path) {
                self.access_table(file, &path, &path);
            }
        }
    }

    fn blank_write(&mut self, file: &FileFact) {
        if self.policy().preset.value == Preset::Lockdown {
            let place = self.criteria.place(&file.resolved);
            self.find(Deny, "files.empty-write", &Source::Preset(Preset::Lockdown), || {
                format!("{place} would be left empty or blank, which lockdown refuses; delete the file instead")
            });
        }
    }

    fn git_control(&mut self, file: &FileFact) {
        let criteria = self.criteria;
        let is_scratch = self.is_temporary(file) && !criteria.host.enforced;
        let is_in_other_repository = file.resolved.iter().any(|name| name == ".git") && !is_scratch;
        if !criteria.is_git_control(&file.resolved) && !is_in_other_repository {
            return;
        }
        let reason =
            format!("{} is one of Git's control files and would be {}", criteria.place(&file.resolved), file.done());
        if criteria.host.enforced && self.is_merged() {
            // Git's configuration and hooks make an allowed `git` run anything.
            self.find_for_host(Ask, "files.git-control", reason.clone());
        }
        self.find(Ask, "files.git-control", &Source::BuiltIn, || reason);
    }
}

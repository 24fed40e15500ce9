//! Command rules, `commands.default`, and tools that touch no known file.

use std::path::{Path, PathBuf};

use hookgate_config::Decision::{self, Allow, Ask, Deny};
use hookgate_config::{Preset, Rule, Source, Sourced};
use hookgate_protocol::text::{one_line, show_path};
use hookgate_shell::{Concern, Run, wildcard_match};

use crate::check::{Check, reason_of};
use crate::criteria::PolicyKind;
use crate::ruling::Finding;

/// Why a transfer is refused on an enforced host that serves none.
pub const NO_TRANSFERS: &str =
    "this host serves no sftp, scp or rsync; use `hookgate copy FROM TO`, or ask its operator about `[gate] transfers`";

const READ_ONLY: Source = Source::Preset(Preset::ReadOnly);

/// A rule that allows is read narrowly, and one that objects is read widely.
pub fn rule_matches(rule: &Rule, run: &Run) -> bool {
    let runs_in = |directory: &PathBuf| run.known_directory().is_some_and(|own| own.starts_with(directory));
    match rule.command.as_deref() {
        _ if !rule.directory.as_ref().is_none_or(runs_in) => false,
        Some(pattern) if rule.decision == Allow => run.surely_matches(pattern),
        Some(pattern) => run.may_match(pattern),
        None => false,
    }
}

impl Check<'_> {
    fn say(&mut self, decision: Decision, rule: &str, source: &Source, sentence: &str) {
        let criteria = self.criteria;
        self.find(decision, rule, source, || criteria.on_host(&one_line(sentence)));
    }

    fn is_read_only(&self) -> bool {
        self.policy().preset.value == Preset::ReadOnly
    }

    pub(crate) fn run(&mut self, run: &Run) {
        if self.is_merged() {
            self.never_run(run);
        }
        let is_allowed_by_rule = self.command_rules(run);
        if let Some(hijacker) = &run.hijacked_by {
            self.hijacked(hijacker);
        }
        if !is_allowed_by_rule && !run.transparent {
            if !run.in_script {
                self.by_default(run);
            }
            self.concerns(run);
        }
    }

    /// What no rule lifts.
    fn never_run(&mut self, run: &Run) {
        if run.reserved {
            let sentence =
                "that hookgate command is for a person at a terminal, never for an agent; ask the person to run it";
            self.say(Deny, "self.command", &Source::BuiltIn, sentence);
        }
        if self.criteria.host.enforced && run.serves_files() {
            let sentence = match self.criteria.host.serves_transfers {
                true => {
                    "this form of transfer cannot be judged; use scp without -O, sftp, or rsync without --rsync-path"
                }
                false => NO_TRANSFERS,
            };
            self.say(Deny, "gate.refused", &Source::BuiltIn, sentence);
        }
        if self.criteria.host.serves_transfers && run.receives_push() {
            let sentence = "this form of push cannot be judged; push without --receive-pack";
            self.say(Deny, "gate.refused", &Source::BuiltIn, sentence);
        }
        if self.criteria.host.masks_everything && run.serves_git() {
            let sentence = "this host masks all that leaves it, which Git's packs do not allow; use another remote";
            self.say(Deny, "gate.refused", &Source::BuiltIn, sentence);
        }
    }

    /// Applies every matching rule, and says whether one of them allows the command.
    fn command_rules(&mut self, run: &Run) -> bool {
        let (mut is_allowed, is_list) = (false, self.policy().command_default.value > Allow);
        let applies = |rule: &Rule| match rule.command.as_deref() {
            Some(pattern) if is_list && rule.permits() => run.is_listed_by(pattern),
            _ => rule_matches(rule, run),
        };
        let matching = Vec::from_iter(self.policy().rules.iter().filter(|it| applies(&it.value)));
        self.answered = matching.iter().flat_map(|it| &it.value.answers).map(String::as_str).collect();
        for Sourced { value: rule, source } in matching {
            is_allowed |= rule.permits();
            // What allows a script is the rule for the script, and not one for a program in it.
            if run.in_script && rule.decision == Allow && self.in_force.kind == PolicyKind::Host {
                continue;
            }
            let (criteria, sentence) = (self.criteria, || format!("{} would run: {}", run.program(), reason_of(rule)));
            self.find_by_rule(rule, source, || criteria.on_host(&one_line(&sentence())));
        }
        is_allowed
    }

    /// Matters only where programs are permitted by name.
    fn hijacked(&mut self, hijacker: &str) {
        let Sourced { value: default, source } = &self.policy().command_default;
        let sentence = format!("{hijacker} could make a permitted program run something else; leave it out");
        if self.is_read_only() {
            self.say(Deny, "commands.read-only", &READ_ONLY, &sentence);
        } else if *default > Allow {
            self.say(*default, "commands.default", source, &sentence);
        }
    }

    pub(crate) fn rewritable(&mut self, program: &Path) {
        let Sourced { value: default, source } = &self.policy().command_default;
        let sentence =
            format!("this account can rewrite {}, so no rule permits it; give it to root", show_path(program));
        if *default > Allow && self.in_force.kind == PolicyKind::Host {
            self.say(*default, "commands.rewritable", source, &sentence);
        }
    }

    /// An allow-list names programs and their words, so a redirection needs a path rule of its own.
    pub(crate) fn redirection(&mut self, path: &Path) {
        let Sourced { value: default, source } = &self.policy().command_default;
        if *default > Allow {
            let sentence = format!("no rule permits a redirection to or from {}; leave it out", show_path(path));
            self.say(*default, "commands.redirection", source, &sentence);
        }
    }

    /// The operator's decision stands even while the rest of the policy only reports.
    pub(crate) fn action(&mut self, id: &str, decision: Decision) {
        if self.in_force.kind == PolicyKind::Host {
            let reason = self.criteria.on_host(&format!("the operator says {decision} to the action {id}"));
            self.find_for_host(decision, &format!("{}{id}", Finding::ACTION), reason);
        } else if self.is_read_only() {
            self.say(
                Deny,
                "commands.read-only",
                &READ_ONLY,
                "an action may change things, and the policy is read-only",
            );
        }
    }

    fn by_default(&mut self, run: &Run) {
        let program = format!("{}{}", if run.elevated.is_empty() { "" } else { "sudo " }, run.program());
        if self.is_read_only() && !run.look_only {
            let sentence = format!(
                "this use of {program} is not known to only look, and the policy is read-only; use a command that only looks"
            );
            self.say(Deny, "commands.read-only", &READ_ONLY, &sentence);
        }
        let Sourced { value: default, source } = &self.policy().command_default;
        let sentence = match default {
            Allow => "the command loses and leaks nothing that hookgate can see".into(),
            Ask => format!("no rule permits {program}"),
            Deny => format!("no rule permits {program}; use a permitted command, which `hookgate policy show` lists"),
        };
        self.say(*default, "commands.default", source, &sentence);
    }

    fn concerns(&mut self, run: &Run) {
        let is_disposable = self.policy().disposable_worktrees.value;
        let concerns = run.concerns.iter().filter(|concern| !(is_disposable && concern.in_linked_worktree));
        for Concern { rule, reason, keepable, .. } in concerns {
            self.about_loss(*keepable, |check| check.say(Ask, rule, &Source::BuiltIn, reason));
        }
        let Sourced { value: protected, source } = &self.policy().protected_branches;
        if let Some(branch) =
            run.pushes.iter().find(|&it| protected.iter().any(|glob| wildcard_match(glob.as_str(), it)))
        {
            let sentence = format!("the push would reach the protected branch {}", branch.shown());
            self.say(Ask, "git.push-protected", source, &sentence);
        }
    }

    /// What cannot be seen cannot be shown to be on an allow-list, or to only look.
    pub(crate) fn doubt(&mut self, Concern { rule, reason, .. }: &Concern) {
        let policy = self.policy();
        if *rule == Concern::SHELL_FROM_STDIN && self.criteria.host.enforced {
            let sentence =
                "this enforced host runs no shell that is fed from stdin; pass the command itself: ssh HOST 'COMMAND'";
            return self.say(Deny, rule, &Source::BuiltIn, sentence);
        }
        if self.is_read_only() {
            self.say(Deny, rule, &READ_ONLY, reason);
        } else if policy.command_default.value > Allow {
            self.say(policy.command_default.value, rule, &policy.command_default.source, reason);
        } else if self.in_force.kind == PolicyKind::Host && policy.rules.iter().any(|it| it.value.decision > Allow) {
            // The hidden part might be just what one of the operator's rules forbids.
            self.find_for_host(Ask, rule, self.criteria.on_host(&one_line(reason)));
        }
        self.say(Ask, rule, &Source::BuiltIn, reason);
    }

    pub(crate) fn shell(&mut self) {
        let policy = self.policy();
        let allows_some = policy.rules.iter().any(|it| it.value.command.is_some() && it.value.permits());
        if policy.preset.value == Preset::Lockdown && !policy.command_default.source.is_stated() && !allows_some {
            let sentence = "lockdown allows no shell commands; use the file tools instead";
            self.say(Deny, "commands.no-shell", &Source::Preset(Preset::Lockdown), sentence);
        }
        if let Some(lack) = self.criteria.host.confinement.as_ref().and_then(|it| it.lack).filter(|_| self.is_merged())
        {
            let sentence =
                format!("the policy confines commands, and this kernel cannot ({lack}); use the file operations");
            self.find_for_host(Deny, "confine.unavailable", self.criteria.on_host(&sentence));
        }
    }

    pub(crate) fn tool(&mut self, name: &str) {
        let Some(Sourced { value: tools, source }) = &self.policy().pi_tools else { return };
        if self.criteria.agent == Some("pi") && !tools.tools.iter().any(|listed| listed == name) {
            let decision = tools.custom_tools.get(name).copied().unwrap_or(Ask);
            let sentence = format!("lockdown's customTools says {decision} for the tool {name}");
            self.say(decision, "tools.custom", source, &sentence);
        }
    }
}

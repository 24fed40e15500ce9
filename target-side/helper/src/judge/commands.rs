//! Command rules, `commands.default`, and tools that touch no known file.

use hookgate_config::Decision::{self, Allow, Ask, Deny};
use hookgate_config::{Preset, Source, Sourced};
use hookgate_protocol::text::one_line;

use super::Hearing;
use crate::facts::RunFact;
use crate::settings::Standing;
use crate::shell::{self, SHELL_FROM_STDIN, rule_matches};

/// Leads a reason with the host.
fn on_host(host: Option<&str>, sentence: &str) -> String {
    host.map_or_else(|| sentence.into(), |host| format!("on {}, {sentence}", one_line(host)))
}

impl Hearing<'_> {
    fn say(&mut self, decision: Decision, rule: &str, source: &Source, sentence: &str) {
        let host = self.grounds.host_name;
        self.find(decision, rule, source, || on_host(host, &one_line(sentence)));
    }

    pub(super) fn run(&mut self, run: &RunFact) {
        let policy = &self.in_force.policy;
        let program = shell::display(run.argv.first().map_or("", String::as_str));
        if run.reserved && self.is_merged() {
            let sentence =
                "that hookgate command is for a person at a terminal, never for an agent; ask the person to run it";
            self.say(Deny, "self.command", &Source::BuiltIn, sentence);
        }
        if self.grounds.host.enforced && self.is_merged() && shell::serves_files(&run.argv) {
            self.say(
                Deny,
                "gate.refused",
                &Source::BuiltIn,
                "this host serves no sftp, scp or rsync; use `hookgate copy FROM TO`",
            );
        }
        let mut allowed = false;
        for Sourced { value: rule, source } in &policy.rules {
            if rule_matches(rule, run) {
                allowed |= rule.decision == Allow;
                let why = rule.reason.clone().unwrap_or_else(|| format!("rule {} says {}", rule.id, rule.decision));
                self.say(rule.decision, &rule.id, source, &format!("{program} would run: {why}"));
            }
        }
        let Sourced { value: default, source: default_source } = &policy.command_default;
        let read_only = policy.preset.value == Preset::ReadOnly;
        if let Some(hijacker) = &run.hijacked_by {
            let sentence = format!("{hijacker} could make a permitted program run something else; leave it out");
            if read_only {
                self.say(Deny, "commands.read-only", &Source::Preset(Preset::ReadOnly), &sentence);
            } else if *default > Allow {
                self.say(*default, "commands.default", default_source, &sentence);
            }
        }
        if allowed || run.transparent {
            return;
        }
        if read_only && !run.look_only {
            let sentence = format!(
                "{program} is not known to only look, and the policy is read-only; use a command that only looks"
            );
            self.say(Deny, "commands.read-only", &Source::Preset(Preset::ReadOnly), &sentence);
        }
        let sentence = match default {
            Allow => "the command loses and leaks nothing that hookgate can see".into(),
            Ask => format!("no rule permits {program}"),
            Deny => format!("no rule permits {program}; use a permitted command, which `hookgate policy show` lists"),
        };
        self.say(*default, "commands.default", default_source, &sentence);
        for (rule, concern) in &run.concerns {
            self.say(Ask, rule, &Source::BuiltIn, concern);
        }
        let Sourced { value: protected, source } = &policy.protected_branches;
        let is_protected = |branch: &&String| protected.iter().any(|glob| shell::wildcard_match(glob, branch));
        if let Some(branch) = run.pushes.iter().find(is_protected) {
            self.say(Ask, "git.push-protected", source, &format!("the push would reach the protected branch {branch}"));
        }
    }

    /// What cannot be seen cannot be shown to be on an allow-list, or to only look.
    pub(super) fn doubt(&mut self, rule: &str, reason: &str) {
        let policy = &self.in_force.policy;
        if rule == SHELL_FROM_STDIN && self.grounds.host.enforced {
            let sentence =
                "this enforced host runs no shell that is fed from stdin; pass the command itself: ssh HOST 'COMMAND'";
            return self.say(Deny, rule, &Source::BuiltIn, sentence);
        }
        if policy.preset.value == Preset::ReadOnly {
            self.say(Deny, rule, &Source::Preset(Preset::ReadOnly), reason);
        } else if policy.command_default.value > Allow {
            self.say(policy.command_default.value, rule, &policy.command_default.source, reason);
        } else if self.in_force.standing == Standing::Host
            && policy.rules.iter().any(|stated| stated.value.decision > Allow)
        {
            // The hidden part might be just what one of the operator's rules forbids.
            let reason = on_host(self.grounds.host_name, &one_line(reason));
            self.find_for_host(Ask, rule, reason);
        }
        self.say(Ask, rule, &Source::BuiltIn, reason);
    }

    pub(super) fn shell(&mut self) {
        let policy = &self.in_force.policy;
        let lists_commands =
            policy.rules.iter().any(|rule| rule.value.command.is_some() && rule.value.decision == Allow);
        if policy.preset.value == Preset::Lockdown && !policy.command_default.source.is_stated() && !lists_commands {
            let sentence = "lockdown allows no shell commands; use the file tools instead";
            self.say(Deny, "commands.no-shell", &Source::Preset(Preset::Lockdown), sentence);
        }
        if self.is_merged() && self.grounds.host.bounds.as_ref().is_some_and(|bounds| !bounds.enforceable) {
            let sentence = "the policy confines commands, and this kernel cannot (Landlock, Linux 6.2 or later); use the file operations";
            let reason = on_host(self.grounds.host_name, sentence);
            self.find_for_host(Deny, "confine.unavailable", reason);
        }
    }

    pub(super) fn tool(&mut self, name: &str) {
        let Some(Sourced { value: tools, source }) = &self.in_force.policy.pi_tools else { return };
        if self.grounds.agent == Some("pi") && !tools.tools.iter().any(|listed| listed == name) {
            let decision = tools.custom_tools.get(name).copied().unwrap_or(Ask);
            self.say(
                decision,
                "tools.custom",
                source,
                &format!("lockdown's customTools says {decision} for the tool {name}"),
            );
        }
    }
}

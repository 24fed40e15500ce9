//! Puts each fact to each policy, and records what they say.

use hookgate_config::{Decision, Policy, Preset, Rule, Source};
use hookgate_protocol::text::{one_line, shorten, show_path};
use hookgate_shell::Act;

use crate::criteria::{Criteria, Governs, PolicyInForce, PolicyKind};
use crate::facts::{About, Fact};
use crate::ruling::{Finding, Keeping, Ruling};

const LONGEST_STEP: usize = 160;
/// The rule for a change to the files that hookgate's own protection rests on.
pub(crate) const SELF_PROTECTION: &str = "self.protect";

/// One policy applied to one fact. Its methods for each kind of fact are in the files beside this one.
pub(crate) struct Check<'a> {
    pub(crate) criteria: Criteria<'a>,
    pub(crate) in_force: &'a PolicyInForce,
    /// The policy's place in [`Criteria::policies`].
    pub(crate) position: usize,
    /// False when only the objections are wanted.
    pub(crate) explains_allow: bool,
    /// `None` unless the fact comes from a command.
    pub(crate) step: Option<&'a str>,
    hint: Option<&'a str>,
    /// The findings that are being made are only about a loss that undo can keep.
    is_about_loss: bool,
    /// The fact is about a path that undo puts back.
    puts_back: bool,
    /// The rules whose questions about this fact are lifted by a rule's `answers`.
    pub(crate) answered: Vec<&'a str>,
    ruling: &'a mut Ruling,
}

pub(crate) fn rule_on(facts: &[Fact], criteria: Criteria, explains_allow: bool) -> Ruling {
    let mut ruling = Ruling::new(criteria.host);
    deny_for_broken_settings(facts, criteria, &mut ruling);
    for fact in facts {
        for (position, in_force) in criteria.policies.iter().enumerate() {
            Check::new(fact, (position, in_force), criteria, explains_allow, &mut ruling).on(&fact.about);
        }
    }
    ruling
}

/// The rule that denies while a settings file cannot be read.
pub const SETTINGS_BROKEN: &str = "settings.broken";

fn deny_for_broken_settings(facts: &[Fact], criteria: Criteria, ruling: &mut Ruling) {
    let removes = facts.iter().any(|fact| matches!(&fact.about, About::File(file) if file.act == Act::Remove));
    let relevant = criteria.broken.iter().filter(|broken| broken.governs == Governs::Everything || removes);
    for error in criteria.host.error.iter().chain(relevant.map(|broken| &broken.error)) {
        let reason = format!("broken settings deny what they could have governed. {}", one_line(&error.to_string()));
        ruling.add(Finding::new(Decision::Deny, SETTINGS_BROKEN, show_path(&error.file), criteria.on_host(&reason)));
    }
}

impl<'a> Check<'a> {
    pub(crate) fn new(
        Fact { about, step }: &'a Fact,
        (position, in_force): (usize, &'a PolicyInForce),
        criteria: Criteria<'a>,
        explains_allow: bool,
        ruling: &'a mut Ruling,
    ) -> Self {
        Self {
            criteria,
            in_force,
            position,
            explains_allow,
            step: step.as_deref(),
            hint: if let About::File(file) = about { file.hint } else { None },
            is_about_loss: false,
            puts_back: matches!(about, About::File(file) if file.put_back),
            answered: Vec::new(),
            ruling,
        }
    }

    pub(crate) fn on(mut self, about: &About) {
        match about {
            About::File(file) => self.file(file),
            About::Run(run) => self.run(run),
            About::Doubt(doubt) => self.doubt(doubt),
            About::Shell => self.shell(),
            About::Action(id, decision) => self.action(id, *decision),
            About::Rewritable(program) => self.rewritable(program),
            About::Tool(name) => self.tool(name),
            About::Mark(reason) => self.find(Decision::Deny, "secrets.mark", &Source::BuiltIn, || reason.clone()),
        }
    }

    pub(crate) fn policy(&self) -> &'a Policy {
        &self.in_force.policy
    }

    /// What no policy can lift is checked once, along with the merged one.
    pub(crate) fn is_merged(&self) -> bool {
        self.in_force.kind == PolicyKind::Merged
    }

    /// Makes findings whose only stake, if `can_be_kept`, is something that undo can keep.
    pub(crate) fn about_loss(&mut self, can_be_kept: bool, find: impl FnOnce(&mut Self)) {
        self.is_about_loss = can_be_kept;
        find(self);
        self.is_about_loss = false;
    }

    /// Records what the policy says. A floor speaks only through what it states, unless it states a preset.
    pub(crate) fn find(&mut self, decision: Decision, rule: &str, source: &Source, reason: impl FnOnce() -> String) {
        if decision == Decision::Ask && self.answered.contains(&rule) {
            return;
        }
        let source = if self.is_merged() || source.is_stated() { source } else { &self.policy().preset.source };
        let from_host = self.in_force.kind == PolicyKind::Host;
        match &self.in_force.kind {
            PolicyKind::Merged => {}
            _ if !source.is_stated() => return,
            PolicyKind::Changed(file) => return self.ruling.add(Finding::changed_file(self.criteria, file)),
            PolicyKind::Floor | PolicyKind::Carried | PolicyKind::Host if decision == Decision::Allow => return,
            PolicyKind::Floor | PolicyKind::Carried | PolicyKind::Host => {}
        }
        if self.ruling.has_room_for(decision, from_host, source.is_stated()) {
            self.record(decision, rule, source, from_host, reason());
        }
    }

    /// What one of the policy's own rules says. The host's allow is worth recording, since it is what really allows.
    pub(crate) fn find_by_rule(&mut self, rule: &Rule, source: &Source, reason: impl FnOnce() -> String) {
        if rule.decision == Decision::Allow && self.in_force.kind == PolicyKind::Host && self.explains_allow {
            self.ruling.allow_for_host(Finding::new(Decision::Allow, &rule.id, source.to_string(), reason()));
        } else {
            self.find(rule.decision, &rule.id, source, reason);
        }
    }

    /// A finding that the host's operator stands behind, whichever policy is being applied.
    pub(crate) fn find_for_host(&mut self, decision: Decision, rule: &str, reason: String) {
        self.record(decision, rule, &Source::File(self.criteria.host.path.as_path().into()), true, reason);
    }

    fn record(&mut self, decision: Decision, rule: &str, source: &Source, from_host: bool, mut reason: String) {
        // Putting back needs no yes, unless it could loosen the guard, or the host would take no yes from this caller.
        let needs_yes = rule == SELF_PROTECTION || from_host && self.criteria.host.denies_own_questions();
        if self.puts_back && decision == Decision::Ask && !needs_yes {
            return;
        }
        let keeping = match self.policy().preset.value {
            _ if !self.is_about_loss || decision != Decision::Ask => Keeping::NoHelp,
            Preset::Autonomous => Keeping::Answers,
            Preset::Balanced | Preset::Lockdown | Preset::ReadOnly => Keeping::Covers,
        };
        if let Some(hint) = self.hint.filter(|_| decision > Decision::Allow) {
            reason += &format!("; {hint}");
        }
        if let Some(step) = self.step.filter(|_| decision > Decision::Allow) {
            reason += &format!(" (step: {})", one_line(&shorten(step, LONGEST_STEP)));
        }
        self.ruling.add(Finding {
            decision,
            rule: rule.into(),
            source: source.to_string(),
            reason,
            from_host,
            is_question: false,
            keeping,
        });
    }
}

/// The reason that a rule gives, or one made from its name.
pub(crate) fn reason_of(rule: &Rule) -> String {
    rule.reason.clone().unwrap_or_else(|| format!("rule {} says {}", rule.id, rule.decision))
}

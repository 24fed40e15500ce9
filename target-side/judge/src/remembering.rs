//! How a yes to a question could be remembered: for a session by its keys, and for good by rules.

use std::collections::BTreeSet;

use hookgate_config::{Decision, Pattern, Rule, RuleOperation, Source, Sourced};
use hookgate_protocol::digest::sha256;
use hookgate_protocol::questions::Asker;
use hookgate_shell::Act;

use crate::check::{Check, SELF_PROTECTION, rule_on};
use crate::criteria::{Criteria, PolicyInForce, PolicyKind};
use crate::facts::{About, Fact, Project};
use crate::ruling::{Finding, Ruling};

/// Nobody would read more rules than this before agreeing to them.
const MOST_RULES: usize = 5;
/// A question about more things than this is remembered only as a whole.
const MOST_KEYS: usize = 200;

/// What one policy asks about one fact.
struct Asked<'a> {
    about: &'a About,
    step: Option<&'a str>,
    in_force: &'a PolicyInForce,
    findings: Vec<Finding>,
}

fn is_never_remembered(finding: &Finding) -> bool {
    finding.from_host || [SELF_PROTECTION, Finding::CHANGED_FILE].contains(&finding.rule.as_str())
}

impl<'a> Criteria<'a> {
    /// `ruling` is the one on `facts`, with whatever else objects. `event` tells the whole event from any other.
    pub fn asker(self, facts: &'a [Fact], ruling: &Ruling, event: &str) -> Asker {
        let asked = self.asked(facts);
        let findings = || asked.iter().flat_map(|asked| &asked.findings);
        if findings().chain(ruling.objections()).any(is_never_remembered) {
            return Asker::default();
        }
        let known: BTreeSet<&str> = findings().map(|finding| finding.rule.as_str()).collect();
        let others = Vec::from_iter(ruling.objections().filter(|finding| !known.contains(finding.rule.as_str())));
        let mut keys: BTreeSet<String> = asked.iter().flat_map(|asked| asked.keys(event)).collect();
        keys.extend(others.iter().map(|finding| sha256(format!("{} {} {event}", finding.rule, finding.reason))));
        let keys = if keys.len() > MOST_KEYS { vec![sha256(String::from_iter(keys))] } else { Vec::from_iter(keys) };
        // An enforced host lets no client change a policy.
        let may_add_rules = others.is_empty() && !self.host.enforced;
        let rules = may_add_rules.then(|| self.rules_that_answer(&asked, facts)).flatten();
        Asker { keys, ..rules.unwrap_or_default() }
    }

    /// Each policy by itself, since a ruling shows only one of two that ask the same.
    fn asked(self, facts: &'a [Fact]) -> Vec<Asked<'a>> {
        let mut all = Vec::new();
        for fact in facts {
            for (position, in_force) in self.policies.iter().enumerate() {
                let mut ruling = Ruling::new(self.host);
                Check::new(fact, (position, in_force), self, false, &mut ruling).on(&fact.about);
                let (findings, step) = (Vec::from_iter(ruling.objections().cloned()), fact.step.as_deref());
                all.extend((!findings.is_empty()).then_some(Asked { about: &fact.about, step, in_force, findings }));
            }
        }
        all
    }

    /// The rules are tried, so that none is offered that would leave the question standing.
    fn rules_that_answer(self, asked: &[Asked], facts: &[Fact]) -> Option<Asker> {
        let mut asker = Asker::default();
        for one in asked {
            let rules = match one.in_force.kind {
                PolicyKind::Merged => &mut asker.rules,
                PolicyKind::Carried => &mut asker.floor_rules,
                PolicyKind::Floor | PolicyKind::Host | PolicyKind::Changed(_) => return None,
            };
            let rule = one.rule(self.projects)?;
            if rules.iter().all(|known| known.id != rule.id) {
                rules.push(rule);
            }
            (rules.len() <= MOST_RULES).then_some(())?;
        }
        let mut policies = self.policies.to_vec();
        for PolicyInForce { policy, kind, .. } in &mut policies {
            let rules = match kind {
                PolicyKind::Merged => asker.rules.as_slice(),
                PolicyKind::Carried => &asker.floor_rules,
                PolicyKind::Floor | PolicyKind::Host | PolicyKind::Changed(_) => &[],
            };
            policy.rules.extend(rules.iter().map(|rule| Sourced { value: rule.clone(), source: Source::Session }));
        }
        (rule_on(facts, Criteria { policies: &policies, ..self }, false).decision() == Decision::Allow).then_some(asker)
    }
}

impl Asked<'_> {
    /// No figure counts, such as the number of files, since that changes as the work goes on.
    fn keys(&self, event: &str) -> Vec<String> {
        let subject = match self.about {
            // What becomes of the content matters as much as the path.
            About::File(file) if file.act == Act::Read => format!("{:?} {event}", file.resolved),
            About::File(file) => format!("{:?} {:?}", operation(file.act), file.resolved),
            About::Run(run) => format!("{:?} {:?} {:?} {:?}", run.argv, run.directory, run.input, self.step),
            About::Tool(name) => name.clone(),
            About::Doubt(_) | About::Action(..) | About::Rewritable(_) | About::Shell | About::Mark(_) => event.into(),
        };
        self.findings.iter().map(|finding| sha256(format!("{} {subject}", finding.rule))).collect()
    }

    /// The narrowest that allows this very fact.
    fn rule(&self, projects: &[Project]) -> Option<Rule> {
        let answers = Vec::from_iter(BTreeSet::from_iter(self.findings.iter().map(|finding| finding.rule.clone())));
        let (command, directory, path, on) = match self.about {
            // A rule cannot say what a program may be given to read.
            About::Run(run) if run.input.is_none() => {
                let directory = run.known_directory()?;
                let project = projects.iter().map(|project| &project.root).find(|root| directory.starts_with(root));
                let directory = project.cloned().or(Some(directory)).filter(|it| it.to_str().is_some())?;
                (Some(run.as_pattern()?), Some(directory), None, Vec::new())
            }
            // Nor can it say where a secret may go.
            About::File(_) if answers.iter().any(|rule| rule.ends_with(".protected.read")) => return None,
            About::File(file) => (None, None, Some(Pattern::exactly(&file.resolved)?), vec![operation(file.act)]),
            _ => return None,
        };
        let digest = sha256(format!("{command:?} {directory:?} {path:?} {on:?} {answers:?}"));
        let (id, decision) = (format!("always-{digest:.8}"), Decision::Allow);
        let (matches, ignores) = Default::default();
        Some(Rule { id, command, path, on, decision, answers, directory, reason: None, matches, ignores })
    }
}

fn operation(act: Act) -> RuleOperation {
    match act {
        Act::Look | Act::Read => RuleOperation::Read,
        Act::Write | Act::Create | Act::Fill => RuleOperation::Write,
        Act::Edit => RuleOperation::Edit,
        Act::Remove => RuleOperation::Delete,
        Act::Mode => RuleOperation::Other,
    }
}

//! Findings, and the one verdict that they add up to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hookgate_config::Decision;
use hookgate_protocol::text::show_path;
use hookgate_protocol::{ALSO, Code, Failure, Verdict};
use hookgate_shell::Concern;

use crate::criteria::{Criteria, HostRules};

/// A glob can yield thousands of findings that all say the same. Of one rule this many are shown, and the rest counted.
const MOST_OF_A_KIND: usize = 6;

/// What one rule or hook says about one part of an event.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// Its answer.
    pub decision: Decision,
    /// The rule's name.
    pub rule: String,
    /// Where the rule comes from.
    pub source: String,
    /// For a person.
    pub reason: String,
    /// The host's operator stands behind it.
    pub from_host: bool,
    /// It is one of the host's questions, which has become a denial because no client may answer it.
    pub is_question: bool,
    /// What it would mean for a question that the event can be undone.
    pub keeping: Keeping,
}

/// What keeping an event's losses does for a question about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Keeping {
    /// More is at stake than what can be kept.
    NoHelp,
    /// Nothing else is at stake, but the policy asks all the same.
    Covers,
    /// The policy needs no yes once that is kept.
    Answers,
}

impl Finding {
    /// The rule for a trusted file that has changed.
    pub const CHANGED_FILE: &str = "trust.changed";

    /// How the rule of a named action starts.
    pub const ACTION: &str = "action.";

    /// One that is not the host's.
    pub fn new(decision: Decision, rule: &str, source: impl Into<String>, reason: String) -> Self {
        let (rule, source) = (rule.into(), source.into());
        Self { decision, rule, source, reason, from_host: false, is_question: false, keeping: Keeping::NoHelp }
    }

    /// The host asks, unless the loss is kept.
    fn is_hosts_unless_kept(&self) -> bool {
        self.from_host && self.decision == Decision::Ask && self.keeping == Keeping::Answers
    }

    /// Whether it is a question, be it one of the host's that has become a denial.
    pub fn asks(&self) -> bool {
        self.decision == Decision::Ask || self.is_question
    }

    /// Stands in for whatever a trusted file that has changed would have said.
    pub fn changed_file(criteria: Criteria, file: &Path) -> Self {
        let reason = format!(
            "{} changed after it was trusted, or is gone; a person should review it and run `hookgate trust`",
            criteria.place(file)
        );
        Self::new(Decision::Ask, Self::CHANGED_FILE, show_path(file), reason)
    }
}

/// The findings on one event. The strictest decides. By itself it clears nothing: see [`crate::Judged`].
#[must_use]
#[derive(Clone, Debug)]
pub struct Ruling {
    findings: Vec<Finding>,
    /// The reasons past [`MOST_OF_A_KIND`], by their kind.
    counted: BTreeMap<(Decision, String, Keeping), BTreeSet<String>>,
    reported: Option<Finding>,
    notes: Vec<String>,
    report_only: bool,
    host_questions_deny: bool,
    has_operator: bool,
    /// The first of the host policy's rules that allows.
    allowed_by_host: Option<Finding>,
    /// The rules whose questions the operator has answered, and those of them that did ask.
    granted: Vec<String>,
    lifted: Vec<Finding>,
}

impl Ruling {
    /// One with no finding yet.
    pub fn new(host: &HostRules) -> Self {
        Self {
            findings: Vec::new(),
            counted: BTreeMap::new(),
            reported: None,
            notes: Vec::new(),
            report_only: host.report_only,
            host_questions_deny: host.denies_own_questions(),
            has_operator: host.operator_approvals,
            allowed_by_host: None,
            granted: Vec::new(),
            lifted: Vec::new(),
        }
    }

    /// One allowing finding is enough to name the rule, and one that somebody stated names it best.
    pub(crate) fn has_room_for(&self, decision: Decision, from_host: bool, stated: bool) -> bool {
        let most = match decision {
            Decision::Allow if stated => 2,
            Decision::Allow => 1,
            Decision::Ask | Decision::Deny => return true,
        };
        self.findings.iter().filter(|known| known.decision == decision && known.from_host == from_host).count() < most
    }

    /// Adds a finding, unless it is there already.
    pub fn add(&mut self, mut finding: Finding) {
        if finding.asks() && self.granted.contains(&finding.rule) {
            let is_new = self.lifted.iter().all(|known| known.rule != finding.rule);
            return self.lifted.extend(is_new.then_some(finding));
        }
        if finding.from_host && finding.decision == Decision::Allow {
            return self.allow_for_host(finding);
        }
        if finding.from_host
            && finding.decision == Decision::Ask
            && self.host_questions_deny
            && finding.keeping != Keeping::Answers
        {
            (finding.decision, finding.is_question) = (Decision::Deny, true);
            if !self.has_operator {
                finding.reason += "; this host takes no approvals from clients, so ask its operator";
            }
        }
        if finding.from_host && self.report_only && !finding.rule.starts_with(Finding::ACTION) {
            if self.reported.as_ref().is_none_or(|known| known.decision < finding.decision) {
                self.reported = Some(finding);
            }
        } else if let Some(known) = self
            .findings
            .iter_mut()
            .find(|known| (known.decision, &known.reason) == (finding.decision, &finding.reason))
            .filter(|known| known.from_host || !finding.is_hosts_unless_kept())
        {
            // Of two policies that ask the same, the stricter stands.
            if finding.keeping < known.keeping && known.keeping == Keeping::Answers {
                *known = finding;
            }
        } else {
            self.show_or_count(finding);
        }
    }

    pub(crate) fn allow_for_host(&mut self, finding: Finding) {
        self.allowed_by_host.get_or_insert(finding);
    }

    /// Drops the questions of these rules, now and whenever they are added.
    pub(crate) fn grant(&mut self, rules: &[String]) {
        self.granted.extend_from_slice(rules);
        let answered = Vec::from_iter(self.findings.extract_if(.., |it| it.asks() && rules.contains(&it.rule)));
        self.counted
            .retain(|(decision, rule, _), _| answered.iter().all(|it| (it.decision, &it.rule) != (*decision, rule)));
        answered.into_iter().for_each(|finding| self.add(finding));
    }

    /// The rules that the operator has granted.
    pub fn granted(&self) -> &[String] {
        &self.granted
    }

    /// Those of them whose questions would have stood.
    pub fn lifted(&self) -> impl Iterator<Item = &String> {
        self.lifted.iter().map(|finding| &finding.rule)
    }

    /// Whether it objects, and only with questions, be they the host's.
    pub fn only_asks(&self) -> bool {
        self.decision() > Decision::Allow && self.objections().all(Finding::asks)
    }

    fn show_or_count(&mut self, finding: Finding) {
        let is_of_its_kind = |known: &&Finding| {
            (known.decision, &known.rule, known.from_host, known.keeping)
                == (finding.decision, &finding.rule, finding.from_host, finding.keeping)
        };
        if finding.decision == Decision::Allow || self.findings.iter().filter(is_of_its_kind).count() < MOST_OF_A_KIND {
            self.findings.push(finding);
        } else {
            self.counted.entry((finding.decision, finding.rule, finding.keeping)).or_default().insert(finding.reason);
        }
    }

    /// Adds a remark that decides nothing.
    pub fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        other.findings.into_iter().chain(other.reported).chain(other.lifted).for_each(|finding| self.add(finding));
        for (kind, reasons) in other.counted {
            self.counted.entry(kind).or_default().extend(reasons);
        }
        other.notes.into_iter().for_each(|note| self.note(note));
    }

    /// Whether keeping what the event loses would leave no objection, where there is one now.
    pub fn is_answered_by_keeping(&self) -> bool {
        self.decision() == Decision::Ask && self.objections().all(|finding| finding.keeping == Keeping::Answers)
    }

    /// Turns into an allow what only asked about losses that are now kept.
    pub(crate) fn lift_kept(&mut self) {
        if self.is_answered_by_keeping() {
            let first = self.deciding().cloned();
            self.allowed_by_host = None;
            self.findings.retain(|finding| finding.decision == Decision::Allow);
            self.findings.extend(first.map(|first| Finding { decision: Decision::Allow, ..first }));
            self.counted.clear();
        }
    }

    /// Whether keeping would answer a question, though perhaps not all.
    pub fn depends_on_keeping(&self) -> bool {
        self.is_answered_by_keeping() || self.findings.iter().chain(&self.reported).any(Finding::is_hosts_unless_kept)
    }

    /// The host is content once the losses are kept, even where another policy still asks.
    pub(crate) fn lift_hosts_kept(&mut self) {
        self.findings.retain(|finding| !finding.is_hosts_unless_kept());
        self.reported.take_if(|would| would.is_hosts_unless_kept());
    }

    /// A question of the host's that waited to be answered by keeping, and was not, is a denial like its others.
    pub(crate) fn close_questions(&mut self) {
        let mut open = Vec::from_iter(self.findings.extract_if(.., |it| it.is_hosts_unless_kept()));
        open.extend(self.reported.take_if(|it| it.is_hosts_unless_kept()));
        open.into_iter().for_each(|finding| self.add(Finding { keeping: Keeping::Covers, ..finding }));
    }

    /// The strictest answer.
    pub fn decision(&self) -> Decision {
        self.findings.iter().map(|finding| finding.decision).max().unwrap_or(Decision::Allow)
    }

    /// The findings that ask or deny.
    pub fn objections(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.decision > Decision::Allow)
    }

    /// Whether `earlier` had each of these objections, in the same words.
    pub fn adds_nothing_to(&self, earlier: &Self) -> bool {
        let is_known = |new: &Finding| {
            earlier
                .objections()
                .any(|old| (old.decision, &old.rule, &old.reason) == (new.decision, &new.rule, &new.reason))
        };
        let counted = |ruling: &Self| String::from_iter(ruling.counted_reasons());
        self.objections().all(is_known) && ["", &counted(earlier)].contains(&counted(self).as_str())
    }

    /// Whether a person is asked if a secret may be shown. `shows_file` says that the work prints a secret file that
    /// it reads, and does not only copy or send it.
    pub fn asks_to_reveal(&self, shows_file: bool) -> bool {
        let is_about_secret = |rule: &str| {
            let is_read = rule.ends_with(".protected.read") || rule == "remote.secret";
            shows_file && is_read || [Concern::PRINTED_SECRET, Concern::EXPOSED_SECRET].contains(&rule)
        };
        self.decision() == Decision::Ask && self.objections().any(|finding| is_about_secret(&finding.rule))
    }

    /// The reasons of the objections that a verdict only counts.
    pub fn counted_reasons(&self) -> impl Iterator<Item = &str> {
        self.counted.values().flatten().map(String::as_str)
    }

    /// What a report-only host policy would have stopped.
    pub fn reported(&self) -> Option<&Finding> {
        self.reported.as_ref()
    }

    /// The first of the strictest findings; for an allow, the operator's word, or else the last.
    fn deciding(&self) -> Option<&Finding> {
        match self.decision() {
            Decision::Allow => self.lifted.first().or(self.allowed_by_host.as_ref()).or(self.findings.last()),
            decision => self.findings.iter().find(|finding| finding.decision == decision),
        }
    }

    /// The ruling as the protocol reports it, without the resources.
    pub fn verdict(&self) -> Verdict {
        let mut verdict = Verdict::built_in(Decision::Allow, "default", "nothing stands against it".into());
        if let Some(deciding) = self.deciding() {
            (verdict.decision, verdict.rule) = (self.decision(), deciding.rule.clone());
            (verdict.source, verdict.reason) = (deciding.source.clone(), deciding.reason.clone());
            // One answer covers every question, so the person must see them all.
            let others = self.objections().filter(|other| other.decision == deciding.decision && *other != deciding);
            verdict.notes.extend(others.map(|other| format!("{ALSO}{}", other.reason)));
            let counted = self.counted.iter().filter(|((decision, ..), _)| *decision == deciding.decision);
            verdict
                .notes
                .extend(counted.map(|((_, rule, _), more)| format!("{ALSO}{} more under the rule {rule}", more.len())));
        }
        verdict.notes.extend(self.notes.iter().cloned());
        if let Some(would) = &self.reported {
            verdict.notes.push(format!("the report-only host policy would {}: {}", would.decision, would.reason));
        }
        verdict
    }

    /// Fails for a denial, and for a question that a person has not `approved`.
    pub fn permits(&self, approved: bool) -> Result<(), Failure> {
        match self.decision() {
            Decision::Deny => Err(Failure::new(Code::Denied, self.verdict().reason)),
            Decision::Ask if !approved => {
                Err(Failure::new(Code::NotApproved, format!("not approved: {}", self.verdict().reason)))
            }
            Decision::Ask | Decision::Allow => Ok(()),
        }
    }
}

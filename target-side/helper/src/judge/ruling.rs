//! Findings, and the one verdict that they add up to.

use std::path::Path;

use hookgate_config::Decision;
use hookgate_protocol::text::show_path;
use hookgate_protocol::{ALSO, Code, Failure, Verdict};

use super::Grounds;
use crate::settings::HostPolicy;

/// A glob can yield thousands of findings that all say the same.
const MOST_OF_A_KIND: usize = 6;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Finding {
    pub(crate) decision: Decision,
    pub(crate) rule: String,
    pub(crate) source: String,
    pub(crate) reason: String,
    pub(crate) from_host: bool,
}

impl Finding {
    pub(crate) const CHANGED_FILE: &str = "trust.changed";

    pub(crate) fn new(decision: Decision, rule: &str, source: impl Into<String>, reason: String) -> Self {
        Self { decision, rule: rule.into(), source: source.into(), reason, from_host: false }
    }

    pub(crate) fn changed_file(grounds: Grounds, file: &Path) -> Self {
        let reason = format!(
            "{} changed after it was trusted, or is gone; a person should review it and run `hookgate trust`",
            grounds.place(file)
        );
        Self::new(Decision::Ask, Self::CHANGED_FILE, show_path(file), reason)
    }
}

#[must_use]
#[derive(Clone, Debug)]
pub(crate) struct Ruling {
    findings: Vec<Finding>,
    /// What a report-only host policy would have stopped.
    pub(crate) reported: Option<Finding>,
    pub(crate) notes: Vec<String>,
    report_only: bool,
    host_questions_deny: bool,
}

/// Proof that a ruling allowed `T`, or that a person approved it. Only this module can make one.
pub(crate) struct Cleared<T>(T);

impl<T> Cleared<T> {
    pub(crate) fn into_inner(self) -> T {
        self.0
    }
}

impl Ruling {
    pub(crate) fn new(host: &HostPolicy) -> Self {
        Self {
            findings: Vec::new(),
            reported: None,
            notes: Vec::new(),
            report_only: host.file.report_only,
            host_questions_deny: host.enforced && !host.file.client_approvals,
        }
    }

    /// One allowing finding is enough to name the rule, and one that somebody stated names it best.
    pub(super) fn has_room_for(&self, decision: Decision, from_host: bool, stated: bool) -> bool {
        let alike =
            self.findings.iter().filter(|known| known.decision == decision && known.from_host == from_host).count();
        alike < if decision == Decision::Allow { 1 + usize::from(stated) } else { MOST_OF_A_KIND }
    }

    pub(crate) fn add(&mut self, mut finding: Finding) {
        if finding.from_host && finding.decision == Decision::Ask && self.host_questions_deny {
            finding.decision = Decision::Deny;
            finding.reason += "; this host takes no approvals from clients, so ask its operator";
        }
        if finding.from_host && self.report_only {
            if self.reported.as_ref().is_none_or(|known| known.decision < finding.decision) {
                self.reported = Some(finding);
            }
        } else if !self
            .findings
            .iter()
            .any(|known| known.reason == finding.reason && known.decision == finding.decision)
        {
            self.findings.push(finding);
        }
    }

    pub(crate) fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// The first of the strictest findings; among allowing ones, the last.
    fn deciding(&self) -> Option<&Finding> {
        match self.decision() {
            Decision::Allow => self.findings.last(),
            decision => self.findings.iter().find(|finding| finding.decision == decision),
        }
    }

    pub(crate) fn decision(&self) -> Decision {
        self.findings.iter().map(|finding| finding.decision).max().unwrap_or(Decision::Allow)
    }

    pub(crate) fn objections(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.decision > Decision::Allow)
    }

    pub(crate) fn verdict(&self) -> Verdict {
        let mut verdict = Verdict::built_in(Decision::Allow, "default", "nothing stands against it".into());
        if let Some(deciding) = self.deciding() {
            (verdict.decision, verdict.rule) = (deciding.decision, deciding.rule.clone());
            (verdict.source, verdict.reason) = (deciding.source.clone(), deciding.reason.clone());
            // One answer covers every question, so the person must see them all.
            let others = self.objections().filter(|other| other.decision == deciding.decision && *other != deciding);
            verdict.notes.extend(others.map(|other| format!("{ALSO}{}", other.reason)));
        }
        verdict.notes.extend(self.notes.iter().cloned());
        verdict.notes.extend(
            self.reported
                .iter()
                .map(|would| format!("the report-only host policy would {}: {}", would.decision, would.reason)),
        );
        verdict
    }

    pub(crate) fn clear<T>(&self, work: T, approved: bool) -> Result<Cleared<T>, Failure> {
        match self.decision() {
            Decision::Deny => Err(Failure::new(Code::Denied, self.verdict().reason)),
            Decision::Ask if !approved => {
                Err(Failure::new(Code::NotApproved, format!("not approved: {}", self.verdict().reason)))
            }
            _ => Ok(Cleared(work)),
        }
    }
}

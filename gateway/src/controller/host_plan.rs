//! One host's share of the controller's work: its verdict, and the plan that it holds.

use hookgate_config::Decision;
use hookgate_protocol::digest::sha256;
use hookgate_protocol::questions::Asker;
use hookgate_protocol::{Commit, Failure, Io, Judgement, Outcome, Service};

use super::Gateway;
use super::owners::Owner;

/// A plan that a helper holds until it is committed.
pub(super) struct HostPlan {
    pub(super) owner: Owner,
    pub(super) id: String,
    pub(super) asks: bool,
    /// Some host's question is whether a secret may be shown.
    pub(super) reveals: bool,
    /// Whether a lost link leaves the effect in doubt.
    pub(super) changes: bool,
    /// The job that a command becomes.
    pub(super) job: Option<String>,
}

impl HostPlan {
    /// Takes the helper's plan out of its judgement, since a client gets only the controller's plans.
    pub(super) fn take_from(judgement: &mut Judgement, owner: &Owner, changes: bool) -> Option<Self> {
        let asks = judgement.verdict.decision == Decision::Ask;
        judgement.plan.take().map(|id| Self { owner: owner.clone(), id, asks, reveals: false, changes, job: None })
    }
}

/// Adds another host's answer. The strictest stands, and an approval rests on the facts of both.
pub(super) fn join(judgement: &mut Judgement, mut other: Judgement) {
    // The controller's own questions have no host behind them, and are never remembered.
    if other.verdict.decision == Decision::Ask && other.askers.is_empty() {
        other.askers.push(Asker::default());
    }
    judgement.askers.append(&mut other.askers);
    judgement.verdict.absorb(other.verdict);
    judgement.reveals |= other.reveals;
    judgement.hook_events.append(&mut other.hook_events);
    judgement.warnings.append(&mut other.warnings);
    judgement.change = judgement.change.take().or(other.change);
    judgement.diff = judgement.diff.take().or(other.diff);
    if let Some(facts) = other.facts {
        judgement.facts = Some(sha256(judgement.facts.take().unwrap_or_default() + &facts));
    }
}

/// Adds what another host has to say about undo.
pub(super) fn join_outcomes(outcome: &mut Outcome, mut other: Outcome) {
    outcome.change = outcome.change.take().or(other.change);
    outcome.warnings.append(&mut other.warnings);
    outcome.feedback.append(&mut other.feedback);
    if let Some(undone) = other.undo {
        outcome.undo.get_or_insert_default().absorb(undone);
    }
}

impl Gateway {
    /// Only for a plan whose question, if it had one, was answered with yes.
    pub(super) fn commit_on_host(&self, plan: HostPlan, io: &mut Io) -> Result<Outcome, Failure> {
        let commit = Commit { plan: plan.id, approved: plan.asks, reveals: plan.reveals, remember: None };
        match &plan.owner.remote {
            Some(remote) => {
                let result = remote.call("commit", &commit, plan.changes, io);
                result.map_err(|failure| plan.owner.name_job(failure, plan.job.as_deref()))
            }
            None => self.local().commit(commit, io),
        }
    }
}

#[cfg(test)]
mod tests {
    use hookgate_protocol::Verdict;

    use super::*;

    fn joined_facts(one: Option<&str>, other: Option<&str>) -> Option<String> {
        let asking = |facts: Option<&str>| Judgement {
            facts: facts.map(String::from),
            ..Verdict::built_in(Decision::Ask, "rule", "reason".into()).into()
        };
        let mut judgement = asking(one);
        join(&mut judgement, asking(other));
        judgement.facts
    }

    #[test]
    fn an_approval_rests_on_the_facts_of_both_hosts() {
        let both = joined_facts(Some("a"), Some("b"));
        assert_ne!(both, joined_facts(Some("changed"), Some("b")));
        assert_ne!(both, joined_facts(Some("a"), Some("changed")));
        assert_eq!(joined_facts(Some("a"), None).as_deref(), Some("a"));
    }
}

//! The controller's plans, which tie together those of the hosts involved.

use hookgate_config::Decision;
use hookgate_protocol::digest::sha256;
use hookgate_protocol::{Code, Commit, Failure, Io, Judgement, Outcome, Service, Then};

use super::Gateway;
use super::owners::Owner;
use super::transfer::Transfer;

/// One host's plan.
pub(super) struct Leg {
    pub(super) owner: Owner,
    pub(super) plan: String,
    pub(super) asks: bool,
    /// Whether a lost link leaves the effect in doubt.
    pub(super) changes: bool,
}

impl Leg {
    pub(super) fn of(owner: &Owner, judgement: &mut Judgement, changes: bool) -> Option<Self> {
        let asks = judgement.verdict.decision == Decision::Ask;
        judgement.plan.take().map(|plan| Self { owner: owner.clone(), plan, asks, changes })
    }
}

pub(super) enum Act {
    Nothing,
    Single(Leg),
    Transfer(Box<Transfer>),
}

pub(super) struct Plan {
    question: Option<String>,
    /// Questions from the hosts that a command reaches. Committing one rechecks it and records the approval there.
    advice: Vec<Leg>,
    act: Act,
}

/// Adds another host's answer. The strictest stands, and an approval rests on the facts of both.
pub(super) fn join(judgement: &mut Judgement, mut other: Judgement) {
    judgement.verdict.absorb(other.verdict);
    judgement.hook_events.append(&mut other.hook_events);
    judgement.diff = judgement.diff.take().or(other.diff);
    if let Some(facts) = other.facts {
        judgement.facts = Some(sha256(judgement.facts.take().unwrap_or_default() + &facts));
    }
}

impl Gateway {
    /// Acts, keeps a plan or stops, once every host has answered.
    pub(super) fn conclude(
        &self,
        mut judgement: Judgement,
        act: Act,
        advice: Vec<Leg>,
        then: Then,
        io: &mut Io,
    ) -> Result<Judgement, Failure> {
        let decision = judgement.verdict.decision;
        let question = (decision == Decision::Ask).then(|| judgement.verdict.reason.clone());
        let plan = Plan { question, advice, act };
        match (decision, then) {
            (Decision::Deny, _) | (_, Then::Stop) | (Decision::Allow, Then::Advise) => {}
            (Decision::Allow, Then::Commit) => judgement.outcome = Some(self.carry_out(plan, false, io)?),
            _ => judgement.plan = Some(self.plans.keep(plan, 0)?),
        }
        Ok(judgement)
    }

    pub(super) fn carry_out(&self, plan: Plan, approved: bool, io: &mut Io) -> Result<Outcome, Failure> {
        if let Some(question) = plan.question.filter(|_| !approved) {
            return Err(Failure::new(Code::NotApproved, format!("not approved: {question}")));
        }
        for leg in plan.advice {
            self.commit_leg(leg, &mut Io::quiet(io.cancel.clone()))?;
        }
        match plan.act {
            Act::Nothing => Ok(Outcome::default()),
            Act::Single(leg) => self.commit_leg(leg, io),
            Act::Transfer(transfer) => self.transfer(*transfer, &io.cancel),
        }
    }

    /// Only for a plan whose question, if it had one, was answered with yes.
    pub(super) fn commit_leg(&self, leg: Leg, io: &mut Io) -> Result<Outcome, Failure> {
        let commit = Commit { plan: leg.plan, approved: leg.asks };
        match &leg.owner.remote {
            Some(remote) => remote.call("commit", &commit, leg.changes, io),
            None => self.local().commit(commit, io),
        }
    }
}

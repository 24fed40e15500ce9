//! The controller's plans, which tie together those of the hosts involved.

use hookgate_config::Decision;
use hookgate_protocol::{Code, Effect, Failure, Io, Judgement, Outcome, Then};

use super::Gateway;
use super::host_plan::{HostPlan, join_outcomes};
use super::masking::FurtherMasking;
use super::records::Record;
use super::trail::Trail;
use super::transfer::{Export, Transfer};

/// What committing a plan does.
pub(super) enum Action {
    Nothing,
    OnOneHost(HostPlan),
    /// One after the other.
    OnSeveralHosts(Vec<HostPlan>),
    Transfer(Box<Transfer>),
}

impl Action {
    /// The question is about the whole work, so a host that allowed its own part logs the approval too.
    fn needs_approval(&mut self) {
        match self {
            Self::Nothing => {}
            Self::OnOneHost(plan) => plan.asks = true,
            Self::OnSeveralHosts(plans) => plans.iter_mut().for_each(|plan| plan.asks = true),
            Self::Transfer(transfer) => {
                transfer.import.asks = true;
                if let Export::Streamed(export) = &mut transfer.export {
                    export.asks = true;
                }
            }
        }
    }
}

/// What the hosts that had a say in a verdict still hold.
#[derive(Default)]
pub(super) struct Shares {
    /// The plans of those that ask about a command's remote parts.
    pub(super) questions: Vec<HostPlan>,
    pub(super) records: Vec<Record>,
    pub(super) trail: Option<Trail>,
    pub(super) masking: Option<FurtherMasking>,
}

/// Everything that one `commit` from a client sets going.
pub(super) struct Plan {
    question: Option<String>,
    /// From the hosts that judged a command's remote parts. Committing one rechecks it and records the approval there.
    remote_questions: Vec<HostPlan>,
    action: Action,
    trail: Option<Trail>,
    masking: Option<FurtherMasking>,
    /// The agent's own tool will act.
    advises: bool,
}

impl Gateway {
    /// Acts, keeps a plan or stops, once every host has answered.
    pub(super) fn conclude(
        &self,
        mut judgement: Judgement,
        mut action: Action,
        shares: Shares,
        then: Then,
        io: &mut Io,
    ) -> Result<Judgement, Failure> {
        let decision = judgement.verdict.decision;
        let question = (decision == Decision::Ask).then(|| judgement.verdict.reason.clone());
        if question.is_some() {
            action.needs_approval();
        }
        self.amend_records(shares.records, &judgement.verdict, &io.cancel);
        let (mut trail, advises) = (shares.trail, then == Then::Advise);
        let goes_ahead =
            |trail: &mut Trail| decision == Decision::Allow || decision == Decision::Ask && trail.has_dialog();
        if let Some(trail) = trail.take_if(|trail| advises && goes_ahead(trail)) {
            judgement.warnings.extend(self.announce_trail(&trail, &io.cancel));
        }
        if let Action::OnOneHost(plan) = &mut action {
            plan.reveals = judgement.reveals;
        }
        let masking = shares.masking.filter(|_| !judgement.reveals);
        let plan = Plan { question, remote_questions: shares.questions, action, trail, masking, advises };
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
        let mut elsewhere = Outcome::default();
        for question in plan.remote_questions {
            join_outcomes(&mut elsewhere, self.commit_on_host(question, &mut Io::quiet(io.cancel.clone()))?);
        }
        let result = match plan.action {
            Action::Nothing => Ok(Outcome::default()),
            Action::OnOneHost(on_host) => match &plan.masking {
                Some(masking) => self.with_masking(masking, io, |io| self.commit_on_host(on_host, io), |it| Some(it)),
                None => self.commit_on_host(on_host, io),
            },
            Action::OnSeveralHosts(plans) => self.commit_in_turn(plans, io),
            Action::Transfer(transfer) => self.transfer(*transfer, &io.cancel),
        };
        if !plan.advises {
            let mut outcome = self.leave_trail(plan.trail, result)?;
            outcome.warnings.append(&mut elsewhere.warnings);
            return Ok(outcome);
        }
        let mut outcome = result?;
        outcome.warnings.extend(plan.trail.and_then(|trail| self.announce_trail(&trail, &io.cancel)));
        join_outcomes(&mut outcome, elsewhere);
        Ok(outcome)
    }

    fn commit_in_turn(&self, plans: Vec<HostPlan>, io: &mut Io) -> Result<Outcome, Failure> {
        let mut whole = Outcome::default();
        for plan in plans {
            let part = self.commit_on_host(plan, io).map_err(|failure| match whole.effect {
                Effect::NotApplied => failure,
                Effect::Applied | Effect::Unknown => {
                    let remark = "another host has done its part; repeat this to finish it".into();
                    failure.with_effect(Effect::Unknown).with_remarks([remark])
                }
            })?;
            whole.effect = part.effect;
            join_outcomes(&mut whole, part);
        }
        Ok(whole)
    }
}

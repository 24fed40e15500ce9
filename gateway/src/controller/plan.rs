//! The controller's plans, which tie together those of the hosts involved.

use hookgate_config::Decision;
use hookgate_protocol::{Code, Failure, Io, Judgement, Outcome, Then};

use super::Gateway;
use super::host_plan::HostPlan;
use super::transfer::Transfer;

/// What committing a plan does.
pub(super) enum Action {
    Nothing,
    OnOneHost(HostPlan),
    Transfer(Box<Transfer>),
}

/// Everything that one `commit` from a client sets going.
pub(super) struct Plan {
    question: Option<String>,
    /// From the hosts that judged a command's remote parts. Committing one rechecks it and records the approval there.
    remote_questions: Vec<HostPlan>,
    action: Action,
}

impl Gateway {
    /// Acts, keeps a plan or stops, once every host has answered.
    pub(super) fn conclude(
        &self,
        mut judgement: Judgement,
        action: Action,
        remote_questions: Vec<HostPlan>,
        then: Then,
        io: &mut Io,
    ) -> Result<Judgement, Failure> {
        let decision = judgement.verdict.decision;
        let question = (decision == Decision::Ask).then(|| judgement.verdict.reason.clone());
        let plan = Plan { question, remote_questions, action };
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
        for question in plan.remote_questions {
            self.commit_on_host(question, &mut Io::quiet(io.cancel.clone()))?;
        }
        match plan.action {
            Action::Nothing => Ok(Outcome::default()),
            Action::OnOneHost(plan) => self.commit_on_host(plan, io),
            Action::Transfer(transfer) => self.transfer(*transfer, &io.cancel),
        }
    }
}

//! The controller's plans, which tie together those of the hosts involved.

use hookgate_config::Decision;
use hookgate_protocol::{Code, Failure, Io, Judgement, Outcome, Then};

use super::Gateway;
use super::host_plan::HostPlan;
use super::records::Record;
use super::transfer::{Export, Transfer};

/// What committing a plan does.
pub(super) enum Action {
    Nothing,
    OnOneHost(HostPlan),
    Transfer(Box<Transfer>),
}

impl Action {
    /// The question is about the whole work, so a host that allowed its own part logs the approval too.
    fn needs_approval(&mut self) {
        match self {
            Self::Nothing => {}
            Self::OnOneHost(plan) => plan.asks = true,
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
        let plan = Plan { question, remote_questions: shares.questions, action };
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

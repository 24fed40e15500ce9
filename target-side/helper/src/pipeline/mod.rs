//! The way of an event through the host that owns it.
//!
//! ```text
//! resolve -> judge -> before-hooks -> keep -> decide -> [a person] ->
//! Prepared   Judged                           Decided     Plan
//!
//! recheck -> keep -> act -> after-hooks -> settle -> mask
//! Clearance  Kept    Outcome
//! ```
//!
//! This file is that order, and nothing else. The stages up to the verdict are in `deciding`, and those from the
//! clearance on in `acting`. Those for a host's operator are in `operator`. Those that serve undo are in `keeping` and `watching`, and what keeps secrets out of the
//! answers is in `masking`. A command in the background goes through `jobs` to a `supervisor`, which takes it from the act on.

mod acting;
mod amending;
mod deciding;
mod file_results;
mod helper;
mod jobs;
mod keeping;
mod logging;
mod masking;
mod notices;
mod operator;
mod plan;
mod replay;
mod supervisor;
mod transfers;
mod turns;
mod watching;

use std::sync::Arc;

use hookgate_judge::Clearance;
use hookgate_protocol::{Effect, Failure, Io, Judge, Judgement, Outcome, TargetPath, Then};

use acting::BeforeAct;
use deciding::{Decided, Next};
pub use helper::Helper;
use plan::Plan;
pub use supervisor::{SUPERVISOR_ARGUMENT, supervisor_main};
pub(crate) use transfers::{Stake, Transfer};
use watching::Watching;

use crate::act::Delivery;
use crate::audit::{Entry, Subject};
use crate::keep::Kept;
use crate::prepare::{Prepared, Work};
use crate::scope::Scope;
use crate::watch::{self, Message};

/// The agent that a plain `ssh` command is judged and logged as.
pub(crate) const PLAIN_SSH: &str = "ssh";

/// One request on its way. Each stage is a method of it.
struct Pipeline<'a> {
    helper: &'a Helper,
    request: &'a Arc<Judge<TargetPath>>,
    scope: Scope<'a>,
    /// See [`Plan::is_revealed`].
    is_revealed: bool,
    /// False for a step of a transfer whose stakes an earlier step has covered.
    keeps: bool,
}

impl Pipeline<'_> {
    /// From a request to its verdict, and on to the act or to a plan.
    fn run(&self, io: &mut Io) -> Result<Judgement, Failure> {
        let (prepared, _turn) = self.resolve()?;
        if let Some(mut answer) = self.answer_notice(&prepared) {
            self.mask_judgement(&mut answer, &prepared)?;
            return Ok(answer);
        }
        self.run_prepared(prepared, io)
    }

    fn run_prepared(&self, prepared: Prepared, io: &mut Io) -> Result<Judgement, Failure> {
        let mut judged = self.scope.criteria().judge(prepared);
        let consulted = self.apply_grants(&mut judged);
        self.check_for_obstacle(&judged)?;
        if let Some(answer) = self.ask_for_content(&judged) {
            return Ok(answer);
        }
        let mut hooked = self.before_hooks(judged)?;
        let safeguard = self.keep_before_verdict(&mut hooked.judged)?;
        let Decided { mut judgement, judged, basis, next } = self.decide(hooked, safeguard, consulted)?;
        self.mask_judgement(&mut judgement, judged.work())?;
        match next {
            Next::Answer => {}
            Next::Plan => {
                judgement.plan = Some(self.helper.keep_plan(Plan::new(self.request, judged.into_ruling(), basis))?)
            }
            Next::Act => {
                let (kept, clearance) = (basis.safeguard.take_kept(), judged.clear(false)?);
                let act = |io: &mut Io| self.carry_out(clearance, kept, &basis.subject, io);
                judgement.outcome = Some(self.within_yes(basis.operators_yes.as_ref(), io, act)?);
            }
            Next::RecheckAndAct => {
                let plan = Plan::new(self.request, judged.into_ruling(), basis);
                judgement.outcome = Some(self.helper.commit_plan(plan, false, io)?);
            }
        }
        Ok(judgement)
    }

    /// From a plan to its outcome. `approved` says that a person has said yes to its question.
    fn commit(&self, plan: &Plan, approved: bool, io: &mut Io) -> Result<Outcome, Failure> {
        let clearance = self.recheck(plan, approved || plan.removes_moved)?;
        let subject = plan.subject_for_commit()?;
        let mut kept = self.keep_for_commit(&plan.basis.safeguard, clearance.work(), approved)?;
        if approved && !plan.removes_moved {
            self.helper.log(subject, Entry::Approval, &self.scope)?;
        }
        if self.request.then == Then::Advise {
            let (change, warnings) = (kept.leave_to_agent(), std::mem::take(&mut kept.warnings));
            let warnings = [warnings, self.tell_watcher(clearance.work(), change.as_deref()).warnings].concat();
            return Ok(Outcome { effect: Effect::NotApplied, change, warnings, ..Outcome::default() });
        }
        self.within_yes(plan.basis.operators_yes.as_ref(), io, |io| self.carry_out(clearance, kept, subject, io))
    }

    /// The only way from a clearance to an outcome. Whatever must happen before any change goes before `act`, and
    /// whatever must happen to every result goes after `after_hooks`.
    fn carry_out(
        &self,
        clearance: Clearance<Prepared>,
        mut kept: Kept,
        subject: &Subject,
        io: &mut Io,
    ) -> Result<Outcome, Failure> {
        if matches!(&clearance.work().work, Work::Exec(exec, _) if exec.background) {
            return self.start_job(clearance, kept, subject);
        }
        let before = self.remember_for_hooks(clearance.work());
        let masker = self.masker_for_result(&clearance)?;
        let file_results = self.before_file_act(&clearance.work().work, masker.as_deref());
        let mut job = self.open_job(clearance.work());
        let Watching { order: watch, note } = self.plan_watch(clearance.work(), kept.change());
        let earlier = self.tell_watcher(clearance.work(), kept.change());
        kept.warnings.extend(earlier.warnings.into_iter().chain(note));
        kept.has_begun = true;
        let delivery = Delivery { stream: self.request.stream, masker: masker.clone(), job: job.as_mut(), watch };
        let result = self.act(clearance, &kept, delivery, io);
        kept.warnings.extend(watch::tell(&Message::End(self.scope.context.call.clone())).warnings);
        let mut outcome = self.close_job(job, self.follow_up_act(before, kept, subject, result))?;
        self.add_file_results(file_results, &mut outcome);
        masker.iter().for_each(|masker| self.mask_remarks(&mut outcome, masker));
        Ok(outcome)
    }

    fn follow_up_act(
        &self,
        before: BeforeAct,
        kept: Kept,
        subject: &Subject,
        result: Result<Outcome, Failure>,
    ) -> Result<Outcome, Failure> {
        self.helper.log_effect(subject, &result, before.only_sends(), &self.scope);
        self.settle(kept, self.after_hooks(before, result))
    }
}

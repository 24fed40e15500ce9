//! The stages that make a job of a command.

use hookgate_judge::Clearance;
use hookgate_protocol::{Effect, Failure, Outcome, job_id};

use super::Pipeline;
use super::supervisor::Order;
use super::watching::Watching;
use crate::audit::Subject;
use crate::jobs::{Record, RunningJob};
use crate::keep::Kept;
use crate::prepare::{Prepared, Work};

/// No agent has cause to page an output of this size.
const NEVER_CUT: u64 = 8 << 10;

impl Pipeline<'_> {
    fn job_record(&self, prepared: &Prepared) -> Result<Record, Failure> {
        let Work::Exec(exec, _) = &prepared.work else { return Err(Failure::invalid("only a command can be a job")) };
        let id = job_id(self.request.job.as_deref())?;
        Ok(Record::new(id, exec, prepared.sources(), &prepared.remote_parts, &self.scope))
    }

    /// For a command whose caller waits. Where there is no room for a job, it runs without one.
    pub(super) fn open_job(&self, prepared: &Prepared) -> Option<RunningJob> {
        self.request.job.as_ref()?;
        let job = RunningJob::create(self.job_record(prepared).ok()?, &self.scope);
        job.inspect_err(|error| tracing::debug!("the command has no job: {error}")).ok()
    }

    /// A caller that has missed some of the output must not take it for whole.
    pub(super) fn close_job(
        &self,
        job: Option<RunningJob>,
        result: Result<Outcome, Failure>,
    ) -> Result<Outcome, Failure> {
        let Some(mut job) = job else { return result };
        let lost_link = job.lost_link.take();
        let was_seen = lost_link.is_none() && !self.scope.cancel.is_cut_off();
        if !was_seen || self.scope.masks() && job.spool.size() > NEVER_CUT {
            job.note_secrets(&self.scope);
        }
        job.end(&result, was_seen);
        lost_link.map_or(result, |failure| Err(failure.with_effect(Effect::Unknown)))
    }

    /// Hands a command over to a process of its own, and returns once it runs.
    pub(super) fn start_job(
        &self,
        clearance: Clearance<Prepared>,
        mut kept: Kept,
        subject: &Subject,
    ) -> Result<Outcome, Failure> {
        let (scope, mut warnings) = (&self.scope, std::mem::take(&mut kept.warnings));
        let path = scope.login_path.get(&scope.dirs.home, &mut warnings);
        let Watching { order: watch, note } = self.plan_watch(clearance.work(), kept.change());
        warnings.extend(note);
        let order = Order {
            watch,
            job: self.job_record(clearance.work())?,
            request: (**self.request).clone(),
            subject: subject.clone(),
            kept: kept.record.clone(),
            host_policy: scope.host.rules.path.as_path().into(),
            is_enforced: scope.host.rules.enforced,
        };
        let started = scope.cancel.check_before_change().and_then(|()| order.hand_over(&kept, path));
        kept.has_begun = !started.as_ref().is_err_and(|failure| failure.effect == Effect::NotApplied);
        let result = started.map(|()| Outcome { job: Some(order.job.id), warnings, ..Outcome::applied() });
        if result.is_err() {
            self.helper.log_effect(subject, &result, false, scope);
        }
        result
    }
}

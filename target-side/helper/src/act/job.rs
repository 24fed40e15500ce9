//! Giving input to a job, and stopping one.

use std::time::Duration;

use hookgate_protocol::{Code, Effect, Failure, Outcome, TICK};

use crate::jobs::GivenInput;
use crate::keep::Kept;
use crate::prepare::{JobAct, JobWork};
use crate::scope::Scope;

/// Its processes have less than this, and the rest is for comparing what it changed.
const LONGEST_STOP: Duration = Duration::from_secs(60);

pub(super) fn run(JobWork { job, act }: JobWork, kept: &Kept, scope: &Scope) -> Result<Outcome, Failure> {
    let id = &job.record.id;
    scope.cancel.check_before_change()?;
    match act {
        JobAct::Input { bytes, close, given, .. } => {
            let change = kept.record.as_ref().map(|record| record.id.clone());
            job.send(&bytes, GivenInput { change, ..given }, close, &scope.cancel)?;
        }
        JobAct::Stop if !job.is_running() => {}
        JobAct::Stop => {
            job.ask_to_stop().map_err(|error| Failure::io(format_args!("cannot stop the job {id}"), error))?;
            let patience = scope.cancel.within(Some(LONGEST_STOP));
            while job.is_running() && patience.check().is_ok() {
                std::thread::sleep(TICK / 5);
            }
            if job.is_running() {
                let message = format!("the job {id} has been told to stop, but has not ended yet; look again later");
                return Err(Failure::new(Code::Timeout, message).with_effect(Effect::Unknown));
            }
        }
    }
    Ok(Outcome { job: Some(id.clone()), ..Outcome::applied() })
}

//! Jobs in words, for a person and a model alike.

use hookgate_protocol::text::{one_line, shorten};
use hookgate_protocol::{Job, JobState};

/// Short enough for a column.
pub(crate) fn state_of(job: &Job) -> String {
    match job.state {
        JobState::Running => "running".into(),
        JobState::Exited => format!("exited {}", job.status.unwrap_or_default()),
        JobState::TimedOut => "timed out".into(),
        JobState::Stopped => "stopped".into(),
        JobState::Died => "died".into(),
    }
}

/// Completes "the job ...".
pub(crate) fn fate_of(job: &Job) -> String {
    match job.state {
        JobState::Running => "is still running".into(),
        JobState::Exited => format!("exited with status {}", job.status.unwrap_or_default()),
        JobState::TimedOut => "timed out, and was ended".into(),
        JobState::Stopped => "was stopped".into(),
        JobState::Died => {
            "died with its host, or was killed along with the process that watched it; it has no exit status".into()
        }
    }
}

pub(crate) fn row(job: &Job) -> String {
    let Job { id, started, command, cwd, .. } = job;
    one_line(&format!("{id}  {started:.19}Z  {:<10}  {}  (in {cwd})", state_of(job), shorten(command, 100)))
}

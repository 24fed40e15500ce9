//! Commands whose output is spooled on their host, so that they can outlive their caller's link.

use serde::{Deserialize, Serialize};

use crate::{Bytes, Failure, Feedback, RemotePart, change_id};

/// Where a job stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "the other names say it all")]
pub enum JobState {
    #[default]
    Running,
    Exited,
    TimedOut,
    /// By `job stop`, or because its caller gave up.
    Stopped,
    /// Its host went down, or the process that watched it was killed.
    #[serde(other)]
    Died,
}

/// One job, as listings describe it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(missing_docs, reason = "docs/protocol.md describes each field")]
pub struct Job {
    pub id: String,
    pub command: String,
    pub cwd: String,
    pub agent: Option<String>,
    pub session: Option<String>,
    pub started: String,
    pub ended: Option<String>,
    pub state: JobState,
    pub status: Option<i32>,
    /// How many bytes it has printed.
    pub size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub feedback: Vec<Feedback>,
}

/// The answer to [`crate::Topic::Jobs`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Jobs {
    /// Newest first.
    pub jobs: Vec<Job>,
}

/// Which of a job's output is wanted, and how long to wait for it. Positions count its bytes before any masking.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobRequest {
    /// The job's.
    pub id: String,
    /// The first byte, counted from 0.
    pub from: u64,
    /// Start no more than this many bytes before the end.
    pub tail: Option<u64>,
    /// At most this many bytes.
    pub bytes: Option<u64>,
    /// First wait until the job has ended.
    pub wait: bool,
    /// Go on with what it prints, until it has ended.
    pub follow: bool,
    /// Seconds, after which waiting and following are given up.
    pub timeout: Option<f64>,
    /// Carry the output in `data` messages, as a helper always does.
    pub stream: bool,
    /// The controller will have the hosts in [`JobOutput::reaches`] mask the output too.
    pub masks_further: bool,
}

/// The answer to a [`JobRequest`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobOutput {
    /// As it stood when the output was read.
    #[serde(flatten)]
    pub job: Job,
    /// The output, unless it was streamed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<Bytes>,
    /// Where the output started.
    pub from: u64,
    /// Where to go on.
    pub next: u64,
    /// How many bytes between the two are no longer kept. A helper stops at the first such gap.
    pub dropped: u64,
    /// Secrets were looked for, so the output's length need not be that of the range.
    pub masked: bool,
    /// What the job sends to other hosts. A helper gives these in place of output that they have yet to mask.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reaches: Vec<RemotePart>,
}

/// Checks a job's id, or makes a new one.
pub fn job_id(given: Option<&str>) -> Result<String, Failure> {
    change_id(given).map_err(|failure| match given {
        Some(_) => Failure::invalid("the id of a job is 1 to 32 letters and digits; `hookgate job list` lists them"),
        None => failure,
    })
}

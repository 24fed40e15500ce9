//! The results of operations.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Bytes, Effect, Kind, Undone};

/// What an operation did. Only the fields that belong to the operation are present.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(missing_docs, reason = "docs/protocol.md describes each field")]
pub struct Outcome {
    pub effect: Effect,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<Bytes>,
    /// The whole size of a file that was read, or the bytes written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entries: Option<Vec<Entry>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matches: Option<Vec<Match>>,
    /// There was more than this result holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub truncated: Option<bool>,
    /// Files that a search left out because it may not or cannot read them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replacements: Option<usize>,
    /// The lines that an edit changed, as the hunks of a unified diff.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// A search passed over something that an ignore file names.
    #[serde(skip_serializing_if = "crate::is_default")]
    pub ignored: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timed_out: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdout: Option<Bytes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr: Option<Bytes>,
    /// The job that holds a command's output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    /// Of the bytes that one side of a move between hosts read or stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
    /// After the export of a move: the plan that removes the source, if it is still as it was exported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    /// The id under which `undo` can take it back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<String>,
    /// What an undo did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undo: Option<Undone>,
    /// Work that was lost or could not be kept, for both the agent and the person.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub feedback: Vec<Feedback>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hook_events: Vec<Value>,
    /// Of the files that a session read or wrote. Only a helper gives these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub versions: Vec<Version>,
    /// What was done about a yes for always, for the person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remembered: Option<String>,
}

impl Outcome {
    /// A change was made, and there is nothing more to report.
    pub fn applied() -> Self {
        Self { effect: Effect::Applied, ..Self::default() }
    }
}

/// One result of `list` or `find`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the other names say it all")]
pub struct Entry {
    /// Relative to the directory that was listed or searched.
    pub path: Bytes,
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
}

/// One line that `grep` found.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Match {
    pub path: Bytes,
    pub line: u64,
    pub text: String,
    /// It does not match, but stands near a line that does.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub context: bool,
}

/// What a file held when a session read or changed it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Version {
    /// A digest of the session and the place.
    pub key: String,
    /// A digest of what it held before a change. `None` for a read, or a new file.
    pub before: Option<String>,
    /// A digest of what the session now takes it to hold.
    pub after: String,
    /// What to say if the session had seen something other than `before`. `None` for an edit, which keeps the rest.
    pub warning: Option<String>,
}

/// What a hook had to say after an operation.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(missing_docs, reason = "docs/hooks.md describes each field")]
pub struct Feedback {
    pub hook: String,
    pub feedback: String,
    pub tone: String,
}

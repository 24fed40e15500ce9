//! Questions about a host that are not events.

use hookgate_config::{Decision, Rule};
use serde::{Deserialize, Serialize};

use crate::{Bytes, Context, Exec, JobRequest, Link, RemotePart, Route, Selection, TargetPath, is_default};

/// The parameters of `query`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound(deserialize = "P: Deserialize<'de>"))]
#[expect(missing_docs, reason = "each field's type describes it")]
pub struct Query<P> {
    #[serde(flatten)]
    pub topic: Topic,
    #[serde(default)]
    pub context: Context<P>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub route: Route,
}

/// What a [`Query`] asks about.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "topic", rename_all = "kebab-case")]
pub enum Topic {
    /// The policy in force, each value with its origin.
    Policy,
    /// The errors in the settings and in their rules' examples.
    Validate,
    /// The project files that need trust.
    Trustable,
    /// Records files as trusted.
    Trust {
        /// The name and the digest of each.
        files: Vec<(String, String)>,
    },
    /// Streams the audit records that pass the filter.
    Log(LogFilter),
    /// The changes that are kept, newest first.
    Changes {
        /// With nothing set, all of them.
        #[serde(flatten)]
        which: Selection,
        /// Only those that touch one of these. Only a controller sends this.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        touching: Vec<TargetPath>,
    },
    /// Streams the net effect of some changes as a unified diff.
    Diff(Selection),
    /// Drops a change, with what was kept for it.
    Forget {
        /// Its id.
        id: String,
    },
    /// An event is over, so what was kept for it can be compared. Only a controller sends this.
    Settle {
        /// Without it, the call that the context names.
        change: Option<String>,
    },
    /// Records where else a change lies. Only a controller sends this.
    Link(Link),
    /// Masks the secrets in what an agent's own tool gave. The answer is a [`Masked`].
    Mask {
        /// Each is masked by itself.
        texts: Vec<Bytes>,
        /// What printed them, which says from which other files and hosts they may come.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        commands: Vec<Exec>,
        /// The files or directories that they were read from.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        paths: Vec<TargetPath>,
    },
    /// Checks the chain of the audit log. The answer is a [`LogCheck`].
    VerifyLog {
        /// A head that the log had earlier.
        known: Option<LogHead>,
    },
    /// Judges the logged events again under a candidate for the host policy. The answer has what would be `changed`.
    TestPolicy {
        /// The candidate's text.
        policy: String,
    },
    /// Drafts an allow-list from the logged commands. The answer has its text as `policy`.
    SuggestPolicy,
    /// The jobs that run, or that have ended unseen. The answer is a [`crate::Jobs`].
    Jobs,
    /// One job's state and output. The answer is a [`crate::JobOutput`].
    Job(JobRequest),
    /// What a model should know of the project at the start of a session. The answer has its `text`.
    Briefing {
        /// In characters.
        most: usize,
        /// The name of the file with instructions that the agent would read first.
        #[serde(default)]
        first: Option<String>,
    },
    /// Writes the starter policy. The answer has the place that was `created`.
    InitPolicy {
        /// For the project, and not the account.
        project: bool,
    },
    /// Adds rules to the account's policy. The answer has that `file`. Only a controller sends this.
    AddRules {
        /// Each of them allows.
        rules: Vec<Rule>,
    },
    /// The context's call has run, so a person said yes to it in the agent's own dialog.
    Approved,
    /// The enrolled hosts. The controller answers this one.
    Hosts,
}

impl Topic {
    /// Whether answering it changes settings or drops something, which only a person may have done.
    pub fn changes(&self) -> bool {
        matches!(self, Self::Trust { .. } | Self::Forget { .. } | Self::InitPolicy { .. } | Self::AddRules { .. })
    }
}

/// The answer to [`Topic::Mask`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Masked {
    /// In the order in which they were given.
    pub texts: Vec<Bytes>,
    /// What the commands send to other hosts, which have yet to mask for their own secrets. Only a helper gives these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reaches: Vec<RemotePart>,
    /// Whose secrets could not be looked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// Which audit records to return. A record must pass every field that is set.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[expect(missing_docs, reason = "the other names say it all")]
pub struct LogFilter {
    /// Times in the log's own spelling, which sorts as text.
    pub since: Option<String>,
    pub until: Option<String>,
    pub decision: Option<Decision>,
    /// A glob.
    pub rule: Option<String>,
    /// An absolute path. Only events at or below it pass.
    pub path: Option<TargetPath>,
    /// The start of a session's name.
    pub session: Option<String>,
    /// Go on with new records until the call is cancelled.
    pub follow: bool,
}

/// The newest record of a log, which vouches for all before it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LogHead {
    /// Its number, from 1.
    pub seq: u64,
    /// The digest of it and of the chain before it.
    pub chain: String,
}

/// The answer to [`Topic::VerifyLog`].
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LogCheck {
    /// How many records the chain covers.
    pub records: u64,
    /// How many come before it, from a release that kept none.
    pub older: u64,
    /// The last that was found sound.
    pub head: Option<LogHead>,
    /// The first thing that is wrong.
    pub fault: Option<String>,
}

//! Questions about a host that are not events.

use hookgate_config::Decision;
use serde::{Deserialize, Serialize};

use crate::{Context, Route, is_default};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound(deserialize = "P: Deserialize<'de>"))]
pub struct Query<P> {
    #[serde(flatten)]
    pub topic: Topic,
    #[serde(default)]
    pub context: Context<P>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub route: Route,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "topic", rename_all = "kebab-case")]
pub enum Topic {
    /// The policy in force, each value with its origin.
    Policy,
    /// The errors in the settings and in their rules' examples.
    Validate,
    /// The project files that need trust.
    Trustable,
    /// Records these files, by name and digest, as trusted.
    Trust { files: Vec<(String, String)> },
    /// Streams the audit records that pass the filter.
    Log(LogFilter),
    /// The enrolled hosts. The controller answers this one.
    Hosts,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LogFilter {
    /// Times in the log's own spelling, which sorts as text.
    pub since: Option<String>,
    pub until: Option<String>,
    pub decision: Option<Decision>,
    /// A glob.
    pub rule: Option<String>,
}

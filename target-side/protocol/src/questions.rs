//! What goes with a verdict of ask, so that its answer can be remembered and logged.

use hookgate_config::Rule;
use serde::{Deserialize, Serialize};

use crate::HostOrController;

/// One host's share in a question.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Asker {
    /// The controller fills this in.
    pub host: HostOrController,
    /// A digest of each thing that is asked. Without any, a yes is never remembered.
    pub keys: Vec<String>,
    /// What the account's policy on that host would need for it not to ask.
    pub rules: Vec<Rule>,
    /// The same for the controller's own policy, where that is a floor.
    pub floor_rules: Vec<Rule>,
}

/// For how long a yes holds, beyond its own call.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Remember {
    Session,
    Always,
}

/// What `hookgate rpc` tells its client about the answers to a question.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Choices {
    /// What the person may be offered besides yes and no.
    pub remember: Vec<Remember>,
    /// The person has said yes for this session, so the plan may be committed without a dialog.
    pub answered: bool,
    /// What a yes for always would write, for the person to read first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules: Option<String>,
}

/// How a question's notes say whether a yes could be taken back, from the worst case to the best.
pub const UNDO_NOTES: [&str; 4] =
    [CANNOT_BE_UNDONE, ONLY_FILES_CAN_BE_UNDONE, NAMED_LOSSES_CAN_BE_UNDONE, CAN_BE_UNDONE];
/// Nothing is kept.
pub const CANNOT_BE_UNDONE: &str = "this cannot be undone";
/// More than files is at stake.
pub const ONLY_FILES_CAN_BE_UNDONE: &str = "only what this does to files can be undone";
/// The command may do more than can be foreseen.
pub const NAMED_LOSSES_CAN_BE_UNDONE: &str = "the losses named here can be undone";
/// All is kept.
pub const CAN_BE_UNDONE: &str = "this can be undone";

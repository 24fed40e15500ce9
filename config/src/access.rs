//! Decisions, and the 16-slot table that maps a kind of file access to one.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Ordered by strictness, so `max` picks the answer that wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "a comment here would become a description in the schema")]
pub enum Decision {
    Allow,
    #[serde(alias = "warn")]
    Ask,
    #[serde(alias = "block")]
    Deny,
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        })
    }
}

/// What is done to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the other names say it all")]
pub enum Access {
    Read,
    Write,
    Edit,
    /// Delete, move or change of mode.
    Other,
}

/// One cell of the access table, such as `internal.protected.read`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    /// The path lies inside the project.
    pub internal: bool,
    /// A protected pattern matches the path.
    pub protected: bool,
    /// What is done to the path.
    pub access: Access,
}

impl Slot {
    /// All sixteen, in the order in which they are shown.
    pub fn all() -> impl Iterator<Item = Slot> {
        let accesses = [Access::Read, Access::Write, Access::Edit, Access::Other];
        [(true, false), (true, true), (false, false), (false, true)]
            .into_iter()
            .flat_map(move |(internal, protected)| accesses.map(|access| Slot { internal, protected, access }))
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let location = if self.internal { "internal" } else { "external" };
        let protection = if self.protected { "protected" } else { "unprotected" };
        let access = match self.access {
            Access::Read => "read",
            Access::Write => "write",
            Access::Edit => "edit",
            Access::Other => "other",
        };
        write!(f, "{location}.{protection}.{access}")
    }
}

/// The slots that one file states. A slot left out keeps the value of the layer below.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AccessTable {
    /// Paths inside the project.
    internal: ByProtection,
    /// Every other path.
    external: ByProtection,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct ByProtection {
    protected: ByAccess,
    unprotected: ByAccess,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct ByAccess {
    read: Option<Decision>,
    write: Option<Decision>,
    edit: Option<Decision>,
    /// Delete, move and change of mode.
    other: Option<Decision>,
}

impl AccessTable {
    /// `None` for a slot that the file leaves out.
    pub fn get(&self, slot: Slot) -> Option<Decision> {
        let location = if slot.internal { &self.internal } else { &self.external };
        let row = if slot.protected { &location.protected } else { &location.unprotected };
        match slot.access {
            Access::Read => row.read,
            Access::Write => row.write,
            Access::Edit => row.edit,
            Access::Other => row.other,
        }
    }
}

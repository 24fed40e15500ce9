//! The starting points for a policy.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Access, Decision, Pattern, Slot};

/// The defaults that a policy starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(description = "")]
pub enum Preset {
    /// Asks only when something could be lost or leaked.
    Balanced,
    /// As balanced, but does not ask about a loss that has just been kept for undo.
    Autonomous,
    /// Asks before every change, denies changes outside the project, and runs no commands.
    Lockdown,
    /// Denies every change, and runs only commands known to be look-only.
    ReadOnly,
}

const LOCKDOWN_PATTERNS: &str = "**/.env*\n**/.git/**\n**/node_modules/**";

impl Preset {
    /// Whether it lets through whatever loses and leaks nothing.
    pub fn allows_harmless(self) -> bool {
        matches!(self, Self::Balanced | Self::Autonomous)
    }

    /// The decision for a slot that no layer states.
    pub fn access(self, slot: Slot) -> Decision {
        let reads = slot.access == Access::Read;
        match (self, slot.internal, slot.protected) {
            (_, false, true) => Decision::Deny,
            (Self::ReadOnly, ..) if !reads => Decision::Deny,
            (_, true, true) => Decision::Ask,
            (Self::Lockdown, false, false) if reads => Decision::Ask,
            (Self::Lockdown, false, false) => Decision::Deny,
            (_, _, false) if reads => Decision::Allow,
            (Self::Balanced | Self::Autonomous, true, false) => Decision::Allow,
            _ => Decision::Ask,
        }
    }

    pub(crate) fn protected(self) -> impl Iterator<Item = Pattern> {
        let lines = if self == Self::Lockdown { LOCKDOWN_PATTERNS } else { include_str!("../data/secrets.txt") };
        lines.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| Pattern::new(line.into()))
    }
}

impl fmt::Display for Preset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Balanced => "balanced",
            Self::Autonomous => "autonomous",
            Self::Lockdown => "lockdown",
            Self::ReadOnly => "read-only",
        })
    }
}

/// Below the home: the plans and memories that agents revise all the time, which `balanced` leaves to them.
pub const AGENTS_NOTES: &str =
    "{.claude/{plans,todos,projects/*/memory},.codex/memories,.copilot/session-state,.gemini/tmp}/**";

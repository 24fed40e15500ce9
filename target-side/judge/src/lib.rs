//! The judge: facts and policies in, a ruling out.
//!
//! [`Criteria::judge`] puts each [`Fact`] about some work to each policy in force. The result is the only way to a
//! [`Clearance`], without which the helper does nothing.
//!
//! The judge is pure. It cannot name a disk, a process or a clock, and the lints in `.clippy.toml` keep it so.
//! Its items serve the helper and are not a stable interface.

#![forbid(clippy::disallowed_methods, clippy::disallowed_types)]

mod access;
mod check;
mod clearance;
mod commands;
mod criteria;
mod deletion;
mod facts;
mod files;
mod remembering;
mod ruling;
#[cfg(test)]
mod tests;

pub use check::SETTINGS_BROKEN;
pub use clearance::{Clearance, Judged, Work};
pub use commands::{NO_TRANSFERS, rule_matches};
pub use criteria::{BrokenSettings, Confinement, Criteria, Governs, HostRules, PolicyInForce, PolicyKind};
pub use facts::{About, Fact, FileFact, GitContents, Guard, Project};
pub use ruling::{Finding, Keeping, Ruling};

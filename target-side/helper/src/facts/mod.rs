//! What is true on this host: where paths lead, what Git tracks, where the project is. Nothing here knows a policy.

pub(crate) mod git;
pub(crate) mod manifest;
mod open_path;
pub(crate) mod parallel;
mod project;
mod spelling;
mod stamp;
pub(crate) mod walk;

pub use open_path::resolve_or_normalize;
pub(crate) use open_path::{OpenPath, is_within, kind_of, permissions};
pub(crate) use project::{is_home_or_above, project_containing, worktree_at};
pub use stamp::Stamp;
pub(crate) use stamp::Stamps;

//! hookgate's settings: the files people write, the presets, and the built-in knowledge of programs.
//!
//! [`read_text`] reads a file, [`PolicyFile::parse`] checks it, and [`Policy::merge`] makes one policy from the
//! [`Statement`] of each layer. [`foreign`] turns other tools' files into the same statements.
//! [`update_file`] is the one way to change a stored file, and [`disk`] has what else every store needs.
//!
//! This crate knows nothing of networks or processes.
//! Its items serve the other hookgate crates and are not a stable interface.

mod access;
mod action;
pub mod agent_files;
mod anchors;
mod attached;
pub mod commands;
mod dirs;
pub mod disk;
mod expression;
pub mod foreign;
mod hosts;
pub mod masking;
pub mod own_policy;
mod pattern;
mod pi_tools;
mod policy;
mod policy_check;
mod policy_file;
mod prefilter;
mod preset;
mod reading;
mod rebuildable;
mod secrets;
mod trust;
mod undo;
mod writing;

pub use access::{Access, AccessTable, Decision, Slot};
pub use action::{Action, Parameter};
pub use anchors::Anchors;
pub use attached::Attached;
pub use dirs::{Dirs, HOST_POLICY, JOB_SPOOL, PROJECT_POLICY, SHARED_DIRECTORIES, UNDO_STORE};
pub use expression::Expression;
pub use hosts::{Host, Hosts, Transport};
pub use pattern::Pattern;
pub use policy::{Policy, Source, Sourced, Statement, TemporaryRoot};
pub use policy_file::{Confine, Hook, HookEvent, Layer, OnError, PolicyFile, Rule, RuleOperation};
pub use preset::{AGENTS_NOTES, Preset};
pub use reading::{SettingsError, parse_json, read_open, read_text};
pub use rebuildable::Rebuildable;
pub use secrets::SecretSettings;
pub use trust::{TrustRecords, TrustedFile};
pub use undo::UndoSettings;
pub use writing::{DirectoryLock, update_file};

/// What the gate does with each option of `rsync --server`.
pub const RSYNC_SERVER_OPTIONS: &str = include_str!("../data/rsync-server.txt");

/// The paths below the home that the watch leaves alone, in the form of `.gitignore`.
pub const UNWATCHED: &str = include_str!("../data/unwatched.txt");

/// The steps of an SSH RemoteCommand that lead to no other machine or account.
pub const LOGIN_COMMANDS: &str = include_str!("../data/login-commands.txt");

/// The commented policy that `hookgate policy init` writes.
pub const STARTER_POLICY: &str = include_str!("../examples/policies/starter.toml");

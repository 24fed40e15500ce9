//! The messages that every part of hookgate speaks. `docs/protocol.md` describes them field by field.
//!
//! Messages are generic over their kind of path: a helper takes [`TargetPath`]s, and the controller takes places.
//! A [`Judge`] request carries an [`Event`] and is answered by a [`Judgement`]. A [`Commit`] of its plan is answered
//! by an [`Outcome`]. [`wire`] frames these messages, and [`serve`] answers them for any [`Service`].
//!
//! This crate's items serve the other hookgate crates and are not a stable interface, but their JSON is.

mod changes;
pub mod clock;
pub mod digest;
mod event;
mod failure;
mod feature;
mod io;
mod jobs;
mod judgement;
mod messages;
mod outcome;
mod plans;
mod query;
pub mod questions;
pub mod serve;
pub mod text;
mod values;
mod window;
pub mod wire;
pub mod work;

pub use changes::{
    Change, Changes, HostOrController, Keep, Left, Link, Selection, Settled, THIS_MACHINE, Undo, Undone, change_id,
};
pub use event::{
    Delivery, DeliverySource, Event, Exec, JobInput, Kind, ManifestEntry, Page, Part, ReadRange, Replacement, Search,
};
pub use failure::{Code, Effect, Failure};
pub use feature::Feature;
pub use io::{CHUNK, Cancel, Channel, Io, Sink, TICK, lock, pump};
pub use jobs::{Job, JobOutput, JobRequest, JobState, Jobs, job_id};
pub use judgement::{FollowUp, Judgement, RemotePart, Resource, Verdict};
pub use messages::{Amend, Commit, Context, Exposure, Hello, Judge, Route, Then, Tool, Welcome};
pub use outcome::{Entry, Feedback, Match, Outcome, Version};
pub use plans::Plans;
pub use query::{LogCheck, LogFilter, LogHead, Masked, Query, Topic};
pub use values::{Bytes, TargetPath, decode_path, encode_path};

/// The version of the protocol, which [`Hello`] agrees on.
pub const VERSION: u32 = 1;
/// The release of hookgate that this is.
pub const PROGRAM_VERSION: &str = env!("CARGO_PKG_VERSION");

/// The most that is edited, shown to a hook, or carried inside a message.
pub const CONTENT_LIMIT: u64 = 32 << 20;
/// Content up to this size travels with its request or its verdict, which saves round trips.
pub const SMALL_CONTENT: u64 = 256 << 10;
/// The longest line that is read or sent, in bytes.
pub const MESSAGE_LIMIT: usize = 128 << 20;
/// The longest command that is analysed, in bytes.
pub const COMMAND_LIMIT: usize = 1 << 20;

/// The exit status for a command that ran out of time, as with `timeout`.
pub const TIMED_OUT: u8 = 124;
/// The exit status for a command that was not run. A command's own status is passed on, so this is a rare one.
pub const NOT_RUN: u8 = 125;
/// Starts a note that is a further objection, as strict as the verdict.
pub const ALSO: &str = "also: ";

/// The only command line sent to a host. Any login shell can run it, and a gate recognises it.
pub const START_COMMAND: &str = "sh -s hookgate";
/// Precedes each status line during start-up, so that what login scripts print can be skipped.
pub const MARKER: &str = "@@hookgate-7f3a ";

/// One side of the protocol: a helper in this process, a helper over SSH, or the controller.
pub trait Service: Send + Sync {
    /// How requests name files.
    type Path;

    /// Agrees on a version, and says who is answering.
    fn hello(&self, hello: Hello) -> Result<Welcome, Failure>;
    /// Reaches a verdict on an event, then does what [`Judge::then`] says.
    fn judge(&self, request: Judge<Self::Path>, io: &mut Io) -> Result<Judgement, Failure>;
    /// Carries out a plan, once.
    fn commit(&self, request: Commit, io: &mut Io) -> Result<Outcome, Failure>;
    /// Answers a question about the host, in a shape that depends on the topic.
    fn query(&self, request: Query<Self::Path>, io: &mut Io) -> Result<serde_json::Value, Failure>;
    /// Logs the verdict that work ended with, of which this host judged a part. Only a helper takes this.
    fn amend(&self, _: Amend) -> Result<(), Failure> {
        Err(Failure::invalid("`amend` is not a method for clients"))
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

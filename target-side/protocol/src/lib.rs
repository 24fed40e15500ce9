//! The messages that every part of hookgate speaks. `docs/protocol.md` describes them field by field.
//!
//! Messages are generic over their kind of path: a helper takes [`TargetPath`]s, and the controller takes places.

pub mod digest;
mod event;
mod failure;
mod io;
mod messages;
mod outcome;
mod plans;
mod query;
pub mod serve;
pub mod text;
mod values;
pub mod wire;
pub mod work;

pub use event::*;
pub use failure::*;
pub use io::*;
pub use messages::*;
pub use outcome::*;
pub use plans::Plans;
pub use query::*;
pub use values::*;

pub const VERSION: u32 = 1;
pub const PROGRAM_VERSION: &str = env!("CARGO_PKG_VERSION");

/// The most that is edited, shown to a hook, or carried inside a message.
pub const CONTENT_LIMIT: u64 = 32 << 20;
/// Content up to this size travels with its request or its verdict, which saves round trips.
pub const SMALL_CONTENT: u64 = 256 << 10;
pub const MESSAGE_LIMIT: usize = 128 << 20;
pub const COMMAND_LIMIT: usize = 1 << 20;

/// A command's own status is passed on, so these two lie where a shell puts them.
pub const TIMED_OUT: u8 = 124;
pub const NOT_RUN: u8 = 125;
/// Starts a note that is a further objection, as strict as the verdict.
pub const ALSO: &str = "also: ";

/// The only command line sent to a host. Any login shell can run it, and a gate recognises it.
pub const START_COMMAND: &str = "sh -s hookgate";
/// Precedes each status line during start-up, so that what login scripts print can be skipped.
pub const MARKER: &str = "@@hookgate-7f3a ";

/// One side of the protocol: a helper in this process, a helper over SSH, or the controller.
pub trait Service: Send + Sync {
    type Path;

    fn hello(&self, hello: Hello) -> Result<Welcome, Failure>;
    fn judge(&self, request: Judge<Self::Path>, io: &mut Io) -> Result<Judgement, Failure>;
    fn commit(&self, request: Commit, io: &mut Io) -> Result<Outcome, Failure>;
    fn query(&self, request: Query<Self::Path>, io: &mut Io) -> Result<serde_json::Value, Failure>;
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

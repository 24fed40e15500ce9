//! The hookgate helper: everything that touches the host which owns an event.
//!
//! `pipeline` is the way of an event, and calls on the others in turn. `scope` says where the event happens, from
//! `settings` and `facts`. `prepare` resolves it into work and facts for the judge, `hooks` run, `act` does the work,
//! and `audit` records it. `keep` puts what the work could destroy into the `store`, and `undo` plans the way back.
//! `jobs` holds the output of commands, and `mask` keeps secrets out of what goes back. `gate` is the same pipeline as sshd's forced command.
//! `watch` has a program run under a `watcher`, which judges and keeps what that really does.
//! `grants` holds the questions that wait for the host's operator, who answers them through `operator`.
//!
//! Its items serve the other hookgate crates and are not a stable interface.

mod act;
mod audit;
mod entry;
mod facts;
mod gate;
mod grants;
mod hooks;
mod jobs;
mod keep;
mod mask;
mod operator;
mod pipeline;
mod prepare;
mod process;
mod queries;
mod scope;
mod settings;
mod stdio;
mod store;
pub mod sys;
mod times;
mod undo;
mod watch;
mod watcher;
mod wide;

pub use entry::{helper_main, init_logging};
pub use facts::{Stamp, resolve_or_normalize};
#[cfg(fuzzing)]
pub use gate::read_client_line;
pub use pipeline::{Helper, SUPERVISOR_ARGUMENT, supervisor_main};
pub use stdio::{GREETING, GREETING_ARGUMENT};
pub use times::{parse_length, spell_time};
pub use watch::WATCHER_ARGUMENT;
pub use watcher::{run_watched, watcher_main};

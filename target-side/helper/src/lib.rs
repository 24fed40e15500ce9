//! The hookgate helper. It judges and carries out events on the host that owns them.
//!
//! An event passes through the modules in this order: `prepare` resolves it, using `facts` and `shell`;
//! `judge` decides from those facts and the `settings`; `hooks` run; `act` does the work; `audit` records it.
//! Its items serve the other hookgate crates and are not a stable interface.

mod act;
mod audit;
mod entry;
mod facts;
mod gate;
mod helper;
mod hooks;
mod judge;
mod prepare;
mod process;
mod queries;
mod settings;
mod shell;
pub mod sys;
mod wide;

pub use audit::spell_time;
pub use entry::{helper_main, init_logging};
pub use facts::Stamp;
pub use helper::Helper;

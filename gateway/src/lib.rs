//! Sends each event to the host that owns it, and joins the answers of work that spans hosts.
//!
//! The modules form a line, and each uses only those after it:
//!
//! | Module | Runs in | Its job |
//! |---|---|---|
//! | `controller` | The caller | Picks the owner of an event: the helper in this process, or a remote host |
//! | `link` | The caller | Makes calls to one remote host, through the keeper's socket |
//! | `keeper` | The keeper | Holds connections open, and relays the calls of many callers over each |
//! | `bootstrap` | The keeper | Finds or uploads the helper, and starts it |
//! | `ssh` | The keeper | Connects and logs in as `ssh` would |
//! | `caller` | The keeper | Stands for the process that waits for a connection, and puts prompts to it |
//! | `keeper_messages`, `channel`, `helper_clock`, `place` | | Shared: what callers tell the keeper, byte streams, the time on a host, and names of hosts and paths |
//!
//! [`approvals`], [`attachments`] and [`enrolment`] store what a person has decided.
//! This crate's items serve the `hookgate` executable and are not a stable interface.

pub mod approvals;
pub mod attachments;
mod bootstrap;
mod caller;
mod channel;
mod controller;
pub mod enrolment;
mod helper_clock;
mod keeper;
mod keeper_messages;
mod link;
mod place;
mod ssh;

pub use bootstrap::{helper_for, platform_of, supplied_helper};
pub use controller::{Gateway, Options, Progress};
pub use keeper::{KEEPER_ARGUMENT, answer_for_ssh, keeper_main};
pub use keeper_messages::Prompt;
pub use link::{Prompter, disconnect};
pub use place::{HostName, Place};
#[cfg(fuzzing)]
pub use ssh::read_known_hosts;

//! The hookgate controller. It sends each event to the host that owns it.
//!
//! `controller` routes an event and joins the answers of work that spans hosts. A remote one goes through `link` to
//! the `keeper` process, which uses `ssh` to connect and `bootstrap` to start the helper.
//! Its items serve the `hookgate` executable and are not a stable interface.

pub mod approvals;
mod bootstrap;
mod controller;
pub mod enrolment;
mod keeper;
mod link;
mod place;
mod ssh;

pub use controller::{Gateway, Options, Progress};
pub use keeper::{KEEPER_ARGUMENT, Prompt, answer_for_ssh, keeper_main};
pub use link::{Prompter, disconnect};
pub use place::{HostName, Place};
#[cfg(fuzzing)]
pub use ssh::read_known_hosts;

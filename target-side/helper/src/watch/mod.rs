//! Having a program watched: what its watcher is told, and what that answers.
//!
//! The `watcher` is a process of its own, and the program's parent. `link` starts one and speaks to it. A hookgate that
//! is itself being watched, such as an agent's hook, tells its watcher whose work is under way.

mod link;
mod set_id;

use std::collections::HashSet;
use std::path::Path;

use hookgate_protocol::{Context, Route, Settled, TargetPath};
use serde::{Deserialize, Serialize};

pub use link::WATCHER_ARGUMENT;
pub(crate) use link::{Launcher, Link};
pub(crate) use set_id::{lends_rights, set_id_program};

use crate::store::{Header, SavedPath};
use crate::sys;

/// A command, or an agent's call, that what happens is put down to.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Work {
    pub(crate) header: Header,
    /// The agent's own id for it.
    pub(crate) call: Option<String>,
    /// The paths that its verdict was about, and those of them that only a script touches.
    pub(crate) named: HashSet<SavedPath>,
    pub(crate) unannounced: HashSet<SavedPath>,
    /// What is meant to be gone for good.
    pub(crate) erased: HashSet<SavedPath>,
}

impl Work {
    fn naming(&self, path: &Path) -> Option<&SavedPath> {
        path.ancestors().take_while(|_| !self.named.is_empty()).find_map(|above| self.named.get(&above.into()))
    }

    /// Whether any question about the path has had its yes.
    pub(crate) fn names(&self, path: &Path) -> bool {
        self.naming(path).is_some()
    }

    /// Whether the command itself shows that the path changes.
    pub(crate) fn announces(&self, path: &Path) -> bool {
        self.naming(path).is_some_and(|named| !self.unannounced.contains(named))
    }
}

/// How the program stands to its caller.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Session {
    /// It takes the caller's place at the terminal, and ends with it.
    Shared,
    Own,
    OwnWithTerminal,
}

/// All that a watcher is told at its start, but for the program.
#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    pub(crate) host_policy: SavedPath,
    pub(crate) is_enforced: bool,
    pub(crate) context: Context<TargetPath>,
    pub(crate) route: Route,
    pub(crate) work: Work,
}

/// An order, with the program and its arguments.
#[derive(Serialize, Deserialize)]
pub(crate) struct Start {
    pub(crate) order: Order,
    pub(crate) argv: Vec<std::ffi::OsString>,
    pub(crate) session: Session,
}

/// From a watcher to its caller.
#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    /// With the program's process id.
    Started(i32),
    /// With the number of the system's error, if it has one.
    NotStarted(Option<i32>, String),
    /// With the status as `wait` gives it.
    Ended(i32),
    /// Once the caller has closed its side.
    Settled(Settled),
}

/// From a watched hookgate to its watcher, which replies with [`Settled`].
#[derive(Serialize, Deserialize)]
pub(crate) enum Message {
    Begin(Box<Work>),
    /// All that has happened so far is to become a change.
    CatchUp,
    /// The same, and the work that has this [`Work::call`] is over.
    End(Option<String>),
}

/// Nothing comes of it where no watcher listens.
pub(crate) fn tell(message: &Message) -> Settled {
    let reply = || serde_json::from_slice(&sys::tell_watcher(&serde_json::to_vec(message).ok()?).ok()?).ok();
    sys::has_watcher().then(reply).flatten().unwrap_or_default()
}

/// `ended` is the call that is over, if one is.
pub(crate) fn catch_up(ended: Option<Option<String>>) -> Settled {
    tell(&ended.map_or(Message::CatchUp, Message::End))
}

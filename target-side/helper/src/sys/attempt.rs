//! What a watched program is about to do, in terms that are the same on every platform.
#![cfg_attr(not(all(target_os = "linux", not(hookgate_portable))), allow(dead_code, reason = "only Linux traps calls"))]

use std::fs::File;
use std::path::PathBuf;

use hookgate_protocol::Kind;
use rustix::io::Errno;

/// A call that waits for its [`Answer`].
pub(crate) struct Trapped {
    pub(super) id: u64,
    pub(super) thread: u32,
    /// The caller's executable.
    pub(crate) program: PathBuf,
    /// `None` for a call that will fail or changes no file, or whose caller cannot be looked into.
    pub(crate) attempt: Option<Attempt>,
}

impl Trapped {
    /// The caller's working directory.
    pub(crate) fn directory(&self) -> Option<PathBuf> {
        std::fs::read_link(format!("/proc/{}/cwd", self.thread)).ok()
    }
}

/// Each path is this process's own name for the place, with no link in its parents.
pub(crate) enum Attempt {
    /// `is_directory` says which of the two calls it is.
    Remove {
        path: PathBuf,
        is_directory: bool,
    },
    Open {
        path: PathBuf,
        how: Opening,
        may_create: bool,
    },
    /// It fails if anything is there.
    Create(PathBuf, Kind),
    Rename {
        from: PathBuf,
        to: PathBuf,
        may_replace: bool,
    },
    Swap(PathBuf, PathBuf),
    Run(PathBuf),
    /// Another hookgate asks whether it is watched. The file holds its message, and takes the reply.
    Tell(Option<File>),
}

/// What can happen to a file that is opened for writing.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Opening {
    Append,
    InPlace,
    /// It is given this length.
    Resize(u64),
}

/// What becomes of a trapped call.
#[derive(Clone, Copy)]
pub(crate) enum Answer {
    /// The kernel carries it out.
    GoOn,
    Fail(Errno),
    /// It succeeds, and nothing is done.
    Heard,
}

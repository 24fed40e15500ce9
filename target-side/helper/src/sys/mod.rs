//! Calls that depend on the platform. Each one that only Linux has comes with a portable fallback of the same name.
//!
//! To try the fallbacks on Linux, run the tests with `RUSTFLAGS='--cfg hookgate_portable'`.

mod attempt;
mod raw;
pub(crate) use attempt::{Answer, Attempt, Opening, Trapped};
pub use raw::detach_from_caller;
pub(crate) use raw::{in_new_session, inherited_descriptors, pass_descriptor, with_own_terminal};

#[cfg(all(target_os = "linux", not(hookgate_portable)))]
mod seccomp;
#[cfg(all(target_os = "linux", not(hookgate_portable)))]
pub(crate) use seccomp::*;

#[cfg(all(target_os = "linux", not(hookgate_portable)))]
mod landlock;
#[cfg(all(target_os = "linux", not(hookgate_portable)))]
pub(crate) use self::landlock::*;
#[cfg(all(target_os = "linux", not(hookgate_portable)))]
mod linux;
#[cfg(all(target_os = "linux", not(hookgate_portable)))]
pub use linux::*;

// Linux uses a few of the fallbacks on kernels and filesystems that lack the real thing.
#[cfg_attr(all(target_os = "linux", not(hookgate_portable)), allow(dead_code, unreachable_pub))]
mod portable;
#[cfg(not(all(target_os = "linux", not(hookgate_portable))))]
pub use portable::*;

/// Something that a kernel may be able to hold a command to.
#[derive(Clone, Copy)]
pub(crate) enum Bound {
    Files,
    Tcp,
    Udp,
    Sockets,
    Signals,
}

impl Bound {
    /// What it takes, for a message.
    pub(crate) fn need(self) -> &'static str {
        match self {
            Self::Files => "Landlock, Linux 6.2 or later",
            Self::Tcp => "bounding TCP needs Linux 6.7 or later",
            Self::Udp => "bounding UDP needs Linux 7.2 or later",
            Self::Sockets => "bounding Unix sockets needs Linux 7.1 or later",
            Self::Signals => "bounding signals needs Linux 6.12 or later",
        }
    }
}

/// The process of sshd that holds one connection.
pub(crate) struct Connection {
    pub(crate) process: rustix::process::Pid,
    pub(crate) age: std::time::Duration,
}

/// What can be seen of the processes that share the stdin of a session's leader.
#[derive(Default)]
pub(crate) struct Readers {
    /// Their working directories.
    pub(crate) directories: Vec<std::path::PathBuf>,
    /// That stdin is a terminal at a password prompt.
    pub(crate) hides_typing: bool,
}

/// Raises the limit on open files, for work that holds a handle for each of many paths. Commands inherit the limit,
/// so this is left until such work appears.
pub fn allow_many_handles() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    // macOS refuses more than its OPEN_MAX.
    let wanted = maximum.unwrap_or(u64::MAX).min(if cfg!(target_os = "macos") { 10_240 } else { 1 << 16 });
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}

//! Stopping a program at each call that could destroy a file, until a listener has answered.

mod calls;
mod mounts;
mod task;

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::OnceLock;

use rustix::fs::{MemfdFlags, memfd_create, unlink};
use rustix::io::Errno;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use self::calls::{MAILBOX, Rules};
use self::task::Task;
use super::raw::linux as raw;
use super::{Answer, Trapped};

/// Since then a listener learns that the last of its processes has gone.
const OLDEST_KERNEL: [u32; 2] = [5, 9];

/// Hears of the calls of the thread that made it, and of all that this starts.
pub(crate) struct Listener(OwnedFd);

/// The library has no action that notifies, and would kill a program for another processor, such as a 32-bit one.
fn compile(rules: Rules) -> Result<Vec<libc::sock_filter>, seccompiler::BackendError> {
    let stand_in = SeccompAction::Trace(0);
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, stand_in.clone(), std::env::consts::ARCH.try_into()?)?;
    let adapt = |seccompiler::sock_filter { code, jt, jf, k }| {
        let k = match k {
            _ if u32::from(code) != libc::BPF_RET | libc::BPF_K => k,
            libc::SECCOMP_RET_KILL_PROCESS => libc::SECCOMP_RET_ALLOW,
            _ if k == u32::from(stand_in.clone()) => libc::SECCOMP_RET_USER_NOTIF,
            _ => k,
        };
        libc::sock_filter { code, jt, jf, k }
    };
    Ok(BpfProgram::try_from(filter)?.into_iter().map(adapt).collect())
}

fn install(rules: Rules) -> io::Result<Listener> {
    let mut filter = compile(rules).map_err(io::Error::other)?;
    // With that flag, which Linux has since 5.19, no signal interrupts a call once it has been received.
    let mut attempt = || match raw::install_filter(&mut filter, libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) {
        Err(error) if Errno::from_io_error(&error) == Some(Errno::INVAL) => raw::install_filter(&mut filter, 0),
        installed => installed,
    };
    match attempt() {
        // Only an administrator may filter a process that could still gain rights.
        Err(error) if Errno::from_io_error(&error) == Some(Errno::ACCESS) => {
            rustix::thread::set_no_new_privs(true)?;
            attempt().map(Listener)
        }
        installed => installed.map(Listener),
    }
}

impl Listener {
    /// A filter binds a thread for good, so this is for one that only starts the program.
    pub(crate) fn on_this_thread() -> io::Result<Self> {
        install(calls::rules().map_err(io::Error::other)?)
    }

    /// For when the listener is readable. `None` if the caller has been interrupted since.
    pub(crate) fn receive(&self) -> Option<Trapped> {
        let notice = raw::receive(self.0.as_fd()).ok()?;
        let task = Task::new(notice.pid);
        let attempt = calls::decode(&notice.data, &task);
        Some(Trapped {
            id: notice.id,
            thread: notice.pid,
            program: attempt.as_ref().and_then(|_| task.program()).unwrap_or_default(),
            attempt,
        })
    }

    pub(crate) fn answer(&self, call: &Trapped, answer: Answer) {
        let (error, flags) = match answer {
            Answer::GoOn => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Answer::Fail(error) => (-error.raw_os_error(), 0),
            Answer::Heard => (0, 0),
        };
        // It fails only if the caller is gone, or has been interrupted and will call again.
        let _ = raw::respond(self.0.as_fd(), libc::seccomp_notif_resp { id: call.id, val: 0, error, flags });
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Why this process cannot watch what it starts, if it cannot.
pub(crate) fn obstacle_to_watching() -> Option<&'static str> {
    static OBSTACLE: OnceLock<Option<&str>> = OnceLock::new();
    *OBSTACLE.get_or_init(|| {
        let release = rustix::system::uname().release().to_string_lossy().into_owned();
        let version = release.split(|c: char| !c.is_ascii_digit()).map_while(|number| number.parse::<u32>().ok());
        if version.lt(OLDEST_KERNEL) {
            return Some("the watch needs Linux 5.9 or later");
        } else if rustix::fs::stat("/proc/self/root").is_err() {
            return Some("the watch needs /proc");
        }
        let trial = std::thread::Builder::new().spawn(|| install(Rules::new()).map(drop));
        match trial.and_then(|trial| trial.join().unwrap_or_else(|_| Err(io::ErrorKind::Other.into()))) {
            Ok(()) => None,
            Err(error) if Errno::from_io_error(&error) == Some(Errno::BUSY) => {
                Some("something else is watching already")
            }
            Err(_) => Some("this kernel or container does not let a process filter its calls with seccomp"),
        }
    })
}

/// So that a child that has lost its parent is still a descendant, which is what it takes to look into it.
pub(crate) fn adopt_orphans() -> io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}

/// Whether a watcher of hookgate's hears this process's calls.
pub(crate) fn has_watcher() -> bool {
    static HAS_WATCHER: OnceLock<bool> = OnceLock::new();
    *HAS_WATCHER.get_or_init(|| unlink(MAILBOX).is_ok())
}

/// Gives its reply. A trapped call carries the message, since no variable or socket gets through every sandbox.
pub(crate) fn tell_watcher(message: &[u8]) -> io::Result<Vec<u8>> {
    let (mut file, mut reply) = (File::from(memfd_create("hookgate", MemfdFlags::CLOEXEC)?), Vec::new());
    file.write_all(message)?;
    rustix::io::retry_on_intr(|| unlink(format!("{MAILBOX}/{}", file.as_raw_fd())))?;
    file.rewind()?;
    file.read_to_end(&mut reply).map(|_| reply)
}

/// False only if it is certain that nothing has the file open for writing. The caller must catch SIGIO.
pub(crate) fn may_have_writer(file: &File) -> bool {
    raw::set_lease(file.as_fd(), libc::F_RDLCK).and_then(|()| raw::set_lease(file.as_fd(), libc::F_UNLCK)).is_err()
}

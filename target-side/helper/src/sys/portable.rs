//! The same calls for any Unix.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags};

/// Opens a directory only to look things up in it.
pub(crate) const LOOKUP_ONLY: OFlags = OFlags::RDONLY;
pub(crate) const SYSLOG_SOCKET: &str = "/var/run/syslog";

/// Opens a relative path without following any symlink.
pub(crate) fn open_beneath(directory: BorrowedFd, path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    let strict = OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut parent = directory.try_clone_to_owned()?;
    for name in path.parent().into_iter().flatten() {
        parent = rustix::fs::openat(&parent, name, LOOKUP_ONLY | OFlags::DIRECTORY | strict, Mode::empty())?;
    }
    Ok(rustix::fs::openat(&parent, path.file_name().unwrap_or(OsStr::new(".")), flags | strict, Mode::empty())?)
}

/// Opens an absolute path without following any symlink.
pub(crate) fn open_without_links(path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    let root = rustix::fs::open("/", LOOKUP_ONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    open_beneath(root.as_fd(), path.strip_prefix("/").unwrap_or(path), flags)
}

/// Writes out everything that is pending on the filesystem of `file`.
pub(crate) fn flush_filesystem(file: &File) -> io::Result<()> {
    rustix::fs::sync();
    file.sync_all()
}

/// A file with no name, which vanishes if the process dies.
pub(crate) fn anonymous_file(_directory: BorrowedFd, _mode: Mode) -> Option<File> {
    None
}

pub(crate) fn name_anonymous(_file: &File, _directory: BorrowedFd, _name: &OsStr) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Renames, unless the new name is taken.
pub(crate) fn rename_new(from: BorrowedFd, old: &OsStr, to: BorrowedFd, new: &OsStr) -> io::Result<()> {
    if rustix::fs::statat(to, new, AtFlags::SYMLINK_NOFOLLOW).is_ok() {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    Ok(rustix::fs::renameat(from, old, to, new)?)
}

pub(crate) fn can_bound(_bound: super::Bound) -> bool {
    false
}

/// Binds this thread, and the processes it starts, to the listed directories.
pub(crate) fn confine_thread(_confinement: &hookgate_judge::Confinement) -> io::Result<()> {
    Err(io::Error::other("this system has no Landlock"))
}

/// Keeps processes of the same account out of this one's memory and descriptors.
pub(crate) fn forbid_tracing() {}

/// Acknowledges received segments at once.
pub fn acknowledge_promptly(_socket: impl AsFd) {}

pub(crate) fn own_executable() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// There is no portable list of processes, so only the leader's own group is found.
pub(crate) fn groups_in_session(leader: rustix::process::Pid) -> Vec<rustix::process::Pid> {
    rustix::process::test_kill_process_group(leader).map(|()| leader).into_iter().collect()
}

pub(crate) fn readers_of_stdin(_leader: rustix::process::Pid) -> super::Readers {
    super::Readers::default()
}

pub(crate) fn count_children(_parent: rustix::process::Pid) -> usize {
    0
}

/// The connection that this process was started for.
pub(crate) fn own_connection() -> Option<super::Connection> {
    None
}

/// Those of an account.
pub(crate) fn connections_of(_uid: u32) -> io::Result<Vec<super::Connection>> {
    Err(io::Error::other("this system has no list of processes; use `pkill -u ACCOUNT sshd`"))
}

pub(crate) fn make_named_pipe(path: &Path) -> io::Result<()> {
    let status = std::process::Command::new("mkfifo").arg("--").arg(path).status()?;
    if status.success() { Ok(()) } else { Err(io::Error::other("mkfifo failed")) }
}

/// A name by which this very program can be started again.
pub(crate) fn own_program() -> io::Result<PathBuf> {
    own_executable()
}

/// There is none here.
pub(crate) enum Listener {}

impl Listener {
    pub(crate) fn on_this_thread() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn receive(&self) -> Option<super::Trapped> {
        match *self {}
    }

    pub(crate) fn answer(&self, _call: &super::Trapped, _answer: super::Answer) {}
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match *self {}
    }
}

pub(crate) fn obstacle_to_watching() -> Option<&'static str> {
    Some("the watch needs Linux")
}

pub(crate) fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub(crate) fn has_watcher() -> bool {
    false
}

pub(crate) fn tell_watcher(_message: &[u8]) -> io::Result<Vec<u8>> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn may_have_writer(_file: &File) -> bool {
    true
}

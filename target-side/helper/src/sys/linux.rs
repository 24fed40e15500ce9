//! What Linux does better than the portable fallbacks, or alone.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{AtFlags, CWD, Mode, OFlags, RenameFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::process::Pid;
use rustix::termios::LocalModes;

use super::{Connection, Readers, portable};

pub(crate) const LOOKUP_ONLY: OFlags = OFlags::PATH;
pub(crate) const SYSLOG_SOCKET: &str = "/dev/log";

pub(crate) fn open_beneath(directory: BorrowedFd, path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
    let name = if path.as_os_str().is_empty() { Path::new(".") } else { path };
    match rustix::fs::openat2(directory, name, flags | OFlags::CLOEXEC, Mode::empty(), resolve) {
        Err(Errno::NOSYS | Errno::PERM | Errno::NAMETOOLONG) => portable::open_beneath(directory, path, flags),
        opened => Ok(opened?),
    }
}

pub(crate) fn open_without_links(path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    match rustix::fs::openat2(CWD, path, flags | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
        Err(Errno::NOSYS | Errno::PERM | Errno::NAMETOOLONG) => portable::open_without_links(path, flags),
        opened => Ok(opened?),
    }
}

pub(crate) fn flush_filesystem(file: &File) -> io::Result<()> {
    Ok(rustix::fs::syncfs(file)?)
}

pub(crate) fn anonymous_file(directory: BorrowedFd, mode: Mode) -> Option<File> {
    // Naming it later goes through /proc.
    rustix::fs::stat("/proc/self/fd").ok()?;
    rustix::fs::openat(directory, ".", OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC, mode).ok().map(File::from)
}

pub(crate) fn name_anonymous(file: &File, directory: BorrowedFd, name: &OsStr) -> io::Result<()> {
    let link = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(rustix::fs::linkat(CWD, link, directory, name, AtFlags::SYMLINK_FOLLOW)?)
}

pub(crate) fn rename_new(from: BorrowedFd, old: &OsStr, to: BorrowedFd, new: &OsStr) -> io::Result<()> {
    match rustix::fs::renameat_with(from, old, to, new, RenameFlags::NOREPLACE) {
        Err(Errno::NOSYS | Errno::INVAL) => portable::rename_new(from, old, to, new),
        renamed => Ok(renamed?),
    }
}

pub(crate) fn forbid_tracing() {
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
}

/// The kernel clears this flag by itself, so it is set after every read.
/// Without it sshd, which enables TCP_NODELAY late, stalls each new connection for 40 ms.
pub fn acknowledge_promptly(socket: impl AsFd) {
    let _ = rustix::net::sockopt::set_tcp_quickack(socket, true);
}

pub(crate) fn own_executable() -> io::Result<PathBuf> {
    // Without /proc, as in a chroot, the path that it was started by has to do.
    std::env::current_exe().or_else(|error| std::env::args_os().next().map(PathBuf::from).ok_or(error))
}

/// The folder in /proc and the group of each process that has not exited.
fn processes_in_session(session: Pid) -> impl Iterator<Item = (PathBuf, Pid)> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(move |entry| {
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // After the program's name come its state, parent, group and session.
        let mut fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?.split_whitespace();
        fields.next().filter(|state| *state != "Z")?;
        let mut ids = fields.skip(1).map(|id| Pid::from_raw(id.parse().ok().filter(|&id| id > 0)?));
        Some((entry.path(), ids.next()?.filter(|_| ids.next() == Some(Some(session)))?))
    })
}

pub(crate) fn groups_in_session(session: Pid) -> Vec<Pid> {
    processes_in_session(session).map(|(_, group)| group).collect()
}

pub(crate) fn readers_of_stdin(leader: Pid) -> Readers {
    let Ok(stdin) = std::fs::read_link(format!("/proc/{}/fd/0", leader.as_raw_pid())) else {
        return Readers::default();
    };
    let reads_it = |process: &PathBuf| process.join("fd/0").read_link().is_ok_and(|own| own == stdin);
    let readers = processes_in_session(leader).map(|(process, _)| process).filter(reads_it);
    let modes = Some(&stdin).filter(|stdin| stdin.starts_with("/dev/pts")).and_then(|terminal| {
        let terminal = rustix::fs::open(terminal, OFlags::RDONLY | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty());
        terminal.and_then(rustix::termios::tcgetattr).ok().map(|settings| settings.local_modes)
    });
    Readers {
        directories: readers.filter_map(|process| process.join("cwd").read_link().ok()).collect(),
        // A line editor turns off both, and echoes by itself.
        hides_typing: modes.is_some_and(|it| it.contains(LocalModes::ICANON) && !it.contains(LocalModes::ECHO)),
    }
}

/// The process's parent, and its connection if it is one of sshd's.
fn as_connection(process: Pid) -> Option<(Option<Pid>, Option<Connection>)> {
    let stat =
        String::from_utf8_lossy(&std::fs::read(format!("/proc/{}/stat", process.as_raw_pid())).ok()?).into_owned();
    let (name, fields) = stat.split_once('(')?.1.rsplit_once(')')?;
    let number = |position: usize| fields.split_whitespace().nth(position)?.parse::<u64>().ok();
    let (parent, started) = (Pid::from_raw(number(1)?.try_into().ok()?), number(19)?);
    let now = Duration::try_from(rustix::time::clock_gettime(rustix::time::ClockId::Boottime)).ok()?;
    let age = now.saturating_sub(Duration::from_millis(started * 1000 / rustix::param::clock_ticks_per_second()));
    Some((parent, ["sshd", "sshd-session"].contains(&name).then_some(Connection { process, age })))
}

pub(crate) fn count_children(parent: Pid) -> usize {
    let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let parents =
        processes.filter_map(|entry| as_connection(Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?)?.0);
    parents.filter(|found| *found == parent).count()
}

pub(crate) fn own_connection() -> Option<Connection> {
    // A shell and a wrapper may stand between.
    let mut ancestor = rustix::process::getppid();
    for _ in 0..3 {
        match as_connection(ancestor?)? {
            (_, Some(connection)) => return Some(connection),
            (parent, None) => ancestor = parent,
        }
    }
    None
}

pub(crate) fn connections_of(uid: u32) -> io::Result<Vec<Connection>> {
    // The owner of its folder is root, for a process that may not be traced.
    let describe = |entry: std::fs::DirEntry| {
        let status = std::fs::read_to_string(entry.path().join("status")).ok()?;
        let owner = status.lines().find_map(|line| line.strip_prefix("Uid:"))?.split_whitespace().next()?;
        let process = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?).filter(|_| owner == uid.to_string())?;
        as_connection(process)?.1
    };
    Ok(std::fs::read_dir("/proc")?.flatten().filter_map(describe).collect())
}

pub(crate) fn make_named_pipe(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::mkfifoat(CWD, path, Mode::RUSR | Mode::WUSR)?)
}

pub(crate) fn own_program() -> io::Result<PathBuf> {
    // This name holds even after an upgrade has replaced the file.
    let link = Path::new("/proc/self/exe");
    if link.is_symlink() { Ok(link.into()) } else { own_executable() }
}

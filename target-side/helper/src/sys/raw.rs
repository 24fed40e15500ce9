//! The system calls that no crate offers in a safe form. This is the only unsafe code in hookgate.
#![allow(unsafe_code)]

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Gives the child a process group of its own and no controlling terminal. It then can neither answer a dialog nor
/// hang at a prompt that nobody sees.
pub(crate) fn in_new_session(command: &mut Command) {
    // SAFETY: between fork and exec this makes one system call, which is async-signal-safe, and allocates nothing.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
}

/// After [`in_new_session`], makes the child's stdin its controlling terminal.
pub(crate) fn with_own_terminal(command: &mut Command) {
    // SAFETY: between fork and exec this makes one system call, which is async-signal-safe, and allocates nothing.
    unsafe { command.pre_exec(|| Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)) };
}

/// The child, and no other, gets this descriptor under its present number.
pub(crate) fn pass_descriptor(command: &mut Command, descriptor: OwnedFd) -> i32 {
    let number = descriptor.as_raw_fd();
    // SAFETY: between fork and exec this makes one system call, which is async-signal-safe, and allocates nothing.
    unsafe { command.pre_exec(move || Ok(rustix::io::fcntl_setfd(&descriptor, rustix::io::FdFlags::empty())?)) };
    number
}

/// All but the standard streams. It must run once, before the process opens anything or starts a thread.
pub(crate) fn inherited_descriptors() -> Vec<OwnedFd> {
    let listed = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let numbers: Vec<i32> = listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    // The listing's own descriptor is closed by now.
    let is_inherited = |number: &i32| *number > 2 && std::fs::metadata(format!("/dev/fd/{number}")).is_ok();
    // SAFETY: the descriptor is open, and as it was inherited no value in this process owns or uses it.
    numbers.into_iter().filter(is_inherited).map(|number| unsafe { OwnedFd::from_raw_fd(number) }).collect()
}

/// For a daemon. It must run before the process opens anything or starts a thread.
pub fn detach_from_caller() {
    let _ = rustix::process::setsid();
    // An inherited pipe that stayed open would keep an agent waiting for its hook to end.
    drop(inherited_descriptors());
}

/// Seccomp's notifications and leases. See seccomp_unotify(2) and fcntl(2).
#[cfg(all(target_os = "linux", not(hookgate_portable)))]
pub(super) mod linux {
    use std::io;
    use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

    use libc::{c_long, c_ulong, seccomp_data, seccomp_notif, seccomp_notif_resp};

    /// Has the kernel switch straight between the caller and the listener.
    const SYNC_WAKE_UP: c_ulong = 1;

    fn checked(result: impl Into<c_long>) -> io::Result<c_long> {
        Some(result.into()).filter(|result| *result >= 0).ok_or_else(io::Error::last_os_error)
    }

    /// Puts the filter on this thread and on all that it starts, and gives the listener.
    pub(in crate::sys) fn install_filter(filter: &mut [libc::sock_filter], flags: c_ulong) -> io::Result<OwnedFd> {
        let len = filter.len().try_into().map_err(io::Error::other)?;
        let program = libc::sock_fprog { len, filter: filter.as_mut_ptr() };
        let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        // SAFETY: `program` points to `len` instructions, which the kernel only reads during the call.
        let made =
            checked(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) })?;
        // SAFETY: with that flag, the result is a new descriptor that nothing else owns.
        let listener = unsafe { OwnedFd::from_raw_fd(made.try_into().map_err(io::Error::other)?) };
        // SAFETY: this request takes its argument by value. Before Linux 6.6 it fails, which only costs time.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
        Ok(listener)
    }

    pub(in crate::sys) fn receive(listener: BorrowedFd) -> io::Result<seccomp_notif> {
        let data = seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut notice = seccomp_notif { id: 0, pid: 0, flags: 0, data };
        // SAFETY: the request's number holds the size of this type, and the kernel writes no more than that.
        checked(unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice) })?;
        Ok(notice)
    }

    pub(in crate::sys) fn respond(listener: BorrowedFd, mut response: seccomp_notif_resp) -> io::Result<()> {
        // SAFETY: the request's number holds the size of this type, and the kernel uses no more than that.
        checked(unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) }).map(drop)
    }

    /// `kind` is `F_RDLCK` or `F_UNLCK`.
    pub(in crate::sys) fn set_lease(file: BorrowedFd, kind: libc::c_int) -> io::Result<()> {
        // SAFETY: this command takes an integer, and touches no memory.
        checked(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, kind) }).map(drop)
    }
}

//! Cuts a process loose from whatever started it. This is the only unsafe code in hookgate.
#![allow(unsafe_code)]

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

/// For a daemon. It must run before the process opens anything or starts a thread.
pub fn detach_from_caller() {
    let _ = rustix::process::setsid();
    // An inherited pipe that stayed open would keep an agent waiting for its hook to end.
    let listed = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let descriptors: Vec<i32> = listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    // The listing's own descriptor is closed by now.
    let is_inherited = |descriptor: &i32| *descriptor > 2 && std::fs::metadata(format!("/dev/fd/{descriptor}")).is_ok();
    for descriptor in descriptors.into_iter().filter(is_inherited) {
        // SAFETY: the descriptor is open, and as it was inherited no value in this process owns or uses it.
        unsafe { rustix::io::close(descriptor) };
    }
}

//! Reaching a judged path through a handle on its directory, so that no link that appears later can lead elsewhere.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{Mode, OFlags};

use crate::sys;

/// `resolved` has no link in its parents.
pub(super) fn parent_and_name(resolved: &Path) -> io::Result<(OwnedFd, &OsStr)> {
    let parent = sys::open_without_links(resolved.parent().unwrap_or(resolved), sys::LOOKUP_ONLY | OFlags::DIRECTORY)?;
    Ok((parent, resolved.file_name().unwrap_or(".".as_ref())))
}

/// Follows no link, and waits for no pipe.
pub(super) fn open(resolved: &Path, flags: OFlags, mode: u32) -> io::Result<File> {
    let ((parent, name), flags) =
        (parent_and_name(resolved)?, flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC);
    Ok(rustix::fs::openat(parent, name, flags, as_mode(mode & 0o777))?.into())
}

pub(super) fn as_mode(bits: u32) -> Mode {
    Mode::from_raw_mode(bits as _)
}

/// A set-id file from a client would lend the account's rights to whoever runs it.
pub(super) fn set_mode(file: &File, bits: u32) -> io::Result<()> {
    let allowed = if file.metadata()?.is_dir() { 0o3777 } else { 0o777 };
    Ok(rustix::fs::fchmod(file, as_mode(bits & allowed))?)
}

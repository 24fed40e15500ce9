//! Removing an object through handles, never following a link and never entering another filesystem.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use hookgate_protocol::{Cancel, Effect, Failure, Kind};
use hookgate_shell::Follow;
use rustix::fs::{Access, AtFlags, Mode, OFlags};
use rustix::io::Errno;

use crate::facts::walk::names_in;
use crate::facts::{OpenPath, Stamp};
use crate::keep::Bin;
use crate::sys;

const DIRECTORY: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// Each level of a tree holds a handle.
const DEEP: usize = 200;

struct Removal<'a> {
    cancel: &'a Cancel,
    /// Read-only directories are opened up first. Only for what hookgate itself staged.
    insist: bool,
    begun: bool,
}

impl Removal<'_> {
    fn unlink(&mut self, parent: BorrowedFd, name: &[u8], flags: AtFlags) -> rustix::io::Result<()> {
        match rustix::fs::unlinkat(parent, name, flags) {
            Ok(()) => self.begun = true,
            Err(Errno::NOENT) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Depth first, with a stack of its own so that a deep tree cannot overflow the real one.
    fn empty(&mut self, root: OwnedFd) -> io::Result<()> {
        let device_of = |directory: &OwnedFd| rustix::fs::fstat(directory).map(|stat| Stamp::from_stat(&stat).device);
        let (device, insist) = (device_of(&root)?, self.insist);
        let enter = |directory: OwnedFd, name: Vec<u8>| {
            if insist {
                let _ = rustix::fs::fchmod(&directory, Mode::RWXU);
            }
            names_in(&directory).map(|names| (directory, name, names))
        };
        let mut stack = vec![enter(root, Vec::new())?];
        while let Some((directory, _, names)) = stack.last_mut() {
            self.cancel.check()?;
            let Some(name) = names.pop() else {
                if let (Some((_, emptied, _)), Some((parent, ..))) = (stack.pop(), stack.last()) {
                    self.unlink(parent.as_fd(), &emptied, AtFlags::REMOVEDIR)?;
                }
                continue;
            };
            if let Err(error) = self.unlink(directory.as_fd(), &name, AtFlags::empty()) {
                let child = match rustix::fs::openat(&*directory, name.as_slice(), DIRECTORY, Mode::empty()) {
                    Err(Errno::NOTDIR | Errno::LOOP) => return Err(error.into()),
                    // An empty directory can go although it cannot be read.
                    Err(Errno::ACCESS) if self.unlink(directory.as_fd(), &name, AtFlags::REMOVEDIR).is_ok() => continue,
                    opened => opened?,
                };
                if device_of(&child)? != device {
                    return Err(io::Error::other("another filesystem is mounted inside it; unmount that first"));
                }
                stack.push(enter(child, name)?);
                if stack.len() == DEEP {
                    sys::allow_many_handles();
                }
            }
        }
        Ok(())
    }
}

/// The effect of a failure is unknown once anything has gone.
pub(super) fn remove(target: &OpenPath, place: &str, cancel: &Cancel) -> Result<(), Failure> {
    let mut removal = Removal { cancel, insist: false, begun: false };
    let mut remove = || {
        target.verify()?;
        let mut flags = AtFlags::empty();
        if target.kind() == Kind::Directory {
            // Emptying a directory that then cannot go would be the worst of both.
            if let Err(error @ (Errno::ACCESS | Errno::ROFS)) =
                rustix::fs::accessat(&target.directory, ".", Access::WRITE_OK, AtFlags::empty())
            {
                return Err(error.into());
            }
            removal.empty(target.open(DIRECTORY)?.into())?;
            flags = AtFlags::REMOVEDIR;
        }
        io::Result::Ok(removal.unlink(target.directory.as_fd(), target.name.as_encoded_bytes(), flags)?)
    };
    remove().map_err(|error| match removal.begun {
        true => Failure::io(format_args!("{place} was only partly removed"), error).with_effect(Effect::Unknown),
        false => Failure::io(format_args!("cannot remove {place}"), error),
    })
}

/// Renames an object into the store, and there removes what need not be kept of it.
pub(super) fn move_to_bin(target: &OpenPath, bin: &Bin, place: &str, cancel: &Cancel) -> Result<(), Failure> {
    let rename = || {
        let kept = OpenPath::resolve(&bin.path, Follow::ParentsOnly)?;
        if !kept.missing.is_empty() {
            return Err(io::Error::other("the undo store has just been removed; make the request again"));
        }
        target.verify()?;
        sys::rename_new(target.directory.as_fd(), &target.name, kept.directory.as_fd(), &kept.name)
            .map(|()| kept.resolved)
    };
    let root = rename().map_err(|error| Failure::io(format_args!("cannot remove {place}"), error))?;
    for path in bin.left_out.iter().map(|inner| root.join(inner)) {
        let found = OpenPath::resolve(&path, Follow::ParentsOnly).ok();
        if let Some(inner) = found.filter(|inner| inner.resolved == path && inner.stat.is_some()) {
            remove(&inner, &format!("all of {place}"), cancel)
                .map_err(|failure| failure.with_effect(Effect::Unknown))?;
        }
    }
    Ok(())
}

/// Removes whatever bears a staging name.
pub(super) fn discard(parent: BorrowedFd, name: &OsStr) -> io::Result<()> {
    let mut removal = Removal { cancel: &Cancel::default(), insist: true, begun: false };
    if removal.unlink(parent, name.as_encoded_bytes(), AtFlags::empty()).is_err() {
        removal.empty(rustix::fs::openat(parent, name, DIRECTORY, Mode::empty())?)?;
        removal.unlink(parent, name.as_encoded_bytes(), AtFlags::REMOVEDIR)?;
    }
    Ok(())
}

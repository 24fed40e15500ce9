//! Finding out what is at a path now. No link is followed, not even in the directories above it.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hookgate_protocol::{Cancel, Kind};
use rustix::fs::{AtFlags, OFlags, Stat};
use rustix::io::Errno;

use super::{ContentId, Entry, Holder, SavedPath, State};
use crate::facts::{Stamp, kind_of, permissions};
use crate::sys;

/// A larger file whose time has changed counts as changed, unread.
const LARGEST_COMPARED: u64 = 64 << 20;

impl Entry {
    /// `stat` is that of `name` in `directory`.
    pub(crate) fn new(path: PathBuf, stat: &Stat, directory: BorrowedFd, name: &OsStr) -> io::Result<Self> {
        let (kind, stamp) = (kind_of(stat), Stamp::from_stat(stat));
        let target =
            (kind == Kind::Symlink).then(|| rustix::fs::readlinkat(directory, name, Vec::new())).transpose()?;
        let state = State {
            kind,
            mode: permissions(stat),
            owner: (stat.st_uid, stat.st_gid),
            modified: stamp.modified,
            size: if kind == Kind::File { stamp.size } else { 0 },
            id: None,
            holder: Holder::Nobody,
            target: target.map(|target| Box::new(SavedPath(OsStr::from_bytes(target.as_bytes()).into()))),
        };
        let changed = (!stamp.is_fresh()).then_some(stamp.changed);
        Ok(Self { path: SavedPath(path), state, inode: stamp.inode, changed })
    }

    /// The id of the content that is at its path now, if that is quick to find.
    pub(crate) fn identify(&self, cancel: &Cancel) -> Option<ContentId> {
        let is_quick = self.state.kind == Kind::File && self.state.size <= LARGEST_COMPARED;
        ContentId::of(is_quick.then(|| open_file(&self.path).ok())??, self.state.size, cancel).ok()
    }
}

/// Whether what was found is in the `wanted` state. Its content is read only where that decides.
pub(crate) fn is_as(found: &Entry, wanted: &State, cancel: &Cancel) -> bool {
    let needs_id = found.state.id.is_none() && wanted.id.is_some() && found.state.size == wanted.size;
    let id = if needs_id { found.identify(cancel) } else { found.state.id };
    State { id, ..found.state.clone() }.is_same(wanted)
}

/// For reading. Fails for anything but a regular file.
pub(crate) fn open_file(path: &Path) -> io::Result<File> {
    let file = File::from(sys::open_without_links(path, OFlags::RDONLY | OFlags::NONBLOCK)?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is no longer a regular file")) }
}

/// Looks at many paths, and is quickest when those of one directory come together.
#[derive(Default)]
pub(crate) struct Inspector {
    /// The last directory, and its handle if it exists.
    last: Option<(PathBuf, Option<OwnedFd>)>,
}

fn is_absence(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::NAMETOOLONG))
}

impl Inspector {
    pub(crate) fn look(&mut self, path: &Path) -> io::Result<Entry> {
        let (parent, name) = (path.parent().unwrap_or(path), path.file_name().unwrap_or(OsStr::new(".")));
        if self.last.as_ref().is_none_or(|(last, _)| last.as_os_str() != parent.as_os_str()) {
            let handle = match sys::open_without_links(parent, sys::LOOKUP_ONLY | OFlags::DIRECTORY) {
                Err(error) if is_absence(&error) => None,
                opened => Some(opened?),
            };
            self.last = Some((parent.into(), handle));
        }
        let absent = || Ok(Entry { path: path.into(), state: State::ABSENT, inode: 0, changed: None });
        let Some((_, Some(directory))) = &self.last else { return absent() };
        match rustix::fs::statat(directory, name, AtFlags::SYMLINK_NOFOLLOW).map_err(io::Error::from) {
            Err(error) if is_absence(&error) => absent(),
            stat => Entry::new(path.into(), &stat?, directory.as_fd(), name),
        }
    }
}

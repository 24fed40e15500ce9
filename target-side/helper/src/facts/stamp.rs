//! Telling whether a file is still what it was.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{FileType, Stat};
use rustix::io::Errno;

/// The identity and state of a file: when two stamps are equal, it has not been replaced or changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp {
    pub(crate) device: u64,
    pub(crate) inode: u64,
    pub(crate) size: u64,
    pub(crate) modified: (i64, i64),
    pub(crate) changed: (i64, i64),
}

impl Stamp {
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between platforms")]
    pub(crate) fn from_stat(stat: &Stat) -> Self {
        Self {
            device: stat.st_dev as u64,
            inode: stat.st_ino as u64,
            size: stat.st_size as u64,
            modified: (stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: (stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        }
    }

    /// `None` where nothing can be found. A link is followed.
    pub fn of(path: &Path) -> Option<Self> {
        rustix::fs::stat(path).ok().map(|stat| Self::from_stat(&stat))
    }

    /// Whether both are of one file, in whatever state.
    pub fn same_object(&self, other: &Self) -> bool {
        (self.device, self.inode) == (other.device, other.inode)
    }

    /// File times are coarse, so a second change right after the first can leave the stamp as it was.
    /// What was read from a file this fresh must not be cached.
    pub fn is_fresh(&self) -> bool {
        let changed = Duration::new(self.changed.0.unsigned_abs(), self.changed.1.unsigned_abs() as u32);
        let margin = Duration::from_millis(if self.changed.1 == 0 { 2000 } else { 20 });
        SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| now.abs_diff(changed) < margin)
    }
}

/// Files that were consulted, present or not, and their stamps at the time.
#[derive(Default)]
pub(crate) struct Stamps(Vec<(PathBuf, Option<Stamp>)>);

impl Stamps {
    /// False only if it is certain that nothing, not even a broken link, has that name.
    pub(crate) fn watch(&mut self, path: &Path) -> bool {
        let found = rustix::fs::lstat(path);
        let absent = matches!(found, Err(Errno::NOENT | Errno::NOTDIR));
        let stamp = match found {
            Ok(stat) if FileType::from_raw_mode(stat.st_mode) != FileType::Symlink => Some(Stamp::from_stat(&stat)),
            _ if absent => None,
            _ => Stamp::of(path),
        };
        self.0.push((path.into(), stamp));
        !absent
    }

    pub(crate) fn can_be_cached(&self) -> bool {
        !self.0.iter().any(|(_, stamp)| stamp.is_some_and(|stamp| stamp.is_fresh()))
    }

    pub(crate) fn is_current(&self) -> bool {
        self.0.iter().all(|(path, stamp)| Stamp::of(path) == *stamp)
    }
}

//! Listing all that lies below a directory, with the state of each.

use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hookgate_protocol::text::show_path;
use hookgate_protocol::{Cancel, Failure, Kind};
use rustix::fs::{AtFlags, OFlags};
use rustix::io::Errno;

use super::Cause;
use super::disposable::{CACHE_TAG, Disposable, LeftOut};
use crate::facts::walk::names_in;
use crate::facts::{Stamp, parallel};
use crate::store::{Entry, Inspector};
use crate::sys;

/// Every entry is held in memory.
pub(super) const MOST_ENTRIES: usize = 400_000;
const DIRECTORIES_AT_ONCE: usize = 64;

/// Which of a directory's contents are wanted.
#[derive(Clone, Copy)]
pub(super) enum Wanted<'a> {
    All,
    /// All that is worth keeping.
    Lasting(&'a Disposable<'a>),
    /// The same without Git's own data, in a directory that is wanted whatever it holds.
    Work(&'a Disposable<'a>),
}

/// What was found, in no order.
#[derive(Default)]
pub(super) struct Scan {
    /// The root is among them.
    pub(super) entries: Vec<Entry>,
    pub(super) left_out: Vec<(PathBuf, LeftOut)>,
    /// Why it is not complete.
    pub(super) fault: Option<Cause>,
    /// It holds a mount, a second name of a file or a directory that is not ours to empty.
    pub(super) is_entangled: bool,
    /// Of every entry, whatever their order.
    pub(super) digest: u64,
}

/// One scan's unchanging parts.
struct Reader<'a> {
    root: &'a Path,
    device: u64,
    account: u32,
    wanted: Wanted<'a>,
    cancel: &'a Cancel,
}

impl Scan {
    /// `root` is a directory.
    pub(super) fn of(root: Entry, wanted: Wanted, cancel: &Cancel) -> Self {
        let path = root.path.to_path_buf();
        let device = path.parent().and_then(Stamp::of).map_or(0, |stamp| stamp.device);
        let reader = Reader { root: &path, device, account: rustix::process::geteuid().as_raw(), wanted, cancel };
        let (mut whole, mut waiting) = (Self::default(), vec![root]);
        while !waiting.is_empty() {
            let batch = waiting.split_off(waiting.len().saturating_sub(DIRECTORIES_AT_ONCE));
            for (part, directories) in parallel::map(&batch, |directory| reader.read(directory)) {
                whole.absorb(part);
                waiting.extend(directories);
            }
            if whole.entries.len() > MOST_ENTRIES {
                whole.fault = Some(Cause::TooMany);
                break;
            }
        }
        whole
    }

    fn absorb(&mut self, mut part: Self) {
        if part.entries.len() > self.entries.len() {
            std::mem::swap(&mut part.entries, &mut self.entries);
        }
        self.entries.append(&mut part.entries);
        self.left_out.append(&mut part.left_out);
        self.fault = self.fault.take().or(part.fault);
        self.is_entangled |= part.is_entangled;
        self.digest = self.digest.wrapping_add(part.digest);
    }

    fn add(&mut self, entry: Entry) {
        let mut hasher = DefaultHasher::new();
        // A directory's times change whenever a file that is left out comes or goes.
        let marks =
            (entry.state.kind != Kind::Directory).then_some((entry.changed, entry.state.modified, entry.state.size));
        (entry.path.as_os_str(), entry.inode, entry.state.mode, marks).hash(&mut hasher);
        self.digest = self.digest.wrapping_add(hasher.finish());
        self.entries.push(entry);
    }

    /// `None` if an equal digest would not prove that nothing has changed.
    pub(super) fn reliable_digest(&self) -> Option<u64> {
        let is_settled =
            self.entries.iter().all(|entry| entry.changed.is_some() || entry.state.kind == Kind::Directory);
        (is_settled && self.fault != Some(Cause::NoTime)).then_some(self.digest)
    }

    pub(super) fn sort(&mut self) {
        self.entries.sort_unstable_by(|one, other| one.path.cmp(&other.path));
    }
}

impl Reader<'_> {
    /// One directory's own part, and the directories in it.
    fn read(&self, directory: &Entry) -> (Scan, Vec<Entry>) {
        let (mut part, mut directories) = (Scan::default(), Vec::new());
        match self.read_into(directory, &mut part, &mut directories) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(_) if self.cancel.check().is_err() => part.fault = Some(Cause::NoTime),
            Err(error) => {
                let failure = Failure::io(format_args!("{} cannot be read", show_path(&directory.path)), error);
                part.fault = Some(Cause::Other(failure.message));
            }
            Ok(()) => {}
        }
        (part, directories)
    }

    fn read_into(&self, directory: &Entry, part: &mut Scan, directories: &mut Vec<Entry>) -> io::Result<()> {
        self.cancel.check()?;
        let handle = sys::open_without_links(&directory.path, OFlags::RDONLY | OFlags::DIRECTORY)?;
        let names = names_in(&handle)?;
        let (rules, is_sweep) = match self.wanted {
            Wanted::All => (None, false),
            Wanted::Lasting(rules) => (Some(rules), false),
            Wanted::Work(rules) => (Some(rules), true),
        };
        let is_tagged =
            names.iter().any(|name| name == CACHE_TAG.as_bytes()) && !(is_sweep && *directory.path == *self.root);
        if is_tagged && rules.is_some_and(|rules| rules.is_unrecorded(&directory.path)) {
            part.left_out.push((directory.path.to_path_buf(), LeftOut::Worthless));
            return Ok(());
        }
        let is_ours = [0, directory.state.owner.0].contains(&self.account) && directory.state.mode & 0o700 == 0o700;
        part.is_entangled |= !is_ours || Stamp::from_stat(&rustix::fs::fstat(&handle)?).device != self.device;
        part.entries.reserve_exact(names.len() + 1);
        part.add(directory.clone());
        for name in names.iter().map(|name| OsStr::from_bytes(name)).filter(|name| !is_sweep || *name != ".git") {
            let mut path = PathBuf::with_capacity(directory.path.as_os_str().len() + 1 + name.len());
            path.extend([directory.path.as_os_str(), name]);
            if let Some(why) = rules.and_then(|rules| rules.by_itself(&path)) {
                part.left_out.push((path, why));
                continue;
            }
            let stat = match rustix::fs::statat(&handle, name, AtFlags::SYMLINK_NOFOLLOW) {
                Err(Errno::NOENT) => continue,
                stat => stat?,
            };
            let entry = Entry::new(path, &stat, handle.as_fd(), name)?;
            part.is_entangled |= entry.state.kind == Kind::File && stat.st_nlink > 1;
            match entry.state.kind {
                Kind::Directory => directories.push(entry),
                Kind::File | Kind::Symlink => part.add(entry),
                Kind::Special | Kind::Missing => {}
            }
        }
        Ok(())
    }
}

/// A path and all that lies below it, in order.
pub(crate) fn entries_below(path: &Path, cancel: &Cancel) -> io::Result<Vec<Entry>> {
    let root = Inspector::default().look(path)?;
    if root.state.kind != Kind::Directory {
        return Ok(Vec::from_iter(root.state.exists().then_some(root)));
    }
    let mut scan = Scan::of(root, Wanted::All, cancel);
    cancel.check()?;
    scan.sort();
    Ok(scan.entries)
}

//! Adding to the store, under its one lock and within its limits.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Read, Seek, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use hookgate_config::disk::{lock_while, make_private_directory};
use hookgate_protocol::Cancel;
use rustix::fs::Access;
use serde::{Deserialize, Serialize};

use super::{Addition, ContentId, Entry, Header, OBJECTS, Object, PROJECTS, RecordName, Shelf, Store, Unsaved};
use crate::facts::Stamp;
use crate::sys;

const VERSION: u32 = 1;
const BLOCK: u64 = 4096;
/// The lock file, which also holds the [`Usage`].
const LOCK: &str = "lock";
/// What is being written. Only the lock's holder uses it, so a kill leaves one such file at most.
const INCOMING: &str = "incoming";
/// The store leaves a twentieth of its disk free, or this much if that is less.
const MOST_RESERVED: u64 = 2 << 30;
/// A copy looks at the time after this many bytes.
const STRIDE: u64 = 16 << 20;

/// The room that this many bytes take.
pub(crate) fn on_disk(size: u64) -> u64 {
    size.max(1).checked_next_multiple_of(BLOCK).unwrap_or(u64::MAX)
}

/// What the settings allow.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) size: u64,
    pub(crate) days: u32,
}

/// A running estimate, which errs on the high side and which each tidying corrects.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Usage {
    pub(super) bytes: u64,
    /// How many of them may no longer be needed.
    pub(super) loose: u64,
    /// In seconds since 1970.
    pub(super) tidied: i64,
}

/// The only one that may change the store, for as long as it lives.
pub(crate) struct Writer<'a> {
    pub(super) store: &'a Store,
    lock: File,
    pub(super) usage: Usage,
    pub(super) limits: Limits,
    /// How large the store may be.
    pub(super) allowance: u64,
    /// What no record refers to yet, and must stay all the same.
    pub(super) pinned: HashSet<Object>,
    /// The ids of the changes that must stay.
    pub(crate) spared: Vec<String>,
    pub(super) cancel: Cancel,
}

impl Store {
    fn usage(&self) -> Usage {
        let bytes = fs::read(self.root.join(LOCK)).unwrap_or_default();
        postcard::from_bytes(&bytes).unwrap_or_default()
    }

    /// The store's directory, or the nearest above it that exists.
    pub(crate) fn nearest_directory(&self) -> &Path {
        self.root.ancestors().find(|path| path.exists()).unwrap_or(&self.root)
    }

    /// How large the store may be. `freed` bytes of its disk would be free if the store did not take them over.
    pub(crate) fn allowance(&self, limits: Limits, freed: u64) -> io::Result<u64> {
        let directory = self.nearest_directory();
        rustix::fs::access(directory.join("."), Access::WRITE_OK)?;
        let disk = rustix::fs::statvfs(directory)?;
        if disk.f_blocks == 0 {
            // This filesystem does not tell its size.
            return Ok(limits.size);
        }
        let bytes = |blocks: u64| blocks.saturating_mul(disk.f_frsize);
        let available = bytes(disk.f_bavail).saturating_add(self.usage().bytes).saturating_add(freed);
        Ok(share_of_disk(bytes(disk.f_blocks), available).min(limits.size))
    }

    /// Waits for the lock until `cancel` trips.
    pub(crate) fn writer(&self, limits: Limits, cancel: &Cancel) -> io::Result<Writer<'_>> {
        // The lock is made last, so that nobody writes to a store that is half made.
        let open = |may_create| private().read(true).truncate(false).create(may_create).open(self.root.join(LOCK));
        let lock = open(false).or_else(|_| self.create().and_then(|()| open(true)))?;
        let locked = lock_while(&lock, |_| cancel.check().is_ok());
        if matches!(locked, Err(TryLockError::WouldBlock)) {
            cancel.check()?;
        }
        locked?;
        let (usage, allowance, cancel) = (self.usage(), self.allowance(limits, 0)?, cancel.clone());
        Ok(Writer { store: self, lock, usage, limits, allowance, pinned: HashSet::new(), spared: Vec::new(), cancel })
    }

    fn create(&self) -> io::Result<()> {
        let mut directories = Shelf::ALL.map(Shelf::directory).into_iter().chain([OBJECTS, PROJECTS]);
        directories.try_for_each(|name| make_private_directory(&self.root.join(name)))
    }
}

/// On a disk that is nearly full already, the store takes a sliver, so that small edits can still be undone.
fn share_of_disk(size: u64, available: u64) -> u64 {
    let reserved = (size / 20).min(MOST_RESERVED);
    available.saturating_sub(reserved).max((reserved / 8).min(available / 4))
}

fn private() -> fs::OpenOptions {
    let mut options = File::options();
    options.write(true).create(true).truncate(true).mode(0o600);
    options
}

/// Fails as a full disk does, once more has been written than it allows.
struct Bounded<'a> {
    out: &'a mut dyn Write,
    left: u64,
}

impl Write for Bounded<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.left = self.left.checked_sub(bytes.len() as u64).ok_or(io::ErrorKind::StorageFull)?;
        self.out.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

impl Writer<'_> {
    pub(crate) fn allowance(&self) -> u64 {
        self.allowance
    }

    /// What can be added without anything having to go.
    pub(crate) fn room(&self) -> u64 {
        self.allowance.saturating_sub(self.usage.bytes)
    }

    /// Books room for more, for which the oldest changes give way. False if there cannot be enough.
    pub(crate) fn reserve(&mut self, bytes: u64) -> io::Result<bool> {
        if bytes > self.room() && bytes <= self.allowance {
            self.tidy(bytes)?;
        }
        let fits = bytes <= self.room();
        if fits {
            self.usage.bytes += bytes;
            self.save_usage()?;
        }
        Ok(fits)
    }

    /// The same for something that is on the store's disk already.
    pub(crate) fn reserve_for_rename(&mut self, bytes: u64) -> io::Result<bool> {
        // Somebody may have removed a directory of the store by hand.
        self.store.create()?;
        self.allowance = self.store.allowance(self.limits, bytes)?;
        self.reserve(bytes)
    }

    /// Notes that this much may have become unneeded.
    pub(crate) fn release(&mut self, bytes: u64) {
        self.usage.loose = self.usage.loose.saturating_add(bytes);
    }

    pub(super) fn save_usage(&self) -> io::Result<()> {
        self.lock.write_all_at(&postcard::to_stdvec(&self.usage).map_err(io::Error::other)?, 0)
    }

    /// Keeps an object from being tidied away before a record refers to it.
    pub(crate) fn pin(&mut self, object: Object) {
        self.pinned.insert(object);
    }

    /// Whether the store has this content already. If so, it is pinned.
    pub(crate) fn claim(&mut self, id: ContentId, size: u64) -> bool {
        let is_there = self.store.object(&Object::Content(id)).metadata().is_ok_and(|found| found.len() == size);
        self.pinned.extend(is_there.then_some(Object::Content(id)));
        is_there
    }

    /// Writes a file under a passing name. `fill` gives its own name, which it takes once it is whole.
    fn add<P: AsRef<Path>>(&self, fill: impl FnOnce(&File) -> io::Result<P>) -> io::Result<File> {
        let incoming = self.store.root.join(INCOMING);
        let file = private().read(true).open(&incoming)?;
        let added = fill(&file).and_then(|name| {
            // Somebody may have removed a directory of the store by hand.
            fs::rename(&incoming, &name).or_else(|_| self.store.create().and_then(|()| fs::rename(&incoming, &name)))
        });
        added.map(|()| file).inspect_err(|_| drop(fs::remove_file(&incoming)))
    }

    /// Copies a file that had this `id` in the state `seen`, into room that has been reserved. Returns the copy's id.
    pub(crate) fn add_content(&mut self, mut source: &File, seen: Stamp, mut id: ContentId) -> io::Result<ContentId> {
        self.add(|mut copy| {
            source.rewind()?;
            let mut rest = source.take(seen.size);
            while rest.limit() > 0 && io::copy(&mut rest.by_ref().take(STRIDE), &mut copy)? > 0 {
                self.cancel.check()?;
            }
            if seen.is_fresh() || Stamp::from_stat(&rustix::fs::fstat(source)?) != seen {
                copy.rewind()?;
                id = ContentId::of(copy, seen.size, &self.cancel)?;
            }
            Ok(self.store.object(&Object::Content(id)))
        })?;
        self.pin(Object::Content(id));
        Ok(id)
    }

    /// Gives the file itself a name in the store, in room that has been reserved. It must be about to lose its own.
    pub(crate) fn add_by_link(&mut self, file: &File, id: ContentId) -> io::Result<()> {
        sys::name_anonymous(file, rustix::fs::CWD, self.store.object(&Object::Content(id)).as_os_str())?;
        self.pin(Object::Content(id));
        Ok(())
    }

    /// Adds a line to an open record.
    pub(crate) fn append(&mut self, mut record: &File, addition: &Addition) -> io::Result<()> {
        // The end of the last line comes first, so that one that was cut off spoils no other.
        let mut line = vec![b'\n'];
        serde_json::to_writer(&mut line, addition)?;
        self.usage.bytes = self.usage.bytes.saturating_add(line.len() as u64);
        record.write_all(&line)
    }

    /// For an object whose size is known only once it has been written.
    pub(crate) fn add_object(
        &mut self,
        kind: &str,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Object> {
        let object = Object::fresh(kind)?;
        let file = self.add(|file| {
            let mut buffered = BufWriter::with_capacity(64 << 10, file);
            fill(&mut Bounded { out: &mut buffered, left: self.allowance })?;
            buffered.flush().map(|()| self.store.object(&object))
        })?;
        self.pin(object.clone());
        self.count(&file).map(|()| object)
    }

    pub(crate) fn add_listing(&mut self, entries: &[Entry]) -> io::Result<Object> {
        self.add_object("listing", |out| {
            entries.iter().try_for_each(|entry| out.write_all(&postcard::to_stdvec(entry).map_err(io::Error::other)?))
        })
    }

    fn count(&mut self, file: &File) -> io::Result<()> {
        self.usage.bytes = self.usage.bytes.saturating_add(on_disk(file.metadata()?.len()));
        self.save_usage()
    }

    /// Returns the record's file, for a lock to be held on it.
    pub(crate) fn put(
        &mut self,
        shelf: Shelf,
        name: &RecordName,
        header: &Header,
        body: &impl Serialize,
    ) -> io::Result<File> {
        let file = self.add(|file| {
            let mut out = BufWriter::with_capacity(64 << 10, file);
            serde_json::to_writer(&mut out, &Header { version: VERSION, ..header.clone() })?;
            writeln!(out)?;
            serde_json::to_writer(&mut out, body)?;
            writeln!(out)?;
            out.flush().map(|()| self.store.record(shelf, name))
        })?;
        self.count(&file).map(|()| file)
    }

    pub(crate) fn put_unsaved(&mut self, unsaved: &Unsaved) -> io::Result<()> {
        let fill = |mut file: &File| file.write_all(&serde_json::to_vec(unsaved)?);
        self.add(|file| fill(file).map(|()| self.store.project(&unsaved.sweep.root))).map(drop)
    }

    pub(crate) fn make_dormant(&mut self, name: &RecordName) -> io::Result<()> {
        self.release(BLOCK);
        fs::rename(self.store.record(Shelf::Open, name), self.store.record(Shelf::Dormant, name))
    }

    /// What only this record refers to goes with the next tidying.
    pub(crate) fn remove(&mut self, shelf: Shelf, name: &RecordName) -> io::Result<()> {
        let path = self.store.record(shelf, name);
        let Ok(record) = path.metadata() else { return Ok(()) };
        fs::remove_file(path)?;
        self.usage.bytes = self.usage.bytes.saturating_sub(on_disk(record.len()));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_store_never_takes_the_last_of_a_disk() {
        const GIB: u64 = 1 << 30;
        assert_eq!(share_of_disk(20 * GIB, 10 * GIB), 9 * GIB);
        assert_eq!(share_of_disk(1000 * GIB, 10 * GIB), 8 * GIB);
        assert_eq!(share_of_disk(20 * GIB, GIB), GIB / 8);
        assert_eq!(share_of_disk(20 * GIB, 400), 100);
    }
}

//! Seeing to it that somebody holds each file's content: Git where it can, and otherwise the store.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use hookgate_protocol::Failure;
use hookgate_protocol::text::show_path;

use super::{Cause, Visit};
use crate::facts::Stamp;
use crate::store::{ContentId, Entry, Holder, State, Writer, on_disk, open_file};

/// Up to this much, reading the files is quicker than reading Git's index.
const FEW_FILES: usize = 8;
const FEW_BYTES: u64 = 1 << 20;

/// The room that copies of those which nobody holds would take.
pub(super) fn unheld_bytes(entries: &[Entry]) -> u64 {
    let unheld = entries.iter().filter(|entry| entry.state.is_unheld());
    unheld.fold(0, |sum, entry| sum.saturating_add(on_disk(entry.state.size)))
}

/// The worktrees whose `.git` is among the entries, and so may go with their files.
fn doomed(entries: &[Entry]) -> HashSet<PathBuf> {
    let markers = entries.iter().filter(|entry| entry.path.as_os_str().as_encoded_bytes().ends_with(b"/.git"));
    markers.filter_map(|marker| marker.path.parent().map(PathBuf::from)).collect()
}

impl Cause {
    pub(super) fn of_holding(path: &Path, error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::PermissionDenied => {
                Self::Other(Failure::io(format_args!("{} cannot be read", show_path(path)), error).message)
            }
            _ => Self::of(error),
        }
    }
}

impl Visit<'_> {
    fn git_holds(&self, path: &Path, id: ContentId, doomed: &HashSet<PathBuf>) -> bool {
        let is_doomed =
            !doomed.is_empty() && self.holdings.root_around(path).is_some_and(|root| doomed.contains(&root));
        !is_doomed && self.holdings.has_committed(path, &id.0)
    }

    /// Marks the files that Git's index shows to be committed, without reading them. `entries` are in order.
    pub(super) fn credit_git(&self, entries: &mut [Entry]) {
        let unheld = entries.iter().filter(|entry| entry.state.is_unheld()).count();
        if unheld <= FEW_FILES && unheld_bytes(entries) <= FEW_BYTES {
            return;
        }
        let doomed = doomed(entries);
        for entry in
            entries.iter_mut().filter(|entry| entry.state.is_unheld()).take_while(|_| self.cancel.check().is_ok())
        {
            let (size, modified) = (entry.state.size, entry.state.modified);
            let stamp = entry.changed.map(|changed| Stamp { device: 0, inode: entry.inode, size, modified, changed });
            entry.state.id = entry.state.id.or_else(|| self.holdings.indexed_id(&entry.path, &stamp?).map(ContentId));
            if entry.state.id.is_some_and(|id| self.git_holds(&entry.path, id, &doomed)) {
                entry.state.holder = Holder::Git;
            }
        }
    }

    /// Copies what nobody holds, smallest first, while the copies stay within `budget`.
    /// Returns the first path that was not kept, and why.
    pub(super) fn hold(&self, entries: &mut Vec<Entry>, writer: &mut Writer, budget: u64) -> Option<(PathBuf, Cause)> {
        let missed = self.hold_each(entries, writer, budget);
        // Somebody else has removed these since they were listed, so the event cannot.
        entries.retain(|entry| entry.state.exists());
        missed
    }

    fn hold_each(&self, entries: &mut [Entry], writer: &mut Writer, mut budget: u64) -> Option<(PathBuf, Cause)> {
        let doomed = doomed(entries);
        let mut waiting: Vec<&mut Entry> = entries.iter_mut().filter(|entry| entry.state.is_unheld()).collect();
        waiting.sort_by_key(|entry| on_disk(entry.state.size));
        let mut first_missed = None;
        for entry in waiting {
            let held = self.cancel.check().map_err(io::Error::from);
            let cause =
                match held.and_then(|()| self.hold_one(entry, writer, &mut budget, &doomed, Writer::add_content)) {
                    Ok(()) => continue,
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {
                        entry.state = State::ABSENT;
                        continue;
                    }
                    Err(error) => Cause::of_holding(&entry.path, error),
                };
            // Those that follow are larger.
            if matches!(cause, Cause::NoRoom | Cause::NoTime) {
                return Some((entry.path.to_path_buf(), cause));
            }
            first_missed.get_or_insert((entry.path.to_path_buf(), cause));
        }
        first_missed
    }

    /// `add` puts the content into the store, if that turns out to be needed.
    pub(super) fn hold_one<'w>(
        &self,
        entry: &mut Entry,
        writer: &mut Writer<'w>,
        budget: &mut u64,
        doomed: &HashSet<PathBuf>,
        add: impl FnOnce(&mut Writer<'w>, &File, Stamp, ContentId) -> io::Result<ContentId>,
    ) -> io::Result<()> {
        let file = open_file(&entry.path)?;
        let seen = Stamp::from_stat(&rustix::fs::fstat(&file)?);
        let bytes = on_disk(seen.size);
        if bytes > FEW_BYTES.max(*budget) {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let mut id = ContentId::of(&file, seen.size, &self.cancel)?;
        let holder = if writer.claim(id, seen.size) {
            Holder::Store
        } else if self.git_holds(&entry.path, id, doomed) {
            Holder::Git
        } else if bytes <= *budget && writer.reserve(bytes)? {
            *budget -= bytes;
            id = add(writer, &file, seen, id)?;
            Holder::Store
        } else {
            return Err(io::ErrorKind::StorageFull.into());
        };
        if holder == Holder::Store && self.secret_files.contains(&entry.path) {
            writer.note_secret_copy(id, &entry.path)?;
        }
        (entry.state.id, entry.state.holder, entry.state.size) = (Some(id), holder, seen.size);
        Ok(())
    }
}

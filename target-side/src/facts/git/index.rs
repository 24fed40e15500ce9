//! A sorted snapshot of Git's index.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use sha1::Digest;

use super::{message, program};

pub(super) const GITLINK: u32 = 0o160000;
/// git2 needs about 1.5 ms for each 1,000 entries, which a hook process would pay on every call.
const SCAN_FROM_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Index {
    names: Vec<u8>,
    entries: Vec<IndexEntry>,
}

pub(super) struct IndexEntry {
    name: std::ops::Range<u32>,
    pub(super) mode: u32,
    /// Where the source gives it.
    pub(super) state: Option<FileState>,
}

pub(super) struct FileState {
    pub(super) id: [u8; 20],
    pub(super) size: u32,
    pub(super) modified: (u32, u32),
}

/// With `index.skipHash` the trailer is all zeros and proves nothing.
fn checksum_holds<D: Digest>(bytes: &[u8]) -> bool {
    let Some((body, trailer)) =
        bytes.len().checked_sub(<D as Digest>::output_size()).and_then(|end| bytes.split_at_checked(end))
    else {
        return false;
    };
    body.starts_with(b"DIRC") && (trailer.iter().all(|&byte| byte == 0) || D::digest(body).as_slice() == trailer)
}

impl Index {
    pub(super) fn load(file: &Path, root: &Path, library_reads_repository: bool) -> Result<Self, String> {
        let bytes = std::fs::read(file).map_err(|error| format!("cannot read the Git index: {error}"))?;
        // `git` itself passes over some damage, so it is only asked about an index that is whole.
        let is_sha1 = checksum_holds::<sha1::Sha1>(&bytes);
        if !is_sha1 && !checksum_holds::<sha2::Sha256>(&bytes) {
            return Err("the Git index is damaged".into());
        }
        if library_reads_repository {
            if let Some(index) = (bytes.len() >= SCAN_FROM_BYTES).then(|| Self::scan(&bytes)).flatten() {
                return index.checked();
            }
            match git2::Index::open(file) {
                Ok(index) => return Self::from_library(&index).checked(),
                // A split or sparse index.
                Err(error) if error.message().contains("mandatory extension") => {}
                Err(error) => return Err(message(error)),
            }
        }
        let mut index = Self::default();
        for (name, mode) in program::staged(root)? {
            index.push(&name, mode, None);
        }
        index.checked()
    }

    fn from_library(source: &git2::Index) -> Self {
        let mut index = Self::default();
        for entry in source.iter() {
            let modified = (entry.mtime.seconds() as u32, entry.mtime.nanoseconds());
            let state = entry.id.as_bytes().try_into().ok().map(|id| FileState { id, size: entry.file_size, modified });
            index.push(&entry.path, entry.mode, state);
        }
        index
    }

    /// Reads versions 2 to 4 in one pass. Anything unusual gives `None`, and git2 decides.
    fn scan(bytes: &[u8]) -> Option<Self> {
        let word = |bytes: &[u8], at: usize| Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?));
        let (version, count) = (word(bytes, 4).filter(|version| (2..=4).contains(version))?, word(bytes, 8)?);
        let mut rest = bytes.get(12..bytes.len().checked_sub(20)?)?;
        let (mut index, mut name) = (Self::default(), Vec::new());
        index.entries.reserve((count as usize).min(rest.len() / 62));
        for _ in 0..count {
            let mut start = if rest.get(60)? & 0x40 == 0 { 62 } else { 64 };
            let mut kept = 0;
            if version == 4 {
                // The name drops this many bytes from the previous one, written as Git's offset varint.
                let mut dropped = usize::from(rest.get(start)? & 0x7f);
                while rest.get(start)? & 0x80 != 0 {
                    start += 1;
                    dropped = dropped.checked_add(1)?.checked_mul(128)? | usize::from(rest.get(start)? & 0x7f);
                }
                start += 1;
                kept = name.len().checked_sub(dropped)?;
            }
            let end = start + memchr::memchr(0, rest.get(start..)?)?;
            name.truncate(kept);
            name.extend_from_slice(rest.get(start..end)?);
            let state = FileState {
                id: *rest.get(40..)?.first_chunk()?,
                size: word(rest, 36)?,
                modified: (word(rest, 8)?, word(rest, 12)?),
            };
            index.push(&name, word(rest, 24)?, Some(state));
            rest = rest.get(if version == 4 { end + 1 } else { (end + 8) & !7 }..)?;
        }
        while let Some(signature) = rest.first() {
            // An extension in lower case changes what the entries mean.
            signature.is_ascii_uppercase().then_some(())?;
            rest = rest.get(8 + word(rest, 4)? as usize..)?;
        }
        Some(index)
    }

    fn push(&mut self, name: &[u8], mode: u32, state: Option<FileState>) {
        // A file in conflict is listed once for each side.
        if self.entries.last().is_some_and(|last| self.name(last) == name) {
            return;
        }
        let start = self.names.len() as u32;
        self.names.extend_from_slice(name);
        self.entries.push(IndexEntry { name: start..self.names.len() as u32, mode, state });
    }

    /// Lookups are binary searches, which would miss entries that are out of order.
    fn checked(self) -> Result<Self, String> {
        let sorted = self.entries.is_sorted_by_key(|entry| self.name(entry));
        if sorted { Ok(self) } else { Err("the Git index is out of order".into()) }
    }

    pub(super) fn name(&self, entry: &IndexEntry) -> &[u8] {
        self.names.get(entry.name.start as usize..entry.name.end as usize).unwrap_or_default()
    }

    fn run(&self, first: &[u8], belongs: impl Fn(&[u8]) -> bool) -> &[IndexEntry] {
        let rest =
            self.entries.get(self.entries.partition_point(|entry| self.name(entry) < first)..).unwrap_or_default();
        rest.get(..rest.partition_point(|entry| belongs(self.name(entry)))).unwrap_or_default()
    }

    pub(super) fn at(&self, path: &Path) -> &[IndexEntry] {
        self.run(path.as_os_str().as_bytes(), |name| name == path.as_os_str().as_bytes())
    }

    pub(super) fn at_or_below(&self, path: &Path) -> &[IndexEntry] {
        let prefix = path.join("");
        let prefix = prefix.as_os_str().as_bytes();
        match self.at(path) {
            [] => self.run(prefix, |name| name.starts_with(prefix)),
            exact => exact,
        }
    }
}

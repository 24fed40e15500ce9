//! A sorted snapshot of Git's index.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use sha1::Digest;

use super::{message, program, scan};

const GITLINK: u32 = 0o160000;
const SCAN_FROM_BYTES: u64 = 64 << 10;

/// The names in the index, in order, with a way to the state of each.
#[derive(Default)]
pub(super) struct Index {
    names: Vec<u8>,
    entries: Vec<IndexEntry>,
    states: States,
}

/// One tracked path.
pub(super) struct IndexEntry {
    name: std::ops::Range<u32>,
    pub(super) is_submodule: bool,
    /// Where its state lies in [`States`].
    position: u32,
}

#[derive(Default)]
enum States {
    #[default]
    Unknown,
    Listed(Vec<FileState>),
    /// Git replaces the index and never rewrites it, so the open file stays as it was scanned.
    InFile(File),
}

/// A file as the index last saw it.
#[derive(Clone, Copy)]
pub(super) struct FileState {
    pub(super) id: [u8; 20],
    pub(super) size: u32,
    pub(super) modified: (u32, u32),
    pub(super) changed: (u32, u32),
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
        if let Some(index) = library_reads_repository.then(|| Self::scanned(file)).flatten() {
            return index.checked();
        }
        let bytes = std::fs::read(file).map_err(|error| format!("cannot read the Git index: {error}"))?;
        // `git` itself passes over some damage, so it is only asked about an index that is whole.
        let is_sha1 = checksum_holds::<sha1::Sha1>(&bytes);
        if !is_sha1 && !checksum_holds::<sha2::Sha256>(&bytes) {
            return Err("the Git index is damaged".into());
        }
        if library_reads_repository {
            match git2::Index::open(file) {
                Ok(index) => return Self::from_library(&index).checked(),
                // A split or sparse index.
                Err(error) if error.message().contains("mandatory extension") => {}
                Err(error) => return Err(message(error)),
            }
        }
        let mut index = Self::default();
        for (name, mode) in program::staged(root)? {
            index.push(&name, mode, 0);
        }
        index.checked()
    }

    fn from_library(source: &git2::Index) -> Self {
        let (mut index, mut states) = (Self::default(), Vec::new());
        for entry in source.iter() {
            index.push(&entry.path, entry.mode, states.len() as u32);
            let modified = (entry.mtime.seconds() as u32, entry.mtime.nanoseconds());
            states.push(FileState {
                id: entry.id.as_bytes().try_into().unwrap_or_default(),
                size: entry.file_size,
                modified,
                changed: (entry.ctime.seconds() as u32, entry.ctime.nanoseconds()),
            });
        }
        Self { states: States::Listed(states), ..index }
    }

    /// `None` for an index that git2 should read.
    fn scanned(path: &Path) -> Option<Self> {
        let size = path.metadata().ok().map(|metadata| metadata.len()).filter(|&size| size >= SCAN_FROM_BYTES)?;
        let (file, mut index) = (File::open(path).ok()?, Self::default());
        // Room that stays unused is never touched, while growing would copy all of it several times.
        index.names.try_reserve(size as usize / 2).ok()?;
        index.entries.try_reserve(size as usize / 64).ok()?;
        scan::scan(&file, size, |name, mode, offset| index.push(name, mode, offset))?;
        Some(Self { states: States::InFile(file), ..index })
    }

    fn push(&mut self, name: &[u8], mode: u32, position: u32) {
        // A file in conflict is listed once for each side.
        if self.entries.last().is_some_and(|last| self.name(last) == name) {
            return;
        }
        let start = self.names.len() as u32;
        self.names.extend_from_slice(name);
        self.entries.push(IndexEntry { name: start..self.names.len() as u32, is_submodule: mode == GITLINK, position });
    }

    pub(super) fn state(&self, entry: &IndexEntry) -> Option<FileState> {
        match &self.states {
            States::Unknown => None,
            States::Listed(states) => states.get(entry.position as usize).copied(),
            States::InFile(file) => scan::state_at(file, entry.position),
        }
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

    /// Whether some directory has a file of this name.
    pub(super) fn has_name(&self, name: &str) -> bool {
        self.entries.iter().any(|entry| self.name(entry).ends_with(name.as_bytes()))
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

//! The account's store of what is kept for undo. `docs/undo.md` describes its layout.
//!
//! Anyone reads it without a lock, since every file arrives whole by a rename. Only a [`Writer`] changes it.

mod inspect;
mod record;
mod secrets;
mod state;
mod tidy;
mod writer;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use hookgate_config::Dirs;
use hookgate_protocol::Failure;
use hookgate_protocol::digest::sha256;
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub(crate) use inspect::{Inspector, is_as, open_file};
pub(crate) use record::{
    Addition, Creation, GitEntry, Header, Item, Move, Object, Pending, RecordName, Shelf, Sweep, Tree, Unsaved,
};
pub(crate) use secrets::SecretCopy;
pub(crate) use state::{ContentId, Entry, Holder, SavedPath, State};
pub(crate) use writer::{Limits, Writer, on_disk};

/// A later layout gets a directory of its own, so that no release tidies away what it does not understand.
const LAYOUT: &str = "v1";
const OBJECTS: &str = "objects";
const PROJECTS: &str = "projects";

/// Where the store is. It need not exist yet.
#[derive(Clone)]
pub(crate) struct Store {
    root: PathBuf,
}

/// The names in a directory of the store, which is empty until it is made.
fn names_in(directory: &Path) -> io::Result<Vec<String>> {
    match fs::read_dir(directory) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect(),
    }
}

/// Whether the error says that a record or a listing is spoilt, rather than that it cannot be read just now.
pub(crate) fn is_damage(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof)
}

pub(crate) fn unreadable(error: io::Error) -> Failure {
    Failure::io("cannot read what is kept for undo", error)
}

impl Store {
    pub(crate) fn of(dirs: &Dirs) -> Self {
        Self { root: dirs.undo_store().join(LAYOUT) }
    }

    pub(crate) fn object(&self, object: &Object) -> PathBuf {
        self.root.join(OBJECTS).join(object.to_string())
    }

    pub(crate) fn record(&self, shelf: Shelf, name: &RecordName) -> PathBuf {
        self.root.join(shelf.directory()).join(name.to_string())
    }

    fn project(&self, root: &Path) -> PathBuf {
        self.root.join(PROJECTS).join(sha256(root.as_os_str().as_encoded_bytes()))
    }

    /// Newest first.
    pub(crate) fn records(&self, shelf: Shelf) -> io::Result<Vec<RecordName>> {
        let names = names_in(&self.root.join(shelf.directory()))?;
        let mut records: Vec<RecordName> = names.iter().filter_map(|name| RecordName::parse(name)).collect();
        records.sort_unstable_by(|one, other| other.cmp(one));
        Ok(records)
    }

    fn open(&self, shelf: Shelf, name: &RecordName) -> io::Result<(Header, BufReader<File>)> {
        let (mut reader, mut line) = (BufReader::new(File::open(self.record(shelf, name))?), Vec::new());
        reader.read_until(b'\n', &mut line)?;
        Ok((serde_json::from_slice(&line)?, reader))
    }

    pub(crate) fn header(&self, shelf: Shelf, name: &RecordName) -> io::Result<Header> {
        Ok(self.open(shelf, name)?.0)
    }

    /// For a record that is not yet a change.
    pub(crate) fn pending(&self, shelf: Shelf, name: &RecordName) -> io::Result<(Header, Pending)> {
        let (header, mut rest) = self.open(shelf, name)?;
        let mut pending = Pending::deserialize(&mut serde_json::Deserializer::from_reader(&mut rest))?;
        if pending.is_watched {
            let mut text = Vec::new();
            rest.read_to_end(&mut text)?;
            // A line that was cut off is about a call that did not go on.
            pending.add(text.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()));
        }
        Ok((header, pending))
    }

    /// For a change, whose body is a list of [`Item`].
    pub(crate) fn read<Body: DeserializeOwned>(&self, shelf: Shelf, name: &RecordName) -> io::Result<(Header, Body)> {
        let (header, rest) = self.open(shelf, name)?;
        Ok((header, serde_json::from_reader(rest)?))
    }

    /// Whether hookgate is still carrying out the event of an open record.
    pub(crate) fn is_running(&self, name: &RecordName) -> bool {
        File::open(self.record(Shelf::Open, name)).is_ok_and(|record| record.try_lock_shared().is_err())
    }

    /// Whether a change was last written at or after `time`, in microseconds since 1970.
    pub(crate) fn was_settled_since(&self, name: &RecordName, time: i64) -> bool {
        let written = self.record(Shelf::Changes, name).metadata().and_then(|found| found.modified());
        written.is_ok_and(|written| jiff::Timestamp::try_from(written).is_ok_and(|at| at.as_microsecond() >= time))
    }

    /// What was last kept of a project's unsaved work. One that cannot be read is simply made again.
    pub(crate) fn unsaved(&self, root: &Path) -> Option<Unsaved> {
        serde_json::from_slice(&fs::read(self.project(root)).ok()?).ok()
    }

    /// The entries of a listing, in order. They are decoded one at a time, since there can be very many.
    pub(crate) fn listing(&self, listing: &Object) -> io::Result<impl Iterator<Item = io::Result<Entry>> + use<>> {
        let (bytes, mut position) = (fs::read(self.object(listing))?, 0);
        Ok(std::iter::from_fn(move || {
            let decoded = postcard::take_from_bytes(bytes.get(position..).filter(|rest| !rest.is_empty())?);
            position = bytes.len() - decoded.as_ref().map_or(0, |(_, rest)| rest.len());
            Some(decoded.map(|(entry, _)| entry).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error)))
        }))
    }
}

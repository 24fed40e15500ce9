//! What has been kept so far for a watched program.
//!
//! A record says how things stood at its start, and so cannot tell of a directory that is changed, moved and changed
//! again. The journal is therefore a row of records, its pages, which together are one change.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hookgate_protocol::Settled;

use crate::facts::is_within;
use crate::store::{Entry, RecordName};
use crate::watch::Work;

/// A call that was let go may still be on its way, if it is among this many last ones and this recent.
const MOST_IN_FLIGHT: usize = 64;
const LONGEST_FLIGHT: Duration = Duration::from_secs(2);
const LONGEST_AWAITED: Duration = Duration::from_millis(300);
/// Past this many, it is forgotten what the program has made, which only keeps more than is needed.
const MOST_MADE: usize = 100_000;

/// All that lasts from one burst of calls to the next.
pub(crate) struct Journal {
    pub(super) work: Work,
    pub(super) page: Option<Page>,
    pub(super) last_page: Option<RecordName>,
    /// The topmost paths that the work has made.
    made: HashMap<PathBuf, Worth>,
    /// What the pages so far have come to.
    pub(crate) settled: Settled,
}

/// Whether what is made in a place is worth keeping.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Worth {
    Lasting,
    Scratch,
}

/// One open record.
pub(super) struct Page {
    pub(super) name: RecordName,
    /// Locked, so that nobody takes it for one that was left behind.
    pub(super) file: File,
    found: HashMap<PathBuf, Found>,
    pub(super) created: HashSet<PathBuf>,
    /// Both ends of each move.
    pub(super) moved: BTreeSet<PathBuf>,
    /// The files that were opened for writing, which can change without a further call.
    pub(super) opened: HashSet<PathBuf>,
    /// The size of the smallest file for which there was no room.
    pub(super) unfit: u64,
    calls: usize,
    expected: VecDeque<Expected>,
    /// It has more than what was carried over from the last page.
    pub(super) has_news: bool,
}

/// A path at which a call that was let go is to put something.
struct Expected {
    path: PathBuf,
    /// Of what is moved there.
    inode: Option<u64>,
    at: Instant,
}

/// A path as the page first found it, and its last call.
struct Found {
    entry: Entry,
    call: usize,
    at: Instant,
}

impl Page {
    pub(super) fn new(name: RecordName, file: File) -> Self {
        let (found, created, moved, opened, expected) = Default::default();
        Self { name, file, found, created, moved, opened, expected, unfit: u64::MAX, calls: 0, has_news: false }
    }

    pub(super) fn found(&self, path: &Path) -> Option<&Entry> {
        self.found.get(path).map(|found| &found.entry)
    }

    /// Notes a call about the entry's path. The first finding stands.
    pub(super) fn note(&mut self, entry: &Entry) {
        self.calls += 1;
        let (call, at) = (self.calls, Instant::now());
        let found =
            self.found.entry(entry.path.to_path_buf()).or_insert_with(|| Found { entry: entry.clone(), call, at });
        (found.call, found.at) = (call, at);
    }

    /// The paths whose call may not have been carried out yet.
    pub(super) fn in_flight(&self) -> impl Iterator<Item = &PathBuf> {
        let is_late = |found: &Found| found.call + MOST_IN_FLIGHT > self.calls && found.at.elapsed() < LONGEST_FLIGHT;
        self.found.iter().filter(move |(_, found)| is_late(found)).map(|(path, _)| path)
    }

    pub(super) fn expect(&mut self, path: &Path, inode: Option<u64>) {
        self.expected.truncate(MOST_IN_FLIGHT);
        self.expected.push_front(Expected { path: path.into(), inode, at: Instant::now() });
    }

    /// For a path that is touched again.
    pub(super) fn stop_expecting(&mut self, path: &Path) {
        self.expected.retain(|expected| !is_within(&expected.path, path));
    }

    /// Gives other threads the time to carry out their calls, which a comparison would miss. One may have failed.
    pub(super) fn await_expected(&self) {
        for Expected { path, inode, at } in &self.expected {
            let is_there = || path.symlink_metadata().is_ok_and(|found| inode.is_none_or(|inode| inode == found.ino()));
            while at.elapsed() < LONGEST_AWAITED && !is_there() {
                std::thread::sleep(Duration::from_micros(200));
            }
        }
    }

    pub(super) fn has_created(&self, path: &Path) -> bool {
        !self.created.is_empty() && path.ancestors().any(|above| self.created.contains(above))
    }

    /// Whether it tells of anything at or below the path.
    pub(super) fn has_any_within(&self, path: &Path, is_directory: bool) -> bool {
        self.found.contains_key(path)
            || is_directory && self.found.keys().chain(&self.created).any(|known| known.starts_with(path))
    }

    /// Whether the path lies at, above or below an end of one of its moves.
    pub(super) fn is_near_move(&self, path: &Path) -> bool {
        let is_above = || self.moved.range(path.to_path_buf()..).next().is_some_and(|end| end.starts_with(path));
        !self.moved.is_empty() && (path.ancestors().any(|above| self.moved.contains(above)) || is_above())
    }
}

impl Journal {
    pub(crate) fn new(work: Work) -> Self {
        Self { work, page: None, last_page: None, made: HashMap::new(), settled: Settled::default() }
    }

    pub(crate) fn work(&self) -> &Work {
        &self.work
    }

    /// For a journal that has no open page.
    pub(crate) fn begin(&mut self, work: Work) {
        self.work = work;
        self.made.retain(|_, worth| *worth == Worth::Scratch);
    }

    pub(crate) fn is_open(&self) -> bool {
        self.page.is_some()
    }

    /// Whether something has been kept that `changes` does not show yet.
    pub(crate) fn has_news(&self) -> bool {
        self.page.as_ref().is_some_and(|page| page.has_news)
    }

    pub(super) fn worth_if_made(&self, path: &Path) -> Option<Worth> {
        path.ancestors().take_while(|_| !self.made.is_empty()).find_map(|above| self.made.get(above).copied())
    }

    pub(super) fn note_made(&mut self, path: &Path, worth: Worth) {
        if self.made.len() >= MOST_MADE {
            self.made.clear();
        }
        if self.worth_if_made(path).is_none() {
            self.made.insert(path.into(), worth);
        }
    }

    /// For a place that something older is moved to.
    pub(super) fn forget_made(&mut self, path: &Path) {
        path.ancestors().for_each(|above| _ = self.made.remove(above));
    }
}

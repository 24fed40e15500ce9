//! Writing a job's output in segments, of which the first and the newest are kept.
//!
//! A segment is named by the position of its first byte, so what has been dropped shows as a gap.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hookgate_protocol::TICK;

use super::STOP;
use super::scrambled::scramble;

const PREFIX: &str = "output-";
const SEGMENT: u64 = 8 << 20;
const MOST_SEGMENTS: usize = 8;
/// With less than this free on the disk, only the first segment and the newest stay.
const LEAST_FREE: u64 = 512 << 20;
/// How long the job is held up for a reader that has yet to get through a segment.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// The position of each segment's first byte, with its file, in order.
pub(super) fn segments(directory: &Path) -> io::Result<Vec<(u64, PathBuf)>> {
    let describe =
        |entry: fs::DirEntry| Some((entry.file_name().to_str()?.strip_prefix(PREFIX)?.parse().ok()?, entry.path()));
    let entries = fs::read_dir(directory)?.collect::<io::Result<Vec<_>>>()?;
    let mut found = Vec::from_iter(entries.into_iter().filter_map(describe));
    found.sort();
    Ok(found)
}

/// How much has been printed so far.
pub(super) fn size(directory: &Path) -> u64 {
    let last = segments(directory).unwrap_or_default().pop();
    last.map_or(0, |(start, file)| start + file.metadata().map_or(0, |found| found.len()))
}

/// The writing end of one job's output.
pub(crate) struct Spool {
    directory: PathBuf,
    /// With the position at which it is full.
    segment: Option<(File, u64)>,
    size: u64,
}

impl Spool {
    pub(super) fn new(directory: &Path) -> Self {
        Self { directory: directory.into(), segment: None, size: 0 }
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    /// What cannot be written becomes a gap, since a full disk is no reason to end the command.
    pub(crate) fn write(&mut self, bytes: &[u8]) {
        if let Err(error) = self.try_write(bytes) {
            tracing::debug!("a job's output was not spooled: {error}");
        }
        self.size += bytes.len() as u64;
    }

    fn try_write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (mut file, end) = match self.segment.take().filter(|(_, end)| self.size < *end) {
            Some(open) => open,
            None => {
                self.make_room()?;
                (File::create(self.directory.join(format!("{PREFIX}{}", self.size)))?, self.size + SEGMENT)
            }
        };
        let mut stored = bytes.to_vec();
        scramble(&mut stored);
        file.write_all(&stored)?;
        self.segment = Some((file, end));
        Ok(())
    }

    fn make_room(&self) -> io::Result<()> {
        if self.size == 0 {
            return Ok(());
        }
        let disk = rustix::fs::statvfs(&self.directory)?;
        let is_tight = disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < LEAST_FREE;
        let segments = segments(&self.directory)?;
        let Some(((_, first), later)) = segments.split_first() else { return Ok(()) };
        let kept = if is_tight { 0 } else { MOST_SEGMENTS - 2 };
        for (_, oldest) in later.iter().take(later.len().saturating_sub(kept)) {
            self.wait_for_readers([first, oldest]);
            fs::remove_file(oldest)?;
        }
        Ok(())
    }

    /// A reader holds a lock on the segment that it has got to.
    fn wait_for_readers(&self, segments: [&Path; 2]) {
        let is_being_read = |segment: &&Path| File::open(segment).is_ok_and(|file| file.try_lock().is_err());
        let began = Instant::now();
        while segments.iter().any(is_being_read)
            && began.elapsed() < LONGEST_WAIT
            && !self.directory.join(STOP).exists()
        {
            std::thread::sleep(TICK / 10);
        }
    }

    pub(super) fn discard(&self) -> io::Result<()> {
        segments(&self.directory)?.into_iter().try_for_each(|(_, file)| File::create(file).map(drop))
    }
}

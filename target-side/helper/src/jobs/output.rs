//! Reading a job's output back, while it may still grow.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::StoredJob;
use super::scrambled::scramble;
use super::spool::segments;

/// Reads one job's output at any position.
pub(crate) struct OutputReader<'a> {
    directory: &'a Path,
    /// With the position of its first byte. Its lock asks the job not to drop what follows.
    segment: Option<(u64, File)>,
}

impl StoredJob {
    pub(crate) fn output(&self) -> OutputReader<'_> {
        OutputReader { directory: &self.directory, segment: None }
    }
}

impl OutputReader<'_> {
    /// Reads nothing at the end, or in a gap.
    pub(crate) fn read_at(&mut self, buffer: &mut [u8], position: u64) -> io::Result<usize> {
        let read = |(start, file): &(u64, File), buffer: &mut [u8]| match position.checked_sub(*start) {
            Some(offset) if i64::try_from(offset).is_ok() => {
                file.read_at(buffer, offset).inspect(|length| scramble(buffer.get_mut(..*length).unwrap_or_default()))
            }
            _ => Ok(0),
        };
        if let Some(length @ 1..) = self.segment.as_ref().map(|open| read(open, buffer)).transpose()? {
            return Ok(length);
        }
        let Some((start, path)) = segments(self.directory)?.into_iter().rfind(|(start, _)| *start <= position) else {
            return Ok(0);
        };
        let file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(0),
            opened => opened?,
        };
        file.lock_shared()?;
        read(self.segment.insert((start, file)), buffer)
    }

    /// Where the output goes on after a gap at `position`, as far as that is written.
    pub(crate) fn after_gap(&self, position: u64) -> io::Result<Option<u64>> {
        Ok(segments(self.directory)?.into_iter().map(|(start, _)| start).find(|start| *start > position))
    }

    /// Up to `length` bytes from `position` on, as far as they follow without a gap.
    pub(crate) fn piece(&mut self, position: u64, length: usize) -> io::Result<Vec<u8>> {
        let (mut bytes, mut filled) = (vec![0; length], 0);
        while let read @ 1.. = self.read_at(bytes.get_mut(filled..).unwrap_or_default(), position + filled as u64)? {
            filled += read;
        }
        bytes.truncate(filled);
        Ok(bytes)
    }
}

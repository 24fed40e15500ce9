//! What every part that stores something needs: a private directory, a lock, and the age of a file.

use std::fs::{self, DirBuilder, File, Metadata, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

/// Makes it and its missing parents for this account alone. One that exists is left as it is.
pub fn make_private_directory(directory: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)
}

/// Waits for a file's lock for as long as `may_wait`, which is told how long that has been, says so.
///
/// The kernel's own wait has no end, and a process that is stopped would hold up every other.
pub fn lock_while(file: &File, may_wait: impl Fn(Duration) -> bool) -> Result<(), TryLockError> {
    let began = Instant::now();
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if may_wait(began.elapsed()) => {
                std::thread::sleep(began.elapsed().clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
            }
            result => return result,
        }
    }
}

/// How long ago it was written. A time in the future counts as now.
pub fn age_of(metadata: io::Result<Metadata>) -> Option<Duration> {
    Some(metadata.ok()?.modified().ok()?.elapsed().unwrap_or_default())
}

/// A directory's entries with their ages. One that cannot be read has none.
pub fn newest_first(directory: &Path) -> Vec<(Duration, PathBuf)> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let modified = |entry: fs::DirEntry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()));
    let mut files = Vec::from_iter(entries.filter_map(modified));
    files.sort_by(|one, other| other.cmp(one));
    files.into_iter().map(|(modified, path)| (modified.elapsed().unwrap_or_default(), path)).collect()
}

/// Clears away the files that are older than `lifetime`. Another process may be at it too, so no failure counts.
pub fn remove_older_than(lifetime: Duration, directory: &Path) {
    for (_, path) in newest_first(directory).into_iter().filter(|(age, _)| *age > lifetime) {
        let _ = fs::remove_file(path);
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn old_files_come_last_and_are_removed() {
        let directory = tempfile::tempdir().unwrap();
        let hour = Duration::from_secs(3600);
        for (name, time) in [("old", SystemTime::now() - 2 * hour), ("future", SystemTime::now() + hour)] {
            File::create(directory.path().join(name)).unwrap().set_modified(time).unwrap();
        }
        let names = || Vec::from_iter(newest_first(directory.path()).into_iter().map(|(_, path)| path));
        assert_eq!(names(), ["future", "old"].map(|name| directory.path().join(name)));
        remove_older_than(hour, directory.path());
        assert_eq!(names(), [directory.path().join("future")]);
    }
}

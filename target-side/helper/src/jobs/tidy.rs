//! Cleaning away jobs that have ended.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hookgate_config::disk::age_of;

use super::spool::segments;
use super::{ENDING, Ending, is_watched, read};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// Of jobs that ended unseen, and of those whose callers had their results.
const UNSEEN: Allowance = Allowance { age: DAY.saturating_mul(7), jobs: 500, bytes: 256 << 20 };
const SEEN: Allowance = Allowance { age: DAY, jobs: 100, bytes: 80 << 20 };
/// Its time is that of the last tidying.
const TIDIED: &str = ".tidied";
const INTERVAL: Duration = Duration::from_secs(10);
/// A job with more output does not wait for the interval.
const SMALL_OUTPUT: u64 = 1 << 20;

/// How much of one kind of job stays.
struct Allowance {
    age: Duration,
    jobs: usize,
    bytes: u64,
}

/// For the job in `directory`, which has printed `size` bytes and has just ended.
pub(super) fn after_job(directory: &Path, size: u64) {
    let root = directory.parent().unwrap_or(directory);
    if size <= SMALL_OUTPUT && age_of(root.join(TIDIED).metadata()).is_some_and(|age| age < INTERVAL) {
        return;
    }
    if let Err(error) = tidy(root, directory).and_then(|()| File::create(root.join(TIDIED))) {
        tracing::debug!("the jobs were not tidied: {error}");
    }
}

fn tidy(root: &Path, newest: &Path) -> io::Result<()> {
    let entries = fs::read_dir(root)?.flatten().map(|entry| entry.path());
    let ended = entries.filter(|path| path.is_dir() && (path == newest || !is_watched(path)));
    let mut ended: Vec<(Duration, PathBuf)> = ended.filter_map(|path| Some((age_of(path.metadata())?, path))).collect();
    ended.sort();
    let (mut unseen, mut seen) = (UNSEEN, SEEN);
    for (age, directory) in ended {
        let was_seen = read::<Ending>(&directory.join(ENDING)).is_ok_and(|ending| ending.was_seen);
        let left = if was_seen { &mut seen } else { &mut unseen };
        let files = segments(&directory).unwrap_or_default();
        let bytes: u64 = files.iter().filter_map(|(_, file)| file.metadata().ok()).map(|found| found.len()).sum();
        if age < left.age && left.jobs > 0 && bytes <= left.bytes {
            (left.jobs, left.bytes) = (left.jobs - 1, left.bytes - bytes);
        } else {
            // Another process may be at it too.
            let _ = fs::remove_dir_all(directory);
        }
    }
    Ok(())
}

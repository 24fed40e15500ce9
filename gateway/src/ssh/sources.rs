//! The files that a host's settings came from, for telling when to resolve them again.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use hookgate_helper::Stamp;

/// File times lag behind the clock by up to this much.
const COARSENESS: Duration = Duration::from_millis(20);

/// The files that were read and their directories, where a new file could match an Include.
/// One without a stamp may have changed after it was read.
#[derive(Clone, Default)]
pub(super) struct Sources(Vec<(PathBuf, Option<Stamp>)>);

impl Sources {
    /// From the log of an `ssh -v` that started at `began` and has ended.
    pub(super) fn in_log(log: &str, began: SystemTime) -> Self {
        let files = log.lines().filter_map(|line| line.trim().strip_prefix("debug1: Reading configuration data "));
        let paths = files.flat_map(|file| Path::new(file).ancestors().take(2));
        let stamp = |path| Stamp::of(path).filter(|stamp| !stamp.is_fresh() && !has_changed_since(path, began));
        Self(paths.map(|path| (path.into(), stamp(path))).collect())
    }

    /// For an option, in lower case, whose value `ssh -G` does not tell us. It may be set for another host.
    pub(super) fn mention(&self, option: &str) -> bool {
        let states_it = |line: &str| line.trim_start().to_lowercase().starts_with(option);
        let mut files =
            self.0.iter().filter(|(path, _)| path.is_file()).filter_map(|(path, _)| std::fs::read(path).ok());
        files.any(|bytes| String::from_utf8_lossy(&bytes).lines().any(states_it))
    }

    pub(super) fn are_unchanged(&self) -> bool {
        self.0.iter().all(|(path, stamp)| Stamp::of(path) == *stamp)
    }
}

fn has_changed_since(path: &Path, began: SystemTime) -> bool {
    let Ok(metadata) = path.metadata() else { return true };
    let since_epoch = Duration::new(metadata.ctime().unsigned_abs(), metadata.ctime_nsec() as u32);
    let changed = SystemTime::UNIX_EPOCH.checked_add(since_epoch);
    changed.is_none_or(|changed| changed <= SystemTime::now() && changed + COARSENESS >= began)
}

//! The paths below a directory that a search looks at, by ripgrep's reading of ignore files.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use hookgate_protocol::{Cancel, Failure, Kind, lock};
use ignore::{WalkBuilder, WalkState};

use crate::facts::parallel;
use crate::facts::walk::kind_of_type;

const GIT_DIRECTORY: &str = ".git";
const DIRECTORIES_AT_ONCE: usize = 256;

pub(super) fn threads() -> usize {
    std::thread::available_parallelism().map_or(1, |count| count.get().min(8))
}

/// A path, relative to the root.
pub(super) type Candidate = (PathBuf, Kind);

/// Says of an absolute path whether it is wanted.
type Filter<'a> = &'a (dyn Fn(&Path, Kind) -> bool + Sync);

/// Everything below `root` that is wanted, sorted, and how many directories could not be read.
/// Dotfiles count; `.git` does not.
pub(super) fn candidates(
    root: &Path,
    keep: Filter,
    include_ignored: bool,
    cancel: &Cancel,
) -> Result<(Vec<Candidate>, usize), Failure> {
    let (found, unreadable) = (Mutex::new(Vec::new()), AtomicUsize::new(0));
    let mut builder = WalkBuilder::new(root);
    let has_home = std::env::var_os("HOME").is_some_and(|home| !home.is_empty());
    // Without HOME, finding Git's global ignore file would call getpwuid, which can crash a static binary.
    builder
        .standard_filters(!include_ignored)
        .hidden(false)
        .git_global(has_home && !include_ignored)
        .threads(threads());
    builder.filter_entry(|entry| entry.file_name() != GIT_DIRECTORY).build_parallel().run(|| {
        Box::new(|entry| {
            if entry.as_ref().is_err_and(ignore::Error::is_io) {
                unreadable.fetch_add(1, Ordering::Relaxed);
            }
            if let Ok(entry) = entry
                && let (Ok(relative), Some(kind)) =
                    (entry.path().strip_prefix(root), entry.file_type().map(kind_of_type))
                && entry.depth() > 0
                && keep(entry.path(), kind)
            {
                lock(&found).push((relative.to_path_buf(), kind));
            }
            if cancel.check().is_ok() { WalkState::Continue } else { WalkState::Quit }
        })
    });
    cancel.check()?;
    let mut found = std::mem::take(&mut *lock(&found));
    found.sort_unstable_by(|(one, _), (other, _)| one.as_os_str().cmp(other.as_os_str()));
    Ok((found, unreadable.into_inner()))
}

/// Whether something that is wanted is not among those `found`, which must include the directories.
/// The walk does not say what it passes over, and mostly the root holds some of that.
pub(super) fn has_left_out(root: &Path, found: &[Candidate], keep: Filter, cancel: &Cancel) -> bool {
    let holds_some = |directory: &&Path| {
        let mut entries = root.join(directory).read_dir().into_iter().flatten().flatten();
        entries.any(|entry| {
            let relative = directory.join(entry.file_name());
            found.binary_search_by(|(path, _)| path.as_os_str().cmp(relative.as_os_str())).is_err()
                && entry.file_name() != GIT_DIRECTORY
                && entry.file_type().is_ok_and(|kind| keep(&entry.path(), kind_of_type(kind)))
        })
    };
    let below = Vec::from_iter(found.iter().filter(|(_, kind)| *kind == Kind::Directory).map(|(path, _)| &**path));
    let mut batches = below.chunks(DIRECTORIES_AT_ONCE).take_while(|_| cancel.check().is_ok());
    holds_some(&Path::new("")) || batches.any(|batch| parallel::map(batch, holds_some).contains(&true))
}

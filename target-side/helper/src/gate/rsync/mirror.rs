//! A likeness of an upload's destination: its directories and links, and for each file a hole of the same size and time.
//!
//! rsync skips, replaces and deletes there as it would in the real one, with the client's own filters.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

use hookgate_config::disk::{age_of, make_private_directory};
use hookgate_protocol::{Cancel, Kind};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, utimensat};
use tempfile::TempDir;

use super::options::Invocation;
use crate::facts::walk::{self, Next};

const DIRECTORY: &str = "uploads";
/// In each stage: the file whose lock says that the stage is in use.
const LOCK: &str = "lock";
/// With `-F`, rsync reads this in each directory above the destination too.
const PARENT_FILTERS: &str = ".rsync-filter";
const MOST_ENTRIES: usize = 500_000;

/// One upload's private directory, and what stood in it before rsync ran.
pub(super) struct Mirror {
    stage: TempDir,
    _lock: File,
    pub(super) destination: PathBuf,
    /// By the path below the root, which is itself the empty one.
    pub(super) before: BTreeMap<PathBuf, Metadata>,
    /// Under `-x`, the paths on other filesystems. rsync cannot tell them here, and would have left them alone.
    pub(super) mounted: Vec<PathBuf>,
}

/// Joining an empty path would add a slash.
pub(super) fn below(root: &Path, relative: &Path) -> PathBuf {
    if relative.as_os_str().is_empty() { root.into() } else { root.join(relative) }
}

/// All that lies at and below `root`. A directory that cannot be listed counts as empty.
pub(super) fn survey(root: &Path, is_deep: bool) -> io::Result<BTreeMap<PathBuf, Metadata>> {
    let mut found = BTreeMap::new();
    match root.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(found),
        own => found.insert(PathBuf::new(), own?),
    };
    if root.read_dir().is_ok() {
        walk::walk(root, &Cancel::default(), &mut |relative, kind| {
            let path = root.join(relative);
            found.extend(path.symlink_metadata().map(|metadata| (relative.into(), metadata)));
            match kind == Kind::Directory && is_deep && path.read_dir().is_ok() {
                _ if found.len() > MOST_ENTRIES => Next::Stop,
                true => Next::Descend,
                false => Next::Skip,
            }
        })?;
    }
    let too_many = || io::Error::other("it holds over 500,000 paths; name a directory further down");
    Some(found).filter(|found| found.len() <= MOST_ENTRIES).ok_or_else(too_many)
}

/// rsync reads these in the destination, to know what it must not delete.
fn holds_filters(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.contains("rsync")
        || name.starts_with('.') && ["ignore", "filter", "exclude"].iter().any(|it| name.contains(it))
}

fn make_likeness(real: &Path, found: &Metadata, likeness: &Path, by_checksum: bool) -> io::Result<()> {
    if found.is_symlink() {
        return symlink(real.read_link()?, likeness);
    } else if found.is_dir() {
        return fs::create_dir(likeness);
    }
    let mut file = File::create_new(likeness)?;
    match (found.is_file() && holds_filters(real)).then(|| File::open(real).ok()).flatten() {
        Some(mut filters) => io::copy(&mut filters, &mut file).map(drop)?,
        // A hole would pass for a file of zeros.
        None if by_checksum => file.write_all(likeness.as_os_str().as_encoded_bytes())?,
        None => file.set_len(found.len())?,
    }
    Ok(())
}

/// An upload may have left directories that cannot be changed.
fn open_up(directory: &Path) {
    let _ = fs::set_permissions(directory, Permissions::from_mode(0o700));
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).for_each(|entry| open_up(&entry.path()));
}

/// What a gate that was killed has left.
fn clear_leftovers(stages: &Path) {
    for stage in fs::read_dir(stages).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let is_settled = |lock: &File| age_of(lock.metadata()).is_some_and(|age| age.as_secs() > 60);
        if File::open(stage.join(LOCK)).is_ok_and(|lock| is_settled(&lock) && lock.try_lock().is_ok()) {
            open_up(&stage);
            let _ = fs::remove_dir_all(stage);
        }
    }
}

impl Mirror {
    pub(super) fn of(destination: &Path, call: &Invocation, state: &Path) -> io::Result<Self> {
        let stages = state.join(DIRECTORY);
        make_private_directory(&stages)?;
        clear_leftovers(&stages);
        let stage = tempfile::tempdir_in(stages)?;
        let lock = File::create(stage.path().join(LOCK))?;
        lock.lock()?;
        let mut mirror =
            Self { stage, _lock: lock, destination: destination.into(), before: BTreeMap::new(), mounted: Vec::new() };
        let real = survey(destination, ["-r", "-R", "-d"].iter().any(|option| call.has(option)))?;
        if let Some(device) = real.get(Path::new("")).map(Metadata::dev).filter(|_| call.has("-x")) {
            let is_elsewhere = |found: &Metadata| found.is_dir() && found.dev() != device;
            mirror.mounted.extend(real.iter().filter(|(_, it)| is_elsewhere(it)).map(|(relative, _)| relative.clone()));
        }
        mirror.make_parents()?;
        let root = mirror.root();
        for (relative, found) in &real {
            make_likeness(&below(destination, relative), found, &below(&root, relative), call.has("-c"))?;
        }
        for (relative, found) in real.into_iter().rev() {
            let likeness = below(&root, &relative);
            if found.is_symlink() {
                let time = Timespec { tv_sec: found.mtime(), tv_nsec: found.mtime_nsec() as _ };
                let times = Timestamps { last_access: time, last_modification: time };
                utimensat(CWD, &likeness, &times, AtFlags::SYMLINK_NOFOLLOW)?;
            } else {
                let file = File::open(&likeness)?;
                // The account may not be in that group.
                let _ = std::os::unix::fs::fchown(&file, None, Some(found.gid()));
                file.set_modified(found.modified()?)?;
                file.set_permissions(found.permissions())?;
            }
            mirror.before.insert(relative, likeness.symlink_metadata()?);
        }
        Ok(mirror)
    }

    /// Those that exist, by their own names, since a filter in one of them can name the way down.
    fn make_parents(&self) -> io::Result<()> {
        let parents = Vec::from_iter(self.destination.ancestors().skip(1).filter(|parent| parent.is_dir()));
        for real in parents.into_iter().rev() {
            let (likeness, found) = (self.likeness_of(real), real.metadata()?);
            fs::create_dir(&likeness)?;
            if let Ok(filters) = fs::read(real.join(PARENT_FILTERS)) {
                fs::write(likeness.join(PARENT_FILTERS), filters)?;
            }
            // What rsync makes here must get the group that it would get there, if the account is in that.
            let _ = lchown(&likeness, None, Some(found.gid()));
            fs::set_permissions(&likeness, Permissions::from_mode(0o700 | found.mode() & 0o2000))?;
        }
        Ok(())
    }

    fn likeness_of(&self, real: &Path) -> PathBuf {
        below(&self.stage().join("root"), real.strip_prefix("/").unwrap_or(real))
    }

    pub(super) fn stage(&self) -> &Path {
        self.stage.path()
    }

    /// What stands for the destination.
    pub(super) fn root(&self) -> PathBuf {
        self.likeness_of(&self.destination)
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        open_up(self.stage());
    }
}

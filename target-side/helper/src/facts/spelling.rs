//! A path as the disk spells it, where the disk ignores case. Rules go by that spelling, whichever was typed.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use hookgate_protocol::lock;
use rustix::fs::AtFlags;

use super::stamp::Stamp;

const MOST_CACHED: usize = 64;

/// Directories are listed once while they stay the same, since many paths of one event share them.
static LISTINGS: Mutex<Vec<(Stamp, Arc<Listing>)>> = Mutex::new(Vec::new());

#[derive(Default)]
struct Listing {
    names: HashSet<OsString>,
    by_inode: HashMap<u64, OsString>,
    by_lower_case: HashMap<String, OsString>,
}

fn lower_case(name: &OsStr) -> String {
    name.to_string_lossy().to_lowercase()
}

/// `None` for a name without letters.
fn in_other_case(name: &OsStr) -> Option<String> {
    let name = name.to_str()?;
    [name.to_uppercase(), name.to_lowercase()].into_iter().find(|other| other != name)
}

fn listing(directory: &Path) -> io::Result<Arc<Listing>> {
    let stamp = Stamp::of(directory);
    if let Some((_, known)) = lock(&LISTINGS).iter().find(|(known, _)| Some(*known) == stamp) {
        return Ok(known.clone());
    }
    let mut listing = Listing::default();
    for entry in directory.read_dir()? {
        let (name, inode) = entry.map(|entry| (entry.file_name(), entry.ino()))?;
        listing.by_inode.insert(inode, name.clone());
        listing.by_lower_case.insert(lower_case(&name), name.clone());
        listing.names.insert(name);
    }
    let (listing, mut cached) = (Arc::new(listing), lock(&LISTINGS));
    if cached.len() >= MOST_CACHED {
        cached.clear();
    }
    cached.extend(stamp.filter(|stamp| !stamp.is_fresh()).map(|stamp| (stamp, listing.clone())));
    Ok(listing)
}

/// The entry of `directory` that `name` leads to. Some disks give a file a new number under each spelling.
fn entry_for(directory: &Path, name: &OsStr) -> Option<OsString> {
    let listing = listing(directory).ok().filter(|listing| !listing.names.contains(name))?;
    let by_inode = || listing.by_inode.get(&Stamp::from_stat(&rustix::fs::lstat(directory.join(name)).ok()?).inode);
    listing.by_lower_case.get(&lower_case(name)).or_else(by_inode).cloned()
}

/// `path` exists and passes no link. `parent` is a handle on its directory, if there is one at hand.
/// `None` on a disk that minds case, which one lookup shows.
pub(super) fn as_on_disk(path: &Path, parent: Option<&OwnedFd>) -> Option<PathBuf> {
    let (lettered, other) = path.ancestors().find_map(|above| Some((above, in_other_case(above.file_name()?)?)))?;
    match parent.filter(|_| lettered == path) {
        Some(parent) => rustix::fs::statat(parent, other, AtFlags::SYMLINK_NOFOLLOW).ok()?,
        None => rustix::fs::lstat(lettered.with_file_name(other)).ok()?,
    };
    Some(path.iter().fold(PathBuf::new(), |above, name| {
        let entry = above.is_absolute().then(|| entry_for(&above, name)).flatten();
        above.join(entry.as_deref().unwrap_or(name))
    }))
}

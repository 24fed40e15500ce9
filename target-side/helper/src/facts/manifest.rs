//! The list of a tree's objects, which a copy follows and a move is checked against.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use hookgate_protocol::{Cancel, Failure, Kind, ManifestEntry};
use rustix::fs::{AtFlags, OFlags, Stat};

use super::walk::names_in;
use super::{OpenPath, Stamp, kind_of, parallel, permissions};
use crate::sys;

/// What they hold is in memory twice for a moment.
const DIRECTORIES_AT_ONCE: usize = 32;

pub(crate) fn path_of(entry: &ManifestEntry) -> &Path {
    Path::new(OsStr::from_bytes(&entry.path.0))
}

pub(crate) fn root_kind(manifest: &[ManifestEntry]) -> Kind {
    manifest.first().map_or(Kind::Missing, |root| root.kind)
}

pub(crate) fn digest(manifest: &[ManifestEntry]) -> String {
    hookgate_protocol::digest::sha256(serde_json::to_vec(manifest).unwrap_or_default())
}

fn entry(directory: BorrowedFd, name: &OsStr, path: &Path, stat: &Stat) -> io::Result<ManifestEntry> {
    let (kind, stamp) = (kind_of(stat), Stamp::from_stat(stat));
    let target = (kind == Kind::Symlink).then(|| rustix::fs::readlinkat(directory, name, Vec::new())).transpose()?;
    Ok(ManifestEntry {
        path: path.as_os_str().as_bytes().into(),
        kind,
        mode: permissions(stat),
        size: if kind == Kind::File { stamp.size } else { 0 },
        modified: stamp.modified,
        target: target.map(|target| target.into_bytes().into()),
    })
}

/// Empty when nothing is there.
pub(crate) fn of(target: &OpenPath, cancel: &Cancel) -> io::Result<Vec<ManifestEntry>> {
    let Some(stat) = &target.stat else { return Ok(Vec::new()) };
    let mut manifest = vec![entry(target.directory.as_fd(), &target.name, Path::new(""), stat)?];
    if target.kind() != Kind::Directory {
        return Ok(manifest);
    }
    let root = target.open(OFlags::RDONLY | OFlags::DIRECTORY)?;
    let mut level = vec![PathBuf::new()];
    while !level.is_empty() {
        let known = manifest.len();
        for directories in level.chunks(DIRECTORIES_AT_ONCE) {
            for entries in parallel::map(directories, |directory| entries_in(root.as_fd(), directory, cancel)) {
                manifest.extend(entries?);
            }
        }
        let found = manifest.iter().skip(known).filter(|entry| entry.kind == Kind::Directory);
        level = found.map(|entry| path_of(entry).into()).collect();
    }
    Ok(manifest)
}

fn entries_in(root: BorrowedFd, parent: &Path, cancel: &Cancel) -> io::Result<Vec<ManifestEntry>> {
    cancel.check()?;
    let directory = sys::open_beneath(root, parent, OFlags::RDONLY | OFlags::DIRECTORY)?;
    let mut names = names_in(&directory)?;
    names.sort();
    let describe = |name: &OsStr| {
        let stat = rustix::fs::statat(&directory, name, AtFlags::SYMLINK_NOFOLLOW)?;
        entry(directory.as_fd(), name, &parent.join(name), &stat)
    };
    names.iter().map(|name| describe(OsStr::from_bytes(name))).collect()
}

/// A manifest from another host must not name anything outside its tree, or below a link.
pub(crate) fn validate(manifest: &[ManifestEntry]) -> Result<(), Failure> {
    let mut directories = HashSet::new();
    let sound = manifest.iter().enumerate().all(|(index, entry)| {
        let path = path_of(entry);
        let placed = match path.parent() {
            None => index == 0 && entry.path.0.is_empty(),
            Some(parent) => {
                directories.contains(parent) && path.components().all(|part| matches!(part, Component::Normal(_)))
            }
        };
        directories.extend((entry.kind == Kind::Directory).then_some(path));
        placed && entry.kind != Kind::Missing
    });
    if sound && !manifest.is_empty() {
        Ok(())
    } else {
        Err(Failure::invalid("the manifest does not describe one tree"))
    }
}

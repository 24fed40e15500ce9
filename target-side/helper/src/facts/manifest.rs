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
use super::{OpenPath, Stamp, kind_of, permissions};
use crate::sys;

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
    let mut pending = vec![PathBuf::new()];
    while let Some(parent) = pending.pop() {
        cancel.check()?;
        let directory = sys::open_beneath(root.as_fd(), &parent, OFlags::RDONLY | OFlags::DIRECTORY)?;
        let mut names = names_in(&directory)?;
        names.sort();
        for name in names.iter().map(|name| OsStr::from_bytes(name)) {
            let stat = rustix::fs::statat(&directory, name, AtFlags::SYMLINK_NOFOLLOW)?;
            manifest.push(entry(directory.as_fd(), name, &parent.join(name), &stat)?);
            pending.extend((kind_of(&stat) == Kind::Directory).then(|| parent.join(name)));
        }
    }
    Ok(manifest)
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

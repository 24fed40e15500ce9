//! Resolving a path one component at a time, ending with a handle on its directory.
//!
//! The resolved path and the handle come from the same walk, so what is judged is what is acted on.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

use hookgate_protocol::text::show_path;
use hookgate_protocol::{Code, Failure, Kind};
use hookgate_shell::{FileId, Follow, Resolved, normalize};
use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

use super::{Stamp, spelling};
use crate::sys;

const MOST_LINKS: usize = 40;
const DIRECTORY: OFlags = sys::LOOKUP_ONLY.union(OFlags::DIRECTORY).union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// A resolved path, with a handle on the directory that holds it. Work is done through that handle.
#[derive(Debug)]
pub(crate) struct OpenPath {
    pub(crate) requested: PathBuf,
    pub(crate) resolved: PathBuf,
    /// The deepest directory on the way that exists.
    pub(crate) directory: OwnedFd,
    /// The directories still missing between it and `name`.
    pub(crate) missing: Vec<OsString>,
    pub(crate) name: OsString,
    pub(crate) stat: Option<Stat>,
}

pub(crate) fn kind_of(stat: &Stat) -> Kind {
    match FileType::from_raw_mode(stat.st_mode) {
        FileType::RegularFile => Kind::File,
        FileType::Directory => Kind::Directory,
        FileType::Symlink => Kind::Symlink,
        _ => Kind::Special,
    }
}

#[allow(clippy::unnecessary_cast, reason = "the mode's type differs between platforms")]
pub(crate) fn permissions(stat: &Stat) -> u32 {
    stat.st_mode as u32 & 0o7777
}

/// `Path::starts_with` for normalised paths, at a fraction of its cost. Each change is held against every guarded path.
pub(crate) fn is_within(path: &Path, directory: &Path) -> bool {
    let rest = path.as_os_str().as_encoded_bytes().strip_prefix(directory.as_os_str().as_encoded_bytes());
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(b"/") || directory.parent().is_none())
}

/// Where an absolute path leads, whether or not it exists.
pub fn resolve_or_normalize(path: &Path) -> PathBuf {
    OpenPath::resolve(path, Follow::Last).map_or_else(|_| normalize(path), |target| target.resolved)
}

/// The names of a path, last first, ready to be popped.
fn names_reversed(path: &Path) -> impl Iterator<Item = OsString> {
    let named = path.components().filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir));
    named.rev().map(|part| part.as_os_str().into())
}

fn open_resolved(path: &Path) -> io::Result<OwnedFd> {
    sys::open_without_links(path, DIRECTORY)
}

impl OpenPath {
    /// `path` is absolute. It need not exist.
    pub(crate) fn resolve(path: &Path, follow: Follow) -> io::Result<Self> {
        let found = Self::walk(path, follow)?;
        let Some(spelt) = found.as_on_disk().filter(|spelt| *spelt != found.resolved) else { return Ok(found) };
        Ok(Self { requested: found.requested, ..Self::walk(&spelt, Follow::ParentsOnly)? })
    }

    /// `None` on a disk that minds case.
    fn as_on_disk(&self) -> Option<PathBuf> {
        if self.stat.is_some() {
            return spelling::as_on_disk(&self.resolved, Some(&self.directory));
        }
        let existing = spelling::as_on_disk(self.resolved.ancestors().nth(1 + self.missing.len())?, None)?;
        Some(self.missing.iter().chain([&self.name]).fold(existing, |path, name| path.join(name)))
    }

    fn walk(path: &Path, follow: Follow) -> io::Result<Self> {
        let mut pending: Vec<OsString> = names_reversed(path).collect();
        let mut missing: Vec<OsString> = Vec::new();
        // Most paths start with real directories, and one call passes through them all.
        let plain = path.parent().into_iter().flat_map(Path::components);
        let plain: PathBuf = plain.take_while(|part| *part != Component::ParentDir).collect();
        let (mut at, mut directory) =
            match plain.ancestors().take(2).find_map(|start| Some((start, open_resolved(start).ok()?))) {
                Some((start, directory)) => (start.to_path_buf(), directory),
                None => (PathBuf::from("/"), open_resolved(Path::new("/"))?),
            };
        pending.truncate(pending.len() - names_reversed(&at).count());
        let mut links = 0;
        while let Some(name) = pending.pop() {
            if name == ".." {
                if missing.pop().is_none() {
                    at.pop();
                    directory = open_resolved(&at)?;
                }
                continue;
            }
            let stat = match rustix::fs::statat(&directory, &name, AtFlags::SYMLINK_NOFOLLOW) {
                Ok(stat) if missing.is_empty() => stat,
                Ok(_) | Err(Errno::NOENT) => {
                    missing.push(name);
                    continue;
                }
                Err(error) => return Err(error.into()),
            };
            if kind_of(&stat) == Kind::Symlink && (follow == Follow::Last || !pending.is_empty()) {
                links += 1;
                if links > MOST_LINKS {
                    return Err(Errno::LOOP.into());
                }
                let target = rustix::fs::readlinkat(&directory, &name, Vec::new())?;
                let target = PathBuf::from(OsString::from_vec(target.into_bytes()));
                pending.extend(names_reversed(&target));
                if target.is_absolute() {
                    at = "/".into();
                    directory = open_resolved(&at)?;
                }
            } else if pending.is_empty() {
                let resolved = at.join(&name);
                return Ok(Self { requested: path.into(), resolved, directory, missing, name, stat: Some(stat) });
            } else {
                directory = rustix::fs::openat(&directory, &name, DIRECTORY, Mode::empty())?;
                at.push(name);
            }
        }
        let resolved = missing.iter().fold(at.clone(), |path, name| path.join(name));
        if let Some(name) = missing.pop() {
            return Ok(Self { requested: path.into(), resolved, directory, missing, name, stat: None });
        }
        // The walk ended on a directory itself, after `..` or at the root: step out to name it.
        let name = at.file_name().unwrap_or(OsStr::new(".")).to_owned();
        let stat = Some(rustix::fs::fstat(&directory)?);
        let directory = open_resolved(at.parent().unwrap_or(&at))?;
        Ok(Self { requested: path.into(), resolved, directory, missing, name, stat })
    }

    pub(crate) fn kind(&self) -> Kind {
        self.stat.as_ref().map_or(Kind::Missing, kind_of)
    }

    pub(crate) fn stamp(&self) -> Option<Stamp> {
        self.stat.as_ref().map(Stamp::from_stat)
    }

    /// What the judge and the analysis may know of it.
    pub(crate) fn describe(&self) -> Resolved {
        Resolved {
            requested: self.requested.clone(),
            path: self.resolved.clone(),
            kind: self.kind(),
            id: self.stamp().map(|stamp| FileId { device: stamp.device, inode: stamp.inode }),
            has_parent: self.missing.is_empty(),
            is_mount_point: self.is_mount_point(),
        }
    }

    /// Whether both exist and are one file, under whatever names.
    pub(crate) fn same_object(&self, other: &Self) -> bool {
        self.stamp().zip(other.stamp()).is_some_and(|(one, other)| one.same_object(&other))
    }

    pub(crate) fn is_mount_point(&self) -> bool {
        let on_other_device =
            |stat: Stat| rustix::fs::fstat(&self.directory).is_ok_and(|parent| parent.st_dev != stat.st_dev);
        self.kind() == Kind::Directory && self.stat.is_some_and(on_other_device)
    }

    pub(crate) fn changed(&self) -> Failure {
        let message = format!("{} changed after it was judged; make the request again", show_path(&self.resolved));
        Failure::new(Code::Changed, message)
    }

    /// Opens the very object that was resolved, or fails.
    pub(crate) fn open(&self, flags: OFlags) -> io::Result<File> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC | OFlags::NONBLOCK;
        let stamp = self.stamp().ok_or(Errno::NOENT)?;
        let file = match rustix::fs::openat(&self.directory, &self.name, flags, Mode::empty()) {
            Err(Errno::LOOP) => return Err(self.changed().into()),
            opened => opened?,
        };
        let same = Stamp::from_stat(&rustix::fs::fstat(&file)?).same_object(&stamp);
        if same { Ok(file.into()) } else { Err(self.changed().into()) }
    }

    /// Fails unless the name still holds what was judged, in the same state.
    pub(crate) fn verify(&self) -> io::Result<()> {
        let now = rustix::fs::statat(&self.directory, &self.name, AtFlags::SYMLINK_NOFOLLOW).ok();
        let unchanged = match (now.as_ref().map(Stamp::from_stat), self.stamp()) {
            (Some(now), Some(then)) if self.kind() == Kind::Directory => now.same_object(&then),
            (now, then) => now == then || !self.missing.is_empty(),
        };
        if unchanged { Ok(()) } else { Err(self.changed().into()) }
    }

    /// Unlike [`Self::verify`], it also notices that a missing parent has been made.
    pub(crate) fn is_unchanged(&self) -> bool {
        let exists = |name| rustix::fs::statat(&self.directory, name, AtFlags::SYMLINK_NOFOLLOW).is_ok();
        self.verify().is_ok() && !self.missing.first().is_some_and(exists)
    }

    /// Makes the missing parents, and returns the directory that will hold the name.
    pub(crate) fn make_parents(&self) -> io::Result<OwnedFd> {
        self.missing.iter().try_fold(self.directory.try_clone()?, |parent, name| {
            match rustix::fs::mkdirat(&parent, name, Mode::from_raw_mode(0o777)) {
                Ok(()) | Err(Errno::EXIST) => Ok(rustix::fs::openat(&parent, name, DIRECTORY, Mode::empty())?),
                Err(error) => Err(error.into()),
            }
        })
    }
}

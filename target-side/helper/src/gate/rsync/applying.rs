//! What rsync has changed in a mirror, and doing the same to the real destination.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{File, Metadata, Permissions};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use hookgate_protocol::Kind;
use hookgate_protocol::digest::{random_token, sha256_of_file};
use hookgate_protocol::text::show_path;
use rustix::fs::{AtFlags, CWD, OFlags, mkdirat, renameat, unlinkat};
use rustix::io::Errno;
use rustix::process::{getegid, getgroups};

use super::mirror::{Mirror, below, survey};
use crate::facts::walk::kind_of_type;
use crate::gate::handles::{self, as_mode, parent_and_name};
use crate::prepare::transfer::Use;

const DEFAULT_ACL: &str = "system.posix_acl_default";

/// One path, in the destination and as it now is in the mirror.
struct Entry {
    real: PathBuf,
    staged: PathBuf,
    found: Metadata,
}

/// Something that is to go from the destination.
struct Removal {
    real: PathBuf,
    is_directory: bool,
    /// Something else comes in its place, or in that of a directory above it.
    makes_way: bool,
}

/// How an entry differs from what stood in its place.
enum Difference {
    None,
    Content,
    Mode,
    TimeOrGroup,
}

/// The differences, parents first.
#[derive(Default)]
pub(super) struct Arrivals {
    removed: Vec<Removal>,
    put: Vec<Entry>,
    /// The content is the same.
    touched: Vec<(Entry, Difference)>,
}

fn has_same_content(Entry { real, staged, found }: &Entry) -> bool {
    let is_alike =
        real.symlink_metadata().is_ok_and(|it| it.file_type() == found.file_type() && it.len() == found.len());
    match is_alike && found.is_file() {
        true => sha256_of_file(real).ok().is_some_and(|digest| sha256_of_file(staged).is_ok_and(|it| it == digest)),
        false => is_alike && real.read_link().ok().is_some_and(|link| staged.read_link().is_ok_and(|it| it == link)),
    }
}

impl Mirror {
    pub(super) fn compare(&self) -> io::Result<Arrivals> {
        let now = survey(&self.root(), true)?;
        let mut arrivals = Arrivals { removed: self.removals(&now), ..Arrivals::default() };
        for (relative, found) in now {
            let entry =
                Entry { real: below(&self.destination, &relative), staged: below(&self.root(), &relative), found };
            match entry.difference_from(self.before.get(&relative))? {
                Difference::None => {}
                Difference::Content => arrivals.put.push(entry.if_acceptable()?),
                difference => arrivals.touched.push((entry, difference)),
            }
        }
        Ok(arrivals)
    }

    fn removals(&self, now: &BTreeMap<PathBuf, Metadata>) -> Vec<Removal> {
        let removal = |(relative, before): (&PathBuf, &Metadata)| {
            let is_replaced = now.get(relative).is_some_and(|found| found.is_dir() != before.is_dir());
            let lost_parent = relative.ancestors().skip(1).any(|above| now.get(above).is_some_and(|it| !it.is_dir()));
            // What lies in a directory that cannot be listed any more is not gone.
            let is_gone = || {
                let found = below(&self.root(), relative).symlink_metadata();
                found.is_err_and(|error| error.kind() != io::ErrorKind::PermissionDenied)
            };
            let is_spared = self.mounted.iter().any(|it| relative.starts_with(it) || it.starts_with(relative));
            let (real, makes_way) = (below(&self.destination, relative), is_replaced || lost_parent);
            let goes = makes_way || !now.contains_key(relative) && is_gone();
            (goes && !is_spared).then_some(Removal { real, is_directory: before.is_dir(), makes_way })
        };
        self.before.iter().filter_map(removal).collect()
    }
}

/// Changes the directory that holds `path`. As rsync does, it opens up a read-only one for that long.
fn in_parent(path: &Path, change: impl Fn(BorrowedFd, &OsStr) -> io::Result<()>) -> io::Result<()> {
    let (parent, name) = parent_and_name(path)?;
    let refusal = match change(parent.as_fd(), name) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => error,
        changed => return changed,
    };
    let directory = handles::open(path.parent().unwrap_or(path), OFlags::RDONLY, 0)?;
    let mode = directory.metadata()?.mode();
    handles::set_mode(&directory, mode | 0o200).map_err(|_| refusal)?;
    let changed = change(parent.as_fd(), name);
    handles::set_mode(&directory, mode).and(changed)
}

impl Entry {
    fn difference_from(&self, before: Option<&Metadata>) -> io::Result<Difference> {
        let found = &self.found;
        let Some(before) = before.filter(|it| it.file_type() == found.file_type()) else {
            return Ok(Difference::Content);
        };
        let is_same_object = found.is_dir() || before.ino() == found.ino() && !found.is_symlink();
        Ok(if !is_same_object && !has_same_content(self) {
            Difference::Content
        } else if found.is_symlink() {
            Difference::None
        } else if before.mode() != found.mode() {
            Difference::Mode
        } else if (before.modified()?, before.gid()) != (found.modified()?, found.gid()) {
            Difference::TimeOrGroup
        } else {
            Difference::None
        })
    }

    fn if_acceptable(self) -> io::Result<Self> {
        let flaw = match kind_of_type(self.found.file_type()) {
            Kind::Special => "is a device, socket or FIFO",
            Kind::Directory if self.staged.read_dir().is_err() => "has a mode that lets nobody list it",
            _ => return Ok(self),
        };
        Err(io::Error::other(format!("{} {flaw}", show_path(&self.real))))
    }

    fn copy_attributes(&self, to: &File, with_mode: bool) -> io::Result<()> {
        // A group that the account is not in could not be given to the likeness, and stays.
        let is_own = |group: u32| {
            group == getegid().as_raw() || getgroups().is_ok_and(|all| all.iter().any(|it| it.as_raw() == group))
        };
        let group = to.metadata()?.gid();
        if group != self.found.gid() && is_own(group) {
            fchown(to, None, Some(self.found.gid()))?;
        }
        if with_mode {
            handles::set_mode(to, self.found.mode())?;
        }
        to.set_modified(self.found.modified()?)
    }

    fn put(&self) -> io::Result<()> {
        if self.found.is_dir() {
            // Its files are to be taken out of it.
            std::fs::set_permissions(&self.staged, Permissions::from_mode(0o700))?;
            return in_parent(&self.real, |parent, name| Ok(mkdirat(parent, name, as_mode(0o700))?));
        } else if self.found.is_file() && self.found.mode() & 0o6000 != 0 {
            std::fs::set_permissions(&self.staged, Permissions::from_mode(self.found.mode() & 0o777))?;
        }
        // Only a file that is made in a directory inherits from it.
        let inherits = |directory| rustix::fs::getxattr(directory, DEFAULT_ACL, &mut [0_u8; 0]).is_ok();
        let must_be_made_there = self.real.parent().is_some_and(inherits);
        in_parent(&self.real, |parent, name| {
            match (!must_be_made_there).then(|| renameat(CWD, &self.staged, parent, name)) {
                None | Some(Err(Errno::XDEV | Errno::ACCESS)) => {}
                Some(renamed) => return Ok(renamed?),
            }
            let copy = format!(".hookgate-{:.16}", random_token().map_err(io::Error::other)?);
            let copied = self.copy_to(&self.real.with_file_name(&copy));
            let copied = copied.and_then(|()| Ok(renameat(parent, &copy, parent, name)?));
            copied.inspect_err(|_| _ = unlinkat(parent, &copy, AtFlags::empty()))
        })
    }

    fn copy_to(&self, path: &Path) -> io::Result<()> {
        if self.found.is_symlink() {
            let (parent, name) = parent_and_name(path)?;
            return Ok(rustix::fs::symlinkat(self.staged.read_link()?, parent, name)?);
        }
        let mut copy = handles::open(path, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, 0o600)?;
        io::copy(&mut File::open(&self.staged)?, &mut copy)?;
        self.copy_attributes(&copy, true)
    }
}

impl Removal {
    fn apply(&self) -> io::Result<()> {
        let flags = if self.is_directory { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        match in_parent(&self.real, |parent, name| Ok(unlinkat(parent, name, flags)?)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.map_err(naming(&self.real)),
        }
    }
}

fn naming(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", show_path(path)))
}

impl Arrivals {
    /// The time of a directory changes with whatever happens in it, so that alone is not judged.
    pub(super) fn uses(&self) -> Vec<Use> {
        let mut uses: Vec<Use> = Vec::new();
        for Removal { real, .. } in &self.removed {
            if !uses.last().is_some_and(|above| real.starts_with(above.path())) {
                uses.push(Use::Remove(real.clone()));
            }
        }
        uses.extend(self.put.iter().map(|it| Use::Put(it.real.clone(), kind_of_type(it.found.file_type()))));
        let judged =
            self.touched.iter().filter(|(entry, how)| matches!(how, Difference::Mode) || !entry.found.is_dir());
        uses.extend(judged.map(|(entry, _)| Use::Mode(entry.real.clone())));
        uses
    }

    /// With `makes_parents`, those of the destination are made too.
    pub(super) fn apply(&self, makes_parents: bool) -> io::Result<()> {
        if let Some(first) = self.put.first().filter(|_| makes_parents) {
            crate::facts::OpenPath::resolve(&first.real, hookgate_shell::Follow::ParentsOnly)
                .and_then(|it| if it.resolved == first.real { it.make_parents() } else { Err(it.changed().into()) })?;
        }
        // If something cannot be put in place, as little as possible has gone by then.
        let remove = |early| self.removed.iter().rev().filter(|it| it.makes_way == early).try_for_each(Removal::apply);
        remove(true)?;
        self.put.iter().try_for_each(|entry| entry.put().map_err(naming(&entry.real)))?;
        remove(false)?;
        let made = self.put.iter().filter(|entry| entry.found.is_dir()).map(|entry| (entry, true));
        let touched = self.touched.iter().map(|(entry, how)| (entry, matches!(how, Difference::Mode)));
        for (entry, with_mode) in touched.chain(made).rev() {
            match handles::open(&entry.real, OFlags::RDONLY, 0).and_then(|file| entry.copy_attributes(&file, with_mode))
            {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                // Only its owner can set the time of a directory.
                Err(_) if entry.found.is_dir() && !with_mode => {}
                set => set.map_err(naming(&entry.real))?,
            }
        }
        Ok(())
    }
}

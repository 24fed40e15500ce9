//! What rsync has changed in a mirror, and doing the same to the real destination.

use std::fs::{File, Metadata, Permissions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use hookgate_protocol::Kind;
use hookgate_protocol::digest::{random_token, sha256_of_file};
use hookgate_protocol::text::show_path;
use rustix::fs::{AtFlags, CWD, OFlags, mkdirat, renameat, unlinkat};
use rustix::io::Errno;

use super::mirror::{Mirror, below, survey};
use crate::facts::walk::kind_of_type;
use crate::gate::handles::{self, as_mode, parent_and_name};
use crate::prepare::transfer::Use;

/// One path, in the destination and as it now is in the mirror.
struct Entry {
    real: PathBuf,
    staged: PathBuf,
    found: Metadata,
}

/// The differences, parents first.
#[derive(Default)]
pub(super) struct Arrivals {
    /// Each with whether it is a directory.
    removed: Vec<(PathBuf, bool)>,
    put: Vec<Entry>,
    /// Only the mode or the time differs. The flag says that the mode does.
    touched: Vec<(Entry, bool)>,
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
        let (now, mut arrivals) = (survey(&self.root(), true)?, Arrivals::default());
        for (relative, before) in &self.before {
            // What lies in a directory that cannot be listed any more is not gone.
            let is_gone = || {
                below(&self.root(), relative)
                    .symlink_metadata()
                    .is_err_and(|it| it.kind() != io::ErrorKind::PermissionDenied)
            };
            let is_replaced = |found: &Metadata| found.is_dir() != before.is_dir();
            let lost_parent = relative.ancestors().skip(1).any(|above| now.get(above).is_some_and(|it| !it.is_dir()));
            if now.get(relative).map_or_else(|| lost_parent || is_gone(), is_replaced) {
                arrivals.removed.push((below(&self.destination, relative), before.is_dir()));
            }
        }
        for (relative, found) in now {
            let before = self.before.get(&relative).filter(|before| before.file_type() == found.file_type());
            let entry =
                Entry { real: below(&self.destination, &relative), staged: below(&self.root(), &relative), found };
            let found = &entry.found;
            match before.filter(|before| {
                found.is_dir() || before.ino() == found.ino() && !found.is_symlink() || has_same_content(&entry)
            }) {
                None if kind_of_type(found.file_type()) == Kind::Special => {
                    return Err(io::Error::other(format!("{} is a device, socket or FIFO", show_path(&entry.real))));
                }
                None if found.is_dir() && entry.staged.read_dir().is_err() => {
                    return Err(io::Error::other(format!(
                        "{} has a mode that lets nobody list it",
                        show_path(&entry.real)
                    )));
                }
                None => arrivals.put.push(entry),
                Some(before)
                    if !found.is_symlink()
                        && (before.mode(), before.modified()?) != (found.mode(), found.modified()?) =>
                {
                    let has_other_mode = before.mode() != found.mode();
                    arrivals.touched.push((entry, has_other_mode));
                }
                Some(_) => {}
            }
        }
        Ok(arrivals)
    }
}

impl Entry {
    fn copy_attributes(&self, to: &File, with_mode: bool) -> io::Result<()> {
        if with_mode {
            handles::set_mode(to, self.found.mode())?;
        }
        to.set_modified(self.found.modified()?)
    }

    fn put(&self) -> io::Result<()> {
        let (parent, name) = parent_and_name(&self.real)?;
        if self.found.is_dir() {
            // Its files are to be taken out of it.
            std::fs::set_permissions(&self.staged, Permissions::from_mode(0o700))?;
            return Ok(mkdirat(parent, name, as_mode(0o700))?);
        } else if self.found.is_file() && self.found.mode() & 0o6000 != 0 {
            std::fs::set_permissions(&self.staged, Permissions::from_mode(self.found.mode() & 0o777))?;
        }
        match renameat(CWD, &self.staged, &parent, name) {
            Err(Errno::XDEV | Errno::ACCESS) => {}
            renamed => return Ok(renamed?),
        }
        let beside = self.real.with_file_name(format!(".hookgate-{:.16}", random_token().map_err(io::Error::other)?));
        let (parent, copy) = (parent.as_fd(), beside.file_name().unwrap_or_default());
        let copied = self.copy_to(&beside).and_then(|()| Ok(renameat(parent, copy, parent, name)?));
        copied.inspect_err(|_| _ = unlinkat(parent, copy, AtFlags::empty()))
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

fn naming(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", show_path(path)))
}

impl Arrivals {
    /// The time of a directory changes with whatever happens in it, so that alone is not judged.
    pub(super) fn uses(&self) -> Vec<Use> {
        let mut uses: Vec<Use> = Vec::new();
        for (path, _) in &self.removed {
            if !uses.last().is_some_and(|above| path.starts_with(above.path())) {
                uses.push(Use::Remove(path.clone()));
            }
        }
        uses.extend(self.put.iter().map(|it| Use::Put(it.real.clone(), kind_of_type(it.found.file_type()))));
        let judged = self.touched.iter().filter(|(entry, has_other_mode)| *has_other_mode || !entry.found.is_dir());
        uses.extend(judged.map(|(entry, _)| Use::Mode(entry.real.clone())));
        uses
    }

    /// With `makes_parents`, those of the destination are made too.
    pub(super) fn apply(&self, makes_parents: bool) -> io::Result<()> {
        if let Some(first) = self.put.first().filter(|_| makes_parents) {
            crate::facts::OpenPath::resolve(&first.real, hookgate_shell::Follow::ParentsOnly)
                .and_then(|it| if it.resolved == first.real { it.make_parents() } else { Err(it.changed().into()) })?;
        }
        for (path, is_directory) in self.removed.iter().rev() {
            let flags = if *is_directory { AtFlags::REMOVEDIR } else { AtFlags::empty() };
            parent_and_name(path)
                .and_then(|(parent, name)| Ok(unlinkat(parent, name, flags)?))
                .map_err(naming(path))?;
        }
        self.put.iter().try_for_each(|entry| entry.put().map_err(naming(&entry.real)))?;
        let made = self.put.iter().filter(|entry| entry.found.is_dir()).map(|entry| (entry, true));
        for (entry, with_mode) in self.touched.iter().map(|(entry, with_mode)| (entry, *with_mode)).chain(made).rev() {
            let set =
                handles::open(&entry.real, OFlags::RDONLY, 0).and_then(|file| entry.copy_attributes(&file, with_mode));
            // Only its owner can set the time of a directory.
            set.or_else(|error| if with_mode || !entry.found.is_dir() { Err(error) } else { Ok(()) })
                .map_err(naming(&entry.real))?;
        }
        Ok(())
    }
}

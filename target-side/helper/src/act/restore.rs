//! Taking the steps of an undo. A step that fails leaves its path alone, and the others go on.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use hookgate_protocol::{Effect, Failure, Kind, Left, Outcome, Undone, pump};
use hookgate_shell::Follow;
use rustix::fs::{Access, AtFlags, Gid, Mode, OFlags, Timespec, Timestamps, Uid};

use super::put::{StagedFile, inherit, mode};
use super::staging::Stage;
use super::tree::put_in_place;
use crate::facts::git::History;
use crate::facts::{OpenPath, Stamp};
use crate::keep::Kept;
use crate::prepare::Restoration;
use crate::scope::Scope;
use crate::store::{GitEntry, State};
use crate::sys;
use crate::undo::{Archive, CHANGED_SINCE, Plan, Step};

const SET_ID: u32 = 0o6000;

/// One undo under way.
struct Restorer<'a> {
    scope: &'a Scope<'a>,
    archive: Archive<'a>,
    kept: &'a Kept,
    /// They get their modes and times last, once nothing more is put into them.
    directories: BTreeMap<PathBuf, State>,
    /// Made only to hold something. An older change may yet say what they were like.
    made_on_the_way: HashSet<PathBuf>,
}

pub(super) fn run(
    Restoration { plan, is_dry_run, .. }: Restoration,
    kept: &Kept,
    scope: &Scope,
) -> Result<Outcome, Failure> {
    let Plan { steps, mut left, changes, .. } = plan;
    let (directories, made_on_the_way) = Default::default();
    let mut restorer = Restorer { scope, archive: Archive::new(scope), kept, directories, made_on_the_way };
    let mut leave = |path: &Path, error: io::Error| {
        left.entry(path.into()).or_insert_with(|| reason_of(error));
    };
    // Whether each path that is dealt with exists in the end.
    let mut done = BTreeMap::new();
    if !is_dry_run {
        scope.cancel.check_before_change()?;
    }
    let mut stopped = Ok(());
    for step in &steps {
        stopped = scope.cancel.check();
        if stopped.is_err() {
            break;
        }
        let (path, exists) = result_of(step);
        match if is_dry_run { Ok(()) } else { restorer.take(step) } {
            Ok(()) => drop(done.insert(path, exists)),
            Err(error) => leave(&path, error),
        }
    }
    restorer.finish_directories(&mut leave);
    let effect = if is_dry_run { Effect::NotApplied } else { Effect::Applied };
    stopped.map_err(|failure| if is_dry_run { failure } else { failure.with_effect(Effect::Unknown) })?;

    let having =
        |exists: bool| done.iter().filter(|(_, is)| **is == exists).map(|(path, _)| scope.spell(path)).collect();
    let left = left.into_iter().map(|(path, reason)| Left { path: scope.spell(&path), reason }).collect();
    let undone = Undone { changes, restored: having(true), removed: having(false), left };
    Ok(Outcome { effect, undo: Some(undone), ..Outcome::default() })
}

fn reason_of(error: io::Error) -> String {
    match error.raw_os_error() {
        Some(_) => Failure::io("it cannot be put back", error).message,
        None => error.to_string(),
    }
}

/// The path that a step is about, and whether that exists afterwards.
fn result_of(step: &Step) -> (PathBuf, bool) {
    match step {
        Step::Set { path, wanted, .. } => (path.clone(), wanted.exists()),
        Step::Rename { to, .. } => (to.clone(), true),
        Step::Git(entry) => (entry.root.join(".git").join(entry.part.file()), true),
    }
}

/// The path was judged as it stands, so no link may lead elsewhere.
fn open(path: &Path) -> io::Result<OpenPath> {
    let target = OpenPath::resolve(path, Follow::ParentsOnly)?;
    if target.resolved == path { Ok(target) } else { Err(io::Error::other("a link now lies on the way to it")) }
}

fn times_of(state: &State) -> Timestamps {
    let time = Timespec { tv_sec: state.modified.0, tv_nsec: state.modified.1 as _ };
    Timestamps { last_access: time, last_modification: time }
}

/// Gives the owner, the mode and the time. Only root can give a file away, and only its owner can do the rest.
fn give_attributes(file: &File, state: &State) -> io::Result<()> {
    let has_owner = std::os::unix::fs::fchown(file, Some(state.owner.0), Some(state.owner.1)).is_ok();
    let given = rustix::fs::fchmod(file, mode(if has_owner { state.mode } else { state.mode & !SET_ID }));
    match given.and_then(|()| rustix::fs::futimens(file, &times_of(state))) {
        Err(rustix::io::Errno::PERM) => Ok(()),
        given => Ok(given?),
    }
}

impl Restorer<'_> {
    fn take(&mut self, step: &Step) -> io::Result<()> {
        match step {
            Step::Set { destroys: Some(file), .. } if !self.kept.holds(file) => {
                let cause = self.kept.gap.as_ref().map(|gap| format!(" ({})", gap.reason)).unwrap_or_default();
                Err(io::Error::other(format!("what is there now could not be kept first{cause}")))
            }
            Step::Set { path, found, wanted, source: (source, in_tree), .. } => {
                let target = open(path)?;
                let is_as_found = |stamp: Stamp| (stamp.size, stamp.modified) == (found.size, found.modified);
                self.made_on_the_way.extend(path.ancestors().skip(1).take(target.missing.len()).map(PathBuf::from));
                let is_own = wanted.kind == Kind::Directory && self.made_on_the_way.contains(path);
                let expected = if is_own && target.stat.is_some() { Kind::Directory } else { found.kind };
                if target.kind() != expected || found.kind == Kind::File && !target.stamp().is_some_and(is_as_found) {
                    return Err(io::Error::other(CHANGED_SINCE));
                }
                match wanted.kind {
                    Kind::File => {
                        self.write(&target, wanted, &mut self.archive.open(source, wanted, in_tree.as_deref())?)
                    }
                    Kind::Directory => self.make_directory(&target, wanted),
                    Kind::Symlink => make_link(&target, wanted),
                    Kind::Missing => self.remove(&target),
                    Kind::Special => Err(io::Error::other("a device, socket or FIFO cannot be made again")),
                }
            }
            Step::Rename { from, to, .. } => {
                // Those that are waiting may move along.
                self.finish_directories(&mut |_, _| {});
                let (from, to) = (open(from)?, open(to)?);
                if from.stat.is_none() {
                    return Err(io::Error::other(CHANGED_SINCE));
                }
                sys::rename_new(from.directory.as_fd(), &from.name, to.make_parents()?.as_fd(), &to.name)
            }
            Step::Git(GitEntry { root, part, before, pack, .. }) => {
                let history = History::at(root)?;
                history.unpack(before, &mut File::open(self.archive.object(pack))?)?;
                history.write(part, before)
            }
        }
    }

    fn write(&self, target: &OpenPath, wanted: &State, content: &mut dyn Read) -> io::Result<()> {
        let (dirs, cancel) = (self.scope.dirs, &self.scope.cancel);
        let is_writable =
            || rustix::fs::accessat(&target.directory, &target.name, Access::WRITE_OK, AtFlags::empty()).is_ok();
        // Writing into a file with a second name would destroy what that name holds.
        if target.stat.is_some_and(|stat| stat.st_nlink > 1 || !is_writable()) {
            let stage = Stage::beside(target, dirs)?;
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let mut file =
                File::from(rustix::fs::openat(&stage.directory, &stage.name, flags, Mode::RUSR | Mode::WUSR)?);
            pump(content, cancel, &mut |bytes| file.write_all(bytes))?;
            // What cannot be passed on is no reason to withhold the content.
            let _ = target.open(OFlags::RDONLY).and_then(|old| inherit(&file, &old));
            give_attributes(&file, wanted)?;
            return put_in_place(stage.directory.as_fd(), &stage.name, target, dirs);
        }
        let staged = StagedFile::new(target, content, 0o600, dirs, cancel)?;
        if !staged.is_in_place() {
            give_attributes(staged.lasting_file(), wanted)?;
            return staged.publish(dirs, &|| Ok(()));
        }
        let old = staged.lasting_file().try_clone()?;
        staged.publish(dirs, &|| Ok(()))?;
        give_attributes(&old, wanted)
    }

    fn make_directory(&mut self, target: &OpenPath, wanted: &State) -> io::Result<()> {
        if target.stat.is_none() {
            rustix::fs::mkdirat(target.make_parents()?, &target.name, mode(wanted.mode | 0o700))?;
        } else {
            rustix::fs::chmodat(&target.directory, &target.name, mode(wanted.mode | 0o700), AtFlags::empty())?;
        }
        self.directories.insert(target.resolved.clone(), wanted.clone());
        Ok(())
    }

    /// A directory goes only if it is empty.
    fn remove(&mut self, target: &OpenPath) -> io::Result<()> {
        let flags = if target.kind() == Kind::Directory { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        rustix::fs::unlinkat(&target.directory, &target.name, flags)?;
        self.directories.remove(&target.resolved);
        Ok(())
    }

    fn finish_directories(&mut self, failed: &mut dyn FnMut(&Path, io::Error)) {
        for (path, state) in std::mem::take(&mut self.directories).into_iter().rev() {
            let directory = sys::open_without_links(&path, OFlags::RDONLY | OFlags::DIRECTORY);
            if let Err(error) = directory.and_then(|directory| give_attributes(&directory.into(), &state)) {
                failed(&path, error);
            }
        }
    }
}

fn make_link(target: &OpenPath, wanted: &State) -> io::Result<()> {
    let leads_to = wanted.target.as_deref().ok_or_else(|| io::Error::other("its record is damaged"))?;
    let (directory, name) = (target.make_parents()?, &target.name);
    rustix::fs::symlinkat(&**leads_to, &directory, name)?;
    let (user, group) = (Uid::from_raw(wanted.owner.0), Gid::from_raw(wanted.owner.1));
    // Only root can give a link away, and it works the same whoever owns it.
    let _ = rustix::fs::chownat(&directory, name, Some(user), Some(group), AtFlags::SYMLINK_NOFOLLOW);
    Ok(rustix::fs::utimensat(&directory, name, &times_of(wanted), AtFlags::SYMLINK_NOFOLLOW)?)
}

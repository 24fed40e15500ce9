//! Giving a file new content: staged first, then published in one step wherever that keeps the file what it was.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::Duration;

use hookgate_config::Dirs;
use hookgate_config::disk::lock_while;
use hookgate_protocol::{CONTENT_LIMIT, Cancel, Effect, Failure, pump};
use rustix::buffer::spare_capacity;
use rustix::fs::{Mode, OFlags, XattrFlags};
use rustix::io::Errno;

use super::staging::Stage;
use crate::facts::{OpenPath, permissions};
use crate::sys;

/// Linux allows no more, for one value or for the list of names.
const LONGEST_ATTRIBUTE: usize = 64 << 10;
const LONGEST_LOCK_WAIT: Duration = Duration::from_secs(1);
const PRIVATE: Mode = Mode::RUSR.union(Mode::WUSR);

/// New content beside its file, which takes that file's place only once it is whole.
pub(super) struct StagedFile<'a> {
    target: &'a OpenPath,
    file: File,
    /// `None` while the file has no name at all.
    stage: Option<Stage>,
    /// The old file, when a rename would lose its other names, its owner or its attributes.
    in_place: Option<File>,
    pub(super) size: u64,
}

pub(super) fn mode(bits: u32) -> Mode {
    Mode::from_raw_mode((bits & 0o7777) as _)
}

fn attribute_names(file: &File) -> io::Result<Vec<Vec<u8>>> {
    let mut names = Vec::with_capacity(LONGEST_ATTRIBUTE);
    match rustix::fs::flistxattr(file, spare_capacity(&mut names)) {
        Ok(_) | Err(Errno::NOTSUP) => {
            Ok(names.split(|&byte| byte == 0).filter(|name| !name.is_empty()).map(Vec::from).collect())
        }
        Err(error) => Err(error.into()),
    }
}

/// macOS sets these by itself, and lets no program change them.
fn is_apples_own(attribute: &[u8]) -> bool {
    matches!(attribute, b"com.apple.provenance" | b"com.apple.macl")
}

/// Gives `new` the owner, extended attributes (ACLs among them) and mode of `old`.
pub(super) fn inherit(new: &File, old: &File) -> io::Result<()> {
    let stat = rustix::fs::fstat(old)?;
    std::os::unix::fs::fchown(new, Some(stat.st_uid), Some(stat.st_gid))?;
    let mut kept = attribute_names(old)?;
    kept.retain(|name| !is_apples_own(name));
    // A directory's default ACL would otherwise widen access.
    for name in attribute_names(new)?
        .iter()
        .filter(|name| !kept.contains(name) && !name.starts_with(b"security.") && !is_apples_own(name))
    {
        rustix::fs::fremovexattr(new, name.as_slice())?;
    }
    for name in &kept {
        let mut value = Vec::with_capacity(LONGEST_ATTRIBUTE);
        rustix::fs::fgetxattr(old, name.as_slice(), spare_capacity(&mut value))?;
        rustix::fs::fsetxattr(new, name.as_slice(), &value, XattrFlags::empty())?;
    }
    Ok(rustix::fs::fchmod(new, mode(permissions(&stat)))?)
}

fn create(target: &OpenPath, mode: Mode, dirs: &Dirs) -> io::Result<(File, Option<Stage>)> {
    if let Some(file) = sys::anonymous_file(target.directory.as_fd(), mode) {
        return Ok((file, None));
    }
    let stage = Stage::beside(target, dirs)?;
    let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    Ok((rustix::fs::openat(&stage.directory, &stage.name, flags, mode)?.into(), Some(stage)))
}

/// Keeps another hookgate from replacing the file between the last check and the rename.
/// Any program may hold such a lock for reasons of its own, so the wait is short.
fn lock_directory(target: &OpenPath) -> Option<File> {
    let directory = File::from(sys::open_beneath(target.directory.as_fd(), Path::new(""), OFlags::RDONLY).ok()?);
    let _ = lock_while(&directory, |waited| waited < LONGEST_LOCK_WAIT);
    Some(directory)
}

impl<'a> StagedFile<'a> {
    /// `new_mode` applies, less the umask, only if the file does not exist yet.
    pub(super) fn new(
        target: &'a OpenPath,
        content: &mut dyn Read,
        new_mode: u32,
        dirs: &Dirs,
        cancel: &Cancel,
    ) -> io::Result<Self> {
        // Opening it for writing also refuses a read-only file, which a rename would quietly replace.
        let open_old = || match target.open(OFlags::WRONLY) {
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => target.open(OFlags::RDONLY),
            opened => opened,
        };
        let old = target.stat.is_some().then(open_old).transpose()?;
        let mut can_rename = target.stat.is_none_or(|stat| stat.st_nlink == 1);
        let (mut file, stage) = match create(target, if old.is_some() { PRIVATE } else { mode(new_mode & 0o777) }, dirs)
        {
            Err(error)
                if old.is_some()
                    && matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem) =>
            {
                can_rename = false;
                let elsewhere = std::env::temp_dir().join("hookgate");
                create(&OpenPath::resolve(&elsewhere, hookgate_shell::Follow::ParentsOnly)?, PRIVATE, dirs)?
            }
            created => created?,
        };
        let size = pump(content, cancel, &mut |bytes| file.write_all(bytes))?;
        // A file that is mounted over its name, as containers have, cannot be renamed over either.
        let same_device =
            |old: &File| Some(rustix::fs::fstat(old).ok()?.st_dev == rustix::fs::fstat(&file).ok()?.st_dev);
        let in_place = old.filter(|old| !(can_rename && same_device(old) == Some(true) && inherit(&file, old).is_ok()));
        if target.stat.is_some() && in_place.is_none() && size <= CONTENT_LIMIT {
            file.sync_data()?;
        }
        Ok(Self { target, file, stage, in_place, size })
    }

    /// The file that will bear the name: the new one, or else the old one that it is copied into.
    pub(super) fn lasting_file(&self) -> &File {
        self.in_place.as_ref().unwrap_or(&self.file)
    }

    pub(super) fn is_in_place(&self) -> bool {
        self.in_place.is_some()
    }

    pub(super) fn publish(mut self, dirs: &Dirs, may_start: &dyn Fn() -> Result<(), Failure>) -> io::Result<()> {
        let target = self.target;
        let _exclusive = target.stat.and_then(|_| lock_directory(target));
        may_start()?;
        target.verify()?;
        if let Some(old) = self.in_place.take() {
            return self.overwrite(old);
        }
        let parent = target.make_parents()?;
        let taken = |error: io::Error| {
            if error.kind() == io::ErrorKind::AlreadyExists { target.changed().into() } else { error }
        };
        let stage = match self.stage.take() {
            Some(stage) => stage,
            None if target.stat.is_none() => {
                return sys::name_anonymous(&self.file, parent.as_fd(), &target.name).map_err(taken);
            }
            None => {
                let stage = Stage::beside(target, dirs)?;
                sys::name_anonymous(&self.file, stage.directory.as_fd(), &stage.name)?;
                stage
            }
        };
        if target.stat.is_none() {
            return sys::rename_new(stage.directory.as_fd(), &stage.name, parent.as_fd(), &target.name).map_err(taken);
        }
        match rustix::fs::renameat(&stage.directory, &stage.name, &parent, &target.name) {
            Err(Errno::BUSY) => self.overwrite(target.open(OFlags::WRONLY)?),
            renamed => Ok(renamed?),
        }
    }

    /// What extends the file is written first, so a full disk is met while the old bytes are still whole.
    fn overwrite(&mut self, mut old: File) -> io::Result<()> {
        let (old_size, permissions) = old.metadata().map(|metadata| (metadata.len(), metadata.permissions()))?;
        let mut copy = |old: &mut File, from: u64, length: u64| {
            self.file.seek(SeekFrom::Start(from))?;
            old.seek(SeekFrom::Start(from))?;
            io::copy(&mut (&self.file).take(length), old)
        };
        copy(&mut old, old_size, u64::MAX).inspect_err(|_| drop(old.set_len(old_size)))?;
        let rewritten = copy(&mut old, 0, old_size).and_then(|_| old.set_len(self.size));
        // Writing clears set-user-id bits.
        let _ = old.set_permissions(permissions);
        rewritten.map_err(|error| {
            Failure::io("the file was only partly rewritten", error).with_effect(Effect::Unknown).into()
        })
    }
}

//! Copying whole objects: a tree is its manifest plus the bytes of its files, one after another.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use hookgate_config::Dirs;
use hookgate_protocol::text::show_path;
use hookgate_protocol::{CHUNK, Cancel, Channel, Code, Failure, Io, Kind, ManifestEntry, Outcome, Sink, pump};
use rustix::fs::{Mode, OFlags, Timespec, Timestamps};
use sha2::{Digest, Sha256};

use super::put::{inherit, mode};
use super::staging::Stage;
use crate::facts::manifest::path_of;
use crate::facts::{OpenPath, Stamp, permissions};
use crate::mask::MaskedStream;
use crate::sys;

/// More objects are flushed all at once, which is far quicker than one by one.
const FEW_OBJECTS: usize = 32;

/// Reads the files of a manifest in order, and fails if one is no longer as listed.
pub(super) struct TreeReader<'a> {
    root: Option<File>,
    files: Box<dyn Iterator<Item = &'a ManifestEntry> + 'a>,
    current: Option<(&'a ManifestEntry, io::Take<File>)>,
}

fn open_in(root: &File, entry: &ManifestEntry) -> io::Result<File> {
    match path_of(entry) {
        path if path.as_os_str().is_empty() => root.try_clone(),
        path => Ok(sys::open_beneath(root.as_fd(), path, OFlags::RDONLY | OFlags::NONBLOCK)?.into()),
    }
}

impl<'a> TreeReader<'a> {
    pub(super) fn new(target: &OpenPath, manifest: &'a [ManifestEntry]) -> io::Result<Self> {
        if let Some(special) = manifest.iter().find(|entry| entry.kind == Kind::Special) {
            let path = show_path(&target.resolved.join(path_of(special)));
            return Err(io::Error::other(format!("{path} is a device, socket or FIFO, which cannot be copied")));
        }
        let root = (target.kind() != Kind::Symlink).then(|| target.open(OFlags::RDONLY)).transpose()?;
        Ok(Self { root, files: Box::new(manifest.iter().filter(|entry| entry.kind == Kind::File)), current: None })
    }
}

impl Read for TreeReader<'_> {
    /// Fills the buffer, so that many small files travel in one message.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        while let Some(rest) = buffer.get_mut(filled..).filter(|rest| !rest.is_empty()) {
            match self.read_from_one_file(rest)? {
                0 => break,
                length => filled += length,
            }
        }
        Ok(filled)
    }
}

impl TreeReader<'_> {
    fn read_from_one_file(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if let Some((entry, file)) = &mut self.current {
                let length = file.read(buffer)?;
                if length > 0 {
                    return Ok(length);
                }
                let now = Stamp::from_stat(&rustix::fs::fstat(file.get_ref())?);
                if (now.size, now.modified) != (entry.size, entry.modified) {
                    let message = "the source changed while it was being copied; try again";
                    return Err(Failure::new(Code::Changed, message).into());
                }
                if file.limit() > 0 || file.get_mut().read(&mut [0])? > 0 {
                    let message = "the source's size is not its length, as under /proc and /sys; use read and write";
                    return Err(Failure::new(Code::Failed, message).into());
                }
            }
            let (Some(root), Some(entry)) = (&self.root, self.files.next()) else { return Ok(0) };
            self.current = Some((entry, open_in(root, entry)?.take(entry.size)));
        }
    }
}

pub(super) fn export(
    target: &OpenPath,
    manifest: &[ManifestEntry],
    moving: bool,
    mut guard: Option<MaskedStream>,
    io: &mut Io,
) -> io::Result<Outcome> {
    let mut hasher = moving.then(Sha256::new);
    let size = pump(&mut TreeReader::new(target, manifest)?, &io.cancel, &mut |bytes| {
        hasher.iter_mut().for_each(|hasher| hasher.update(bytes));
        match &mut guard {
            Some(guard) => send_unless_secret(&guard.push(bytes), guard, &mut io.output),
            None => (io.output)(Channel::Stdout, bytes),
        }
    })?;
    if let Some(guard) = &mut guard {
        send_unless_secret(&guard.finish(), guard, &mut io.output)?;
    }
    Ok(Outcome { size: Some(size), sha256: hasher.map(|hasher| hex::encode(hasher.finalize())), ..Outcome::applied() })
}

/// A copy with marks in it would be a broken one, so a host that masks everything sends none of a secret's file.
fn send_unless_secret(bytes: &[u8], guard: &MaskedStream, output: &mut Sink) -> io::Result<()> {
    if let Some(label) = guard.first_found() {
        let message =
            format!("this host lets no secret leave, and the copy would hold one ({label}); read the file instead");
        return Err(Failure::new(Code::Denied, message).into());
    }
    bytes.chunks(CHUNK).try_for_each(|chunk| output(Channel::Stdout, chunk))
}

/// Fails unless the stream has exactly the announced length and ends properly.
pub(super) struct Exactly<'a> {
    pub(super) reader: &'a mut dyn Read,
    pub(super) left: u64,
}

impl Read for Exactly<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        match self.left.checked_sub(length as u64) {
            Some(left) if length > 0 || left == 0 || buffer.is_empty() => self.left = left,
            _ => return Err(io::Error::other("the stream does not have the announced length")),
        }
        Ok(length)
    }
}

/// A complete copy under a staging name.
pub(super) struct StagedTree<'a> {
    target: &'a OpenPath,
    stage: Stage,
    /// Of the bytes as read back from the disk, for a move.
    pub(super) sha256: Option<String>,
}

impl<'a> StagedTree<'a> {
    /// A move keeps exact modes and times, and is flushed and read back. `original` also passes on owners and attributes.
    pub(super) fn new(
        target: &'a OpenPath,
        manifest: &[ManifestEntry],
        content: &mut dyn Read,
        (moving, original): (bool, Option<&OpenPath>),
        dirs: &Dirs,
        cancel: &Cancel,
    ) -> io::Result<Self> {
        let stage = Stage::beside(target, dirs)?;
        let original = original
            .filter(|target| target.kind() != Kind::Symlink)
            .map(|target| target.open(OFlags::RDONLY))
            .transpose()?;
        let staged_path = |entry| Path::new(&stage.name).join(path_of(entry)).components().collect::<PathBuf>();
        let finish = |file: &File, entry: &ManifestEntry| {
            // Set-id bits from another host would lend this account's rights to whoever wrote the file.
            rustix::fs::fchmod(file, mode(entry.mode & 0o1777))?;
            if moving {
                let _ = original.as_ref().map(|root| open_in(root, entry).and_then(|old| inherit(file, &old)));
                let time = Timespec { tv_sec: entry.modified.0, tv_nsec: entry.modified.1 as _ };
                rustix::fs::futimens(file, &Timestamps { last_access: time, last_modification: time })?;
                if manifest.len() <= FEW_OBJECTS {
                    file.sync_all()?;
                }
            }
            io::Result::Ok(())
        };
        let mut hasher = moving.then(Sha256::new);
        for entry in manifest {
            let path = staged_path(entry);
            let parent = sys::open_beneath(
                stage.directory.as_fd(),
                path.parent().unwrap_or(&path),
                sys::LOOKUP_ONLY | OFlags::DIRECTORY,
            )?;
            if let Some(file) = make(parent, &path, entry, content, cancel)? {
                if let Some(hasher) = &mut hasher {
                    io::Seek::rewind(&mut &file)?;
                    pump(&mut &file, cancel, &mut |bytes| {
                        hasher.update(bytes);
                        Ok(())
                    })?;
                }
                finish(&file, entry)?;
            }
        }
        pump(content, cancel, &mut |_| Ok(()))?;
        for entry in manifest.iter().rev().filter(|entry| entry.kind == Kind::Directory) {
            finish(
                &sys::open_beneath(stage.directory.as_fd(), &staged_path(entry), OFlags::RDONLY | OFlags::DIRECTORY)?
                    .into(),
                entry,
            )?;
        }
        if moving && manifest.len() > FEW_OBJECTS {
            sys::flush_filesystem(
                &sys::open_beneath(stage.directory.as_fd(), stage.name.as_ref(), OFlags::RDONLY)?.into(),
            )?;
        }
        Ok(Self { target, stage, sha256: hasher.map(|hasher| hex::encode(hasher.finalize())) })
    }

    pub(super) fn publish(self, dirs: &Dirs) -> io::Result<()> {
        // A directory can be given another parent only while it is writable.
        let (directory, name) = (self.stage.directory.as_fd(), Path::new(&self.stage.name));
        let root = sys::open_beneath(directory, name, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW).ok();
        let bits = root.as_ref().map(rustix::fs::fstat).transpose()?.map_or(0, |stat| permissions(&stat));
        let set_mode = |bits| root.iter().try_for_each(|root| rustix::fs::fchmod(root, mode(bits)));
        set_mode(bits | 0o200)?;
        put_in_place(directory, &self.stage.name, self.target, dirs)?;
        let _ = set_mode(bits);
        if self.sha256.is_some() {
            // The new name must outlast a crash before a move removes the old one.
            let directory = sys::open_beneath(self.stage.directory.as_fd(), Path::new(""), OFlags::RDONLY);
            let _ = directory.and_then(|directory| File::from(directory).sync_all());
        }
        Ok(())
    }
}

/// Makes one object, and returns it if it is a regular file.
fn make(
    parent: OwnedFd,
    path: &Path,
    entry: &ManifestEntry,
    content: &mut dyn Read,
    cancel: &Cancel,
) -> io::Result<Option<File>> {
    let name = path.file_name().unwrap_or_default();
    match (entry.kind, &entry.target) {
        (Kind::Directory, _) => rustix::fs::mkdirat(parent, name, Mode::RWXU)?,
        (Kind::Symlink, Some(target)) => rustix::fs::symlinkat(target.0.as_slice(), parent, name)?,
        (Kind::File, _) => {
            let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let mut file = File::from(rustix::fs::openat(parent, name, flags, Mode::RUSR | Mode::WUSR)?);
            pump(&mut content.take(entry.size), cancel, &mut |bytes| file.write_all(bytes))?;
            return Ok(Some(file));
        }
        _ => return Err(io::Error::other("a device, socket or FIFO cannot be copied")),
    }
    Ok(None)
}

/// Renames an object to `to`. What stood there goes only once the new object is in its place.
pub(super) fn put_in_place(
    directory: BorrowedFd,
    name: &std::ffi::OsStr,
    to: &OpenPath,
    dirs: &Dirs,
) -> io::Result<()> {
    to.verify()?;
    let parent = to.make_parents()?;
    if to.stat.is_none() {
        return sys::rename_new(directory, name, parent.as_fd(), &to.name);
    }
    use rustix::io::Errno;
    match rustix::fs::renameat(directory, name, &parent, &to.name) {
        Err(Errno::NOTEMPTY | Errno::EXIST | Errno::ISDIR | Errno::NOTDIR) => {}
        renamed => return Ok(renamed?),
    }
    let aside = Stage::beside(to, dirs)?;
    rustix::fs::renameat(&parent, &to.name, &aside.directory, &aside.name)?;
    if let Err(error) = sys::rename_new(directory, name, parent.as_fd(), &to.name) {
        if rustix::fs::renameat(&aside.directory, &aside.name, &parent, &to.name).is_err() {
            let kept = format!("the old destination is kept beside it as {}", aside.name.display());
            aside.keep();
            return Err(Failure::io(kept, error).with_effect(hookgate_protocol::Effect::Unknown).into());
        }
        return Err(error);
    }
    aside.clear().map_err(|error| {
        Failure::io("the old destination was only partly removed", error)
            .with_effect(hookgate_protocol::Effect::Unknown)
            .into()
    })
}

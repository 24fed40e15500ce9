//! What each SFTP request does. Whatever reads or changes something is cleared first.

use std::collections::HashMap;
use std::fs::{self, File, FileTimes, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use hookgate_protocol::{Code, Event, Failure, Kind, Page, ReadRange, TargetPath};
use hookgate_shell::Follow;
use russh_sftp::protocol::{self as sftp, FileAttributes, OpenFlags, Packet, StatusCode};
use rustix::fs::{AtFlags, OFlags};

use super::{LIMITS, LONGEST_DATA, LONGEST_PACKET, REPLACING_RENAME};
use crate::facts::{OpenPath, resolve_or_normalize};
use crate::gate::handles::{self, as_mode, parent_and_name};
use crate::pipeline::{Helper, Stake, Transfer};
use crate::prepare::transfer::Use;
use crate::sys;

const MOST_OPEN: usize = 256;
const NAMES_AT_ONCE: usize = 100;

enum Opened {
    File { file: File, may_change: bool },
    Directory(fs::ReadDir),
}

/// One client's open files.
pub(super) struct Files<'a> {
    helper: &'a Helper,
    transfer: Transfer<'a>,
    /// Each keeps the connection from being closed for its age.
    open: HashMap<String, (Opened, Arc<()>)>,
    handed_out: u64,
    /// The topmost directories that it has made. Undo removes each with all that it holds.
    made: Vec<PathBuf>,
}

pub(super) fn limits(id: u32) -> Packet {
    let limits = [LONGEST_PACKET, LONGEST_DATA, LONGEST_DATA, MOST_OPEN as u32];
    sftp::ExtendedReply { id, data: limits.into_iter().flat_map(|limit| u64::from(limit).to_be_bytes()).collect() }
        .into()
}

/// The library's own would take a link for a regular file.
fn attributes(found: &Metadata) -> FileAttributes {
    FileAttributes { permissions: Some(found.mode()), ..found.into() }
}

fn failed(error: impl Into<io::Error>) -> Failure {
    let error = error.into();
    let code = match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Code::NotFound,
        io::ErrorKind::PermissionDenied => Code::Denied,
        _ => Code::Failed,
    };
    Failure::new(code, error.to_string())
}

fn set_attributes(file: &File, wanted: &FileAttributes) -> io::Result<()> {
    wanted.size.map_or(Ok(()), |size| file.set_len(size))?;
    wanted.gid.map_or(Ok(()), |group| fchown(file, wanted.uid, Some(group)))?;
    wanted.permissions.map_or(Ok(()), |bits| handles::set_mode(file, bits))?;
    let at = |seconds: u32| UNIX_EPOCH + Duration::from_secs(seconds.into());
    let times = wanted
        .atime
        .zip(wanted.mtime)
        .map(|(used, changed)| FileTimes::new().set_accessed(at(used)).set_modified(at(changed)));
    times.map_or(Ok(()), |times| file.set_times(times))
}

fn one_name(id: u32, path: &Path) -> Packet {
    sftp::Name { id, files: vec![sftp::File::dummy(path.to_string_lossy())] }.into()
}

impl<'a> Files<'a> {
    pub(super) fn new(helper: &'a Helper, transfer: Transfer<'a>) -> Self {
        Self { helper, transfer, open: HashMap::new(), handed_out: 0, made: Vec::new() }
    }

    /// The library has put a replacement character for each byte that is not UTF-8, so that is another name.
    fn path(&self, name: &str) -> Result<PathBuf, Failure> {
        match name.contains(char::REPLACEMENT_CHARACTER) {
            true => Err(Failure::invalid("a name that is not UTF-8 cannot be sent by sftp here; use rsync")),
            false => Ok(self.helper.dirs.home.join(name)),
        }
    }

    fn resolve(&self, name: &str, follow: Follow) -> Result<OpenPath, Failure> {
        OpenPath::resolve(&self.path(name)?, follow).map_err(failed)
    }

    /// Gives where the path led when it was judged. A use is judged `instead` of the event.
    fn clear(
        &self,
        target: &OpenPath,
        judged: impl FnOnce(TargetPath) -> Event<TargetPath>,
        instead: Option<Use>,
    ) -> Result<PathBuf, Failure> {
        let event = judged(TargetPath::plain(&target.requested));
        let is_covered =
            event.only_looks() || target.stat.is_none() && self.made.iter().any(|it| target.resolved.starts_with(it));
        let resolved =
            self.transfer.clear(event, instead.as_slice(), if is_covered { Stake::Covered } else { Stake::Kept })?;
        resolved.into_iter().next().filter(|it| *it == target.resolved).ok_or_else(|| target.changed())
    }

    fn clear_write(&self, target: &OpenPath, instead: Option<Use>) -> Result<PathBuf, Failure> {
        self.clear(target, |path| Event::Write { path, content: None }, instead)
    }

    fn hand_out(&mut self, id: u32, opened: Opened) -> Result<Packet, Failure> {
        if self.open.len() >= MOST_OPEN {
            return Err(Failure::new(Code::Limit, "too many files are open"));
        }
        self.handed_out += 1;
        self.open.insert(self.handed_out.to_string(), (opened, self.helper.begin_call()));
        Ok(sftp::Handle { id, handle: self.handed_out.to_string() }.into())
    }

    fn file(&self, handle: &str, changes: bool) -> Result<&File, Failure> {
        match self.open.get(handle) {
            Some((Opened::File { file, may_change }, _)) if *may_change || !changes => Ok(file),
            _ => Err(Failure::invalid("that is no file which is open for this")),
        }
    }

    fn open_file(&mut self, sftp::Open { id, filename, pflags, attrs }: sftp::Open) -> Result<Packet, Failure> {
        let target = self.resolve(&filename, Follow::Last)?;
        let may_change = pflags.intersects(!OpenFlags::READ);
        let reads = pflags.contains(OpenFlags::READ) || !may_change;
        if reads {
            self.clear(&target, |path| Event::Read { path, range: ReadRange::default() }, None)?;
        }
        // scp overwrites without saying so, so any write counts as one that replaces all.
        if may_change {
            self.clear_write(&target, None)?;
        }
        let access = if !may_change {
            OFlags::RDONLY
        } else if reads {
            OFlags::RDWR
        } else {
            OFlags::WRONLY
        };
        let wishes = [
            (OpenFlags::APPEND, OFlags::APPEND),
            (OpenFlags::CREATE, OFlags::CREATE),
            (OpenFlags::TRUNCATE, OFlags::TRUNC),
            (OpenFlags::EXCLUDE, OFlags::EXCL),
        ];
        let flags =
            wishes.into_iter().filter(|(wish, _)| pflags.contains(*wish)).fold(access, |all, (_, flag)| all | flag);
        if !matches!(target.kind(), Kind::File | Kind::Missing) {
            return Err(Failure::invalid("it is not a regular file"));
        }
        let file = handles::open(&target.resolved, flags, attrs.permissions.unwrap_or(0o666)).map_err(failed)?;
        self.hand_out(id, Opened::File { file, may_change })
    }

    fn read(&self, sftp::Read { id, handle, offset, len }: sftp::Read) -> Result<Packet, Failure> {
        let mut data = vec![0; len.min(LONGEST_DATA) as usize];
        let length = self.file(&handle, false)?.read_at(&mut data, offset).map_err(failed)?;
        data.truncate(length);
        Ok(if length == 0 { Packet::error(id, StatusCode::Eof) } else { sftp::Data { id, data }.into() })
    }

    fn more_names(&mut self, id: u32, handle: &str) -> Result<Packet, Failure> {
        let Some((Opened::Directory(entries), _)) = self.open.get_mut(handle) else {
            return Err(Failure::invalid("that is no open directory"));
        };
        // One that has gone meanwhile is passed over.
        let describe = |entry: fs::DirEntry| {
            let found = entry.metadata().ok()?;
            let mut file = sftp::File::new(entry.file_name().to_string_lossy(), attributes(&found));
            if found.is_symlink() {
                file.longname.replace_range(..1, "l");
            }
            Some(file)
        };
        let files = entries.filter_map(|entry| entry.map(describe).transpose()).take(NAMES_AT_ONCE);
        let files = files.collect::<io::Result<Vec<_>>>().map_err(failed)?;
        Ok(if files.is_empty() { Packet::error(id, StatusCode::Eof) } else { sftp::Name { id, files }.into() })
    }

    fn make_directory(&mut self, name: &str, mode: u32) -> Result<(), Failure> {
        let target = self.resolve(name, Follow::ParentsOnly)?;
        if target.stat.is_some() {
            return Err(Failure::invalid("it exists already"));
        }
        let path = self.clear_write(&target, Some(Use::Put(target.requested.clone(), Kind::Directory)))?;
        let (parent, name) = parent_and_name(&path).map_err(failed)?;
        rustix::fs::mkdirat(parent, name, as_mode(mode & 0o777)).map_err(failed)?;
        if !self.made.iter().any(|above| path.starts_with(above)) {
            self.made.push(path);
        }
        Ok(())
    }

    fn make_link(&self, name: &str, leads_to: &str) -> Result<(), Failure> {
        let target = self.resolve(name, Follow::ParentsOnly)?;
        let path = self.clear_write(&target, Some(Use::Put(target.requested.clone(), Kind::Symlink)))?;
        let (parent, name) = parent_and_name(&path).map_err(failed)?;
        rustix::fs::symlinkat(leads_to, parent, name).map_err(failed)
    }

    fn remove(&self, name: &str, flags: AtFlags) -> Result<(), Failure> {
        let path = self.clear(&self.resolve(name, Follow::ParentsOnly)?, |path| Event::Delete { path }, None)?;
        let (parent, name) = parent_and_name(&path).map_err(failed)?;
        rustix::fs::unlinkat(parent, name, flags).map_err(failed)
    }

    fn rename(&mut self, from: &str, to: &str, may_replace: bool) -> Result<(), Failure> {
        // What has been uploaded under the old name must be on record as new, or undo would leave it there.
        self.transfer.settle();
        self.made.clear();
        let (from, to) = (self.resolve(from, Follow::ParentsOnly)?, self.resolve(to, Follow::ParentsOnly)?);
        let event = Event::Move { from: TargetPath::plain(&from.resolved), to: TargetPath::plain(&to.resolved) };
        let judged = self.transfer.clear(event, &[], Stake::Kept)?;
        let judged_end = |end: &'_ OpenPath| judged.iter().find(|it| **it == end.resolved).ok_or_else(|| end.changed());
        let (old_parent, old) = parent_and_name(judged_end(&from)?).map_err(failed)?;
        let (new_parent, new) = parent_and_name(judged_end(&to)?).map_err(failed)?;
        match may_replace {
            true => rustix::fs::renameat(old_parent, old, new_parent, new).map_err(failed),
            false => sys::rename_new(old_parent.as_fd(), old, new_parent.as_fd(), new).map_err(failed),
        }
    }

    fn change_attributes(&self, name: &str, wanted: &FileAttributes) -> Result<(), Failure> {
        let target = self.resolve(name, Follow::Last)?;
        if wanted.size.is_some() {
            self.clear_write(&target, None)?;
        }
        let path = self.clear_write(&target, Some(Use::Mode(target.resolved.clone())))?;
        let access = if wanted.size.is_some() { OFlags::WRONLY } else { OFlags::RDONLY };
        match (handles::open(&path, access, 0), wanted.permissions) {
            // Its mode may be just what keeps it from being opened.
            (Err(error), Some(bits)) if error.kind() == io::ErrorKind::PermissionDenied && wanted.size.is_none() => {
                let (parent, name) = parent_and_name(&path).map_err(failed)?;
                rustix::fs::chmodat(parent, name, as_mode(bits & 0o777), AtFlags::empty()).map_err(failed)
            }
            (file, _) => file.and_then(|file| set_attributes(&file, wanted)).map_err(failed),
        }
    }

    fn change(&mut self, request: Packet) -> Result<(), Failure> {
        match request {
            Packet::Write(it) => self.file(&it.handle, true)?.write_all_at(&it.data, it.offset).map_err(failed),
            Packet::Close(it) => {
                self.open.remove(&it.handle).map(drop).ok_or_else(|| Failure::invalid("it is not open"))
            }
            Packet::FSetStat(it) => set_attributes(self.file(&it.handle, true)?, &it.attrs).map_err(failed),
            Packet::SetStat(it) => self.change_attributes(&it.path, &it.attrs),
            Packet::MkDir(it) => self.make_directory(&it.path, it.attrs.permissions.unwrap_or(0o777)),
            Packet::Remove(it) => self.remove(&it.filename, AtFlags::empty()),
            Packet::RmDir(it) => self.remove(&it.path, AtFlags::REMOVEDIR),
            Packet::Rename(it) => self.rename(&it.oldpath, &it.newpath, false),
            // OpenSSH sends the two the other way round, and so does every client since.
            Packet::Symlink(it) => self.make_link(&it.targetpath, &it.linkpath),
            Packet::Extended(it) if it.request == REPLACING_RENAME => {
                let ends = russh_sftp::de::from_bytes::<Ends>(&mut it.data.into());
                let Ends { from, to } = ends.map_err(|error| Failure::invalid(error.to_string()))?;
                self.rename(&from, &to, true)
            }
            _ => Err(Failure::new(Code::Protocol, "the gate does not serve that request")),
        }
    }

    pub(super) fn answer(&mut self, request: Packet) -> Result<Packet, Failure> {
        let id = request.get_request_id();
        let described =
            |found: io::Result<Metadata>| Ok(sftp::Attrs { id, attrs: attributes(&found.map_err(failed)?) }.into());
        match request {
            Packet::Open(it) => self.open_file(it),
            Packet::Read(it) => self.read(it),
            Packet::Stat(it) => described(self.path(&it.path)?.metadata()),
            Packet::Lstat(it) => described(self.path(&it.path)?.symlink_metadata()),
            Packet::Fstat(it) => described(self.file(&it.handle, false)?.metadata()),
            Packet::RealPath(it) => Ok(one_name(id, &resolve_or_normalize(&self.path(&it.path)?))),
            Packet::ReadLink(it) => Ok(one_name(id, &self.path(&it.path)?.read_link().map_err(failed)?)),
            Packet::OpenDir(it) => {
                let target = self.resolve(&it.path, Follow::Last)?;
                let path = self.clear(&target, |path| Event::List { path, page: Page::default() }, None)?;
                self.hand_out(id, Opened::Directory(fs::read_dir(path).map_err(failed)?))
            }
            Packet::ReadDir(it) => self.more_names(id, &it.handle),
            Packet::Extended(it) if it.request == LIMITS => Ok(limits(id)),
            request => self.change(request).map(|()| Packet::error(id, StatusCode::Ok)),
        }
    }
}

/// What follows the name of the extension for a rename.
#[derive(serde::Deserialize)]
struct Ends {
    from: String,
    to: String,
}

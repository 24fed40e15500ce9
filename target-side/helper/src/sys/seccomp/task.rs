//! Looking into a thread that waits in a trapped call: its memory, and where its paths lead.
//!
//! It may have a root, mounts and a /proc of its own, so each path is walked from its own directories.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::IoSliceMut;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use hookgate_shell::Follow;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use rustix::fs::{
    CWD, Mode, OFlags, PROC_SUPER_MAGIC, ResolveFlags, fstat, fstatfs, lstat, openat, openat2, readlinkat,
};
use rustix::io::Errno;

use super::mounts;

const LONGEST_PATH: usize = 4096;
/// No page is smaller, so a read that stays within a multiple of it is whole or fails whole.
const PIECE: usize = 512;
/// As in the kernel.
const MOST_LINKS: u32 = 40;
const HANDLE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

/// One thread of a watched program.
pub(super) struct Task {
    id: u32,
}

fn handle(directory: impl AsFd, name: impl rustix::path::Arg) -> Option<OwnedFd> {
    openat(directory, name, HANDLE, Mode::empty()).ok()
}

fn link_at(directory: impl AsFd, name: impl rustix::path::Arg) -> Option<PathBuf> {
    Some(OsString::from_vec(readlinkat(directory, name, Vec::new()).ok()?.into_bytes()).into())
}

/// Its links lead to objects, and not to the names that they show.
fn is_in_proc(directory: &OwnedFd) -> bool {
    fstatfs(directory).is_ok_and(|found| found.f_type == PROC_SUPER_MAGIC)
}

impl Task {
    pub(super) fn new(id: u32) -> Self {
        Self { id }
    }

    fn entry(&self, name: impl std::fmt::Display) -> String {
        format!("/proc/{}/{name}", self.id)
    }

    pub(super) fn program(&self) -> Option<PathBuf> {
        link_at(CWD, self.entry("exe"))
    }

    fn read(&self, address: usize, buffer: &mut [u8]) -> Option<()> {
        let (thread, len) = (nix::unistd::Pid::from_raw(self.id.try_into().ok()?), buffer.len());
        let read = process_vm_readv(thread, &mut [IoSliceMut::new(buffer)], &[RemoteIoVec { base: address, len }]);
        (read == Ok(len)).then_some(())
    }

    pub(super) fn read_number(&self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        self.read(address.try_into().ok()?, &mut bytes).map(|()| u64::from_ne_bytes(bytes))
    }

    pub(super) fn read_path(&self, address: u64) -> Option<PathBuf> {
        let mut text = Vec::new();
        while text.len() < LONGEST_PATH {
            let (start, at) = (text.len(), usize::try_from(address).ok()?.checked_add(text.len())?);
            text.resize(start + PIECE - at % PIECE, 0);
            self.read(at, text.get_mut(start..)?)?;
            if let Some(end) = memchr::memchr(0, &text) {
                text.truncate(end);
                return Some(OsString::from_vec(text).into());
            }
        }
        None
    }

    pub(super) fn reopen(&self, descriptor: i32) -> Option<File> {
        let path = self.entry(format_args!("fd/{descriptor}"));
        link_at(CWD, &path).filter(|shown| shown.to_string_lossy().starts_with("/memfd:"))?;
        File::options().read(true).write(true).open(path).ok()
    }

    pub(super) fn path_of(&self, descriptor: i32) -> Option<PathBuf> {
        self.name_here(&handle(CWD, self.entry(format_args!("fd/{descriptor}")))?)
    }

    /// Where `path` leads from the thread's descriptor `start`. `None` if it leads nowhere that can be named here.
    pub(super) fn locate(&self, start: i32, mut path: PathBuf, follow: Follow) -> Option<PathBuf> {
        let start = match start {
            _ if path.is_absolute() => self.entry("root"),
            libc::AT_FDCWD => self.entry("cwd"),
            descriptor => self.entry(format_args!("fd/{descriptor}")),
        };
        path = path.strip_prefix("/").map(PathBuf::from).unwrap_or(path);
        let (mut directory, mut links) = (handle(CWD, start)?, 0);
        loop {
            let name = path.file_name()?;
            directory = self.descend(directory, path.parent()?, &mut links)?;
            match (follow == Follow::Last).then(|| link_at(&directory, name)).flatten() {
                None => return Some(self.name_here(&directory)?.join(name)),
                Some(_) if is_in_proc(&directory) => return self.name_here(&handle(&directory, name)?),
                Some(_) if links >= MOST_LINKS => return None,
                Some(target) => (path, links) = (target, links + 1),
            }
        }
    }

    fn descend(&self, mut directory: OwnedFd, mut path: &Path, links: &mut u32) -> Option<OwnedFd> {
        if let Ok(rest) = path.strip_prefix("/") {
            (directory, path) = (handle(CWD, self.entry("root"))?, rest);
        }
        if path.as_os_str().is_empty() {
            return Some(directory);
        }
        match openat2(&directory, path, HANDLE, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            Err(Errno::LOOP | Errno::NOSYS | Errno::PERM) => {
                path.iter().try_fold(directory, |directory, name| self.step(directory, name, links))
            }
            opened => opened.ok(),
        }
    }

    fn step(&self, directory: OwnedFd, name: &OsStr, links: &mut u32) -> Option<OwnedFd> {
        if (name == "self" || name == "thread-self") && is_in_proc(&directory) {
            return handle(CWD, self.entry(""));
        }
        match link_at(&directory, name).filter(|_| !is_in_proc(&directory)) {
            None => handle(&directory, name),
            Some(_) if *links >= MOST_LINKS => None,
            Some(target) => {
                *links += 1;
                self.descend(directory, &target, links)
            }
        }
    }

    /// The name by which this process reaches the same object.
    fn name_here(&self, object: &OwnedFd) -> Option<PathBuf> {
        let wanted = fstat(object).ok().filter(|found| found.st_nlink > 0)?;
        let is_it =
            |path: &Path| lstat(path).is_ok_and(|found| (found.st_dev, found.st_ino) == (wanted.st_dev, wanted.st_ino));
        let shown = link_at(CWD, format!("/proc/self/fd/{}", object.as_raw_fd())).filter(|it| it.is_absolute())?;
        if is_it(&shown) {
            return Some(shown);
        }
        mounts::names_here(object, &shown, self.entry("mountinfo").as_ref())?.into_iter().find(|path| is_it(path))
    }
}

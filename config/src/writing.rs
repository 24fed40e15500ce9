//! The one way to change a stored file: lock, read, change, and replace atomically.
//!
//! The lock is the kernel's, on the file's directory. So it leaves nothing on the disk, and ends with its process.

use std::cell::RefCell;
use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::disk::{lock_while, make_private_directory};

const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// Starts the name of new content until it takes the file's place.
const STAGED_PREFIX: &str = ".hookgate-update-";

thread_local! {
    /// A second lock on one of these directories would wait for the first.
    static LOCKED: RefCell<Vec<PathBuf>> = const { RefCell::new(Vec::new()) };
}

/// Keeps other hookgate processes from changing the files in a directory, until it is dropped.
///
/// [`update_file`] takes its own. This is for a change that spans several files.
#[must_use]
pub struct DirectoryLock {
    /// `None` if this thread holds the lock already, or the file system has none.
    held: Option<(PathBuf, File)>,
}

impl DirectoryLock {
    /// Makes the directory, as a private one, if it is missing. Fails if another process keeps the lock for long.
    pub fn take(directory: &Path) -> io::Result<Self> {
        Self::take_within(directory, LONGEST_WAIT)
    }

    fn take_within(directory: &Path, longest_wait: Duration) -> io::Result<Self> {
        make_private_directory(directory)?;
        let directory = directory.canonicalize()?;
        if LOCKED.with_borrow(|locked| locked.contains(&directory)) {
            return Ok(Self { held: None });
        }
        let handle = File::open(&directory)?;
        match lock_while(&handle, |waited| waited < longest_wait) {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                let (directory, seconds) = (directory.display(), longest_wait.as_secs());
                let problem = format!("another process has kept {directory} locked for {seconds} s");
                return Err(io::Error::new(ErrorKind::TimedOut, format!("{problem}; resume or end it, and retry")));
            }
            // NFS cannot lock a directory. Each replacement is atomic all the same.
            Err(TryLockError::Error(_)) => return Ok(Self { held: None }),
        }
        remove_staged_files(&directory);
        LOCKED.with_borrow_mut(|locked| locked.push(directory.clone()));
        Ok(Self { held: Some((directory, handle)) })
    }
}

impl Drop for DirectoryLock {
    fn drop(&mut self) {
        if let Some((directory, _)) = &self.held {
            LOCKED.with_borrow_mut(|locked| locked.retain(|other| other != directory));
        }
    }
}

/// Under the lock, a staged file can only be that of a writer that was killed.
fn remove_staged_files(directory: &Path) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(STAGED_PREFIX.as_bytes()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Replaces a small file with what `new_content` gives, through a symlink if it is one. A new file is private.
///
/// `new_content` runs under the lock, and must do there all the reading that its result rests on.
/// If it fails, the file stays as it was.
pub fn update_file(path: &Path, new_content: impl FnOnce() -> io::Result<Vec<u8>>) -> io::Result<()> {
    let path = match path.canonicalize() {
        Ok(real) => real,
        Err(_) if path.is_symlink() => {
            return Err(io::Error::other("it is a broken link; restore its target, or remove it"));
        }
        Err(_) => path.into(),
    };
    let directory = path.parent().unwrap_or(&path);
    let _lock = DirectoryLock::take(directory)?;
    let content = new_content()?;
    let permissions = fs::metadata(&path).map_or(Permissions::from_mode(0o600), |old| old.permissions());
    let mut staged = tempfile::Builder::new().prefix(STAGED_PREFIX).tempfile_in(directory)?;
    staged.as_file().set_permissions(permissions)?;
    staged.write_all(&content)?;
    staged.as_file().sync_all()?;
    staged.persist(&path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replace_file(path: &Path, content: &[u8]) -> io::Result<()> {
        update_file(path, || Ok(content.into()))
    }

    #[test]
    fn no_concurrent_update_is_lost() {
        let directory = tempfile::tempdir().unwrap();
        let file = directory.path().join("new/file");
        let append = || update_file(&file, || Ok([fs::read(&file).unwrap_or_default(), b"x".into()].concat())).unwrap();
        std::thread::scope(|scope| (0..20).for_each(|_| drop(scope.spawn(append))));
        assert_eq!(fs::read(&file).unwrap().len(), 20);
    }

    #[test]
    fn a_lock_stops_others_for_a_limited_time_and_never_its_holder() {
        let directory = tempfile::tempdir().unwrap();
        let take = || DirectoryLock::take_within(directory.path(), Duration::ZERO).map(drop);
        let elsewhere = || std::thread::scope(|scope| scope.spawn(take).join().unwrap());
        let lock = DirectoryLock::take(directory.path()).unwrap();
        replace_file(&directory.path().join("file"), b"text").unwrap();
        assert_eq!(elsewhere().unwrap_err().kind(), ErrorKind::TimedOut);
        drop(lock);
        elsewhere().unwrap();
    }

    #[test]
    fn what_a_killed_writer_left_is_cleared_away() {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join(format!("{STAGED_PREFIX}abc")), "half").unwrap();
        replace_file(&directory.path().join("file"), b"text").unwrap();
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
    }

    #[test]
    fn a_new_file_is_private_and_an_old_one_keeps_its_mode_and_links() {
        let directory = tempfile::tempdir().unwrap();
        let (file, link) = (directory.path().join("new/file"), directory.path().join("link"));
        let mode = || file.metadata().unwrap().permissions().mode() & 0o777;
        replace_file(&file, b"one").unwrap();
        assert_eq!(mode(), 0o600);

        fs::set_permissions(&file, Permissions::from_mode(0o644)).unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        replace_file(&link, b"two").unwrap();
        assert_eq!((fs::read_to_string(&file).unwrap(), mode(), link.is_symlink()), ("two".into(), 0o644, true));
    }

    #[test]
    fn a_broken_link_is_left_as_it_is() {
        let directory = tempfile::tempdir().unwrap();
        let link = directory.path().join("link");
        std::os::unix::fs::symlink("unmounted/file", &link).unwrap();
        assert!(replace_file(&link, b"text").unwrap_err().to_string().contains("broken link"));
        assert!(link.is_symlink());
    }

    #[test]
    fn a_failed_replacement_leaves_nothing_behind() {
        let directory = tempfile::tempdir().unwrap();
        let occupied = directory.path().join("occupied");
        fs::create_dir(&occupied).unwrap();
        assert!(replace_file(&occupied, b"text").is_err());
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
    }
}

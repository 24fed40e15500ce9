//! Temporary names beside a destination. None outlives its call, and those left by a kill are cleared away later.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hookgate_config::Dirs;
use hookgate_config::disk::make_private_directory;
use hookgate_protocol::digest::random_token;
use hookgate_shell::Follow;

use super::remove::discard;
use crate::facts::OpenPath;

const PREFIX: &str = ".hookgate-stage-";

/// A name in `directory`. Whatever bears it is removed when this is dropped.
pub(super) struct Stage {
    pub(super) directory: OwnedFd,
    pub(super) name: OsString,
    /// A locked note of the name, for [`clear_leftovers`]. The lock ends with the process.
    note: Option<(PathBuf, File)>,
}

fn notes(dirs: &Dirs) -> PathBuf {
    dirs.state.join("staging")
}

impl Stage {
    /// In the deepest directory that exists, so that nothing is made until the content is complete.
    pub(super) fn beside(target: &OpenPath, dirs: &Dirs) -> io::Result<Self> {
        let name = OsString::from(format!("{PREFIX}{}", random_token()?));
        let staged = target.resolved.ancestors().nth(target.missing.len() + 1).unwrap_or(&target.resolved).join(&name);
        let write_note = || {
            let path = notes(dirs).join(&name);
            make_private_directory(&notes(dirs))?;
            let mut file = File::create_new(&path)?;
            file.lock()?;
            file.write_all(staged.as_os_str().as_bytes()).map(|()| (path, file))
        };
        // A read-only home must not stop a write elsewhere.
        Ok(Self { directory: target.directory.try_clone()?, note: write_note().ok(), name })
    }

    /// Leaves what bears the name where it is.
    pub(super) fn keep(mut self) {
        self.name.clear();
    }

    /// Removes what bears the name, and says if that failed.
    pub(super) fn clear(self) -> io::Result<()> {
        discard(self.directory.as_fd(), &self.name)
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        let _ = discard(self.directory.as_fd(), &self.name);
        if let Some((path, _)) = &self.note {
            let _ = fs::remove_file(path);
        }
    }
}

pub(crate) fn clear_leftovers(dirs: &Dirs) {
    for note in fs::read_dir(notes(dirs)).into_iter().flatten().flatten() {
        let Ok(file) = File::open(note.path()) else { continue };
        let Some(staged) =
            file.try_lock().ok().and_then(|()| fs::read(note.path()).ok()).filter(|path| !path.is_empty())
        else {
            continue;
        };
        if let Ok(target) = OpenPath::resolve(Path::new(OsStr::from_bytes(&staged)), Follow::ParentsOnly)
            && target.stat.is_some()
            && target.name == note.file_name()
            && target.name.as_bytes().starts_with(PREFIX.as_bytes())
        {
            let _ = discard(target.directory.as_fd(), &target.name);
        }
        let _ = fs::remove_file(note.path());
    }
}

//! Visiting everything below a directory, without following links.

use std::path::{Path, PathBuf};
use std::{fs, io};

use hookgate_protocol::{Cancel, Kind};

/// Where a walk goes after an entry.
pub(crate) enum Next {
    Descend,
    Skip,
    Stop,
}

pub(crate) fn kind_of_type(file_type: fs::FileType) -> Kind {
    match () {
        () if file_type.is_dir() => Kind::Directory,
        () if file_type.is_file() => Kind::File,
        () if file_type.is_symlink() => Kind::Symlink,
        () => Kind::Special,
    }
}

/// The names in an open directory, without `.` and `..`.
pub(crate) fn names_in(directory: impl std::os::fd::AsFd) -> io::Result<Vec<Vec<u8>>> {
    let mut names = Vec::new();
    for entry in rustix::fs::Dir::read_from(directory)? {
        names.push(entry?.file_name().to_bytes().to_vec());
    }
    names.retain(|name| name != b"." && name != b"..");
    Ok(names)
}

/// Calls `visit` with each path relative to `root`, parents first. A directory that vanishes meanwhile is passed over.
pub(crate) fn walk(root: &Path, cancel: &Cancel, visit: &mut dyn FnMut(&Path, Kind) -> Next) -> io::Result<()> {
    let mut pending = vec![PathBuf::new()];
    while let Some(directory) = pending.pop() {
        cancel.check()?;
        let entries = match fs::read_dir(root.join(&directory)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            entries => entries?,
        };
        for entry in entries {
            let entry = entry?;
            let (path, kind) = (directory.join(entry.file_name()), kind_of_type(entry.file_type()?));
            match visit(&path, kind) {
                Next::Descend if kind == Kind::Directory => pending.push(path),
                Next::Stop => return Ok(()),
                _ => {}
            }
        }
    }
    Ok(())
}

pub(crate) fn paths_below(root: &Path, cancel: &Cancel) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    walk(root, cancel, &mut |path, _| {
        paths.push(path.into());
        Next::Descend
    })?;
    Ok(paths)
}

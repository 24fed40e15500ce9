//! One planned change to the disk.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use hookgate_config::update_file;

/// Everything is planned before anything is changed, so one unreadable file leaves all of them alone.
pub(crate) enum Change {
    /// New text for an agent's settings, which a person can see as a diff.
    Settings { path: PathBuf, before: String, after: String },
    /// One of hookgate's own files.
    Put { path: PathBuf, content: Vec<u8> },
    /// A symbolic link.
    Link { path: PathBuf, target: PathBuf },
    /// Removes a file, a link or a whole directory.
    Remove(PathBuf),
}

impl Change {
    /// What gives one of hookgate's own files this content, or with `None` removes it. Nothing, if that is so already.
    pub(crate) fn to_own_file(path: PathBuf, content: Option<String>) -> Option<Self> {
        match content.map(String::into_bytes) {
            Some(content) => (fs::read(&path).ok().as_ref() != Some(&content)).then_some(Self::Put { path, content }),
            None => path.exists().then_some(Self::Remove(path)),
        }
    }

    pub(crate) fn path(&self) -> &Path {
        match self {
            Self::Settings { path, .. } | Self::Put { path, .. } | Self::Link { path, .. } | Self::Remove(path) => path,
        }
    }

    pub(crate) fn verb(&self) -> &'static str {
        match self {
            Self::Settings { .. } | Self::Put { .. } => "write",
            Self::Link { .. } => "link",
            Self::Remove(_) => "remove",
        }
    }

    pub(crate) fn diff(&self) -> Option<String> {
        let Self::Settings { before, after, .. } = self else { return None };
        Some(similar::TextDiff::from_lines(before, after).unified_diff().context_radius(1).to_string())
    }

    pub(crate) fn apply(&self) -> io::Result<()> {
        match self {
            Self::Settings { path, before, after } => replace_settings(path, before, after),
            Self::Put { path, content } => update_file(path, || Ok(content.clone())),
            Self::Link { path, target } => replace_link(path, target),
            Self::Remove(path) if fs::symlink_metadata(path)?.is_dir() => fs::remove_dir_all(path),
            Self::Remove(path) => fs::remove_file(path),
        }
    }
}

/// The agent takes no lock of hookgate's, and may have saved its settings since they were read.
fn replace_settings(path: &Path, before: &str, after: &str) -> io::Result<()> {
    update_file(path, || {
        let current = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        if current != before.as_bytes() {
            return Err(io::Error::other("another program changed it meanwhile; run this again"));
        }
        Ok(after.into())
    })
}

fn replace_link(path: &Path, target: &Path) -> io::Result<()> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent)?;
    }
    if let Err(error) = fs::remove_file(path)
        && error.kind() != ErrorKind::NotFound
    {
        return Err(error);
    }
    std::os::unix::fs::symlink(target, path)
}

//! Storing a settings file.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

/// Replaces a small file atomically, through a symlink if it is one. A new file is private.
pub fn replace_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    if let Some(parent) = path.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(parent)?;
    }
    let permissions = fs::metadata(&path).map_or(fs::Permissions::from_mode(0o600), |old| old.permissions());
    let staged = path.with_added_extension(format!("{}-{:?}.new", std::process::id(), std::thread::current().id()));
    let written = File::create(&staged).and_then(|mut file| {
        file.set_permissions(permissions)?;
        file.write_all(content)?;
        file.sync_all()?;
        fs::rename(&staged, &path)
    });
    if written.is_err() {
        let _ = fs::remove_file(&staged);
    }
    written
}

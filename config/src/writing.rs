//! Storing a settings file.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use tempfile::NamedTempFile;

/// Replaces a small file atomically, through a symlink if it is one. A new file is private.
pub fn replace_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let directory = path.parent().unwrap_or(&path);
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    let permissions = fs::metadata(&path).map_or(Permissions::from_mode(0o600), |old| old.permissions());
    let mut staged = NamedTempFile::new_in(directory)?;
    staged.as_file().set_permissions(permissions)?;
    staged.write_all(content)?;
    staged.as_file().sync_all()?;
    staged.persist(&path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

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
    fn a_failed_replacement_leaves_nothing_behind() {
        let directory = tempfile::tempdir().unwrap();
        let occupied = directory.path().join("occupied");
        fs::create_dir(&occupied).unwrap();
        assert!(replace_file(&occupied, b"text").is_err());
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
    }
}

//! Which objects are copies of files that hold secrets. A value must stay masked after its file has gone or changed.
//!
//! Each such copy has a symbolic link, whose name starts with the object's and whose target is the file's own path.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use hookgate_config::disk::{make_private_directory, newest_first};
use hookgate_protocol::digest::sha256;

use super::{ContentId, Object, Store, Writer};
use crate::facts::Stamp;

/// A file of secrets as it once was.
pub(crate) struct SecretCopy {
    pub(crate) original: PathBuf,
    pub(crate) copy: PathBuf,
}

impl Store {
    /// The directory of the links.
    pub(crate) fn secrets(&self) -> PathBuf {
        self.root.join("secrets")
    }

    fn copy_named_by(&self, link: &Path) -> Option<PathBuf> {
        let (object, _) = link.file_name()?.to_str()?.split_once('-')?;
        Some(self.object(&Object::from(object.to_owned())))
    }

    /// Those of the wanted files that have changed or gone since, newest first. A copy may have been dropped meanwhile.
    pub(crate) fn outdated_secret_copies(&self, is_wanted: impl Fn(&Path) -> bool) -> impl Iterator<Item = SecretCopy> {
        newest_first(&self.secrets()).into_iter().filter_map(move |(_, link)| {
            let original = link.read_link().ok().filter(|original| is_wanted(original))?;
            let linked = Stamp::from_stat(&rustix::fs::lstat(&link).ok()?);
            let is_current = Stamp::of(&original).is_some_and(|file| file.changed < linked.changed);
            Some(SecretCopy { copy: self.copy_named_by(&link).filter(|_| !is_current)?, original })
        })
    }
}

impl Writer<'_> {
    pub(crate) fn note_secret_copy(&self, id: ContentId, original: &Path) -> io::Result<()> {
        let directory = self.store.secrets();
        let name = format!("{}-{}", Object::Content(id), sha256(original.as_os_str().as_encoded_bytes()));
        make_private_directory(&directory)?;
        match symlink(original, directory.join(name)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            result => result,
        }
    }

    /// A link that cannot be removed does no harm, and is tried again at the next tidying.
    pub(super) fn forget_dropped_secret_copies(&self) {
        for (_, link) in newest_first(&self.store.secrets()) {
            if !self.store.copy_named_by(&link).is_some_and(|copy| copy.exists()) {
                let _ = fs::remove_file(link);
            }
        }
    }
}

//! What is at a path, in the form that the store records.

use std::cmp::Ordering;
use std::io::{self, Read};
use std::ops::Deref;
use std::path::{Path, PathBuf};

use hookgate_protocol::{Cancel, Kind, decode_path, encode_path, pump};
use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

/// A path of any bytes. Paths sort by directory and then by name, so a directory comes before all that it holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub(crate) struct SavedPath(pub(crate) PathBuf);

impl SavedPath {
    fn directory_and_name(&self) -> (&[u8], &[u8]) {
        let bytes = self.0.as_os_str().as_encoded_bytes();
        bytes.split_at_checked(memchr::memrchr(b'/', bytes).unwrap_or(0)).unwrap_or_default()
    }
}

impl Ord for SavedPath {
    fn cmp(&self, other: &Self) -> Ordering {
        self.directory_and_name().cmp(&other.directory_and_name())
    }
}

impl PartialOrd for SavedPath {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Deref for SavedPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl From<&Path> for SavedPath {
    fn from(path: &Path) -> Self {
        Self(path.into())
    }
}

impl From<String> for SavedPath {
    fn from(encoded: String) -> Self {
        Self(decode_path(&encoded))
    }
}

impl From<SavedPath> for String {
    fn from(path: SavedPath) -> Self {
        encode_path(&path)
    }
}

/// Names content as Git names a blob, so that one id serves for the store and for a repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ContentId(#[serde(with = "hex")] pub(crate) [u8; 20]);

impl ContentId {
    /// Of the first `size` bytes. Fails if there are fewer.
    pub(crate) fn of(content: impl Read, size: u64, cancel: &Cancel) -> io::Result<Self> {
        let mut hasher = Sha1::new_with_prefix(format!("blob {size}\0"));
        let read = pump(&mut content.take(size), cancel, &mut |bytes| {
            hasher.update(bytes);
            Ok(())
        })?;
        if read == size {
            Ok(Self(hasher.finalize().into()))
        } else {
            Err(io::Error::other("it shrank as it was read"))
        }
    }
}

/// Who can give a file's content back.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Holder {
    Nobody,
    Store,
    /// The repository around the file.
    Git,
}

/// What is at one path.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub(crate) struct State {
    pub(crate) kind: Kind,
    pub(crate) mode: u32,
    /// The user and the group.
    pub(crate) owner: (u32, u32),
    pub(crate) modified: (i64, i64),
    /// Of a regular file.
    pub(crate) size: u64,
    pub(crate) id: Option<ContentId>,
    pub(crate) holder: Holder,
    /// Of a link.
    pub(crate) target: Option<Box<SavedPath>>,
}

impl State {
    pub(crate) const ABSENT: Self = Self {
        kind: Kind::Missing,
        mode: 0,
        owner: (0, 0),
        modified: (0, 0),
        size: 0,
        id: None,
        holder: Holder::Nobody,
        target: None,
    };

    pub(crate) fn exists(&self) -> bool {
        self.kind != Kind::Missing
    }

    /// Whether it is a file whose content would be gone with it.
    pub(crate) fn is_unheld(&self) -> bool {
        self.kind == Kind::File && self.holder == Holder::Nobody
    }

    /// Whether kind, mode and content agree. Where an id is lacking, the time stands in for the content.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        let content = match (self.kind, self.id.zip(other.id)) {
            (Kind::File, Some((one, another))) => one == another,
            (Kind::File, None) => self.modified == other.modified,
            // Paths that differ by a trailing slash are equal as paths, but not as links.
            _ => self.target.as_ref().map(|it| it.as_os_str()) == other.target.as_ref().map(|it| it.as_os_str()),
        };
        (self.kind, self.mode, self.size) == (other.kind, other.mode, other.size) && content
    }
}

/// A path as it was found, with the means to tell quickly that it is still so.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) path: SavedPath,
    pub(crate) state: State,
    pub(crate) inode: u64,
    /// The time of its last change. `None` if that was so recent that another would not show.
    pub(crate) changed: Option<(i64, i64)>,
}

impl Entry {
    /// True only if nothing can have happened to it between the two findings.
    pub(crate) fn is_untouched(&self, later: &Self) -> bool {
        let mark = |entry: &Self| (entry.inode, entry.changed, entry.state.size, entry.state.modified);
        self.changed.is_some() && mark(self) == mark(later)
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn content_has_the_id_that_git_gives_it() {
        let id = ContentId::of(&b"some text\n"[..], 10, &Cancel::default()).unwrap();
        assert_eq!(id.0, git2::Oid::hash_object(git2::ObjectType::Blob, b"some text\n").unwrap().as_bytes());
        assert!(ContentId::of(&b"short"[..], 10, &Cancel::default()).is_err());
    }

    #[test]
    fn an_odd_path_survives_being_saved() {
        let path = SavedPath(OsStr::from_bytes(b"/~/a\n\xff %41/").into());
        let read: SavedPath = serde_json::from_str(&serde_json::to_string(&path).unwrap()).unwrap();
        assert_eq!(read.as_os_str(), path.as_os_str());
    }

    #[test]
    fn a_directory_sorts_before_what_it_holds() {
        let mut paths = ["/a/b/c", "/a-", "/a/b", "/a", "/a/z"].map(|path| SavedPath(path.into()));
        paths.sort();
        assert_eq!(paths.map(String::from), ["/a", "/a-", "/a/b", "/a/z", "/a/b/c"]);
    }
}

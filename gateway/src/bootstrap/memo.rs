//! What has been worked out about a helper executable, kept between keepers: its digest, and its packed forms.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use hookgate_config::{Dirs, update_file};
use hookgate_helper::Stamp;
use hookgate_protocol::digest::{sha256, sha256_of_file};

/// Holds all that belongs to the executable at `path`. It may be deleted at any time.
pub(super) fn directory(path: &Path) -> PathBuf {
    Dirs::from_env().cache.join("outgoing-v1").join(sha256(path.as_os_str().as_encoded_bytes()))
}

/// Hashing takes as long as a login on a processor without SHA instructions.
pub(super) fn digest(path: &Path, stamp: Stamp) -> io::Result<String> {
    let (directory, heading) = (directory(path), format!("{stamp:?}\n"));
    let record = fs::read_to_string(directory.join("digest")).unwrap_or_default();
    let is_digest = |text: &&str| text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    if let Some(digest) = record.strip_prefix(&heading).filter(is_digest) {
        return Ok(digest.into());
    }
    let (is_settled, digest) = (!stamp.is_fresh(), sha256_of_file(path)?);
    // Whatever fails here only costs the next keeper some time.
    if !record.is_empty() {
        let _ = fs::remove_dir_all(&directory);
    }
    if is_settled {
        let _ = update_file(&directory.join("digest"), || Ok(format!("{heading}{digest}").into()));
    }
    Ok(digest)
}

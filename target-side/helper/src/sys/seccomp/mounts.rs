//! Finding this process's names for a file that a sandbox has mounted somewhere else.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, StatxFlags, statx};

/// One line of mountinfo, which proc_pid_mountinfo(5) describes.
struct Mount {
    id: u64,
    device: Vec<u8>,
    /// The directory of its filesystem that is mounted.
    source: PathBuf,
    place: PathBuf,
}

/// Each backslash starts three octal digits.
fn unescaped(field: &[u8]) -> Option<PathBuf> {
    let mut pieces = field.split(|byte| *byte == b'\\');
    let mut path = pieces.next()?.to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(3)?;
        path.push(u8::from_str_radix(str::from_utf8(digits).ok()?, 8).ok()?);
        path.extend(rest);
    }
    Some(OsString::from_vec(path).into())
}

fn mounts_in(table: &Path) -> Option<Vec<Mount>> {
    let parse = |line: &[u8]| {
        let [id, _, device, source, place] = *Vec::from_iter(line.split(|byte| *byte == b' ')).first_chunk()?;
        let id = str::from_utf8(id).ok()?.parse().ok()?;
        Some(Mount { id, device: device.into(), source: unescaped(source)?, place: unescaped(place)? })
    };
    Some(std::fs::read(table).ok()?.split(|byte| *byte == b'\n').filter_map(parse).collect())
}

/// `shown` is its name among the mounts of `their_table`.
pub(super) fn names_here(object: &OwnedFd, shown: &Path, their_table: &Path) -> Option<Vec<PathBuf>> {
    let id = statx(object, "", AtFlags::EMPTY_PATH, StatxFlags::MNT_ID).ok()?.stx_mnt_id;
    let theirs = mounts_in(their_table)?.into_iter().find(|mount| mount.id == id)?;
    let in_filesystem = theirs.source.join(shown.strip_prefix(&theirs.place).ok()?);
    let name_in =
        |ours: Mount| Some(ours.place.join(in_filesystem.strip_prefix(&ours.source).ok()?).components().collect());
    let ours = mounts_in("/proc/self/mountinfo".as_ref())?;
    Some(ours.into_iter().filter(|mount| mount.device == theirs.device).filter_map(name_in).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_with_a_space_or_a_backslash_is_read() {
        assert_eq!(super::unescaped(br"/a\040b\1340"), Some(r"/a b\0".into()));
        assert_eq!(super::unescaped(br"/a\0"), None);
    }
}

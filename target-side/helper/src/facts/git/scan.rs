//! Reading a large index of version 2 to 4 in one pass, keeping little more than its names.
//!
//! git2 needs about 1.5 ms and 300 KiB for each 1,000 entries, which a hook process would pay on every call.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;

use sha1::{Digest, Sha1};

use super::index::FileState;

const BUFFER: usize = 64 << 10;
const TRAILER: usize = 20;
/// An entry's fields up to its flags.
const FIXED: usize = 62;
const LONGEST_NAME: usize = 64 << 10;

/// With `index.skipHash` the trailer is all zeros and proves nothing.
fn checksum_holds(file: &File, body_size: u64) -> Option<()> {
    let (mut trailer, mut hasher, mut buffer) = ([0; TRAILER], Sha1::new(), vec![0; BUFFER]);
    file.read_exact_at(&mut trailer, body_size).ok()?;
    if trailer == [0; TRAILER] {
        return Some(());
    }
    for offset in (0..body_size).step_by(BUFFER) {
        let part = buffer.get_mut(..(body_size - offset).min(BUFFER as u64) as usize)?;
        file.read_exact_at(part, offset).ok()?;
        hasher.update(part);
    }
    (hasher.finalize().as_slice() == trailer).then_some(())
}

fn take<const N: usize>(reader: &mut impl Read) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    reader.read_exact(&mut bytes).ok().map(|()| bytes)
}

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// Gives `visit` each entry's name, mode and offset. Anything unusual or damaged gives `None`, and git2 decides.
pub(super) fn scan(file: &File, size: u64, visit: impl FnMut(&[u8], u32, u32)) -> Option<()> {
    let body_size = size.checked_sub(TRAILER as u64)?;
    // Hashing takes about as long as the rest, so the two go side by side.
    std::thread::scope(|scope| {
        let checking = std::thread::Builder::new().spawn_scoped(scope, || checksum_holds(file, body_size)).ok()?;
        entries(&mut BufReader::with_capacity(BUFFER, file.take(body_size)), visit)?;
        checking.join().ok()?
    })
}

fn entries(reader: &mut impl BufRead, mut visit: impl FnMut(&[u8], u32, u32)) -> Option<()> {
    let header = take::<12>(reader).filter(|header| header.starts_with(b"DIRC"))?;
    let version = word(&header, 4).filter(|version| (2..=4).contains(version))?;
    let (mut offset, mut name) = (header.len(), Vec::new());
    for _ in 0..word(&header, 8)? {
        let fixed = take::<FIXED>(reader)?;
        let has_more_flags = fixed[60] & 0x40 != 0;
        let mut length = FIXED + if has_more_flags { take::<2>(reader)?.len() } else { 0 };
        let mut dropped = name.len();
        if version == 4 {
            // The name drops this many bytes from the previous one, written as Git's offset varint.
            let [mut byte] = take(reader)?;
            (dropped, length) = (usize::from(byte & 0x7f), length + 1);
            while byte & 0x80 != 0 {
                [byte] = take(reader)?;
                (dropped, length) = (dropped.checked_add(1)?.checked_mul(128)? | usize::from(byte & 0x7f), length + 1);
            }
        }
        name.truncate(name.len().checked_sub(dropped)?);
        length += reader.read_until(0, &mut name).ok()?;
        (name.pop() == Some(0) && name.len() < LONGEST_NAME).then_some(())?;
        let padding = if version == 4 { 0 } else { length.next_multiple_of(8) - length };
        reader.read_exact([0; 8].get_mut(..padding)?).ok()?;
        visit(&name, word(&fixed, 24)?, offset.try_into().ok()?);
        offset += length + padding;
    }
    while !reader.fill_buf().ok()?.is_empty() {
        // An extension in lower case changes what the entries mean.
        let extension = take::<8>(reader).filter(|extension| extension[0].is_ascii_uppercase())?;
        let size = word(&extension, 4)?.into();
        (io::copy(&mut reader.by_ref().take(size), &mut io::sink()).ok()? == size).then_some(())?;
    }
    Some(())
}

pub(super) fn state_at(file: &File, offset: u32) -> Option<FileState> {
    let mut fixed = [0; FIXED];
    file.read_exact_at(&mut fixed, offset.into()).ok()?;
    let (changed, modified) = ((word(&fixed, 0)?, word(&fixed, 4)?), (word(&fixed, 8)?, word(&fixed, 12)?));
    Some(FileState { id: *fixed.get(40..)?.first_chunk()?, size: word(&fixed, 36)?, modified, changed })
}

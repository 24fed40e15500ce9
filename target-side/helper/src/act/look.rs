//! Reading a file and listing a directory.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use hookgate_protocol::{CONTENT_LIMIT, Channel, Code, Entry, Failure, Io, Kind, Outcome, Page, ReadRange, pump};
use rustix::fs::{AtFlags, OFlags};

use super::Delivery;
use crate::facts::walk::names_in;
use crate::facts::{OpenPath, Stamp, kind_of};
use crate::mask::{MaskedReader, MaskedStream};

const DEFAULT_ENTRIES: usize = 10_000;

/// Ends after a number of lines.
struct Lines<R> {
    reader: R,
    left: u64,
}

impl<R: BufRead> Read for Lines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.left == 0 {
            return Ok(0);
        }
        let available = self.reader.fill_buf()?;
        let mut available = available.get(..buffer.len()).unwrap_or(available);
        for newline in memchr::memchr_iter(b'\n', available) {
            self.left -= 1;
            if self.left == 0 {
                available = available.get(..=newline).unwrap_or(available);
                break;
            }
        }
        let length = available.read(buffer)?;
        self.reader.consume(length);
        Ok(length)
    }
}

fn open_at(target: &OpenPath, byte: Option<u64>, masked: Option<MaskedStream>) -> io::Result<Box<dyn Read>> {
    let mut file = target.open(OFlags::RDONLY)?;
    let mut earlier = Vec::new();
    if let Some(byte) = byte {
        let looks_back = if masked.is_some() { byte.min(MaskedStream::LOOKS_BACK as u64) } else { 0 };
        file.seek(SeekFrom::Start(byte - looks_back))?;
        file.by_ref().take(looks_back).read_to_end(&mut earlier)?;
    }
    Ok(match masked {
        Some(stream) => Box::new(MaskedReader::new(file, stream.after(earlier))),
        None => Box::new(file),
    })
}

/// The byte offset applies first, then the line offset; the output ends at whichever count runs out first.
pub(super) fn read(target: &OpenPath, range: &ReadRange, delivery: &Delivery, io: &mut Io) -> io::Result<Outcome> {
    let stream = delivery.stream;
    if target.kind() != Kind::File {
        return Err(io::Error::other(format!(
            "it is a {}; read takes a regular file, and list a directory",
            target.kind().name()
        )));
    }
    let size = target.stamp().map_or(0, |stamp| stamp.size);
    let too_large = || {
        Failure::new(Code::Limit, "the content is over the 32 MiB limit for one message; read a range, or stream it")
    };
    if !stream
        && range.lines.or(range.line).is_none()
        && size.saturating_sub(range.byte.unwrap_or(0)).min(range.bytes.unwrap_or(size)) > CONTENT_LIMIT
    {
        return Err(too_large().into());
    }
    let mut reader = BufReader::new(open_at(target, range.byte, delivery.masked_stream())?);
    pump(&mut Lines { reader: &mut reader, left: range.line.unwrap_or(1).saturating_sub(1) }, &io.cancel, &mut |_| {
        Ok(())
    })?;
    let lines: Box<dyn Read> = match range.lines {
        Some(left) => Box::new(Lines { reader: &mut reader, left }),
        None => Box::new(&mut reader),
    };
    let mut content = Vec::new();
    let (mut limited, mut budget_left) = (lines, range.bytes.unwrap_or(u64::MAX));
    let mut cut = false;
    // One byte more than asked for shows whether anything follows.
    pump(&mut limited.by_ref().take(budget_left.saturating_add(1)), &io.cancel, &mut |bytes| {
        let wanted = bytes.get(..usize::try_from(budget_left).unwrap_or(usize::MAX)).unwrap_or(bytes);
        (cut, budget_left) = (wanted.len() < bytes.len(), budget_left - wanted.len() as u64);
        if stream {
            return if wanted.is_empty() { Ok(()) } else { (io.output)(Channel::Stdout, wanted) };
        }
        content.extend_from_slice(wanted);
        if content.len() as u64 > CONTENT_LIMIT { Err(too_large().into()) } else { Ok(()) }
    })?;
    drop(limited);
    let truncated = cut || range.lines.is_some() && !reader.fill_buf()?.is_empty();
    Ok(Outcome {
        content: (!stream).then(|| content.into()),
        size: Some(size),
        truncated: Some(truncated),
        ..Outcome::applied()
    })
}

pub(super) fn list(target: &OpenPath, page: Page) -> io::Result<Outcome> {
    if target.kind() != Kind::Directory {
        return Err(io::Error::other(format!("it is a {}; list takes a directory", target.kind().name())));
    }
    let directory = target.open(OFlags::RDONLY | OFlags::DIRECTORY)?;
    let mut names = names_in(&directory)?;
    names.sort();
    let limit = page.limit.unwrap_or(DEFAULT_ENTRIES);
    let truncated = names.len() > page.offset.saturating_add(limit);
    let entries = names.into_iter().skip(page.offset).take(limit).filter_map(|name| {
        let stat = rustix::fs::statat(&directory, name.as_slice(), AtFlags::SYMLINK_NOFOLLOW).ok()?;
        let kind = kind_of(&stat);
        Some(Entry { path: name.into(), kind, size: (kind == Kind::File).then(|| Stamp::from_stat(&stat).size) })
    });
    Ok(Outcome { entries: Some(entries.collect()), truncated: Some(truncated), ..Outcome::applied() })
}

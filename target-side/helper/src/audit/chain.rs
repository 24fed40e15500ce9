//! Each record ends in its number and a digest of itself and all before it, so that none can be changed unseen.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use hookgate_protocol::digest::sha256;
use hookgate_protocol::{CHUNK, Cancel, LogCheck, LogHead};
use memchr::memmem::rfind;
use serde::de::IgnoredAny;

use super::reader::{open_all, record_in};
use super::{KEPT_FILES, ROTATE_AT, open_log, rotated};

const SEQ: &str = r#","seq":"#;
const CHAIN: &str = r#","chain":""#;
/// How far back the newest chained record is looked for: first where it should be, then behind an older release's.
const SEARCHED: [u64; 2] = [256, 8 << 20];

fn digest(previous: &str, covered: &[u8]) -> String {
    format!("{:.32}", sha256([previous.as_bytes(), covered].concat()))
}

/// Adds the two fields to a record's JSON.
pub(super) fn seal(record: &mut Vec<u8>, previous: &LogHead) -> LogHead {
    let seq = previous.seq.saturating_add(1);
    record.pop();
    record.extend(format!("{SEQ}{seq}").bytes());
    let chain = digest(&previous.chain, record);
    record.extend(format!("{CHAIN}{chain}\"}}").bytes());
    LogHead { seq, chain }
}

/// What the end of a record says, and the part that its digest covers.
fn link_in(record: &[u8]) -> Option<(LogHead, &[u8])> {
    let (covered, end) = record.split_at_checked(rfind(record, CHAIN.as_bytes())?)?;
    let chain = str::from_utf8(end).ok()?.strip_prefix(CHAIN)?.strip_suffix("\"}").filter(|chain| chain.len() == 32)?;
    let seq = str::from_utf8(covered.get(rfind(covered, SEQ.as_bytes())? + SEQ.len()..)?).ok()?.parse().ok()?;
    Some((LogHead { seq, chain: chain.into() }, covered))
}

/// `None` for a log that has no chain yet, or that the account may only append to.
pub(super) fn head_of(path: &Path) -> Option<LogHead> {
    let search = |(age, length): (usize, u64)| {
        let (mut file, mut end) = (open_log(File::options().read(true), &rotated(path, age)).ok()?, Vec::new());
        let size = file.metadata().ok()?.len();
        file.seek(SeekFrom::Start(size.saturating_sub(length))).ok()?;
        file.take(length.min(size)).read_to_end(&mut end).ok()?;
        // What follows the last end of a line was cut off.
        end.rsplit(|byte| *byte == b'\n').skip(1).find_map(|line| link_in(line).map(|(head, _)| head))
    };
    [0, 1].into_iter().flat_map(|age| SEARCHED.map(|length| (age, length))).find_map(search)
}

/// The walk along a chain.
struct Walk<'a> {
    check: LogCheck,
    known: Option<&'a LogHead>,
    /// Rotation has dropped the oldest records.
    may_start_late: bool,
}

impl Walk<'_> {
    fn take(&mut self, record: &[u8]) -> Result<(), String> {
        let Some((link, covered)) = link_in(record) else {
            self.check.older += u64::from(self.check.head.is_none());
            let outside = |head: &LogHead| format!("a line after record {} is not part of the chain", head.seq);
            return self.check.head.as_ref().map(outside).map_or(Ok(()), Err);
        };
        let start = LogHead::default();
        if let Some(previous) =
            self.check.head.as_ref().or((!self.may_start_late || self.check.older > 0).then_some(&start))
        {
            let wanted = previous.seq.saturating_add(1);
            if link.seq != wanted {
                return Err(format!(
                    "record {} stands where {wanted} should: some were removed or reordered",
                    link.seq
                ));
            } else if link.chain != digest(&previous.chain, covered) {
                return Err(format!("record {wanted} was changed"));
            }
        }
        if self.known.is_some_and(|known| known.seq == link.seq && *known != link) {
            return Err(format!("record {} is not the one that was seen before: the log was rewritten", link.seq));
        }
        (self.check.records, self.check.head) = (self.check.records + 1, Some(link));
        Ok(())
    }
}

pub(crate) fn verify(path: &Path, known: Option<&LogHead>, cancel: &Cancel) -> io::Result<LogCheck> {
    let (files, mut line) = (open_all(path)?, Vec::new());
    let full_files = files.iter().filter(|file| file.metadata().is_ok_and(|found| found.len() >= ROTATE_AT)).count();
    let mut walk = Walk { check: LogCheck::default(), known, may_start_late: full_files >= KEPT_FILES - 1 };
    for mut reader in files.into_iter().map(|file| BufReader::with_capacity(CHUNK, file)) {
        while reader.read_until(b'\n', &mut line)? > 0 {
            cancel.check()?;
            // A line that is not whole is still being written.
            let is_whole = |line: &&[u8]| serde_json::from_slice::<IgnoredAny>(line).is_ok();
            let whole = line.strip_suffix(b"\n").or_else(|| Some(line.as_slice()).filter(is_whole));
            if let Some(Err(fault)) = whole.map(|line| walk.take(record_in(line))) {
                return Ok(LogCheck { fault: Some(fault), ..walk.check });
            }
            line.clear();
        }
    }
    let last = walk.check.head.as_ref().map_or(0, |head| head.seq);
    let cut = known.filter(|known| known.seq > last);
    let fault = cut.map(|known| format!("it ends at record {last}, but had {} before: some were removed", known.seq));
    Ok(LogCheck { fault, ..walk.check })
}

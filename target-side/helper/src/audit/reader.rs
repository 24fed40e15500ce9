//! Reading the audit log back, oldest first, a line at a time.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use hookgate_config::Decision;
use hookgate_protocol::{CHUNK, Channel, Io, LogFilter};
use hookgate_shell::wildcard_match;
use serde::Deserialize;

use super::amendments::Amendments;
use super::{KEPT_FILES, open_log, rotated};

/// How every record starts. Inside a string its quotes would be escaped, so it marks nothing else.
const RECORD_START: &[u8] = br#"{"version":"#;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Keys<'a> {
    time: &'a str,
    decision: Option<Decision>,
    #[serde(borrow)]
    rule: Cow<'a, str>,
    would_decide: Option<Decision>,
    would_rule: Option<String>,
}

fn passes(record: &Keys, filter: &LogFilter) -> bool {
    filter.since.as_deref().is_none_or(|since| record.time >= since)
        && filter.until.as_deref().is_none_or(|until| record.time <= until)
        && (filter.decision.is_none() || filter.decision == record.decision || filter.decision == record.would_decide)
        && filter.rule.as_deref().is_none_or(|glob| {
            [Some(&*record.rule), record.would_rule.as_deref()]
                .into_iter()
                .flatten()
                .any(|rule| wildcard_match(glob, rule))
        })
}

/// A record cut off by a full disk is followed on the same line by the next whole one.
fn record_in(line: &[u8]) -> &[u8] {
    let start = memchr::memmem::rfind(line, RECORD_START).unwrap_or(0);
    line.get(start..).unwrap_or_default()
}

/// Returns how many lines were damaged.
pub(crate) fn stream(path: &Path, filter: &LogFilter, io: &mut Io) -> io::Result<usize> {
    // All are opened first, so that a rotation meanwhile loses nothing.
    let opened = (0..KEPT_FILES).rev().map(|age| open_log(File::options().read(true), &rotated(path, age)));
    let files: Vec<File> = opened
        .filter(|file| !file.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound))
        .collect::<io::Result<_>>()?;
    let mut amendments = Amendments::find(&files, record_in, &io.cancel)?;
    let (mut batch, mut line, mut damaged) = (Vec::new(), Vec::new(), 0);
    for mut reader in files.into_iter().map(|file| BufReader::with_capacity(CHUNK, file)) {
        while reader.read_until(b'\n', &mut line)? > 0 {
            io.cancel.check()?;
            let record = record_in(&line);
            let mut is_damaged = record.len() < line.len();
            if let Some(record) = amendments.apply(record.trim_ascii_end()) {
                let keys = serde_json::from_slice::<Keys>(&record);
                is_damaged |= keys.is_err();
                if keys.is_ok_and(|keys| passes(&keys, filter)) {
                    batch.extend_from_slice(&record);
                    batch.push(b'\n');
                }
            }
            damaged += usize::from(is_damaged);
            if batch.len() >= CHUNK / 2 {
                (io.output)(Channel::Stdout, &batch)?;
                batch.clear();
            }
            line.clear();
        }
    }
    if !batch.is_empty() {
        (io.output)(Channel::Stdout, &batch)?;
    }
    Ok(damaged)
}

//! Reading the audit log back, oldest first, a line at a time.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use hookgate_config::Decision;
use hookgate_protocol::{CHUNK, Cancel, Channel, Io, LogFilter, TICK};
use hookgate_shell::wildcard_match;
use serde::Deserialize;

use super::amendments::Amendments;
use super::{KEPT_FILES, open_log, rotated};
use crate::facts::Stamp;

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
    session: Option<String>,
    #[serde(default)]
    paths: Vec<PathBuf>,
}

fn passes(record: &Keys, filter: &LogFilter, path: Option<&Path>) -> bool {
    filter.since.as_deref().is_none_or(|since| record.time >= since)
        && filter.until.as_deref().is_none_or(|until| record.time <= until)
        && (filter.decision.is_none() || filter.decision == record.decision || filter.decision == record.would_decide)
        && filter.session.as_ref().is_none_or(|start| record.session.as_ref().is_some_and(|it| it.starts_with(start)))
        // What was done to a directory was done to all in it.
        && path.is_none_or(|wanted| record.paths.iter().any(|it| it.starts_with(wanted) || wanted.starts_with(it)))
        && filter.rule.as_deref().is_none_or(|glob| {
            [Some(&*record.rule), record.would_rule.as_deref()]
                .into_iter()
                .flatten()
                .any(|rule| wildcard_match(glob, rule))
        })
}

/// A record cut off by a full disk is followed on the same line by the next whole one.
pub(super) fn record_in(line: &[u8]) -> &[u8] {
    let start = memchr::memmem::rfind(line, RECORD_START).unwrap_or(0);
    line.get(start..).unwrap_or_default()
}

/// Oldest first. All are opened before any is read, so that a rotation meanwhile loses nothing.
pub(super) fn open_all(path: &Path) -> io::Result<Vec<File>> {
    let opened = (0..KEPT_FILES).rev().map(|age| open_log(File::options().read(true), &rotated(path, age)));
    opened.filter(|file| !file.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)).collect()
}

/// Calls `visit` with each line's record.
pub(super) fn each_record(path: &Path, cancel: &Cancel, mut visit: impl FnMut(&[u8])) -> io::Result<()> {
    for file in open_all(path)? {
        for line in BufReader::with_capacity(CHUNK, file).split(b'\n') {
            cancel.check()?;
            visit(record_in(&line?));
        }
    }
    Ok(())
}

/// The records that pass a filter, on their way out.
struct Selection<'a> {
    filter: &'a LogFilter,
    path: Option<&'a Path>,
    amendments: Amendments,
    /// The start of a line whose end is still being written.
    line: Vec<u8>,
    damaged: usize,
}

impl Selection<'_> {
    /// Sends what is in the file by now.
    fn send(&mut self, file: &File, io: &mut Io) -> io::Result<()> {
        let (mut reader, mut batch) = (BufReader::with_capacity(CHUNK, file), Vec::new());
        while reader.read_until(b'\n', &mut self.line)? > 0 && (self.line.ends_with(b"\n") || !self.filter.follow) {
            io.cancel.check()?;
            let record = record_in(&self.line);
            let mut is_damaged = record.len() < self.line.len();
            if let Some(record) = self.amendments.apply(record.trim_ascii_end()) {
                let keys = serde_json::from_slice::<Keys>(&record);
                is_damaged |= keys.is_err();
                if keys.is_ok_and(|keys| passes(&keys, self.filter, self.path)) {
                    batch.extend_from_slice(&record);
                    batch.push(b'\n');
                }
            }
            self.damaged += usize::from(is_damaged);
            if batch.len() >= CHUNK / 2 {
                (io.output)(Channel::Stdout, &batch)?;
                batch.clear();
            }
            self.line.clear();
        }
        if batch.is_empty() { Ok(()) } else { (io.output)(Channel::Stdout, &batch) }
    }

    /// Goes on from where `file` has been read to, across rotations, until the call is cancelled.
    fn follow(&mut self, log: &Path, mut file: Option<File>, io: &mut Io) -> io::Result<()> {
        loop {
            io.cancel.check()?;
            let open = file.as_ref().map(rustix::fs::fstat).transpose()?.as_ref().map(Stamp::from_stat);
            let is_replaced = Stamp::of(log).is_some_and(|now| open.is_none_or(|open| !open.same_object(&now)));
            file.iter().try_for_each(|file| self.send(file, io))?;
            if is_replaced {
                file = Some(open_log(File::options().read(true), log)?);
            }
            std::thread::sleep(4 * TICK);
        }
    }
}

/// `path` is the filter's own, resolved. Returns how many lines were damaged.
pub(crate) fn stream(log: &Path, filter: &LogFilter, path: Option<&Path>, io: &mut Io) -> io::Result<usize> {
    let mut files = open_all(log)?;
    let amendments = Amendments::find(&files, record_in, &io.cancel)?;
    let mut selection = Selection { filter, path, amendments, line: Vec::new(), damaged: 0 };
    files.iter().try_for_each(|file| selection.send(file, io))?;
    if filter.follow {
        selection.follow(log, files.pop(), io)?;
    }
    Ok(selection.damaged)
}

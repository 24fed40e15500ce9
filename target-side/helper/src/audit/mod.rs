//! The audit log: one JSON line for each verdict, approval and effect.

mod amendments;
mod chain;
mod history;
mod login;
mod mask;
mod questions;
mod reader;
mod syslog;

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use hookgate_config::disk::{lock_while, make_private_directory};
use hookgate_config::{Decision, Dirs};
use hookgate_protocol::{Effect, LogHead, lock};
use serde::{Deserialize, Serialize};

use crate::facts::Stamp;
use crate::times::spell_time;
pub(crate) use chain::verify;
pub(crate) use history::{Attempt, Tally};
pub(crate) use login::AUTH_INFO;
use login::Login;
pub(crate) use mask::mask;
pub(crate) use reader::stream;
use syslog::Syslog;

const ROTATE_AT: u64 = 64 << 20;
const KEPT_FILES: usize = 8;
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// What a record says about its event.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Subject {
    /// Shared by the records of one event.
    pub(crate) id: String,
    pub(crate) agent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) session: Option<String>,
    /// A digest of the agent's own id for the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) call: Option<String>,
    /// Somebody only wanted the verdict, and attempted nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) check: bool,
    pub(crate) op: String,
    pub(crate) decision: Option<Decision>,
    pub(crate) rule: String,
    pub(crate) source: String,
    pub(crate) paths: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) more_paths: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) command: Option<String>,
    /// The id under which its losses are kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) change: Option<String>,
    /// The job that it starts, or is aimed at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) job: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cwd: Option<String>,
    /// The SHA-256 of each script that it runs, by its path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) scripts: BTreeMap<String, String>,
    /// The operator who said yes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) approved_by: Option<String>,
}

/// Which kind of record it is, with the fields of that kind.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub(crate) enum Entry {
    Verdict {
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
        /// What a report-only host policy would have said.
        #[serde(skip_serializing_if = "Option::is_none")]
        would_decide: Option<Decision>,
        #[serde(skip_serializing_if = "Option::is_none")]
        would_rule: Option<String>,
        /// For a joined verdict: the kinds of the event's earlier records that no longer stand.
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        replaces: &'static [&'static str],
    },
    Approval,
    Effect {
        effect: Effect,
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<i32>,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<hookgate_protocol::Code>,
    },
}

#[derive(Serialize)]
struct Record<'a> {
    version: u32,
    time: String,
    #[serde(flatten)]
    entry: Entry,
    account: &'a str,
    client: Option<&'a str>,
    #[serde(flatten)]
    login: &'a Login,
    #[serde(flatten)]
    subject: &'a Subject,
}

/// This account's log, which any number of processes append to.
pub(crate) struct Audit {
    path: PathBuf,
    pub(crate) account: String,
    client: Option<String>,
    login: Login,
    open: Mutex<Option<OpenLog>>,
}

/// The file that this process last wrote to.
struct OpenLog {
    file: File,
    stamp: Stamp,
    /// Its size after that write, and the record.
    last: Option<(u64, LogHead)>,
}

fn lock_file(file: &File) -> io::Result<()> {
    match lock_while(file, |waited| waited < LONGEST_WAIT) {
        Err(fs::TryLockError::WouldBlock) => Err(io::Error::other("another process keeps it locked")),
        // Where files cannot be locked, a broken chain is better than a lost record.
        Ok(()) | Err(fs::TryLockError::Error(_)) => Ok(()),
    }
}

fn rotated(path: &Path, age: usize) -> PathBuf {
    if age == 0 { path.into() } else { path.with_extension(format!("{age}.jsonl")) }
}

/// A named pipe in the log's place would hold up every call.
fn open_log(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    if path.metadata().is_ok_and(|found| found.file_type().is_fifo()) {
        return Err(io::Error::other("it is a named pipe; remove it"));
    }
    options.open(path)
}

impl Audit {
    /// `over_ssh` says that sshd's variables describe this event's client.
    pub(crate) fn new(dirs: &Dirs, over_ssh: bool) -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let account = variable("USER")
            .or_else(|| variable("LOGNAME"))
            .unwrap_or_else(|| rustix::process::geteuid().as_raw().to_string());
        let client = variable("SSH_CONNECTION")
            .filter(|_| over_ssh)
            .and_then(|connection| connection.split(' ').next().map(String::from));
        let login = if over_ssh { Login::of_session() } else { Login::default() };
        Self { path: dirs.state.join("audit.jsonl"), account, client, login, open: Mutex::default() }
    }

    pub(crate) fn head(&self) -> Option<LogHead> {
        chain::head_of(&self.path)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// A record is one appending write, which neither concurrent writers nor a kill can split.
    pub(crate) fn record(&self, subject: &Subject, entry: Entry, syslog: bool) -> io::Result<()> {
        let time = spell_time(jiff::Timestamp::now());
        let mut line = serde_json::to_vec(&Record {
            version: 1,
            time,
            entry,
            account: &self.account,
            client: self.client.as_deref(),
            login: &self.login,
            subject,
        })?;
        let written = self.append(&mut line);
        let sent =
            if syslog { Syslog::connect().and_then(|it| it.send(line.trim_ascii_end(), &subject.id)) } else { Ok(()) };
        written.and(sent)
    }

    /// Chains the record to the last one, under the file's lock.
    fn append(&self, line: &mut Vec<u8>) -> io::Result<()> {
        let mut open = lock(&self.open);
        let (mut log, size) = loop {
            let reopen = || self.reopen().map(|(file, stamp)| OpenLog { file, stamp, last: None });
            let log = open.take().map_or_else(reopen, Ok)?;
            lock_file(&log.file)?;
            let cannot_rotate = log.stamp.size >= ROTATE_AT;
            match Stamp::of(&self.path) {
                Some(now) if now.same_object(&log.stamp) && (now.size < ROTATE_AT || cannot_rotate) => {
                    break (log, now.size);
                }
                _ => {}
            }
        };
        let own = log.last.take().filter(|(end, _)| *end == size).map(|(_, head)| head);
        let head = chain::seal(line, &own.or_else(|| self.head()).unwrap_or_default());
        line.push(b'\n');
        if log.file.write(line)? < line.len() {
            return Err(io::ErrorKind::StorageFull.into());
        }
        log.last = Some((size + line.len() as u64, head));
        // One that cannot be unlocked is closed.
        *open = log.file.unlock().is_ok().then_some(log);
        Ok(())
    }

    /// Whether a record could be written, without writing one.
    pub(crate) fn probe(&self, syslog: bool) -> io::Result<()> {
        self.reopen()?;
        if syslog { Syslog::connect().map(drop) } else { Ok(()) }
    }

    fn reopen(&self) -> io::Result<(File, Stamp)> {
        let open = || open_log(File::options().append(true).create(true).mode(0o600), &self.path);
        let directory = self.path.parent().unwrap_or(&self.path);
        let mut file = open().or_else(|_| make_private_directory(directory).and_then(|()| open()))?;
        let stamp_of = |file: &File| rustix::fs::fstat(file).map(|stat| Stamp::from_stat(&stat));
        let stamp = stamp_of(&file)?;
        if stamp.size >= ROTATE_AT {
            lock_file(&file)?;
            // Another writer may have rotated it while this one waited.
            if Stamp::of(&self.path).is_some_and(|now| now.same_object(&stamp)) {
                for age in (0..KEPT_FILES - 1).rev() {
                    let _ = fs::rename(rotated(&self.path, age), rotated(&self.path, age + 1));
                }
            }
            file = open()?;
        }
        let stamp = stamp_of(&file)?;
        Ok((file, stamp))
    }
}

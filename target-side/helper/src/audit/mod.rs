//! The audit log: one JSON line for each verdict, approval and effect.

mod amendments;
mod mask;
mod questions;
mod reader;

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, OpenOptionsExt};
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use hookgate_config::{Decision, Dirs};
use hookgate_protocol::{Effect, lock};
use serde::{Deserialize, Serialize};

use crate::facts::Stamp;
use crate::sys;
pub(crate) use mask::mask;
pub(crate) use reader::stream;

const ROTATE_AT: u64 = 64 << 20;
const KEPT_FILES: usize = 8;
/// Facility `authpriv`, severity `info`.
const SYSLOG_PRIORITY: u8 = 86;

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
    subject: &'a Subject,
}

/// This account's log, which any number of processes append to.
pub(crate) struct Audit {
    path: PathBuf,
    pub(crate) account: String,
    client: Option<String>,
    open: Mutex<Option<(File, Stamp)>>,
}

/// Fixed width, so that times sort as text.
pub fn spell_time(time: jiff::Timestamp) -> String {
    format!("{time:.6}")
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
        Self { path: dirs.state.join("audit.jsonl"), account, client, open: Mutex::default() }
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
            subject,
        })?;
        let sent = if syslog { send_to_syslog(&line) } else { Ok(()) };
        line.push(b'\n');
        let mut open = lock(&self.open);
        let current = Stamp::of(&self.path).filter(|now| now.size < ROTATE_AT);
        let (file, _) = match open.take().filter(|(_, opened)| current.is_some_and(|now| now.same_object(opened))) {
            Some(known) => open.insert(known),
            None => open.insert(self.reopen()?),
        };
        if file.write(&line)? < line.len() {
            return Err(io::ErrorKind::StorageFull.into());
        }
        sent
    }

    /// Whether a record could be written, without writing one.
    pub(crate) fn probe(&self, syslog: bool) -> io::Result<()> {
        self.reopen()?;
        if syslog { connect_to_syslog().map(drop) } else { Ok(()) }
    }

    fn reopen(&self) -> io::Result<(File, Stamp)> {
        let open = || open_log(File::options().append(true).create(true).mode(0o600), &self.path);
        let mut file = open().or_else(|_| {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(self.path.parent().unwrap_or(&self.path))
                .and_then(|()| open())
        })?;
        let stamp_of = |file: &File| rustix::fs::fstat(file).map(|stat| Stamp::from_stat(&stat));
        let stamp = stamp_of(&file)?;
        if stamp.size >= ROTATE_AT {
            file.lock()?;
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

fn syslog_error(error: io::Error) -> io::Error {
    io::Error::other(format!("syslog at {} refused it: {}", sys::SYSLOG_SOCKET, error.kind()))
}

fn connect_to_syslog() -> io::Result<UnixDatagram> {
    let socket = UnixDatagram::unbound()?;
    socket.set_write_timeout(Some(Duration::from_secs(2)))?;
    socket.connect(sys::SYSLOG_SOCKET).map(|()| socket).map_err(syslog_error)
}

fn send_to_syslog(record: &[u8]) -> io::Result<()> {
    let head = format!("<{SYSLOG_PRIORITY}>hookgate[{}]: ", std::process::id());
    connect_to_syslog()?.send(&[head.as_bytes(), record].concat()).map(drop).map_err(syslog_error)
}

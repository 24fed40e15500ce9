//! The account's jobs on disk. `docs/jobs.md` gives their limits.
//!
//! One process runs a job, and holds a lock on its record until it has ended. Any other finds it here, so a job
//! needs neither the link nor the helper that started it.

mod input;
mod output;
mod running;
mod scrambled;
mod spool;
mod tidy;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use hookgate_config::{Dirs, JOB_SPOOL};
use hookgate_protocol::{Code, Failure, Feedback, Job, JobState, RemotePart, TargetPath, job_id};
use rustix::process::Pid;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use input::GivenInput;
pub(crate) use output::OutputReader;
pub(crate) use running::{MOST_SOURCES, RunningJob};

use crate::mask::KnownSecrets;
use crate::scope::Scope;
use crate::settings::HostPolicy;
use crate::store::SavedPath;

const VERSION: u32 = 1;
const RECORD: &str = "job.json";
const ENDING: &str = "end.json";
/// What its host knew for secret while it ran.
const SECRETS: &str = "secrets.json";
/// The number of its first process, which leads its session.
const LEADER: &str = "leader.json";
/// Whoever makes this file has the job ended.
const STOP: &str = "stop";

/// What was started, where and by whom.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Record {
    version: u32,
    pub(crate) id: String,
    pub(crate) command: String,
    pub(crate) cwd: SavedPath,
    pub(crate) project: Option<SavedPath>,
    pub(crate) agent: Option<String>,
    session: Option<String>,
    started: String,
    pub(crate) background: bool,
    pub(crate) tty: bool,
    /// The policy of the gate that it came through.
    gate: Option<SavedPath>,
    /// Where its output could come from, and so whose secrets it could hold.
    pub(crate) sources: Vec<SavedPath>,
    pub(crate) reaches: Vec<RemotePart>,
}

/// What came of a job.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Ending {
    time: String,
    state: JobState,
    status: Option<i32>,
    size: u64,
    change: Option<String>,
    warnings: Vec<String>,
    feedback: Vec<Feedback>,
    /// Its caller waited for it, and has had its result.
    was_seen: bool,
}

/// A job that some process runs, or has run.
pub(crate) struct StoredJob {
    directory: PathBuf,
    pub(crate) record: Record,
}

fn root(dirs: &Dirs) -> PathBuf {
    dirs.state.join(JOB_SPOOL).join(format!("v{VERSION}"))
}

fn gate_of(host: &HostPolicy) -> Option<SavedPath> {
    host.rules.enforced.then(|| host.rules.path.as_path().into())
}

fn read<T: DeserializeOwned>(file: &Path) -> io::Result<T> {
    scrambled::decode(fs::read(file)?)?.pop().ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}

fn is_watched(directory: &Path) -> bool {
    File::open(directory.join(RECORD)).is_ok_and(|record| record.try_lock_shared().is_err())
}

impl StoredJob {
    /// A gate knows only its own jobs, since any other may be less confined than its client.
    fn at(directory: PathBuf, host: &HostPolicy) -> io::Result<Self> {
        let record: Record = read(&directory.join(RECORD))?;
        let is_known = !host.rules.enforced || record.gate == gate_of(host);
        if is_known { Ok(Self { directory, record }) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    pub(crate) fn find(id: &str, scope: &Scope) -> Result<Self, Failure> {
        Self::find_unscoped(id, scope.dirs, &scope.host, scope.host_name)
    }

    /// For a caller that has yet to learn from the job which project it is in.
    pub(crate) fn find_unscoped(
        id: &str,
        dirs: &Dirs,
        host: &HostPolicy,
        host_name: Option<&str>,
    ) -> Result<Self, Failure> {
        Self::at(root(dirs).join(job_id(Some(id))?), host).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                let host = host_name.unwrap_or("this machine");
                let message = format!(
                    "{host} has no job {id}: it never started, has been cleaned away, or is on another host; \
                     `hookgate job list` lists them"
                );
                Failure::new(Code::NotFound, message)
            }
            _ => Failure::io(format_args!("cannot read the job {id}"), error),
        })
    }

    /// All but those whose callers have seen them end, newest first.
    pub(crate) fn listed(scope: &Scope) -> io::Result<Vec<Self>> {
        let entries = match fs::read_dir(root(scope.dirs)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?.collect::<io::Result<Vec<_>>>()?,
        };
        // One that cannot be read is being made, or cleaned away.
        let mut jobs = Vec::from_iter(entries.iter().filter_map(|entry| Self::at(entry.path(), &scope.host).ok()));
        jobs.retain(|job| !job.ending().is_some_and(|ending| ending.was_seen));
        jobs.sort_by(|one, other| other.record.started.cmp(&one.record.started));
        Ok(jobs)
    }

    fn ending(&self) -> Option<Ending> {
        read(&self.directory.join(ENDING)).ok()
    }

    pub(crate) fn is_running(&self) -> bool {
        is_watched(&self.directory)
    }

    /// `None` unless they were noted.
    pub(crate) fn secrets(&self) -> io::Result<Option<KnownSecrets>> {
        match read(&self.directory.join(SECRETS)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            noted => noted.map(Some),
        }
    }

    pub(crate) fn leader(&self) -> Option<Pid> {
        Pid::from_raw(read::<i32>(&self.directory.join(LEADER)).ok().filter(|number| *number > 0)?)
    }

    /// Its working directory and its project, which say what policy and what secrets apply to it.
    pub(crate) fn places(&self) -> (TargetPath, Option<TargetPath>) {
        let Record { cwd, project, .. } = &self.record;
        (TargetPath::plain(&**cwd), project.as_deref().map(TargetPath::plain))
    }

    pub(crate) fn describe(&self, scope: &Scope) -> Job {
        let Record { id, command, cwd, agent, session, started, .. } = self.record.clone();
        let (is_running, cwd) = (self.is_running(), scope.spell(&cwd));
        let job = Job { id, command: crate::audit::mask(&command), cwd, agent, session, started, ..Job::default() };
        match self.ending().filter(|_| !is_running) {
            Some(Ending { time, state, status, size, change, warnings, feedback, .. }) => {
                Job { ended: Some(time), state, status, size, change, warnings, feedback, ..job }
            }
            None => {
                let state = if is_running { JobState::Running } else { JobState::Died };
                Job { state, size: spool::size(&self.directory), ..job }
            }
        }
    }

    /// The process that runs it does the rest.
    pub(crate) fn ask_to_stop(&self) -> io::Result<()> {
        File::create(self.directory.join(STOP)).map(drop)
    }
}

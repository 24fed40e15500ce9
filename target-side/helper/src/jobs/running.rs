//! A job as the process that runs it holds it.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hookgate_config::disk::make_private_directory;
use hookgate_protocol::{Code, Effect, Exec, Failure, JobState, Outcome, RemotePart};
use rustix::process::Pid;

use super::spool::Spool;
use super::{
    ENDING, Ending, LEADER, RECORD, Record, SECRETS, STOP, StoredJob, VERSION, gate_of, root, scrambled, tidy,
};
use crate::mask::Masker;
use crate::scope::Scope;
use crate::times::spell_time;

/// The paths that a record names as where its output could come from.
pub(crate) const MOST_SOURCES: usize = 200;

/// Holds the lock on a job's record, and takes its output.
pub(crate) struct RunningJob {
    pub(crate) stored: StoredJob,
    pub(crate) spool: Spool,
    /// Why its caller has not been sent all of the output.
    pub(crate) lost_link: Option<Failure>,
    _lock: File,
}

impl Record {
    pub(crate) fn new<'p>(
        id: String,
        exec: &Exec,
        sources: impl Iterator<Item = &'p Path>,
        reaches: &[RemotePart],
        scope: &Scope,
    ) -> Self {
        Self {
            version: VERSION,
            id,
            command: exec.command.clone(),
            cwd: scope.cwd.as_path().into(),
            project: scope.project.as_ref().map(|project| project.root.as_path().into()),
            agent: scope.context.agent.clone(),
            session: scope.context.session.clone(),
            started: spell_time(jiff::Timestamp::now()),
            background: exec.background,
            tty: exec.tty,
            gate: gate_of(&scope.host),
            sources: sources.take(MOST_SOURCES).map(Into::into).collect(),
            reaches: reaches.into(),
        }
    }
}

/// The file is locked, and gets its name only once it is whole.
fn publish(path: &Path, content: &impl serde::Serialize) -> io::Result<File> {
    let staged = path.with_extension("part");
    let mut file = File::create(&staged)?;
    file.lock()?;
    file.write_all(&scrambled::encode(content)?)?;
    fs::rename(staged, path).map(|()| file)
}

impl RunningJob {
    pub(crate) fn create(record: Record, scope: &Scope) -> io::Result<Self> {
        let root = root(scope.dirs);
        let directory = root.join(&record.id);
        make_private_directory(&root)?;
        // This fails for an id that is taken.
        DirBuilder::new().mode(0o700).create(&directory)?;
        let lock = publish(&directory.join(RECORD), &record).inspect_err(|_| drop(fs::remove_dir_all(&directory)))?;
        Ok(Self {
            spool: Spool::new(&directory),
            stored: StoredJob { directory, record },
            lost_link: None,
            _lock: lock,
        })
    }

    /// The file that appears when the job is to be ended.
    pub(crate) fn stop_marker(&self) -> PathBuf {
        self.stored.directory.join(STOP)
    }

    pub(crate) fn note_leader(&self, leader: Pid) {
        if let Err(error) = publish(&self.stored.directory.join(LEADER), &leader.as_raw_pid()) {
            tracing::debug!("a job's process was not noted: {error}");
        }
    }

    /// A secret may be replaced before the output is read, or stand only in this process's environment.
    pub(crate) fn note_secrets(&self, scope: &Scope) {
        let masker = scope.masker(self.stored.record.sources.iter().map(|path| &**path));
        let note = |masker: Arc<Masker>| publish(&self.stored.directory.join(SECRETS), masker.known_secrets());
        if let Err(error) = masker.map_err(io::Error::from).and_then(note) {
            tracing::debug!("a job's secrets were not noted: {error}");
        }
    }

    /// Records what came of it. `was_seen` says that its caller gets this result too.
    pub(crate) fn end(self, result: &Result<Outcome, Failure>, was_seen: bool) {
        let directory = &self.stored.directory;
        let ending = match result.clone() {
            Err(failure) if failure.effect == Effect::NotApplied => return drop(fs::remove_dir_all(directory)),
            Err(failure) if failure.code == Code::Cancelled => Ending { state: JobState::Stopped, ..Ending::default() },
            Err(failure) => Ending { state: JobState::Died, warnings: vec![failure.message], ..Ending::default() },
            Ok(Outcome { status, timed_out, change, warnings, feedback, .. }) => {
                let state = match timed_out {
                    Some(true) => JobState::TimedOut,
                    _ if self.stop_marker().exists() => JobState::Stopped,
                    _ => JobState::Exited,
                };
                Ending { state, status, change, warnings, feedback, ..Ending::default() }
            }
        };
        let ending = Ending { time: spell_time(jiff::Timestamp::now()), size: self.spool.size(), was_seen, ..ending };
        let write = || publish(&directory.join(ENDING), &ending);
        // On a full disk, how it ended matters more than its output.
        if let Err(error) = write().or_else(|_| self.spool.discard().and_then(|()| write())) {
            tracing::debug!("the end of a job was not recorded: {error}");
        }
        tidy::after_job(directory, ending.size);
    }
}

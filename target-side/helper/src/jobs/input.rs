//! A job's stdin: a named pipe, and a list of what has gone into it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::Duration;

use hookgate_protocol::{Cancel, Code, Effect, Failure, RemotePart, TICK};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::OFlags;
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::{RunningJob, StoredJob, scrambled};
use crate::store::SavedPath;
use crate::sys;

const PIPE: &str = "input";
const LIST: &str = "input.jsonl";
/// Whoever makes this file ends the input.
const CLOSE: &str = "close";
/// Beyond this much, the list gets no more text.
const MOST_LISTED: u64 = 1 << 20;
const LONGEST_STALL: Duration = Duration::from_secs(10);

/// One input that a job has been given.
#[derive(Serialize, Deserialize)]
pub(crate) struct GivenInput {
    /// As much as later input is judged with. `None` if it is not text, or there was no room for it.
    pub(crate) text: Option<String>,
    /// The id under which its losses were kept.
    pub(crate) change: Option<String>,
    /// As in the job's record.
    pub(crate) sources: Vec<SavedPath>,
    pub(crate) reaches: Vec<RemotePart>,
}

/// Reads the named pipe, whoever writes to it, until the input is closed.
struct Stdin {
    pipe: File,
    close: PathBuf,
}

fn wait_for(pipe: &File, flags: PollFlags) -> io::Result<()> {
    let timeout = Timespec::try_from(4 * TICK).map_err(io::Error::other)?;
    Ok(rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(pipe, flags)], Some(&timeout))).map(drop)?)
}

fn without_blocking() -> fs::OpenOptions {
    let mut options = File::options();
    options.write(true).custom_flags(OFlags::NONBLOCK.bits() as i32);
    options
}

impl Read for Stdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let is_closed = self.close.exists();
            match self.pipe.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock && is_closed => return Ok(0),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => wait_for(&self.pipe, PollFlags::IN)?,
                read => return read,
            }
        }
    }
}

impl RunningJob {
    pub(crate) fn open_input(&self) -> io::Result<Box<dyn Read + Send>> {
        let (path, close) = (self.stored.directory.join(PIPE), self.stored.directory.join(CLOSE));
        sys::make_named_pipe(&path)?;
        // As a writer too, so that the last writer's leaving is not taken for the end.
        Ok(Box::new(Stdin { pipe: without_blocking().read(true).open(path)?, close }))
    }
}

impl StoredJob {
    /// Oldest first.
    pub(crate) fn given_input(&self) -> io::Result<Vec<GivenInput>> {
        match fs::read(self.directory.join(LIST)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            list => scrambled::decode(list?),
        }
    }

    /// Grows with each input.
    pub(crate) fn length_of_input_list(&self) -> u64 {
        self.directory.join(LIST).metadata().map_or(0, |found| found.len())
    }

    /// Why it takes no input, if it does not.
    pub(crate) fn refusal_of_input(&self) -> Option<Failure> {
        let why = match () {
            () if !self.is_running() => "it has ended",
            () if !self.directory.join(PIPE).exists() => {
                "only a job that was started in the background, and without stdin, takes any"
            }
            () if self.directory.join(CLOSE).exists() => "its input has been closed",
            () => return None,
        };
        Some(Failure::new(Code::Failed, format!("the job {} takes no input: {why}", self.record.id)))
    }

    pub(crate) fn send(&self, bytes: &[u8], given: GivenInput, close: bool, cancel: &Cancel) -> Result<(), Failure> {
        let failed = |error| Failure::io(format_args!("the job {} did not take the input", self.record.id), error);
        let (_turn, pipe) = self.announce(given).map_err(failed)?;
        let closed = || if close { File::create(self.directory.join(CLOSE)).map(drop) } else { Ok(()) };
        write(pipe, bytes, cancel).and_then(|()| closed()).map_err(|error| failed(error).with_effect(Effect::Unknown))
    }

    /// Adds the input to the list. Gives that, locked so that inputs do not mix, and the pipe.
    fn announce(&self, mut given: GivenInput) -> io::Result<(File, File)> {
        let mut list = File::options().append(true).create(true).open(self.directory.join(LIST))?;
        list.lock()?;
        let pipe =
            without_blocking().open(self.directory.join(PIPE)).map_err(|error| match Errno::from_io_error(&error) {
                Some(Errno::NXIO) => io::Error::other("it has stopped reading"),
                _ => error,
            })?;
        let listed = list.metadata()?.len();
        given.text.take_if(|text| listed + text.len() as u64 > MOST_LISTED);
        list.write_all(&scrambled::encode(&given)?)?;
        Ok((list, pipe))
    }
}

fn write(mut pipe: File, mut bytes: &[u8], cancel: &Cancel) -> io::Result<()> {
    let mut patience = Cancel::default().within(Some(LONGEST_STALL));
    while !bytes.is_empty() {
        cancel.check()?;
        patience.check().map_err(|_| io::Error::other("it has read nothing for ten seconds"))?;
        match pipe.write(bytes) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => wait_for(&pipe, PollFlags::OUT)?,
            written => {
                bytes = bytes.get(written?..).unwrap_or_default();
                patience = Cancel::default().within(Some(LONGEST_STALL));
            }
        }
    }
    Ok(())
}

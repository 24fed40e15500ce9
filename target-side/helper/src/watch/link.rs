//! Starting a watcher, and hearing from it.

use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::Mutex;

use hookgate_protocol::wire::json_line;
use hookgate_protocol::{Settled, lock};
use rustix::process::Pid;

use super::{Order, Report, Session, Start};
use crate::sys;

/// The first argument of that process. The second is the number of its socket.
pub const WATCHER_ARGUMENT: &str = "__watch";

/// A watcher that is yet to start.
pub(crate) struct Launcher {
    /// The program gets this one's streams, variables and directory.
    pub(crate) command: Command,
    start: Start,
}

/// The caller's end of a watcher's socket.
pub(crate) struct Link {
    pub(crate) program: Pid,
    reports: Mutex<BufReader<UnixStream>>,
}

fn receive(reports: &mut BufReader<UnixStream>) -> io::Result<Report> {
    let mut line = Vec::new();
    reports.read_until(b'\n', &mut line)?;
    serde_json::from_slice(&line).map_err(|_| io::Error::other("the process that watched it has ended"))
}

impl Launcher {
    pub(crate) fn new(program: &Command, order: Order, session: Session) -> io::Result<Self> {
        let mut command = Command::new(sys::own_program()?);
        command.arg0("hookgate").arg(WATCHER_ARGUMENT);
        program.get_current_dir().into_iter().for_each(|directory| _ = command.current_dir(directory));
        for (name, value) in program.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let argv = [program.get_program()].into_iter().chain(program.get_args()).map(Into::into).collect();
        Ok(Self { command, start: Start { order, argv, session } })
    }

    /// Returns once the program runs. An error means that it does not.
    pub(crate) fn launch(self) -> io::Result<Link> {
        let (Self { mut command, start }, (mut ours, theirs)) = (self, UnixStream::pair()?);
        let number = sys::pass_descriptor(&mut command, theirs.into());
        let mut watcher = command.arg(number.to_string()).spawn()?;
        drop(command);
        ours.write_all(&json_line(&start))?;
        let _ = std::thread::Builder::new().spawn(move || watcher.wait());
        let mut reports = BufReader::new(ours);
        match receive(&mut reports)? {
            Report::Started(id) if let Some(program) = Pid::from_raw(id) => {
                Ok(Link { program, reports: reports.into() })
            }
            Report::NotStarted(Some(number), _) => Err(io::Error::from_raw_os_error(number)),
            Report::NotStarted(None, cause) => Err(io::Error::other(cause)),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }
}

impl Link {
    /// Until the program has ended.
    pub(crate) fn wait(&self) -> io::Result<ExitStatus> {
        match receive(&mut lock(&self.reports))? {
            Report::Ended(status) => Ok(ExitStatus::from_raw(status)),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    /// What the program has changed, and what it was refused. What it has left running is watched further.
    pub(crate) fn finish(&self) -> Settled {
        let mut reports = lock(&self.reports);
        let mut last_report = || {
            reports.get_ref().shutdown(Shutdown::Write)?;
            loop {
                if let Report::Settled(settled) = receive(&mut reports)? {
                    return io::Result::Ok(settled);
                }
            }
        };
        last_report().unwrap_or_else(|error| Settled { warnings: vec![error.to_string()], ..Settled::default() })
    }
}

//! Starting the program under the filter, and then getting out of its way.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::{Arc, mpsc};

use rustix::process::Pid;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGIO, SIGQUIT, SIGTERM};

use super::calls::Calls;
use super::exempt::Exemptions;
use crate::pipeline::Helper;
use crate::sys::{self, Listener};
use crate::watch::Session;

/// Without its watcher, every trapped call of a program fails. SIGIO comes of asking whether a file has a writer.
const SURVIVED: [i32; 5] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGIO];

/// `inherited` are the descriptors that the program is to get.
pub(super) fn launch(
    argv: &[OsString],
    session: Session,
    helper: &Helper,
    inherited: Vec<OwnedFd>,
) -> io::Result<(Calls, Pid)> {
    let (name, arguments) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let (mut command, host) = (Command::new(name), helper.host_policy());
    command.args(arguments);
    if session != Session::Shared {
        // A policy that has broken since the verdict would confine nothing.
        host.rules.error.as_ref().map_or(Ok(()), |error| Err(io::Error::other(error.to_string())))?;
        sys::in_new_session(&mut command);
    }
    if session == Session::OwnWithTerminal {
        sys::with_own_terminal(&mut command);
    }
    sys::adopt_orphans()?;
    let (children, on_signal) = UnixStream::pair()?;
    signal_hook::low_level::pipe::register(SIGCHLD, on_signal)?;
    let ((has_started, starting), (sender, receiver)) = (io::pipe()?, mpsc::channel());
    let confinement = host.confinement().filter(|_| session != Session::Shared);
    let start = move || {
        let _starting = starting;
        confinement.map_or(Ok(()), sys::confine_thread)?;
        sender.send(Listener::on_this_thread()?).map_err(|_| io::ErrorKind::BrokenPipe)?;
        command.spawn()
    };
    let (calls, child) = std::thread::scope(|scope| {
        let starter = std::thread::Builder::new().spawn_scoped(scope, start)?;
        let calls = receiver.recv().map(|listener| Calls::new(listener, children, Exemptions::new(&helper.dirs)));
        // The start of the program is itself a trapped call.
        calls.iter().for_each(|calls| calls.queue_until(&has_started));
        let child = starter.join().map_err(|_| io::Error::other("starting it failed"))??;
        io::Result::Ok((calls.map_err(io::Error::other)?, child))
    })?;
    drop(inherited);
    // The program runs, so nothing may be told as a failure to start it.
    if let Err(error) = step_aside() {
        tracing::debug!("the watcher is not wholly out of the way: {error}");
    }
    Ok((calls, Pid::from_child(&child)))
}

/// Only now, since the program inherits all of this.
fn step_aside() -> io::Result<()> {
    SURVIVED.into_iter().try_for_each(|signal| signal_hook::flag::register(signal, Arc::default()).map(drop))?;
    // It fails for the leader of a session, which has its own group already.
    let _ = rustix::process::setpgid(None, None);
    let nothing = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&nothing)?;
    rustix::stdio::dup2_stdout(&nothing)?;
    rustix::stdio::dup2_stderr(&nothing)?;
    std::env::set_current_dir("/")
}

//! Running a command or hook in its own session, so that all of it can be ended.

mod login_path;
mod relay;
mod streams;
mod watchdog;

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread;
use std::time::{Duration, Instant};

use hookgate_judge::Confinement;
use hookgate_protocol::{Cancel, Channel, TICK, pump};
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

use crate::sys;
use crate::watch::{Launcher, Link, Order, Session};
pub(crate) use login_path::LoginPath;
use relay::{Output, relay};
use streams::Ends;
pub(crate) use streams::Streams;
use watchdog::end_with_this_process;

/// How long a process group has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_millis(300);
/// The same when nobody is in a hurry, so that a server can shut down in order.
const GRACE_WHEN_STOPPED: Duration = Duration::from_secs(3);
/// For a command that has no timeout, and whose link has been lost.
const LONGEST_WITHOUT_CALLER: Duration = Duration::from_secs(24 * 60 * 60);
/// Ctrl-D.
const END_OF_TERMINAL_INPUT: &[u8] = b"\x04";

/// A command or hook that has been started, with its pipes.
pub(crate) struct Running {
    leader: Leader,
    /// It leads the session too.
    pub(crate) group: Pid,
    outputs: Vec<(Channel, File)>,
    /// It is ended once this file exists.
    pub(crate) stop_marker: Option<PathBuf>,
    /// It has not ended while any process of its session runs.
    pub(crate) includes_children: bool,
}

/// The process that was started, or else the way to its watcher.
enum Leader {
    Child(Child),
    Watched(Arc<Link>),
}

impl Leader {
    fn wait(&mut self) -> io::Result<ExitStatus> {
        match self {
            Self::Child(child) => child.wait(),
            Self::Watched(link) => link.wait(),
        }
    }
}

/// How a process came to its end.
pub(crate) enum End {
    /// The exit status, or 128 plus the signal.
    Exited(i32),
    TimedOut,
}

/// bash where there is one, since commands are judged as bash.
pub(crate) fn shell(script: &std::ffi::OsStr) -> Command {
    let bash = ["/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash"]
        .into_iter()
        .find(|path| std::path::Path::new(path).exists());
    let mut command = Command::new(bash.unwrap_or("/bin/sh"));
    // Under sshd, bash would read ~/.bashrc again and mix what it prints into the output.
    command.args(bash.map(|_| "--norc")).arg("-c");
    // Linux takes at most 128 KiB in one argument, so a longer script travels in several.
    match script.as_encoded_bytes() {
        bytes if bytes.len() < 100 << 10 => command.arg(script),
        bytes => {
            use std::os::unix::ffi::OsStrExt;
            let parts = bytes.chunks(100 << 10).map(std::ffi::OsStr::from_bytes);
            command.args([r#"eval "set --; $(printf %s "$@")""#, "sh"]).args(parts)
        }
    };
    command
}

/// Programs such as `timeout` make groups of their own, which stay in the session that `leader` began.
fn end_session(leader: Pid, grace: Duration) {
    let groups: Vec<Pid> = sys::groups_in_session(leader).into_iter().chain([leader]).collect();
    let signal = |signal| groups.iter().for_each(|&group| _ = kill_process_group(group, signal));
    signal(Signal::TERM);
    let began = Instant::now();
    while began.elapsed() < grace && groups.iter().any(|&group| test_kill_process_group(group).is_ok()) {
        thread::sleep(Duration::from_millis(5));
    }
    signal(Signal::KILL);
}

fn await_empty_session(leader: Pid) {
    let began = Instant::now();
    while !sys::groups_in_session(leader).is_empty() {
        thread::sleep((began.elapsed() / 4).clamp(TICK, Duration::from_secs(1)));
    }
}

/// Starts it with the streams that it has been given, and no more.
pub(crate) fn spawn(command: &mut Command, confinement: Option<&Confinement>) -> io::Result<Child> {
    let Some(confinement) = confinement else { return command.spawn() };
    // Landlock binds a thread for good, so a throwaway thread does the spawning.
    thread::scope(|scope| {
        let confined = || sys::confine_thread(confinement).and_then(|()| command.spawn());
        thread::Builder::new()
            .spawn_scoped(scope, confined)?
            .join()
            .map_err(|_| io::Error::other("confining it failed"))?
    })
}

/// An error here means that nothing ran.
pub(crate) fn start(
    mut command: Command,
    input: Option<Box<dyn Read + Send>>,
    streams: Streams,
    confinement: Option<&Confinement>,
) -> io::Result<Running> {
    sys::in_new_session(&mut command);
    if streams == Streams::Terminal {
        sys::with_own_terminal(&mut command);
    }
    let ends = streams.connect(&mut command, input.is_some())?;
    let child = spawn(&mut command, confinement)?;
    Ok(attend(Pid::from_child(&child), Leader::Child(child), ends, input, streams))
}

/// The same under the watch, whose watcher confines it.
pub(crate) fn start_watched(
    command: &Command,
    input: Option<Box<dyn Read + Send>>,
    streams: Streams,
    order: Order,
) -> io::Result<Running> {
    let session = if streams == Streams::Terminal { Session::OwnWithTerminal } else { Session::Own };
    let mut launcher = Launcher::new(command, order, session)?;
    sys::in_new_session(&mut launcher.command);
    let ends = streams.connect(&mut launcher.command, input.is_some())?;
    let link = launcher.launch()?;
    Ok(attend(link.program, Leader::Watched(link.into()), ends, input, streams))
}

fn attend(group: Pid, leader: Leader, ends: Ends, input: Option<Box<dyn Read + Send>>, streams: Streams) -> Running {
    let Ends { input: stdin, outputs } = ends;
    end_with_this_process(group, true);
    if let (Some(mut input), Some(mut stdin)) = (input, stdin) {
        let _ = thread::Builder::new().spawn(move || {
            let mut is_in_line = false;
            let fed = pump(&mut input, &Cancel::default(), &mut |bytes| {
                is_in_line = !matches!(bytes.last(), Some(b'\r' | b'\n'));
                stdin.write_all(bytes)
            });
            // Input that broke off must not look complete, so stdin stays open while the command is being ended.
            if fed.is_err_and(|error| error.kind() != io::ErrorKind::BrokenPipe) {
                thread::sleep(GRACE * 2);
            } else if streams == Streams::Terminal {
                // Within a line, the first only ends that.
                let _ = stdin.write_all(&END_OF_TERMINAL_INPUT.repeat(1 + usize::from(is_in_line)));
            }
        });
    }
    Running { leader, group, outputs, stop_marker: None, includes_children: false }
}

impl Running {
    pub(crate) fn watcher(&self) -> Option<Arc<Link>> {
        if let Leader::Watched(link) = &self.leader { Some(link.clone()) } else { None }
    }

    /// Returns when the process itself has exited, even if a background child still holds its output, unless it
    /// `includes_children`.
    pub(crate) fn finish(self, timeout: Option<Duration>, cancel: &Cancel, output: Output) -> io::Result<End> {
        let Self { mut leader, group, outputs, stop_marker, includes_children } = self;
        let limit = cancel.within(timeout);
        let result = thread::scope(|scope| {
            let (exit_signal, exit_sender) = io::pipe()?;
            let (exited, exit_notice) = channel::<()>();
            let waiter = thread::Builder::new().spawn_scoped(scope, move || {
                // Without its watcher it could change no file.
                let status = leader.wait().inspect_err(|_| end_session(group, GRACE));
                if includes_children {
                    await_empty_session(group);
                }
                drop((exit_sender, exited));
                status
            })?;
            // Its own thread, because relaying blocks while the reader of the output is slow.
            let supervisor =
                thread::Builder::new().spawn_scoped(scope, move || supervise(group, &limit, stop_marker, &exit_notice));
            let relayed = supervisor.and_then(|supervisor| relay(outputs, &exit_signal, output).map(|()| supervisor));
            let stopped = relayed.inspect_err(|_| end_session(group, GRACE))?.join().unwrap_or(true);
            let status = waiter.join().map_err(|_| io::Error::other("waiting for the process failed"))??;
            if stopped {
                cancel.check()?;
                return Ok(End::TimedOut);
            }
            Ok(End::Exited(shell_status(status).into()))
        });
        end_with_this_process(group, false);
        result
    }
}

/// As a shell gives it, in which a signal is 128 and its number.
pub(crate) fn shell_status(status: ExitStatus) -> u8 {
    let number = status.code().or(status.signal().map(|signal| 128 + signal));
    number.and_then(|number| number.try_into().ok()).unwrap_or(u8::MAX)
}

/// Says whether `limit` ended the group.
fn supervise(group: Pid, limit: &Cancel, stop_marker: Option<PathBuf>, exited: &Receiver<()>) -> bool {
    let mut last_in_touch = Instant::now();
    while exited.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
        if !limit.is_cut_off() || limit.remaining().is_some() {
            last_in_touch = Instant::now();
        }
        if limit.check().is_err() || last_in_touch.elapsed() > LONGEST_WITHOUT_CALLER {
            end_session(group, GRACE);
            return true;
        }
        if stop_marker.as_ref().is_some_and(|marker| marker.exists()) {
            end_session(group, GRACE_WHEN_STOPPED);
            break;
        }
    }
    false
}

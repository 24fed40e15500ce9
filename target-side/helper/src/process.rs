//! Running a command or hook in its own session, so that all of it can be ended.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread;
use std::time::{Duration, Instant};

use hookgate_judge::Confinement;
use hookgate_protocol::{CHUNK, Cancel, Channel, TICK, lock, pump};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

use crate::sys;

/// How long a process group has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_millis(300);

type Output<'a> = &'a mut dyn FnMut(Channel, &[u8]) -> io::Result<()>;

/// A command or hook that has been started, with its pipes.
pub(crate) struct Running {
    child: Child,
    group: Pid,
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

/// Ends the running process groups if this process dies. Each line it reads is the whole current list.
static WATCHDOG: Mutex<(Option<ChildStdin>, BTreeSet<i32>)> = Mutex::new((None, BTreeSet::new()));
const WATCHDOG_SCRIPT: &str = r#"trap '' HUP INT; while read -r line; do groups=$line; done
end() { kill -s $1 -- $groups; for group in $groups; do pkill -$1 -s ${group#-}; done; }
[ -z "$groups" ] || { end TERM; sleep 1; end KILL; }"#;

fn watch(group: Pid, running: bool) {
    let (pipe, groups) = &mut *lock(&WATCHDOG);
    let _ = if running { groups.insert(group.as_raw_pid()) } else { groups.remove(&group.as_raw_pid()) };
    if pipe.is_none() {
        *pipe = detach(Command::new("/bin/sh").args(["-c", WATCHDOG_SCRIPT]).stdin(Stdio::piped()));
    }
    let line: String = groups.iter().map(|group| format!("-{group} ")).collect();
    if pipe.as_mut().is_some_and(|pipe| pipe.write_all(format!("{line}\n").as_bytes()).is_err()) {
        *pipe = None;
    }
}

/// Starts a silent process that may outlive this one, and returns its stdin.
fn detach(command: &mut Command) -> Option<ChildStdin> {
    let mut child =
        command.stdout(Stdio::null()).stderr(Stdio::null()).current_dir("/").process_group(0).spawn().ok()?;
    let stdin = child.stdin.take();
    let _ = thread::Builder::new().spawn(move || child.wait());
    stdin
}

/// Programs such as `timeout` make groups of their own, which stay in the session that `leader` began.
fn end_session(leader: Pid) {
    let groups: Vec<Pid> = sys::groups_in_session(leader).into_iter().chain([leader]).collect();
    let signal = |signal| groups.iter().for_each(|&group| _ = kill_process_group(group, signal));
    signal(Signal::TERM);
    let began = Instant::now();
    while began.elapsed() < GRACE && groups.iter().any(|&group| test_kill_process_group(group).is_ok()) {
        thread::sleep(Duration::from_millis(5));
    }
    signal(Signal::KILL);
}

/// An error here means that nothing ran.
pub(crate) fn start(
    mut command: Command,
    input: Option<Box<dyn Read + Send>>,
    confinement: Option<&Confinement>,
) -> io::Result<Running> {
    sys::in_new_session(&mut command);
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command.stdin(if input.is_some() { Stdio::piped() } else { Stdio::null() });
    let mut child = match confinement {
        None => command.spawn()?,
        // Landlock binds a thread for good, so a throwaway thread does the spawning.
        Some(confinement) => thread::scope(|scope| {
            let confined =
                || sys::confine_thread(&confinement.write, confinement.read.as_deref()).and_then(|()| command.spawn());
            thread::Builder::new()
                .spawn_scoped(scope, confined)?
                .join()
                .map_err(|_| io::Error::other("confining it failed"))?
        })?,
    };
    let group = Pid::from_child(&child);
    watch(group, true);
    if let (Some(mut input), Some(mut stdin)) = (input, child.stdin.take()) {
        let _ = thread::Builder::new().spawn(move || {
            let fed = pump(&mut input, &Cancel::default(), &mut |bytes| stdin.write_all(bytes));
            // Input that broke off must not look complete, so stdin stays open while the command is being ended.
            if fed.is_err_and(|error| error.kind() != io::ErrorKind::BrokenPipe) {
                thread::sleep(GRACE * 2);
            }
        });
    }
    Ok(Running { child, group })
}

impl Running {
    /// Returns when the process itself has exited, even if a background child still holds its output.
    pub(crate) fn finish(mut self, timeout: Option<Duration>, cancel: &Cancel, output: Output) -> io::Result<End> {
        let group = self.group;
        let pipes = [
            (Channel::Stdout, self.child.stdout.take().map(OwnedFd::from)),
            (Channel::Stderr, self.child.stderr.take().map(OwnedFd::from)),
        ];
        let pipes = pipes.into_iter().filter_map(|(channel, pipe)| Some((channel, File::from(pipe?)))).collect();
        let limit = cancel.within(timeout);
        let result = thread::scope(|scope| {
            let (exit_signal, exit_sender) = io::pipe()?;
            let (exited, exit_notice) = channel::<()>();
            let waiter = thread::Builder::new().spawn_scoped(scope, move || {
                let status = self.child.wait();
                drop((exit_sender, exited));
                status
            })?;
            // Its own thread, because relaying blocks while the reader of the output is slow.
            let supervisor = thread::Builder::new().spawn_scoped(scope, move || supervise(group, &limit, &exit_notice));
            let relayed = supervisor.and_then(|supervisor| relay(pipes, &exit_signal, output).map(|()| supervisor));
            let stopped = relayed.inspect_err(|_| end_session(group))?.join().unwrap_or(true);
            let status = waiter.join().map_err(|_| io::Error::other("waiting for the process failed"))??;
            if stopped {
                cancel.check()?;
                return Ok(End::TimedOut);
            }
            Ok(End::Exited(status.code().unwrap_or(128 + status.signal().unwrap_or(0))))
        });
        watch(group, false);
        result
    }
}

/// Says whether it had to end the group.
fn supervise(group: Pid, limit: &Cancel, exited: &Receiver<()>) -> bool {
    while exited.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
        if limit.check().is_err() {
            end_session(group);
            return true;
        }
    }
    false
}

fn relay(mut pipes: Vec<(Channel, File)>, exit_signal: &io::PipeReader, output: Output) -> io::Result<()> {
    let mut buffer = vec![0; CHUNK];
    loop {
        let mut polled: Vec<PollFd> = pipes.iter().map(|(_, pipe)| PollFd::new(pipe, PollFlags::IN)).collect();
        polled.push(PollFd::new(exit_signal, PollFlags::IN));
        rustix::io::retry_on_intr(|| poll(&mut polled, None))?;
        let mut ready: Vec<bool> = polled.iter().map(|polled| !polled.revents().is_empty()).collect();
        if ready.pop() == Some(true) {
            return pipes.into_iter().try_for_each(|(channel, pipe)| drain(channel, pipe, output));
        }
        let mut open = Vec::new();
        for ((channel, mut pipe), ready) in pipes.into_iter().zip(ready) {
            if ready {
                match pipe.read(&mut buffer)? {
                    0 => continue,
                    length => output(channel, buffer.get(..length).unwrap_or_default())?,
                }
            }
            open.push((channel, pipe));
        }
        pipes = open;
    }
}

/// Passes on what was written before the exit. A background child keeps a reader, so that printing does not kill it.
fn drain(channel: Channel, pipe: File, output: Output) -> io::Result<()> {
    let pending = rustix::io::ioctl_fionread(&pipe)?;
    pump(&mut (&pipe).take(pending), &Cancel::default(), &mut |bytes| output(channel, bytes))?;
    let mut polled = [PollFd::new(&pipe, PollFlags::IN)];
    poll(&mut polled, Some(&Default::default()))?;
    if polled.iter().all(|polled| !polled.revents().contains(PollFlags::HUP)) {
        detach(Command::new("cat").stdin(pipe));
    }
    Ok(())
}

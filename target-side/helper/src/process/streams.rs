//! What a process's stdin, stdout and stderr lead to.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::process::{Command, Stdio};

use hookgate_protocol::Channel;
use rustix::fs::{Mode, OFlags};
use rustix::io::FdFlags;
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};

const TERMINAL_SIZE: Winsize = Winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 };

/// How a process is connected.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Streams {
    /// A pipe for each.
    Apart,
    /// Stderr goes with stdout, which keeps their order.
    Merged,
    Terminal,
}

/// Our ends of a process's streams.
pub(super) struct Ends {
    pub(super) input: Option<File>,
    pub(super) outputs: Vec<(Channel, File)>,
}

fn file(end: impl Into<OwnedFd>) -> File {
    end.into().into()
}

impl Streams {
    pub(super) fn connect(self, command: &mut Command, has_input: bool) -> io::Result<Ends> {
        if self == Self::Terminal {
            return connect_terminal(command);
        }
        let (theirs, input) = has_input.then(io::pipe).transpose()?.unzip();
        command.stdin(theirs.map_or_else(Stdio::null, Stdio::from));
        let (stdout, into_stdout) = io::pipe()?;
        let mut outputs = vec![(Channel::Stdout, file(stdout))];
        let into_stderr = if self == Self::Merged {
            into_stdout.try_clone()?
        } else {
            let (stderr, into_stderr) = io::pipe()?;
            outputs.push((Channel::Stderr, file(stderr)));
            into_stderr
        };
        command.stdout(into_stdout).stderr(into_stderr);
        Ok(Ends { input: input.map(file), outputs })
    }
}

fn connect_terminal(command: &mut Command) -> io::Result<Ends> {
    let ours = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&ours, FdFlags::CLOEXEC)?;
    pty::grantpt(&ours)?;
    pty::unlockpt(&ours)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let theirs = rustix::fs::open(pty::ptsname(&ours, Vec::new())?, flags, Mode::empty())?;
    tcsetwinsize(&theirs, TERMINAL_SIZE)?;
    command.stdin(theirs.try_clone()?).stdout(theirs.try_clone()?).stderr(theirs);
    // Nothing draws its screen, so programs should print plain lines, and not wait in a pager.
    command.env("TERM", "dumb").env("PAGER", "cat");
    Ok(Ends { input: Some(file(ours.try_clone()?)), outputs: vec![(Channel::Stdout, file(ours))] })
}

//! One run of a program.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Output, Running};

#[derive(Clone)]
#[must_use]
pub struct Call {
    pub(crate) program: OsString,
    pub(crate) args: Vec<OsString>,
    env: BTreeMap<OsString, OsString>,
    dir: Option<PathBuf>,
    pub(crate) stdin: Option<Vec<u8>>,
    pub(crate) stderr_on_terminal: bool,
}

impl Call {
    /// The environment holds only `PATH` and `LANG`.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let program = program.as_ref().into();
        let call =
            Self { program, args: Vec::new(), env: BTreeMap::new(), dir: None, stdin: None, stderr_on_terminal: false };
        call.env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("LANG", "C.UTF-8")
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.into(), value.as_ref().into());
        self
    }

    pub fn dir(self, dir: impl AsRef<Path>) -> Self {
        Self { dir: Some(dir.as_ref().into()), ..self }
    }

    /// These bytes, then the end of input.
    pub fn stdin(self, bytes: impl AsRef<[u8]>) -> Self {
        Self { stdin: Some(bytes.as_ref().into()), ..self }
    }

    /// With [`Call::terminal`], sends stderr to the screen rather than to a pipe.
    pub fn stderr_on_terminal(self) -> Self {
        Self { stderr_on_terminal: true, ..self }
    }

    /// The bare command, for timing it or for wiring it up by hand. It keeps the caller's terminal.
    /// The same as the argument of another program.
    pub fn under(mut self, program: impl AsRef<OsStr>, args: &[&str]) -> Self {
        let own = std::mem::replace(&mut self.program, program.as_ref().into());
        self.args.splice(..0, args.iter().map(Into::into).chain([own]));
        self
    }

    pub fn command(&self) -> Command {
        self.command_under(&[])
    }

    pub(crate) fn command_under(&self, wrapper: &[&OsStr]) -> Command {
        let mut words = wrapper.iter().copied().chain([&*self.program]).chain(self.args.iter().map(|arg| &**arg));
        let mut command = Command::new(words.next().unwrap());
        command.args(words).env_clear().envs(&self.env);
        if let Some(dir) = &self.dir {
            command.current_dir(dir);
        }
        command
    }

    /// Runs to the end, with no controlling terminal.
    #[track_caller]
    pub fn run(self) -> Output {
        self.spawn().wait()
    }

    /// Starts with no controlling terminal. Without [`Call::stdin`], stdin stays open for [`Running::send`].
    pub fn spawn(self) -> Running {
        Running::start(self, false)
    }

    /// Starts with a pseudo-terminal as the controlling terminal, and as stdin unless [`Call::stdin`] was given.
    pub fn terminal(self) -> Running {
        Running::start(self, true)
    }

    /// Runs on a terminal and answers one dialog, which must appear. [`Output::screen`] holds its text.
    #[track_caller]
    pub fn answer(self, answer: &str) -> Output {
        let mut running = self.terminal();
        running.answer(answer);
        running.wait()
    }
}

//! Printing. Every write to stdout goes through here, so that no command can lose output and report success.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::Mutex;

use hookgate_protocol::text::lines;
use hookgate_protocol::{Failure, lock};
use serde::Serialize;
use serde_json::{Value, json};

use crate::status;

/// Why output was lost, until that has been reported.
static LOSS: Mutex<Option<Failure>> = Mutex::new(None);

/// Stdout or stderr, unbuffered. The standard library's own take a descriptor that is not open for writing as a success.
pub(crate) struct Stream(File);

impl Stream {
    fn of(stream: impl AsFd) -> Result<Self, Failure> {
        stream.as_fd().try_clone_to_owned().map(|descriptor| Self(descriptor.into())).map_err(|error| lost(&error))
    }

    pub(crate) fn is_terminal(&self) -> bool {
        self.0.is_terminal()
    }

    pub(crate) fn is_file(&self) -> bool {
        self.0.metadata().is_ok_and(|metadata| metadata.is_file())
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.0.write(bytes) {
            Err(error) if error.kind() != io::ErrorKind::Interrupted => Err(lost(&error).into()),
            written => written,
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[expect(clippy::disallowed_methods, reason = "this is the wrapper")]
pub(crate) fn stdout() -> Result<Stream, Failure> {
    Stream::of(io::stdout())
}

/// For what a command prints there. hookgate's own words are a [`remark`].
pub(crate) fn stderr() -> Result<Stream, Failure> {
    Stream::of(io::stderr())
}

/// Remembers a failed write, for [`finish`].
pub(crate) fn lost(error: &io::Error) -> Failure {
    let failure = Failure::io("cannot write the output", io::Error::new(error.kind(), error.to_string()));
    lock(&LOSS).get_or_insert(failure).clone()
}

pub(crate) fn is_lost() -> bool {
    lock(&LOSS).is_some()
}

/// For a caller that reports the loss itself.
pub(crate) fn take_loss() -> Option<Failure> {
    lock(&LOSS).take()
}

/// A success whose output was lost is none.
pub(crate) fn finish(status: u8) -> u8 {
    let Some(failure) = take_loss() else { return status };
    remark(&failure.message);
    status.max(status::FAILED)
}

/// Prints through a buffer, and says whether all was written. If not, [`finish`] reports it.
pub(crate) fn print_with(print: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> bool {
    let Ok(stdout) = stdout() else { return false };
    let mut buffered = io::BufWriter::with_capacity(64 << 10, stdout);
    print(&mut buffered).and_then(|()| buffered.flush()).map_err(|error| lost(&error)).is_ok()
}

pub(crate) fn print_line(line: &str) {
    // `doctor` prints from many threads.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = lock(&ONE_AT_A_TIME);
    print_with(|out| writeln!(out, "{line}"));
}

pub(crate) fn print_json(value: &impl Serialize) {
    print_with(|out| writeln!(out, "{}", serde_json::to_string(value)?));
}

/// A command's result, in the form that was asked for.
pub(crate) fn print_result(object: &Value, text: &str, as_json: bool) {
    if as_json { print_json(object) } else { print_line(text) }
}

/// A remark on stderr, where it cannot be taken for a file's or a command's output.
pub(crate) fn remark(text: &str) {
    let _ = io::stderr().write_all(format!("hookgate: {}\n", lines(text)).as_bytes());
}

pub(crate) fn error_object(failure: &Failure) -> Value {
    json!({"code": failure.code, "message": failure.message})
}

pub(crate) fn report_failure(failure: &Failure, as_json: bool) {
    if as_json { print_json(&json!({"error": error_object(failure)})) } else { remark(&failure.message) }
}

/// Prints help or a usage error, and gives its status.
pub(crate) fn report_usage(error: &clap::Error) -> u8 {
    let printed = error.print();
    if !error.use_stderr() {
        if let Err(error) = printed {
            lost(&error);
        }
        return status::OK;
    }
    if std::env::args_os().any(|argument| argument == "--json") {
        let text = error.to_string();
        let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        report_failure(&Failure::invalid(message), true);
    }
    status::USAGE
}

//! Printing. A closed pipe is the reader's choice, and never a reason to panic.

use std::io::{self, Write};
use std::sync::OnceLock;

use hookgate_protocol::Failure;
use hookgate_protocol::text::lines;
use serde::Serialize;
use serde_json::{Value, json};

use crate::status;

static WRITE_FAILURE: OnceLock<Failure> = OnceLock::new();

pub(crate) fn unwritable(error: io::Error) -> Failure {
    Failure::io("cannot write the output", error)
}

/// Remembers a failed write to stdout, for [`finish`].
pub(crate) fn printed(result: io::Result<()>) {
    if let Some(error) = result.err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        WRITE_FAILURE.get_or_init(|| unwritable(error));
    }
}

/// A success whose output was lost is none.
pub(crate) fn finish(status: u8) -> u8 {
    let Some(failure) = WRITE_FAILURE.get() else { return status };
    remark(&failure.message);
    status.max(status::FAILED)
}

pub(crate) fn print_line(line: &str) {
    printed(writeln!(io::stdout(), "{line}"));
}

pub(crate) fn print_json(value: &impl Serialize) {
    print_line(&serde_json::to_string(value).unwrap_or_default());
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
    let _ = error.print();
    if !error.use_stderr() {
        return status::OK;
    }
    if std::env::args_os().any(|argument| argument == "--json") {
        let text = error.to_string();
        let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        report_failure(&Failure::invalid(message), true);
    }
    status::USAGE
}

//! Speaking the protocol on the process's own stdin and stdout.

use std::io::{self, BufRead, Read, Write};

use hookgate_protocol::{Hello, MARKER, serve, wire};

use crate::pipeline::Helper;

/// The option of `serve` for serving as if the controller had already said `hello`, which saves it a round trip.
pub const GREETING_ARGUMENT: &str = "--greet";
/// The status line that says so.
pub const GREETING: &str = "ready to greet";

/// Serves for [`GREETING_ARGUMENT`], and gives the exit status.
pub(crate) fn greet_and_serve(helper: &Helper) -> u8 {
    let Ok(mut stdout) = serve::raw_stdout() else { return 1 };
    if writeln!(stdout, "\n{MARKER}{GREETING}").is_err() {
        return 1;
    }
    let hello = io::Cursor::new(wire::request(0, "hello", &Hello::default()));
    serve::serve(helper, hello.chain(io::stdin()), stdout);
    0
}

/// Gives the exit status.
/// `after_script` skips the start-up script that a controller sends before it knows that a gate is listening.
pub(crate) fn serve(helper: &Helper, after_script: bool) -> u8 {
    let Ok(mut stdout) = serve::raw_stdout() else { return 1 };
    if writeln!(stdout, "\n{MARKER}ready").is_err() {
        return 1;
    }
    if after_script && io::stdin().lock().take(1 << 20).skip_until(b'\n').is_err() {
        return 1;
    }
    serve::serve(helper, io::stdin(), stdout);
    0
}

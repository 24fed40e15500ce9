//! Speaking the protocol on the process's own stdin and stdout.

use std::io::{self, BufRead, Read, Write};

use hookgate_protocol::{MARKER, serve};

use crate::pipeline::Helper;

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

//! `hookgate watch`.

use std::ffi::OsString;

use hookgate_protocol::Failure;
use hookgate_protocol::text::one_line;

use crate::globals::Globals;
use crate::output::remark;
use crate::workplace::{current_directory, given_directory};

/// The program is local even in an attached directory, since that is where an agent runs.
pub(crate) fn run(program: &[OsString], globals: &Globals) -> Result<u8, Failure> {
    if globals.json || globals.mask || globals.timeout.is_some() {
        return Err(Failure::invalid(
            "`watch` leaves the program's output and time to it; leave out --json, --mask and --timeout",
        ));
    }
    let directory = match &globals.cwd {
        None => current_directory()?,
        Some(_) => given_directory(globals)?.filter(|directory| directory.is_dir()).ok_or_else(|| {
            Failure::invalid(
                "`watch` needs a directory on this machine; for a host, set `[commands] watch = true` there",
            )
        })?,
    };
    hookgate_helper::run_watched(program, &directory, |warning| remark(&one_line(warning)))
}

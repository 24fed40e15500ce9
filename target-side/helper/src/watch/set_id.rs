//! The programs that cannot work under the watch, since it keeps a process from gaining rights.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::process::{getegid, geteuid};

const SET_USER: u32 = 0o4000;
/// Without the right to execute, that bit means something else.
const SET_GROUP: u32 = 0o2010;

/// Whether it would run with rights that this account lacks.
pub(crate) fn lends_rights(program: &Path) -> bool {
    let lends = |found: std::fs::Metadata| {
        let has = |bits: u32| found.is_file() && found.mode() & bits == bits;
        has(SET_USER) && found.uid() != geteuid().as_raw() || has(SET_GROUP) && found.gid() != getegid().as_raw()
    };
    !geteuid().is_root() && program.metadata().is_ok_and(lends)
}

/// The file that a shell in `directory` would run for this name, if that lends rights.
pub(crate) fn set_id_program(name: &Path, directory: &Path) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let program = match name.as_os_str().as_encoded_bytes().contains(&b'/') {
        true => directory.join(name),
        false => std::env::split_paths(&path).map(|it| it.join(name)).find(|it| it.is_file())?,
    };
    lends_rights(&program).then_some(program)
}

//! The files behind the programs that a command would run on an enforced host.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hookgate_shell::Run;
use rustix::fs::{Access, access};

use super::Scope;
use crate::facts::resolve_or_normalize;

const STICKY: u32 = 0o1000;

/// Whether the account could change the file, or put another in its place. Root could anywhere, so it is not asked.
pub(crate) fn account_can_replace(path: &Path) -> bool {
    let uid = rustix::process::geteuid().as_raw();
    let is_open = |level: &Path| {
        // In a sticky directory only what is one's own can be replaced, and that has been seen by now.
        let is_guarded = |found: &std::fs::Metadata| found.mode() & STICKY != 0 && level != path && path.exists();
        let is_writable = |found| !is_guarded(found) && access(level, Access::WRITE_OK).is_ok();
        level.metadata().as_ref().is_ok_and(|found| found.uid() == uid || is_writable(found))
    };
    uid != 0 && path.ancestors().chain(resolve_or_normalize(path).ancestors()).any(is_open)
}

impl Scope<'_> {
    /// The same for a command, which may be confined.
    pub(crate) fn command_can_replace(&self, path: &Path) -> bool {
        let resolved = resolve_or_normalize(path);
        let is_within = |directory: &PathBuf| path.starts_with(directory) || resolved.starts_with(directory);
        let is_in_reach = self.host.rules.confinement.as_ref().is_none_or(|it| it.write.iter().any(is_within));
        is_in_reach && account_can_replace(path)
    }

    /// The program or its script, if a command could have rewritten that.
    pub(crate) fn rewritable_part_of(&self, run: &Run) -> Option<PathBuf> {
        let name = run.argv.first()?.known().filter(|name| !name.contains('/'));
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut on_path = name.into_iter().flat_map(|name| std::env::split_paths(&path).map(move |it| it.join(name)));
        let program = on_path.find(|candidate| candidate.is_file());
        // An earlier step may make a script that is not there yet.
        let files = run.possible_scripts().into_iter().filter(|it| it.is_file()).chain(run.script());
        program.into_iter().chain(files).find(|file| self.command_can_replace(file))
    }
}

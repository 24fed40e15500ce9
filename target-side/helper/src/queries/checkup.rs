//! What is wrong with a host's set-up although its settings parse. `doctor` shows it.

use std::io::{self, Write};

use hookgate_protocol::Failure;
use hookgate_protocol::text::show_path;

use crate::audit::Audit;
use crate::keep::Visit;
use crate::scope::Scope;
use crate::store::Store;
use crate::sys;

/// What keeps events from being served as they should be.
pub(super) fn faults(scope: &Scope, audit: &Audit) -> Vec<String> {
    let (host, mut found) = (&scope.host, Vec::new());
    if let Err(error) = try_log(audit, scope.wants_syslog()) {
        let failure = Failure::io(format_args!("the audit log {} cannot be written", show_path(audit.path())), error);
        let result =
            if host.requires_log() { "an enforced host refuses changes and commands" } else { "records are lost" };
        found.push(format!("{failure}; until it can, {result}"));
    }
    if let Some(lack) = host.confinement().and_then(|confinement| confinement.lack) {
        found.push(format!("this kernel cannot do what [confine] states ({lack}), so commands are refused"));
    }
    if host.rules.enforced && !scope.dirs.home.is_dir() {
        found.push(format!("the account's home {} does not exist; create it", show_path(&scope.dirs.home)));
    }
    found
}

/// Finds out whether a record could be written and kept, without adding one.
fn try_log(audit: &Audit, syslog: bool) -> io::Result<()> {
    // Opening a FIFO would block, and a device keeps nothing.
    if audit.path().metadata().is_ok_and(|log| !log.is_file()) {
        return Err(io::Error::other("it is not a regular file, so remove it"));
    }
    audit.probe(syslog)?;
    // A file on a full disk still opens, so a nameless one beside it is written to.
    let log = audit.path().canonicalize()?;
    match tempfile::tempfile_in(log.parent().unwrap_or(&log)) {
        // An operator may let the account append to its log and do no more.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        trial => trial?.write_all(&[0; 4096]),
    }
}

/// What is probably not meant.
pub(super) fn warnings(scope: &Scope) -> Vec<String> {
    let (host, mut found) = (&scope.host, Vec::new());
    if let Some(project) = scope.project.as_ref().filter(|project| !project.root.is_dir()) {
        found.push(format!("the project {} does not exist; correct its path", show_path(&project.root)));
    }
    if let Some(path) = host.project.as_ref().filter(|_| scope.project.is_none()) {
        found.push(format!("{} is a home or above one, so it is no project; name a directory in it", show_path(path)));
    }
    let undo = &scope.settings.undo;
    if let Some(error) = Store::of(scope.dirs).allowance(Visit::limits(scope), 0).err().filter(|_| undo.enabled.value) {
        let failure = Failure::io(
            format_args!("the undo store {} cannot be written", show_path(&scope.dirs.undo_store())),
            error,
        );
        found.push(format!("{failure}; until it can, an agent is asked about each loss"));
    }
    for bound in host.rules.confinement.iter().flat_map(|confinement| &confinement.write) {
        let shown = show_path(bound);
        if !bound.exists() {
            found.push(format!("[confine] names {shown}, which does not exist; correct it"));
        } else if scope.dirs.home.starts_with(bound) {
            found.push(format!(
                "[confine] names {shown}, so a script can change the login files; name less than the home"
            ));
        }
    }
    if let Some(cause) = scope.wants_watch().then(sys::obstacle_to_watching).flatten().filter(|_| !sys::has_watcher()) {
        found.push(format!("commands run unwatched, since {cause}; set `[commands] watch = false` to accept that"));
    }
    found.extend(super::provisos::unmet(scope));
    found
}

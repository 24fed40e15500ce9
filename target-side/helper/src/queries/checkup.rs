//! What is wrong with a host's set-up although its settings parse. `doctor` shows it.

use hookgate_protocol::Failure;
use hookgate_protocol::text::show_path;

use crate::audit::Audit;
use crate::scope::Scope;

/// What keeps events from being served as they should be.
pub(super) fn faults(scope: &Scope, audit: &Audit) -> Vec<String> {
    let (host, mut found) = (&scope.host, Vec::new());
    if let Some(Err(error)) = host.rules.enforced.then(|| audit.probe(scope.wants_syslog())) {
        let failure = Failure::io(format_args!("the audit log {} cannot be written", show_path(audit.path())), error);
        let result =
            if host.requires_log() { "an enforced host refuses changes and commands" } else { "records are lost" };
        found.push(format!("{failure}; until it can, {result}"));
    }
    if host.confinement().is_some_and(|confinement| !confinement.enforceable) {
        found.push("[confine] needs Landlock, in Linux 6.2 or later; without it commands are refused".into());
    }
    if host.rules.enforced && !scope.dirs.home.is_dir() {
        found.push(format!("the account's home {} does not exist; create it", show_path(&scope.dirs.home)));
    }
    found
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
    found
}

//! The provisos of `docs/security.md` that do not hold on an enforced host, as far as the account can see.

use std::fs;
use std::path::{Path, PathBuf};

use hookgate_config::Decision;
use hookgate_protocol::text::show_path;

use crate::audit::AUTH_INFO;
use crate::scope::{Scope, account_can_replace};
use crate::sys::{self, Bound};

const SSHD_CONFIG: &str = "/etc/ssh/sshd_config";
/// Each lets a confined command have something done unconfined.
const SERVICE_SOCKETS: [&str; 3] = ["/run/docker.sock", "/run/podman/podman.sock", "/run/user/UID/bus"];

fn ownership(scope: &Scope, found: &mut Vec<String>) {
    if rustix::process::geteuid().is_root() {
        found.push("the account is root, which the gate cannot bind; give the agent an account of its own".into());
    }
    let directory = scope.host.rules.path.parent().unwrap_or(Path::new("/"));
    let hooks =
        scope.host.file.hooks.iter().filter_map(|hook| Some(directory.join(hook.run.split_whitespace().next()?)));
    let actions =
        scope.host.file.actions.iter().flat_map(|action| action.run.iter().filter(|word| word.starts_with('/')));
    let files = [scope.host.rules.path.clone()].into_iter().chain(sys::own_executable()).chain(hooks);
    for file in files.chain(actions.map(PathBuf::from)).filter(|file| file.is_file() && account_can_replace(file)) {
        found.push(format!(
            "the account can replace {}; give it and the directories above it to root",
            show_path(&file)
        ));
    }
}

fn policy(scope: &Scope, found: &mut Vec<String>) {
    let file = &scope.host.file;
    if scope.host.digest.is_none() {
        found.push(format!(
            "there is no host policy at {}, so only the defaults hold",
            show_path(&scope.host.rules.path)
        ));
    } else if file.confine.is_none() && file.commands.default != Some(Decision::Deny) {
        found.push("without [confine] or an allow-list, one script can get round the gate".into());
    }
    found.extend(file.client_approvals.then(|| "client_approvals is on, so any client can claim a yes".into()));
    if file.gate.as_ref().is_some_and(|gate| gate.transfers) && !scope.host.rules.serves_transfers {
        found.push("transfers cannot be masked, so `[secrets] mask` keeps them off".into());
    }
    if std::env::var_os(AUTH_INFO).is_none() {
        found.push("the log cannot name the key that logged in; set `ExposeAuthInfo yes` in sshd_config".into());
    }
}

fn confinement(scope: &Scope, found: &mut Vec<String>) {
    let Some(confinement) = &scope.host.rules.confinement else { return };
    let is_writable = |path: &Path| confinement.write.iter().any(|directory| path.starts_with(directory));
    let logins = [&scope.dirs.state, &scope.dirs.config, &scope.dirs.home.join(".ssh")].map(PathBuf::clone);
    for path in logins.iter().filter(|path| is_writable(path) && !is_writable(&scope.dirs.home)) {
        found.push(format!("[confine] lets a script change {}; leave that out", show_path(path)));
    }
    for path in confinement.hide.iter().filter(|path| is_writable(path)) {
        found.push(format!(
            "a script can rename the hidden {}, and read it then; move it out of `write`",
            show_path(path)
        ));
    }
    let with_tcp = [Bound::Udp, Bound::Sockets].into_iter().filter(|_| confinement.tcp.is_some());
    for bound in with_tcp.chain([Bound::Signals]).filter(|bound| !sys::can_bound(*bound)) {
        found.push(format!("this kernel leaves a way open: {}", bound.need()));
    }
    let uid = rustix::process::geteuid().as_raw().to_string();
    let sockets = SERVICE_SOCKETS.map(|socket| socket.replace("UID", &uid));
    let is_open = |socket: &&String| {
        confinement.sockets.is_none() && rustix::fs::access(*socket, rustix::fs::Access::WRITE_OK).is_ok()
    };
    for socket in sockets.iter().filter(is_open) {
        found.push(format!("a command can have programs started unconfined through {socket}; take that access away"));
    }
}

/// sshd's settings cannot be worked out here, so a key is doubted only if they force the gate nowhere.
fn keys(scope: &Scope, found: &mut Vec<String>) {
    let included = fs::read_dir(format!("{SSHD_CONFIG}.d")).into_iter().flatten().flatten().map(|entry| entry.path());
    let names_gate = |line: &str| !line.trim_start().starts_with('#') && line.contains("hookgate-helper");
    let may_force = |file: PathBuf| fs::read_to_string(file).map_or(true, |text| text.lines().any(names_gate));
    if included.chain([SSHD_CONFIG.into()]).any(may_force) {
        return;
    }
    let file = scope.dirs.home.join(".ssh/authorized_keys");
    let text = fs::read_to_string(&file).unwrap_or_default();
    for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty() && !line.starts_with('#')) {
        if !names_gate(line) || !line.contains("restrict") {
            found.push(format!("the key on line {number} of {} lacks `restrict` or the gate", show_path(&file)));
        }
    }
}

pub(super) fn unmet(scope: &Scope) -> Vec<String> {
    let mut found = Vec::new();
    if scope.host.rules.enforced {
        [ownership, policy, confinement, keys].iter().for_each(|check| check(scope, &mut found));
    }
    found
}

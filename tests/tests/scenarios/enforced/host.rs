//! A real sshd whose one account is behind the gate.
//!
//! As root, sshd runs in a private mount namespace where the unprivileged account `deploy` exists. An ordinary user
//! can log in only as itself, so there the gate runs in a user namespace, where that user's policy file is root's.
//! Either way /dev is private, and /dev/log leads to a socket of the test's own.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;

use hookgate_tests::*;

pub(super) const AUDIT_LOG: &str = "~/.local/state/hookgate/audit.jsonl";
const DEPLOY_UID: &str = "61234";

/// Takes the operator's directory, then the command to run in the namespace.
const PRIVATE_MOUNTS: &str = r#"set -e
mount -t tmpfs -o mode=755 none "$1/dev"
for device in null zero urandom random; do : >"$1/dev/$device"; mount --bind "/dev/$device" "$1/dev/$device"; done
ln -s /proc/self/fd "$1/dev/fd"
ln -s fd/0 "$1/dev/stdin"
ln -s fd/2 "$1/dev/stderr"
ln -s "$1/syslog" "$1/dev/log"
mount --rbind "$1/dev" /dev
mount --bind "$1/passwd" /etc/passwd
shift
exec "$@""#;

pub(super) struct Enforced {
    world: World,
    /// The operator's files: the helper, the policy and host hooks.
    pub(super) etc: PathBuf,
}

impl std::ops::Deref for Enforced {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

fn is_possible() -> bool {
    let probe = Call::new("unshare").args(if is_root() { ["-m"] } else { ["-Urm"] });
    let probe = probe.args(["mount", "-t", "tmpfs", "none", "/var/tmp"]).run();
    if probe.status != 0 {
        // Not eprintln, which the test runner would hide.
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        let _ =
            writeln!(std::io::stderr(), "SKIPPED {test}: it needs a private mount namespace: {}", probe.stderr.trim());
    }
    probe.status == 0
}

/// Runs a scenario on a host with the fixture in its account's home, and this host policy.
pub(super) fn enforced(policy: &str, scenario: impl FnOnce(&Enforced)) {
    if !is_possible() {
        return;
    }
    let mut world = World::local();
    let (etc, home) = (world.root.join("etc"), world.root.join("box/home"));
    let [etc_text, home_text] = [&etc, &home].map(|path| path.to_str().unwrap().to_owned());
    world.mkdir(etc.join("dev"));
    world.chmod(&world.root, 0o755);
    world.script(etc.join("mounts"), PRIVATE_MOUNTS);
    // The build directory may be closed to another account.
    Call::new("cp").arg(binary("hookgate-helper")).arg(&etc).run().ok();

    let gate = format!("{etc_text}/hookgate-helper gate --host-policy {etc_text}/policy.toml");
    let mounts = format!("{etc_text}/mounts");
    let sshd = SshdBuilder::default().env("PATH", "/usr/bin:/bin");
    let sshd = sshd.config(format!("AuthorizedKeysFile {home_text}/.ssh/authorized_keys"));
    let (sshd, uid) = (sshd.config("ExposeAuthInfo yes"), if is_root() { DEPLOY_UID } else { "0" });
    world.put(etc.join("passwd"), world.text("/etc/passwd") + &format!("deploy:*:{uid}:{uid}::{home_text}:/bin/bash\n"));
    let (sshd, command) = if is_root() {
        (sshd.client_config("User deploy").under(["unshare", "-m", &mounts, &etc_text]), gate)
    } else {
        (sshd, format!("unshare -Urm {mounts} {etc_text} {gate}"))
    };
    world.add_host("box", sshd.key_options(format!("restrict,command=\"{command}\"")));
    world.enrol("box");
    world.fixture();
    world.put("~/.ssh/authorized_keys", world.bytes(world.sshd().dir.join("authorized_keys")));
    let host = Enforced { world, etc };
    host.policy(policy);
    host.hand_over();
    scenario(&host);
}

impl Enforced {
    pub(super) fn policy_file(&self) -> PathBuf {
        self.etc.join("policy.toml")
    }

    /// `{project}`, `{home}` and `{etc}` stand for those directories.
    pub(super) fn policy(&self, toml: &str) {
        let toml = toml.replace("{project}", &self.abs(".")).replace("{home}", &self.abs("~"));
        self.put(self.policy_file(), toml.replace("{etc}", self.etc.to_str().unwrap()));
        self.chmod(self.policy_file(), 0o644);
    }

    /// Makes the account the owner of all in its home, so that file permissions are never what stops it.
    pub(super) fn hand_over(&self) {
        self.give_away(&self.path("~"));
    }

    pub(super) fn give_away(&self, path: &std::path::Path) {
        if is_root() {
            Call::new("chown").args(["-hR", &format!("{DEPLOY_UID}:{DEPLOY_UID}")]).arg(path).run().ok();
        }
    }

    pub(super) fn account(&self) -> String {
        if is_root() { "deploy".into() } else { user() }
    }

    /// `hookgate-helper approve`, as root on the host.
    pub(super) fn approve(&self, arguments: &[&str]) -> Output {
        self.as_operator("approve").arg("--host-policy").arg(self.policy_file()).args(arguments).run()
    }

    pub(super) fn as_operator(&self, command: &str) -> Call {
        let call = Call::new("unshare").arg(if is_root() { "-m" } else { "-Urm" }).env("PATH", "/usr/bin:/bin");
        call.args([self.etc.join("mounts"), self.etc.clone(), self.etc.join("hookgate-helper")]).args([command, "--account", "deploy"])
    }

    /// A shell on the client, in which `ssh`, `scp`, `sftp`, `rsync` and `git` know the host.
    pub(super) fn client(&self, script: &str) -> Output {
        let config = self.ssh_config().display().to_string();
        let start = format!("scp() {{ command scp -F {config} \"$@\"; }}; sftp() {{ command sftp -F {config} \"$@\"; }}");
        let call = self.on_controller("bash").args(["-ec", &format!("{start}; {}", script.replace("{project}", &self.abs(".")))]);
        call.env("RSYNC_RSH", format!("ssh -F {config}")).env("GIT_SSH_COMMAND", format!("ssh -F {config}")).run()
    }

    /// Plain `ssh box COMMAND`, which starts in the home.
    pub(super) fn ssh(&self, command: &str) -> Output {
        self.plain_ssh(["box", command]).stdin("").run()
    }

    /// Speaks the protocol straight to the gate, as a client other than hookgate would.
    pub(super) fn raw_client(&self) -> Rpc {
        let mut rpc = Rpc::start(self.plain_ssh(["box", "sh -s hookgate"]));
        rpc.process.send("\n");
        while !rpc.process.line().ends_with("ready") {}
        rpc.context = json!({"cwd": "~/proj", "project": "~/proj"});
        rpc
    }

    pub(super) fn records(&self) -> Vec<Value> {
        self.text(AUDIT_LOG).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub(super) fn start_syslog(&self) -> UnixDatagram {
        let path = self.etc.join("syslog");
        let socket = UnixDatagram::bind(&path).unwrap();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o666)).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket
    }
}

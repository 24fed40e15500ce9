//! A real OpenSSH server on loopback, with throwaway keys and a home of its own.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use crate::{Call, Home, eventually, is_root};

/// Makes a key of a type that `ssh-keygen -t` knows, and returns the public key's line.
pub fn keygen(path: &Path, kind: &str, passphrase: &str) -> String {
    let size: &[&str] = if kind == "rsa" { &["-b", "2048"] } else { &[] };
    Call::new("ssh-keygen")
        .args(["-q", "-C", "", "-t", kind, "-N", passphrase])
        .args(size)
        .arg("-f")
        .arg(path)
        .run()
        .ok();
    fs::read_to_string(path.with_added_extension("pub")).unwrap().trim().into()
}

#[derive(Clone, Default)]
#[must_use]
pub struct SshdBuilder {
    config: Vec<String>,
    pub(crate) client_config: Vec<String>,
    env: BTreeMap<String, String>,
    key_options: Option<String>,
    host_key_kinds: Vec<String>,
    without_sftp: bool,
    wrapper: Vec<String>,
    pub(crate) unknown: bool,
}

impl SshdBuilder {
    /// A line of sshd_config. It comes before the defaults, so it wins; use [`SshdBuilder::env`] for `SetEnv`.
    pub fn config(mut self, line: impl Into<String>) -> Self {
        self.config.push(line.into());
        self
    }

    /// A line at the top of this host's block in the client's configuration.
    pub fn client_config(mut self, line: impl Into<String>) -> Self {
        self.client_config.push(line.into());
        self
    }

    /// A variable of the remote account. `{home}` in the value stands for its home.
    pub fn env(mut self, name: &str, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// The options before the client's key in authorized_keys, such as `restrict,command="..."`.
    pub fn key_options(self, options: impl Into<String>) -> Self {
        Self { key_options: Some(options.into()), ..self }
    }

    /// Adds a host key: `ed25519`, `ecdsa` or `rsa`. With none named there is one of `ed25519`.
    pub fn host_key(mut self, kind: &str) -> Self {
        self.host_key_kinds.push(kind.into());
        self
    }

    /// Starts sshd through a command that ends by executing its arguments, such as `unshare -m`.
    pub fn under(self, wrapper: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { wrapper: wrapper.into_iter().map(Into::into).collect(), ..self }
    }

    pub fn without_sftp(self) -> Self {
        Self { without_sftp: true, ..self }
    }

    /// Leaves the host out of known_hosts.
    pub fn unknown(self) -> Self {
        Self { unknown: true, ..self }
    }

    pub(crate) fn start(mut self, alias: &str, dir: PathBuf, client_key: &str) -> Sshd {
        let account = Home::create(dir.join("home"), Some(alias));
        if self.host_key_kinds.is_empty() {
            self.host_key_kinds.push("ed25519".into());
        }
        let key_path = |kind| dir.join(format!("host_{kind}"));
        let host_keys = self.host_key_kinds.iter().map(|kind| keygen(&key_path(kind), kind, "")).collect();
        let options = self.key_options.map(|options| options + " ").unwrap_or_default();
        fs::write(dir.join("authorized_keys"), format!("{options}{client_key}\n")).unwrap();

        self.env.entry("HOME".into()).or_insert("{home}".into());
        self.env.entry("PATH".into()).or_insert(std::env::var("PATH").unwrap_or_default());
        self.env.entry("GIT_CONFIG_NOSYSTEM".into()).or_insert("1".into());
        let home = account.abs("~");
        let variables = self.env.iter().map(|(name, value)| format!(" \"{name}={}\"", value.replace("{home}", &home)));
        let mut lines = self.config;
        lines.extend(self.host_key_kinds.iter().map(|kind| format!("HostKey {}", key_path(kind).display())));
        lines.push(format!("SetEnv{}", variables.collect::<String>()));
        lines.push(format!("AuthorizedKeysFile {}/authorized_keys", dir.display()));
        lines.extend((!self.without_sftp).then(|| format!("Subsystem sftp internal-sftp -d {home}")));
        lines.push(DEFAULTS.into());
        fs::write(dir.join("sshd_config"), lines.join("\n")).unwrap();

        let mut sshd = Sshd { account, dir, port: 0, host_keys, wrapper: self.wrapper, process: None };
        // Another test may take the port between our choosing it and sshd's binding it.
        let started = (0..10).any(|_| {
            sshd.port = TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).unwrap().port();
            sshd.try_start()
        });
        assert!(started, "sshd did not start: {}", sshd.log());
        sshd
    }
}

const DEFAULTS: &str = "\
ListenAddress 127.0.0.1\nPidFile none\nStrictModes no\nUsePAM no\nUseDNS no\nPermitUserRC no\n\
PermitRootLogin prohibit-password\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n\
PrintMotd no\nMaxStartups 200\nLogLevel VERBOSE\n";

/// Dereferences to the home of its account. The server ends when this is dropped.
pub struct Sshd {
    account: Home,
    /// Holds `sshd_config`, `authorized_keys`, `host_<kind>`, `log` and `home`.
    pub dir: PathBuf,
    pub port: u16,
    /// Public, as `type base64`.
    pub host_keys: Vec<String>,
    wrapper: Vec<String>,
    process: Option<Child>,
}

impl std::ops::Deref for Sshd {
    type Target = Home;

    fn deref(&self) -> &Home {
        &self.account
    }
}

fn sshd_program() -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let directories = std::env::split_paths(&path).chain(["/usr/sbin", "/usr/local/sbin"].map(PathBuf::from));
    let found = directories.map(|directory| directory.join("sshd")).find(|sshd| sshd.is_absolute() && sshd.exists());
    found.expect("the tests need sshd; install the package openssh-server")
}

impl Sshd {
    fn try_start(&mut self) -> bool {
        if is_root() {
            fs::create_dir_all("/run/sshd").unwrap();
        }
        let log = self.dir.join("log");
        fs::write(&log, "").unwrap();
        let wrapper: Vec<&std::ffi::OsStr> = self.wrapper.iter().map(AsRef::as_ref).collect();
        let call = Call::new(sshd_program()).args(["-D", "-p", &self.port.to_string(), "-f"]);
        let mut command = call.arg(self.dir.join("sshd_config")).arg("-E").arg(&log).command_under(&wrapper);
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let listens = || self.log().contains("Server listening on");
        eventually("sshd listens", || listens() || child.try_wait().unwrap().is_some());
        let started = listens();
        self.process = Some(child);
        started
    }

    /// The listener's process id.
    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("sshd runs").id()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.dir.join("log")).unwrap_or_default()
    }

    /// The processes below the listener, parents first: sessions, helpers and their commands.
    pub fn descendants(&self) -> Vec<u32> {
        let parent_of = |pid: u32| -> Option<u32> {
            let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
            stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
        };
        let pids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let all: Vec<(u32, Option<u32>)> = pids.map(|pid| (pid, parent_of(pid))).collect();
        let (mut found, mut next) = (vec![self.pid()], 0);
        while let Some(&parent) = found.get(next) {
            found.extend(all.iter().filter(|(_, of)| *of == Some(parent)).map(|(pid, _)| pid));
            next += 1;
        }
        found.split_off(1)
    }

    /// Kills the listener and everything below it, as a power cut would.
    pub fn stop(&mut self) {
        if self.process.as_mut().is_some_and(|child| child.try_wait().unwrap().is_none()) {
            for pid in self.descendants().into_iter().filter_map(|pid| rustix::process::Pid::from_raw(pid as i32)) {
                let _ = rustix::process::kill_process(pid, rustix::process::Signal::KILL);
            }
        }
        if let Some(mut child) = self.process.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }

    /// Starts again on the same port, reading `sshd_config` and the host keys afresh.
    pub fn restart(&mut self) {
        self.stop();
        assert!(self.try_start(), "sshd did not restart: {}", self.log());
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.stop();
    }
}

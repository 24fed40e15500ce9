//! A controller and its hosts, in one scratch directory.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;

use serde_json::json;

use crate::{Call, Home, Output, Rpc, Sshd, SshdBuilder, binary, keygen};

/// Dereferences to the target's [`Home`]: the first host's if there is one, else the controller's.
pub struct World {
    /// Outside every home, repository and temporary root.
    pub root: PathBuf,
    pub controller: Home,
    pub hosts: Vec<Sshd>,
}

impl std::ops::Deref for World {
    type Target = Home;

    fn deref(&self) -> &Home {
        self.hosts.first().map_or(&self.controller, |host| host)
    }
}

fn append(path: &Path, text: &str) {
    let mut file = fs::File::options().create(true).append(true).open(path).unwrap();
    file.write_all(text.as_bytes()).unwrap();
}

impl World {
    pub fn local() -> Self {
        // /tmp is a temporary root, and the build directory lies inside a repository.
        let root =
            tempfile::Builder::new().prefix("hg-").tempdir_in("/var/tmp").unwrap().keep().canonicalize().unwrap();
        let world = Self { controller: Home::create(root.join("home"), None), hosts: Vec::new(), root };
        fs::write(world.ssh_config(), "").unwrap();
        fs::write(world.known_hosts(), "").unwrap();
        world
    }

    /// With the host `box`.
    pub fn ssh() -> Self {
        Self::ssh_with(SshdBuilder::default())
    }

    pub fn ssh_with(builder: SshdBuilder) -> Self {
        let mut world = Self::local();
        world.add_host("box", builder);
        world
    }

    /// Starts another sshd, adds it to the SSH configuration, and returns its home.
    pub fn add_host(&mut self, alias: &str, builder: SshdBuilder) -> Home {
        let key = self.client_key();
        let public = fs::read_to_string(key.with_extension("pub")).unwrap_or_else(|_| keygen(&key, "ed25519", ""));
        let sshd = builder.clone().start(alias, self.root.join(alias), public.trim());
        let (extra, port, known_hosts) = (builder.client_config.join("\n"), sshd.port, self.known_hosts());
        let block = format!(
            "Host {alias}\n{extra}\nHostName 127.0.0.1\nPort {port}\nIdentityFile {}\nIdentitiesOnly yes\n\
             UserKnownHostsFile {}\nGlobalKnownHostsFile /dev/null\n",
            key.display(),
            known_hosts.display()
        );
        append(&self.ssh_config(), &block);
        for host_key in sshd.host_keys.iter().filter(|_| !builder.unknown) {
            append(&known_hosts, &format!("[127.0.0.1]:{port} {host_key}\n"));
        }
        let home = Home::clone(&sshd);
        self.hosts.push(sshd);
        home
    }

    /// The sshd of the first host.
    pub fn sshd(&self) -> &Sshd {
        &self.hosts[0]
    }

    pub fn ssh_config(&self) -> PathBuf {
        self.root.join("ssh_config")
    }

    pub fn known_hosts(&self) -> PathBuf {
        self.root.join("known_hosts")
    }

    pub fn client_key(&self) -> PathBuf {
        self.root.join("client_key")
    }

    /// Enrols a host with the project `~/proj`, by writing `hosts.toml`: no connection is made.
    pub fn enrol(&self, alias: &str) {
        let file = "~/.config/hookgate/hosts.toml";
        if !self.controller.exists(file) {
            self.controller.put(file, "version = 1\n");
        }
        append(&self.controller.path(file), &format!("\n[hosts.\"{alias}\"]\nproject = \"~/proj\"\n"));
    }

    /// Spares the first host the upload, which is slow in a build that is not optimised.
    pub fn cache_helper(&self) {
        static DIGEST: LazyLock<String> =
            LazyLock::new(|| Call::new(binary("hookgate-helper")).arg("digest").run().ok().text());
        self.mkdir("~/.cache/hookgate/helpers");
        let cached = self.path(format!("~/.cache/hookgate/helpers/helper-{}", DIGEST.trim()));
        Call::new("cp").arg(binary("hookgate-helper")).arg(cached).run().ok();
    }

    /// Any program on the controller, in its `~/proj`, with the variables that hookgate needs.
    pub fn on_controller(&self, program: impl AsRef<OsStr>) -> Call {
        self.controller.program(program).env("HOOKGATE_SSH_CONFIG", self.ssh_config())
    }

    /// `hookgate ARGS` on the controller, in its own `~/proj`.
    pub fn bare(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Call {
        self.on_controller(binary("hookgate")).args(args)
    }

    /// `hookgate -C <the target's ~/proj> ARGS`.
    pub fn hookgate(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Call {
        self.hookgate_in(".", args)
    }

    /// The same in another directory of the target.
    pub fn hookgate_in(&self, cwd: &str, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Call {
        self.bare(["-C", &self.place(cwd)]).args(args)
    }

    #[track_caller]
    pub fn run(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Output {
        self.hookgate(args).run()
    }

    /// Runs `hookgate --json ARGS` in the target's project.
    #[track_caller]
    pub fn json(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Output {
        self.hookgate(["--json"]).args(args).run()
    }

    /// Runs `hookgate --json check ARGS` in the target's project.
    #[track_caller]
    pub fn check(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Output {
        self.hookgate(["--json", "check"]).args(args).run()
    }

    /// Runs `hookgate --json write PATH` in the target's project.
    #[track_caller]
    pub fn write(&self, path: impl AsRef<OsStr>, content: impl AsRef<[u8]>) -> Output {
        self.hookgate(["--json", "write"]).arg(path).stdin(content).run()
    }

    /// Runs `hookgate trust` in the target's project, and says yes.
    #[track_caller]
    pub fn trust(&self) -> Output {
        self.hookgate(["trust"]).answer("y").ok()
    }

    /// `hookgate rpc`, with the target's project as working directory and project.
    pub fn rpc(&self) -> Rpc {
        let mut rpc = Rpc::start(self.bare(["rpc"]));
        rpc.context = json!({"cwd": self.place("."), "project": self.place(".")});
        rpc
    }

    /// The system's `ssh`, with this world's configuration.
    pub fn plain_ssh(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Call {
        self.on_controller("ssh").arg("-F").arg(self.ssh_config()).args(args)
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if !self.hosts.is_empty() {
            let mut disconnect = self.bare(["host", "disconnect"]).dir(&self.root).command();
            let _ = disconnect.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status();
        }
        self.hosts.clear();
        if std::env::var_os("HOOKGATE_TEST_KEEP").is_some() {
            eprintln!("kept {}", self.root.display());
        } else if fs::remove_dir_all(&self.root).is_err() {
            // A test took permissions away.
            let _ = Call::new("chmod").args(["-R", "u+rwX"]).arg(&self.root).command().status();
            let _ = fs::remove_dir_all(&self.root);
        }
    }
}

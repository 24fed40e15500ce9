//! Where one account keeps hookgate's files.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;

use crate::agent_files::{self, MovableFile};

/// The policy that binds every account of a host.
pub const HOST_POLICY: &str = "/etc/hookgate/policy.toml";
/// Relative to the project's root.
pub const PROJECT_POLICY: &str = ".hookgate/policy.toml";
/// The name of the directory that holds what is kept for undo.
pub const UNDO_STORE: &str = "undo-store";
/// The name of the directory that holds the jobs, with their unmasked output.
pub const JOB_SPOOL: &str = "job-spool";
/// Where a helper is kept, in a private directory, when the home cannot hold it.
pub const SHARED_DIRECTORIES: [&str; 3] = ["/var/tmp", "/tmp", "/dev/shm"];

/// One account's directories, as its environment names them.
#[derive(Clone, Debug)]
pub struct Dirs {
    /// `$HOME`, with links resolved.
    pub home: PathBuf,
    /// `$XDG_CONFIG_HOME`, which other tools' settings share.
    pub config_home: PathBuf,
    /// The account's policy and its enrolled hosts.
    pub config: PathBuf,
    /// Trust records, approvals, the audit log and what is kept for undo.
    pub state: PathBuf,
    /// What hookgate can make again.
    pub cache: PathBuf,
    /// What hookgate has installed, such as an agent's plugin.
    pub data: PathBuf,
    /// Sockets, if the system has a directory for them.
    pub runtime: Option<PathBuf>,
    /// Pi's settings, some of which hookgate reads as policy.
    pub pi_agent: PathBuf,
    /// The directory that each variable of [`agent_files::movable`] names, if it names one.
    pub by_variable: BTreeMap<&'static str, PathBuf>,
}

fn absolute(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// An agent takes a relative value from its working directory, which its hooks share.
fn named_by(variable: &str) -> Option<PathBuf> {
    std::path::absolute(env::var_os(variable)?).ok()
}

fn directory_of(file: &MovableFile) -> Option<PathBuf> {
    let directory = named_by(file.variable)?;
    Some(if file.resolves_links { directory.canonicalize().unwrap_or(directory) } else { directory })
}

impl Dirs {
    /// Never consults the passwd database: a static binary can crash in NSS, and the uid may have no entry.
    pub fn from_env() -> Self {
        let home = absolute("HOME").unwrap_or_else(|| "/".into());
        let home = home.canonicalize().unwrap_or(home);
        let base = |variable, default| absolute(variable).unwrap_or_else(|| home.join(default));
        let config_home = base("XDG_CONFIG_HOME", ".config");
        let pi_agent = match env::var("PI_CODING_AGENT_DIR").as_deref().map(|dir| dir.strip_prefix("~/")) {
            Ok(Some(relative)) => home.join(relative),
            _ => named_by("PI_CODING_AGENT_DIR").unwrap_or_else(|| home.join(".pi/agent")),
        };
        let mut by_variable: BTreeMap<_, _> =
            agent_files::movable().iter().filter_map(|file| Some((file.variable, directory_of(file)?))).collect();
        by_variable.insert("XDG_CONFIG_HOME", config_home.clone());
        by_variable.insert("PI_CODING_AGENT_DIR", pi_agent.clone());
        Self {
            config: config_home.join("hookgate"),
            state: base("XDG_STATE_HOME", ".local/state").join("hookgate"),
            cache: base("XDG_CACHE_HOME", ".cache").join("hookgate"),
            data: base("XDG_DATA_HOME", ".local/share").join("hookgate"),
            runtime: absolute("XDG_RUNTIME_DIR").map(|dir| dir.join("hookgate")),
            by_variable,
            config_home,
            pi_agent,
            home,
        }
    }

    /// Where the files of [`agent_files::movable`] lie for this account.
    pub fn movable_agent_files(&self) -> impl Iterator<Item = PathBuf> {
        agent_files::movable().iter().filter_map(|file| Some(self.by_variable.get(file.variable)?.join(file.name)))
    }

    /// The policy that the account's owner writes.
    pub fn account_policy(&self) -> PathBuf {
        self.config.join("policy.toml")
    }

    /// BharatCode's settings, whose hooks hookgate also runs.
    pub fn bharatcode_config(&self) -> PathBuf {
        self.config_home.join("bharatcode/config.json")
    }

    /// The list of enrolled hosts.
    pub fn hosts(&self) -> PathBuf {
        self.config.join("hosts.toml")
    }

    /// The list of attached directories.
    pub fn attached(&self) -> PathBuf {
        self.config.join("attached.toml")
    }

    /// What is kept for undo.
    pub fn undo_store(&self) -> PathBuf {
        self.state.join(UNDO_STORE)
    }

    /// The digests of the project files that a person has trusted.
    pub fn trust_records(&self) -> PathBuf {
        self.state.join("trust.json")
    }
}

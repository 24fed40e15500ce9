//! Where one account keeps hookgate's files.

use std::env;
use std::path::PathBuf;

pub const HOST_POLICY: &str = "/etc/hookgate/policy.toml";
/// Relative to the project's root.
pub const PROJECT_POLICY: &str = ".hookgate/policy.toml";
/// Where a helper is kept, in a private directory, when the home cannot hold it.
pub const SHARED_DIRECTORIES: [&str; 3] = ["/var/tmp", "/tmp", "/dev/shm"];

#[derive(Clone, Debug)]
pub struct Dirs {
    pub home: PathBuf,
    /// `$XDG_CONFIG_HOME`, which other tools' settings share.
    pub config_home: PathBuf,
    pub config: PathBuf,
    pub state: PathBuf,
    pub cache: PathBuf,
    pub data: PathBuf,
    pub runtime: Option<PathBuf>,
    pub pi_agent: PathBuf,
    /// Set only where a variable has moved that agent's directory.
    pub claude: Option<PathBuf>,
    pub codex: Option<PathBuf>,
    pub gemini: Option<PathBuf>,
}

fn absolute(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

fn moved(variable: &str) -> Option<PathBuf> {
    std::path::absolute(env::var_os(variable)?).ok()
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
            _ => base("PI_CODING_AGENT_DIR", ".pi/agent"),
        };
        Self {
            config: config_home.join("hookgate"),
            state: base("XDG_STATE_HOME", ".local/state").join("hookgate"),
            cache: base("XDG_CACHE_HOME", ".cache").join("hookgate"),
            data: base("XDG_DATA_HOME", ".local/share").join("hookgate"),
            runtime: absolute("XDG_RUNTIME_DIR").map(|dir| dir.join("hookgate")),
            claude: moved("CLAUDE_CONFIG_DIR"),
            codex: moved("CODEX_HOME").map(|directory| directory.canonicalize().unwrap_or(directory)),
            gemini: moved("GEMINI_CLI_HOME").map(|home| home.join(".gemini")),
            config_home,
            pi_agent,
            home,
        }
    }

    pub fn account_policy(&self) -> PathBuf {
        self.config.join("policy.toml")
    }

    pub fn bharatcode_config(&self) -> PathBuf {
        self.config_home.join("bharatcode/config.json")
    }

    pub fn hosts(&self) -> PathBuf {
        self.config.join("hosts.toml")
    }

    pub fn trust_records(&self) -> PathBuf {
        self.state.join("trust.json")
    }
}

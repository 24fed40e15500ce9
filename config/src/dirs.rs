//! Where one account keeps hookgate's files.

use std::env;
use std::path::PathBuf;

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
}

fn absolute(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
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
            config_home,
            pi_agent,
            home,
        }
    }

    pub fn account_policy(&self) -> PathBuf {
        self.config.join("policy.toml")
    }

    pub fn hosts(&self) -> PathBuf {
        self.config.join("hosts.toml")
    }

    pub fn trust_records(&self) -> PathBuf {
        self.state.join("trust.json")
    }
}

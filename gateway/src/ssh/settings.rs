//! A host's settings, as `ssh -G` resolves them. Only OpenSSH reads its own configuration correctly.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hookgate_helper::Stamp;
use hookgate_protocol::text::one_line;
use hookgate_protocol::{Code, Failure};

use super::known_hosts::wildcard_match;
use crate::HostName;
use crate::keeper::Caller;

/// `ssh -G` leaves most `%` tokens unexpanded, but not in ControlPath, so that option is used to learn these.
const LEARNT_TOKENS: [char; 5] = ['C', 'u', 'i', 'l', 'd'];
const DEFAULT_CONNECT_TIMEOUT: u64 = 15;
/// A ProxyCommand may have to wake a machine or sign a person in first.
const DEFAULT_PROXY_TIMEOUT: u64 = 90;
const DEFAULT_PATIENCE: u64 = 20;

#[derive(Clone)]
pub(crate) struct Settings {
    pub(super) name: HostName,
    options: Vec<(String, String)>,
    /// The files that were read and their directories, where a new file could match an Include.
    sources: Vec<(PathBuf, Option<Stamp>)>,
}

pub(super) fn arguments(name: &HostName, config: Option<&Path>) -> Vec<OsString> {
    let mut arguments: Vec<OsString> = Vec::new();
    arguments.extend(config.into_iter().flat_map(|config| ["-F".into(), config.into()]));
    arguments.extend(name.user.iter().flat_map(|user| ["-l".into(), user.into()]));
    arguments.extend(name.port.iter().flat_map(|port| ["-p".into(), port.to_string().into()]));
    arguments.extend(["--".into(), name.host.clone().into()]);
    arguments
}

pub(super) fn missing_ssh(error: std::io::Error) -> Failure {
    Failure::new(Code::Unreachable, format!("cannot run `ssh` ({error}); install the OpenSSH client"))
}

fn home_of(user: &str) -> Option<String> {
    let accounts = std::fs::read_to_string("/etc/passwd").ok()?;
    accounts.lines().find(|line| line.split(':').next() == Some(user))?.split(':').nth(5).map(String::from)
}

impl Settings {
    /// `jumps` are the hosts that lead to this one, when it is itself a jump host.
    pub(crate) async fn resolve(name: &HostName, jumps: Option<&str>, caller: &Caller) -> Result<Self, Failure> {
        let mut command = caller.command("ssh");
        let probe: String = LEARNT_TOKENS.iter().flat_map(|token| ['/', '%', *token]).collect();
        command.args(["-G", "-v", "-T", &format!("-oControlPath={probe}")]);
        command.args(jumps.map(|jumps| format!("-oProxyJump={jumps}")));
        command.args(arguments(name, caller.attach.destination.ssh_config.as_deref()));
        let unusable =
            |why: &str| Failure::new(Code::Unreachable, format!("cannot read the SSH settings for {name}: {why}"));
        let output = caller.within(Duration::from_secs(30), command.output()).await;
        let output =
            output.ok_or_else(|| unusable("`ssh -G` hangs; look at its Match exec lines"))?.map_err(missing_ssh)?;
        let log = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() {
            let said = log.lines().filter(|line| !line.starts_with("debug") && !line.starts_with("OpenSSH"));
            return Err(unusable(&one_line(&said.map(str::trim).collect::<Vec<_>>().join("; "))));
        }
        let files = log
            .lines()
            .filter_map(|line| line.trim().strip_prefix("debug1: Reading configuration data "))
            .map(Path::new);
        let paths = files.flat_map(|file| file.ancestors().take(2));
        let sources = paths.map(|path| (path.into(), Stamp::of(path).filter(|stamp| !stamp.is_fresh()))).collect();
        Ok(Self { sources, ..Self::parse(name, &output.stdout) })
    }

    fn parse(name: &HostName, listing: &[u8]) -> Self {
        let listing = String::from_utf8_lossy(listing);
        let options =
            listing.lines().filter_map(|line| line.split_once(' ')).map(|(key, value)| (key.into(), value.into()));
        Self { name: name.clone(), options: options.collect(), sources: Vec::new() }
    }

    /// The user, address and port that a name leads to.
    pub(crate) fn account_of(name: &HostName, config: Option<&Path>) -> Option<(String, String, u16)> {
        let output = std::process::Command::new("ssh").arg("-G").args(arguments(name, config)).output().ok()?;
        let settings = Self::parse(name, &output.stdout);
        output.status.success().then(|| (settings.user().into(), settings.hostname().into(), settings.port()))
    }

    pub(crate) fn is_current(&self) -> bool {
        self.sources.iter().all(|(path, stamp)| Stamp::of(path) == *stamp)
    }

    pub(crate) fn says_the_same(&self, other: &Self) -> bool {
        self.options == other.options
    }

    pub(super) fn all<'a>(&'a self, option: &str) -> impl Iterator<Item = &'a str> {
        self.options.iter().filter(move |(key, _)| key == option).map(|(_, value)| value.as_str())
    }

    /// `None` also for an option that is set to `none`.
    pub(super) fn get(&self, option: &str) -> Option<&str> {
        self.all(option).next().filter(|value| *value != "none")
    }

    pub(super) fn is_on(&self, option: &str) -> bool {
        self.get(option).is_some_and(|value| !matches!(value, "no" | "false"))
    }

    pub(super) fn list(&self, option: &str) -> impl Iterator<Item = &str> {
        self.get(option).into_iter().flat_map(|list| list.split(','))
    }

    pub(super) fn number(&self, option: &str) -> Option<u64> {
        self.get(option)?.parse().ok().filter(|&number| number > 0)
    }

    pub(super) fn user(&self) -> &str {
        self.all("user").next().unwrap_or_default()
    }

    pub(super) fn hostname(&self) -> &str {
        self.all("hostname").next().unwrap_or(&self.name.host)
    }

    pub(super) fn port(&self) -> u16 {
        self.get("port").and_then(|port| port.parse().ok()).unwrap_or(22)
    }

    pub(super) fn connect_timeout(&self) -> Duration {
        let default = if self.get("proxycommand").is_some() { DEFAULT_PROXY_TIMEOUT } else { DEFAULT_CONNECT_TIMEOUT };
        Duration::from_secs(self.number("connecttimeout").unwrap_or(default))
    }

    /// How long an open link may stay silent.
    pub(crate) fn patience(&self) -> Duration {
        let count = self.number("serveralivecountmax").unwrap_or(1);
        Duration::from_secs(
            self.number("serveraliveinterval").map_or(DEFAULT_PATIENCE, |interval| interval.saturating_mul(count)),
        )
    }

    /// What SendEnv and SetEnv pass to the host.
    pub(super) fn environment<'a>(&'a self, own: &'a BTreeMap<String, String>) -> Vec<(&'a str, &'a str)> {
        let sent = own.iter().filter(|(name, _)| self.all("sendenv").any(|pattern| wildcard_match(pattern, name)));
        let set = self.all("setenv").filter_map(|pair| pair.split_once('='));
        sent.map(|(name, value)| (name.as_str(), value.as_str())).chain(set).collect()
    }

    fn token(&self, token: char, env: &BTreeMap<String, String>) -> Option<String> {
        let learnt = |wanted: char| {
            let values = self.get("controlpath")?.strip_prefix('/')?.splitn(LEARNT_TOKENS.len(), '/');
            LEARNT_TOKENS
                .iter()
                .zip(values)
                .find(|(token, value)| **token == wanted && !value.starts_with('%'))
                .map(|found| found.1)
        };
        Some(match token {
            '%' => "%".into(),
            'h' => self.hostname().into(),
            'n' => self.name.host.clone(),
            'p' => self.port().to_string(),
            'r' => self.user().into(),
            'k' => self.get("hostkeyalias").unwrap_or(&self.name.host).into(),
            'j' => self.get("proxyjump").unwrap_or_default().into(),
            'L' => learnt('l')?.split('.').next()?.into(),
            'd' => learnt('d').or(env.get("HOME").map(String::as_str))?.into(),
            other => learnt(other)?.into(),
        })
    }

    pub(super) fn expand_tokens(&self, text: &str, caller: &Caller) -> String {
        let (mut expanded, mut chars) = (String::new(), text.chars());
        while let Some(c) = chars.next() {
            match (c == '%').then(|| chars.next()).flatten() {
                Some(token) => {
                    expanded += &self.token(token, &caller.attach.env).unwrap_or_else(|| format!("%{token}"))
                }
                None => expanded.push(c),
            }
        }
        expanded
    }

    /// Expands `~`, tokens and `${VARIABLE}`.
    pub(super) fn path(&self, text: &str, caller: &Caller) -> PathBuf {
        let in_home = |(user, rest): (&str, &str)| {
            let is_own = user.is_empty() || self.token('u', &caller.attach.env).is_some_and(|own| own == user);
            Some(format!("{}/{rest}", if is_own { "%d".into() } else { home_of(user)? }))
        };
        let text =
            text.strip_prefix('~').and_then(|text| in_home(text.split_once('/')?)).unwrap_or_else(|| text.into());
        let mut pieces = text.split("${");
        let mut path = self.expand_tokens(pieces.next().unwrap_or_default(), caller);
        for (variable, rest) in pieces.map(|piece| piece.split_once('}').unwrap_or(("", piece))) {
            path.extend(caller.attach.env.get(variable).cloned());
            path += &self.expand_tokens(rest, caller);
        }
        caller.attach.cwd.as_deref().unwrap_or(Path::new("/")).join(path)
    }

    /// `ssh -G` joins several files with spaces, so a space counts as a separator only after a file that exists,
    /// or before a new rooted path.
    pub(super) fn paths(&self, option: &str, caller: &Caller) -> Vec<PathBuf> {
        let mut paths: Vec<String> = Vec::new();
        for word in self.get(option).into_iter().flat_map(|list| list.split(' ')) {
            match paths
                .last_mut()
                .filter(|last| last.starts_with(['/', '~']) && !word.starts_with(['/', '~', '%', '$']))
                .filter(|last| !self.path(last, caller).metadata().is_ok_and(|found| !found.is_dir()))
            {
                Some(last) => *last += &format!(" {word}"),
                None => paths.push(word.into()),
            }
        }
        paths.iter().map(|path| self.path(path, caller)).collect()
    }

    pub(super) fn agent_socket(&self, caller: &Caller) -> Option<PathBuf> {
        match self.all("identityagent").next().unwrap_or("SSH_AUTH_SOCK") {
            "none" => None,
            "SSH_AUTH_SOCK" => self.socket_named("$SSH_AUTH_SOCK", caller),
            other => self.socket_named(other, caller),
        }
    }

    pub(super) fn forwarded_agent(&self, caller: &Caller) -> Option<PathBuf> {
        match self.get("forwardagent")? {
            "no" => None,
            "yes" => self.agent_socket(caller),
            other => self.socket_named(other, caller),
        }
    }

    fn socket_named(&self, text: &str, caller: &Caller) -> Option<PathBuf> {
        match text.strip_prefix('$').filter(|variable| !variable.starts_with('{')) {
            Some(variable) => caller.attach.env.get(variable).map(PathBuf::from),
            None => Some(self.path(text, caller)),
        }
    }
}

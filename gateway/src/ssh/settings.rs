//! A host's settings, as `ssh -G` resolves them. Only OpenSSH reads its own configuration correctly.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Read;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::channel;
use std::time::{Duration, SystemTime};

use hookgate_protocol::text::one_line;
use hookgate_protocol::{Cancel, Code, Failure, TICK};
use russh::keys::ssh_key::public::KeyData;

use super::sources::Sources;
use super::wildcard::wildcard_match;
use crate::caller::Caller;
use crate::place::HostName;

/// `ssh -G` leaves most `%` tokens unexpanded, but not in ControlPath, so that option is used to learn these.
/// The home comes last, since it holds slashes.
const LEARNT_TOKENS: [char; 5] = ['C', 'u', 'i', 'l', 'd'];
const DEFAULT_CONNECT_TIMEOUT: u64 = 15;
/// A ProxyCommand may have to wake a machine or sign a person in first.
const DEFAULT_PROXY_TIMEOUT: u64 = 90;
const DEFAULT_SILENCE_LIMIT: u64 = 20;
const LONGEST_RESOLVE: Duration = Duration::from_secs(30);

/// The options in force for one host, by their names in lower case.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(super) name: HostName,
    options: Vec<(String, String)>,
    pub(super) sources: Sources,
}

/// The end of an `ssh` command line that leads to `name`.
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

fn hangs(name: &HostName) -> Failure {
    unusable(name, "`ssh -G` hangs; look at its Match exec lines")
}

fn unusable(name: &HostName, why: &str) -> Failure {
    Failure::new(Code::Unreachable, format!("cannot read the SSH settings for {name}: {why}"))
}

/// All that `child` prints, unless `cancel` trips first.
fn read_output(child: &mut Child, cancel: &Cancel) -> Result<Vec<u8>, Failure> {
    let (stdout, (sender, receiver)) = (child.stdout.take(), channel());
    let read = move || {
        let mut bytes = Vec::new();
        sender.send(stdout.map_or(Ok(0), |mut stdout| stdout.read_to_end(&mut bytes)).map(|_| bytes))
    };
    std::thread::Builder::new().spawn(read).map_err(|error| Failure::io("cannot start a thread", error))?;
    loop {
        cancel.check()?;
        if let Ok(read) = receiver.recv_timeout(TICK) {
            return read.map_err(|error| Failure::io("cannot read from `ssh -G`", error));
        }
    }
}

impl Settings {
    /// `jumps` are the hosts that lead to this one, when it is itself a jump host.
    pub(crate) async fn resolve(name: &HostName, jumps: Option<&str>, caller: &Caller) -> Result<Self, Failure> {
        let mut command = caller.command("ssh");
        let probe: String = LEARNT_TOKENS.iter().flat_map(|token| ['/', '%', *token]).collect();
        command.args(["-G", "-v", "-T", &format!("-oControlPath={probe}")]);
        command.args(jumps.map(|jumps| format!("-oProxyJump={jumps}")));
        command.args(arguments(name, caller.attach.destination.ssh_config.as_deref()));
        let began = SystemTime::now();
        let output = caller.within(LONGEST_RESOLVE, command.output()).await;
        let output = output.ok_or_else(|| hangs(name))?.map_err(missing_ssh)?;
        let log = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() {
            let said = log.lines().filter(|line| !line.starts_with("debug") && !line.starts_with("OpenSSH"));
            return Err(unusable(name, &one_line(&said.map(str::trim).collect::<Vec<_>>().join("; "))));
        }
        let sources = Sources::in_log(&log, began);
        Ok(Self { sources, ..Self::parse(name, &output.stdout) })
    }

    fn parse(name: &HostName, listing: &[u8]) -> Self {
        let listing = String::from_utf8_lossy(listing);
        let options =
            listing.lines().filter_map(|line| line.split_once(' ')).map(|(key, value)| (key.into(), value.into()));
        Self { name: name.clone(), options: options.collect(), sources: Sources::default() }
    }

    /// The user, address and port that a name leads to.
    pub(crate) fn account_of(
        name: &HostName,
        config: Option<&Path>,
        cancel: &Cancel,
    ) -> Result<(String, String, u16), Failure> {
        let mut command = Command::new("ssh");
        command.arg("-G").args(arguments(name, config));
        let mut ssh =
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().map_err(missing_ssh)?;
        let listing = read_output(&mut ssh, &cancel.within(Some(LONGEST_RESOLVE))).inspect_err(|_| drop(ssh.kill()));
        let status = ssh.wait().map_err(missing_ssh)?;
        let settings = match listing {
            Err(failure) if failure.code == Code::Timeout => return Err(hangs(name)),
            listing => Self::parse(name, &listing?),
        };
        if !status.success() {
            return Err(unusable(name, &format!("`ssh -G` failed; check that `ssh {name}` works")));
        }
        Ok((settings.user().into(), settings.hostname().into(), settings.port()))
    }

    /// False if a file that the settings came from may have changed.
    pub(crate) fn is_current(&self) -> bool {
        self.sources.are_unchanged()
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

    /// By RequiredRSASize, which holds for the user's keys and the host's.
    pub(super) fn is_too_short(&self, key: &KeyData) -> bool {
        key.rsa().zip(self.number("requiredrsasize")).is_some_and(|(key, least)| u64::from(key.key_size()) < least)
    }

    /// How long an open link may stay silent.
    pub(crate) fn silence_limit(&self) -> Duration {
        let count = self.number("serveralivecountmax").unwrap_or(1);
        Duration::from_secs(
            self.number("serveraliveinterval").map_or(DEFAULT_SILENCE_LIMIT, |interval| interval.saturating_mul(count)),
        )
    }

    /// What SendEnv and SetEnv pass to the host.
    pub(super) fn environment<'a>(&'a self, own: &'a BTreeMap<String, String>) -> Vec<(&'a str, &'a str)> {
        let sent = own.iter().filter(|(name, _)| self.all("sendenv").any(|pattern| wildcard_match(pattern, name)));
        let set = self.all("setenv").filter_map(|pair| pair.split_once('='));
        sent.map(|(name, value)| (name.as_str(), value.as_str())).chain(set).collect()
    }

    /// The value of one of the [`LEARNT_TOKENS`], unless this `ssh` is too old to know it.
    pub(super) fn learnt_token(&self, token: char) -> Option<&str> {
        let index = LEARNT_TOKENS.iter().position(|learnt| *learnt == token)?;
        let mut values = self.get("controlpath")?.strip_prefix('/')?.splitn(LEARNT_TOKENS.len(), '/');
        values.nth(index).filter(|value| !value.starts_with('%'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(listing: &str) -> Settings {
        Settings::parse(&HostName::parse("box").unwrap(), listing.as_bytes())
    }

    #[test]
    fn none_and_zero_mean_unset() {
        let settings = settings("proxycommand none\nconnecttimeout 0\n");
        assert_eq!(settings.get("proxycommand"), None);
        assert_eq!(settings.connect_timeout().as_secs(), DEFAULT_CONNECT_TIMEOUT);
    }

    #[test]
    fn the_silence_limit_follows_the_keepalive_options() {
        assert_eq!(settings("serveraliveinterval 2\nserveralivecountmax 3\n").silence_limit().as_secs(), 6);
        let unset = settings("serveraliveinterval 0\nserveralivecountmax 3\n");
        assert_eq!(unset.silence_limit().as_secs(), DEFAULT_SILENCE_LIMIT);
    }

    #[test]
    fn tokens_are_learnt_from_the_control_path() {
        let settings = settings("controlpath /hash/me/%i/laptop.lan//home/me\n");
        let learnt = ['u', 'i', 'd', 'x'].map(|token| settings.learnt_token(token));
        assert_eq!(learnt, [Some("me"), None, Some("/home/me"), None]);
    }
}

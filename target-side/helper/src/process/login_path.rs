//! The PATH that the account has in a login shell, which sshd does not give to a command.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use hookgate_protocol::{Cancel, Channel};

use super::{Streams, start};

const DEADLINE: Duration = Duration::from_secs(3);
const MARK: &str = "hookgate-path-follows";
/// Of what the account's start-up files print.
const MOST_OUTPUT: usize = 1 << 20;

/// Finds the login PATH when a command first needs it, and remembers it.
pub(crate) struct LoginPath(OnceLock<Option<OsString>>);

impl LoginPath {
    /// Unless it `is_wanted`, commands keep this process's own PATH.
    pub(crate) fn new(is_wanted: bool) -> Self {
        Self(if is_wanted { OnceLock::new() } else { None.into() })
    }

    /// The call that finds out that there is none adds the reason to `warnings`.
    pub(crate) fn get(&self, home: &Path, warnings: &mut Vec<String>) -> Option<&OsStr> {
        let find = || {
            let (shell, deadline) = (env::var_os("SHELL")?, Cancel::default().within(Some(DEADLINE)));
            // nvm and its like are set up only for an interactive shell, but that may hand over to tmux or to another.
            let found =
                [&["-i", "-c"][..], &["-c"]].iter().find_map(|flags| ask(shell.as_ref(), flags, home, &deadline));
            if found.is_none() && deadline.check().is_err() {
                warnings.push("the login shell took over 3 seconds to start, so commands have sshd's PATH".into());
            }
            env::join_paths(merged(&found?, &env::var_os("PATH").unwrap_or_default())).ok()
        };
        self.0.get_or_init(find).as_deref()
    }
}

fn ask(shell: &Path, flags: &[&str], home: &Path, deadline: &Cancel) -> Option<OsString> {
    deadline.check().ok()?;
    let mut command = Command::new(shell);
    // Every shell takes a dash before its name to mean a login, and not every one takes `-l` beside `-c`.
    command.arg0(format!("-{}", shell.file_name()?.display())).args(flags).current_dir(home);
    command.arg(format!("echo {MARK}; /usr/bin/env printenv PATH"));
    let mut printed = Vec::new();
    let mut take = |channel, bytes: &[u8]| {
        printed.extend(bytes.iter().filter(|_| channel == Channel::Stdout));
        printed.drain(..printed.len().saturating_sub(MOST_OUTPUT));
        Ok(())
    };
    start(command, None, Streams::Apart, None).and_then(|shell| shell.finish(None, deadline, &mut take)).ok()?;
    let mut lines = printed.split(|byte| *byte == b'\n').skip_while(|line| !line.ends_with(MARK.as_bytes()));
    lines.nth(1).filter(|path| path.contains(&b'/')).map(|path| OsStr::from_bytes(path).into())
}

/// The login's directories, and those that only sshd gives. One that sshd puts before the system's stays before them.
fn merged(login: &OsStr, own: &OsStr) -> Vec<PathBuf> {
    // A relative one would let a project's file pass for a program that the analysis knows.
    let mut all: Vec<PathBuf> = env::split_paths(login).filter(|directory| directory.is_absolute()).collect();
    let own: Vec<PathBuf> = env::split_paths(own).filter(|directory| directory.is_absolute()).collect();
    let leading = own.iter().take_while(|directory| !all.contains(directory)).cloned().collect::<Vec<_>>();
    let first_shared = all.iter().position(|directory| own.contains(directory)).unwrap_or(all.len());
    all.splice(first_shared..first_shared, leading);
    let missing = Vec::from_iter(own.into_iter().filter(|directory| !all.contains(directory)));
    [all, missing].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_directory_is_lost_and_the_logins_own_come_first() {
        let path = merged("/nvm:/usr/bin:/late".as_ref(), "/set:/usr/bin:/bin".as_ref());
        assert_eq!(env::join_paths(path).unwrap(), "/nvm:/set:/usr/bin:/late:/bin");
    }
}

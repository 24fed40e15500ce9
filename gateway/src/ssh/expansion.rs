//! Expands what `ssh -G` leaves as written: `%` tokens, `~` and variables.

use std::path::{Path, PathBuf};

use super::settings::Settings;
use crate::caller::Caller;

/// Read from the file, because a static executable cannot safely load the system's NSS modules.
fn home_of(user: &str) -> Option<String> {
    let accounts = std::fs::read_to_string("/etc/passwd").ok()?;
    let account = accounts.lines().find(|line| line.split(':').next() == Some(user))?;
    account.split(':').nth(5).map(String::from)
}

impl Settings {
    fn token(&self, token: char, caller: &Caller) -> Option<String> {
        Some(match token {
            '%' => "%".into(),
            'h' => self.hostname().into(),
            'n' => self.name.host.clone(),
            'p' => self.port().to_string(),
            'r' => self.user().into(),
            'k' => self.get("hostkeyalias").unwrap_or(&self.name.host).into(),
            'j' => self.get("proxyjump").unwrap_or_default().into(),
            'L' => self.learnt_token('l')?.split('.').next()?.into(),
            'd' => self.learnt_token('d').or(caller.attach.env.get("HOME").map(String::as_str))?.into(),
            other => self.learnt_token(other)?.into(),
        })
    }

    /// An unknown token stays as it is.
    pub(super) fn expand_tokens(&self, text: &str, caller: &Caller) -> String {
        let (mut expanded, mut chars) = (String::new(), text.chars());
        while let Some(c) = chars.next() {
            if c == '%'
                && let Some(token) = chars.next()
            {
                expanded += &self.token(token, caller).unwrap_or_else(|| format!("%{token}"));
            } else {
                expanded.push(c);
            }
        }
        expanded
    }

    /// Rewrites a leading `~/` or `~user/`. The user's own home becomes the token for it.
    fn replace_tilde(&self, text: &str) -> Option<String> {
        let (user, rest) = text.strip_prefix('~')?.split_once('/')?;
        let is_own = user.is_empty() || self.learnt_token('u') == Some(user);
        let home = if is_own { "%d".into() } else { home_of(user)? };
        Some(format!("{home}/{rest}"))
    }

    /// Expands `~`, tokens and `${VARIABLE}`.
    pub(super) fn path(&self, text: &str, caller: &Caller) -> PathBuf {
        let text = self.replace_tilde(text).unwrap_or_else(|| text.into());
        let mut pieces = text.split("${");
        let mut path = self.expand_tokens(pieces.next().unwrap_or_default(), caller);
        for piece in pieces {
            let (variable, rest) = piece.split_once('}').unwrap_or(("", piece));
            path.extend(caller.attach.env.get(variable).cloned());
            path += &self.expand_tokens(rest, caller);
        }
        caller.attach.cwd.as_deref().unwrap_or(Path::new("/")).join(path)
    }

    /// The files of an option that takes several. `ssh -G` joins them with spaces, which a name may hold too.
    pub(super) fn paths(&self, option: &str, caller: &Caller) -> Vec<PathBuf> {
        let mut paths: Vec<String> = Vec::new();
        for word in self.get(option).into_iter().flat_map(|list| list.split(' ')) {
            match paths.last_mut() {
                Some(last) if self.continues(last, word, caller) => *last += &format!(" {word}"),
                _ => paths.push(word.into()),
            }
        }
        paths.iter().map(|path| self.path(path, caller)).collect()
    }

    /// After a rooted path, a space separates only if that file exists or another rooted path follows.
    fn continues(&self, path: &str, next_word: &str, caller: &Caller) -> bool {
        let is_file = || self.path(path, caller).metadata().is_ok_and(|found| !found.is_dir());
        path.starts_with(['/', '~']) && !next_word.starts_with(['/', '~', '%', '$']) && !is_file()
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

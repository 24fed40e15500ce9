//! Where a connection leads, as OpenSSH's options say.

use crate::arguments::Arguments;
use crate::word::Word;

/// The options of `ssh` that take a value.
pub(super) const SSH_VALUED: &str = "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w";

/// An account on a host.
#[derive(Clone)]
pub(crate) struct Route {
    user: Option<Word>,
    host: Word,
    port: Option<Word>,
    /// The name may not lead to the host that `ssh` would reach by it.
    redirected: bool,
}

/// Splits the value of `-o`, and gives its key in lower case.
pub(super) fn setting(option: &Word) -> Option<(String, Word)> {
    option.split_once(['=', ' ']).map(|(key, value)| (key.lossy().to_lowercase(), value))
}

impl Route {
    /// From `[user@]host`.
    pub(super) fn to(destination: &Word) -> Self {
        let user = destination.rsplit_once('@').map(|(user, _)| user);
        Self { user, host: destination.after_last('@'), port: None, redirected: false }
    }

    /// From `[user@]host[:port]`, as in a URI.
    pub(super) fn to_authority(authority: &Word) -> Self {
        let route = Self::to(authority);
        match route.host.rsplit_once(':').filter(|_| !route.host.ends_with(']')) {
            Some((host, port)) => Self { host, port: Some(port), ..route },
            None => route,
        }
    }

    /// As in OpenSSH, the first value of a setting holds, and options come before the destination's own user.
    /// `ssh` gives the port by `-p`; `scp` gives it by `-P`, and means something else by `-l`.
    pub(super) fn with_options(mut self, arguments: &Arguments, port_option: &str) -> Self {
        let (mut user, mut port) = (None, None);
        for given in &arguments.options {
            let value = given.value.clone().unwrap_or_default();
            let (key, stated) = setting(&value).unwrap_or_default();
            let stated = stated.trim([' ', '=']);
            match (given.name.as_str(), key.as_str()) {
                ("-l", _) if port_option == "-p" => user = user.or(Some(value)),
                ("-o", "user") => user = user.or(Some(stated)),
                ("-o", "port") => port = port.or(Some(stated)),
                ("-o", "hostname" | "proxycommand" | "proxyjump" | "remotecommand") | ("-F" | "-J", _) => {
                    self.redirected = true;
                }
                (name, _) if name == port_option => port = port.or(Some(value)),
                _ => {}
            }
        }
        Self { user: user.or(self.user), port: port.or(self.port), ..self }
    }

    pub(super) fn redirected_if(self, redirected: bool) -> Self {
        Self { redirected, ..self }
    }

    /// `[user@]host[:port]`, and whether that may not be the enrolled host of the name.
    pub(super) fn for_controller(&self) -> (Word, bool) {
        let mut name = self.user.clone().map(|user| user + "@").unwrap_or_default();
        let is_bare_address = self.host.contains(':') && !self.host.starts_with('[');
        name = if is_bare_address { name + "[" + &self.host + "]" } else { name + &self.host };
        if let Some(port) = &self.port {
            name = name + ":" + port;
        }
        if name.is_exact() { (name, self.redirected) } else { (name.shown().into(), true) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(options: &str, destination: &str) -> (Word, bool) {
        let words: Vec<Word> = options.split_whitespace().map(Word::from).collect();
        Route::to(&destination.into())
            .with_options(&Arguments::with_valued(SSH_VALUED, &words, None), "-p")
            .for_controller()
    }

    #[test]
    fn the_first_user_and_port_hold() {
        assert_eq!(route("-l a -oUser=b -oPort=1 -p 2", "c@::1"), ("a@[::1]:1".into(), false));
    }

    #[test]
    fn another_way_to_the_name_may_lead_elsewhere() {
        assert_eq!((route("-oHostName=x", "box").1, route("-J x", "box").1, route("-v", "box").1), (true, true, false));
    }
}

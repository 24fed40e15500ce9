//! `ssh`: each part that belongs to another host is sent there to be judged.

use hookgate_config::Preset;
use hookgate_protocol::{Event, Exec, RemotePart, TargetPath};

use super::Call;
use crate::facts::Act;
use crate::shell::analysis::{Analysis, Venue};
use crate::shell::arguments::Arguments;
use crate::shell::text::{UNKNOWN, display, is_exact, is_unknown, listed};
use crate::shell::world::{Input, World};

pub(super) const SSH_VALUED: &str = "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w";
const MOST_REACHES: usize = 256;

/// Where a connection leads.
#[derive(Clone, Default)]
pub(super) struct Route {
    user: Option<String>,
    host: String,
    port: Option<String>,
    redirected: bool,
}

impl Route {
    /// From `[user@]host`, or with `has_port` from `[user@]host[:port]`.
    pub(super) fn to(destination: &str, has_port: bool) -> Self {
        let (user, host) =
            destination.rsplit_once('@').map_or((None, destination), |(user, host)| (Some(user.into()), host));
        let split = host.rsplit_once(':').filter(|_| has_port && !host.ends_with(']'));
        let (host, port) = split.map_or((host, None), |(host, port)| (host, Some(port.into())));
        Self { user, host: host.into(), port, redirected: false }
    }

    /// As in OpenSSH, the first value of a setting holds, and options come before the destination's own user.
    pub(super) fn with_options(mut self, arguments: &Arguments, port_option: &str) -> Self {
        let (mut user, mut port) = (None, None);
        for given in &arguments.options {
            let value = given.value.as_deref().unwrap_or_default();
            let (key, setting) = value
                .split_once(['=', ' '])
                .map(|(key, setting)| (key.to_lowercase(), setting.trim_matches([' ', '='])))
                .unwrap_or_default();
            match (given.name.as_str(), key.as_str()) {
                ("-l", _) if port_option == "-p" => _ = user.get_or_insert(value),
                ("-o", "user") => _ = user.get_or_insert(setting),
                ("-o", "port") => _ = port.get_or_insert(setting),
                ("-o", "hostname" | "proxycommand" | "proxyjump" | "remotecommand") | ("-F" | "-J", _) => {
                    self.redirected = true
                }
                (name, _) if name == port_option => _ = port.get_or_insert(value),
                _ => {}
            }
        }
        self.user = user.map(String::from).or(self.user);
        self.port = port.map(String::from).or(self.port);
        self
    }

    /// The name may not lead to the host that `ssh` would reach by it.
    pub(super) fn redirected_if(self, redirected: bool) -> Self {
        Self { redirected, ..self }
    }

    fn name(&self) -> String {
        let is_bare_address = self.host.contains(':') && !self.host.starts_with('[');
        let host = if is_bare_address { format!("[{}]", self.host) } else { self.host.clone() };
        let user = self.user.as_ref().map(|user| format!("{user}@")).unwrap_or_default();
        format!("{user}{host}{}", self.port.as_ref().map(|port| format!(":{port}")).unwrap_or_default())
    }
}

impl Analysis<'_> {
    pub(super) fn reach(&mut self, route: &Route, event: Event<TargetPath>) {
        let name = route.name();
        let reach = RemotePart {
            redirected: route.redirected || !is_exact(&name),
            host: if is_exact(&name) { name } else { display(&name) },
            event,
        };
        let command = reach.as_command();
        if !self.spend(command.len())
            || !self.seen.insert((Act::Look, false, format!("{}\0{command}", reach.host)))
                && matches!(reach.event, Event::Exec(_))
        {
            return;
        }
        let host = reach.host.clone();
        if self.is_here() && self.prepared.reaches.len() < MOST_REACHES {
            self.prepared.reaches.push(reach);
            // Whatever the other host would say, a read-only caller sends it nothing that does more than look.
            if self.scope.settings.policies.iter().all(|in_force| in_force.policy.preset.value != Preset::ReadOnly) {
                return;
            }
        }
        let venue = std::mem::replace(&mut self.venue, Venue::Stranger(host));
        self.capture(false, |this| this.follow(&command, None));
        self.venue = venue;
    }

    pub(super) fn reach_with(&mut self, route: &Route, command: String, stdin: Option<String>) {
        self.reach(route, Event::Exec(Exec { command, stdin, ..Exec::default() }));
    }

    /// Options can make `ssh` run a command on this host.
    pub(super) fn local_commands(&mut self, arguments: &Arguments, call: &mut Call, world: &World) {
        for (key, command) in arguments.values("-o").filter_map(|setting| setting.split_once(['=', ' '])) {
            if listed("proxycommand localcommand knownhostscommand", &key.to_lowercase()) && command != "none" {
                call.run.hijacked_by = Some(format!("the option {}", display(key)));
                self.start(&["sh".into(), "-c".into(), command.into()], world);
            }
        }
    }

    pub(super) fn ssh(&mut self, call: &mut Call, world: &World) {
        // Options may follow the destination too.
        let arguments = Arguments::with_valued(SSH_VALUED, call.words, Some(1));
        let Some(destination) = arguments.operand(0) else { return };
        if self.notes.vanished.is_some() && (destination.is_empty() || arguments.operands.len() == 1) {
            // The host was a variable that only the agent's own shell may have.
            return self.reach_with(&Route::to(&UNKNOWN.to_string(), false), arguments.operands.join(" "), None);
        }
        let uri = destination.strip_prefix("ssh://").map(|rest| rest.trim_end_matches('/'));
        let route = Route::to(uri.unwrap_or(destination), uri.is_some()).with_options(&arguments, "-p");
        self.local_commands(&arguments, call, world);
        let stdin = world.input.as_ref().filter(|_| !arguments.has("-n -f")).map(Input::rest).map(String::from);
        let set_command = arguments.values("-o").find_map(|setting| {
            setting.split_once(['=', ' ']).filter(|(key, _)| key.eq_ignore_ascii_case("RemoteCommand"))
        });
        let command = set_command.map_or_else(|| arguments.operands_from(1).join(" "), |(_, command)| command.into());
        if arguments.has("-N -G -O -W -V -Q") || command.is_empty() && stdin.is_none() {
            return;
        }
        if is_unknown(&command) {
            self.strict_doubt("text that is only known when it runs");
        }
        self.reach_with(&route, if command.is_empty() { "sh".into() } else { command }, stdin);
    }
}

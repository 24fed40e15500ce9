//! `ssh`, `scp` and `rsync`: each part that belongs to another host is sent there to be judged.

use super::Call;
use crate::facts::{Act, Follow};
use crate::protocol::{Delivery, DeliverySource, Event, Exec, Kind, Part, Reach, TargetPath};
use crate::shell::analysis::{Analysis, Venue};
use crate::shell::arguments::Arguments;
use crate::shell::delivery::Excludes;
use crate::shell::files::Removal;
use crate::shell::text::{UNKNOWN, base_name, display, is_exact, is_unknown, join, listed, to_path};
use crate::shell::world::{Input, World};

const SSH_VALUED: &str = "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w";
const MIRRORS: &str = "--del --delete --delete-before --delete-during --delete-delay --delete-after --delete-excluded";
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
    fn with_options(mut self, arguments: &Arguments, port_option: &str) -> Self {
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

    fn name(&self) -> String {
        let is_bare_address = self.host.contains(':') && !self.host.starts_with('[');
        let host = if is_bare_address { format!("[{}]", self.host) } else { self.host.clone() };
        let user = self.user.as_ref().map(|user| format!("{user}@")).unwrap_or_default();
        format!("{user}{host}{}", self.port.as_ref().map(|port| format!(":{port}")).unwrap_or_default())
    }
}

/// Splits `host:path`. A colon after a slash is part of a local name.
fn remote_place(word: &str) -> Option<(Route, &str)> {
    if let Some(rest) = word.strip_prefix("scp://").or_else(|| word.strip_prefix("rsync://")) {
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        return Some((Route { redirected: word.starts_with("rsync"), ..Route::to(authority, true) }, path));
    }
    let colon = word.find("]:").map(|at| at + 1).or_else(|| word.find(':'))?;
    let (host, path) =
        (word.get(..colon).filter(|host| !host.is_empty() && !host.contains('/'))?, word.get(colon + 1..)?);
    // Two colons name an rsync daemon's module, which is no path of the account.
    Some((Route { redirected: path.starts_with(':'), ..Route::to(host, false) }, path))
}

/// Quotes a remote path, leaving the tilde and wildcards for the remote side to expand.
fn remote_word(path: &str) -> String {
    let escape = |c: char| {
        (c.is_ascii() && !c.is_ascii_alphanumeric() && !"/.~*?[]{},_-".contains(c))
            .then_some('\\')
            .into_iter()
            .chain([c])
    };
    if path.is_empty() { ".".into() } else { path.chars().flat_map(escape).collect() }
}

impl Analysis<'_> {
    pub(super) fn reach(&mut self, route: &Route, event: Event<TargetPath>) {
        let name = route.name();
        let reach = Reach {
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
        if self.is_here() && self.prepared.reaches.len() < MOST_REACHES {
            return self.prepared.reaches.push(reach);
        }
        let venue = std::mem::replace(&mut self.venue, Venue::Stranger(reach.host));
        self.capture(false, |this| this.follow(&command, None));
        self.venue = venue;
    }

    pub(super) fn reach_with(&mut self, route: &Route, command: String, stdin: Option<String>) {
        self.reach(route, Event::Exec(Exec { command, stdin, ..Exec::default() }));
    }

    /// Options can make `ssh` run a command on this host.
    fn local_commands(&mut self, arguments: &Arguments, call: &mut Call, world: &World) {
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

    /// `scp` and `rsync`.
    pub(super) fn transfer(&mut self, call: &mut Call, world: &World) {
        let arguments = std::mem::take(&mut call.arguments);
        let is_rsync = call.name == "rsync";
        let shell: Vec<String> = arguments
            .value("-e --rsh")
            .unwrap_or_default()
            .split_whitespace()
            .map(|word| word.replace(['\'', '"'], ""))
            .collect();
        let shell_options = Arguments::with_valued(SSH_VALUED, &shell, None);
        self.local_commands(if is_rsync { &shell_options } else { &arguments }, call, world);
        let place = |word| {
            let (route, path) = remote_place(word)?;
            Some((
                if is_rsync { route.with_options(&shell_options, "-p") } else { route.with_options(&arguments, "-P") },
                path,
            ))
        };
        if shell.first().is_some_and(|program| base_name(program) != "ssh")
            || arguments.has(if is_rsync { "--rsync-path" } else { "-S -D" })
        {
            call.run.hijacked_by = Some("naming another program for the connection".into());
        }
        let Some((destination, words)) = arguments.operands.split_last() else { return };
        if words.is_empty() || is_rsync && arguments.has("-n --dry-run --list-only") {
            call.run.look_only = !self.strict;
            return;
        }
        let excludes: Vec<String> = arguments.values("--exclude").map(String::from).collect();
        let (skipped, is_recursive) =
            (Excludes::new(&excludes), arguments.has("-r -a -d --recursive --archive --dirs"));
        let mut sources = Vec::new();
        for word in words {
            let contents_only = word.ends_with("/.") || is_rsync && word.ends_with('/');
            match place(word) {
                Some((route, path)) => sources.push(self.pull(&route, path, contents_only, is_recursive, &arguments)),
                None if !is_recursive && self.kind(&world.absolute(word)) == Kind::Directory => {}
                None => {
                    let source = self.source(word, contents_only, Some(&skipped), world);
                    self.depart(word, &source, place(destination).is_some(), &arguments, world);
                    sources.push(source);
                }
            }
        }
        let mut delivery = Delivery {
            destination: destination.clone(),
            mirror: arguments.options.iter().any(|given| listed(MIRRORS, &given.name)),
            keeps_existing: arguments.has("--ignore-existing"),
            excludes: if arguments.options.iter().any(|given| given.name == "--delete-excluded") {
                Vec::new()
            } else {
                excludes
            },
            sources,
        };
        let remote = place(destination);
        if let Some((_, path)) = &remote {
            delivery.destination = if path.is_empty() { ".".into() } else { (*path).into() };
        }
        // rsync puts a directory inside the destination even when that does not exist yet.
        if is_rsync && delivery.sources.iter().any(|source| source.is_directory) && !delivery.destination.ends_with('/')
        {
            delivery.destination.push('/');
        }
        match remote {
            Some((route, _)) => self.reach(&route, Event::Part(Part::Receive(delivery))),
            None => self.deliver(&delivery, world),
        }
    }

    fn pull(
        &mut self,
        route: &Route,
        path: &str,
        contents_only: bool,
        is_recursive: bool,
        arguments: &Arguments,
    ) -> DeliverySource {
        let word = remote_word(path);
        let removal = if arguments.has("--remove-source-files") {
            format!("; find {word} -type f -delete")
        } else {
            String::new()
        };
        self.reach_with(route, format!("cat -- {word}{removal}"), None);
        let name = Some(base_name(path)).filter(|name| !contents_only && !matches!(*name, "" | "." | "~"));
        let name = name.map(|name| if name.contains(['*', '?', '{']) { UNKNOWN.into() } else { name.to_owned() });
        DeliverySource { is_directory: is_recursive || name.is_none(), name, files: None }
    }

    fn depart(&mut self, word: &str, source: &DeliverySource, leaves_host: bool, arguments: &Arguments, world: &World) {
        let path = world.absolute(word);
        match source.files.as_ref().filter(|_| (leaves_host || self.scope.has_path_rules()) && !self.context.unreached)
        {
            // What goes to another host hands over every secret inside.
            Some(files) => {
                if let Some(site) = self.site(Act::Read, &path, Follow::Last) {
                    let mut fact = self.scope.file(Act::Read, &site);
                    fact.inside = files.iter().map(|file| to_path(file)).collect();
                    self.file(fact);
                }
            }
            None => self.touch(Act::Read, word, world),
        }
        if arguments.has("--remove-source-files") {
            match &source.files {
                Some(files) => {
                    files.iter().for_each(|file| self.remove_path(&join(&path, file), Removal::FileOnly, true, world))
                }
                None => self.remove(word, Removal::Tree, world),
            }
        }
    }
}

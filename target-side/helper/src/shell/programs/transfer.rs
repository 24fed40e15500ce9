//! `scp` and `rsync`: what leaves one host, and what it would do on the other.

use hookgate_config::read_text;
use hookgate_protocol::{Delivery, DeliverySource, Event, Kind, Part};

use super::Call;
use super::remote::{Route, SSH_VALUED};
use crate::facts::{Act, Follow, resolve_or_normalize};
use crate::shell::analysis::Analysis;
use crate::shell::arguments::Arguments;
use crate::shell::delivery::{Excludes, INCLUDE};
use crate::shell::files::Removal;
use crate::shell::pattern::wildcard_match;
use crate::shell::text::{UNKNOWN, base_name, is_exact, join, listed, parent_name, to_path};
use crate::shell::world::World;

const MIRRORS: &str = "--del --delete --delete-before --delete-during --delete-delay --delete-after --delete-excluded";

/// Splits `host:path`. A colon after a slash is part of a local name.
fn remote_place(word: &str) -> Option<(Route, &str)> {
    if let Some(rest) = word.strip_prefix("scp://").or_else(|| word.strip_prefix("rsync://")) {
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        return Some((Route::to(authority, true).redirected_if(word.starts_with("rsync")), path));
    }
    let colon = word.find("]:").map(|at| at + 1).or_else(|| word.find(':'))?;
    let (host, path) =
        (word.get(..colon).filter(|host| !host.is_empty() && !host.contains('/'))?, word.get(colon + 1..)?);
    // Two colons name an rsync daemon's module, which is no path of the account.
    Some((Route::to(host, false).redirected_if(path.starts_with(':')), path))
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
        let excludes = self.filters(&arguments, words, world);
        let (skipped, is_recursive) =
            (Excludes::new(&excludes), arguments.has("-r -a -d --recursive --archive --dirs"));
        let mut sources = Vec::new();
        for word in words {
            let contents_only = word.ends_with("/.") || is_rsync && word.ends_with('/');
            match place(word) {
                Some((route, path)) => {
                    sources.push(self.pull(&route, path, contents_only, is_recursive, &arguments));
                    if place(destination).is_none() {
                        sources.extend(self.overwritten_by(path, destination, world));
                    }
                }
                None if !is_recursive && self.kind(&world.absolute(word)) == Kind::Directory => {}
                None => {
                    let mut source = self.source(word, contents_only, Some(&skipped), world);
                    if let Some(list) = arguments.value("--files-from") {
                        let text = self.content(list, world);
                        let names: Vec<String> = text.split_terminator(['\n', '\0']).map(String::from).collect();
                        let is_directory = |name: &String| {
                            to_path(&join(&world.absolute(word), name))
                                .symlink_metadata()
                                .is_ok_and(|found| found.is_dir())
                        };
                        if is_exact(&text) && !names.iter().any(is_directory) {
                            source.files = Some(names);
                        }
                    } else if is_rsync && arguments.has("-R --relative") {
                        source.name = Some(word.rsplit("/./").next().unwrap_or(word).trim_matches('/').into());
                    }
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
        let needs_directory =
            arguments.has("-R --relative") || delivery.sources.iter().any(|source| source.is_directory);
        if is_rsync && needs_directory && !delivery.destination.ends_with('/') {
            delivery.destination.push('/');
        }
        match remote {
            Some((route, _)) => self.reach(&route, Event::Part(Part::Receive(delivery))),
            None => self.deliver(&delivery, world),
        }
    }

    /// rsync's filters in their order, given one by one or in a file.
    fn filters(&self, arguments: &Arguments, sources: &[String], world: &World) -> Vec<String> {
        let lines_of = |file: &str| {
            let path = resolve_or_normalize(&to_path(&world.absolute(file)));
            let text = (self.is_here() && !self.is_secret(&path)).then(|| read_text(&path).ok().flatten()).flatten()?;
            Some(
                text.lines()
                    .filter(|line| !line.is_empty() && !line.starts_with(['#', ';']))
                    .map(String::from)
                    .collect(),
            )
        };
        let mut filters = Vec::new();
        for given in &arguments.options {
            let value = given.value.as_deref().unwrap_or_default();
            let (kind, text) = match given.name.as_str() {
                "-f" | "--filter" => value.split_once([' ', '_']).unwrap_or((value, "")),
                name if name.starts_with("--include") || name.starts_with("--exclude") => (name, value),
                _ => continue,
            };
            let (mark, patterns): (&str, Option<Vec<String>>) = match (kind, sources) {
                ("--exclude" | "-" | "exclude", _) => ("", Some(vec![text.into()])),
                ("--include" | "+" | "include", _) => (INCLUDE, Some(vec![text.into()])),
                ("--exclude-from" | ".-" | "merge,-", _) => ("", lines_of(text).or(Some(Vec::new()))),
                ("--include-from", _) => (INCLUDE, lines_of(text)),
                (":-" | "dir-merge,-", [source]) => ("", lines_of(&join(source, text)).or(Some(Vec::new()))),
                _ => ("", None),
            };
            // What is not understood may let anything through, so no later exclusion can be relied on.
            let Some(patterns) = patterns else { break };
            filters.extend(patterns.iter().map(|pattern| format!("{mark}{}", pattern.trim_start_matches("- "))));
        }
        filters
    }

    /// The files here that a wildcard on another host may well match too.
    fn overwritten_by(&mut self, source: &str, destination: &str, world: &World) -> Vec<DeliverySource> {
        let pattern = base_name(source);
        // A bare star says nothing about names, unless the two directories look like copies of each other.
        let is_telling = pattern != "*" || base_name(parent_name(source)) == base_name(&world.absolute(destination));
        let is_wild = is_telling && pattern.contains(['*', '?', '{']) && pattern.len() < 256;
        let present = is_wild.then(|| self.entries(&world.absolute(destination))).flatten().unwrap_or_default();
        let fits = |name: &str| (pattern.starts_with('.') || !name.starts_with('.')) && wildcard_match(pattern, name);
        let names = present.into_iter().filter(|(name, is_directory)| !is_directory && fits(name));
        names.map(|(name, _)| DeliverySource { name: Some(name), is_directory: false, files: None }).collect()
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

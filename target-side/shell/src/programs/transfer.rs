//! `scp` and `rsync`: what leaves one host, and what it would do on the other.

use hookgate_protocol::{Event, Kind, Part};

use super::route::{Route, SSH_VALUED};
use super::{Call, Effects, rsync_filters, ssh};
use crate::arguments::Arguments;
use crate::effect::Act;
use crate::files::{Delivery, Excludes, Files, Removal, Source};
use crate::host::Follow;
use crate::pattern::wildcard_match;
use crate::word::{Unknown, Word, listed};

const MIRRORS: &str = "--del --delete --delete-before --delete-during --delete-delay --delete-after --delete-excluded";
const WILDCARDS: [char; 3] = ['*', '?', '{'];
const LONGEST_PATTERN: usize = 256;

/// One use of either program.
struct Transfer<'a> {
    call: &'a Call<'a>,
    is_rsync: bool,
    /// The options of the `ssh` that rsync is told to use.
    rsh_options: Arguments,
}

pub(super) fn transfer(call: &Call, effects: &mut Effects) {
    let (arguments, is_rsync) = (&call.arguments, call.name == "rsync");
    let rsh: Vec<Word> =
        arguments.value_or("-e --rsh", "").fields(char::is_whitespace).map(|word| word.without(['\'', '"'])).collect();
    let transfer = Transfer { call, is_rsync, rsh_options: Arguments::with_valued(SSH_VALUED, &rsh, None) };
    ssh::local_commands(transfer.ssh_options(), effects);
    let uses_other_shell = rsh.first().is_some_and(|program| program.base_name() != "ssh");
    if uses_other_shell || arguments.has(if is_rsync { "--rsync-path" } else { "-S -D" }) {
        effects.run().hijacked_by = Some("naming another program for the connection".into());
    }
    let Some((destination, sources)) = arguments.operands.split_last() else { return };
    if sources.is_empty() || is_rsync && arguments.has("-n --dry-run --list-only") {
        effects.run().look_only = !call.scrutiny.strict;
    } else {
        transfer.copy(sources, destination, effects);
    }
}

impl Transfer<'_> {
    fn ssh_options(&self) -> &Arguments {
        if self.is_rsync { &self.rsh_options } else { &self.call.arguments }
    }

    fn has(&self, options: &str) -> bool {
        self.call.arguments.has(options)
    }

    fn is_recursive(&self) -> bool {
        self.has("-r -a -d --recursive --archive --dirs")
    }

    fn takes_contents_of(&self, word: &Word) -> bool {
        word.ends_with("/.") || self.is_rsync && word.ends_with('/')
    }

    /// The host and the path of a word that names another host.
    fn remote(&self, word: &Word) -> Option<(Route, Word)> {
        let (route, path) = split_remote(word)?;
        Some((route.with_options(self.ssh_options(), if self.is_rsync { "-p" } else { "-P" }), path))
    }

    fn copy(&self, words: &[Word], destination: &Word, effects: &mut Effects) {
        let filters = rsync_filters::filters(self.call, words, effects);
        let (excludes, receiver) = (Excludes::new(&filters), self.remote(destination));
        let mut sources = Vec::new();
        for word in words {
            if let Some((route, path)) = self.remote(word) {
                sources.push(self.pull(&route, &path, self.takes_contents_of(word), effects));
                if receiver.is_none() {
                    sources.extend(overwritten_by(&path, destination, &mut effects.files()));
                }
            } else if self.is_recursive() || !effects.files().is_directory(word) {
                let source = self.local_source(word, &excludes, &mut effects.files());
                self.send(word, &source, &excludes, receiver.is_some(), &mut effects.files());
                sources.push(source);
            }
        }
        // An abbreviation of one of these could be any other, so only their whole names count.
        let is_given = |names| self.call.arguments.options.iter().any(|given| listed(names, &given.name));
        let path = receiver.as_ref().map_or(destination, |(_, path)| path);
        let delivery = Delivery {
            destination: self.landing_place(path, receiver.is_some(), &sources),
            mirror: is_given(MIRRORS),
            keeps_existing: self.has("--ignore-existing"),
            excludes: if is_given("--delete-excluded") { Vec::new() } else { filters },
            sources,
        };
        match receiver {
            Some((route, _)) => effects.send(&route, Event::Part(Part::Receive(delivery.to_wire()))),
            None => effects.files().deliver(&delivery),
        }
    }

    fn landing_place(&self, path: &Word, is_remote: bool, sources: &[Source]) -> Word {
        let path = if is_remote && path.is_empty() { ".".into() } else { path.clone() };
        // rsync puts a directory inside the destination even when that does not exist yet.
        let needs_directory = self.has("-R --relative") || sources.iter().any(|source| source.is_directory);
        if self.is_rsync && needs_directory && !path.ends_with('/') { path + "/" } else { path }
    }

    fn local_source(&self, word: &Word, excludes: &Excludes, files: &mut Files) -> Source {
        let mut source = files.source(word, self.takes_contents_of(word), Some(excludes));
        if let Some(list) = self.call.arguments.value("--files-from") {
            let (text, directory) = (files.content(list), files.absolute(word));
            let names = text.split_terminator(['\n', '\0']);
            let kind = |name| files.kind_on_disk(&directory.join(name).to_path(), Follow::ParentsOnly);
            if text.is_exact() && !names.iter().any(|name| kind(name) == Kind::Directory) {
                source.files = Some(names);
            }
        } else if self.is_rsync && self.has("-R --relative") {
            source.name = Some(word.after_last("/./").trim('/'));
        }
        source
    }

    /// What happens on this host to a source here.
    fn send(&self, word: &Word, source: &Source, excludes: &Excludes, leaves_host: bool, files: &mut Files) {
        // What goes to another host hands over every secret inside.
        let inside_matters = (leaves_host || self.call.scrutiny.path_rules) && !self.call.context.unreached;
        match &source.files {
            Some(inside) if inside_matters => files.read_listed(word, inside),
            None if inside_matters && source.is_directory => files.read_unlisted(word, excludes),
            _ => files.touch(Act::Read, word),
        }
        if self.has("--remove-source-files") {
            let Some(inside) = &source.files else { return files.remove(word, Removal::Tree) };
            let directory = files.absolute(word);
            inside.iter().for_each(|file| files.remove_path(&directory.join(file), Removal::FileOnly, true));
        }
    }

    /// A source on another host, which judges it as a read.
    fn pull(&self, route: &Route, path: &Word, contents_only: bool, effects: &mut Effects) -> Source {
        let word = for_remote_shell(path);
        let mut command = Word::from("cat -- ") + &word;
        if self.has("--remove-source-files") {
            command = command + "; find " + &word + " -type f -delete";
        }
        effects.send_command(route, &command, None);
        let name = match path.base_name() {
            name if contents_only || name.is_empty() || name.is_one_of(". ~") => None,
            name if name.contains(WILDCARDS) => Some(Unknown::Any.into()),
            name => Some(name),
        };
        Source { is_directory: self.is_recursive() || name.is_none(), name, files: None }
    }
}

/// Splits `host:path` or a URI. A colon after a slash is part of a local name.
fn split_remote(word: &Word) -> Option<(Route, Word)> {
    if let Some(rest) = word.strip_prefix("scp://").or_else(|| word.strip_prefix("rsync://")) {
        let (authority, path) = rest.split_once('/').unwrap_or((rest, Word::default()));
        return Some((Route::to_authority(&authority).redirected_if(word.starts_with("rsync")), path));
    }
    let bracketed = word.split_once("]:").map(|(host, path)| (host + "]", path));
    let (host, path) = bracketed.or_else(|| word.split_once(':'))?;
    // Two colons name an rsync daemon's module, which is no path of the account.
    (!host.is_empty() && !host.contains('/')).then(|| (Route::to(&host).redirected_if(path.starts_with(':')), path))
}

/// Quotes a remote path, leaving the tilde and wildcards for the remote side to expand.
fn for_remote_shell(path: &Word) -> Word {
    let is_special = |c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && !"/.~*?[]{},_-".contains(c);
    let quoted =
        path.units().fold(Word::default(), |word, unit| word + if unit.is(is_special) { "\\" } else { "" } + unit);
    if quoted.is_empty() { ".".into() } else { quoted }
}

/// The files here that a wildcard on another host may well match too.
fn overwritten_by(source: &Word, destination: &Word, files: &mut Files) -> Vec<Source> {
    let pattern = source.base_name();
    // A bare star says nothing about names, unless the two directories look like copies of each other.
    let is_telling = pattern != "*" || source.parent().base_name() == files.absolute(destination).base_name();
    if !is_telling || !pattern.contains(WILDCARDS) || pattern.len() >= LONGEST_PATTERN {
        return Vec::new();
    }
    let fits = |name: &Word| (pattern.starts_with('.') || !name.starts_with('.')) && wildcard_match(&pattern, name);
    let present = files.entries(destination).unwrap_or_default().into_iter();
    let matching = present.filter(|(name, is_directory)| !is_directory && fits(name));
    matching.map(|(name, _)| Source { name: Some(name), is_directory: false, files: None }).collect()
}

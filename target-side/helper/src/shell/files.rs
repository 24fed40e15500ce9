//! Turns what a step does to a path into facts, remembering what earlier steps would have made.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use hookgate_protocol::Kind;

use super::analysis::{Analysis, Venue};
use super::pattern::escape_into;
use super::text::{STORED, UNKNOWN, base_name, display, from_os, is_exact, is_unknown, join, listed, to_path, widen};
use super::world::World;
use crate::facts::{About, Act, FileFact, Follow, Site, normalize};

/// Using these loses nothing.
const STREAMS: &str =
    "/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/stdin /dev/stdout /dev/stderr";
const STREAM_DIRECTORIES: [&str; 5] = ["/dev/fd/", "/proc/self/fd/", "/dev/tcp/", "/dev/udp/", "/dev/pts/"];
/// Each process substitution is given a path that starts like this.
pub(super) const SUBSTITUTIONS: &str = "/dev/fd/63";
/// No system call takes a longer path.
const LONGEST_PATH: usize = 8192;
const LOOKUP_WORK: usize = 256;

pub(super) enum Made {
    Directory,
    File(String),
    Link(PathBuf),
    Removed,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Removal {
    /// A directory makes the program fail.
    FileOnly,
    Tree,
}

fn is_stream(path: &str) -> bool {
    let is_descriptor = |directory: &&str| {
        path.strip_prefix(directory)
            .is_some_and(|rest| !rest.contains("..") && (!directory.ends_with("fd/") || !rest.contains('/')))
    };
    (path.starts_with("/dev/") || path.starts_with("/proc/"))
        && (listed(STREAMS, path) || STREAM_DIRECTORIES.iter().any(is_descriptor))
}

impl Analysis<'_> {
    /// Where an absolute path leads once the links of earlier steps exist. The last name counts only before a slash.
    pub(super) fn on_disk(&self, path: &str) -> PathBuf {
        let plain = to_path(path);
        if !self.has_links || path.len() > LONGEST_PATH {
            return plain;
        }
        let mut through = plain.ancestors().skip(usize::from(!path.ends_with('/')));
        let linked = through.find_map(|above| match self.made.get(&normalize(above))? {
            Made::Link(target) => Some(target.join(plain.strip_prefix(above).ok()?).components().collect()),
            _ => None,
        });
        linked.unwrap_or(plain)
    }

    fn planned(&self, path: &str) -> Option<&Made> {
        (!self.made.is_empty()).then(|| self.made.get(&normalize(&to_path(path)))).flatten()
    }

    pub(super) fn plan(&mut self, path: &str, made: Made) {
        if self.is_here() && !self.context.unreached && path.len() <= LONGEST_PATH {
            self.has_links |= matches!(made, Made::Link(_));
            self.made.insert(normalize(&to_path(path)), made);
        }
    }

    pub(super) fn plan_directory(&mut self, path: &str) {
        if path.len() > LONGEST_PATH {
            return;
        }
        for above in normalize(&to_path(path)).ancestors().take(64).take_while(|above| !above.exists()) {
            self.plan(&from_os(above.as_os_str()), Made::Directory);
        }
    }

    pub(super) fn stored(&self, path: &str) -> Option<&str> {
        if let Some(Made::File(text)) = self.planned(path) { Some(text) } else { None }
    }

    pub(super) fn store(&mut self, path: &str, text: String, appends: bool) {
        // Process substitutions are the only streams whose text is read back.
        if is_stream(path) && !path.starts_with(SUBSTITUTIONS) || !self.is_here() || self.context.unreached {
            return;
        }
        let on_disk = normalize(&to_path(path));
        match self.made.get_mut(&on_disk) {
            Some(Made::File(earlier)) if appends => *earlier += &text,
            _ if appends && on_disk.exists() => self.plan(path, Made::File(format!("{STORED}\n{text}"))),
            _ => self.plan(path, Made::File(text)),
        }
    }

    pub(super) fn is_removed(&self, path: &str) -> bool {
        let path = normalize(&to_path(path));
        !self.made.is_empty()
            && path.ancestors().take(64).any(|above| matches!(self.made.get(above), Some(Made::Removed)))
    }

    /// What an absolute path would be by now, following links.
    pub(super) fn kind(&self, path: &str) -> Kind {
        match self.planned(path) {
            _ if !self.is_here() => Kind::Missing,
            Some(Made::Directory) => Kind::Directory,
            Some(Made::File(_)) => Kind::File,
            Some(Made::Link(target)) => kind_at(target),
            _ => kind_at(&self.on_disk(path)),
        }
    }

    pub(super) fn is_secret(&self, path: &Path) -> bool {
        self.scope
            .settings
            .policies
            .iter()
            .any(|in_force| in_force.policy.protection(path, &in_force.anchors).is_some())
    }

    /// Says whether a step's use of a path is still to be judged against this host's disk.
    fn is_judged(&mut self, act: Act, path: &str, in_bulk: bool) -> bool {
        if is_stream(path) || self.context.unreached || !self.spend(LOOKUP_WORK + path.len()) {
            return false;
        }
        if path.len() > LONGEST_PATH {
            if act == Act::Remove {
                self.doubt("shell.path", "a path to remove is too long to examine; name the paths one by one");
            }
            return false;
        }
        if let Venue::Stranger(host) = &self.venue {
            // Wildcards cannot be expanded there, so `.env*` is taken for `.env`.
            let is_secret = [path.into(), path.replace('*', "")]
                .iter()
                .any(|path: &String| self.is_secret(&normalize(&to_path(path))));
            let shown = display(path.strip_prefix(&self.home()).map_or(path, |rest| rest.trim_start_matches('/')));
            if act.changes() || act == Act::Read && is_secret {
                let effect = if act.changes() { "would be changed" } else { "looks like a secret and would be read" };
                let reason = format!("{shown} on {} {effect}, and that host's files cannot be checked", display(host));
                self.doubt(if act.changes() { "remote.unchecked" } else { "remote.secret" }, reason);
            }
        }
        self.is_here() && self.seen.insert((act, in_bulk, path.into()))
    }

    pub(super) fn site(&mut self, act: Act, path: &str, follow: Follow) -> Option<Site> {
        (path.len() <= LONGEST_PATH).then_some(())?;
        let on_disk = if follow == Follow::Last && self.has_links {
            self.on_disk(&format!("{path}/"))
        } else {
            self.on_disk(path)
        };
        let error = match Site::resolve(&on_disk, follow) {
            Ok(site) => return Some(site),
            Err(error) => error,
        };
        let cannot_exist =
            matches!(error.kind(), ErrorKind::NotADirectory | ErrorKind::InvalidFilename | ErrorKind::InvalidInput);
        if act.changes() && !cannot_exist {
            self.doubt(
                "shell.path",
                format!("{} cannot be examined ({error}), so what would be lost is unknown", display(path)),
            );
        } else if !cannot_exist {
            // `sudo` may read what this account cannot even see.
            self.file(self.scope.file_at(act, &on_disk, &normalize(&on_disk), Kind::File, None));
        }
        None
    }

    pub(super) fn file(&mut self, fact: FileFact) {
        self.fact(About::File(fact));
    }

    pub(super) fn checked_file(&mut self, fact: Result<FileFact, hookgate_protocol::Failure>) {
        match fact {
            Ok(fact) => self.file(fact),
            Err(failure) => self.doubt("shell.path", failure.message),
        }
    }

    pub(super) fn touch(&mut self, act: Act, path: &str, world: &World) {
        self.touch_as(act, path, false, world);
    }

    /// For a program that takes a directory with everything in it.
    pub(super) fn touch_tree(&mut self, act: Act, path: &str, world: &World) {
        self.touch_as(act, path, true, world);
    }

    /// For a program that takes a link as it is, without reading what it leads to.
    pub(super) fn carry(&mut self, path: &str, world: &World) {
        if !self.is_here() || path.ends_with('/') || !self.on_disk(&world.absolute(path)).is_symlink() {
            self.touch_tree(Act::Read, path, world);
        }
    }

    fn touch_as(&mut self, act: Act, word: &str, whole_tree: bool, world: &World) {
        let path = world.absolute(word);
        if word.is_empty() || !self.is_judged(act, &path, whole_tree) {
            return;
        }
        let guards_files = self.strict && (act.changes() || self.scope.host.enforced && act == Act::Read)
            || act.changes() && self.scope.has_path_rules() && word.starts_with(UNKNOWN);
        if is_unknown(&path) && guards_files {
            self.doubt(
                "shell.unknown-operand",
                format!("which file {} names cannot be known before it runs; name it", display(word)),
            );
        }
        let Some(site) = self.site(act, &path, Follow::Last) else { return };
        if is_stream(&site.resolved.to_string_lossy()) {
            return;
        }
        let fact = match (act, site.kind()) {
            (Act::Create, kind)
                if kind != Kind::Missing
                    && !self.strict
                    && (kind == Kind::Directory || !self.scope.has_path_rules()) =>
            {
                return;
            }
            (Act::Fill, Kind::Directory) => self.filled(&site),
            // A name that a search supplies is that of a file which exists.
            (Act::Write | Act::Edit | Act::Mode, Kind::Missing)
                if self.context.fed && base_name(word) == UNKNOWN.to_string() =>
            {
                self.scope.file_at(act, &site.requested, &site.resolved, Kind::File, None)
            }
            (Act::Write | Act::Edit, Kind::Missing) if site.resolved.parent() == Some(Path::new("/dev")) => {
                // The disk may be attached by the time it runs.
                self.scope.file_at(act, &site.requested, &site.resolved, Kind::Special, None)
            }
            _ => self.scope.file(act, &site),
        };
        self.disturbed |= act.changes();
        self.checked_file(if whole_tree { self.scope.with_contents(fact) } else { Ok(fact) });
    }

    /// Nothing is lost by filling an empty directory, or a temporary root.
    fn filled(&self, site: &Site) -> FileFact {
        let inner = site.resolved.join("<unknown>");
        let newcomer = self.scope.file_at(Act::Fill, &inner, &inner, Kind::Missing, None);
        let is_empty = || site.resolved.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        if newcomer.temporary.first() == Some(&true) || is_empty() {
            newcomer
        } else {
            self.scope.file(Act::Fill, site)
        }
    }

    pub(super) fn remove(&mut self, word: &str, removal: Removal, world: &World) {
        let in_bulk = self.context.in_bulk || self.notes.matches.contains(word);
        if !word.is_empty() {
            self.remove_path(&world.absolute(word), removal, in_bulk, world);
        }
    }

    pub(super) fn remove_path(&mut self, path: &str, removal: Removal, in_bulk: bool, world: &World) {
        if removal == Removal::FileOnly
            && !is_unknown(path)
            && self.is_here()
            && self.on_disk(path).symlink_metadata().is_ok_and(|found| found.is_dir())
        {
            return;
        }
        if !self.is_judged(Act::Remove, path, in_bulk) {
            return;
        }
        if is_unknown(path) && self.is_past_visit_limit() {
            return self.too_many_entries();
        }
        if is_unknown(path) {
            let what = path
                .strip_prefix(&*world.cwd)
                .filter(|_| !is_unknown(&world.cwd))
                .map_or(path, |rest| rest.trim_start_matches('/'));
            return self.doubt(
                "shell.unknown-operand",
                format!("what would be removed ({}) cannot be known before it runs; name the paths", display(what)),
            );
        }
        if !is_exact(path) {
            let mut pattern = String::new();
            escape_into(&mut pattern, path);
            for found in self.glob(&widen(&pattern), world).unwrap_or_default() {
                self.remove_path(&found, removal, in_bulk, world);
            }
            return;
        }
        let follow = if path.ends_with('/') || path.ends_with("/.") { Follow::Last } else { Follow::ParentsOnly };
        let Some(site) = self.site(Act::Remove, path, follow) else { return };
        if site.kind() != Kind::Missing || self.missing_matters(&site, removal) {
            self.checked_file(self.scope.removal(&site, in_bulk));
            self.plan(path, Made::Removed);
        } else if let Some((first, others)) = path.split_once('\n') {
            // `head` and `tail` are taken to pass on every line, so one quoted word may hold several candidates.
            for candidate in [first].into_iter().chain(others.lines()) {
                self.remove_path(&join(&world.cwd, candidate), removal, in_bulk, world);
            }
        }
    }

    /// Removing nothing loses nothing. But a whole tree elsewhere on the machine may be mounted or made by then.
    fn missing_matters(&self, site: &Site, removal: Removal) -> bool {
        let is_control = self
            .scope
            .protected_projects
            .iter()
            .flat_map(|project| &project.control)
            .any(|control| site.resolved.starts_with(control));
        let matched_nothing =
            site.missing.is_empty() && site.name.as_encoded_bytes().iter().any(|byte| b"*?[".contains(byte));
        let in_project = self.scope.project.as_ref().is_some_and(|project| site.resolved.starts_with(&project.root));
        let is_own =
            in_project || site.resolved.starts_with(&self.scope.dirs.home) || self.made.contains_key(&site.resolved);
        let is_governed = self.strict
            || self.scope.has_path_rules() && in_project
            || self.scope.file(Act::Remove, site).guard.is_some();
        is_control || is_governed || removal == Removal::Tree && !is_own && !matched_nothing
    }
}

fn kind_at(path: &Path) -> Kind {
    path.metadata().map_or(Kind::Missing, |found| crate::facts::walk::kind_of_type(found.file_type()))
}

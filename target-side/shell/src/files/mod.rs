//! The files as a step finds them: the host's disk, with what earlier steps would have changed.
//!
//! This file answers questions about them. `listing` looks into directories, `uses` and `removal` record what the step
//! does to a path, and `delivery` what a copy would do to its destination. `text` reads a file that a step would run.

mod delivery;
mod excludes;
mod listing;
mod removal;
mod risks;
mod secrets;
mod text;
mod uses;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hookgate_protocol::Kind;

pub(crate) use delivery::{Delivery, Source};
pub(crate) use excludes::{Excludes, INCLUDE};
pub(crate) use removal::Removal;

use crate::analysis::{Analysis, Made};
use crate::host::{Follow, Host, PathClass};
use crate::state::{Input, Options, State};
use crate::word::{Unknown, Word, normalize};

/// Using these loses nothing.
const STREAMS: &str =
    "/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/stdin /dev/stdout /dev/stderr";
const STREAM_DIRECTORIES: [&str; 5] = ["/dev/fd/", "/proc/self/fd/", "/dev/tcp/", "/dev/udp/", "/dev/pts/"];
/// Each process substitution is given a path that starts like this.
const SUBSTITUTIONS: &str = "/dev/fd/63";
/// No system call takes a longer path.
const LONGEST_PATH: usize = 8192;

/// One step's view of the files. Every method takes a path as the step wrote it, relative or absolute.
pub(crate) struct Files<'a, 'h> {
    analysis: &'a mut Analysis<'h>,
    cwd: Rc<Word>,
    stdin: Option<Input>,
    options: Options,
    /// What the step reads may reach the model. Inside a script no other read is reported.
    shows_reads: bool,
    /// What the step reads of a secret file is followed to where it ends up.
    follows_secrets: bool,
    /// The step is taken to print what it reads.
    prints: bool,
}

fn is_stream(path: &Word) -> bool {
    let is_inside = |directory: &str| {
        let Some(rest) = path.strip_prefix(directory) else { return false };
        // A descriptor may be open on a directory, and a path may go on through it.
        let leads_on = rest.contains("..") || directory.ends_with("fd/") && rest.contains('/');
        !leads_on
    };
    path.is_one_of(STREAMS) || STREAM_DIRECTORIES.into_iter().any(is_inside)
}

impl<'a, 'h> Files<'a, 'h> {
    pub(crate) fn new(analysis: &'a mut Analysis<'h>, state: &State) -> Self {
        let (cwd, stdin, shows_reads) = (state.cwd.clone(), state.input.clone(), !analysis.is_in_script());
        Self { analysis, cwd, stdin, options: state.options, shows_reads, follows_secrets: false, prints: false }
    }

    /// For a program that prints what it reads.
    pub(crate) fn printing(self) -> Self {
        Self { shows_reads: self.shows_reads || !self.analysis.output.is_diverted, prints: true, ..self }
    }

    /// For code that could do anything with what it reads.
    pub(crate) fn exposing(self) -> Self {
        Self { shows_reads: true, prints: true, ..self }
    }

    /// The same files, seen from another directory.
    pub(crate) fn at(self, directory: &Word) -> Self {
        Self { cwd: self.absolute(directory).into(), ..self }
    }

    pub(crate) fn absolute(&self, word: &Word) -> Word {
        self.cwd.join(word)
    }

    /// Where a path leads once the links of earlier steps exist. Its last name is followed only before a slash.
    pub(crate) fn on_disk(&self, word: &Word) -> PathBuf {
        let path = self.absolute(word);
        if path.len() > LONGEST_PATH {
            return path.to_path();
        }
        self.analysis.planned.through_links(path.to_path(), path.ends_with('/'))
    }

    /// What the host has at a path now, whatever earlier steps would do.
    pub(crate) fn kind_on_disk(&self, path: &Path, follow: Follow) -> Kind {
        self.analysis.host.metadata(path, follow).map_or(Kind::Missing, |found| found.kind)
    }

    /// What a path would be by now, following links. On another host nothing can be found.
    pub(crate) fn kind(&self, word: &Word) -> Kind {
        if !self.analysis.is_here() {
            return Kind::Missing;
        }
        match self.planned(word) {
            Some(Made::Directory) => Kind::Directory,
            Some(Made::File(_)) => Kind::File,
            Some(Made::Link(target)) => self.kind_on_disk(target, Follow::Last),
            Some(Made::Removed) | None => self.kind_on_disk(&self.on_disk(word), Follow::Last),
        }
    }

    /// The same, where that can be relied on. An earlier program may well have made what is missing now.
    /// What exists is taken to stay, unless a step removes it.
    pub(crate) fn certain_kind(&self, word: &Word) -> Option<Kind> {
        if !self.analysis.is_here() || !self.absolute(word).is_exact() {
            return None;
        }
        let kind = self.kind(word);
        let is_hidden = || {
            let found = self.analysis.host.metadata(&self.on_disk(word), Follow::Last);
            found.is_err_and(|error| self.bars_only_this_account(&error))
        };
        let may_differ =
            if kind == Kind::Missing { self.analysis.planned.disturbed || is_hidden() } else { self.is_removed(word) };
        (!may_differ).then_some(kind)
    }

    /// The step runs under `sudo`, and would get past what stopped this lookup.
    pub(crate) fn bars_only_this_account(&self, error: &io::Error) -> bool {
        self.analysis.context.elevated && error.kind() == ErrorKind::PermissionDenied
    }

    /// What the host has at a name itself, which may be a link.
    pub(crate) fn kind_of_name(&self, word: &Word) -> Kind {
        self.kind_on_disk(&self.on_disk(word), Follow::ParentsOnly)
    }

    pub(crate) fn is_directory(&self, word: &Word) -> bool {
        self.kind(word) == Kind::Directory
    }

    pub(crate) fn exists(&self, word: &Word) -> bool {
        self.kind(word) != Kind::Missing
    }

    /// An absolute path without its links, as far as the host can follow them.
    pub(crate) fn real_path(&self, path: &Path) -> PathBuf {
        self.analysis.host.resolve(path, Follow::Last).map_or_else(|_| normalize(path), |resolved| resolved.path)
    }

    /// By its name alone, without a look at the disk.
    pub(crate) fn is_secret(&self, word: &Word) -> bool {
        self.analysis.host.is(PathClass::Secret, &normalize(&self.absolute(word).to_path()))
    }

    fn planned(&self, word: &Word) -> Option<&Made> {
        let planned = &self.analysis.planned;
        planned.has_files().then(|| planned.at(&self.absolute(word).to_path())).flatten()
    }

    /// Whether an earlier step would make or remove this very path.
    pub(crate) fn is_planned(&self, path: &Path) -> bool {
        self.analysis.planned.at(path).is_some()
    }

    /// Whether a path lies where the command works, or may be one that an earlier step makes or moves.
    pub(crate) fn is_familiar(&self, path: &Path) -> bool {
        let surroundings = self.analysis.surroundings;
        let places = [&surroundings.home, &surroundings.cwd, Path::new("/tmp")];
        places.iter().any(|place| path.starts_with(place)) || self.analysis.planned.has_files()
    }

    /// Whether an earlier step would remove it, or a directory above it.
    /// Whether an earlier step has removed or made it, so that it is not what the disk shows.
    pub(crate) fn is_replaced(&self, word: &Word) -> bool {
        self.is_removed(word) || self.analysis.planned.at(&self.absolute(word).to_path()).is_some()
    }

    pub(crate) fn is_removed(&self, word: &Word) -> bool {
        self.analysis.planned.is_removed(&self.absolute(word).to_path())
    }

    /// What an earlier step would have written to a file.
    pub(crate) fn stored(&self, word: &Word) -> Option<&Word> {
        if let Some(Made::File(text)) = self.planned(word) { Some(text) } else { None }
    }

    /// What reading a file would give, as far as earlier steps show it. `-` is the standard input.
    pub(crate) fn content(&self, word: &Word) -> Word {
        if word == "/dev/null" {
            Word::default()
        } else if word == "-" || self.absolute(word).names_stdin() {
            self.stdin.as_ref().map_or_else(|| Unknown::Any.into(), |input| input.rest().to_word())
        } else {
            self.stored(word).cloned().unwrap_or_else(|| self.content_on_disk(word))
        }
    }

    /// Whether what a step does to `path` would really happen on this host.
    fn takes_effect(&self, path: &Word) -> bool {
        self.analysis.is_here() && !self.analysis.context.unreached && path.len() <= LONGEST_PATH
    }

    /// Notes what the step would leave at a path, for later steps.
    pub(crate) fn plan(&mut self, word: &Word, made: Made) {
        let path = self.absolute(word);
        if self.takes_effect(&path) {
            self.analysis.planned.insert(&path.to_path(), made);
        }
    }

    /// As `mkdir -p` would.
    pub(crate) fn plan_directory(&mut self, word: &Word) {
        let (path, host) = (self.absolute(word), self.analysis.host);
        if self.takes_effect(&path) {
            self.analysis
                .planned
                .insert_directories(&path.to_path(), |above| host.metadata(above, Follow::Last).is_ok());
        }
    }

    /// Notes the text that the step would write to a file.
    pub(crate) fn store(&mut self, word: &Word, text: Word) {
        if self.keeps_text(word) {
            self.plan(word, Made::File(text));
        }
    }

    /// Notes the text that the step would add to a file.
    pub(crate) fn append(&mut self, word: &Word, text: Word) {
        if !self.keeps_text(word) {
            return;
        }
        let path = normalize(&self.absolute(word).to_path());
        if let Some(earlier) = self.analysis.planned.content_mut(&path) {
            *earlier += &text;
        } else if self.kind_on_disk(&path, Follow::Last) == Kind::Missing {
            self.plan(word, Made::File(text));
        } else {
            self.plan(word, Made::File(self.content_on_disk(word) + "\n" + &text));
        }
    }

    /// Process substitutions are the only streams whose text is read back.
    fn keeps_text(&self, word: &Word) -> bool {
        let path = self.absolute(word);
        self.takes_effect(&path) && (!is_stream(&path) || path.starts_with(SUBSTITUTIONS))
    }

    /// A new path that gives `text` when read, as `<(...)` does.
    pub(crate) fn pipe_of(&mut self, text: Word) -> Word {
        let path = format!("{SUBSTITUTIONS}{}", self.analysis.planned.next_number()).into();
        self.store(&path, text);
        path
    }

    /// A path that starts as `template` does, and that no other step of the command makes.
    pub(crate) fn unique_name(&mut self, template: Word) -> Word {
        template + self.analysis.planned.next_number().to_string().as_str()
    }
}

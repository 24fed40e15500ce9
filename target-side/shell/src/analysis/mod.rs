//! What one analysis carries along, whichever way the command goes. Each part has a job and a file of its own.

mod budget;
mod checked_host;
mod output;
mod planned;
mod recorder;
mod scripts;
mod secrets;

use std::collections::HashSet;
use std::mem::replace;

use budget::Budget;
pub(crate) use budget::STEP_WORK;
pub(crate) use checked_host::CheckedHost;
use output::Output;
pub(crate) use planned::{Made, Planned, PlannedRepository};
use recorder::Recorder;
pub(crate) use recorder::Use;
use scripts::Scripts;
use secrets::Secrets;

use crate::carried::{self, Carried};
use crate::effect::Report;
use crate::host::{Host, Scrutiny, Surroundings};
use crate::syntax::{self, Dialect, MOST_NESTING, Script};
use crate::word::{Unknown, Word};

/// An analysis under way. Program handlers never see it: they get [`crate::programs::Effects`].
pub(crate) struct Analysis<'h> {
    pub(crate) host: &'h CheckedHost<'h>,
    pub(crate) surroundings: &'h Surroundings,
    pub(crate) location: Location,
    pub(crate) context: Context,
    pub(crate) notes: WordNotes,
    pub(crate) output: Output,
    pub(crate) planned: Planned,
    pub(crate) recorder: Recorder,
    pub(crate) secrets: Secrets,
    budget: Budget,
    scripts: Scripts,
}

/// Whose files the command being followed would touch.
#[derive(Clone, PartialEq)]
pub(crate) enum Location {
    Here,
    /// A host that cannot be asked. Only the text is known.
    OtherHost(Word),
    /// Its files are its own affair, but built-in rules still hold.
    Container,
}

/// What holds for a command because of the commands around it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Context {
    /// A test rules this branch out. Its programs are still judged, but not its files.
    pub(crate) unreached: bool,
    /// It runs once for each of several matches.
    pub(crate) in_bulk: bool,
    /// `find` or `xargs` supplies its operands.
    pub(crate) fed: bool,
    pub(crate) in_condition: bool,
    pub(crate) in_loop: bool,
    /// `return` has something to leave.
    pub(crate) in_function: bool,
    /// It runs under `sudo` or its kin.
    pub(crate) elevated: bool,
    /// Part of the script comes from a file on disk.
    pub(crate) includes_file: bool,
    /// The host's settings permit the command around it by name, so its scripts are not read.
    pub(crate) is_permitted: bool,
}

/// What expansion noticed about the words of the current command.
#[derive(Default)]
pub(crate) struct WordNotes {
    /// Words that are one of several matches.
    pub(crate) matches: HashSet<Word>,
    /// A variable that is not set, and left a whole word empty.
    pub(crate) vanished: Option<String>,
    /// A variable that is not set, in any part of a word.
    pub(crate) unset: Option<String>,
    /// `set -u` or `${name:?}` would stop the shell before this command.
    pub(crate) aborts: bool,
    /// The secrets in each word, until some program takes them.
    pub(crate) carried_by_word: Vec<(Word, Carried)>,
    /// The same for the text that is being expanded, or for whatever the step runs next.
    pub(crate) carried: Carried,
    /// The secrets in the files that the current program reads.
    pub(crate) read: Carried,
}

impl WordNotes {
    /// The secrets that nothing has taken.
    pub(crate) fn into_carried(self) -> Carried {
        self.carried_by_word.into_iter().flat_map(|(_, carried)| carried).chain(self.carried).chain(self.read).collect()
    }
}

impl<'h> Analysis<'h> {
    /// `length` is that of the command's text, which sets the budget.
    pub(crate) fn new(
        host: &'h CheckedHost<'h>,
        surroundings: &'h Surroundings,
        location: Location,
        length: usize,
    ) -> Self {
        Self {
            host,
            surroundings,
            location,
            context: Context::default(),
            notes: WordNotes::default(),
            output: Output::default(),
            planned: Planned::default(),
            recorder: Recorder::new(surroundings.from_script.then(|| "a script".into())),
            secrets: Secrets::default(),
            scripts: Scripts::default(),
            budget: Budget::for_text(length),
        }
    }

    pub(crate) fn finish(mut self) -> Report {
        if let Some(failure) = self.host.failure() {
            self.recorder.doubt(failure.rule, failure.reason.clone());
        }
        let mut report = self.recorder.into_report();
        self.secrets.show(self.output.carried);
        self.secrets.settle(&mut report);
        report
    }

    pub(crate) fn scrutiny(&self) -> Scrutiny {
        let scrutiny = self.surroundings.scrutiny;
        if self.is_in_script() { Scrutiny { strict: false, enforced: false, ..scrutiny } } else { scrutiny }
    }

    pub(crate) fn home(&self) -> Word {
        Word::from_os(&self.surroundings.home)
    }

    pub(crate) fn is_here(&self) -> bool {
        self.location == Location::Here
    }

    /// A doubt that only matters where commands are permitted one by one.
    pub(crate) fn may_hide_command(&mut self, what: &str) {
        if self.scrutiny().strict {
            let reason = format!("{what} could run a command that cannot be seen; spell the command out");
            self.recorder.doubt("shell.hidden", reason);
        }
    }

    /// Notes that a step in `directory` may change files that no effect names.
    pub(crate) fn cannot_foresee(&mut self, directory: &Word) {
        if self.is_here() {
            let risks = self.recorder.risks();
            risks.unforeseen = true;
            risks.directories.extend(directory.is_exact().then(|| directory.to_path()));
        }
    }

    /// Says whether the analysis may go on.
    pub(crate) fn spend(&mut self, work: usize) -> bool {
        let has_more = self.budget.spend(work);
        if !has_more {
            self.recorder.doubt("shell.limit", "the command expands to too much to follow; split it into smaller ones");
        }
        has_more
    }

    /// Counts one directory entry, and says whether more may be visited.
    pub(crate) fn visit(&mut self) -> bool {
        self.budget.visit(|| self.host.is_cancelled())
    }

    /// If the limit on visits has been passed, records that as a doubt and says so.
    pub(crate) fn doubt_if_past_visit_limit(&mut self) -> bool {
        let is_past = self.budget.is_past_visit_limit();
        if is_past {
            let reason = "finding what it matches takes more than the limit of 200,000 entries; narrow it";
            self.recorder.doubt("shell.entries", reason);
        }
        is_past
    }

    /// Runs `inner` one level deeper, unless that passes the limit.
    pub(crate) fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if !self.budget.descend() {
            let reason = format!("the command nests deeper than the limit of {MOST_NESTING}; flatten it");
            self.recorder.doubt("shell.limit", reason);
            return None;
        }
        let result = inner(self);
        self.budget.ascend();
        Some(result)
    }

    pub(crate) fn within<T>(&mut self, context: Context, inner: impl FnOnce(&mut Self) -> T) -> T {
        let outer = replace(&mut self.context, context);
        let result = inner(self);
        self.context = outer;
        result
    }

    pub(crate) fn elsewhere(&mut self, location: Location, inner: impl FnOnce(&mut Self)) {
        let outer = replace(&mut self.location, location);
        inner(self);
        self.location = outer;
    }

    /// Runs `inner`, and returns what it would print. `is_used` says that something will act on that.
    pub(crate) fn capture(&mut self, is_used: bool, inner: impl FnOnce(&mut Self)) -> (Word, Carried) {
        let outer = self.output.begin_capture(is_used);
        inner(self);
        self.output.end_capture(outer)
    }

    /// Runs `inner`, and forgets the text that it would print. Any secret in that still counts as printed.
    pub(crate) fn without_text(&mut self, inner: impl FnOnce(&mut Self)) {
        let (_, carried) = self.capture(false, inner);
        carried::join(&mut self.output.carried, carried);
    }

    pub(crate) fn print(&mut self, text: &Word) {
        if self.spend(text.cost()) {
            self.output.text += text;
        }
    }

    pub(crate) fn print_unknown(&mut self, part: Unknown) {
        self.output.text += part;
    }

    /// `None`, with a doubt, for text that cannot be parsed. A script is followed up to its first error, as it would run.
    pub(crate) fn parse(&mut self, text: &Word, dialect: Dialect) -> Option<Script> {
        if !self.spend(STEP_WORK + 16 * text.len()) {
            return None;
        }
        if self.is_in_script() {
            return Some(syntax::parse_start(text, dialect));
        }
        let report = |error| {
            self.recorder
                .doubt("shell.syntax", format!("the command cannot be parsed: {error}; correct or simplify it"))
        };
        syntax::parse(text, dialect).map_err(report).ok()
    }
}

//! Recording that a step removes a path.

use hookgate_protocol::Kind;

use super::Files;
use crate::analysis::Made;
use crate::effect::{Act, Extent};
use crate::host::{Follow, Host, PathClass, Resolved};
use crate::pattern::{escaped, widened};
use crate::word::{Word, normalize};

/// Where macOS keeps each account's temporary files. Nothing is ever mounted there.
const MACOS_TEMPORARY: &str = "/var/folders";

/// How much a program removes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Removal {
    /// A directory makes the program fail.
    FileOnly,
    Tree,
}

impl Files<'_, '_> {
    /// Removes what one of the step's own words names.
    pub(crate) fn remove(&mut self, word: &Word, removal: Removal) {
        let one_of_many = self.analysis.context.in_bulk || self.analysis.notes.matches.contains(word);
        if !word.is_empty() {
            self.remove_path(word, removal, one_of_many);
        }
    }

    /// Removes a path that the program itself has worked out.
    pub(crate) fn remove_path(&mut self, word: &Word, removal: Removal, one_of_many: bool) {
        let path = self.absolute(word);
        let can_be_seen = self.analysis.is_here() && !path.is_unknown();
        let fails = removal == Removal::FileOnly && can_be_seen && self.kind_of_name(&path) == Kind::Directory;
        if fails || !self.is_to_be_judged(Act::Remove, &path, one_of_many) {
            return;
        }
        if path.is_unknown() {
            return self.doubt_unknown_removal(&path);
        }
        if !path.is_exact() {
            // A number or a name could turn out to be any that is there.
            for found in self.glob(&widened(&escaped(&path))).unwrap_or_default() {
                self.remove_path(&found, removal, one_of_many);
            }
            return;
        }
        let follow = if path.ends_with('/') || path.ends_with("/.") { Follow::Last } else { Follow::ParentsOnly };
        let Some(file) = self.resolve(Act::Remove, &path, follow) else { return };
        if file.kind != Kind::Missing || self.matters_though_missing(&file, removal) {
            self.record(Act::Remove, file, Extent::Removal { one_of_many });
            self.plan(&path, Made::Removed);
        } else if let Some((first, others)) = path.split_once('\n') {
            // `head` and `tail` are taken to pass on every line, so one quoted word may hold several candidates.
            for candidate in [first].into_iter().chain(others.lines()) {
                self.remove_path(&candidate, removal, one_of_many);
            }
        }
    }

    /// Whether the path lies inside the project, and is not its root.
    pub(crate) fn is_below_project(&self, word: &Word) -> bool {
        let path = normalize(&self.absolute(word).to_path());
        self.analysis.surroundings.project.as_ref().is_some_and(|root| path != *root && path.starts_with(root))
    }

    fn doubt_unknown_removal(&mut self, path: &Word) {
        if self.analysis.doubt_if_past_visit_limit() {
            return;
        }
        let relative = path.strip_word(&self.cwd).filter(|_| !self.cwd.is_unknown()).map(|rest| rest.trim_start('/'));
        let what = relative.as_ref().unwrap_or(path).shown();
        let reason = format!("what would be removed ({what}) cannot be known before it runs; name the paths");
        self.analysis.recorder.doubt("shell.unknown-operand", reason);
    }

    /// For a program that removes its operands, when one of them came to nothing.
    /// The agent's own shell may remember a variable that this process does not have.
    pub(crate) fn doubt_vanished_operand(&mut self) {
        let matters = self.analysis.is_here() && !self.analysis.context.unreached;
        if let Some(name) = self.analysis.notes.vanished.take().filter(|_| matters) {
            let reason = format!("${name} is not set, so what it would remove is unknown; name the path");
            self.analysis.recorder.doubt("shell.unknown-operand", reason);
        }
    }

    /// How to correct a removal that is nearly right.
    pub(super) fn hint_for_removal(&self, file: &Resolved) -> Option<&'static str> {
        if self.analysis.notes.unset.is_some() {
            return Some("a variable in this step is not set; write ${NAME:?} so that it cannot come to nothing");
        }
        // A directory named `~` is made by a tilde in quotes, and whoever tidies it up is apt to leave them out.
        self.analysis.recorder.step.as_ref().filter(|step| step.contains(" ~"))?;
        let in_home = file.requested.strip_prefix(&self.analysis.surroundings.home).ok()?;
        let is_here_too = self.kind_of_name(&Word::from("./~").join(&Word::from_os(in_home))) != Kind::Missing;
        is_here_too.then_some("for the directory named ~ here, write ./~")
    }

    /// Removing nothing loses nothing. But a whole tree elsewhere on the machine may be mounted or made by then.
    fn matters_though_missing(&self, file: &Resolved, removal: Removal) -> bool {
        let (host, surroundings) = (self.analysis.host, self.analysis.surroundings);
        let in_project = surroundings.project.as_ref().is_some_and(|root| file.path.starts_with(root));
        if self.analysis.is_in_script() {
            return false;
        }
        let is_governed = surroundings.scrutiny.strict
            || surroundings.scrutiny.path_rules && in_project
            || file.has_parent && host.is(PathClass::GitControl, &file.path)
            || host.is(PathClass::Guarded, &file.path)
            || host.is(PathClass::Guarded, &normalize(&file.requested));
        let is_scratch = file.requested.starts_with(MACOS_TEMPORARY);
        let is_own =
            in_project || is_scratch || file.path.starts_with(&surroundings.home) || self.is_planned(&file.path);
        let is_unmatched_glob = file.has_parent && Word::from_os(&file.path).base_name().contains(['*', '?', '[']);
        is_governed || removal == Removal::Tree && !is_own && !is_unmatched_glob
    }
}

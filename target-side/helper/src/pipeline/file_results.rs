//! What a result says about a file besides the act itself: the lines that an edit changed, and which version was seen.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;

use hookgate_config::{Decision, HookEvent};
use hookgate_protocol::digest::sha256;
use hookgate_protocol::{Event, Kind, Outcome, Version};
use hookgate_shell::Follow;

use super::Pipeline;
use crate::facts::OpenPath;
use crate::hooks;
use crate::mask::Masker;
use crate::prepare::{Content, Work};

/// A larger file is known by its size and time, and an edit's result shows none of it.
const LARGEST_READ: u64 = 1 << 20;

/// What must be found out before the act.
pub(super) struct FileResults {
    diff: Option<String>,
    /// Each file that is read or written, with its version.
    versions: Vec<(PathBuf, Option<String>)>,
}

fn is_small(file: &OpenPath) -> bool {
    file.stamp().is_some_and(|stamp| stamp.size <= LARGEST_READ)
}

impl Pipeline<'_> {
    fn version_of(&self, file: &OpenPath) -> Option<String> {
        let stamp = file.stamp().filter(|_| file.kind() == Kind::File)?;
        // A digest of the content would let a client try out guesses at what it may not see.
        let may_hash = is_small(file) && !self.scope.host.rules.enforced;
        Some(match may_hash.then(|| Content::of(file)).as_ref().and_then(Content::bytes) {
            Some(bytes) => BuildHasherDefault::<DefaultHasher>::default().hash_one(bytes).to_string(),
            None => format!("{} {:?}", stamp.size, stamp.modified),
        })
    }

    pub(super) fn before_file_act(&self, work: &Work, masker: Option<&Masker>) -> FileResults {
        let files = if let Work::Read(file, _) = work { vec![file] } else { work.written().collect() };
        let has_read_hooks = self.scope.settings.hooks.iter().any(|hook| hook.event == HookEvent::BeforeRead);
        let may_show =
            |file: &&OpenPath| is_small(file) && self.scope.reading(file) == Decision::Allow && !has_read_hooks;
        let shows_lines = matches!(self.request.event, Event::Edit { .. }) && files.iter().all(may_show);
        let tracked = files.iter().filter(|_| self.scope.context.session.is_some());
        FileResults {
            diff: shows_lines.then(|| hooks::changed_lines(&hooks::file_changes(work), masker)).flatten(),
            versions: tracked.map(|file| (file.resolved.clone(), self.version_of(file))).collect(),
        }
    }

    pub(super) fn add_file_results(&self, FileResults { diff, versions }: FileResults, outcome: &mut Outcome) {
        let (event, scope) = (&self.request.event, &self.scope);
        let remedy = outcome.change.as_ref().map(|id| format!("; `{}` brings them back", scope.undo_command(id)));
        let describe = |(path, found): (PathBuf, Option<String>)| {
            let key = sha256(format!("{:?} {}", scope.context.session, scope.spell(&path)));
            if event.only_looks() {
                return Some(Version { key, before: None, after: found?, warning: None });
            }
            // After the hooks, so that a formatter's work does not pass for somebody else's.
            let after = self.version_of(&OpenPath::resolve(&path, Follow::Last).ok()?)?;
            let warning = (matches!(event, Event::Write { .. }) && found.as_ref() != Some(&after)).then(|| {
                let (place, remedy) = (scope.place(&path), remedy.as_deref().unwrap_or(", which were not kept"));
                format!("{place} had changed since this session read it, and this write replaced those changes{remedy}")
            });
            Some(Version { key, before: found, after, warning })
        };
        (outcome.versions, outcome.diff) = (versions.into_iter().filter_map(describe).collect(), diff);
    }
}

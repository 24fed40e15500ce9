//! The stages that put a command under the watch, or tell a watch that is there already whose work is to come.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use hookgate_judge::About;
use hookgate_protocol::text::show_path;
use hookgate_protocol::{Kind, Settled, change_id};
use hookgate_shell::Act;
use serde::{Deserialize, Serialize};

use super::Pipeline;
use super::logging::masked_command;
use crate::keep::Visit;
use crate::prepare::{self, Prepared};
use crate::store::{Header, SavedPath};
use crate::sys;
use crate::watch::{self, Message, Order, Work, set_id_program};

/// How a command is to run.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Watching {
    pub(super) order: Option<Order>,
    /// Why it is not watched, though that is wanted.
    pub(super) note: Option<String>,
}

impl Pipeline<'_> {
    /// `change` is the id under which its foreseen losses have been kept.
    fn as_work(&self, prepared: &Prepared, change: Option<&str>) -> Option<Work> {
        let (scope, event) = (&self.scope, &self.request.event);
        let id = change_id(change.or(self.request.keep.change.as_deref())).ok()?;
        let header = Visit::new(scope, &scope.cancel).header(&id, event.name(), masked_command(event, prepared));
        let stakes = prepared.stakes(scope, false);
        // Writing into a directory says nothing about any one file there.
        let is_whole =
            |act, kind| act == Act::Remove || matches!(act, Act::Write | Act::Edit) && kind != Kind::Directory;
        let changed = prepared.files().filter(|file| is_whole(file.act, file.kind)).map(|file| &file.resolved);
        let lost = stakes.named.iter().filter(|(_, fate)| fate.removed).map(|(path, _)| path);
        fn saved<'p>(paths: impl IntoIterator<Item = &'p PathBuf>) -> HashSet<SavedPath> {
            paths.into_iter().map(|path| path.as_path().into()).collect()
        }
        Some(Work {
            header: Header { others: self.request.keep.others.clone(), ..header },
            call: scope.context.call.clone(),
            named: saved(changed.chain(lost)),
            unannounced: saved(&stakes.unannounced),
            erased: saved(&stakes.erased),
        })
    }

    /// Where hookgate is itself watched, what happens next is put down to this event.
    pub(super) fn tell_watcher(&self, prepared: &Prepared, change: Option<&str>) -> Settled {
        let may_change = prepared.work.runs_command() || self.scope.advises && prepared.changes_anything();
        let work = (may_change && sys::has_watcher()).then(|| self.as_work(prepared, change)).flatten();
        work.map(|work| watch::tell(&Message::Begin(work.into()))).unwrap_or_default()
    }

    /// The first program of a command that must gain rights to do its work.
    fn set_id_program_in(&self, prepared: &Prepared) -> Option<String> {
        let (mut seen, mut runs) = (HashSet::new(), prepared.facts.iter().map(|fact| &fact.about));
        runs.find_map(|about| {
            let About::Run(run) = about else { return None };
            let name = run.argv.first().filter(|name| name.is_exact() && seen.insert(name.to_os()))?.to_os();
            let directory = run.known_directory().unwrap_or_else(|| self.scope.cwd.clone());
            set_id_program(Path::new(&name), &directory).map(|program| show_path(&program))
        })
    }

    pub(super) fn plan_watch(&self, prepared: &Prepared, change: Option<&str>) -> Watching {
        let scope = &self.scope;
        if !matches!(prepared.work, prepare::Work::Exec(..)) || !scope.wants_watch() || sys::has_watcher() {
            return Watching::default();
        }
        let unwatched =
            |cause: &str| Some(scope.criteria().on_host(&format!("the command ran unwatched, since {cause}")));
        if let Some(cause) = sys::obstacle_to_watching() {
            return Watching { order: None, note: unwatched(cause).filter(|_| prepared.is_unforeseen()) };
        }
        // A confined command cannot gain rights either way.
        let may_lift = !scope.host.demands_watch() && scope.host.confinement().is_none();
        if let Some(program) = may_lift.then(|| self.set_id_program_in(prepared)).flatten() {
            return Watching { order: None, note: unwatched(&format!("{program} needs rights of its own")) };
        }
        let order = self.as_work(prepared, change).map(|work| Order {
            host_policy: scope.host.rules.path.as_path().into(),
            is_enforced: scope.host.rules.enforced,
            context: scope.context.clone(),
            route: self.request.route.clone(),
            work,
        });
        Watching { order, note: None }
    }
}

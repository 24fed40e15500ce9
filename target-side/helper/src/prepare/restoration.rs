//! Resolving an undo into its steps, with the facts that each rests on.

use std::io::Read;
use std::path::{Path, PathBuf};

use hookgate_config::HookEvent;
use hookgate_judge::{Fact, FileFact};
use hookgate_protocol::{CONTENT_LIMIT, Failure, Kind, TargetPath, Undo};
use hookgate_shell::{Act, Follow, Resolved};

use super::{Content, Step, Work};
use crate::facts::git::History;
use crate::facts::{OpenPath, walk};
use crate::scope::Scope;
use crate::sys;
use crate::undo::{self, Archive, Plan};

/// An undo that is ready to be judged.
pub(crate) struct Restoration {
    pub(crate) plan: Plan,
    pub(crate) is_dry_run: bool,
    /// Its writes and removals, if any hook would hear of them.
    pub(super) as_change: Work,
}

impl Restoration {
    /// Whether it is recorded. One that must leave all alone is not, so that a second try means the same change.
    pub(super) fn counts(&self) -> bool {
        !self.is_dry_run && (!self.plan.steps.is_empty() || self.plan.left.is_empty())
    }

    /// The files whose old content it writes under other names.
    pub(crate) fn copied_files(&self) -> impl Iterator<Item = &Path> {
        self.plan.steps.iter().filter(|_| !self.is_dry_run).filter_map(|step| match step {
            undo::Step::Set { path, wanted, source: (source, _), .. }
                if source != path && wanted.kind == Kind::File =>
            {
                Some(source.as_path())
            }
            _ => None,
        })
    }
}

pub(super) fn of(undo: &Undo<TargetPath>, scope: &Scope, facts: &mut Vec<Fact>) -> Result<Restoration, Failure> {
    let archive = Archive::new(scope);
    let changes = archive.changes(&undo.which)?;
    let only = undo.paths.iter().map(|path| scope.locate(path)).collect::<Result<Vec<_>, _>>()?;
    let plan = match &undo.to {
        Some(to) => {
            let directory = scope.open(to, Follow::Last)?.resolved;
            archive.plan_copies(&changes, &only, &|path| directory.join(scope.shortened(path)))
        }
        None => archive.plan(&changes, &only),
    };
    let plan = plan.map_err(|error| Failure::io("cannot work out how to undo that", error))?;
    let mut as_change = Work::Nothing;
    if !undo.dry_run {
        plan.steps.iter().try_for_each(|step| add_facts(step, scope, facts))?;
        let hears = |event| matches!(event, HookEvent::BeforeEdit | HookEvent::BeforeDelete);
        if scope.settings.hooks.iter().any(|hook| hears(hook.event)) {
            as_change = Work::Change(steps_for_hooks(&plan, &archive, scope)?);
        }
    }
    Ok(Restoration { plan, is_dry_run: undo.dry_run, as_change })
}

fn add_facts(step: &undo::Step, scope: &Scope, facts: &mut Vec<Fact>) -> Result<(), Failure> {
    let mut put_back = |fact: FileFact| facts.push(FileFact { put_back: true, ..fact }.into());
    match step {
        // A copy elsewhere could carry a secret out from under its name.
        undo::Step::Set { path, wanted, source: (source, _), .. } if source != path => {
            facts.push(scope.file(Act::Read, &Resolved::assumed(source, wanted.kind)).into());
            facts.push(scope.arrival(&Resolved::assumed(path, Kind::Missing), wanted.kind, Vec::new()).into());
        }
        undo::Step::Set { path, found, wanted, .. } => {
            let file = Resolved::assumed(path, found.kind);
            put_back(if wanted.exists() {
                scope.arrival(&file, wanted.kind, Vec::new())
            } else if scope.host.rules.enforced {
                // Its questions stand even here, so they must rest on what Git has.
                scope.removal(&file, false)?
            } else {
                scope.file(Act::Remove, &file)
            });
        }
        undo::Step::Rename { from, to, kind, from_store } => {
            let inside = if *kind == Kind::Directory { paths_below(from, scope)? } else { Vec::new() };
            if !from_store {
                // As any move does, it reads too.
                for act in [Act::Remove, Act::Read] {
                    put_back(FileFact { inside: inside.clone(), ..scope.file(act, &Resolved::assumed(from, *kind)) });
                }
            }
            put_back(scope.arrival(&Resolved::assumed(to, Kind::Missing), *kind, inside));
        }
        undo::Step::Git(entry) => {
            let history = History::at(&entry.root).map_err(|error| Failure::io("cannot open the repository", error))?;
            put_back(scope.file(Act::Edit, &Resolved::assumed(&history.directory(), Kind::Directory)));
        }
    }
    Ok(())
}

fn paths_below(directory: &Path, scope: &Scope) -> Result<Vec<PathBuf>, Failure> {
    walk::paths_below(directory, &scope.cancel)
        .map_err(|error| Failure::io(format_args!("cannot look inside {}", scope.place(directory)), error))
}

fn steps_for_hooks(plan: &Plan, archive: &Archive, scope: &Scope) -> Result<Vec<Step>, Failure> {
    sys::allow_many_handles();
    let open = |path: &Path| {
        OpenPath::resolve(path, Follow::ParentsOnly)
            .map_err(|error| Failure::io(format_args!("cannot resolve {}", scope.place(path)), error))
    };
    let (mut steps, mut room) = (Vec::new(), CONTENT_LIMIT);
    for step in &plan.steps {
        match step {
            undo::Step::Set { path, wanted, source: (source, in_tree), .. } if wanted.kind == Kind::File => {
                let mut read = || {
                    room = room.checked_sub(wanted.size)?;
                    let mut bytes = Vec::new();
                    archive.open(source, wanted, in_tree.as_deref()).ok()?.read_to_end(&mut bytes).ok().map(|_| bytes)
                };
                let content = read().map_or(Content::Unknown, Content::Known);
                // What stands in the way goes by an earlier step.
                let target = open(path).ok().filter(|target| matches!(target.kind(), Kind::File | Kind::Missing));
                steps.extend(target.map(|target| Step::Put { target, content, replacements: None }));
            }
            undo::Step::Set { path, wanted, .. } if !wanted.exists() => steps.push(Step::Remove(open(path)?)),
            undo::Step::Rename { from, from_store: false, .. } => steps.push(Step::Remove(open(from)?)),
            undo::Step::Set { .. } | undo::Step::Rename { .. } | undo::Step::Git(_) => {}
        }
    }
    Ok(steps)
}

//! What prepared work puts at stake, in the terms of `keep`.

use std::path::{Path, PathBuf};

use hookgate_judge::{About, FileFact};
use hookgate_protocol::Kind;
use hookgate_shell::{Act, Discard};

use super::{Export, Prepared, Step, Work};
use crate::facts::git::GitPart;
use crate::facts::{OpenPath, is_home_or_above, project_containing, resolve_or_normalize};
use crate::keep::Stakes;
use crate::scope::Scope;
use crate::undo;

/// Besides the event's own project.
const MOST_OTHER_PROJECTS: usize = 4;

impl Prepared {
    /// With `is_in_question`, even a file that is only added to counts as replaced, since an answer may rest on it.
    pub(crate) fn stakes(&self, scope: &Scope, is_in_question: bool) -> Stakes {
        let mut stakes = Stakes::default();
        match &self.work {
            Work::Undo(restoration) if restoration.counts() => {
                stakes.is_undo = true;
                restoration.plan.steps.iter().for_each(|step| add_undo_step(step, &mut stakes));
            }
            _ if !scope.settings.undo.enabled.value => {}
            Work::Change(steps) => steps.iter().for_each(|step| add_step(step, scope, &mut stakes)),
            Work::Export { target, part: Export::Move | Export::RemoveMoved, .. } => {
                add_deletion(target, scope, &mut stakes);
                stakes.leaves_host = true;
            }
            Work::Exec(..) | Work::Job(_) | Work::Nothing => self.add_command(scope, is_in_question, &mut stakes),
            Work::Read(..) | Work::List(..) | Work::Grep(..) | Work::Find(..) | Work::Export { .. } => {}
            Work::Undo(_) | Work::Action(_) | Work::After { .. } | Work::SessionStart => {}
        }
        for file in self.files().filter(|file| matches!(&file.git, Some(Ok(contents)) if contents.repository.is_some()))
        {
            stakes.named.entry(file.resolved.clone()).and_modify(|fate| fate.holds_work = true);
        }
        stakes
    }

    /// Whether a command may do more than its facts say.
    pub(crate) fn is_unforeseen(&self) -> bool {
        self.risks.unforeseen
    }

    fn add_command(&self, scope: &Scope, is_in_question: bool, stakes: &mut Stakes) {
        let erasing = self.facts.iter().filter(|fact| matches!(&fact.about, About::Run(run) if run.erases));
        let erasing: Vec<_> = erasing.map(|fact| &fact.step).collect();
        let mut filled = Vec::new();
        for fact in &self.facts {
            let About::File(FileFact { act, requested, resolved: path, kind, in_script, .. }) = &fact.about else {
                continue;
            };
            if *in_script && act.changes() && !self.risks.moves().contains_key(path) {
                stakes.unannounced.insert(path.clone());
            }
            match (act, kind) {
                (Act::Look | Act::Read | Act::Mode, _) => {}
                (Act::Write | Act::Remove, Kind::File) if erasing.contains(&&fact.step) => {
                    stakes.erased.insert(path.clone());
                }
                (Act::Fill | Act::Edit, Kind::Directory) => filled.push(path),
                (Act::Remove, _) => stakes.at(path).removed = true,
                (Act::Edit, _) if !is_in_question && self.risks.only_adds_to(requested) => {
                    stakes.at(path).added_to = true
                }
                (Act::Write | Act::Edit | Act::Fill, _) => stakes.at(path).replaced = true,
                (Act::Create, _) => stakes.at(path).created = true,
            }
        }
        stakes.moves.clone_from(self.risks.moves());
        for (root, discard) in &self.risks.discards {
            stakes.swept.insert(root.clone());
            if matches!(discard, Discard::Paths(_) | Discard::Commits { branch: None, .. }) {
                stakes.indexes.insert(root.clone());
            }
            match discard {
                Discard::Paths(paths) => {
                    for path in paths {
                        let fate = stakes.at(&root.join(path).components().collect::<PathBuf>());
                        (fate.removed, fate.replaced) = (true, true);
                    }
                }
                Discard::Commits { .. } | Discard::Stashes => stakes.discards.push((root.clone(), discard.clone())),
            }
        }
        if self.risks.unforeseen {
            self.add_projects(scope, stakes);
        }
        for directory in filled.into_iter().filter(|directory| !is_home_or_above(directory, &scope.dirs.home)) {
            let project =
                scope.project.as_ref().map(|project| &project.root).filter(|root| directory.starts_with(root));
            sweep(project.unwrap_or(directory), stakes);
        }
    }

    /// The project, and those that the unknown programs run in.
    fn add_projects(&self, scope: &Scope, stakes: &mut Stakes) {
        scope.project.iter().for_each(|project| sweep(&project.root, stakes));
        let is_elsewhere =
            |directory: &PathBuf| scope.project.as_ref().is_none_or(|own| !directory.starts_with(&own.root));
        let others =
            self.risks.directories.iter().map(|directory| resolve_or_normalize(directory)).filter(is_elsewhere);
        let others =
            others.take(MOST_OTHER_PROJECTS).filter_map(|directory| project_containing(&directory, &scope.dirs.home));
        // A directory without Git is taken for a project only by a command that has no other, as after `ssh`.
        for other in others.filter(|other| other.git_dir().is_some() || scope.project.is_none()) {
            sweep(&other.root, stakes);
        }
    }
}

fn sweep(directory: &Path, stakes: &mut Stakes) {
    if !directory.ancestors().any(|above| stakes.swept.contains(above)) {
        stakes.swept.retain(|inner| !inner.starts_with(directory));
        stakes.swept.insert(directory.into());
    }
}

fn add_deletion(target: &OpenPath, scope: &Scope, stakes: &mut Stakes) {
    let fate = stakes.at(&target.resolved);
    (fate.removed, fate.deleted) = (true, !scope.advises);
}

fn add_step(step: &Step, scope: &Scope, stakes: &mut Stakes) {
    match step {
        Step::Put { target, .. } | Step::Blocked(target, _) => stakes.at(&target.resolved).replaced = true,
        Step::Remove(target) => add_deletion(target, scope, stakes),
        Step::Transfer { to, moving, .. } | Step::Import { to, moving, .. } => {
            let fate = stakes.at(&to.resolved);
            fate.replaced = true;
            fate.removed |= *moving && to.kind() != Kind::Missing;
        }
    }
    if let Step::Transfer { from, to, moving: true, .. } = step {
        add_move(&from.resolved, &to.resolved, stakes);
    }
}

fn add_move(from: &Path, to: &Path, stakes: &mut Stakes) {
    stakes.at(from).removed = true;
    stakes.at(to).replaced = true;
    stakes.moves.insert(from.into(), to.into());
}

fn add_undo_step(step: &undo::Step, stakes: &mut Stakes) {
    match step {
        undo::Step::Set { path, found, destroys, wanted, .. } => {
            match (found.exists(), wanted.exists()) {
                (false, _) => stakes.at(path).created = true,
                (true, false) => stakes.at(path).removed = true,
                (true, true) => stakes.at(path).replaced = true,
            }
            if let Some(elsewhere) = destroys.as_ref().filter(|destroyed| *destroyed != path) {
                stakes.at(elsewhere).replaced = true;
            }
        }
        undo::Step::Rename { to, from_store: true, .. } => stakes.at(to).replaced = true,
        undo::Step::Rename { from, to, .. } => add_move(from, to, stakes),
        undo::Step::Git(entry) => match &entry.part {
            GitPart::Index => drop(stakes.indexes.insert(entry.root.to_path_buf())),
            GitPart::Stashes => stakes.discards.push((entry.root.to_path_buf(), Discard::Stashes)),
            GitPart::Reference(name) => {
                let branch = name.strip_prefix("refs/heads/").map(String::from);
                stakes.discards.push((entry.root.to_path_buf(), Discard::Commits { branch, target: None }));
            }
        },
    }
}

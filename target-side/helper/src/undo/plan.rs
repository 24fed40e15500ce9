//! The steps that take changes back, newest change first. A path that is not as a change left it is left alone.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use hookgate_protocol::{Failure, Kind};

use super::outlook::{Foreseen, Outlook};
use super::{Archive, GONE, Versions};
use crate::facts::git::{GitPart, GitValue, History};
use crate::store::{GitEntry, Header, Holder, Item, Move, State, Tree, is_as};

pub(crate) const CHANGED_SINCE: &str = "it has changed since";
const NOT_ALL: &str = "not all can be put back";

/// What an undo would do.
#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) steps: Vec<Step>,
    /// What is left alone, and why.
    pub(crate) left: BTreeMap<PathBuf, String>,
    /// The ids of the changes.
    pub(crate) changes: Vec<String>,
    /// Some of what they changed was not asked for.
    pub(crate) is_partial: bool,
}

/// One step of an undo.
pub(crate) enum Step {
    /// Gives a path the state `wanted`, which may be to be absent. An existing one keeps its kind.
    Set {
        path: PathBuf,
        found: State,
        /// Where the content that it destroys lies before the first step, unless an earlier step puts it there.
        destroys: Option<PathBuf>,
        wanted: State,
        /// The path that had that state, and where its content lies if that is in a deleted tree.
        source: (PathBuf, Option<PathBuf>),
    },
    /// Takes a move back, or a tree out of the store.
    Rename {
        from: PathBuf,
        to: PathBuf,
        kind: Kind,
        from_store: bool,
    },
    Git(GitEntry),
}

/// A plan in the making.
struct Planner<'a> {
    archive: &'a Archive<'a>,
    /// Only what lies at or below these, if there are any.
    only: &'a [PathBuf],
    outlook: Outlook,
    /// What earlier steps make of parts of repositories.
    history: Vec<(PathBuf, GitPart, GitValue)>,
    plan: Plan,
}

impl Archive<'_> {
    fn planner<'a>(&'a self, changes: &[(Header, Vec<Item>)], only: &'a [PathBuf]) -> Planner<'a> {
        let mut ids: Vec<String> = changes.iter().map(|(header, _)| header.id.clone()).collect();
        ids.dedup();
        // Paths name only this host's part.
        let is_partial = !only.is_empty() && changes.iter().any(|(header, _)| !header.others.is_empty());
        let plan = Plan { changes: ids, is_partial, ..Plan::default() };
        Planner { archive: self, only, outlook: Outlook::default(), history: Vec::new(), plan }
    }

    /// `changes` come newest first.
    pub(crate) fn plan(&self, changes: &[(Header, Vec<Item>)], only: &[PathBuf]) -> io::Result<Plan> {
        let mut planner = self.planner(changes, only);
        for (position, (header, items)) in changes.iter().enumerate() {
            planner.take_back(items, position + 1 == changes.len())?;
            if let Some((path, gap)) = header.paths.first().zip(header.gap.as_ref()).filter(|_| only.is_empty()) {
                // The gap is told by name where the record lists the files that were not kept.
                let is_listed = |item: &Item| matches!(item, Item::Path { before, .. } if before.is_unheld());
                if !items.iter().any(is_listed) {
                    planner.leave(path.parent().unwrap_or(path), &format!("{NOT_ALL}, since {gap}"));
                }
            }
        }
        Ok(planner.plan)
    }

    /// Writes the versions from before the changes to the paths that `place` gives, and overwrites nothing.
    pub(crate) fn plan_copies(
        &self,
        changes: &[(Header, Vec<Item>)],
        only: &[PathBuf],
        place: &dyn Fn(&Path) -> PathBuf,
    ) -> io::Result<Plan> {
        let mut planner = self.planner(changes, only);
        for (path, versions) in self.net_effect(changes.iter().flat_map(|(_, items)| items))? {
            if versions.before.exists() && planner.is_asked_for(&path) {
                let target = place(&path);
                let now = planner.outlook.look(&target)?;
                if !now.entry.state.exists() {
                    planner.put(&target, &path, now, &versions);
                } else if versions.before.kind != Kind::Directory && !is_as(&now.entry, &versions.before, self.cancel) {
                    planner.leave(&target, "something else is there");
                }
            }
        }
        Ok(Plan { is_partial: true, ..planner.plan })
    }
}

impl Planner<'_> {
    fn is_asked_for(&mut self, path: &Path) -> bool {
        let is_asked_for = self.only.is_empty() || self.only.iter().any(|root| path.starts_with(root));
        self.plan.is_partial |= !is_asked_for;
        is_asked_for
    }

    fn leave(&mut self, path: &Path, reason: &str) {
        self.plan.left.entry(path.into()).or_insert_with(|| reason.into());
    }

    fn lack(&self, path: &Path, versions: &Versions) -> Option<&'static str> {
        // Git may have pruned it along with commits that an earlier step brings back.
        let may_return = versions.before.holder == Holder::Git && !self.history.is_empty();
        self.archive.lack(path, versions).filter(|_| !may_return)
    }

    fn look(&mut self, path: &Path) -> Option<Foreseen> {
        let looked = self.outlook.look(path).map_err(|error| Failure::io("it cannot be examined", error));
        looked.inspect_err(|failure| self.leave(path, &failure.message)).ok()
    }

    /// Moves go back first, then what was made goes, and then what was there returns.
    fn take_back(&mut self, items: &[Item], is_last: bool) -> io::Result<()> {
        let mut singly = Vec::new();
        for item in items {
            match item {
                Item::Move(moved) => self.move_back(moved),
                // An older change may replace a file of the tree, and the store must go on holding that.
                Item::Tree(tree) if is_last && self.bring_back(tree) => {}
                Item::Tree(tree) if self.archive.object(&tree.object).symlink_metadata().is_err() => {
                    if self.is_asked_for(&tree.path) && tree.path.symlink_metadata().is_err() {
                        self.leave(&tree.path, GONE);
                    }
                }
                Item::Tree(_) | Item::Path { .. } => singly.push(item),
                Item::Git(entry) => self.restore_history(entry),
            }
        }
        let mut due = Vec::new();
        for (path, versions) in self.archive.net_effect(singly.into_iter())?.into_iter().rev() {
            self.archive.cancel.check()?;
            let checked = self.is_asked_for(&path).then(|| self.make_way(&path, &versions)).flatten();
            due.extend(checked.filter(|_| versions.before.exists()).map(|now| (path, now, versions)));
        }
        for (path, now, versions) in due.into_iter().rev() {
            self.put(&path, &path, now, &versions);
        }
        Ok(())
    }

    /// Removes what stands in the way of the old version, and gives the state that was checked, which the step will
    /// insist on. `None` if nothing more is to be done at this path.
    fn make_way(&mut self, path: &Path, versions: &Versions) -> Option<Foreseen> {
        let (Versions { before, after, .. }, cancel) = (versions, self.archive.cancel);
        let now = self.look(path)?;
        let kind = now.entry.state.kind;
        let is_as_left =
            is_as(&now.entry, after, cancel) || kind == Kind::Directory && after.kind == kind && !before.exists();
        let are_directories = kind == Kind::Directory && before.kind == kind;
        let is_as_before = is_as(&now.entry, before, cancel);
        if is_as_before || !is_as_left && are_directories {
            self.put_right(path);
            // Its time is set again, since a change that ran beside this one may have seen it half emptied.
            return (is_as_before && are_directories && !now.is_on_disk).then_some(now);
        }
        let stays = kind == Kind::Missing || kind == before.kind && kind != Kind::Symlink;
        let obstacle = match self.lack(path, versions) {
            _ if !is_as_left => Some(CHANGED_SINCE),
            None if !stays && kind == Kind::Directory && !self.outlook.is_empty_directory(path).unwrap_or(false) => {
                Some("it holds something that the change is not known to have made")
            }
            lack => lack,
        };
        if let Some(reason) = obstacle {
            self.leave(path, reason);
            return None;
        }
        if stays {
            return Some(now);
        }
        self.put(path, path, now, &Versions { before: State::ABSENT, in_tree: None, after: State::ABSENT });
        self.look(path)
    }

    /// What a newer change had to leave alone, an older one gives back after all.
    fn put_right(&mut self, path: &Path) {
        if self.plan.left.get(path).is_some_and(|reason| !reason.starts_with(NOT_ALL)) {
            self.plan.left.remove(path);
        }
    }

    /// Gives `path` the state that `source` had before.
    fn put(&mut self, path: &Path, source: &Path, now: Foreseen, versions: &Versions) {
        if let Some(reason) = self.lack(source, versions) {
            return self.leave(source, reason);
        }
        self.put_right(path);
        let (found, wanted) = (now.entry.state, versions.before.clone());
        if (found.kind, wanted.kind) != (Kind::Directory, Kind::Directory) {
            self.outlook.put(path, wanted.clone());
        }
        let destroys = (now.is_on_disk && found.kind == Kind::File).then_some(now.entry.path.0);
        let source = (source.into(), versions.in_tree.clone());
        self.plan.steps.push(Step::Set { path: path.into(), found, destroys, wanted, source });
    }

    fn move_back(&mut self, Move { from, to }: &Move) {
        let is_named = self.only.iter().any(|root| to.starts_with(root)) || self.is_asked_for(&from.path);
        let Some((old, new)) = is_named.then(|| self.look(&from.path).zip(self.look(to))).flatten() else { return };
        // A directory is still the same one with another mode.
        let is_the_one = |Foreseen { entry, .. }: &Foreseen| {
            entry.state.is_same(&from.state)
                || [entry.state.kind, from.state.kind] == [Kind::Directory; 2] && entry.inode == from.inode
        };
        match (old.entry.state.exists(), is_the_one(&new)) {
            (true, _) if is_the_one(&old) && (old.entry.inode == from.inode || !new.entry.state.exists()) => {}
            (true, _) => self.leave(&from.path, CHANGED_SINCE),
            (false, false) => self.leave(to, CHANGED_SINCE),
            (false, true) => {
                self.outlook.rename(to, &from.path);
                let (kind, back) = (from.state.kind, from.path.to_path_buf());
                self.plan.steps.push(Step::Rename { from: to.to_path_buf(), to: back, kind, from_store: false });
            }
        }
    }

    /// False if the tree cannot come back whole, by one rename.
    fn bring_back(&mut self, Tree { path, object }: &Tree) -> bool {
        let from = crate::facts::resolve_or_normalize(&self.archive.object(object));
        let is_whole = self.only.is_empty() || self.only.iter().any(|root| path.starts_with(root));
        let is_free = self.outlook.look(path).is_ok_and(|now| !now.entry.state.exists());
        let kind = self.outlook.look(&from).map_or(Kind::Missing, |kept| kept.entry.state.kind);
        let can_return = is_whole && is_free && kind != Kind::Missing;
        if can_return {
            self.outlook.rename(&from, path);
            self.plan.steps.push(Step::Rename { from, to: path.to_path_buf(), kind, from_store: true });
        }
        can_return
    }

    fn restore_history(&mut self, entry: &GitEntry) {
        let GitEntry { root, part, before, after, .. } = entry;
        if !self.is_asked_for(root) {
            return;
        }
        let planned =
            self.history.iter().rev().find(|(known, known_part, _)| (known.as_path(), known_part) == (root, part));
        let now = planned.map_or_else(|| History::at(root)?.read(part), |(.., value)| Ok(value.clone()));
        let reason = match now {
            Ok(now) if now == *before => return,
            Ok(now)
                if *part == GitPart::Stashes
                    && before.iter().all(|stash| now.contains(stash) || after.contains(stash)) =>
            {
                return;
            }
            Ok(now) if now == *after || *part == GitPart::Stashes => {
                self.history.push((root.to_path_buf(), part.clone(), before.clone()));
                return self.plan.steps.push(Step::Git(entry.clone()));
            }
            Ok(_) => format!(
                "the {} has changed since; it was at {}",
                part.name(),
                before.first().map_or("nothing", |(id, _)| id)
            ),
            Err(error) => Failure::io(format_args!("the {} cannot be read", part.name()), error).message,
        };
        let said = self.plan.left.entry(root.join(".git")).or_default();
        *said = if said.is_empty() { reason } else { format!("{said}, and {reason}") };
    }
}

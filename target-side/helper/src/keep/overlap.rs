//! Telling what one event did from what others did beside or after it.
//!
//! The disk shows that a path changed, and not who changed it. In doubt two changes both list a path, which undo copes
//! with. A change gives a path up only to one that is in the store already, and that can bring back as much.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use super::Visit;
use super::compare::Comparison;
use crate::facts::resolve_or_normalize;
use crate::store::{GitEntry, Inspector, Item, RecordName, SavedPath, Shelf, State, is_damage};

/// What some other changes did, taken together.
#[derive(Default)]
struct Others {
    paths: HashMap<SavedPath, Claim>,
    /// What they moved or deleted whole, and where that went.
    renamed: HashMap<PathBuf, PathBuf>,
    history: Vec<GitEntry>,
    inspector: Inspector,
}

/// What they say of one path.
struct Claim {
    /// By the oldest of them.
    found: State,
    /// By the newest.
    left: State,
    /// None of them named it.
    swept: bool,
}

impl Claim {
    /// Whether it starts from the same state, and can give that back as well.
    fn covers(&self, before: &State) -> bool {
        self.found.is_same(before) && (before.is_unheld() || !self.found.is_unheld())
    }
}

impl Others {
    fn take_claim(&mut self, path: &SavedPath, before: &State, after: &State) -> Option<Claim> {
        let renamed = path.ancestors().find_map(|above| self.renamed.get_key_value(above));
        let Some((root, to)) = renamed.filter(|_| !after.exists()) else { return self.paths.remove(path) };
        let inner: PathBuf = to.join(path.strip_prefix(root).ok()?).components().collect();
        let found = match self.paths.remove(path) {
            Some(claim) => claim.found,
            None if to.symlink_metadata().is_ok() => {
                State { holder: before.holder, ..self.inspector.look(&inner).ok()?.state }
            }
            // It has gone on from there, so there is no telling how it was found.
            None => before.clone(),
        };
        Some(Claim { found, left: State::ABSENT, swept: false })
    }
}

impl Visit<'_> {
    /// Takes out of `found` what other changes account for. `is_over` says that the event has ended just now.
    pub(super) fn leave_to_others(&self, name: &RecordName, is_over: bool, found: &mut Comparison) -> io::Result<()> {
        if found.items.is_empty() {
            return Ok(());
        }
        let changes = self.store.records(Shelf::Changes)?;
        leave_to_later(self.others(changes.iter().filter(|other| *other > name))?, is_over, found);
        if found.items.iter().any(|item| matches!(item, Item::Path { swept: true, .. })) {
            let ended_meanwhile = |other: &&RecordName| {
                self.store.was_settled_since(other, name.time)
                    && self.store.header(Shelf::Changes, other).is_ok_and(|header| !header.unconfirmed)
            };
            leave_to_earlier(self.others(changes.iter().filter(|other| *other < name).filter(ended_meanwhile))?, found);
        }
        if !found.lost.is_empty() {
            let announced = self.named_by_running(name)?;
            found.lost.retain(|path| !announced.iter().any(|root| path.starts_with(&**root)));
        }
        Ok(())
    }

    /// `names` come newest first.
    fn others<'n>(&self, names: impl Iterator<Item = &'n RecordName>) -> io::Result<Others> {
        let mut others = Others::default();
        for name in names {
            let items: Vec<Item> = match self.store.read(Shelf::Changes, name) {
                Err(error) if is_damage(&error) => continue,
                read => read?.1,
            };
            for item in items {
                match item {
                    Item::Path { path, before, after, swept } => {
                        let (left, swept) = others
                            .paths
                            .remove(&path)
                            .map_or((after, swept), |newer| (newer.left, swept && newer.swept));
                        others.paths.insert(path, Claim { found: before, left, swept });
                    }
                    Item::Git(entry) => others.history.push(entry),
                    Item::Move(moved) => drop(others.renamed.insert(moved.from.path.0, moved.to.0)),
                    Item::Tree(tree) => {
                        others.renamed.insert(tree.path.0, resolve_or_normalize(&self.store.object(&tree.object)));
                    }
                }
            }
        }
        Ok(others)
    }

    /// What hookgate is changing on purpose just now, for other callers.
    fn named_by_running(&self, own: &RecordName) -> io::Result<Vec<SavedPath>> {
        let open = self.store.records(Shelf::Open)?;
        let running = open.iter().filter(|name| name.id != own.id && self.store.is_running(name));
        Ok(running.filter_map(|name| self.store.header(Shelf::Open, name).ok()).flat_map(|it| it.paths).collect())
    }
}

/// What a later change found at a path is what this event left there, unless this one was still running then.
fn leave_to_later(mut later: Others, is_over: bool, Comparison { items, lost, .. }: &mut Comparison) {
    items.retain_mut(|item| match item {
        Item::Path { path, before, after, swept } => {
            let Some(claim) = later.take_claim(path, before, after) else { return true };
            let has_changed_again = !claim.left.is_same(after);
            let has_better_claim = !*swept && claim.swept;
            let is_same_start = claim.found.is_same(before);
            if is_over && (has_changed_again || has_better_claim) || is_same_start && !claim.covers(before) {
                return true;
            }
            *after = claim.found;
            if is_same_start || after.size > 0 {
                lost.remove(path);
            }
            !is_same_start
        }
        Item::Git(own) => !later
            .history
            .iter()
            .any(|other| (&other.root, &other.part, &other.before) == (&own.root, &own.part, &own.before)),
        Item::Move(moved) => !later.renamed.contains_key::<Path>(&moved.from.path),
        Item::Tree(_) => true,
    });
}

/// A sweep also sees what was done by events that began before its own.
fn leave_to_earlier(mut earlier: Others, Comparison { items, lost, .. }: &mut Comparison) {
    items.retain(|item| {
        let Item::Path { path, before, after, swept: true } = item else { return true };
        let claim = earlier.take_claim(path, before, after);
        let is_theirs = claim.is_some_and(|claim| claim.covers(before) && claim.left.is_same(after));
        if is_theirs {
            lost.remove(path);
        }
        !is_theirs
    });
}

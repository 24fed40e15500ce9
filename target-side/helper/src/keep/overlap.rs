//! Telling what one event did from what others did beside or after it.
//!
//! The disk shows that a path changed, and not who changed it. An event gives a path up only to a record that will
//! last and that can bring back as much. In doubt, both list it.

use std::io;

use super::Visit;
use super::claims::{Claims, Underway, covers};
use super::compare::Comparison;
use crate::store::{Item, RecordName, Shelf};

impl Visit<'_> {
    /// Takes out of `found` what other events account for. `is_over` says that this one has ended just now.
    pub(super) fn leave_to_others(&self, name: &RecordName, is_over: bool, found: &mut Comparison) -> io::Result<()> {
        if found.items.is_empty() {
            return Ok(());
        }
        let (store, changes) = (&self.store, self.store.records(Shelf::Changes)?);
        leave_to_underway(&Underway::beside(store, name)?, name, found);
        leave_to_later(Claims::of(store, changes.iter().filter(|other| *other > name))?, is_over, found);
        if found.items.iter().any(|item| matches!(item, Item::Path { swept: true, .. })) {
            let ended_meanwhile = |other: &&RecordName| {
                store.was_settled_since(other, name.time)
                    && store.header(Shelf::Changes, other).is_ok_and(|header| !header.unconfirmed)
            };
            let earlier = changes.iter().filter(|other| *other < name).filter(ended_meanwhile);
            leave_to_earlier(Claims::of(store, earlier)?, found);
        }
        Ok(())
    }
}

/// Those events may have done their work already, though they have not been compared yet.
fn leave_to_underway(others: &[Underway], own: &RecordName, Comparison { items, lost, .. }: &mut Comparison) {
    items.retain_mut(|item| {
        let Item::Path { path, before, after, swept } = item else { return true };
        let Some(other) = others.iter().find(|other| other.destroys(path)) else { return true };
        match other.found(path) {
            // This event had changed it before the other began, and so left it like that.
            Some(found) if other.name > *own && !found.is_same(before) => {
                *after = found.clone();
                if found.size > 0 {
                    lost.remove(path);
                }
                true
            }
            found => {
                lost.remove(path);
                !*swept || other.is_running || !found.is_some_and(|found| covers(found, before))
            }
        }
    });
}

/// What a later change found at a path is what this event left there, unless this one was still running then.
fn leave_to_later(mut later: Claims, is_over: bool, Comparison { items, lost, .. }: &mut Comparison) {
    items.retain_mut(|item| match item {
        Item::Path { path, before, after, swept } => {
            let Some(claim) = later.on(path, before, after) else { return true };
            let is_same_start = claim.found.is_same(before);
            let has_acted_since = !claim.left.is_same(after) && is_same_start;
            let has_better_claim = !*swept && claim.swept;
            let has_only_copy = is_same_start && !covers(&claim.found, before);
            if is_over && (has_acted_since || has_better_claim) || has_only_copy {
                return true;
            }
            let is_lost_since = is_over && after.size == 0 && claim.left.size > 0;
            if !is_lost_since {
                if is_same_start || claim.found.size > 0 {
                    lost.remove(path);
                }
                *after = claim.found;
            }
            !is_same_start
        }
        Item::Git(own) => !later
            .history
            .iter()
            .any(|other| (&other.root, &other.part, &other.before) == (&own.root, &own.part, &own.before)),
        Item::Move(moved) => !later.has_renamed(&moved.from.path),
        Item::Tree(_) => true,
    });
}

/// A sweep also sees what was done by events that began before its own.
fn leave_to_earlier(mut earlier: Claims, Comparison { items, lost, .. }: &mut Comparison) {
    items.retain(|item| {
        let Item::Path { path, before, after, swept: true } = item else { return true };
        let Some(claim) = earlier.on(path, before, after).filter(|claim| claim.left.is_same(after)) else {
            return true;
        };
        if claim.found.exists() {
            lost.remove(path);
        }
        !covers(&claim.found, before)
    });
}

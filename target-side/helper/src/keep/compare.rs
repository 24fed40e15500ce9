//! Comparing an open record with the disk.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::io;
use std::path::Path;

use hookgate_protocol::Kind;

use super::Visit;
use super::disposable::Disposable;
use super::scan::{Scan, Wanted};
use crate::facts::git::{GitPart, History};
use crate::facts::worktree_at;
use crate::store::{
    ContentId, Creation, Entry, Holder, Inspector, Item, Move, Object, Pending, SavedPath, State, Sweep, is_as, on_disk,
};

/// What an event leaves is known by its content for this many files and bytes, and by size and time beyond.
const MOST_IDENTIFIED: usize = 256;
const MOST_BYTES_IDENTIFIED: u64 = 64 << 20;

/// What an event has done.
#[derive(Default)]
pub(super) struct Comparison {
    pub(super) items: Vec<Item>,
    /// The unsaved files that a script or an unknown program has removed or emptied.
    pub(super) lost: HashSet<SavedPath>,
    /// The room of the copies that turned out not to be needed.
    pub(super) unneeded: u64,
}

fn is_below(path: &Path, roots: &HashSet<&Path>) -> bool {
    !roots.is_empty() && path.ancestors().any(|above| roots.contains(above))
}

fn find<'e>(entries: &'e [Entry], path: &SavedPath) -> Option<&'e Entry> {
    entries.get(entries.binary_search_by(|entry| entry.path.cmp(path)).ok()?)
}

impl Visit<'_> {
    /// `since` is the record's time.
    pub(super) fn compare(&mut self, mut pending: Pending, since: i64) -> io::Result<Comparison> {
        let (mut found, mut inspector) = (Comparison::default(), Inspector::default());
        // What has gone whole needs no item for each of its files.
        let (mut gone, mut arrived) = (HashSet::new(), HashSet::new());
        for moved in &pending.moves {
            let Some(arrival) = arrival_of(moved, pending.is_watched, &mut inspector) else { continue };
            gone.insert(&*moved.from.path);
            arrived.insert(&*moved.to);
            found.items.push(Item::Move(arrival));
        }
        for tree in pending.trees.iter().filter(|tree| self.store.object(&tree.object).symlink_metadata().is_ok()) {
            gone.insert(&*tree.path);
            found.items.push(Item::Tree(tree.clone()));
        }
        self.add_created(&pending, since, &mut found.items)?;
        for entry in &pending.git {
            // A repository that cannot be read any more cannot be put right either.
            let after = History::at(&entry.root).and_then(|history| history.read(&entry.part)).ok();
            let changed = after
                .filter(|after| *after != entry.before)
                .map(|after| crate::store::GitEntry { after, ..entry.clone() });
            found.items.extend(changed.map(Item::Git));
        }
        for sweep in &pending.sweeps {
            self.compare_sweep(
                sweep,
                &|path| is_below(path, &gone) || find(&pending.entries, path).is_some(),
                &mut found,
            )?;
        }
        let unannounced =
            pending.unannounced.iter().map(|path| &**path).filter(|path| !arrived.contains(path)).collect();
        while let Some(before) = pending.entries.pop() {
            self.cancel.check()?;
            let after = match () {
                () if is_below(&before.path, &gone) => None,
                // Once the move has been taken back, nothing is there.
                () if is_below(&before.path, &arrived) => Some(State::ABSENT),
                // What cannot be examined any more is not known to have changed.
                () => inspector.look(&before.path).ok().and_then(|now| self.difference(&before, now)),
            };
            if is_below(&before.path, &unannounced) && after.as_ref().is_some_and(|after| self.is_lost(&before, after))
            {
                found.lost.insert(before.path.clone());
            }
            match after {
                Some(after) => {
                    found.items.push(Item::Path { path: before.path, before: before.state, after, swept: false })
                }
                None => found.unneeded += Object::holding(&before.state).map_or(0, |_| on_disk(before.state.size)),
            }
            // The items take the memory that the entries give up.
            if pending.entries.len() < pending.entries.capacity() / 4 * 3 {
                pending.entries.shrink_to_fit();
            }
        }
        self.identify(&mut found.items);
        Ok(found)
    }

    /// The state now, if it is another.
    fn difference(&self, before: &Entry, now: Entry) -> Option<State> {
        (!before.is_untouched(&now) && !is_as(&now, &before.state, &self.cancel)).then_some(now.state)
    }

    fn add_created(&self, pending: &Pending, since: i64, items: &mut Vec<Item>) -> io::Result<()> {
        let (mut inspector, mut trees) = (Inspector::default(), HashSet::new());
        let rules = LazyCell::new(|| Disposable::new(self.scope, &self.holdings));
        for Creation { path, is_tree } in &pending.creations {
            let Some(root) = inspector.look(path).ok().filter(|root| root.state.exists() && !is_below(path, &trees))
            else {
                continue;
            };
            // Git can tell that it ignores a directory only once that exists.
            if pending.is_watched && root.state.kind == Kind::Directory && rules.covers_all_in(path) {
                continue;
            }
            let mut entries = vec![root.clone()];
            if *is_tree && root.state.kind == Kind::Directory {
                trees.insert(&**path);
                if pending.is_watched && worktree_at(path).is_some() {
                    continue;
                }
                entries = Scan::of(root, Wanted::All, &self.cancel).entries;
                self.cancel.check()?;
            }
            if pending.is_watched {
                leave_out_repositories(&mut entries);
            }
            // In a directory that was there before, something older may only have been left out of the record.
            let was_there = !pending.is_watched && find(&pending.entries, path).is_some();
            let is_new = |entry: &Entry| {
                let is_recent = entry
                    .changed
                    .is_none_or(|(seconds, nanoseconds)| seconds * 1_000_000 + nanoseconds / 1000 >= since);
                entry.state.kind != Kind::Special
                    && find(&pending.entries, &entry.path).is_none()
                    && (is_recent || !was_there)
            };
            let created = entries.into_iter().filter(is_new);
            items.extend(created.map(|entry| Item::Path {
                path: entry.path,
                before: State::ABSENT,
                after: entry.state,
                swept: false,
            }));
        }
        Ok(())
    }

    fn compare_sweep(
        &mut self,
        sweep: &Sweep,
        is_named: &dyn Fn(&SavedPath) -> bool,
        found: &mut Comparison,
    ) -> io::Result<()> {
        let mut scan = self.take_scan(&sweep.root).unwrap_or_default();
        self.cancel.check()?;
        if sweep.digest.is_none() || sweep.digest != Some(scan.digest) {
            scan.sort();
            let discards_commits =
                |item: &Item| matches!(item, Item::Git(entry) if matches!(entry.part, GitPart::Reference(_)));
            // After a checkout or a pull, Git is the way back to the files that it holds.
            let is_up_to_git =
                self.holdings.head_at(&sweep.root).is_some_and(|head| sweep.head.as_ref() != Some(&head))
                    && !found.items.iter().any(discards_commits);
            let (mut inspector, mut inodes, first) = (Inspector::default(), None, found.items.len());
            for before in self.store.listing(&sweep.listing)? {
                let mut before = before?;
                let scanned = find(&scan.entries, &before.path);
                if scanned.is_some_and(|now| before.is_untouched(now))
                    || is_up_to_git && self.was_committed(&before, sweep)
                    || is_named(&before.path)
                {
                    continue;
                }
                self.cancel.check()?;
                let now = scanned.cloned().or_else(|| inspector.look(&before.path).ok());
                let Some(after) = now.and_then(|now| self.difference(&before, now)) else { continue };
                let identity = |entry: &Entry| (entry.inode, entry.state.size, entry.state.modified);
                let mut is_renamed = || {
                    inodes
                        .get_or_insert_with(|| HashSet::<_>::from_iter(scan.entries.iter().map(identity)))
                        .contains(&identity(&before))
                };
                if self.is_lost(&before, &after) && !is_renamed() {
                    found.lost.insert(before.path.clone());
                    if before.state.holder == Holder::Git {
                        // Its repository has gone too.
                        before.state.holder = Holder::Nobody;
                    }
                }
                found.items.push(Item::Path { path: before.path, before: before.state, after, swept: true });
            }
            if is_up_to_git {
                let swept = found.items.split_off(first);
                found.items.extend(without_bare_directories(swept));
            }
        }
        self.scans.insert(sweep.root.to_path_buf(), scan);
        Ok(())
    }

    /// The store may hold it too, from before it was committed.
    fn was_committed(&self, before: &Entry, sweep: &Sweep) -> bool {
        let is_in = |(head, id): (&String, ContentId)| self.holdings.has_in_commit(head, &before.path, &id.0);
        before.state.holder == Holder::Git || sweep.head.as_ref().zip(before.state.id).is_some_and(is_in)
    }

    fn is_lost(&self, before: &Entry, after: &State) -> bool {
        let is_in_git = |id: ContentId| self.holdings.has_blob(&before.path, &id.0);
        before.state.size > 0 && after.size == 0 && !before.state.id.is_some_and(is_in_git)
    }

    /// Gives ids to what the event has left, so that undo knows it again after a `touch`.
    fn identify(&self, items: &mut [Item]) {
        let mut bytes_left = MOST_BYTES_IDENTIFIED;
        let files = items.iter_mut().filter_map(|item| match item {
            Item::Path { path, after, .. } if after.kind == Kind::File => Some((path, after)),
            _ => None,
        });
        for (path, after) in files.take(MOST_IDENTIFIED) {
            if let Some(rest) = bytes_left.checked_sub(after.size) {
                bytes_left = rest;
                after.id =
                    Entry { path: path.clone(), state: after.clone(), inode: 0, changed: None }.identify(&self.cancel);
            }
        }
    }
}

/// The move as undo is to find it, if it has happened. Under the watch its mode or time may have changed unseen since.
fn arrival_of(moved @ Move { from, to }: &Move, is_watched: bool, inspector: &mut Inspector) -> Option<Move> {
    let is_it = |now: &Entry| {
        now.inode == from.inode
            && if is_watched { now.state.kind == from.state.kind } else { now.state.is_same(&from.state) }
    };
    let now =
        inspector.look(to).ok().filter(is_it).filter(|_| !inspector.look(&from.path).as_ref().is_ok_and(is_it))?;
    Some(if is_watched {
        Move { from: Entry { state: now.state, ..from.clone() }, to: to.clone() }
    } else {
        moved.clone()
    })
}

/// Undo would remove only the files of a new repository that have not changed since, and so wreck its later commits.
fn leave_out_repositories(entries: &mut Vec<Entry>) {
    let marks_one = |entry: &&Entry| {
        entry.path.ends_with(".git") || entry.path.ends_with("objects") && entry.path.with_file_name("HEAD").exists()
    };
    let roots =
        Vec::from_iter(entries.iter().filter(marks_one).filter_map(|entry| entry.path.parent().map(Path::to_path_buf)));
    entries.retain(|entry| roots.iter().all(|root| !entry.path.starts_with(root) && !root.starts_with(&*entry.path)));
}

/// Leaves out the directories that went only because Git's files in them did.
fn without_bare_directories(mut items: Vec<Item>) -> Vec<Item> {
    let is_directory = |item: &Item| matches!(item, Item::Path { before, .. } if before.kind == Kind::Directory);
    let others = items.iter().filter(|item| !is_directory(item));
    let needed: HashSet<_> = others.flat_map(|item| item.path().ancestors()).map(Path::to_path_buf).collect();
    items.retain(|item| needed.contains(&**item.path()));
    items
}

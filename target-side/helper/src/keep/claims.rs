//! What other events say about a path, whether they are over or still under way.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use crate::facts::resolve_or_normalize;
use crate::store::{GitEntry, Header, Inspector, Item, Pending, RecordName, SavedPath, Shelf, State, Store, is_damage};

/// What some changes say about one path.
#[derive(Clone)]
pub(super) struct Claim {
    /// The state that the oldest of them found.
    pub(super) found: State,
    /// The state that the newest left.
    pub(super) left: State,
    /// None of them named it.
    pub(super) swept: bool,
}

/// What some changes did, taken together.
#[derive(Default)]
pub(super) struct Claims {
    paths: HashMap<PathBuf, Claim>,
    /// Where each thing went that they moved or deleted whole, with the change's time.
    renamed: HashMap<PathBuf, Vec<(i64, PathBuf)>>,
    pub(super) history: Vec<GitEntry>,
    inspector: Inspector,
}

/// Whether a record that starts from `found` can give `before` back.
pub(super) fn covers(found: &State, before: &State) -> bool {
    found.is_same(before) && (before.is_unheld() || !found.is_unheld())
}

/// A damaged record claims nothing.
fn body_of<T>(record: io::Result<(Header, T)>) -> io::Result<Option<T>> {
    match record {
        Err(error) if is_damage(&error) => Ok(None),
        read => Ok(Some(read?.1)),
    }
}

impl Claims {
    /// `names` come newest first.
    pub(super) fn of<'n>(store: &Store, names: impl Iterator<Item = &'n RecordName>) -> io::Result<Self> {
        let mut claims = Self::default();
        for name in names {
            for item in body_of::<Vec<Item>>(store.read(Shelf::Changes, name))?.into_iter().flatten() {
                claims.add_older(item, name.time, store);
            }
        }
        Ok(claims)
    }

    fn add_older(&mut self, item: Item, time: i64, store: &Store) {
        let (from, to) = match item {
            Item::Path { path, before, after, swept } => {
                let newer = self.paths.remove(&path.0);
                let (left, swept) = newer.map_or((after, swept), |newer| (newer.left, swept && newer.swept));
                return drop(self.paths.insert(path.0, Claim { found: before, left, swept }));
            }
            Item::Git(entry) => return self.history.push(entry),
            Item::Move(moved) => (moved.from.path.0, moved.to.0),
            Item::Tree(tree) => (tree.path.0, resolve_or_normalize(&store.object(&tree.object))),
        };
        self.renamed.entry(from).or_default().push((time, to));
    }

    pub(super) fn has_renamed(&self, path: &Path) -> bool {
        self.renamed.contains_key(path)
    }

    /// The first rename after `time` that took the path along, and the name that it gave it.
    fn next_name(&self, path: &Path, time: i64) -> Option<(i64, PathBuf)> {
        let renames =
            path.ancestors().filter_map(|above| Some((self.renamed.get(above)?, path.strip_prefix(above).ok()?)));
        let names =
            renames.flat_map(|(all, rest)| all.iter().map(move |(at, to)| (*at, to.join(rest).components().collect())));
        names.filter(|(at, _)| *at > time).min()
    }

    /// For a path that has gone from `before` to `after`. One that they took away is followed to where it went.
    pub(super) fn on(&mut self, path: &Path, before: &State, after: &State) -> Option<Claim> {
        if after.exists() || self.next_name(path, i64::MIN).is_none() {
            return self.paths.get(path).cloned();
        }
        let mut names =
            Vec::from_iter(std::iter::successors(Some((i64::MIN, path.into())), |(time, name): &(_, PathBuf)| {
                self.next_name(name, *time)
            }));
        let found = match names.iter().find_map(|(_, name)| self.paths.get(name)) {
            Some(claim) => claim.found.clone(),
            None => State { holder: before.holder, ..self.inspector.look(&names.pop()?.1).ok()?.state },
        };
        Some(Claim { found, left: State::ABSENT, swept: false })
    }
}

/// An event that is under way.
pub(super) struct Underway {
    pub(super) name: RecordName,
    /// hookgate is carrying it out, and drops its record if it turns out to do nothing.
    pub(super) is_running: bool,
    pending: Pending,
}

impl Underway {
    /// An agent's call that is older has probably been left behind by its session.
    const OLDEST_CALL_SECONDS: u64 = 600;

    /// All but `own`, oldest first.
    pub(super) fn beside(store: &Store, own: &RecordName) -> io::Result<Vec<Self>> {
        let mut all = Vec::new();
        for name in store.records(Shelf::Open)?.into_iter().rev().filter(|name| name.id != own.id) {
            let is_running = store.is_running(&name);
            if is_running || name.age().as_secs() < Self::OLDEST_CALL_SECONDS {
                all.extend(body_of(store.pending(Shelf::Open, &name))?.map(|pending| Self {
                    name,
                    is_running,
                    pending,
                }));
            }
        }
        Ok(all)
    }

    /// How it found a path that it names.
    pub(super) fn found(&self, path: &SavedPath) -> Option<&State> {
        let entries = &self.pending.entries;
        Some(&entries.get(entries.binary_search_by(|entry| entry.path.cmp(path)).ok()?)?.state)
    }

    /// Whether it is meant to remove or replace what is at the path.
    pub(super) fn destroys(&self, path: &SavedPath) -> bool {
        let Pending { trees, moves, added_to, .. } = &self.pending;
        let mut roots = trees.iter().map(|tree| &tree.path).chain(moves.iter().map(|moved| &moved.from.path));
        self.found(path).is_some() && !added_to.contains(path) || roots.any(|root| path.starts_with(&**root))
    }
}

//! Reading changes back, and working out what taking them back would do. Nothing here changes a file.

mod outlook;
mod plan;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use hookgate_protocol::text::one_line;
use hookgate_protocol::{Cancel, Code, Failure, Kind, Selection};

pub(crate) use plan::{CHANGED_SINCE, Plan, Step};

use crate::facts::git::Holdings;
use crate::keep::entries_below;
use crate::scope::Scope;
use crate::store::{ContentId, Header, Holder, Item, Object, SavedPath, Shelf, State, Store, Tree, unreadable};

/// Why a file cannot be put back.
const GONE: &str = "its old content is no longer kept";

/// The store and Git, as sources of old versions.
pub(crate) struct Archive<'a> {
    store: Store,
    holdings: Holdings<'a>,
    cancel: &'a Cancel,
}

/// One path before and after one or more changes.
#[derive(Clone)]
pub(crate) struct Versions {
    pub(crate) before: State,
    /// Where the old content lies, if it is part of a deleted tree.
    pub(crate) in_tree: Option<PathBuf>,
    pub(crate) after: State,
}

impl<'a> Archive<'a> {
    pub(crate) fn new(scope: &'a Scope) -> Self {
        let holdings = Holdings::new(scope.repositories, &scope.dirs.home);
        Self { store: Store::of(scope.dirs), holdings, cancel: &scope.cancel }
    }

    pub(crate) fn object(&self, object: &Object) -> PathBuf {
        self.store.object(object)
    }

    /// The records of the selected changes, newest first.
    pub(crate) fn changes(&self, which: &Selection) -> Result<Vec<(Header, Vec<Item>)>, Failure> {
        let ids = if which.chosen.is_empty() { which.id.as_slice() } else { &which.chosen };
        let mut names = self.store.records(Shelf::Changes).map_err(unreadable)?;
        names.retain(|name| ids.contains(&name.id));
        if names.is_empty() {
            let message =
                format!("no change `{}` is kept here; `hookgate changes` lists them", one_line(&ids.join(", ")));
            return Err(Failure::new(Code::NotFound, message));
        }
        names.iter().map(|name| self.store.read(Shelf::Changes, name).map_err(unreadable)).collect()
    }

    /// Each path of a deleted tree. Nothing if it is no longer in the store.
    fn expand(&self, tree: &Tree) -> io::Result<Vec<(SavedPath, Versions)>> {
        let root = crate::facts::resolve_or_normalize(&self.store.object(&tree.object));
        let describe = |entry: crate::store::Entry| {
            let path = tree.path.join(entry.path.strip_prefix(&root).ok()?).components().collect();
            let before = State { holder: Holder::Store, ..entry.state };
            Some((SavedPath(path), Versions { before, in_tree: Some(entry.path.0), after: State::ABSENT }))
        };
        Ok(entries_below(&root, self.cancel)?.into_iter().filter_map(describe).collect())
    }

    /// For each path, its state before the oldest change and after the newest. `items` come newest first.
    pub(crate) fn net_effect<'i>(
        &self,
        items: impl Iterator<Item = &'i Item>,
    ) -> io::Result<BTreeMap<SavedPath, Versions>> {
        let mut net = BTreeMap::<SavedPath, Versions>::new();
        for item in items {
            let paths = match item {
                Item::Path { path, before, after, .. } => {
                    vec![(path.clone(), Versions { before: before.clone(), in_tree: None, after: after.clone() })]
                }
                Item::Tree(tree) => self.expand(tree)?,
                Item::Move(_) | Item::Git(_) => Vec::new(),
            };
            for (path, older) in paths {
                let after = net.remove(&path).map_or(older.after, |newer| newer.after);
                net.insert(path, Versions { after, ..older });
            }
        }
        Ok(net)
    }

    /// Why the content that a file had cannot be had, if it cannot.
    fn lack(&self, path: &Path, Versions { before, in_tree, .. }: &Versions) -> Option<&'static str> {
        let is_held = |id: ContentId| self.object(&Object::Content(id)).exists() || self.holdings.has_blob(path, &id.0);
        match before.holder {
            _ if before.kind != Kind::File || in_tree.is_some() => None,
            Holder::Nobody => Some("its old content could not be kept"),
            Holder::Store | Holder::Git => (!before.id.is_some_and(is_held)).then_some(GONE),
        }
    }

    /// The content of a file in some state. A copy that has been damaged is refused.
    pub(crate) fn open(&self, path: &Path, state: &State, in_tree: Option<&Path>) -> io::Result<Box<dyn Read>> {
        let id = match (in_tree, state.id) {
            (Some(file), _) => return Ok(Box::new(File::open(file)?)),
            (None, id) => id.ok_or_else(|| io::Error::other(GONE))?,
        };
        let Ok(mut copy) = File::open(self.object(&Object::Content(id))) else {
            let blob = self.holdings.read_blob(path, &id.0).ok_or_else(|| io::Error::other(GONE))?;
            return Ok(Box::new(Cursor::new(blob)));
        };
        if copy.metadata()?.len() != state.size || ContentId::of(&copy, state.size, self.cancel)? != id {
            return Err(io::Error::other("the kept copy is damaged"));
        }
        copy.rewind().map(|()| Box::new(copy) as _)
    }
}

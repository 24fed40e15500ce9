//! The disk as it will be once the steps that are planned so far have been taken.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use crate::store::{Entry, Inspector, State};

/// What will be at a path.
#[derive(Clone)]
enum Planned {
    /// This, with nothing below it but what is planned too.
    Made(State),
    /// What is at this other path now.
    Moved(PathBuf),
}

/// The disk, overlaid with planned steps.
#[derive(Default)]
pub(super) struct Outlook {
    planned: BTreeMap<PathBuf, Planned>,
    inspector: Inspector,
}

/// What will be at a path, and where that is now.
pub(super) struct Foreseen {
    pub(super) entry: Entry,
    /// False for what an earlier step makes.
    pub(super) is_on_disk: bool,
}

impl Outlook {
    fn source_of(&self, path: &Path) -> Planned {
        let nearest =
            path.ancestors().find_map(|above| Some((self.planned.get(above)?, path.strip_prefix(above).ok()?)));
        match nearest {
            None => Planned::Moved(path.into()),
            Some((planned, rest)) if rest.as_os_str().is_empty() => planned.clone(),
            Some((Planned::Moved(now), rest)) => Planned::Moved(now.join(rest)),
            Some((Planned::Made(_), _)) => Planned::Made(State::ABSENT),
        }
    }

    pub(super) fn look(&mut self, path: &Path) -> io::Result<Foreseen> {
        Ok(match self.source_of(path) {
            Planned::Moved(now) => Foreseen { entry: self.inspector.look(&now)?, is_on_disk: true },
            Planned::Made(state) => {
                Foreseen { entry: Entry { path: path.into(), state, inode: 0, changed: None }, is_on_disk: false }
            }
        })
    }

    fn planned_within<'o>(&'o self, path: &'o Path) -> impl Iterator<Item = &'o PathBuf> {
        self.planned
            .range(path.to_path_buf()..)
            .map(|(inner, _)| inner)
            .take_while(move |inner| inner.starts_with(path))
    }

    pub(super) fn is_empty_directory(&mut self, path: &Path) -> io::Result<bool> {
        let mut inside: Vec<PathBuf> =
            self.planned_within(path).filter(|inner| inner.parent() == Some(path)).cloned().collect();
        if let Planned::Moved(now) = self.source_of(path) {
            for entry in now.read_dir()? {
                inside.push(path.join(entry?.file_name()));
            }
        }
        for inner in inside {
            if self.look(&inner)?.entry.state.exists() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn put(&mut self, path: &Path, state: State) {
        self.planned.insert(path.into(), Planned::Made(state));
    }

    pub(super) fn rename(&mut self, from: &Path, to: &Path) {
        let whole = self.source_of(from);
        for stale in Vec::from_iter(self.planned_within(to).cloned()) {
            self.planned.remove(&stale);
        }
        for inner in Vec::from_iter(self.planned_within(from).filter(|inner| *inner != from).cloned()) {
            let moved = inner.strip_prefix(from).ok().map(|rest| to.join(rest)).zip(self.planned.remove(&inner));
            self.planned.extend(moved);
        }
        self.planned.insert(to.into(), whole);
        self.put(from, State::ABSENT);
    }
}

#[cfg(test)]
mod tests {
    use hookgate_protocol::Kind;

    use super::*;

    #[test]
    fn what_is_planned_below_a_directory_moves_with_it() {
        let scratch = tempfile::tempdir().unwrap();
        let at = |name: &str| scratch.path().canonicalize().unwrap().join(name);
        std::fs::create_dir(at("b")).unwrap();
        ["b/kept", "b/gone"].into_iter().for_each(|name| std::fs::write(at(name), "x").unwrap());
        let mut outlook = Outlook::default();
        outlook.put(&at("b/gone"), State::ABSENT);
        outlook.rename(&at("b"), &at("a"));
        let kinds =
            ["a", "a/kept", "a/gone", "b", "b/kept"].map(|name| outlook.look(&at(name)).unwrap().entry.state.kind);
        assert_eq!(kinds, [Kind::Directory, Kind::File, Kind::Missing, Kind::Missing, Kind::Missing]);
        assert!(!outlook.is_empty_directory(&at("a")).unwrap());
        outlook.put(&at("a/kept"), State::ABSENT);
        assert!(outlook.is_empty_directory(&at("a")).unwrap());
    }
}

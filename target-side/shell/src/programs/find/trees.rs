//! The directories that `-delete` would leave without a file.
//!
//! Judging very many files one by one is slow, so each such directory is judged as one tree instead.

use crate::word::Word;

/// The directories of one search, and where its matches lie.
#[derive(Default)]
pub(super) struct Trees {
    directories: Vec<Directory>,
    /// For each match, the directory that holds it or that it is.
    places: Vec<Option<usize>>,
}

struct Directory {
    shown: Word,
    parent: Option<usize>,
    /// Something in it, at any depth, would stay.
    has_survivor: bool,
}

impl Trees {
    /// Gives the number by which its contents name it.
    pub(super) fn enter(&mut self, shown: &Word, parent: Option<usize>) -> usize {
        self.directories.push(Directory { shown: shown.clone(), parent, has_survivor: false });
        self.directories.len() - 1
    }

    pub(super) fn note_match(&mut self, place: Option<usize>) {
        self.places.push(place);
    }

    pub(super) fn note_survivor(&mut self, mut place: Option<usize>) {
        while let Some(directory) = place.and_then(|place| self.directories.get_mut(place)) {
            (directory.has_survivor, place) = (true, directory.parent.filter(|_| !directory.has_survivor));
        }
    }

    /// For each match in turn, the outermost directory around it in which nothing stays.
    pub(super) fn around_matches(&self) -> impl Iterator<Item = Option<&Word>> {
        let emptied = |place: Option<usize>| self.directories.get(place?).filter(|directory| !directory.has_survivor);
        self.places.iter().map(move |&place| {
            std::iter::successors(emptied(place), |inner| emptied(inner.parent)).last().map(|outer| &outer.shown)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_survivor_keeps_every_directory_above_it_from_being_one_tree() {
        let mut trees = Trees::default();
        let root = Some(trees.enter(&"r".into(), None));
        let [gone, mixed] = ["r/gone", "r/mixed"].map(|name| Some(trees.enter(&name.into(), root)));
        let deep = Some(trees.enter(&"r/gone/deep".into(), gone));
        [deep, mixed, root].into_iter().for_each(|place| trees.note_match(place));
        trees.note_survivor(mixed);
        assert_eq!(Vec::from_iter(trees.around_matches()), [Some(&Word::from("r/gone")), None, None]);
    }
}

//! Works out the test of `find` for one file.

use std::path::PathBuf;

use hookgate_protocol::Kind;

use super::expression::Test;
use crate::host::{Follow, Host, Metadata};
use crate::word::Word;

const SIZE_UNITS: [(char, u64); 4] = [('c', 1), ('k', 1 << 10), ('M', 1 << 20), ('G', 1 << 30)];
const BLOCK: u64 = 512;

/// A file that the search has come to.
pub(super) struct Entry {
    /// Its path as `find` prints it.
    pub(super) shown: Word,
    pub(super) on_disk: PathBuf,
    pub(super) kind: Kind,
    pub(super) depth: usize,
    /// The number of the directory that holds it, among the search's trees.
    pub(super) parent: Option<usize>,
}

/// One entry's way through the test.
pub(super) struct Trial<'a> {
    pub(super) host: &'a dyn Host,
    pub(super) entry: &'a Entry,
    /// For each action, the files that may reach it.
    pub(super) matches: &'a mut [Vec<Word>],
    /// `-prune` is sure to be reached.
    pub(super) pruned: bool,
}

fn compare(wanted: &str, actual: u64) -> Option<bool> {
    let number: u64 = wanted.trim_start_matches(['+', '-']).parse().ok()?;
    Some(match wanted.chars().next() {
        Some('+') => actual > number,
        Some('-') => actual < number,
        _ => actual == number,
    })
}

fn size_matches(wanted: &str, size: u64) -> Option<bool> {
    let with_unit = SIZE_UNITS.into_iter().find_map(|(suffix, unit)| Some((wanted.strip_suffix(suffix)?, unit)));
    let (number, unit) = with_unit.unwrap_or((wanted, BLOCK));
    compare(number, size.div_ceil(unit))
}

impl Trial<'_> {
    fn metadata(&self, follow: Follow) -> Option<Metadata> {
        self.host.metadata(&self.entry.on_disk, follow).ok()
    }

    /// `None` when it may go either way. `certain` says that the test is sure to be reached.
    pub(super) fn passes(&mut self, test: &Test, certain: bool) -> Option<bool> {
        let Entry { shown, on_disk, kind, .. } = self.entry;
        match test {
            Test::All(tests) => self.first_that_gives(false, tests, certain),
            Test::Any(tests) => self.first_that_gives(true, tests, certain),
            Test::Not(test) => self.passes(test, certain).map(|outcome| !outcome),
            Test::Name { pattern, whole_path, folds_case } => {
                let text = if *whole_path { shown } else { &shown.base_name() };
                Some(if *folds_case {
                    pattern.matches(&text.map_known(str::to_lowercase))
                } else {
                    pattern.matches(text)
                })
            }
            Test::Regex(regex) => Some(regex.is_match(&shown.lossy())),
            Test::Type(letters) => Some(match kind {
                Kind::Directory => letters.contains('d'),
                Kind::File => letters.contains('f'),
                Kind::Symlink => letters.contains('l'),
                Kind::Special | Kind::Missing => letters.contains(['b', 'c', 'p', 's']),
            }),
            Test::BrokenLink => Some(*kind == Kind::Symlink && self.metadata(Follow::Last).is_none()),
            Test::Empty if *kind == Kind::Directory => Some(self.host.entries(on_disk).ok()?.next().is_none()),
            Test::Empty => Some(*kind == Kind::File && self.metadata(Follow::ParentsOnly)?.size == 0),
            Test::Age { seconds, wanted } => {
                compare(wanted.known()?, self.metadata(Follow::ParentsOnly)?.age?.as_secs() / seconds)
            }
            Test::Size(wanted) => size_matches(wanted.known()?, self.metadata(Follow::ParentsOnly)?.size),
            Test::Prune => {
                self.pruned |= certain;
                Some(true)
            }
            Test::Act(index) => {
                self.matches.get_mut(*index)?.push(shown.clone());
                Some(true)
            }
            Test::Always(outcome) => Some(*outcome),
            Test::Maybe => None,
        }
    }

    /// Goes through the tests until one gives `decisive`.
    fn first_that_gives(&mut self, decisive: bool, tests: &[Test], certain: bool) -> Option<bool> {
        let mut all_known = true;
        for test in tests {
            match self.passes(test, certain && all_known) {
                Some(outcome) if outcome == decisive => return Some(decisive),
                outcome => all_known &= outcome.is_some(),
            }
        }
        all_known.then_some(!decisive)
    }
}

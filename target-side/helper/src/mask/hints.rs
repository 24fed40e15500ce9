//! Finds the short words that say where a closer look is worth it.

use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::memmem;

/// With more, the vectorised search raises so many false alarms that two searches are quicker.
const AT_ONCE: usize = 28;
/// Shorter text is searched word by word in less time than it takes to build the automata.
const WORTH_AUTOMATA: usize = 16 << 10;

/// A few dozen words.
pub(super) struct Hints {
    words: Vec<String>,
    automata: OnceLock<Option<Vec<AhoCorasick>>>,
}

impl Hints {
    pub(super) fn new(words: impl IntoIterator<Item = String>) -> Self {
        let mut words: Vec<String> = words.into_iter().collect();
        words.sort();
        words.dedup();
        Self { words, automata: OnceLock::new() }
    }

    fn build(&self) -> Option<Vec<AhoCorasick>> {
        let build = |words| AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(words).ok();
        self.words.chunks(AT_ONCE).map(build).collect()
    }

    /// In order.
    pub(super) fn places_in(&self, text: &[u8]) -> Vec<Range<usize>> {
        let automata = (text.len() >= WORTH_AUTOMATA).then(|| self.automata.get_or_init(|| self.build()).as_ref());
        let places_of = |word: &String| memmem::find_iter(text, word).map(|at| at..at + word.len()).collect::<Vec<_>>();
        let mut places: Vec<_> = match automata.flatten() {
            Some(automata) => automata.iter().flat_map(|it| it.find_iter(text)).map(|found| found.range()).collect(),
            None => self.words.iter().flat_map(places_of).collect(),
        };
        places.sort_by_key(|place| place.start);
        places
    }
}

//! What a word can be searched for. The standard library's own trait for this is not stable.

use std::ops::Range;

/// A character, a choice of characters, a test on one character, or a text that is not empty.
pub(crate) trait Needle: Copy {
    fn first_in(self, text: &str) -> Option<Range<usize>>;
    fn last_in(self, text: &str) -> Option<Range<usize>>;
    fn strip_from_start(self, text: &str) -> Option<&str>;
    fn strip_from_end(self, text: &str) -> Option<&str>;
}

macro_rules! searches_of_str {
    () => {
        fn first_in(self, text: &str) -> Option<Range<usize>> {
            text.match_indices(self).next().map(|(at, found)| at..at + found.len())
        }

        fn last_in(self, text: &str) -> Option<Range<usize>> {
            text.rmatch_indices(self).next().map(|(at, found)| at..at + found.len())
        }

        fn strip_from_start(self, text: &str) -> Option<&str> {
            text.strip_prefix(self)
        }

        fn strip_from_end(self, text: &str) -> Option<&str> {
            text.strip_suffix(self)
        }
    };
}

impl Needle for char {
    searches_of_str!();
}

impl<const N: usize> Needle for [char; N] {
    searches_of_str!();
}

impl<F: Fn(char) -> bool + Copy> Needle for F {
    searches_of_str!();
}

impl Needle for &str {
    searches_of_str!();
}

//! Searching, splitting and trimming a word. Each method does what its namesake does for `str`.

use super::needle::Needle;
use super::{Unit, Word};

impl Word {
    pub(crate) fn starts_with(&self, needle: impl Needle) -> bool {
        needle.strip_from_start(&self.start).is_some()
    }

    pub(crate) fn ends_with(&self, needle: impl Needle) -> bool {
        needle.strip_from_end(self.known_end()).is_some()
    }

    pub(crate) fn contains(&self, needle: impl Needle) -> bool {
        self.units().skip_to(needle)
    }

    pub(crate) fn strip_prefix(&self, needle: impl Needle) -> Option<Self> {
        let mut rest = self.units();
        rest.eat(needle).then(|| rest.to_word())
    }

    pub(crate) fn strip_suffix(&self, needle: impl Needle) -> Option<Self> {
        needle.strip_from_end(self.known_end()).map(|end| self.with_known_end(end))
    }

    /// What follows `prefix`, whose unknown parts must be of the same kinds.
    pub(crate) fn strip_word(&self, prefix: &Self) -> Option<Self> {
        let mut rest = self.units();
        rest.eat_word(prefix).then(|| rest.to_word())
    }

    pub(crate) fn trim_start(&self, needle: impl Needle) -> Self {
        let mut rest = self.units();
        while rest.eat(needle) {}
        rest.to_word()
    }

    pub(crate) fn trim_end(&self, needle: impl Needle) -> Self {
        let mut end = self.known_end();
        while let Some(shorter) = needle.strip_from_end(end) {
            end = shorter;
        }
        self.with_known_end(end)
    }

    pub(crate) fn trim(&self, needle: impl Needle) -> Self {
        self.trim_start(needle).trim_end(needle)
    }

    fn with_known_end(&self, end: &str) -> Self {
        let mut word = self.clone();
        word.known_end_mut().truncate(end.len());
        word
    }

    pub(crate) fn split_once(&self, needle: impl Needle) -> Option<(Self, Self)> {
        let mut rest = self.units();
        rest.skip_to(needle).then_some(())?;
        let before = rest.since(self.units());
        rest.eat(needle);
        Some((before, rest.to_word()))
    }

    pub(crate) fn rsplit_once(&self, needle: impl Needle) -> Option<(Self, Self)> {
        let mut after = Self::default();
        let mut before = self.clone();
        loop {
            let end = before.known_end_mut();
            if let Some(found) = needle.last_in(end) {
                after.start = end.split_off(found.end);
                end.truncate(found.start);
                after.rest.reverse();
                return Some((before, after));
            }
            after.rest.push(before.rest.pop()?);
        }
    }

    /// The text before the first `needle`, or all of it.
    pub(crate) fn before(&self, needle: impl Needle) -> Self {
        self.units().take_until(needle)
    }

    /// The text after the last `needle`, or all of it.
    pub(crate) fn after_last(&self, needle: impl Needle) -> Self {
        self.rsplit_once(needle).map_or_else(|| self.clone(), |(_, after)| after)
    }

    pub(crate) fn split(&self, needle: impl Needle) -> impl Iterator<Item = Self> {
        let mut unread = Some(self.units());
        std::iter::from_fn(move || {
            let mut rest = unread?;
            let piece = rest.take_until(needle);
            unread = rest.eat(needle).then_some(rest);
            Some(piece)
        })
    }

    pub(crate) fn split_terminator(&self, needle: impl Needle) -> Vec<Self> {
        let mut pieces: Vec<Self> = self.split(needle).collect();
        pieces.pop_if(|last| last.is_empty());
        pieces
    }

    /// Splits, and drops the empty pieces.
    pub(crate) fn fields(&self, needle: impl Needle) -> impl Iterator<Item = Self> {
        self.split(needle).filter(|piece| !piece.is_empty())
    }

    pub(crate) fn lines(&self) -> Vec<Self> {
        self.replace("\r\n", &"\n".into()).split_terminator('\n')
    }

    pub(crate) fn replace(&self, needle: impl Needle, replacement: &Self) -> Self {
        let (mut result, mut rest) = (Self::default(), self.units());
        loop {
            result += &rest.take_until(needle);
            if !rest.eat(needle) {
                return result;
            }
            result += replacement;
        }
    }

    /// For a `mark` that need not be plain text.
    pub(crate) fn replace_word(&self, mark: &Self, replacement: &str) -> Self {
        let (mut result, mut rest) = (Self::default(), self.units());
        while !rest.is_empty() {
            if !mark.is_empty() && rest.eat_word(mark) {
                result += replacement;
            } else {
                result.extend(rest.next());
            }
        }
        result
    }

    pub(crate) fn without(&self, needle: impl Needle) -> Self {
        self.replace(needle, &Self::default())
    }

    /// Digits and unknown numbers only.
    pub(crate) fn is_number(&self) -> bool {
        self.units().all(|unit| unit.is(|c| c.is_ascii_digit()) || unit == Unit::Unknown(super::Unknown::Number))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::word::Unknown;

    /// In the model, which is a plain string, `?` stands for an unknown part.
    fn word(model: &str) -> Word {
        model.chars().map(|c| if c == '?' { Unit::Unknown(Unknown::Any) } else { Unit::Char(c) }).collect()
    }

    fn pair((before, after): (&str, &str)) -> (Word, Word) {
        (word(before), word(after))
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Config::default() })]

        #[test]
        fn every_search_agrees_with_a_plain_string(model in "[aé/?\r\n]{0,12}", needle in "[aé/]{1,2}") {
            let (subject, needle) = (word(&model), needle.as_str());
            prop_assert_eq!(subject.contains(needle), model.contains(needle));
            prop_assert_eq!(subject.strip_prefix(needle), model.strip_prefix(needle).map(word));
            prop_assert_eq!(subject.strip_suffix(needle), model.strip_suffix(needle).map(word));
            prop_assert_eq!(subject.split_once(needle), model.split_once(needle).map(pair));
            prop_assert_eq!(subject.rsplit_once(needle), model.rsplit_once(needle).map(pair));
            prop_assert_eq!(subject.trim(['a', '/']), word(model.trim_matches(['a', '/'])));
            prop_assert_eq!(subject.replace(needle, &word("?x")), word(&model.replace(needle, "?x")));
            prop_assert!(subject.split(needle).eq(model.split(needle).map(word)));
            prop_assert!(subject.lines().into_iter().eq(model.lines().map(word)));
        }
    }
}

//! Going through a word from its start.

use super::needle::Needle;
use super::{Unit, Unknown, Word};

/// What is left of a word. A copy of it remembers a place, to go back to or to cut at.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    known: &'a str,
    later: &'a [(Unit, String)],
}

/// A place in a word that outlives the reader. Later places compare as greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    parts_passed: usize,
    offset: usize,
}

impl<'a> From<&'a Word> for Reader<'a> {
    fn from(word: &'a Word) -> Self {
        Self { known: &word.start, later: &word.rest }
    }
}

impl<'a> From<&'a str> for Reader<'a> {
    fn from(known: &'a str) -> Self {
        Self { known, later: &[] }
    }
}

impl Iterator for Reader<'_> {
    type Item = Unit;

    fn next(&mut self) -> Option<Unit> {
        if let Some(c) = self.known.chars().next() {
            self.advance(c.len_utf8());
            return Some(Unit::Char(c));
        }
        let ((unit, known), later) = self.later.split_first()?;
        *self = Self { known, later };
        Some(*unit)
    }
}

impl<'a> Reader<'a> {
    /// The known text that comes next.
    pub(crate) fn known(self) -> &'a str {
        self.known
    }

    /// [`Self::known`] is all that is left.
    pub(crate) fn is_plain(self) -> bool {
        self.later.is_empty()
    }

    pub(crate) fn is_empty(self) -> bool {
        self.known.is_empty() && self.is_plain()
    }

    pub(crate) fn peek(mut self) -> Option<Unit> {
        self.next()
    }

    pub(crate) fn unknown_parts(self) -> impl Iterator<Item = Unknown> {
        self.later.iter().filter_map(|(unit, _)| if let Unit::Unknown(part) = unit { Some(*part) } else { None })
    }

    /// Takes this many bytes of the known text that comes next.
    pub(crate) fn advance(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.known.split_at_checked(bytes).unwrap_or((self.known, ""));
        self.known = rest;
        taken
    }

    /// Takes `needle` if it comes next.
    pub(crate) fn eat(&mut self, needle: impl Needle) -> bool {
        let Some(rest) = needle.strip_from_start(self.known) else { return false };
        self.known = rest;
        true
    }

    /// Takes `word` if it comes next. Its unknown parts must be of the same kinds.
    pub(crate) fn eat_word(&mut self, word: &Word) -> bool {
        let mut rest = *self;
        let is_next = word.units().all(|unit| rest.next() == Some(unit));
        if is_next {
            *self = rest;
        }
        is_next
    }

    /// Takes the units that come next and pass `test`.
    pub(crate) fn take_units(&mut self, test: impl Fn(Unit) -> bool) -> Word {
        let start = *self;
        while self.peek().is_some_and(&test) {
            self.next();
        }
        self.since(start)
    }

    /// Takes the known characters that come next and pass `test`.
    pub(crate) fn take_known(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        self.advance(self.known.find(|c| !test(c)).unwrap_or(self.known.len()))
    }

    /// Moves to the next `needle`, over any unknown parts. Without one it moves to the end, and says so.
    pub(crate) fn skip_to(&mut self, needle: impl Needle) -> bool {
        loop {
            if let Some(found) = needle.first_in(self.known) {
                self.advance(found.start);
                return true;
            }
            self.known = "";
            if self.next().is_none() {
                return false;
            }
        }
    }

    /// Takes everything before the next `needle`, or all that is left.
    pub(crate) fn take_until(&mut self, needle: impl Needle) -> Word {
        let start = *self;
        self.skip_to(needle);
        self.since(start)
    }

    /// What has been read since the reader stood at `start`.
    pub(crate) fn since(self, start: Self) -> Word {
        let read_of = |text: &'a str| text.get(..text.len().saturating_sub(self.known.len())).unwrap_or_default();
        let passed = start.later.get(..start.later.len().saturating_sub(self.later.len())).unwrap_or_default();
        match passed.split_last() {
            None => read_of(start.known).into(),
            Some(((unit, text), whole)) => {
                Word { start: start.known.into(), rest: whole.to_vec() } + *unit + read_of(text)
            }
        }
    }

    pub(crate) fn to_word(self) -> Word {
        Word { start: self.known.into(), rest: self.later.to_vec() }
    }

    /// This place and every later one, the end included.
    pub(crate) fn places(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |&(mut place)| place.next().map(|_| place))
    }
}

impl Word {
    fn known_part(&self, parts_passed: usize) -> &str {
        parts_passed.checked_sub(1).and_then(|index| self.rest.get(index)).map_or(&self.start, |(_, text)| text)
    }

    /// Where a reader of this word stands.
    pub(crate) fn position_of(&self, reader: Reader) -> Position {
        let parts_passed = self.rest.len().saturating_sub(reader.later.len());
        Position { parts_passed, offset: self.known_part(parts_passed).len().saturating_sub(reader.known.len()) }
    }

    pub(crate) fn read_from(&self, Position { parts_passed, offset }: Position) -> Reader<'_> {
        let known = self.known_part(parts_passed).get(offset..).unwrap_or_default();
        Reader { known, later: self.rest.get(parts_passed..).unwrap_or_default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_can_be_cut_and_resumed_at_every_place() {
        let word = Word::from("é=") + Unknown::Any + Unit::Byte(0xff) + "/x" + Unknown::Number;
        assert_eq!(word.units().places().count(), 8);
        for place in word.units().places() {
            assert_eq!(place.since(word.units()) + &place.to_word(), word);
            assert_eq!(word.read_from(word.position_of(place)).to_word(), place.to_word());
        }
        assert!(word.units().places().map(|place| word.position_of(place)).is_sorted_by(|one, next| one < next));
    }
}

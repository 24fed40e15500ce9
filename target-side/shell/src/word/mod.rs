//! Text of which some parts cannot be known without running the command.

mod escapes;
mod needle;
mod paths;
mod reader;
mod search;
mod wire;

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::ops::{Add, AddAssign};
use std::os::unix::ffi::OsStringExt;

use hookgate_protocol::text::{one_line, shorten};

pub use paths::normalize;
pub(crate) use reader::{Position, Reader};

/// As much of a word as a reason shows, in characters.
const MOST_SHOWN: usize = 200;

/// What is known about a part that is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Unknown {
    /// Any text at all.
    Any,
    /// Text that came from the network.
    Download,
    /// The content of a file, with the number under which the analysis remembers its path.
    FileContent(Option<u8>),
    /// The shell code that a tool such as `ssh-agent` prints to set variables.
    Setup,
    /// A number or a date: it starts with a digit, and holds no slash.
    Number,
    /// Part of one file name, such as a host's name or a commit's id.
    Name,
}

impl Unknown {
    /// Stands for the content of any file, in a search for a kind of part.
    pub(crate) const SOME_FILE: Self = Self::FileContent(None);

    /// Without what tells it from others of its kind.
    fn kind(self) -> Self {
        if let Self::FileContent(_) = self { Self::SOME_FILE } else { self }
    }

    /// A number or a name stays within one file name. Any other part could be an option, a path or a command.
    pub(crate) fn is_unbounded(self) -> bool {
        !matches!(self, Self::Number | Self::Name)
    }

    fn placeholder(self) -> &'static str {
        match self {
            Self::Number => "<number>",
            Self::Name => "<name>",
            Self::Any | Self::Download | Self::FileContent(_) | Self::Setup => "<unknown>",
        }
    }
}

/// The smallest piece of a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Unit {
    /// A known character.
    Char(char),
    /// A known byte that is no character, as in a file name that is not UTF-8.
    Byte(u8),
    /// A whole unknown part, of whatever length.
    Unknown(Unknown),
}

impl Unit {
    pub(crate) fn of_byte(byte: u8) -> Self {
        if byte.is_ascii() { Self::Char(byte.into()) } else { Self::Byte(byte) }
    }

    /// Whether it is a known character that passes `test`.
    pub(crate) fn is(self, test: impl FnOnce(char) -> bool) -> bool {
        matches!(self, Self::Char(c) if test(c))
    }

    pub(crate) fn is_unbounded(self) -> bool {
        matches!(self, Self::Unknown(part) if part.is_unbounded())
    }
}

/// An argument, a path, a variable's value or a program's output, with known and unknown parts.
///
/// Searches look only inside known text, so nothing that a user types is taken for an unknown part, or the reverse.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Word {
    /// The known text that it starts with. For most words that is all there is.
    start: String,
    /// Each unit that is no character, with the known text after it.
    rest: Vec<(Unit, String)>,
}

impl Word {
    /// The word with exactly these bytes.
    pub fn from_os(text: impl AsRef<OsStr>) -> Self {
        let mut word = Self::default();
        for chunk in text.as_ref().as_encoded_bytes().utf8_chunks() {
            word += chunk.valid();
            word.extend(chunk.invalid().iter().copied().map(Unit::Byte));
        }
        word
    }

    /// Its bytes, with a placeholder such as `<unknown>` for each unknown part.
    pub fn to_os(&self) -> OsString {
        let mut bytes = self.start.clone().into_bytes();
        for (unit, text) in &self.rest {
            match unit {
                Unit::Char(c) => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
                Unit::Byte(byte) => bytes.push(*byte),
                Unit::Unknown(part) => bytes.extend(part.placeholder().bytes()),
            }
            bytes.extend(text.bytes());
        }
        OsString::from_vec(bytes)
    }

    /// Its start on one line, for a reason.
    pub fn shown(&self) -> String {
        one_line(&self.shortened())
    }

    /// Its start, with placeholders.
    pub(crate) fn shortened(&self) -> String {
        if let Some(text) = self.known() {
            return shorten(text, MOST_SHOWN).trim_end().into();
        }
        let mut units = self.units();
        let start: Self = units.by_ref().take(MOST_SHOWN).collect();
        let text = if units.is_empty() { start } else { start + "..." };
        text.spelt_out().trim_end().into()
    }

    /// All of it, with placeholders.
    pub(crate) fn spelt_out(&self) -> Cow<'_, str> {
        self.known().map_or_else(|| self.to_os().to_string_lossy().into_owned().into(), Cow::from)
    }

    /// For regular expressions and lookups by name: whatever is no character becomes U+FFFD, which spells nothing.
    /// A word must never be rebuilt from this, or its unknown parts would pass for known.
    pub(crate) fn lossy(&self) -> Cow<'_, str> {
        self.known().map_or_else(|| self.known_parts().collect::<Vec<_>>().join("\u{fffd}").into(), Cow::from)
    }

    /// All of it, if it is plain text.
    pub fn known(&self) -> Option<&str> {
        self.rest.is_empty().then_some(&self.start)
    }

    pub(crate) fn known_start(&self) -> &str {
        &self.start
    }

    pub(crate) fn known_end(&self) -> &str {
        self.rest.last().map_or(&self.start, |(_, text)| text)
    }

    fn known_end_mut(&mut self) -> &mut String {
        self.rest.last_mut().map_or(&mut self.start, |(_, text)| text)
    }

    pub(crate) fn known_parts(&self) -> impl Iterator<Item = &str> {
        [self.start.as_str()].into_iter().chain(self.rest.iter().map(|(_, text)| text.as_str()))
    }

    pub(crate) fn unknown_parts(&self) -> impl Iterator<Item = Unknown> {
        self.units().unknown_parts()
    }

    pub(crate) fn units(&self) -> Reader<'_> {
        self.into()
    }

    /// Every byte of it is known.
    pub fn is_exact(&self) -> bool {
        self.unknown_parts().next().is_none()
    }

    /// Some part of it could be anything.
    pub(crate) fn is_unknown(&self) -> bool {
        self.unknown_parts().any(Unknown::is_unbounded)
    }

    /// Its very start could be anything.
    pub(crate) fn starts_unknown(&self) -> bool {
        self.units().peek().is_some_and(Unit::is_unbounded)
    }

    pub(crate) fn starts_with_part(&self, part: Unknown) -> bool {
        matches!(self.units().peek(), Some(Unit::Unknown(first)) if first.kind() == part)
    }

    pub(crate) fn has_part(&self, wanted: Unknown) -> bool {
        self.unknown_parts().any(|part| part.kind() == wanted)
    }

    pub(crate) fn is_only(&self, part: Unknown) -> bool {
        self.starts_with_part(part) && self.len() == 1
    }

    /// Whether it is in a list separated by spaces.
    pub(crate) fn is_one_of(&self, list: &str) -> bool {
        self.known().is_some_and(|text| listed(list, text))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.start.is_empty() && self.rest.is_empty()
    }

    /// In bytes, with one for each unknown part.
    pub(crate) fn len(&self) -> usize {
        self.known_parts().map(str::len).sum::<usize>() + self.rest.len()
    }

    /// The memory that a copy takes, which is what the budget counts.
    pub(crate) fn cost(&self) -> usize {
        self.len() + size_of_val(self.rest.as_slice())
    }

    pub(crate) fn parse<T: std::str::FromStr>(&self) -> Option<T> {
        self.known()?.parse().ok()
    }

    /// The words one after another, with `separator` between them.
    pub fn joined<'a>(words: impl IntoIterator<Item = &'a Self>, separator: &str) -> Self {
        let mut whole = Self::default();
        for (position, word) in words.into_iter().enumerate() {
            whole += if position > 0 { separator } else { "" };
            whole += word;
        }
        whole
    }

    /// Changes each run of known text by itself.
    pub(crate) fn map_known(&self, change: impl Fn(&str) -> String) -> Self {
        Self { start: change(&self.start), rest: self.rest.iter().map(|(unit, text)| (*unit, change(text))).collect() }
    }
}

/// Whether `text` is in a list separated by spaces.
pub(crate) fn listed(list: &str, text: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry == text)
}

impl From<String> for Word {
    fn from(start: String) -> Self {
        Self { start, rest: Vec::new() }
    }
}

impl From<&str> for Word {
    fn from(text: &str) -> Self {
        String::from(text).into()
    }
}

impl From<Unknown> for Word {
    fn from(part: Unknown) -> Self {
        Self::default() + part
    }
}

impl PartialEq<str> for Word {
    fn eq(&self, text: &str) -> bool {
        self.known() == Some(text)
    }
}

impl PartialEq<&str> for Word {
    fn eq(&self, text: &&str) -> bool {
        self == *text
    }
}

impl AddAssign<&str> for Word {
    fn add_assign(&mut self, text: &str) {
        self.known_end_mut().push_str(text);
    }
}

impl AddAssign<Unit> for Word {
    fn add_assign(&mut self, unit: Unit) {
        match unit {
            Unit::Char(c) => self.known_end_mut().push(c),
            Unit::Byte(_) | Unit::Unknown(_) => self.rest.push((unit, String::new())),
        }
    }
}

impl AddAssign<Unknown> for Word {
    fn add_assign(&mut self, part: Unknown) {
        *self += Unit::Unknown(part);
    }
}

impl AddAssign<&Self> for Word {
    fn add_assign(&mut self, other: &Self) {
        *self += other.start.as_str();
        self.rest.extend_from_slice(&other.rest);
    }
}

impl<T> Add<T> for Word
where
    Self: AddAssign<T>,
{
    type Output = Self;

    fn add(mut self, more: T) -> Self {
        self += more;
        self
    }
}

impl Extend<Unit> for Word {
    fn extend<I: IntoIterator<Item = Unit>>(&mut self, units: I) {
        units.into_iter().for_each(|unit| *self += unit);
    }
}

impl FromIterator<Unit> for Word {
    fn from_iter<I: IntoIterator<Item = Unit>>(units: I) -> Self {
        units.into_iter().fold(Self::default(), |word, unit| word + unit)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn no_character_is_taken_for_an_unknown_part() {
        let word = Word::from_os("\u{fdd0}\u{fffd}\u{10ff80}<unknown>");
        assert!(word.is_exact());
        assert_eq!(word.to_os(), "\u{fdd0}\u{fffd}\u{10ff80}<unknown>");
        assert_ne!(Word::from(Unknown::Any), "<unknown>");
    }

    #[test]
    fn bytes_that_are_not_text_are_known_and_kept() {
        let name = OsStr::from_bytes(b"caf\xe9.txt");
        let word = Word::from_os(name);
        assert!(word.is_exact() && word.known().is_none());
        assert_eq!(word.to_os(), name);
    }

    #[test]
    fn a_number_is_neither_exact_nor_just_anything() {
        let dated = Word::from("log-") + Unknown::Number;
        assert!(!dated.is_exact() && !dated.is_unknown());
        assert!((dated.clone() + Unknown::Download).is_unknown());
        assert_eq!((dated + "\n" + Unknown::Any).shown(), "log-<number>\\n<unknown>");
    }
}

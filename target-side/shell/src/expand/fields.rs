//! Word splitting.

use std::mem::take;

use crate::pattern::escaped;
use crate::variables::Separators;
use crate::word::{Unit, Word};

/// One argument, before globbing.
#[derive(Default)]
pub(super) struct Field {
    pub(super) text: Word,
    /// The same text with its quoted characters escaped.
    pub(super) pattern: Word,
    pub(super) has_wildcard: bool,
    /// Quotes keep a field even when it is empty.
    kept: bool,
}

/// The fields that one word turns into. By default nothing is split, as in an assignment.
#[derive(Default)]
pub(super) struct Fields {
    done: Vec<Field>,
    current: Field,
    separators: Option<Separators>,
    /// A space has just ended a field, so a following separator such as `:` adds no empty one.
    after_space: bool,
    /// A variable in the word that is not set.
    pub(super) unset: Option<String>,
}

fn is_wildcard(c: char) -> bool {
    matches!(c, '*' | '?' | '[' | '(')
}

impl Fields {
    pub(super) fn split_at(separators: Separators) -> Self {
        Self { separators: Some(separators), ..Self::default() }
    }

    pub(super) fn splits(&self) -> bool {
        self.separators.is_some()
    }

    pub(super) fn finish(mut self) -> Vec<Field> {
        self.end();
        self.done
    }

    pub(super) fn into_only(self) -> Field {
        self.current
    }

    pub(super) fn quoted(&mut self, text: &Word) {
        self.current.text += text;
        self.current.pattern += &escaped(text);
        (self.current.kept, self.after_space) = (true, false);
    }

    /// Unquoted text that was written in the word itself, and so is not split.
    pub(super) fn bare(&mut self, text: &Word) {
        text.units().for_each(|unit| self.add(unit));
    }

    /// The result of an expansion.
    pub(super) fn expanded(&mut self, text: &Word, quoted: bool) {
        if quoted {
            return self.quoted(text);
        }
        for unit in text.units() {
            if !self.separators.as_ref().is_some_and(|separators| separators.has(unit)) {
                self.add(unit);
            } else if unit.is(|c| c.is_ascii_whitespace()) {
                self.after_space |= self.has_field();
                self.end();
            } else {
                self.current.kept |= !take(&mut self.after_space);
                self.end();
            }
        }
    }

    fn add(&mut self, unit: Unit) {
        self.current.text += unit;
        self.current.pattern += unit;
        self.current.has_wildcard |= unit.is(is_wildcard);
        self.after_space = false;
    }

    fn has_field(&self) -> bool {
        self.current.kept || !self.current.text.is_empty()
    }

    pub(super) fn end(&mut self) {
        if self.has_field() {
            self.done.push(take(&mut self.current));
        }
    }
}

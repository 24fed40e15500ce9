//! Reads simple commands: assignments and words.

use super::parser::Parser;
use super::words::Within;
use super::{Assignment, Command, Parsed, RawWord, Simple, Step, Value, known_literal, leading_name};
use crate::word::{Unit, Word};

/// The builtins whose arguments may be assignments.
pub(crate) const DECLARATIONS: &str = "export local declare typeset readonly";
const LONGEST_INDEX: usize = 256;

impl Parser<'_> {
    pub(super) fn simple(&mut self) -> Parsed<Step> {
        let (start, mut simple, mut redirects) = (self.input, Simple::default(), Vec::new());
        loop {
            redirects.extend(self.redirects()?);
            let assignments = match simple.words.first().map(|name| known_literal(name)) {
                None => Some(&mut simple.assignments),
                Some(Some(name)) if crate::word::listed(DECLARATIONS, name) => Some(&mut simple.declared),
                Some(_) => None,
            };
            if let Some(assignments) = assignments
                && let Some(assignment) = self.assignment()?
            {
                assignments.push(assignment);
                continue;
            }
            match self.word(Within::Command)? {
                word if word.is_empty() => break,
                word => simple.words.push(word),
            }
        }
        let source = self.input.since(start);
        if source.is_empty() {
            return Err(self.unexpected());
        }
        Ok(Step { command: Command::Simple(simple), redirects, text: Some(source.shortened().into()) })
    }

    /// The words up to the next operator.
    pub(super) fn words(&mut self) -> Parsed<Vec<RawWord>> {
        let mut words = Vec::new();
        loop {
            self.skip_blanks();
            match self.word(Within::Command)? {
                word if word.is_empty() => return Ok(words),
                word => words.push(word),
            }
        }
    }

    /// `None` if no assignment starts here.
    fn assignment(&mut self) -> Parsed<Option<Assignment>> {
        let mut rest = self.input;
        let name = rest.advance(leading_name(rest.known()).len());
        let mut index = None;
        if rest.eat('[') {
            let inside: Word = rest.by_ref().take(LONGEST_INDEX).take_while(|&unit| unit != Unit::Char(']')).collect();
            if inside.units().count() == LONGEST_INDEX {
                return Ok(None);
            }
            index = Some(inside);
        }
        let appends = rest.eat('+');
        if name.is_empty() || !rest.eat('=') {
            return Ok(None);
        }
        let index = index.map(|index| self.embedded(&index)).transpose()?;
        self.input = rest;
        let value =
            if self.input.eat('(') { Value::Array(self.array()?) } else { Value::Scalar(self.word(Within::Command)?) };
        Ok(Some(Assignment { name: name.into(), index, appends, value }))
    }

    fn array(&mut self) -> Parsed<Vec<RawWord>> {
        let mut words = self.words()?;
        while self.is_at("\n") {
            self.skip_lines()?;
            words.extend(self.words()?);
        }
        self.close(")", "an array")?;
        Ok(words)
    }
}

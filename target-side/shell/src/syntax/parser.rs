//! The parser's state, and its smallest moves: blanks, keywords and limits.

use super::redirects::PendingDocument;
use super::{Dialect, MOST_COMMANDS, MOST_NESTING, Parsed, SyntaxError};
use crate::word::{Reader, Word};

const OPERATORS: [&str; 3] = ["&&", "||", ";;"];
const LONGEST_KEYWORD: usize = "function".len();

/// Reads one text. Text that is cut out of it, as between backticks, gets a parser of its own.
pub(super) struct Parser<'a> {
    pub(super) input: Reader<'a>,
    /// How many `$(` are open.
    pub(super) substitutions: usize,
    /// Here-documents whose text starts on the next line.
    pub(super) documents: Vec<PendingDocument>,
    dialect: Dialect,
    depth: usize,
    commands: usize,
}

pub(super) fn ends_word(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>')
}

impl<'a> Parser<'a> {
    pub(super) fn new(source: &'a Word, dialect: Dialect, depth: usize) -> Self {
        Self { input: source.units(), substitutions: 0, documents: Vec::new(), dialect, depth, commands: 0 }
    }

    /// A parser for text that was cut out of this one's.
    pub(super) fn inner<'b>(&self, source: &'b Word) -> Parser<'b> {
        Parser::new(source, self.dialect, self.depth)
    }

    pub(super) fn is_zsh(&self) -> bool {
        self.dialect == Dialect::Zsh
    }

    /// Runs `read` one level deeper. Every recursion goes through here, which bounds the stack.
    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MOST_NESTING {
            return Err(SyntaxError::TooDeep);
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    pub(super) fn count_command(&mut self) -> Parsed<()> {
        self.commands += 1;
        if self.commands > MOST_COMMANDS { Err(SyntaxError::TooLong) } else { Ok(()) }
    }

    pub(super) fn is_at(&self, text: &str) -> bool {
        self.input.known().starts_with(text)
    }

    /// The error for whatever comes next, which cannot stand here.
    pub(super) fn unexpected(&self) -> SyntaxError {
        let Some(unit) = self.input.peek() else { return SyntaxError::Unfinished };
        let operator = OPERATORS.into_iter().find(|operator| self.is_at(operator));
        SyntaxError::Unexpected(match operator.unwrap_or(self.peek_keyword()) {
            "" => (Word::default() + unit).spelt_out().into(),
            text => text.into(),
        })
    }

    /// Takes the text that closes `opening`.
    pub(super) fn close(&mut self, text: &str, opening: &'static str) -> Parsed<()> {
        if self.input.eat(text) { Ok(()) } else { Err(SyntaxError::Unclosed(opening)) }
    }

    /// Skips spaces, continuations and a comment.
    pub(super) fn skip_blanks(&mut self) {
        while self.input.eat([' ', '\t']) || self.input.eat("\\\n") {}
        if self.is_at("#") {
            self.input.skip_to('\n');
        }
    }

    /// Skips blanks and line ends, and reads the here-documents that start after one.
    pub(super) fn skip_lines(&mut self) -> Parsed<()> {
        self.skip_blanks();
        while self.input.eat('\n') {
            self.read_documents()?;
            self.skip_blanks();
        }
        Ok(())
    }

    /// Goes on at the first unindented line after `start`. False if there is none.
    pub(super) fn resume_after(&mut self, start: Reader<'a>) -> bool {
        (self.input, self.substitutions, self.documents) = (start, 0, Vec::new());
        while self.input.skip_to('\n') && self.input.eat('\n') {
            if !self.is_at(" ") && !self.is_at("\t") {
                return true;
            }
        }
        false
    }

    /// The next word if it could be a keyword, and else nothing.
    pub(super) fn peek_keyword(&self) -> &'a str {
        let known = self.input.known();
        let end = known.bytes().take(LONGEST_KEYWORD + 1).position(|byte| ends_word(byte.into()));
        let ends_text = self.input.is_plain() && known.len() <= LONGEST_KEYWORD;
        end.or(ends_text.then_some(known.len())).and_then(|end| known.get(..end)).unwrap_or_default()
    }

    pub(super) fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.peek_keyword() == keyword && self.input.eat(keyword)
    }

    pub(super) fn expect_keyword(&mut self, keyword: &str) -> Parsed<()> {
        if self.eat_keyword(keyword) { Ok(()) } else { Err(self.unexpected()) }
    }
}

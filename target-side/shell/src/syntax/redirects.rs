//! Reads redirections and here-documents.

use std::cell::OnceCell;
use std::rc::Rc;
use std::slice;

use super::parser::Parser;
use super::words::Within;
use super::{Parsed, Part, RawWord, Redirect, SyntaxError, Target, leading_name, literal};
use crate::word::{Reader, Word};

/// Longer ones come before those that they start with.
const OPERATORS: [&str; 12] = ["<<<", "<<-", "<<", "<>", "<&", "<", "&>>", "&>", ">>", ">|", ">&", ">"];
const QUOTING: [char; 3] = ['\'', '"', '\\'];

/// A here-document whose text has not been reached yet.
pub(super) struct PendingDocument {
    delimiter: Word,
    expands: bool,
    strips_tabs: bool,
    body: Rc<OnceCell<RawWord>>,
}

/// Takes the number before a redirection. `{name}` stands for one that the shell picks.
fn descriptor(input: &mut Reader) -> Option<u32> {
    let mut rest = *input;
    if rest.eat('{') {
        rest.advance(leading_name(rest.known()).len());
        rest.eat('}').then_some(())?;
        *input = rest;
        return Some(u32::MAX);
    }
    let digits = input.take_known(|c| c.is_ascii_digit());
    (!digits.is_empty()).then(|| digits.parse().unwrap_or(u32::MAX))
}

impl Parser<'_> {
    pub(super) fn redirects(&mut self) -> Parsed<Vec<Redirect>> {
        let mut redirects = Vec::new();
        loop {
            self.skip_blanks();
            match self.redirect()? {
                Some(redirect) => redirects.push(redirect),
                None => return Ok(redirects),
            }
        }
    }

    /// `None` if no redirection starts here.
    fn redirect(&mut self) -> Parsed<Option<Redirect>> {
        let mut rest = self.input;
        let descriptor = descriptor(&mut rest);
        let next = rest.known();
        let is_process = next.starts_with("<(") || next.starts_with(">(");
        let may_start = next.starts_with(['<', '>']) || descriptor.is_none() && next.starts_with('&');
        if !may_start || is_process {
            return Ok(None);
        }
        let Some(operator) = OPERATORS.into_iter().find(|operator| rest.eat(*operator)) else { return Ok(None) };
        self.input = rest;
        if self.is_zsh() && operator.ends_with('>') {
            self.input.eat(['!', '|']);
        }
        self.skip_blanks();
        let start = self.input;
        let word = self.word(Within::Command)?;
        if word.is_empty() {
            return Err(SyntaxError::Unexpected(operator.into()));
        }
        let target = match operator {
            "<<<" => Target::Text(word),
            "<<" | "<<-" => self.expect_document(&word, &self.input.since(start), operator == "<<-"),
            "<" => Target::Read(word),
            "<>" | ">>" | "&>>" => Target::Append(word),
            "<&" | ">&" => Target::Duplicate(word),
            _ => Target::Write(word),
        };
        Ok(Some(Redirect { descriptor: descriptor.or(operator.starts_with('<').then_some(0)), target }))
    }

    /// The delimiter is its source without the quoting. Nothing in it is expanded.
    fn expect_document(&mut self, parts: &[Part], source: &Word, strips_tabs: bool) -> Target {
        let source = source.without("\\\n");
        let texts: Option<Vec<&Word>> = parts.iter().map(|part| literal(slice::from_ref(part))).collect();
        let delimiter = texts.map_or_else(|| source.without(QUOTING), |texts| Word::joined(texts, ""));
        let (expands, body) = (!source.contains(QUOTING), Rc::new(OnceCell::new()));
        self.documents.push(PendingDocument { delimiter, expands, strips_tabs, body: body.clone() });
        Target::Document(body)
    }

    pub(super) fn read_documents(&mut self) -> Parsed<()> {
        for document in std::mem::take(&mut self.documents) {
            let text = self.document_text(&document);
            let body = if document.expands { self.embedded(&text)? } else { vec![Part::Quoted(text)] };
            document.body.get_or_init(|| body);
        }
        Ok(())
    }

    fn document_text(&mut self, document: &PendingDocument) -> Word {
        let mut text = Word::default();
        while !self.input.is_empty() {
            if document.strips_tabs {
                self.input.take_known(|c| c == '\t');
            }
            if self.substitutions > 0 && self.eat_delimiter_before_bracket(&document.delimiter) {
                break;
            }
            let line = self.document_line(document.expands);
            if line == document.delimiter {
                break;
            }
            text = text + &line + "\n";
        }
        text
    }

    /// Inside `$(`, the delimiter may share its line with the closing bracket.
    fn eat_delimiter_before_bracket(&mut self, delimiter: &Word) -> bool {
        let mut rest = self.input;
        let is_there = rest.eat_word(delimiter) && rest.known().starts_with(')');
        if is_there {
            self.input = rest;
        }
        is_there
    }

    fn document_line(&mut self, may_continue: bool) -> Word {
        let mut line = Word::default();
        loop {
            let piece = self.input.take_until('\n');
            let backslashes = piece.known_end().bytes().rev().take_while(|&byte| byte == b'\\').count();
            if !(self.input.eat('\n') && may_continue && backslashes % 2 == 1) {
                return line + &piece;
            }
            line += &piece.strip_suffix('\\').unwrap_or_default();
        }
    }
}

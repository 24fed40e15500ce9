//! Reads simple commands: assignments, words, redirections and here-documents.

use std::cell::OnceCell;
use std::rc::Rc;

use super::lexer::Lexer;
use super::words::Within;
use super::{
    Assignment, Command, Item, Joint, Parsed, Part, Redirect, Simple, SyntaxError, Target, Value, Word, leading_name,
    literal,
};
use crate::shell::text::display_start;

pub(super) struct PendingDocument {
    delimiter: String,
    expands: bool,
    strips_tabs: bool,
    body: Rc<OnceCell<Word>>,
}

impl Lexer<'_> {
    /// The command that began at `start` and ends here.
    pub(super) fn item(&self, start: &str, command: Command, redirects: Vec<Redirect>) -> Item {
        let source = start.get(..start.len() - self.rest.len()).unwrap_or_default();
        Item { joint: Joint::Sequence, negated: false, command, redirects, text: display_start(source).into() }
    }

    pub(super) fn simple(&mut self) -> Parsed<Item> {
        let (start, mut simple, mut redirects) = (self.rest, Simple::default(), Vec::new());
        loop {
            redirects.extend(self.redirects()?);
            let name = simple.words.first().map(|word| literal(word).unwrap_or_default());
            let declares = matches!(name, Some("export" | "local" | "declare" | "typeset" | "readonly"));
            if (name.is_none() || declares)
                && let Some(assignment) = self.assignment()?
            {
                if declares { &mut simple.declared } else { &mut simple.assignments }.push(assignment);
                continue;
            }
            match self.word(Within::Command)? {
                word if word.is_empty() => break,
                word => simple.words.push(word),
            }
        }
        if self.rest.len() == start.len() {
            return Err(self.unexpected());
        }
        Ok(self.item(start, Command::Simple(simple), redirects))
    }

    /// The words up to the next operator.
    pub(super) fn words(&mut self) -> Parsed<Vec<Word>> {
        let mut words = Vec::new();
        loop {
            self.skip_blanks();
            match self.word(Within::Command)? {
                word if word.is_empty() => return Ok(words),
                word => words.push(word),
            }
        }
    }

    fn assignment(&mut self) -> Parsed<Option<Assignment>> {
        let name = leading_name(self.rest);
        let after_name = self.rest.get(name.len()..).unwrap_or_default();
        let bracketed = after_name.strip_prefix('[').and_then(|inside| {
            let end = inside.bytes().take(256).position(|byte| byte == b']')?;
            Some((inside.get(..end)?, inside.get(end + 1..)?))
        });
        let operator = bracketed.map_or(after_name, |(_, after)| after);
        let appends = operator.starts_with('+');
        let Some(rest) = operator.strip_prefix(if appends { "+=" } else { "=" }).filter(|_| !name.is_empty()) else {
            return Ok(None);
        };
        let index = bracketed.map(|(index, _)| self.embedded(index)).transpose()?;
        self.rest = rest;
        let value =
            if self.eat("(") { Value::Array(self.array()?) } else { Value::Scalar(self.word(Within::Command)?) };
        Ok(Some(Assignment { name: name.into(), index, appends, value }))
    }

    fn array(&mut self) -> Parsed<Vec<Word>> {
        let mut words = self.words()?;
        while self.peek() == Some('\n') {
            self.skip_lines()?;
            words.extend(self.words()?);
        }
        if self.eat(")") { Ok(words) } else { Err(SyntaxError::Unclosed("an array")) }
    }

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

    fn redirect(&mut self) -> Parsed<Option<Redirect>> {
        let named =
            self.rest.strip_prefix('{').and_then(|rest| rest.get(leading_name(rest).len()..)?.strip_prefix('}'));
        let rest = named.unwrap_or_else(|| self.rest.trim_start_matches(|c: char| c.is_ascii_digit()));
        if !rest.starts_with(['<', '>', '&']) || rest.starts_with("<(") || rest.starts_with(">(") {
            return Ok(None);
        }
        let number = self.rest.len() - rest.len();
        let operators = ["<<<", "<<-", "<<", "<>", "<&", "<", "&>>", "&>", ">>", ">|", ">&", ">"];
        let fits = |operator: &&str| rest.starts_with(operator) && (number == 0 || !operator.starts_with('&'));
        let Some(operator) = operators.into_iter().find(fits) else { return Ok(None) };
        let descriptor = (number > 0).then(|| self.advance(number).parse().unwrap_or(u32::MAX));
        self.advance(operator.len());
        self.skip_blanks();
        let start = self.rest;
        let word = self.word(Within::Command)?;
        if word.is_empty() {
            return Err(SyntaxError::Unexpected(operator.into()));
        }
        let target = match operator {
            "<<<" => Target::Text(word),
            "<<" | "<<-" => self.expect_document(start, operator == "<<-"),
            "<" => Target::Read(word),
            "<>" | ">>" | "&>>" => Target::Append(word),
            "<&" | ">&" => Target::Duplicate(word),
            _ => Target::Write(word),
        };
        Ok(Some(Redirect { descriptor: descriptor.or(operator.starts_with('<').then_some(0)), target }))
    }

    /// The delimiter is its source, from `start` to here, without the quoting.
    fn expect_document(&mut self, start: &str, strips_tabs: bool) -> Target {
        let source = start.get(..start.len() - self.rest.len()).unwrap_or_default().replace("\\\n", "");
        let word = Lexer::new(&source, self.depth).word(Within::Command).unwrap_or_default();
        let plain: Option<String> = word.iter().map(|part| literal(std::slice::from_ref(part))).collect();
        let delimiter = plain.unwrap_or_else(|| source.replace(['\'', '"', '\\'], ""));
        let (expands, body) = (!source.contains(['\'', '"', '\\']), Rc::new(OnceCell::new()));
        self.documents.push(PendingDocument { delimiter, expands, strips_tabs, body: body.clone() });
        Target::Document(body)
    }

    pub(super) fn read_documents(&mut self) -> Parsed<()> {
        for document in std::mem::take(&mut self.documents) {
            let text = self.document_text(&document);
            let body = if document.expands { self.embedded(&text)? } else { vec![Part::Quoted(text)] };
            let _ = document.body.set(body);
        }
        Ok(())
    }

    fn document_text(&mut self, document: &PendingDocument) -> String {
        let mut text = String::new();
        while !self.rest.is_empty() {
            if document.strips_tabs {
                self.take_until(|c| c != '\t');
            }
            let closing = self.rest.strip_prefix(&document.delimiter).filter(|rest| rest.starts_with(')'));
            if let Some(rest) = closing.filter(|_| self.substitutions > 0) {
                self.rest = rest;
                break;
            }
            let start = text.len();
            loop {
                let line = self.take_until(|c| c == '\n');
                text += line;
                let continued = document.expands && (line.len() - line.trim_end_matches('\\').len()) % 2 == 1;
                if !self.eat("\n") || !continued {
                    break;
                }
                text.pop();
            }
            if text.get(start..) == Some(&document.delimiter) {
                text.truncate(start);
                break;
            }
            text.push('\n');
        }
        text
    }
}

//! Reads one word: its quoting, parameters and substitutions.

use super::lexer::{Lexer, ends_word};
use super::{MOST_NESTING, Parameter, Parsed, Part, Script, SyntaxError, Word, leading_name};
use crate::shell::text::unescape;

const OPERATORS: [&str; 22] = [
    ":-", ":=", ":?", ":+", "-", "=", "?", "+", "##", "#", "%%", "%", "//", "/#", "/%", "/", "^^", "^", ",,", ",", ":",
    "@",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Within {
    Command,
    /// After `=~`, where parentheses and bars belong to the word.
    Regex,
    DoubleQuotes,
    /// A here-document or an arithmetic expression: all of the text.
    Document,
    /// Inside `${...}`, up to the brace or to `stop`.
    Braces {
        quoted: bool,
        stop: char,
    },
}

impl Within {
    fn is_quoted(self) -> bool {
        matches!(self, Self::DoubleQuotes | Self::Document | Self::Braces { quoted: true, .. })
    }

    fn ends_at(self, c: char) -> bool {
        match self {
            Self::Command => ends_word(c),
            Self::Regex => matches!(c, ' ' | '\t' | '\n' | ')' | '&' | ';'),
            Self::DoubleQuotes => c == '"',
            Self::Document => false,
            Self::Braces { stop, .. } => c == '}' || c == stop,
        }
    }

    fn escapes(self, c: char) -> bool {
        !self.is_quoted() || matches!(c, '$' | '`' | '\\') || self != Self::Document && (c == '"' || self.ends_at(c))
    }
}

fn push_text(word: &mut Word, text: &str, quoted: bool) {
    // Most words have one part, and a huge script has very many words.
    word.reserve_exact(usize::from(word.is_empty()));
    match (word.last_mut(), quoted) {
        (Some(Part::Quoted(last)), true) | (Some(Part::Bare(last)), false) => *last += text,
        (_, true) => word.push(Part::Quoted(text.into())),
        (_, false) => word.push(Part::Bare(text.into())),
    }
}

impl Lexer<'_> {
    /// Empty when no word starts here.
    pub(super) fn word(&mut self, within: Within) -> Parsed<Word> {
        let (mut word, quoted, mut groups) = (Word::new(), within.is_quoted(), 0_usize);
        while let Some(c) = self.peek() {
            let opens_group = |word: &Word| match word.last() {
                _ if within == Within::Regex => true,
                Some(Part::Bare(last)) => within == Within::Command && last.ends_with(['?', '*', '+', '@', '!']),
                _ => false,
            };
            if !quoted && (self.eat("<(") || self.eat(">(")) {
                word.push(Part::Process(self.substitution()?));
            } else if c == '(' && (groups > 0 || opens_group(&word)) || c == ')' && groups > 0 {
                groups = if c == '(' { groups + 1 } else { groups - 1 };
                push_text(&mut word, self.advance(1), false);
            } else if groups == 0 && within.ends_at(c) {
                break;
            } else {
                self.word_part(&mut word, c, within)?;
            }
        }
        if groups > 0 { Err(SyntaxError::Unclosed("a `(`")) } else { Ok(word) }
    }

    fn word_part(&mut self, word: &mut Word, c: char, within: Within) -> Parsed<()> {
        let (quoted, first) = (within.is_quoted(), self.advance(c.len_utf8()));
        match c {
            '\\' => match self.peek() {
                Some('\n') => _ = self.advance(1),
                Some(next) if within.escapes(next) => push_text(word, self.advance(next.len_utf8()), true),
                _ => push_text(word, first, true),
            },
            '\'' if !quoted => {
                push_text(word, self.take_until(|c| c == '\''), true);
                self.expect("'", "a single quote")?;
            }
            '"' if within != Within::Document => {
                let inner = self.word(Within::DoubleQuotes)?;
                self.expect("\"", "a double quote")?;
                if inner.is_empty() { push_text(word, "", true) } else { word.extend(inner) }
            }
            '`' => word.push(Part::Substitution { script: self.backticks(within)?, quoted }),
            '$' => self.dollar(word, quoted)?,
            _ => {
                push_text(word, first, quoted);
                let is_special = |c| within.ends_at(c) || matches!(c, '\\' | '\'' | '"' | '`' | '$' | '(' | '<' | '>');
                push_text(word, self.take_until(is_special), quoted);
            }
        }
        Ok(())
    }

    fn expect(&mut self, text: &str, opening: &'static str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(SyntaxError::Unclosed(opening)) }
    }

    /// Reads text that was cut out of the source as a here-document is read.
    pub(super) fn embedded(&self, text: &str) -> Parsed<Word> {
        let mut inner = Lexer::new(text, self.depth);
        inner.descend()?;
        inner.word(Within::Document)
    }

    fn substitution(&mut self) -> Parsed<Script> {
        self.descend()?;
        self.substitutions += 1;
        let outer_documents = std::mem::take(&mut self.documents);
        let script = self.script(true)?;
        self.documents.splice(..0, outer_documents);
        self.substitutions -= 1;
        self.depth -= 1;
        Ok(script)
    }

    fn backticks(&mut self, within: Within) -> Parsed<Script> {
        let mut text = String::new();
        loop {
            match self.next_char().ok_or(SyntaxError::Unclosed("a backtick"))? {
                '`' => break,
                '\\' if self.rest.starts_with(['$', '`', '\\']) => text.extend(self.next_char()),
                '\\' if within == Within::DoubleQuotes && self.eat("\"") => text.push('"'),
                c => text.push(c),
            }
        }
        let mut inner = Lexer::new(&text, self.depth);
        inner.descend()?;
        inner.script(false)
    }

    /// Takes `((...))`, unless the parentheses turn out to be two subshells.
    pub(super) fn arithmetic(&mut self) -> Parsed<Option<Word>> {
        let Some(inside) = self.rest.strip_prefix("((") else { return Ok(None) };
        let mut open = 0;
        for at in memchr::memchr2_iter(b'(', b')', inside.as_bytes()) {
            let (expression, rest) = inside.split_at_checked(at).unwrap_or_default();
            match rest.strip_prefix("))") {
                _ if open > MOST_NESTING => return Err(SyntaxError::TooDeep),
                _ if rest.starts_with('(') => open += 1,
                _ if open > 0 => open -= 1,
                Some(rest) => {
                    self.rest = rest;
                    return self.embedded(expression).map(Some);
                }
                None => return Ok(None),
            }
        }
        Err(SyntaxError::Unclosed("a `(`"))
    }

    fn dollar(&mut self, word: &mut Word, quoted: bool) -> Parsed<()> {
        while self.eat("\\\n") {}
        if let Some(expression) = self.arithmetic()? {
            word.push(Part::Arithmetic(expression));
        } else if self.eat("(") {
            word.push(Part::Substitution { script: self.substitution()?, quoted });
        } else if self.eat("[") {
            let expression = self.take_until(|c| c == ']');
            self.expect("]", "a `$[`")?;
            word.push(Part::Arithmetic(self.embedded(expression)?));
        } else if self.eat("{") {
            self.descend()?;
            word.push(Part::Parameter { parameter: Box::new(self.braced(quoted)?), quoted });
            self.depth -= 1;
        } else if !quoted && self.eat("'") {
            let start = self.rest;
            while let Some(c) = self.peek().filter(|&c| c != '\'') {
                self.next_char();
                if c == '\\' {
                    self.next_char();
                }
            }
            let text = unescape(start.get(..start.len() - self.rest.len()).unwrap_or_default());
            self.expect("'", "a single quote")?;
            push_text(word, text.split('\0').next().unwrap_or_default(), true);
        } else if quoted || self.peek() != Some('"') {
            match self.parameter_name(false) {
                "" => push_text(word, "$", quoted),
                name => {
                    let parameter = Box::new(Parameter { name: name.into(), ..Parameter::default() });
                    word.push(Part::Parameter { parameter, quoted });
                }
            }
        }
        Ok(())
    }

    fn parameter_name(&mut self, braced: bool) -> &str {
        match self.peek() {
            Some('0'..='9') if braced => self.take_until(|c| !c.is_ascii_digit()),
            Some('0'..='9' | '@' | '*' | '#' | '?' | '$' | '!' | '-') => self.advance(1),
            _ => self.advance(leading_name(self.rest).len()),
        }
    }

    fn braced(&mut self, quoted: bool) -> Parsed<Parameter> {
        let mut parameter = Parameter::default();
        if self.rest.strip_prefix(['#', '!']).is_some_and(|rest| !rest.starts_with(['}', ':'])) {
            parameter.prefix = self.next_char();
        }
        parameter.name = self.parameter_name(true).into();
        if parameter.name.is_empty() {
            return Err(self.unexpected());
        }
        if self.eat("[") {
            parameter.index = Some(self.word(Within::Braces { quoted: true, stop: ']' })?);
            self.expect("]", "a `[`")?;
        }
        parameter.operator = OPERATORS.into_iter().find(|operator| self.eat(operator)).unwrap_or_default();
        // Double quotes around the whole do not quote a pattern.
        let quoted = quoted && !parameter.operator.starts_with(['#', '%', '/']);
        let stop = if parameter.operator.starts_with('/') { '/' } else { '}' };
        parameter.argument = self.word(Within::Braces { quoted, stop })?;
        if self.eat("/") {
            parameter.replacement = self.word(Within::Braces { quoted, stop: '}' })?;
        }
        self.expect("}", "a `${`")?;
        Ok(parameter)
    }
}

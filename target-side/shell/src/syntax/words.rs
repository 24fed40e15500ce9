//! Reads one word: its quoting, parameters and substitutions.

use super::parser::{Parser, ends_word};
use super::{MOST_NESTING, Parameter, Parsed, Part, RawWord, Script, SyntaxError, leading_name};
use crate::word::{Unit, Word};

/// What may follow the name in `${...}`. Longer ones come before those that they start with.
const OPERATORS: [&str; 22] = [
    ":-", ":=", ":?", ":+", "-", "=", "?", "+", "##", "#", "%%", "%", "//", "/#", "/%", "/", "^^", "^", ",,", ",", ":",
    "@",
];

/// Where a word stands, which says what ends it and what is special in it.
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

    /// Whether a backslash before `unit` quotes it, rather than standing for itself.
    fn escapes(self, unit: Unit) -> bool {
        let closes = |c| self != Self::Document && (c == '"' || self.ends_at(c));
        !self.is_quoted() || unit.is(|c| matches!(c, '$' | '`' | '\\') || closes(c))
    }

    /// Whether a `(` after `word` belongs to it, as in `@(a|b)`.
    fn opens_group(self, word: &RawWord) -> bool {
        let follows_marker = matches!(word.last(), Some(Part::Bare(last)) if last.ends_with(['?', '*', '+', '@', '!']));
        self == Self::Regex || self == Self::Command && follows_marker
    }
}

fn push_text(word: &mut RawWord, text: Word, quoted: bool) {
    // Most words have one part, and a huge script has very many words.
    word.reserve_exact(usize::from(word.is_empty()));
    match (word.last_mut(), quoted) {
        (Some(Part::Quoted(last)), true) | (Some(Part::Bare(last)), false) => *last += &text,
        (_, true) => word.push(Part::Quoted(text)),
        (_, false) => word.push(Part::Bare(text)),
    }
}

impl Parser<'_> {
    /// Empty when no word starts here.
    pub(super) fn word(&mut self, within: Within) -> Parsed<RawWord> {
        let (mut word, mut groups) = (RawWord::new(), 0_usize);
        while let Some(unit) = self.input.peek() {
            if !within.is_quoted() && (self.input.eat("<(") || self.input.eat(">(")) {
                word.push(Part::Process(self.substitution()?));
            } else if (groups > 0 || within.opens_group(&word) || self.is_at_zsh_group(&word, within))
                && self.input.eat('(')
            {
                groups += 1;
                push_text(&mut word, "(".into(), false);
            } else if groups > 0 && self.input.eat(')') {
                groups -= 1;
                push_text(&mut word, ")".into(), false);
            } else if groups == 0 && unit.is(|c| within.ends_at(c)) {
                break;
            } else {
                self.word_part(&mut word, within)?;
            }
        }
        if groups > 0 { Err(SyntaxError::Unclosed("a `(`")) } else { Ok(word) }
    }

    /// In zsh a `(` inside a word starts choices, or a glob's qualifiers.
    fn is_at_zsh_group(&self, word: &RawWord, within: Within) -> bool {
        self.is_zsh() && within == Within::Command && !word.is_empty() && !self.is_at("()")
    }

    fn word_part(&mut self, word: &mut RawWord, within: Within) -> Parsed<()> {
        let (start, quoted) = (self.input, within.is_quoted());
        match self.input.next() {
            Some(Unit::Char('\\')) => self.backslash(word, within),
            Some(Unit::Char('\'')) if !quoted => {
                push_text(word, self.input.take_until('\''), true);
                self.close("'", "a single quote")?;
            }
            Some(Unit::Char('"')) if within != Within::Document => {
                let inner = self.word(Within::DoubleQuotes)?;
                self.close("\"", "a double quote")?;
                if inner.is_empty() { push_text(word, Word::default(), true) } else { word.extend(inner) }
            }
            Some(Unit::Char('`')) => word.push(Part::Substitution { script: self.backticks(within)?, quoted }),
            Some(Unit::Char('$')) => self.dollar(word, quoted)?,
            _ => {
                self.input
                    .skip_to(|c| within.ends_at(c) || matches!(c, '\\' | '\'' | '"' | '`' | '$' | '(' | '<' | '>'));
                push_text(word, self.input.since(start), quoted);
            }
        }
        Ok(())
    }

    fn backslash(&mut self, word: &mut RawWord, within: Within) {
        if self.input.eat('\n') {
            return;
        }
        let escaped = self.input.peek().filter(|&next| within.escapes(next)).and_then(|_| self.input.next());
        push_text(word, Word::default() + escaped.unwrap_or(Unit::Char('\\')), true);
    }

    /// Reads text that was cut out of the source as a here-document is read.
    pub(super) fn embedded(&self, text: &Word) -> Parsed<RawWord> {
        self.inner(text).nested(|inner| inner.word(Within::Document))
    }

    /// Reads past the `)` that closes a substitution.
    fn substitution(&mut self) -> Parsed<Script> {
        // Here-documents that began outside it wait for a line end outside it.
        let outer_documents = std::mem::take(&mut self.documents);
        self.substitutions += 1;
        let script = self.nested(Self::script)?;
        self.substitutions -= 1;
        self.documents.splice(..0, outer_documents);
        if !self.input.is_empty() && !self.is_at(")") {
            return Err(self.unexpected());
        }
        self.close(")", "a `(`")?;
        Ok(script)
    }

    fn backticks(&mut self, within: Within) -> Parsed<Script> {
        let is_escapable = |c| matches!(c, '$' | '`' | '\\') || c == '"' && within == Within::DoubleQuotes;
        let mut text = Word::default();
        loop {
            match self.input.next().ok_or(SyntaxError::Unclosed("a backtick"))? {
                Unit::Char('`') => return self.inner(&text).nested(Parser::whole_script),
                Unit::Char('\\') if self.input.known().starts_with(is_escapable) => text.extend(self.input.next()),
                unit => text += unit,
            }
        }
    }

    /// Takes `((...))`, unless the parentheses turn out to be two subshells.
    pub(super) fn arithmetic(&mut self) -> Parsed<Option<RawWord>> {
        let mut rest = self.input;
        if !rest.eat("((") {
            return Ok(None);
        }
        let (start, mut open) = (rest, 0);
        while rest.skip_to(['(', ')']) {
            let end = rest;
            if open > MOST_NESTING {
                return Err(SyntaxError::TooDeep);
            } else if rest.eat('(') {
                open += 1;
            } else if open > 0 {
                rest.eat(')');
                open -= 1;
            } else if rest.eat("))") {
                self.input = rest;
                return self.embedded(&end.since(start)).map(Some);
            } else {
                return Ok(None);
            }
        }
        Err(SyntaxError::Unclosed("a `(`"))
    }

    /// Reads what follows a `$`.
    fn dollar(&mut self, word: &mut RawWord, quoted: bool) -> Parsed<()> {
        while self.input.eat("\\\n") {}
        if let Some(expression) = self.arithmetic()? {
            word.push(Part::Arithmetic(expression));
        } else if self.input.eat('(') {
            word.push(Part::Substitution { script: self.substitution()?, quoted });
        } else if self.input.eat('[') {
            let expression = self.input.take_until(']');
            self.close("]", "a `$[`")?;
            word.push(Part::Arithmetic(self.embedded(&expression)?));
        } else if self.input.eat('{') {
            let parameter = Box::new(self.nested(|parser| parser.braced(quoted))?);
            word.push(Part::Parameter { parameter, quoted });
        } else if !quoted && self.input.eat('\'') {
            push_text(word, self.escaped_text()?, true);
        } else if quoted || !self.is_at("\"") {
            match self.unbraced()? {
                parameter if parameter.name.is_empty() => push_text(word, "$".into(), quoted),
                parameter => word.push(Part::Parameter { parameter: parameter.into(), quoted }),
            }
        }
        Ok(())
    }

    /// Reads the name after a `$`. zsh needs no braces for a prefix, an index or a modifier either.
    fn unbraced(&mut self) -> Parsed<Parameter> {
        let after_prefix = self.input.known().strip_prefix(['=', '~', '#']).filter(|_| self.is_zsh());
        let has_prefix = after_prefix.is_some_and(|rest| !leading_name(rest).is_empty());
        let prefix = self.input.advance(has_prefix.into()).chars().next();
        let name: String = self.parameter_name(false).into();
        let index = if self.is_zsh() && !leading_name(&name).is_empty() { self.index()? } else { None };
        let modifiers = if self.is_zsh() && !name.is_empty() { self.modifiers() } else { None };
        let (operator, argument) = modifiers.map(|text| (":", vec![Part::Bare(text)])).unwrap_or_default();
        Ok(Parameter { name, prefix, index, operator, argument, ..Parameter::default() })
    }

    /// Takes zsh's `:h` and its kin, and gives them without the first colon.
    fn modifiers(&mut self) -> Option<Word> {
        let start = self.input;
        while self
            .input
            .known()
            .strip_prefix(':')
            .is_some_and(|rest| rest.starts_with(['a', 'A', 'P', 'h', 't', 'r', 'e']))
        {
            self.input.advance(2);
        }
        self.input.since(start).strip_prefix(':')
    }

    fn index(&mut self) -> Parsed<Option<RawWord>> {
        if !self.input.eat('[') {
            return Ok(None);
        }
        let index = self.nested(|parser| parser.word(Within::Braces { quoted: true, stop: ']' }))?;
        self.close("]", "a `[`")?;
        Ok(Some(index))
    }

    /// Reads what follows `$'`. A NUL ends its value.
    fn escaped_text(&mut self) -> Parsed<Word> {
        let start = self.input;
        while self.input.skip_to(['\'', '\\']) && self.input.eat('\\') {
            self.input.next();
        }
        let text = self.input.since(start).unescaped().before('\0');
        self.close("'", "a single quote")?;
        Ok(text)
    }

    fn parameter_name(&mut self, braced: bool) -> &str {
        let known = self.input.known();
        match known.chars().next() {
            Some('0'..='9') if braced => self.input.take_known(|c| c.is_ascii_digit()),
            Some('0'..='9' | '@' | '*' | '#' | '?' | '$' | '!' | '-') => self.input.advance(1),
            _ => self.input.advance(leading_name(known).len()),
        }
    }

    /// Reads what follows `${`.
    fn braced(&mut self, quoted: bool) -> Parsed<Parameter> {
        let mut parameter = Parameter::default();
        if self.is_zsh() && self.input.known().starts_with(['(', '$', '"']) && !self.is_at("$}") {
            let argument = self.word(Within::Braces { quoted, stop: '}' })?;
            self.close("}", "a `${`")?;
            return Ok(Parameter { prefix: Some('('), argument, ..parameter });
        }
        let prefixes: &[char] = if self.is_zsh() { &['#', '=', '~'] } else { &['#', '!'] };
        // In `${#}` and `${!:-x}` the sign is the name.
        if self.input.known().strip_prefix(prefixes).is_some_and(|rest| !rest.starts_with(['}', ':'])) {
            parameter.prefix = self.input.advance(1).chars().next();
        }
        parameter.name = self.parameter_name(true).into();
        if parameter.name.is_empty() {
            return Err(self.unexpected());
        }
        parameter.index = self.index()?;
        parameter.operator = OPERATORS.into_iter().find(|operator| self.input.eat(*operator)).unwrap_or_default();
        // Double quotes around the whole do not quote a pattern.
        let quoted = quoted && !parameter.operator.starts_with(['#', '%', '/']);
        let stop = if parameter.operator.starts_with('/') { '/' } else { '}' };
        parameter.argument = self.word(Within::Braces { quoted, stop })?;
        if self.input.eat('/') {
            parameter.replacement = self.word(Within::Braces { quoted, stop: '}' })?;
        }
        self.close("}", "a `${`")?;
        Ok(parameter)
    }
}

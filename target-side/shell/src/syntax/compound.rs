//! Reads one step, and the commands that keywords and brackets make.

use std::rc::Rc;

use super::parser::{Parser, ends_word};
use super::words::Within;
use super::{Arm, Branch, Command, Loop, Parsed, Part, RawWord, Script, Step, SyntaxError, known_literal};
use crate::word::{Reader, Word};

/// Reads the rest of a compound command, after its first keyword or bracket.
type ReadCompound<'a> = fn(&mut Parser<'a>) -> Parsed<Command>;

impl<'a> Parser<'a> {
    pub(super) fn step(&mut self) -> Parsed<Step> {
        if let Some(step) = self.compound()? {
            return Ok(step);
        }
        let has_keyword = self.eat_keyword("function");
        self.skip_blanks();
        match self.function_name() {
            Some(name) => self.function(name),
            None if has_keyword => {
                let name = self.input.take_until(ends_word);
                self.function(name)
            }
            None => self.simple(),
        }
    }

    /// The step that began at `start`, holds no other, and ends with the redirections that come next.
    fn leaf(&mut self, start: Reader, command: Command) -> Parsed<Step> {
        let redirects = self.redirects()?;
        Ok(Step { command, redirects, text: Some(self.input.since(start).shortened().into()) })
    }

    /// `None` if no compound command starts here.
    fn compound(&mut self) -> Parsed<Option<Step>> {
        self.count_command()?;
        let start = self.input;
        if let Some(expression) = self.arithmetic()? {
            return self.leaf(start, Command::Arithmetic(expression)).map(Some);
        }
        if self.eat_keyword("[[") {
            let test = Command::Test(self.test_words()?);
            return self.leaf(start, test).map(Some);
        }
        let opening = if self.is_at("(") { "(" } else { self.peek_keyword() };
        let read: ReadCompound = match opening {
            "(" => Self::subshell,
            "{" => |parser| parser.script_until("}").map(Command::Group),
            "if" => Self::conditional,
            "while" => |parser| parser.repetition(false),
            "until" => |parser| parser.repetition(true),
            "for" | "select" => Self::iteration,
            "case" => Self::selection,
            _ => return Ok(None),
        };
        self.input.advance(opening.len());
        let command = self.nested(read)?;
        Ok(Some(Step { command, redirects: self.redirects()?, text: None }))
    }

    fn script_until(&mut self, keyword: &str) -> Parsed<Script> {
        let script = self.script()?;
        self.expect_keyword(keyword)?;
        Ok(script)
    }

    fn condition_until(&mut self, keyword: &str) -> Parsed<Script> {
        let script = self.script_until(keyword)?;
        if script.is_empty() { Err(SyntaxError::Unexpected(keyword.into())) } else { Ok(script) }
    }

    fn subshell(&mut self) -> Parsed<Command> {
        let script = self.script()?;
        if !script.is_empty() && self.input.eat(')') { Ok(Command::Subshell(script)) } else { Err(self.unexpected()) }
    }

    fn conditional(&mut self) -> Parsed<Command> {
        let mut branches = Vec::new();
        while branches.is_empty() || self.eat_keyword("elif") {
            branches.push(Branch { condition: self.condition_until("then")?, body: self.script()? });
        }
        let otherwise = if self.eat_keyword("else") { self.script()? } else { Script::new() };
        self.expect_keyword("fi")?;
        Ok(Command::If { branches, otherwise })
    }

    fn repetition(&mut self, until: bool) -> Parsed<Command> {
        let branch = Branch { condition: self.condition_until("do")?, body: self.script_until("done")? };
        Ok(Command::While { until, branch })
    }

    fn iteration(&mut self) -> Parsed<Command> {
        self.skip_blanks();
        let header = match self.arithmetic()? {
            Some(expression) => Loop::Counting(expression),
            None => {
                let name = self.input.take_until(ends_word).lossy().into();
                self.skip_lines()?;
                if self.is_zsh() && self.input.eat('(') {
                    return self.short_iteration(name);
                }
                let words = if self.eat_keyword("in") { Some(self.words()?) } else { None };
                Loop::Over { name, words }
            }
        };
        self.skip_blanks();
        self.input.eat(';');
        self.skip_lines()?;
        self.expect_keyword("do")?;
        Ok(Command::For { header, body: self.script_until("done")? })
    }

    /// zsh's `for name (words) command`, from after the opening parenthesis.
    fn short_iteration(&mut self, name: String) -> Parsed<Command> {
        let header = Loop::Over { name, words: Some(self.words()?) };
        self.close(")", "a `(`")?;
        self.skip_blanks();
        self.input.eat(';');
        self.skip_lines()?;
        let body = if self.eat_keyword("do") { self.script_until("done")? } else { self.step()?.into_script() };
        Ok(Command::For { header, body })
    }

    fn selection(&mut self) -> Parsed<Command> {
        self.skip_blanks();
        let subject = self.word(Within::Command)?;
        self.skip_lines()?;
        self.expect_keyword("in")?;
        let (mut arms, mut is_fallen_into) = (Vec::new(), false);
        loop {
            self.skip_lines()?;
            if self.eat_keyword("esac") {
                return Ok(Command::Case { subject, arms });
            }
            arms.push(Arm { patterns: self.patterns()?, is_fallen_into, body: self.script()? });
            is_fallen_into = self.input.eat(";;&") || self.input.eat(";&");
            if !is_fallen_into && !self.input.eat(";;") && self.peek_keyword() != "esac" {
                return Err(self.unexpected());
            }
        }
    }

    fn patterns(&mut self) -> Parsed<Vec<RawWord>> {
        self.input.eat('(');
        let mut patterns = self.words()?;
        while self.input.eat('|') {
            patterns.extend(self.words()?);
        }
        if self.input.eat(')') { Ok(patterns) } else { Err(self.unexpected()) }
    }

    /// Takes `name()`.
    fn function_name(&mut self) -> Option<Word> {
        let mut rest = self.input;
        rest.skip_to(|c| ends_word(c) || matches!(c, '=' | '$' | '\'' | '"' | '`' | '\\'));
        let name_end = rest;
        for bracket in ['(', ')'] {
            rest.take_known(|c| c == ' ');
            rest.eat(bracket).then_some(())?;
        }
        Some(name_end.since(std::mem::replace(&mut self.input, rest)))
    }

    fn function(&mut self, name: Word) -> Parsed<Step> {
        self.skip_lines()?;
        let body = self.compound()?.ok_or_else(|| self.unexpected())?.into_script();
        Ok(Step { command: Command::Function { name, body: Rc::new(body) }, redirects: Vec::new(), text: None })
    }

    /// The words and operators up to `]]`.
    fn test_words(&mut self) -> Parsed<Vec<RawWord>> {
        let mut words: Vec<RawWord> = Vec::new();
        loop {
            self.skip_lines()?;
            if self.eat_keyword("]]") {
                return Ok(words);
            }
            let is_regex = words.last().is_some_and(|word| known_literal(word) == Some("=~"));
            let mut word = self.word(if is_regex { Within::Regex } else { Within::Command })?;
            if word.is_empty() {
                let operator = ["&&", "||", "(", ")", "<", ">"].into_iter().find(|text| self.input.eat(*text));
                word.push(Part::Bare(operator.ok_or(SyntaxError::Unclosed("a `[[`"))?.into()));
            }
            words.push(word);
        }
    }
}

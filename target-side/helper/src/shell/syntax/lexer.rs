//! Reads keywords and operators into a skeleton, setting aside everything between them.

use super::simple::PendingDocument;
use super::skeleton::{Header, Piece, Skeleton};
use super::words::Within;
use super::{
    Command, Joint, Loop, MOST_COMMANDS, MOST_NESTING, Parsed, Part, Script, SyntaxError, Word, leading_name, tree,
};

pub(super) struct Lexer<'a> {
    pub(super) rest: &'a str,
    pub(super) depth: usize,
    /// How many `$(` are open.
    pub(super) substitutions: usize,
    commands: usize,
    pub(super) documents: Vec<PendingDocument>,
}

pub(super) fn ends_word(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>')
}

impl<'a> Lexer<'a> {
    pub(super) fn new(source: &'a str, depth: usize) -> Self {
        Self { rest: source, depth, substitutions: 0, commands: 0, documents: Vec::new() }
    }

    pub(super) fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    pub(super) fn advance(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at_checked(bytes).unwrap_or((self.rest, ""));
        self.rest = rest;
        taken
    }

    pub(super) fn next_char(&mut self) -> Option<char> {
        self.peek().inspect(|c| _ = self.advance(c.len_utf8()))
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    pub(super) fn take_until(&mut self, ends: impl Fn(char) -> bool) -> &'a str {
        self.advance(self.rest.find(ends).unwrap_or(self.rest.len()))
    }

    pub(super) fn unexpected(&self) -> SyntaxError {
        self.peek().map_or(SyntaxError::Structure, |c| SyntaxError::Unexpected(c.into()))
    }

    pub(super) fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MOST_NESTING { Err(SyntaxError::TooDeep) } else { Ok(()) }
    }

    /// Skips spaces, continuations and a comment.
    pub(super) fn skip_blanks(&mut self) {
        while !self.take_until(|c| c != ' ' && c != '\t').is_empty() || self.eat("\\\n") {}
        if self.peek() == Some('#') {
            self.take_until(|c| c == '\n');
        }
    }

    pub(super) fn skip_lines(&mut self) -> Parsed<()> {
        self.skip_blanks();
        while self.eat("\n") {
            self.read_documents()?;
            self.skip_blanks();
        }
        Ok(())
    }

    /// The next word if it is short enough to be a keyword.
    pub(super) fn peek_keyword(&self) -> &'a str {
        let end = self.rest.bytes().take(10).position(|byte| ends_word(byte.into())).unwrap_or(self.rest.len());
        self.rest.get(..end).filter(|word| word.len() < 10).unwrap_or_default()
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.peek_keyword() == keyword && self.eat(keyword)
    }

    /// Reads to the end of the text, or with `in_parentheses` past the `)` that closes a substitution.
    pub(super) fn script(&mut self, in_parentheses: bool) -> Parsed<Script> {
        let mut skeleton = Skeleton::default();
        loop {
            self.skip_blanks();
            match self.peek() {
                None if in_parentheses => return Err(SyntaxError::Unclosed("a `(`")),
                None => break,
                Some(')') if in_parentheses && skeleton.open == 0 => {
                    self.advance(1);
                    break;
                }
                Some(_) if self.punctuation(&mut skeleton)? || self.inner_keyword(&mut skeleton)? => {}
                Some(_) if skeleton.after_command => return Err(self.unexpected()),
                Some(_) => self.command(&mut skeleton)?,
            }
        }
        tree::build(skeleton)
    }

    fn punctuation(&mut self, skeleton: &mut Skeleton) -> Parsed<bool> {
        if self.eat("\n") {
            self.read_documents()?;
            if skeleton.after_command {
                skeleton.operator("; ", Joint::Sequence)?;
            }
        } else if self.eat(";;&") || self.eat(";&") {
            skeleton.keyword(";;");
            self.case_patterns(skeleton, true)?;
        } else if self.eat(";;") {
            skeleton.keyword(";;");
            self.case_patterns(skeleton, false)?;
        } else if self.eat(";") {
            skeleton.operator("; ", Joint::Sequence)?;
        } else if self.eat("&&") {
            skeleton.operator("&& ", Joint::And)?;
        } else if self.eat("||") {
            skeleton.operator("|| ", Joint::Or)?;
        } else if self.eat("|&") || self.eat("|") {
            skeleton.operator("| ", Joint::Pipe)?;
        } else if !self.rest.starts_with("&>") && self.eat("&") {
            skeleton.operator("& ", Joint::Background)?;
        } else if self.eat(")") {
            self.close(skeleton, ")")?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// A keyword that continues or ends a compound command.
    fn inner_keyword(&mut self, skeleton: &mut Skeleton) -> Parsed<bool> {
        match self.peek_keyword() {
            word @ ("then" | "elif" | "else" | "do") => skeleton.keyword(self.advance(word.len())),
            word @ ("fi" | "done" | "esac" | "}") => {
                self.advance(word.len());
                self.close(skeleton, word)?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn open(&mut self, skeleton: &mut Skeleton, text: &str, header: Header) -> Parsed<()> {
        skeleton.open += 1;
        skeleton.opening(text, header);
        self.descend()
    }

    fn close(&mut self, skeleton: &mut Skeleton, text: &str) -> Parsed<()> {
        skeleton.open = skeleton.open.checked_sub(1).ok_or_else(|| SyntaxError::Unexpected(text.into()))?;
        self.depth -= 1;
        skeleton.keyword(text);
        skeleton.after_command = true;
        let redirects = self.redirects()?;
        if !redirects.is_empty() {
            skeleton.redirects.insert(skeleton.text.len() - 1, redirects);
        }
        Ok(())
    }

    fn command(&mut self, skeleton: &mut Skeleton) -> Parsed<()> {
        self.commands += 1;
        if self.commands > MOST_COMMANDS {
            return Err(SyntaxError::TooLong);
        }
        let start = self.rest;
        if let Some(expression) = self.arithmetic()? {
            let redirects = self.redirects()?;
            skeleton.leaf(self.item(start, Command::Arithmetic(expression), redirects));
            return Ok(());
        }
        if self.eat("(") {
            return self.open(skeleton, "(", Header::Plain);
        }
        let keyword = self.peek_keyword();
        let keywords = ["if", "while", "until", "{", "for", "select", "case", "function", "!", "time", "coproc", "[["];
        // After a pipe, `time` is the program of that name.
        if !keywords.contains(&keyword) || keyword == "time" && !self.times_a_pipeline(skeleton) {
            match self.function_name() {
                Some(name) => skeleton.opening("f()", Header::Function(name)),
                None => skeleton.leaf(self.simple()?),
            }
            return Ok(());
        }
        self.advance(keyword.len());
        self.skip_blanks();
        match keyword {
            "!" => skeleton.negated ^= true,
            "time" => _ = self.eat_keyword("-p"),
            "coproc" => {
                let name = leading_name(self.rest);
                if self.rest.get(name.len()..).is_some_and(|rest| rest.starts_with(" {") || rest.starts_with(" (")) {
                    self.advance(name.len());
                }
            }
            "[[" => {
                let (test, redirects) = (Command::Test(self.test_words()?), self.redirects()?);
                skeleton.leaf(self.item(start, test, redirects));
            }
            "function" => {
                let name = self.function_name().unwrap_or_else(|| self.take_until(ends_word).into());
                skeleton.opening("f()", Header::Function(name));
            }
            "for" | "select" => {
                let header = self.loop_header()?;
                self.open(skeleton, "for v in w;", Header::For(header))?;
            }
            "case" => {
                let subject = self.word(Within::Command)?;
                self.skip_lines()?;
                if !self.eat_keyword("in") {
                    return Err(self.unexpected());
                }
                self.open(skeleton, "case w in", Header::Case(subject))?;
                self.case_patterns(skeleton, false)?;
            }
            _ => self.open(skeleton, keyword, Header::Plain)?,
        }
        Ok(())
    }

    fn times_a_pipeline(&self, skeleton: &Skeleton) -> bool {
        let after = self.rest.get("time".len()..).unwrap_or_default().trim_start_matches(' ');
        skeleton.joint != Joint::Pipe && (!after.starts_with('-') || after.starts_with("-p "))
    }

    /// Takes `name()`.
    fn function_name(&mut self) -> Option<String> {
        let (name, rest) = self.rest.split_at_checked(self.rest.find(|c| ends_word(c) || "=$'\"`\\".contains(c))?)?;
        let rest = rest.trim_start_matches(' ').strip_prefix('(')?.trim_start_matches(' ').strip_prefix(')')?;
        self.rest = rest;
        Some(name.into())
    }

    fn loop_header(&mut self) -> Parsed<Loop> {
        let header = if let Some(expression) = self.arithmetic()? {
            Loop::Counting(expression)
        } else {
            let name = self.take_until(ends_word).into();
            self.skip_lines()?;
            let words = if self.eat_keyword("in") { Some(self.words()?) } else { None };
            Loop::Over { name, words }
        };
        self.skip_blanks();
        self.eat(";");
        Ok(header)
    }

    /// An arm that the one before falls into is given a pattern that matches anything.
    fn case_patterns(&mut self, skeleton: &mut Skeleton, fallen_into: bool) -> Parsed<()> {
        self.skip_lines()?;
        if self.peek_keyword() == "esac" {
            return Ok(());
        }
        self.eat("(");
        let mut patterns = self.words()?;
        while self.eat("|") {
            patterns.extend(self.words()?);
        }
        if !self.eat(")") {
            return Err(self.unexpected());
        }
        patterns.extend(fallen_into.then(|| vec![Part::Bare("*".into())]));
        skeleton.pieces.insert(skeleton.text.len(), Piece::Patterns(patterns));
        skeleton.keyword("p)");
        Ok(())
    }

    fn test_words(&mut self) -> Parsed<Vec<Word>> {
        let mut words: Vec<Word> = Vec::new();
        loop {
            self.skip_lines()?;
            if self.eat_keyword("]]") {
                return Ok(words);
            }
            let is_regex = words.last().is_some_and(|word| super::literal(word) == Some("=~"));
            let word = self.word(if is_regex { Within::Regex } else { Within::Command })?;
            if !word.is_empty() {
                words.push(word);
            } else if let Some(operator) = ["&&", "||", "(", ")", "<", ">"].into_iter().find(|text| self.eat(text)) {
                words.push(vec![Part::Bare(operator.into())]);
            } else {
                return Err(SyntaxError::Unclosed("a `[[`"));
            }
        }
    }
}

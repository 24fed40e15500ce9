//! Reads scripts, lists and pipelines.
//!
//! ```text
//! script   = { list ( ";" | "&" | newline ) }
//! list     = pipeline { ( "&&" | "||" ) pipeline }
//! pipeline = [ "!" ] [ "time" ] step { ( "|" | "|&" ) step }
//! ```

use super::parser::Parser;
use super::{List, Parsed, Pipeline, Runs, Script, leading_name};

/// The keywords that end a part of a compound command.
const CLOSING_KEYWORDS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];

impl Parser<'_> {
    /// Reads to the end of the text.
    pub(super) fn whole_script(&mut self) -> Parsed<Script> {
        let script = self.script()?;
        if self.input.is_empty() { Ok(script) } else { Err(self.unexpected()) }
    }

    /// Reads up to whatever closes the script, and leaves that for the caller.
    pub(super) fn script(&mut self) -> Parsed<Script> {
        std::iter::from_fn(|| self.list().transpose()).collect()
    }

    /// `None` at the end of the script.
    pub(super) fn list(&mut self) -> Parsed<Option<List>> {
        self.skip_lines()?;
        if self.is_at_script_end() {
            return Ok(None);
        }
        let Some(first) = self.pipeline(Runs::Always)? else { return Ok(None) };
        let pipelines = self.rest_of_list(first)?;
        Ok(Some(List { pipelines, in_background: self.end_of_list()? }))
    }

    fn is_at_script_end(&self) -> bool {
        let ends_arm = self.is_at(";;") || self.is_at(";&");
        self.input.is_empty() || self.is_at(")") || ends_arm || CLOSING_KEYWORDS.contains(&self.peek_keyword())
    }

    fn rest_of_list(&mut self, first: Pipeline) -> Parsed<Vec<Pipeline>> {
        let mut pipelines = vec![first];
        loop {
            let runs = if self.input.eat("&&") {
                Runs::OnSuccess
            } else if self.input.eat("||") {
                Runs::OnFailure
            } else {
                return Ok(pipelines);
            };
            pipelines.push(self.pipeline(runs)?.ok_or_else(|| self.unexpected())?);
        }
    }

    /// Takes what ends a list, and says whether that sends it to the background.
    fn end_of_list(&mut self) -> Parsed<bool> {
        if self.is_at_script_end() || self.is_at("\n") || self.input.eat(';') {
            Ok(false)
        } else if self.is_zsh() && (self.input.eat("&!") || self.input.eat("&|")) || self.input.eat('&') {
            Ok(true)
        } else {
            Err(self.unexpected())
        }
    }

    /// `None` if the script ends before any command, as after a bare `time`.
    fn pipeline(&mut self, runs: Runs) -> Parsed<Option<Pipeline>> {
        let negated = self.prefixes(true)?;
        if self.is_at_script_end() {
            return Ok(None);
        }
        if self.is_at("\n") {
            // `!` and `time` reach no further than their line.
            return Ok(Some(Pipeline { runs, negated, steps: Vec::new() }));
        }
        let mut steps = vec![self.step()?];
        self.skip_blanks();
        while !self.is_at("||") && (self.input.eat("|&") || self.input.eat('|')) {
            self.prefixes(false)?;
            if self.is_at_script_end() || self.is_at("\n") {
                return Err(self.unexpected());
            }
            steps.push(self.step()?);
            self.skip_blanks();
        }
        Ok(Some(Pipeline { runs, negated, steps }))
    }

    /// Skips the keywords that may stand before a command, and says whether they negate it.
    /// After a pipe, `time` is the program of that name.
    fn prefixes(&mut self, starts_pipeline: bool) -> Parsed<bool> {
        let mut negated = false;
        self.skip_lines()?;
        loop {
            self.skip_blanks();
            if self.eat_keyword("!") {
                negated = !negated;
            } else if self.eat_keyword("coproc") {
                self.skip_coprocess_name();
            } else if starts_pipeline && !self.is_at_time_program() && self.eat_keyword("time") {
                self.skip_blanks();
                self.eat_keyword("-p");
            } else {
                return Ok(negated);
            }
        }
    }

    /// The keyword takes no option but `-p`.
    fn is_at_time_program(&self) -> bool {
        let options = self.input.known().strip_prefix("time").unwrap_or_default().trim_start_matches(' ');
        options.starts_with('-') && !options.starts_with("-p ")
    }

    fn skip_coprocess_name(&mut self) {
        self.skip_blanks();
        let mut after_name = self.input;
        after_name.advance(leading_name(after_name.known()).len());
        if after_name.known().starts_with(" {") || after_name.known().starts_with(" (") {
            self.input = after_name;
        }
    }
}

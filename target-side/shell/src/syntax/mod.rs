//! From a command's text to its tree, by recursive descent over bash's grammar.
//!
//! `lists` reads pipelines and what joins them, `compound` the commands with keywords, `simple` and `redirects` the
//! rest, and `words` one word. The text may have unknown parts, as after `eval "rm $x"`; each is read as plain text.

mod compound;
mod lists;
mod parser;
mod redirects;
mod simple;
#[cfg(test)]
mod tests;
mod tree;
mod words;

pub(crate) use simple::DECLARATIONS;
pub(crate) use tree::*;

use crate::word::Word;

pub(crate) const MOST_NESTING: usize = 64;
const MOST_ERRORS: usize = 32;
const MOST_COMMANDS: usize = 150_000;

/// Why a command cannot be parsed. Each message completes "the command cannot be parsed: ".
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum SyntaxError {
    #[error("it nests deeper than the limit of {MOST_NESTING}")]
    TooDeep,
    #[error("it has more than the limit of {MOST_COMMANDS} steps")]
    TooLong,
    #[error("{0} is never closed")]
    Unclosed(&'static str),
    #[error("`{0}` is out of place")]
    Unexpected(String),
    #[error("its keywords, brackets and operators do not pair up")]
    Unfinished,
}

type Parsed<T> = Result<T, SyntaxError>;

/// Whose rules a text goes by. Every other shell is read as bash.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Dialect {
    #[default]
    Bash,
    Zsh,
}

impl Dialect {
    pub(crate) fn of(shell: &Word) -> Self {
        if shell.base_name().starts_with("zsh") { Self::Zsh } else { Self::Bash }
    }
}

pub(crate) fn parse(source: &Word, dialect: Dialect) -> Parsed<Script> {
    parser::Parser::new(source, dialect, 0).whole_script()
}

/// The lists before the first error. zsh has forms that this grammar lacks, so there it goes on at the next unindented line.
pub(crate) fn parse_start(source: &Word, dialect: Dialect) -> Script {
    let mut parser = parser::Parser::new(source, dialect, 0);
    let (mut script, mut errors) = (Script::new(), 0);
    loop {
        let start = parser.skip_lines().map(|()| parser.input);
        match (parser.list(), start) {
            (Ok(Some(list)), _) => script.push(list),
            (_, Ok(start)) if dialect == Dialect::Zsh && errors < MOST_ERRORS && parser.resume_after(start) => {
                errors += 1
            }
            _ => return script,
        }
    }
}

/// The variable name that `text` starts with; empty if there is none.
pub(crate) fn leading_name(text: &str) -> &str {
    let end = text.bytes().position(|byte| !byte.is_ascii_alphanumeric() && byte != b'_').unwrap_or(text.len());
    text.get(..end).filter(|name| !name.starts_with(|c: char| c.is_ascii_digit())).unwrap_or_default()
}

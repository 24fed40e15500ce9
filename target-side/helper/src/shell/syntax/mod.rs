//! From text to a tree.
//!
//! tree-sitter-bash misreads some valid words and here-documents, and hides the commands in them without an error.
//! So `lexer` and `words` read those, leaving a skeleton such as `if c; then c | c; fi`, whose structure `tree` takes
//! from tree-sitter.

mod lexer;
mod simple;
mod skeleton;
mod tree;
mod words;

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

pub(super) const MOST_NESTING: usize = 64;
const MOST_COMMANDS: usize = 150_000;

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum SyntaxError {
    #[error("it nests deeper than the limit of {MOST_NESTING}")]
    TooDeep,
    #[error("it has more than the limit of {MOST_COMMANDS} steps")]
    TooLong,
    #[error("{0} is never closed")]
    Unclosed(&'static str),
    #[error("`{0}` is out of place")]
    Unexpected(String),
    #[error("its keywords, brackets and operators do not pair up")]
    Structure,
}

type Parsed<T> = Result<T, SyntaxError>;

pub(super) fn parse(source: &str) -> Parsed<Script> {
    lexer::Lexer::new(source, 0).script(false)
}

/// Commands in the order written. Precedence is left to whoever follows the joints.
pub(super) type Script = Vec<Item>;

pub(super) struct Item {
    pub(super) joint: Joint,
    pub(super) negated: bool,
    pub(super) command: Command,
    pub(super) redirects: Vec<Redirect>,
    /// The start of its source, for reasons.
    pub(super) text: Arc<str>,
}

/// What stands between a command and the one before it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Joint {
    #[default]
    Sequence,
    Background,
    And,
    Or,
    Pipe,
}

pub(super) enum Command {
    Simple(Simple),
    /// `[[ ... ]]`
    Test(Vec<Word>),
    Arithmetic(Word),
    Group(Script),
    Subshell(Script),
    If {
        branches: Vec<(Script, Script)>,
        otherwise: Script,
    },
    While {
        until: bool,
        condition: Script,
        body: Script,
    },
    For {
        header: Loop,
        body: Script,
    },
    Case {
        subject: Word,
        arms: Vec<(Vec<Word>, Script)>,
    },
    Function {
        name: String,
        body: Rc<Script>,
    },
}

pub(super) enum Loop {
    /// Without words it runs over the positional parameters.
    Over {
        name: String,
        words: Option<Vec<Word>>,
    },
    Counting(Word),
}

#[derive(Default)]
pub(super) struct Simple {
    pub(super) assignments: Vec<Assignment>,
    pub(super) words: Vec<Word>,
    /// The assignments among the arguments of `export` and its kin.
    pub(super) declared: Vec<Assignment>,
}

pub(super) struct Assignment {
    pub(super) name: String,
    pub(super) index: Option<Word>,
    pub(super) appends: bool,
    pub(super) value: Value,
}

pub(super) enum Value {
    Scalar(Word),
    Array(Vec<Word>),
}

pub(super) struct Redirect {
    pub(super) descriptor: Option<u32>,
    pub(super) target: Target,
}

pub(super) enum Target {
    Read(Word),
    Write(Word),
    Append(Word),
    /// `>&word`: another descriptor, or else a file.
    Duplicate(Word),
    Text(Word),
    /// Filled in when the lexer reaches the end of the line.
    Document(Rc<OnceCell<Word>>),
}

pub(super) type Word = Vec<Part>;

pub(super) enum Part {
    Bare(String),
    Quoted(String),
    Parameter {
        parameter: Box<Parameter>,
        quoted: bool,
    },
    Substitution {
        script: Script,
        quoted: bool,
    },
    Arithmetic(Word),
    /// `<(...)` or `>(...)`
    Process(Script),
}

#[derive(Default)]
pub(super) struct Parameter {
    pub(super) name: String,
    /// `#` or `!` before the name.
    pub(super) prefix: Option<char>,
    pub(super) index: Option<Word>,
    pub(super) operator: &'static str,
    pub(super) argument: Word,
    pub(super) replacement: Word,
}

/// The text of a word that needs no expansion.
pub(super) fn literal(word: &[Part]) -> Option<&str> {
    match word {
        [Part::Bare(text) | Part::Quoted(text)] => Some(text),
        _ => None,
    }
}

/// The variable name that `text` starts with; empty if there is none.
pub(super) fn leading_name(text: &str) -> &str {
    let end = text.bytes().position(|byte| !byte.is_ascii_alphanumeric() && byte != b'_').unwrap_or(text.len());
    text.get(..end).filter(|name| !name.starts_with(|c: char| c.is_ascii_digit())).unwrap_or_default()
}

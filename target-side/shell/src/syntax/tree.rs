//! The tree of a parsed command.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use crate::word::Word;

/// Lists that run one after another.
pub(crate) type Script = Vec<List>;

/// Pipelines joined by `&&` and `||`.
#[derive(Debug)]
pub(crate) struct List {
    pub(crate) pipelines: Vec<Pipeline>,
    pub(crate) in_background: bool,
}

/// Steps joined by `|`.
#[derive(Debug)]
pub(crate) struct Pipeline {
    pub(crate) runs: Runs,
    pub(crate) negated: bool,
    pub(crate) steps: Vec<Step>,
}

/// When a pipeline runs, by the status of the one before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Runs {
    Always,
    OnSuccess,
    OnFailure,
}

/// A command with its redirections.
#[derive(Debug)]
pub(crate) struct Step {
    pub(crate) command: Command,
    pub(crate) redirects: Vec<Redirect>,
    /// The start of its source, for reasons. A command that holds others has none.
    pub(crate) text: Option<Arc<str>>,
}

impl Step {
    pub(crate) fn starts_with(&self, start: &str) -> bool {
        self.text.as_ref().is_some_and(|text| text.starts_with(start))
    }

    /// A script of this step alone.
    pub(crate) fn into_script(self) -> Script {
        let pipeline = Pipeline { runs: Runs::Always, negated: false, steps: vec![self] };
        vec![List { pipelines: vec![pipeline], in_background: false }]
    }
}

/// Every step of a script, but not those that the steps hold.
pub(crate) fn steps(script: &[List]) -> impl Iterator<Item = &Step> {
    script.iter().flat_map(|list| &list.pipelines).flat_map(|pipeline| &pipeline.steps)
}

/// Each kind of command that bash has.
#[derive(Debug)]
pub(crate) enum Command {
    Simple(Simple),
    /// `[[ ... ]]`
    Test(Vec<RawWord>),
    /// `(( ... ))`
    Arithmetic(RawWord),
    Group(Script),
    Subshell(Script),
    If {
        branches: Vec<Branch>,
        otherwise: Script,
    },
    While {
        until: bool,
        branch: Branch,
    },
    For {
        header: Loop,
        body: Script,
    },
    Case {
        subject: RawWord,
        arms: Vec<Arm>,
    },
    Function {
        name: Word,
        body: Rc<Script>,
    },
}

/// A body, and the condition that it runs on.
#[derive(Debug)]
pub(crate) struct Branch {
    pub(crate) condition: Script,
    pub(crate) body: Script,
}

/// One arm of a `case`.
#[derive(Debug)]
pub(crate) struct Arm {
    pub(crate) patterns: Vec<RawWord>,
    /// The arm before it ends in `;&` or `;;&`, so this one may run as well.
    pub(crate) is_fallen_into: bool,
    pub(crate) body: Script,
}

/// What a `for` runs over.
#[derive(Debug)]
pub(crate) enum Loop {
    /// Without words it runs over the positional parameters.
    Over {
        name: String,
        words: Option<Vec<RawWord>>,
    },
    Counting(RawWord),
}

/// Assignments and words, with no keyword.
#[derive(Debug, Default)]
pub(crate) struct Simple {
    pub(crate) assignments: Vec<Assignment>,
    pub(crate) words: Vec<RawWord>,
    /// The assignments among the arguments of `export` and its kin.
    pub(crate) declared: Vec<Assignment>,
}

/// `name=value`, `name+=value` or `name[index]=value`.
#[derive(Debug)]
pub(crate) struct Assignment {
    pub(crate) name: String,
    pub(crate) index: Option<RawWord>,
    pub(crate) appends: bool,
    pub(crate) value: Value,
}

/// The right side of an assignment.
#[derive(Debug)]
pub(crate) enum Value {
    Scalar(RawWord),
    Array(Vec<RawWord>),
}

/// One redirection. Without a descriptor, it is of the output.
#[derive(Debug)]
pub(crate) struct Redirect {
    pub(crate) descriptor: Option<u32>,
    pub(crate) target: Target,
}

/// Where a redirection leads.
#[derive(Debug)]
pub(crate) enum Target {
    Read(RawWord),
    Write(RawWord),
    Append(RawWord),
    /// `>&word`: another descriptor, or else a file.
    Duplicate(RawWord),
    /// `<<<word`
    Text(RawWord),
    /// A here-document, filled in when the parser reaches the end of the line.
    Document(Rc<OnceCell<RawWord>>),
}

/// A word as it was written, before expansion.
pub(crate) type RawWord = Vec<Part>;

/// One piece of a word as it was written.
#[derive(Debug)]
pub(crate) enum Part {
    Bare(Word),
    Quoted(Word),
    Parameter {
        parameter: Box<Parameter>,
        quoted: bool,
    },
    Substitution {
        script: Script,
        quoted: bool,
    },
    Arithmetic(RawWord),
    /// `<(...)` or `>(...)`
    Process(Script),
}

/// `$name`, or `${name}` with whatever else the braces hold.
#[derive(Debug, Default)]
pub(crate) struct Parameter {
    pub(crate) name: String,
    /// `#` or `!` before the name, or zsh's `=` or `~`. `(` stands for any of zsh's flags.
    pub(crate) prefix: Option<char>,
    pub(crate) index: Option<RawWord>,
    pub(crate) operator: &'static str,
    pub(crate) argument: RawWord,
    pub(crate) replacement: RawWord,
}

/// The value of a word that is one piece of text.
pub(crate) fn literal(word: &[Part]) -> Option<&Word> {
    match word {
        [Part::Bare(text) | Part::Quoted(text)] => Some(text),
        _ => None,
    }
}

/// The same, if all of it is known.
pub(crate) fn known_literal(word: &[Part]) -> Option<&str> {
    literal(word)?.known()
}

//! One state that the shell could be in. Where a command may go either way, both states are followed.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;
use std::sync::Arc;

use crate::carried::{self, Carried};
use crate::syntax::{Dialect, Script};
use crate::word::{Position, Reader, Unit, Unknown, Word};

/// More states than this are merged, and whatever they disagree on becomes unknown.
const MOST_STATES: usize = 8;

/// All that a shell remembers between commands. Copies share their larger parts.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct State {
    pub(crate) cwd: Rc<Word>,
    /// Only what the command itself has set or unset.
    pub(crate) variables: Rc<BTreeMap<String, Variable>>,
    /// From `$0` on.
    pub(crate) positional: Rc<Vec<Word>>,
    /// How many options `getopts` has taken from them.
    pub(crate) options_taken: usize,
    pub(crate) functions: Rc<BTreeMap<Word, Function>>,
    /// The values that `local` has hidden.
    pub(crate) shadowed: Vec<(String, Option<Variable>)>,
    pub(crate) pushed_directories: Vec<Rc<Word>>,
    pub(crate) traps: Vec<Rc<Word>>,
    /// `None` when the command's own stdin is inherited.
    pub(crate) input: Option<Input>,
    pub(crate) options: Options,
    pub(crate) status: Status,
    pub(crate) flow: Flow,
}

/// A variable that the command has set or unset.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Variable {
    /// Empty when it is unset; more than one for an array.
    pub(crate) values: Vec<Word>,
    pub(crate) exported: bool,
}

/// A function's body. Two are equal when they come from the same definition.
#[derive(Clone)]
pub(crate) struct Function {
    pub(crate) body: Rc<Script>,
    /// The script that defines it, as reasons name it.
    pub(crate) script: Option<Arc<str>>,
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.body, &other.body)
    }
}

impl Eq for Function {}

/// The text on stdin, and how much of it has been read.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Input {
    text: Rc<Word>,
    /// Shared, since a loop may hand the text to many programs.
    digest: Rc<OnceCell<u64>>,
    pub(crate) position: Position,
    /// The secrets in it.
    pub(crate) carried: Carried,
    /// It is the whole command's own, and so follows [`crate::Surroundings::earlier_input`].
    pub(crate) is_outermost: bool,
}

impl Input {
    pub(crate) fn outermost(text: Word) -> Self {
        Self { is_outermost: true, ..Self::new(text) }
    }

    pub(crate) fn new(text: impl Into<Word>) -> Self {
        Self::carrying(text, Carried::new())
    }

    pub(crate) fn carrying(text: impl Into<Word>, carried: Carried) -> Self {
        Self {
            text: Rc::new(text.into()),
            digest: Rc::default(),
            position: Position::default(),
            carried,
            is_outermost: false,
        }
    }

    pub(crate) fn rest(&self) -> Reader<'_> {
        self.text.read_from(self.position)
    }

    /// Of the whole text. `None` if it is empty.
    pub(crate) fn digest(&self) -> Option<u64> {
        let digest = || BuildHasherDefault::<DefaultHasher>::default().hash_one(&self.text);
        (!self.text.is_empty()).then(|| *self.digest.get_or_init(digest))
    }

    /// Reads past `delimiter`, and gives what came before it. `None` at the end of the text.
    pub(crate) fn read_line(&mut self, delimiter: Unit) -> Option<Word> {
        let mut rest = Some(self.rest()).filter(|rest| !rest.is_empty())?;
        let line = rest.take_units(|unit| unit != delimiter);
        rest.next();
        self.position = self.text.position_of(rest);
        Some(line)
    }
}

/// The options of `set` and `shopt` that change what a command does.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Options {
    pub(crate) dialect: Dialect,
    pub(crate) exit_on_error: bool,
    pub(crate) exit_on_unset: bool,
    pub(crate) export_all: bool,
    /// Each command is printed, with its words expanded.
    pub(crate) trace: bool,
    pub(crate) no_glob: bool,
    pub(crate) dot_glob: bool,
    pub(crate) null_glob: bool,
    pub(crate) glob_star: bool,
    /// zsh's `^` and `~` in a glob.
    pub(crate) extended_glob: bool,
    /// zsh splits the values of variables, as bash always does.
    pub(crate) word_split: bool,
    /// Unseen code has run in this shell, so a variable that looks unset may hold anything.
    pub(crate) sourced: bool,
}

impl Options {
    pub(crate) fn is_zsh(self) -> bool {
        self.dialect == Dialect::Zsh
    }
}

/// How the last command ended.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Status {
    Succeeded,
    Failed,
    /// Taken to succeed, except where the command itself provides for a failure.
    Expected,
    #[default]
    Unknown,
}

impl Status {
    pub(crate) fn of(outcome: Option<bool>) -> Self {
        outcome.map_or(Self::Unknown, |succeeded| if succeeded { Self::Succeeded } else { Self::Failed })
    }

    pub(crate) fn negated(self) -> Self {
        match self {
            Self::Succeeded => Self::Failed,
            Self::Failed => Self::Succeeded,
            Self::Expected | Self::Unknown => Self::Unknown,
        }
    }
}

/// Whether the shell runs the next command, or is on its way out of something.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Flow {
    #[default]
    Running,
    Continuing,
    Breaking,
    Returning,
    Exiting,
}

impl State {
    pub(crate) fn is_running(&self) -> bool {
        self.flow == Flow::Running
    }

    pub(crate) fn absolute(&self, path: &Word) -> Word {
        self.cwd.join(path)
    }

    /// The secrets on its stdin.
    pub(crate) fn carried_by_input(&self) -> Carried {
        self.input.as_ref().map(|input| input.carried.clone()).unwrap_or_default()
    }

    pub(crate) fn in_directory(&self, cwd: Word) -> Self {
        Self { cwd: cwd.into(), ..self.clone() }
    }

    pub(crate) fn variable_mut(&mut self, name: &str) -> &mut Variable {
        Rc::make_mut(&mut self.variables).entry(name.into()).or_default()
    }

    /// Puts a variable back as it was, or as the command found it.
    pub(crate) fn restore(&mut self, name: String, earlier: Option<Variable>) {
        let variables = Rc::make_mut(&mut self.variables);
        match earlier {
            Some(variable) => variables.insert(name, variable),
            None => variables.remove(&name),
        };
    }

    pub(crate) fn exported(&self) -> impl Iterator<Item = (&String, &Variable)> {
        self.variables.iter().filter(|(_, variable)| variable.exported)
    }

    /// The work of copying or comparing its variables.
    pub(crate) fn weight(&self) -> usize {
        self.variables.values().flat_map(|variable| &variable.values).map(|value| 16 + value.cost() / 8).sum()
    }

    /// A new shell started from this one.
    pub(crate) fn child(&self, positional: Vec<Word>) -> Self {
        Self {
            cwd: self.cwd.clone(),
            variables: Rc::new(self.exported().map(|(name, variable)| (name.clone(), variable.clone())).collect()),
            positional: Rc::new(positional),
            functions: self.functions.clone(),
            input: self.input.clone(),
            options: Options { sourced: self.options.sourced, ..Options::default() },
            ..Self::default()
        }
    }

    /// Makes unknown whatever `other` disagrees on.
    pub(crate) fn blur(&mut self, other: &Self) {
        if self.cwd != other.cwd {
            self.cwd = Word::somewhere().into();
        }
        let mine = self.variables.clone();
        let names = mine.keys().chain(other.variables.keys());
        for name in names.filter(|name| mine.get(*name) != other.variables.get(*name)) {
            *self.variable_mut(name) = Variable { values: vec![Unknown::Any.into()], exported: true };
        }
        if self.positional != other.positional {
            self.positional = Rc::new(vec![Unknown::Any.into(); 10]);
        }
        if self.status != other.status {
            self.status = Status::Unknown;
        }
    }

    /// Comes to stand for `other` too.
    fn absorb(&mut self, other: &Self) {
        self.blur(other);
        let new_traps: Vec<_> = other.traps.iter().filter(|trap| !self.traps.contains(trap)).cloned().collect();
        self.traps.extend(new_traps);
        if self.functions != other.functions {
            Rc::make_mut(&mut self.functions).extend(BTreeMap::clone(&other.functions));
        }
        if self.input != other.input {
            let mut carried = Carried::new();
            carried::join(&mut carried, self.input.iter().chain(&other.input).flat_map(|input| input.carried.clone()));
            self.input = Some(Input::carrying(Unknown::Any, carried));
        }
    }
}

/// Drops duplicates, and keeps the number of states bounded. The working directory is the last thing to be given up.
pub(crate) fn merge(mut states: Vec<State>) -> Vec<State> {
    if states.len() > 1 {
        states = join_alike(states, State::eq, |_, _| {});
    }
    if states.len() > MOST_STATES {
        states = join_alike(states, |one, other| one.flow == other.flow && one.cwd == other.cwd, State::absorb);
    }
    if states.len() > MOST_STATES {
        states = join_alike(states, |one, other| one.flow == other.flow, State::absorb);
    }
    states
}

fn join_alike(states: Vec<State>, alike: fn(&State, &State) -> bool, join: fn(&mut State, &State)) -> Vec<State> {
    let mut kept: Vec<State> = Vec::new();
    for state in states {
        match kept.iter_mut().find(|known| alike(known, &state)) {
            Some(known) => join(known, &state),
            None => kept.push(state),
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_value(value: usize) -> State {
        let mut state = State::default().in_directory("/here".into());
        state.variable_mut("n").values = vec![value.to_string().into()];
        state
    }

    #[test]
    fn a_few_states_stay_apart() {
        assert_eq!(merge((0..MOST_STATES).chain([0, 1]).map(with_value).collect()).len(), MOST_STATES);
    }

    #[test]
    fn too_many_states_lose_only_what_they_disagree_on() {
        let merged = merge((0..=MOST_STATES).map(with_value).collect());
        assert_eq!((merged.len(), &*merged[0].cwd), (1, &"/here".into()));
        assert_eq!(merged[0].variables["n"].values, [Word::from(Unknown::Any)]);
    }
}

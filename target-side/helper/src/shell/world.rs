//! One state that the shell could be in. Where a command may go either way, both states are followed.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::syntax::Script;
use super::text::{UNKNOWN, join};

/// More states than this are merged, and whatever they disagree on becomes unknown.
const MOST_WORLDS: usize = 8;

#[derive(Clone, Default, PartialEq)]
pub(super) struct World {
    pub(super) cwd: Rc<str>,
    /// Only what the command itself has set or unset.
    pub(super) variables: Rc<BTreeMap<String, Variable>>,
    /// From `$0` on.
    pub(super) positional: Rc<Vec<String>>,
    pub(super) functions: Rc<BTreeMap<String, Function>>,
    /// The values that `local` has hidden.
    pub(super) shadowed: Vec<(String, Option<Variable>)>,
    pub(super) pushed_directories: Vec<Rc<str>>,
    pub(super) traps: Vec<Rc<str>>,
    /// `None` when the command's own stdin is inherited.
    pub(super) input: Option<Input>,
    pub(super) options: Options,
    pub(super) status: Status,
    pub(super) flow: Flow,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Variable {
    /// Empty when it is unset; more than one for an array.
    pub(super) values: Vec<String>,
    pub(super) exported: bool,
}

#[derive(Clone)]
pub(super) struct Function(pub(super) Rc<Script>);

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Function {}

#[derive(Clone, PartialEq)]
pub(super) struct Input {
    text: Rc<str>,
    pub(super) consumed: usize,
}

impl Input {
    pub(super) fn new(text: &str) -> Self {
        Self { text: text.into(), consumed: 0 }
    }

    pub(super) fn rest(&self) -> &str {
        self.text.get(self.consumed..).unwrap_or_default()
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Options {
    pub(super) exit_on_error: bool,
    pub(super) exit_on_unset: bool,
    pub(super) export_all: bool,
    pub(super) no_glob: bool,
    pub(super) dot_glob: bool,
    pub(super) null_glob: bool,
    pub(super) glob_star: bool,
    /// Unseen code has run in this shell, so a variable that looks unset may hold anything.
    pub(super) sourced: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Status {
    Succeeded,
    Failed,
    /// Taken to succeed, except where the command itself provides for a failure.
    Expected,
    #[default]
    Unknown,
}

impl Status {
    pub(super) fn of(outcome: Option<bool>) -> Self {
        outcome.map_or(Self::Unknown, |succeeded| if succeeded { Self::Succeeded } else { Self::Failed })
    }

    pub(super) fn negated(self) -> Self {
        match self {
            Self::Succeeded => Self::Failed,
            Self::Failed => Self::Succeeded,
            _ => Self::Unknown,
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Flow {
    #[default]
    Running,
    Continuing,
    Breaking,
    Returning,
    Exiting,
}

impl World {
    pub(super) fn absolute(&self, path: &str) -> String {
        join(&self.cwd, path)
    }

    pub(super) fn stdin(&self) -> Option<&str> {
        self.input.as_ref().map(Input::rest)
    }

    pub(super) fn variable_mut(&mut self, name: &str) -> &mut Variable {
        Rc::make_mut(&mut self.variables).entry(name.into()).or_default()
    }

    pub(super) fn restore(&mut self, name: String, earlier: Option<Variable>) {
        let variables = Rc::make_mut(&mut self.variables);
        match earlier {
            Some(variable) => variables.insert(name, variable),
            None => variables.remove(&name),
        };
    }

    /// A new shell started from this one.
    pub(super) fn child(&self, positional: Vec<String>) -> Self {
        let exported = self.variables.iter().filter(|(_, variable)| variable.exported);
        Self {
            cwd: self.cwd.clone(),
            variables: Rc::new(exported.map(|(name, variable)| (name.clone(), variable.clone())).collect()),
            positional: Rc::new(positional),
            functions: self.functions.clone(),
            input: self.input.clone(),
            options: Options { sourced: self.options.sourced, ..Options::default() },
            ..Self::default()
        }
    }

    /// Makes unknown whatever `other` disagrees on.
    pub(super) fn blur(&mut self, other: &Self) {
        let unknown = || UNKNOWN.to_string();
        if self.cwd != other.cwd {
            self.cwd = format!("/{UNKNOWN}").into();
        }
        let mine = self.variables.clone();
        for name in
            mine.keys().chain(other.variables.keys()).filter(|name| mine.get(*name) != other.variables.get(*name))
        {
            *self.variable_mut(name) = Variable { values: vec![unknown()], exported: true };
        }
        if self.positional != other.positional {
            self.positional = Rc::new(vec![unknown(); 10]);
        }
        if self.status != other.status {
            self.status = Status::Unknown;
        }
    }

    fn absorb(&mut self, other: &Self) {
        self.blur(other);
        self.traps.extend(other.traps.iter().filter(|trap| !self.traps.contains(trap)).cloned().collect::<Vec<_>>());
        if self.functions != other.functions {
            Rc::make_mut(&mut self.functions)
                .extend(other.functions.iter().map(|(name, body)| (name.clone(), body.clone())));
        }
        if self.input != other.input {
            self.input = Some(Input::new(&UNKNOWN.to_string()));
        }
    }
}

/// Drops duplicates, and keeps the number of worlds bounded.
pub(super) fn merge(mut worlds: Vec<World>) -> Vec<World> {
    let same_place = |one: &World, other: &World| one.flow == other.flow && one.cwd == other.cwd;
    let same_flow = |one: &World, other: &World| one.flow == other.flow;
    type Alike = fn(&World, &World) -> bool;
    let passes: [(usize, Alike); 3] = [(1, World::eq), (MOST_WORLDS, same_place), (MOST_WORLDS, same_flow)];
    for (most, alike) in passes {
        if worlds.len() <= most {
            break;
        }
        let mut kept: Vec<World> = Vec::new();
        for world in worlds {
            match kept.iter_mut().find(|known| alike(known, &world)) {
                Some(known) if most > 1 => known.absorb(&world),
                Some(_) => {}
                None => kept.push(world),
            }
        }
        worlds = kept;
    }
    worlds
}

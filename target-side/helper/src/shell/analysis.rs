//! What is gathered while a command is followed, and the limits on that work.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use hookgate_config::{Decision, Preset};

use super::files::Made;
use super::programs::PlannedGit;
use super::syntax::{self, MOST_NESTING};
use super::text::{DIGITS, UNKNOWN, from_os, listed};
use super::world::{Variable, World};
use crate::facts::walk::VISIT_LIMIT;
use crate::facts::{About, Act, Fact};
use crate::prepare::{Prepared, Scope};

/// Work is counted in bytes of text handled. Loops and expansions may multiply a command only this far.
const BASE_WORK: usize = 6 << 20;
const WORK_PER_BYTE: usize = 256;
const MOST_WORK: usize = 96 << 20;
const WORK_PER_VISIT: usize = 2048;
pub(super) const STEP_WORK: usize = 128;

/// Variables that choose which code a program loads or starts.
const HIJACKERS: &str = "PATH BASH_ENV ENV SHELLOPTS BASHOPTS PS4 HOME SHELL EDITOR VISUAL BROWSER NODE_OPTIONS NODE_PATH \
    PYTHONPATH PYTHONHOME PYTHONSTARTUP PERL5OPT PERL5LIB RUBYOPT RUBYLIB GCONV_PATH XDG_CONFIG_HOME RIPGREP_CONFIG_PATH \
    TAR_OPTIONS RSYNC_RSH KUBECONFIG DOCKER_CONFIG CURL_HOME WGETRC PSQLRC AWKPATH BASH_CMDS BASH_ALIASES EXECIGNORE";
const HIJACKER_PREFIXES: [&str; 6] = ["LD_", "DYLD_", "GIT_", "LESS", "SSH_ASKPASS", "BASH_FUNC_"];

/// Whose files the command being followed would touch.
#[derive(Clone, PartialEq)]
pub(super) enum Venue {
    Here,
    /// A host that cannot be asked. Only the text is known.
    Stranger(String),
    /// Its files are its own affair, but built-in rules still hold.
    Container,
}

pub(super) struct Analysis<'a> {
    pub(super) scope: &'a Scope<'a>,
    pub(super) prepared: Prepared,
    pub(super) venue: Venue,
    pub(super) extra_environment: BTreeMap<String, String>,
    /// The policy permits commands one by one, so whatever could smuggle one in is a doubt.
    pub(super) strict: bool,
    pub(super) step: Option<Arc<str>>,
    /// What the commands followed so far would print.
    pub(super) output: String,
    /// Something will use that output, so listing directories for it is worth the time.
    pub(super) output_is_used: bool,
    /// Other states that the current simple command could leave.
    pub(super) alternatives: Vec<World>,
    pub(super) context: Context,
    pub(super) notes: WordNotes,
    /// What earlier steps would have put on disk.
    pub(super) made: HashMap<PathBuf, Made>,
    pub(super) has_links: bool,
    /// An earlier step may have changed files, so the disk no longer says how a test comes out.
    pub(super) disturbed: bool,
    /// Both ways of some branch were followed.
    pub(super) forked: bool,
    /// The latest listing was of a whole tree, which a search is judged on by its root.
    pub(super) swept: bool,
    pub(super) hijacker: Option<String>,
    pub(super) git: HashMap<PathBuf, PlannedGit>,
    pub(super) seen: HashSet<(Act, bool, String)>,
    pub(super) serial: usize,
    doubts: HashSet<&'static str>,
    work: usize,
    visits: usize,
    depth: usize,
}

/// What holds for a command because of the commands around it.
#[derive(Clone, Copy, Default)]
pub(super) struct Context {
    /// A test rules this branch out. Its programs are still judged, but not its files.
    pub(super) unreached: bool,
    /// It runs once for each of several matches.
    pub(super) in_bulk: bool,
    /// `find` or `xargs` supplies its operands.
    pub(super) fed: bool,
    pub(super) in_condition: bool,
    pub(super) in_loop: bool,
    /// `return` has something to leave.
    pub(super) in_function: bool,
    pub(super) elevated: bool,
}

/// What expansion noticed about the words of the current command.
#[derive(Default)]
pub(super) struct WordNotes {
    /// Words that are one of several matches.
    pub(super) matches: HashSet<String>,
    /// A variable that is not set, and left a whole word empty.
    pub(super) vanished: Option<String>,
    /// `set -u` or `${name:?}` would stop the shell before this command.
    pub(super) aborts: bool,
}

impl<'a> Analysis<'a> {
    pub(super) fn new(scope: &'a Scope<'a>, length: usize) -> Self {
        let mut policies = scope.settings.policies.iter().map(|in_force| &in_force.policy);
        let restricted = policies
            .any(|policy| policy.preset.value != Preset::Balanced || policy.command_default.value > Decision::Allow);
        Self {
            scope,
            prepared: Prepared::default(),
            venue: Venue::Here,
            extra_environment: BTreeMap::new(),
            strict: restricted || scope.host.enforced,
            step: None,
            output: String::new(),
            output_is_used: false,
            alternatives: Vec::new(),
            context: Context::default(),
            notes: WordNotes::default(),
            made: HashMap::new(),
            has_links: false,
            disturbed: false,
            forked: false,
            swept: false,
            hijacker: None,
            git: HashMap::new(),
            seen: HashSet::new(),
            serial: 0,
            doubts: HashSet::new(),
            work: MOST_WORK.min(BASE_WORK + WORK_PER_BYTE * length),
            visits: 0,
            depth: 0,
        }
    }

    pub(super) fn first_world(&self) -> World {
        let cwd = match self.venue {
            Venue::Here => from_os(self.scope.cwd.as_os_str()),
            _ => self.home(),
        };
        World { cwd: cwd.into(), positional: vec!["bash".into()].into(), ..World::default() }
    }

    pub(super) fn home(&self) -> String {
        from_os(self.scope.dirs.home.as_os_str())
    }

    pub(super) fn is_here(&self) -> bool {
        self.venue == Venue::Here
    }

    pub(super) fn fact(&mut self, about: About) {
        self.prepared.facts.push(Fact { about, step: self.step.clone() });
    }

    /// One doubt of each kind is enough to explain the question.
    pub(super) fn doubt(&mut self, rule: &'static str, reason: impl Into<String>) {
        if self.doubts.insert(rule) {
            self.fact(About::Doubt { rule, reason: reason.into() });
        }
    }

    /// A doubt that only matters where commands are permitted one by one.
    pub(super) fn strict_doubt(&mut self, what: &str) {
        if self.strict {
            self.doubt(
                "shell.hidden",
                format!("{what} could run a command that cannot be seen; spell the command out"),
            );
        }
    }

    /// Says whether the analysis may go on.
    pub(super) fn spend(&mut self, work: usize) -> bool {
        self.work = self.work.saturating_sub(work);
        if self.work == 0 {
            self.doubt("shell.limit", "the command expands to too much to follow; split it into smaller ones");
        }
        self.work > 0
    }

    /// Counts one directory entry, and says whether more may be visited.
    pub(super) fn visit(&mut self) -> bool {
        self.visits += 1;
        if self.visits.is_multiple_of(1024) && self.scope.cancel.check().is_err() {
            self.visits = VISIT_LIMIT + 1;
        }
        if self.work > 0 && self.visits <= VISIT_LIMIT {
            self.work += WORK_PER_VISIT;
        }
        self.visits <= VISIT_LIMIT
    }

    pub(super) fn is_past_visit_limit(&self) -> bool {
        self.visits > VISIT_LIMIT
    }

    pub(super) fn too_many_entries(&mut self) {
        self.doubt("shell.entries", "finding what it matches takes more than the limit of 200,000 entries; narrow it");
    }

    /// Runs `inner` one level deeper, unless that passes the limit.
    pub(super) fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> T) -> Option<T> {
        // The command itself and its program take a level each.
        if self.depth > MOST_NESTING + 1 {
            self.doubt("shell.limit", format!("the command nests deeper than the limit of {MOST_NESTING}; flatten it"));
            self.work = 0;
            return None;
        }
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        Some(result)
    }

    pub(super) fn within<T>(&mut self, context: Context, inner: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.context, context);
        let result = inner(self);
        self.context = outer;
        result
    }

    pub(super) fn parse(&mut self, text: &str) -> Option<syntax::Script> {
        if !self.spend(STEP_WORK + 16 * text.len()) {
            return None;
        }
        let report = |error| {
            self.doubt("shell.syntax", format!("the command cannot be parsed: {error}; correct or simplify it"))
        };
        syntax::parse(text).map_err(report).ok()
    }

    pub(super) fn print(&mut self, text: &str) {
        if self.spend(text.len()) {
            self.output += text;
        }
    }

    pub(super) fn print_char(&mut self, c: char) {
        self.output.push(c);
    }

    /// Runs `inner`, and returns what it would print.
    pub(super) fn capture(&mut self, is_used: bool, inner: impl FnOnce(&mut Self)) -> String {
        let outer = (std::mem::take(&mut self.output), self.output_is_used, self.forked);
        (self.output_is_used, self.forked) = (is_used, false);
        inner(self);
        let mut output = std::mem::replace(&mut self.output, outer.0);
        if self.forked && !output.is_empty() {
            output.push(UNKNOWN);
        }
        (self.output_is_used, self.forked) = (outer.1, outer.2);
        output
    }

    fn inherited(&self, name: &str) -> Option<String> {
        let known = self.extra_environment.get(name).cloned();
        known.or_else(|| std::env::var_os(name).map(|value| from_os(&value))).filter(|_| self.is_here())
    }

    /// A variable's elements; none when it is unset.
    pub(super) fn values(&self, name: &str, world: &World) -> Vec<String> {
        if let Some(variable) = world.variables.get(name) {
            return variable.values.clone();
        }
        let value = match name {
            "@" | "*" => return world.positional.get(1..).unwrap_or_default().to_vec(),
            "#" => Some(world.positional.len().saturating_sub(1).to_string()),
            _ if name.starts_with(|c: char| c.is_ascii_digit()) => {
                name.parse().ok().and_then(|index: usize| world.positional.get(index).cloned())
            }
            "PWD" => Some(world.cwd.to_string()),
            "HOME" => Some(self.extra_environment.get(name).cloned().unwrap_or_else(|| self.home())),
            "IFS" => Some(" \t\n".into()),
            _ if listed("$ ! ? RANDOM SRANDOM SECONDS LINENO BASHPID PPID UID EUID EPOCHSECONDS PIPESTATUS", name) => {
                Some(DIGITS.into())
            }
            _ if listed("_ - BASH BASH_REMATCH BASH_SOURCE BASH_VERSION BASH_COMMAND HOSTNAME OSTYPE OPTARG", name) => {
                Some(UNKNOWN.into())
            }
            _ => self.inherited(name).or_else(|| (world.options.sourced || !self.is_here()).then(|| UNKNOWN.into())),
        };
        value.into_iter().collect()
    }

    pub(super) fn value(&self, name: &str, world: &World) -> Option<String> {
        self.values(name, world).into_iter().next()
    }

    pub(super) fn assign(&mut self, name: &str, values: Vec<String>, world: &mut World) {
        let harmless_pager = name.ends_with("PAGER") && values.iter().all(|value| value == "cat" || value.is_empty());
        let hijacks = listed(HIJACKERS, name)
            || name.ends_with("PAGER")
            || HIJACKER_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        if hijacks && !harmless_pager {
            self.hijacker = Some(format!("setting {name}"));
        }
        let copied = if std::rc::Rc::strong_count(&world.variables) > 1 { Self::weight(world) } else { 0 };
        self.spend(copied + values.iter().map(|value| 32 + value.len()).sum::<usize>());
        let was_exported =
            world.variables.get(name).map_or_else(|| self.inherited(name).is_some(), |known| known.exported);
        *world.variable_mut(name) = Variable { values, exported: was_exported || world.options.export_all };
    }

    /// The work of copying or comparing a world's variables.
    pub(super) fn weight(world: &World) -> usize {
        world.variables.values().flat_map(|variable| &variable.values).map(|value| 16 + value.len() / 8).sum()
    }
}

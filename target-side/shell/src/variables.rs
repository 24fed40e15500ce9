//! Reading and setting variables: those that the command set, the shell's own, and the host's.

use std::rc::Rc;

use crate::analysis::Analysis;
use crate::host::Host;
use crate::state::{State, Variable};
use crate::word::{Unit, Unknown, Word, listed};

const DEFAULT_SEPARATORS: &str = " \t\n";

const NUMBERS: &str = "$ ! ? RANDOM SRANDOM SECONDS LINENO BASHPID PPID UID EUID EPOCHSECONDS PIPESTATUS";
const SET_BY_THE_SHELL: &str = "_ - BASH BASH_REMATCH BASH_SOURCE BASH_VERSION BASH_VERSINFO FUNCNAME SHLVL HOSTTYPE MACHTYPE \
    BASH_COMMAND HOSTNAME OSTYPE OPTARG";

/// Variables that choose which code a program loads or starts.
const HIJACKERS: &str = "PATH BASH_ENV ENV SHELLOPTS BASHOPTS PS4 HOME SHELL EDITOR VISUAL BROWSER NODE_OPTIONS NODE_PATH \
    PYTHONPATH PYTHONHOME PYTHONSTARTUP PERL5OPT PERL5LIB RUBYOPT RUBYLIB GCONV_PATH XDG_CONFIG_HOME RIPGREP_CONFIG_PATH \
    TAR_OPTIONS RSYNC_RSH KUBECONFIG DOCKER_CONFIG CURL_HOME WGETRC PSQLRC AWKPATH BASH_CMDS BASH_ALIASES EXECIGNORE";
const HIJACKER_PREFIXES: [&str; 6] = ["LD_", "DYLD_", "GIT_", "LESS", "SSH_ASKPASS", "BASH_FUNC_"];

fn given_by_caller(analysis: &Analysis, name: &str) -> Option<Word> {
    analysis.surroundings.variables.get(name).map(|value| value.as_str().into())
}

fn inherited(analysis: &Analysis, name: &str) -> Option<Word> {
    analysis.is_here().then_some(())?;
    given_by_caller(analysis, name).or_else(|| analysis.host.variable(name).map(Word::from_os))
}

/// A variable's elements; none when it is unset.
pub(crate) fn values(analysis: &Analysis, state: &State, name: &str) -> Vec<Word> {
    if let Some(variable) = state.variables.get(name) {
        return variable.values.clone();
    }
    let could_be_set = state.options.sourced || !analysis.is_here();
    let value = match name {
        "@" | "*" => return state.positional.get(1..).unwrap_or_default().to_vec(),
        // An unknown word may have been split into any number of them.
        "#" if state.positional.iter().skip(1).any(Word::is_unknown) => Some(Unknown::Number.into()),
        "#" => Some(state.positional.len().saturating_sub(1).to_string().into()),
        _ if name.starts_with(|c: char| c.is_ascii_digit()) => {
            name.parse().ok().and_then(|index: usize| state.positional.get(index).cloned())
        }
        "PWD" => Some(Word::clone(&state.cwd)),
        "HOME" => Some(given_by_caller(analysis, name).unwrap_or_else(|| analysis.home())),
        "IFS" => Some(DEFAULT_SEPARATORS.into()),
        _ if listed(NUMBERS, name) => Some(Unknown::Number.into()),
        _ if listed(SET_BY_THE_SHELL, name) => Some(Unknown::Any.into()),
        _ => inherited(analysis, name).or_else(|| could_be_set.then(|| Unknown::Any.into())),
    };
    value.into_iter().collect()
}

pub(crate) fn value(analysis: &Analysis, state: &State, name: &str) -> Option<Word> {
    values(analysis, state, name).into_iter().next()
}

/// What `IFS` splits text at, sorted so that a long one is quick to search.
pub(crate) struct Separators(Vec<Unit>);

impl Separators {
    /// The usual ones where none are `stated`.
    pub(crate) fn new(analysis: &mut Analysis, stated: Option<Word>) -> Self {
        let stated = stated.filter(|text| analysis.spend(text.cost()));
        let mut units: Vec<Unit> = stated.unwrap_or_else(|| DEFAULT_SEPARATORS.into()).units().collect();
        units.sort_unstable();
        Self(units)
    }

    pub(crate) fn has(&self, unit: Unit) -> bool {
        self.0.binary_search(&unit).is_ok()
    }
}

fn hijacks(name: &str, values: &[Word]) -> bool {
    let is_pager = name.ends_with("PAGER");
    if is_pager && values.iter().all(|value| value == "cat" || value.is_empty()) {
        return false;
    }
    is_pager || listed(HIJACKERS, name) || HIJACKER_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// With no values, it unsets the variable.
pub(crate) fn assign(analysis: &mut Analysis, state: &mut State, name: &str, values: Vec<Word>) {
    if hijacks(name, &values) {
        analysis.planned.hijacker = Some(format!("setting {name}"));
    }
    if name == "OPTIND" {
        state.options_taken = 0;
    }
    let copying = if Rc::strong_count(&state.variables) > 1 { state.weight() } else { 0 };
    analysis.spend(copying + values.iter().map(|value| 32 + value.cost()).sum::<usize>());
    let was_exported = match state.variables.get(name) {
        Some(known) => known.exported,
        None => inherited(analysis, name).is_some(),
    };
    *state.variable_mut(name) = Variable { values, exported: was_exported || state.options.export_all };
}

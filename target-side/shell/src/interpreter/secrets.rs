//! What the shell's own commands do with secrets.

use crate::analysis::Analysis;
use crate::carried::{self, Carried, Flow, Origin};
use crate::effect::Effect;
use crate::run::Run;
use crate::state::{Options, State};
use crate::syntax::leading_name;
use crate::word::Word;

/// Records a builtin, with a concern for each exposed secret that it prints.
fn announce(analysis: &mut Analysis, argv: &[Word], carried: &mut Carried) {
    let mut run = Run { argv: argv.to_vec(), look_only: true, transparent: true, ..Run::default() };
    analysis.secrets.announce(carried, &mut run);
    if !run.concerns.is_empty() {
        analysis.recorder.record(Effect::Run(run));
    }
}

/// For `set`, `export -p` and their kin, which print the variables that they name, or else all.
pub(super) fn list_variables(analysis: &mut Analysis, argv: &[Word], names: &[Word], state: &State) {
    let named = |name: &Word| analysis.carried_by_variable(&name.lossy(), state);
    let mut carried =
        if names.is_empty() { analysis.carried_by_environment() } else { names.iter().flat_map(named).collect() };
    announce(analysis, argv, &mut carried);
    carried::join(&mut analysis.output.carried, carried);
}

/// Under `set -x` the shell prints whatever it expands. A file's values are masked there like any others.
pub(super) fn trace(analysis: &mut Analysis, options: Options, carried: Carried) {
    if options.trace && !carried.is_empty() {
        let exposed = |flow: Flow| match flow.origin {
            Origin::File(_) => flow.as_exposed().filter(|_| analysis.is_exposed()),
            Origin::Vault(_) | Origin::Exposed(_) => Some(flow),
        };
        let mut carried = carried.into_iter().filter_map(exposed).collect();
        announce(analysis, &["set".into(), "-x".into()], &mut carried);
        analysis.secrets.show(carried);
    }
}

/// Whether running the file as shell text would set variables, rather than print its lines in errors.
fn sets_variables(flow: &Flow) -> bool {
    let is_assignment = |line: Word| {
        let line = line.trim_start(' ').strip_prefix("export ").unwrap_or(line);
        line.split_once('=').is_some_and(|(name, _)| name == leading_name(name.known_start()))
    };
    let first_line = flow.lines.iter().flat_map(|lines| lines.fields(['\n', '\r'])).find(|line| !line.starts_with('#'));
    let is_named_so = matches!(&flow.origin, Origin::File(path) if path.base_name().contains("env"));
    !flow.is_of_file() || is_named_so || first_line.is_some_and(is_assignment)
}

/// For text that `source` or `eval` runs, or that `export` or `env` takes for its settings.
pub(super) fn load(analysis: &mut Analysis, options: Options, carried: Carried) {
    trace(analysis, options, carried.clone());
    let (loaded, others) = carried.into_iter().partition(sets_variables);
    analysis.secrets.load(loaded);
    analysis.secrets.lose_sight_of(others);
}

/// Gives a variable the secrets of its value.
pub(super) fn assign(analysis: &mut Analysis, options: Options, name: &str, carried: Carried) {
    trace(analysis, options, carried.clone());
    analysis.secrets.hold(name.into(), carried);
}

/// For the `NAME=value` words of `export` or `env`. A word whose name is not known comes from a file of settings.
pub(super) fn take_settings(analysis: &mut Analysis, words: &[Word]) {
    for word in words {
        let carried = analysis.take_carried_by(std::slice::from_ref(word));
        match word.known_start().split_once('=') {
            Some((name, _)) => analysis.secrets.hold(name.into(), carried),
            None => load(analysis, Options::default(), carried),
        }
    }
}

//! Shell scripts on disk.

use std::mem::replace;
use std::rc::Rc;
use std::sync::Arc;

use super::builtins::set_options;
use super::lists;
use crate::analysis::{Analysis, Context};
use crate::files::Files;
use crate::state::{Flow, Options, State, Status};
use crate::syntax::Dialect;
use crate::word::{Unknown, Word};

const SHELLS: &str = "sh bash dash ash ksh mksh zsh";
const OWN_PATH: &str = "BASH_SOURCE";

/// A script that has been read.
pub(super) struct ScriptFile {
    /// Absolute.
    path: Word,
    text: Word,
}

/// The options of the shell that a script's first line names. `None` if it names another program.
pub(super) fn options_in(first_line: &Word) -> Option<Options> {
    let Some(line) = first_line.strip_prefix("#!") else { return Some(Options::default()) };
    let words: Vec<Word> =
        line.fields(char::is_whitespace).skip_while(|it| !it.base_name().is_one_of(SHELLS)).collect();
    let (shell, flags) = words.split_first()?;
    let mut options = Options { dialect: Dialect::of(shell), ..Options::default() };
    set_options(flags, &mut options);
    Some(options)
}

impl ScriptFile {
    pub(super) fn at(path: &Word, files: &Files) -> Option<Self> {
        Some(Self { text: files.text_on_disk(path)?, path: files.absolute(path) })
    }

    /// The one whose content a part stands for.
    pub(super) fn behind(part: Unknown, files: &Files) -> Option<Self> {
        files.file_behind(part).map(|(path, text)| Self { path, text })
    }

    pub(super) fn first_line(&self) -> Word {
        self.text.before('\n')
    }

    fn origin(&self) -> Arc<str> {
        self.path.base_name().shown().into()
    }

    /// Follows it in the new shell `child`.
    pub(super) fn run(&self, analysis: &mut Analysis, mut child: State) {
        child.variable_mut(OWN_PATH).values = vec![self.path.clone()];
        let in_bulk = analysis.context.in_bulk || child.positional.iter().any(|it| analysis.notes.matches.contains(it));
        let context = Context { in_function: false, in_loop: false, includes_file: true, in_bulk, ..analysis.context };
        analysis.in_script(self.origin(), &self.path, |analysis| {
            let Some(script) = analysis.parse(&self.text, child.options.dialect) else { return };
            analysis.without_output(|analysis| {
                analysis.within(context, |analysis| lists::subshell(analysis, &script, child));
            });
        });
    }

    /// Follows it in the current shell. Gives the states besides the one left in `state`.
    pub(super) fn source(&self, analysis: &mut Analysis, arguments: &[Word], state: &mut State) -> Vec<State> {
        let context = Context { in_function: true, in_loop: false, includes_file: true, ..analysis.context };
        in_this_shell(analysis, self.origin(), &self.path, state, |analysis, state| {
            let Some(script) = analysis.parse(&self.text, state.options.dialect) else { return Vec::new() };
            let (own_path, positional) = (state.variables.get(OWN_PATH).cloned(), state.positional.clone());
            state.variable_mut(OWN_PATH).values = vec![self.path.clone()];
            if !arguments.is_empty() {
                state.positional = Rc::new(positional.iter().take(1).chain(arguments).cloned().collect());
            }
            let mut others = analysis.within(context, |analysis| lists::inline(analysis, &script, state));
            for state in others.iter_mut().chain([state]) {
                state.restore(OWN_PATH.into(), own_path.clone());
                state.positional = if arguments.is_empty() { state.positional.clone() } else { positional.clone() };
                state.flow = if state.flow == Flow::Returning { Flow::Running } else { state.flow };
            }
            others
        })
    }
}

/// Follows a script's code that runs in the current shell: all of it by `source`, or its function `name`.
pub(super) fn in_this_shell(
    analysis: &mut Analysis,
    origin: Arc<str>,
    name: &Word,
    state: &mut State,
    follow: impl FnOnce(&mut Analysis, &mut State) -> Vec<State>,
) -> Vec<State> {
    let before = (!analysis.is_in_script()).then(|| state.clone());
    let followed = analysis.in_script(origin, name, |analysis| {
        let mut others = follow(analysis, state);
        let is_whole = analysis.spend(0);
        for state in others.iter_mut().chain([&mut *state]) {
            state.options.sourced |= !is_whole;
            before.iter().for_each(|before| hand_back(analysis, state, before));
        }
        others
    });
    if followed.is_none() {
        (state.options.sourced, state.status) = (true, Status::Unknown);
    }
    if before.is_some() {
        analysis.planned.disturbed = true;
        analysis.cannot_foresee(&state.cwd);
    }
    followed.unwrap_or_default()
}

/// The command's own steps are all still judged after a script, whether or not that would end the shell.
fn hand_back(analysis: &mut Analysis, state: &mut State, before: &State) {
    let mut traps = replace(&mut state.traps, before.traps.clone());
    traps.retain(|trap| !before.traps.contains(trap));
    lists::run_traps(analysis, vec![State { traps, ..state.clone() }]);
    let Options { exit_on_error, exit_on_unset, .. } = before.options;
    state.options = Options { exit_on_error, exit_on_unset, ..state.options };
    (state.flow, state.status) = (Flow::Running, Status::Unknown);
    Rc::make_mut(&mut state.functions).retain(|name, _| before.functions.contains_key(name) || !is_listed(name));
}

/// A function of such a name usually wraps the program, which says more than the script's own code would.
fn is_listed(name: &Word) -> bool {
    name == "cd" || name.known().is_some_and(crate::rules::is_known)
}

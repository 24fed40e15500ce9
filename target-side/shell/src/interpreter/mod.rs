//! Follows a parsed command as bash would run it, through each state that the shell could be in.
//!
//! `lists` follows what joins commands, `compound` and `loops` the keywords, and `step` one command's redirections
//! and words. `run` then finds out what those words name: a builtin, a shell, a wrapper or any other program.

mod builtins;
mod compound;
mod conditions;
mod declarations;
mod directories;
mod getopts;
mod lists;
mod loops;
mod read;
mod resume;
mod run;
mod scripts;
mod secrets;
mod shells;
mod step;
mod wrappers;

use crate::analysis::Analysis;
use crate::expand::Expander;
use crate::host::Host;
use crate::programs::{Call, Effects, Findings, Interpret};
use crate::state::{Input, Options, State};
use crate::syntax::Dialect;
use crate::word::Word;

/// The state of a new shell. On another host it starts at the home, for which this host's own stands in.
pub(crate) fn first_state(analysis: &Analysis) -> State {
    let cwd = if analysis.is_here() { Word::from_os(&analysis.surroundings.cwd) } else { analysis.home() };
    let shell =
        analysis.host.variable("SHELL").filter(|_| analysis.is_here() && analysis.surroundings.in_account_shell);
    let options = Options { dialect: Dialect::of(&Word::from_os(shell.unwrap_or_default())), ..Options::default() };
    State { cwd: cwd.into(), positional: vec!["bash".into()].into(), options, ..State::default() }
}

/// Follows a whole command in a new shell.
pub(crate) fn follow(analysis: &mut Analysis, command: &Word, stdin: Option<Word>) {
    let state = State { input: stdin.map(Input::outermost), ..first_state(analysis) };
    if let Some(script) = analysis.parse(command, state.options.dialect) {
        lists::subshell(analysis, &script, state);
    }
}

fn expand<'a, 'h>(analysis: &'a mut Analysis<'h>, state: &'a mut State) -> Expander<'a, 'h> {
    Expander::new(analysis, state, lists::subshell)
}

fn effects<'a, 'h>(
    analysis: &'a mut Analysis<'h>,
    state: &'a mut State,
    findings: &'a mut Findings,
) -> Effects<'a, 'h> {
    Effects::new(analysis, state, findings, &Interpreter)
}

/// The way back in, for programs that start commands.
struct Interpreter;

impl Interpret for Interpreter {
    fn start(&self, analysis: &mut Analysis, argv: &[Word], state: State) {
        run::start(analysis, argv, state);
    }

    fn script(&self, analysis: &mut Analysis, call: &Call, findings: &mut Findings, text: &Word, child: State) {
        shells::Shell { analysis, call, findings }.follow(text, child);
    }

    fn login(&self, analysis: &mut Analysis, command: &Word) {
        follow(analysis, command, None);
    }
}

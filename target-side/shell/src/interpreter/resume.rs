//! A shell that is running already, and is given more to read.

use std::mem::take;

use super::lists;
use crate::analysis::{Analysis, Planned};
use crate::state::{Flow, State};
use crate::syntax;
use crate::word::Word;

/// Follows the earlier input only for what it leaves in the shell, such as its directory and its variables. What it
/// did to files is on the disk by now. Gives the states that it could leave, and its last command if that is unfinished.
pub(super) fn catch_up(analysis: &mut Analysis, start: State) -> (Vec<State>, Word) {
    let (dialect, mut states, mut unfinished) = (start.options.dialect, vec![start], String::new());
    let (recorder, secrets) = (take(&mut analysis.recorder), take(&mut analysis.secrets));
    for piece in &analysis.surroundings.earlier_input {
        unfinished += piece;
        let Some(script) =
            syntax::parse(&unfinished.as_str().into(), dialect).ok().filter(|_| !piece.ends_with("\\\n"))
        else {
            continue;
        };
        analysis.forget_files();
        analysis.capture(false, |analysis| states = lists::script(analysis, &script, take(&mut states)));
        // It still reads, so it has not taken a way that ends it.
        if states.iter().any(State::is_running) {
            states.retain(State::is_running);
        }
        states.iter_mut().for_each(|state| state.flow = Flow::Running);
        unfinished.clear();
    }
    (analysis.recorder, analysis.secrets) = (recorder, secrets);
    analysis.forget_files();
    if states.is_empty() || !analysis.spend(0) {
        analysis.recorder.doubt("shell.limit", "this shell's earlier input is too much to follow; start a new job");
    }
    (states, unfinished.into())
}

impl Analysis<'_> {
    fn forget_files(&mut self) {
        let Planned { assigned, hijacker, .. } = take(&mut self.planned);
        (self.planned.assigned, self.planned.hijacker) = (assigned, hijacker);
        self.recorder.forget_uses();
    }
}

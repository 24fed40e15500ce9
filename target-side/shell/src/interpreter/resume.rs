//! A shell that is running already, and is given more to read.

use std::mem::take;

use super::lists;
use crate::analysis::{Analysis, Planned};
use crate::host::Resumed;
use crate::state::{Flow, State};
use crate::syntax::{self, Dialect};
use crate::word::Word;

const BLOCK_ENDS: [&str; 3] = ["\n:\nfi\n", "\n:\ndone\n", "\n:\n}\n"];
const MOST_OPEN_BLOCKS: usize = 3;
const LONGEST_BLOCK: usize = 16 << 10;

/// Follows the earlier input only for what it leaves in the shell, such as its directory and its variables. What it
/// did to files is on the disk by now. Gives the states that it could leave, and its last command if that is unfinished.
pub(super) fn catch_up(analysis: &mut Analysis, resumed: &Resumed, start: State) -> (Vec<State>, Word) {
    let (dialect, mut states, mut unfinished) = (start.options.dialect, vec![start], String::new());
    let (recorder, secrets) = (take(&mut analysis.recorder), take(&mut analysis.secrets));
    for piece in &resumed.earlier_input {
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
    // The disk has changed since, so following a `cd` or a test again need not lead where it did.
    for directory in resumed.directories.iter().map(Word::from_os) {
        if let Some(first) = states.first().filter(|_| states.iter().all(|state| *state.cwd != directory)) {
            states.push(State { cwd: directory.into(), ..first.clone() });
        }
    }
    (states, unfinished.into())
}

/// The text with the ends of the blocks that it leaves open. The shell runs nothing of those until it has their ends.
pub(super) fn closed(text: Word, dialect: Dialect) -> Word {
    let mut candidates = vec![text.clone()];
    for _ in 0..if text.len() <= LONGEST_BLOCK { MOST_OPEN_BLOCKS } else { 0 } {
        if let Some(whole) = candidates.iter().find(|candidate| syntax::parse(candidate, dialect).is_ok()) {
            return whole.clone();
        }
        candidates = candidates.iter().flat_map(|start| BLOCK_ENDS.map(|end| start.clone() + end)).collect();
    }
    candidates.into_iter().find(|candidate| syntax::parse(candidate, dialect).is_ok()).unwrap_or(text)
}

impl Analysis<'_> {
    fn forget_files(&mut self) {
        let Planned { assigned, hijacker, .. } = take(&mut self.planned);
        (self.planned.assigned, self.planned.hijacker) = (assigned, hijacker);
        self.recorder.forget_uses();
    }
}

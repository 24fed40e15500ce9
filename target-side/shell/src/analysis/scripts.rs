//! Following text that the command does not spell out: a script on disk, a package's script, or inline code.
//!
//! There only a definite harm is reported. What cannot be worked out is left to the verdict on the program that runs it.

use std::mem::replace;
use std::sync::Arc;

use super::Analysis;
use crate::word::Word;

/// The work that all the scripts of one command may take. Later ones are not followed.
const MOST_WORK: usize = 64 << 20;
/// A script may start itself once more, as under `sudo`. Deeper calls would show nothing new.
const MOST_OF_ONE_NAME: usize = 2;

/// The scripts of one command.
#[derive(Default)]
pub(super) struct Scripts {
    /// The scripts and their functions that are being followed, outermost first.
    open: Vec<Word>,
    spent: usize,
}

impl Analysis<'_> {
    pub(crate) fn is_in_script(&self) -> bool {
        self.recorder.script.is_some()
    }

    /// Runs `inner` as the script that reasons name by `origin`, or as its function `name`. `None` if it is not followed.
    pub(crate) fn in_script<T>(
        &mut self,
        origin: Arc<str>,
        name: &Word,
        inner: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        let is_too_deep = self.scripts.open.iter().filter(|open| *open == name).count() >= MOST_OF_ONE_NAME;
        if is_too_deep || self.context.unreached || self.scripts.spent > MOST_WORK {
            return None;
        }
        let own_budget = self.scripts.open.is_empty().then(|| self.budget.for_script());
        let outer_budget = own_budget.map(|budget| replace(&mut self.budget, budget));
        let (outer_origin, hijacker) = (self.recorder.script.replace(origin), self.planned.hijacker.take());
        self.scripts.open.push(name.clone());
        let result = inner(self);
        self.scripts.open.pop();
        (self.recorder.script, self.planned.hijacker) = (outer_origin, hijacker);
        if let Some(budget) = outer_budget {
            self.scripts.spent += replace(&mut self.budget, budget).spent_on_script();
        }
        Some(result)
    }

    /// Runs `inner`, and forgets what it would print. That goes where the current step's output goes.
    pub(crate) fn without_output(&mut self, inner: impl FnOnce(&mut Self)) {
        let is_diverted = self.output.is_diverted;
        self.without_text(|analysis| {
            analysis.output.is_diverted = is_diverted;
            inner(analysis);
        });
    }
}

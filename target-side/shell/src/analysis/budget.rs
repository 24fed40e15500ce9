//! The limits on an analysis: its work, its depth, and the directory entries that it visits.

use crate::syntax::MOST_NESTING;

/// Work is counted in bytes of text handled. Loops and expansions may multiply a command only this far.
const BASE_WORK: usize = 6 << 20;
const WORK_PER_BYTE: usize = 256;
const MOST_WORK: usize = 96 << 20;
/// What each entry earns, so that a step can be followed for each match in a large tree.
const WORK_PER_VISIT: usize = 2048;
/// What any step costs, however short.
pub(crate) const STEP_WORK: usize = 128;
/// How many entries a glob or `find` may visit before the command is questioned.
const MOST_VISITS: usize = 200_000;
const VISITS_BETWEEN_CHECKS: usize = 1024;
/// Each script has limits of its own, so that following one never makes a command too large.
const SCRIPT_WORK: usize = 8 << 20;
const SCRIPT_VISITS: usize = 50_000;
/// The command itself and its program take a level each.
const MOST_DEPTH: usize = MOST_NESTING + 2;

/// What is left to spend. Once the work has run out, it stays out.
pub(super) struct Budget {
    work: usize,
    visits: usize,
    depth: usize,
}

impl Budget {
    pub(super) fn for_text(length: usize) -> Self {
        Self { work: MOST_WORK.min(BASE_WORK + WORK_PER_BYTE * length), visits: 0, depth: 0 }
    }

    /// For a script that starts here.
    pub(super) fn for_script(&self) -> Self {
        Self { work: SCRIPT_WORK, visits: MOST_VISITS - SCRIPT_VISITS, depth: self.depth }
    }

    /// What has been spent of a script's budget.
    pub(super) fn spent_on_script(&self) -> usize {
        let visits = self.visits - (MOST_VISITS - SCRIPT_VISITS);
        (SCRIPT_WORK + visits * WORK_PER_VISIT).saturating_sub(self.work).max(visits * STEP_WORK)
    }

    pub(super) fn spend(&mut self, work: usize) -> bool {
        self.work = self.work.saturating_sub(work);
        self.work > 0
    }

    pub(super) fn visit(&mut self, is_cancelled: impl FnOnce() -> bool) -> bool {
        self.visits += 1;
        if self.visits.is_multiple_of(VISITS_BETWEEN_CHECKS) && is_cancelled() {
            self.visits = MOST_VISITS + 1;
        }
        if self.work > 0 && !self.is_past_visit_limit() {
            self.work += WORK_PER_VISIT;
        }
        !self.is_past_visit_limit()
    }

    pub(super) fn is_past_visit_limit(&self) -> bool {
        self.visits > MOST_VISITS
    }

    /// False at the limit, which ends all further work.
    pub(super) fn descend(&mut self) -> bool {
        if self.depth >= MOST_DEPTH {
            self.work = 0;
            return false;
        }
        self.depth += 1;
        true
    }

    pub(super) fn ascend(&mut self) {
        self.depth -= 1;
    }
}

//! Keeping secrets out of verdicts, remarks and failures. `act` does so for what it reads and runs.

use std::sync::Arc;

use hookgate_config::{Decision, HookEvent};
use hookgate_judge::{Clearance, Ruling};
use hookgate_protocol::{Event, Failure, Judgement, Outcome};

use super::Pipeline;
use crate::mask::Masker;
use crate::prepare::{Prepared, Work};

impl Pipeline<'_> {
    /// Whether a yes to the ruling's question lets the caller see the real values.
    pub(super) fn reveals(&self, prepared: &Prepared, ruling: &Ruling) -> bool {
        let is_asked_read = matches!(prepared.work, Work::Read(..)) && ruling.decision() == Decision::Ask;
        let shows_file = prepared.shows_secret_file
            || !matches!(prepared.work, Work::Exec(..) | Work::Job(_) | Work::Change(_) | Work::Export { .. });
        (is_asked_read || self.is_revealed || ruling.asks_to_reveal(shows_file))
            && !self.scope.settings.secrets.is_demanded
            // Whoever reads a job's output later was not the one to say yes.
            && !self.request.event.runs_on()
    }

    /// `None` where the result is to be exact, or can hold nothing but names.
    pub(super) fn masker_for_result(&self, clearance: &Clearance<Prepared>) -> Result<Option<Arc<Masker>>, Failure> {
        let (prepared, settings) = (clearance.work(), &self.scope.settings);
        let may_hold_secret = match prepared.work {
            Work::Read(..) | Work::Grep(..) | Work::Exec(..) | Work::Action(_) => true,
            // Its result shows the lines that it changed.
            _ if matches!(self.request.event, Event::Edit { .. }) => true,
            _ => {
                let gives_feedback = |event| matches!(event, HookEvent::AfterEdit | HookEvent::AfterTool);
                settings.secrets.is_demanded || settings.hooks.iter().any(|hook| gives_feedback(hook.event))
            }
        };
        let is_masked = may_hold_secret && self.scope.masks() && !self.reveals(prepared, clearance.ruling());
        is_masked.then(|| self.scope.masker(prepared.sources())).transpose()
    }

    pub(super) fn mask_remarks(&self, outcome: &mut Outcome, masker: &Masker) {
        let feedback = outcome.feedback.iter_mut().map(|feedback| &mut feedback.feedback);
        feedback.chain(&mut outcome.warnings).for_each(|text| masker.mask(text));
        if self.scope.settings.secrets.is_demanded {
            outcome.hook_events.iter_mut().for_each(|payload| masker.mask_json(payload));
        }
    }

    /// A reason may quote a script or a hook. A plain allow quotes nothing, and so costs no search for secrets.
    pub(super) fn mask_judgement(&self, judgement: &mut Judgement, prepared: &Prepared) -> Result<(), Failure> {
        let Judgement { verdict, outcome, diff, hook_events, warnings, .. } = judgement;
        let is_demanded = self.scope.settings.secrets.is_demanded;
        let has_remarks = !verdict.notes.is_empty() || outcome.as_ref().is_some_and(|it| !it.feedback.is_empty());
        if self.scope.masks() && (verdict.decision > Decision::Allow || has_remarks || is_demanded) {
            let masker = self.scope.masker(prepared.sources())?;
            let texts = [&mut verdict.reason].into_iter().chain(&mut verdict.notes).chain(diff).chain(warnings);
            texts.for_each(|text| masker.mask(text));
            outcome.iter_mut().for_each(|outcome| self.mask_remarks(outcome, &masker));
            hook_events.iter_mut().filter(|_| is_demanded).for_each(|payload| masker.mask_json(payload));
        }
        Ok(())
    }

    /// A failure may quote what a hook said.
    pub(super) fn mask_failure(&self, mut failure: Failure) -> Failure {
        match self.scope.masks().then(|| self.scope.masker([])) {
            Some(Ok(masker)) => masker.mask(&mut failure.message),
            Some(Err(cause)) => failure.message = cause.message,
            None => {}
        }
        failure
    }
}

//! The stages that keep what an event could destroy, and that find out afterwards what it did.

use std::sync::Mutex;
use std::time::Duration;

use hookgate_config::Decision;
use hookgate_judge::{Finding, Judged, Keeping, Ruling};
use hookgate_protocol::{Cancel, Code, Effect, Event, Failure, Outcome, Then, change_id, lock, questions};

use super::logging::masked_command;
use super::{PLAIN_SSH, Pipeline};
use crate::keep::{CANNOT_KEEP, Gap, Kept, Occasion, Stakes, Survey, Visit};
use crate::prepare::{Export, Prepared, Work};
use crate::store::Header;

/// The rest of the caller's time is for the verdict and the act.
const SHARE_OF_DEADLINE: f32 = 0.6;
/// What was kept longer ago than this is kept anew for a commit.
const FRESH: Duration = Duration::from_secs(2);

/// What a verdict says about undo, which its commit must make good.
#[derive(Default)]
pub(super) struct Safeguard {
    /// The change's id, if anything is at stake.
    pub(super) change: Option<String>,
    /// All that the event destroys is kept, or can be.
    pub(super) is_whole: bool,
    /// A question was not put, for that reason.
    answers_question: bool,
    /// The caller knows that something is destroyed for good.
    admits_loss: bool,
    kept: Mutex<Option<Kept>>,
    pub(super) warnings: Vec<String>,
}

/// What keeping does about a question.
#[derive(Clone, Copy, PartialEq)]
enum Bearing {
    Raises,
    Answers,
    Neither,
}

impl Bearing {
    fn leaves_question(self, ruling: &Ruling) -> bool {
        self == Self::Raises || self == Self::Neither && ruling.decision() == Decision::Ask
    }
}

impl Safeguard {
    pub(super) fn take_kept(&self) -> Kept {
        lock(&self.kept).take().unwrap_or_default()
    }
}

impl Pipeline<'_> {
    fn visit(&self) -> Visit<'_> {
        let told = self.request.keep.milliseconds.map(Duration::from_millis);
        let left = self.scope.cancel.within(told).remaining();
        Visit::new(&self.scope, &self.scope.cancel.within(left.map(|left| left.mul_f32(SHARE_OF_DEADLINE))))
    }

    /// The gate cannot tell an agent from a person, and cannot ask.
    fn is_agent(&self) -> bool {
        self.scope.context.agent.as_deref().is_some_and(|agent| agent != PLAIN_SSH)
    }

    /// Whether the event would go ahead after a question without hookgate hearing of it.
    fn has_own_dialog(&self) -> bool {
        self.request.then == Then::Advise && !self.request.no_dialog
    }

    /// Settles the session's earlier events, keeps what this one puts at stake, and lets that bear on the ruling.
    pub(super) fn keep_before_verdict(&self, judged: &mut Judged<Prepared>) -> Result<Safeguard, Failure> {
        let (mut visit, mut safeguard) = (self.visit(), Safeguard::default());
        let is_check = self.request.then == Then::Stop;
        if !is_check && self.scope.context.agent.as_deref() != Some(PLAIN_SSH) {
            match visit.settle(Occasion::NextEvent(self.request.keep.change.as_deref())) {
                Ok(settled) => safeguard.warnings = settled.warnings,
                // Those events stay open, with all that was kept for them.
                Err(error) => tracing::debug!("earlier events were not settled: {error}"),
            }
        }
        let ruling = judged.ruling();
        let may_matter = !is_check || self.is_agent() || ruling.depends_on_keeping();
        if ruling.decision() < Decision::Deny && may_matter && self.keeps {
            let further = self.weigh(judged, &mut visit, &mut safeguard)?;
            judged.tighten(further);
        }
        judged.weigh_keeping(safeguard.is_whole);
        Ok(safeguard)
    }

    /// Returns what is to be added to the ruling.
    fn weigh(
        &self,
        judged: &Judged<Prepared>,
        visit: &mut Visit,
        safeguard: &mut Safeguard,
    ) -> Result<Ruling, Failure> {
        let (prepared, ruling) = (judged.work(), judged.ruling());
        let stakes = prepared.stakes(&self.scope, ruling.decision() == Decision::Ask);
        let is_at_stake = !stakes.is_empty() || stakes.is_undo;
        let survey = if is_at_stake { visit.survey(&stakes) } else { Survey::default() };
        let has_losses = survey.has_stakes() || !stakes.discards.is_empty();
        let bearing_of = |gap: &Option<Gap>| match gap {
            Some(gap) if gap.destroys && self.is_agent() && !stakes.is_undo => Bearing::Raises,
            None if is_at_stake && ruling.is_answered_by_keeping() => Bearing::Answers,
            _ => Bearing::Neither,
        };
        let may_go_ahead = |gap: &Option<Gap>| self.has_own_dialog() || !bearing_of(gap).leaves_question(ruling);

        let mut gap = survey.gap.clone();
        if is_at_stake && self.request.then != Then::Stop {
            let id = change_id(self.request.keep.change.as_deref())?;
            safeguard.change = (has_losses || !stakes.swept.is_empty()).then(|| id.clone());
            if !only_sends(prepared) && may_go_ahead(&gap) {
                let mut kept = self.keep(&id, prepared, &stakes, survey, visit);
                gap.clone_from(&kept.gap);
                safeguard.warnings.append(&mut kept.warnings);
                safeguard.change = kept.record.as_ref().map(|record| record.id.clone());
                // Keeping can fall short of the survey, and so raise a question after all.
                safeguard.kept = Mutex::new(may_go_ahead(&gap).then_some(kept));
            }
        }
        let bearing = bearing_of(&gap);
        safeguard.is_whole = is_at_stake && gap.is_none();
        safeguard.answers_question = bearing == Bearing::Answers;
        safeguard.admits_loss = gap.as_ref().is_some_and(|gap| gap.destroys);

        let mut further = Ruling::new(&self.scope.host.rules);
        match gap {
            _ if matches!(prepared.work, Work::Undo(_)) => {}
            Some(gap) if bearing == Bearing::Raises => {
                further.note(self.scope.criteria().on_host(questions::CANNOT_BE_UNDONE));
                further.add(Finding::new(Decision::Ask, CANNOT_KEEP, "built-in", gap.reason));
            }
            // The gate shows no notes.
            Some(gap) if gap.destroys && self.scope.context.agent.is_some() => safeguard.warnings.push(gap.reason),
            Some(gap) => {
                further.note(gap.reason);
                if ruling.decision() == Decision::Ask {
                    further.note(self.scope.criteria().on_host(questions::CANNOT_BE_UNDONE));
                }
            }
            None if safeguard.answers_question => further.note(self.note_on_answer(ruling, safeguard)),
            None if ruling.decision() == Decision::Ask => {
                self.note_on_question(judged, has_losses).into_iter().for_each(|note| further.note(note));
            }
            None => {}
        }
        Ok(further)
    }

    fn note_on_answer(&self, ruling: &Ruling, safeguard: &Safeguard) -> String {
        let way_back = match &safeguard.change {
            Some(id) => format!("`{}` takes it back", self.scope.undo_command(id)),
            None => "nothing is lost that undo or a rebuild cannot give back".into(),
        };
        format!("{}; nobody is asked, since {way_back}", ruling.verdict().reason)
    }

    /// Says whether a yes could be taken back.
    fn note_on_question(&self, judged: &Judged<Prepared>, has_losses: bool) -> Option<String> {
        let is_about_file = |rule: &str| rule.starts_with("files.") && !rule.ends_with(".read");
        let is_about_files =
            judged.ruling().objections().all(|it| it.keeping != Keeping::NoHelp || is_about_file(&it.rule));
        let note = match &judged.work().work {
            _ if self.request.event.only_looks() && !only_sends(judged.work()) => return None,
            _ if !has_losses
                && judged.ruling().asks_to_reveal(judged.work().shows_secret_file)
                && judged.ruling().objections().count() == 1 =>
            {
                return None;
            }
            Work::Nothing if !judged.work().changes_anything() => return None,
            _ if !has_losses => questions::CANNOT_BE_UNDONE,
            work if work.is_analysed() && !is_about_files => questions::ONLY_FILES_CAN_BE_UNDONE,
            work if work.is_analysed() && judged.work().is_unforeseen() => questions::NAMED_LOSSES_CAN_BE_UNDONE,
            _ => questions::CAN_BE_UNDONE,
        };
        Some(self.scope.criteria().on_host(note))
    }

    fn keep(&self, id: &str, prepared: &Prepared, stakes: &Stakes, survey: Survey, visit: &mut Visit) -> Kept {
        let event = &self.request.event;
        let mut header = Header {
            others: self.request.keep.others.clone(),
            ..visit.header(id, event.name(), masked_command(event, prepared))
        };
        if let Work::Undo(restoration) = &prepared.work {
            (header.undoes, header.partial) = (restoration.plan.changes.clone(), restoration.plan.is_partial);
        }
        let is_job = matches!(event, Event::Exec(exec) if exec.background);
        let header = visit.join_outer_event(header, stakes, is_job);
        visit.keep(stakes, survey, &header)
    }

    /// Fails if the verdict rested on keeping that now falls short.
    pub(super) fn keep_for_commit(
        &self,
        safeguard: &Safeguard,
        prepared: &Prepared,
        was_asked: bool,
    ) -> Result<Kept, Failure> {
        if let Some(kept) = lock(&safeguard.kept).take().filter(|kept| kept.at.elapsed() < FRESH) {
            return Ok(kept);
        }
        let stakes = prepared.stakes(&self.scope, was_asked || safeguard.answers_question);
        if only_sends(prepared) || stakes.is_empty() && !stakes.is_undo {
            return Ok(Kept::default());
        }
        let id = change_id(safeguard.change.as_deref().or(self.request.keep.change.as_deref()))?;
        let mut visit = self.visit();
        let survey = visit.survey(&stakes);
        let mut kept = self.keep(&id, prepared, &stakes, survey, &mut visit);
        let Some(gap) = kept.gap.as_ref().filter(|_| !stakes.is_undo && !safeguard.admits_loss) else {
            return Ok(kept);
        };
        let was_promised = safeguard.answers_question || gap.destroys && (self.is_agent() || was_asked);
        if was_promised && !stakes.leaves_host {
            return Err(Failure::new(
                Code::Changed,
                format!("{}; nothing was done, so make the request again", gap.reason),
            ));
        }
        kept.warnings.extend(safeguard.is_whole.then(|| gap.reason.clone()));
        Ok(kept)
    }

    /// Turns the record of hookgate's own act into a change, and tells of it in the result.
    pub(super) fn settle(&self, mut kept: Kept, mut result: Result<Outcome, Failure>) -> Result<Outcome, Failure> {
        kept.has_begun = !result.as_ref().is_err_and(|failure| failure.effect == Effect::NotApplied);
        let (record, mut warnings) =
            (kept.record.take().filter(|_| kept.has_begun), std::mem::take(&mut kept.warnings));
        // A job has yet to act on its input. That is compared at the session's next event, and when the job ends.
        let record = record.filter(|_| !matches!(self.request.event, Event::JobInput(_)));
        // `kept` holds the record's lock meanwhile, so that no other caller takes the event for one left behind.
        if let Some(record) = record {
            let occasion = Occasion::Done { record: &record, has_failed: result.is_err() };
            // A command that ran out of time has done its harm all the same.
            match Visit::new(&self.scope, &Cancel::default()).settle(occasion) {
                Ok(mut settled) => {
                    warnings.append(&mut settled.warnings);
                    result = result.map(|outcome| Outcome { change: settled.change.or(outcome.change), ..outcome });
                }
                Err(error) => warnings.push(Failure::io("what this changed has not been compared yet", error).message),
            }
        }
        match result {
            Ok(outcome) => Ok(Outcome { warnings: [warnings, outcome.warnings].concat(), ..outcome }),
            Err(failure) => Err(failure.with_remarks(warnings)),
        }
    }
}

/// The source of a move to another host is kept later, when it is removed.
fn only_sends(prepared: &Prepared) -> bool {
    matches!(prepared.work, Work::Export { part: Export::Move, .. })
}

//! Collects effects into a report, each with its step and none twice.

use std::collections::HashSet;
use std::sync::Arc;

use hookgate_protocol::{Event, RemotePart};

use crate::effect::{Act, Effect, Report, StepEffect};
use crate::risks::Risks;
use crate::run::{Concern, Run};
use crate::state::Input;
use crate::word::Word;

/// Further parts for other hosts are judged by their text alone.
const MOST_REMOTE_PARTS: usize = 256;

/// The report so far.
#[derive(Default)]
pub(crate) struct Recorder {
    report: Report,
    /// The step that is being followed.
    pub(crate) step: Option<Arc<str>>,
    /// The script that it stands in, as reasons name it.
    pub(crate) script: Option<Arc<str>>,
    doubts: HashSet<&'static str>,
    uses: HashSet<Use>,
    remote_commands: HashSet<(String, [bool; 2], String)>,
}

/// One use of a path, with all that its facts depend on. Two that are equal are judged once.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Use {
    pub(crate) act: Act,
    pub(crate) path: Word,
    pub(crate) in_bulk: bool,
    pub(crate) fed: bool,
    pub(crate) elevated: bool,
    pub(crate) in_script: bool,
    pub(crate) is_followed: bool,
    /// How often earlier steps have changed where a name leads.
    pub(crate) link_changes: usize,
}

/// A place in the report, to find what was recorded after it.
#[derive(Clone, Copy)]
pub(crate) struct Mark(usize);

impl Recorder {
    pub(super) fn new(script: Option<Arc<str>>) -> Self {
        Self { script, ..Self::default() }
    }

    /// Names the step that later effects belong to.
    pub(crate) fn begin_step(&mut self, text: &Arc<str>) {
        self.step = Some(self.script.as_ref().map_or_else(|| text.clone(), |name| [&**name, text].join(": ").into()));
    }

    pub(super) fn into_report(self) -> Report {
        self.report
    }

    pub(crate) fn record(&mut self, mut effect: Effect) {
        if let Effect::Run(run) = &mut effect
            && self.script.is_some()
        {
            (run.in_script, run.hijacked_by) = (true, None);
            run.concerns.retain(|concern| !concern.is_uncertain());
        }
        self.report.effects.push(StepEffect { effect, step: self.step.clone() });
    }

    /// One doubt of each kind is enough to explain the question.
    pub(crate) fn doubt(&mut self, rule: &'static str, reason: impl Into<String>) {
        self.report.risks.unforeseen = true;
        if self.script.is_none() && self.doubts.insert(rule) {
            self.record(Effect::Doubt(Concern::new(rule, reason)));
        }
    }

    pub(crate) fn risks(&mut self) -> &mut Risks {
        &mut self.report.risks
    }

    /// `since` is an earlier [`Self::effect_count`].
    pub(crate) fn count_as_redirections(&mut self, since: usize) {
        for found in self.report.effects.iter_mut().skip(since) {
            if let Effect::File(file) = &mut found.effect {
                file.redirected = true;
            }
        }
    }

    pub(crate) fn effect_count(&self) -> usize {
        self.report.effects.len()
    }

    pub(crate) fn run_as_code(&mut self, input: &Input) {
        self.report.runs_input |= input.is_outermost;
    }

    /// Whatever follows is recorded anew.
    pub(crate) fn forget_uses(&mut self) {
        self.uses.clear();
        self.doubts.clear();
    }

    /// Says whether this use of a path is the first of its kind.
    pub(crate) fn is_new_use(&mut self, this: Use) -> bool {
        self.uses.insert(this)
    }

    pub(crate) fn is_new_remote_part(&mut self, part: &RemotePart) -> bool {
        self.remote_commands.insert((part.host.clone(), [part.redirected, part.from_script], part.as_command()))
            || !matches!(part.event, Event::Exec(_))
    }

    /// Says whether there was room for it.
    pub(crate) fn leave_for_other_host(&mut self, part: RemotePart) -> bool {
        let has_room = self.report.remote_parts.len() < MOST_REMOTE_PARTS;
        self.report.remote_parts.extend(has_room.then_some(part));
        has_room
    }

    pub(crate) fn mark(&self) -> Mark {
        Mark(self.report.effects.len())
    }

    /// The last effect since `mark`, if that is a program.
    pub(crate) fn last_run_since(&mut self, mark: Mark) -> Option<&mut Run> {
        match &mut self.report.effects.get_mut(mark.0..)?.last_mut()?.effect {
            Effect::Run(run) => Some(run),
            Effect::File(_) | Effect::Doubt(_) => None,
        }
    }

    /// Takes the programs since `mark` out of the report, and gives their concerns.
    pub(crate) fn take_runs_since(&mut self, mark: Mark) -> Vec<Concern> {
        let mut concerns = Vec::new();
        for recorded in self.report.effects.split_off(mark.0) {
            match recorded.effect {
                Effect::Run(run) => concerns.extend(run.concerns),
                Effect::File(_) | Effect::Doubt(_) => self.report.effects.push(recorded),
            }
        }
        concerns
    }
}

//! Wording a question for a client of `hookgate rpc`, which shows it and reports the answer.

use std::convert::Infallible;

use hookgate_config::Decision;
use hookgate_gateway::Place;
use hookgate_protocol::{Context, Event, Judge, Judgement, Then};

use super::Question;

/// What a request asked for, kept while it is judged.
pub(crate) struct Subject {
    event: Event<Place>,
    context: Context<Place>,
}

impl Subject {
    /// Nothing is kept for a check, which has nobody to ask.
    pub(crate) fn of(request: &Judge<Place>) -> Option<Self> {
        if request.then == Then::Stop {
            return None;
        }
        let mut event = with_full_places(request.event.clone(), request.context.cwd.as_ref());
        if let (Event::Exec(exec), Then::Plan | Then::Commit) = (&mut event, request.then) {
            // hookgate runs a command without these, so a person must not approve it on their strength.
            (exec.env, exec.stdin) = Default::default();
        }
        Some(Self { event, context: request.context.clone() })
    }

    /// The text for the client's dialog, if the verdict is a question.
    pub(crate) fn question(&self, judgement: &Judgement) -> Option<String> {
        let question = Question::new(std::slice::from_ref(&self.event), &self.context, judgement);
        (judgement.verdict.decision == Decision::Ask).then(|| question.dialog_text())
    }
}

/// A plain path would not say which host it is on.
fn with_full_places(event: Event<Place>, cwd: Option<&Place>) -> Event<Place> {
    let Some(cwd) = cwd else { return event };
    let Ok(event) = event.map_paths(&mut |place| Ok::<_, Infallible>(place.under(cwd)));
    event
}

//! Wording a question for a client of `hookgate rpc`, which shows it and reports the answer.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Mutex;

use hookgate_config::Decision;
use hookgate_gateway::approvals::Offer;
use hookgate_gateway::{Gateway, Place};
use hookgate_protocol::questions::Choices;
use hookgate_protocol::{Commit, Context, Event, Judge, Judgement, Then, lock};

use super::{Question, remembering};

/// As many as there can be plans.
const MOST_OPEN: usize = 1024;

/// How each open question can be remembered, by the id of its plan.
#[derive(Default)]
pub(crate) struct Offers(Mutex<VecDeque<(String, Offer)>>);

impl Offers {
    /// Does what a commit asks for besides its own call, and gives what the person is to be told.
    pub(crate) fn settle(&self, commit: &Commit, gateway: &Gateway) -> Option<String> {
        let mut open = lock(&self.0);
        let position = open.iter().position(|(plan, _)| *plan == commit.plan)?;
        let (_, offer) = open.remove(position)?;
        drop(open);
        remembering::remember(&offer, commit.remember.filter(|_| commit.approved)?, gateway)
    }
}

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
            // A person must not approve a command on the strength of what it will not get.
            exec.keep_to_what_is_run();
        }
        Some(Self { event, context: request.context.clone() })
    }

    /// Adds the text and the choices for the client's dialog, if the verdict is a question.
    pub(crate) fn word(&self, judgement: &mut Judgement, offers: &Offers) {
        if judgement.verdict.decision != Decision::Ask {
            return;
        }
        let question = Question::new(std::slice::from_ref(&self.event), &self.context, judgement);
        let (text, offer) = (question.dialog_text(), question.offer);
        let choices = Choices {
            remember: remembering::choices(&offer),
            answered: remembering::is_answered(&offer),
            rules: remembering::rules_text(&offer),
        };
        (judgement.question, judgement.choices) = (Some(text), Some(choices));
        let mut open = lock(&offers.0);
        open.push_front((judgement.plan.clone().unwrap_or_default(), offer));
        open.truncate(MOST_OPEN);
    }
}

/// A plain path would not say which host it is on.
fn with_full_places(event: Event<Place>, cwd: Option<&Place>) -> Event<Place> {
    let Some(cwd) = cwd else { return event };
    let Ok(event) = event.map_paths(&mut |place| Ok::<_, Infallible>(place.under(cwd)));
    event
}

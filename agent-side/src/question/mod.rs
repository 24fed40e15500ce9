//! A verdict of ask: what the person is shown, what they can choose, and what follows from their choice.
//!
//! A front only shows a [`Question`] and turns the reply into a [`Choice`]. The fronts are [`terminal`], [`held`]
//! for an agent that cannot ask, `mcp/ask.rs`, and [`rpc`] for a plugin with a dialog of its own, such as Pi's.

mod headline;
pub(crate) mod held;
pub(crate) mod remembering;
pub(crate) mod rpc;
pub(crate) mod terminal;
mod text;

use hookgate_gateway::approvals::Offer;
use hookgate_gateway::{Gateway, Place};
use hookgate_protocol::questions::Remember;
use hookgate_protocol::{Commit, Context, Event, Failure, Judgement};

use crate::wording::explain;

/// A call that needs a person's approval.
pub(crate) struct Question<'a> {
    events: &'a [Event<Place>],
    context: &'a Context<Place>,
    judgement: &'a Judgement,
    patch: Option<&'a str>,
    pub(crate) offer: Offer,
}

/// What came back from putting a question. [`Question::settle`] and [`held::settle`] say what each one does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Choice {
    /// Allow this one call.
    Once,
    /// Allow it, and do not ask the same again.
    Remembered(Remember),
    /// Refuse it.
    No,
    /// Nobody chose: there is no dialog, or it was dismissed.
    Unanswered,
}

/// Whether the call goes ahead.
#[must_use]
pub(crate) enum Settled {
    Approved(Approval),
    /// With the words for the agent that made the call.
    Refused(String),
}

/// A person's yes, which only [`Question::settle`] can make.
pub(crate) struct Approval {
    /// What the person is to be told about a yes that was for more than this call.
    pub(crate) remembered: Option<String>,
    _sealed: (),
}

impl Approval {
    /// The request that carries out a plan of the approved call.
    pub(crate) fn commit(&self, plan: String) -> Commit {
        Commit { plan, approved: true, ..Commit::default() }
    }
}

impl<'a> Question<'a> {
    pub(crate) fn new(events: &'a [Event<Place>], context: &'a Context<Place>, judgement: &'a Judgement) -> Self {
        let session = context.session.as_ref().map(|session| format!("{:?} {session}", context.agent));
        Self { events, context, judgement, patch: None, offer: Offer { session, askers: judgement.askers.clone() } }
    }

    /// For a caller whose context names no session.
    pub(crate) fn in_session(mut self, session: Option<String>) -> Self {
        self.offer.session = session;
        self
    }

    /// Events that were worked out from a patch hold the files' own text, so the patch is shown in their place.
    pub(crate) fn with_patch(self, patch: Option<&'a str>) -> Self {
        Self { patch, ..self }
    }

    /// A yes for the session, or else one for this very call, which is then used up.
    pub(crate) fn take_earlier_choice(&self) -> Option<Choice> {
        (held::redeem(self) || remembering::is_answered(&self.offer)).then_some(Choice::Once)
    }

    /// Applies a choice. A question that nobody answered is held for `hookgate approve`.
    pub(crate) fn settle(&self, choice: Choice, gateway: &Gateway) -> Result<Settled, Failure> {
        let verdict = explain(&self.judgement.verdict);
        Ok(match choice {
            Choice::Once => Settled::Approved(Approval { remembered: None, _sealed: () }),
            Choice::Remembered(how) => Settled::Approved(Approval {
                remembered: remembering::remember(&self.offer, how, gateway),
                _sealed: (),
            }),
            Choice::No => Settled::Refused(format!("The user said no, and nothing was done: {verdict}")),
            Choice::Unanswered => {
                let id = held::hold(self)?;
                Settled::Refused(format!(
                    "{verdict}\nNothing was done: this needs a person's approval. Ask the user to run hookgate approve \
                     {id} in their own terminal, then repeat exactly the same call."
                ))
            }
        })
    }
}

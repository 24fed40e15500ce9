//! Keeping a question until a person answers it with `hookgate approve`, and the answer until the call is repeated.

use hookgate_config::Dirs;
use hookgate_gateway::Gateway;
use hookgate_gateway::approvals::{self, Approvals, Binding, Held};
use hookgate_protocol::text::{one_line, shorten};
use hookgate_protocol::{Code, Context, Failure, Judgement};

use super::{Choice, Question, remembering, terminal};
use crate::wording::is_objection;

/// In characters. No command is longer.
const MOST_DETAIL: usize = 2 << 20;

fn store() -> Approvals {
    Approvals::new(&Dirs::from_env())
}

/// The session is left out, since a headless agent starts a new one for each attempt.
fn binding(question: &Question) -> Binding {
    let Context { cwd, project, agent, tool, .. } = question.context;
    let call = serde_json::to_vec(&(question.events, cwd, project, agent, tool)).unwrap_or_default();
    let Judgement { verdict, facts, .. } = question.judgement;
    let mut reasons = format!("{facts:?} {} {}", verdict.rule, verdict.reason);
    // An objection that arises after the yes was never shown.
    reasons.extend(verdict.notes.iter().filter(|note| is_objection(note)).map(|note| format!("\n{note}")));
    Binding::new(&call, &reasons)
}

/// Returns the ID that the question is held under.
pub(super) fn hold(question: &Question) -> Result<String, Failure> {
    let verdict = &question.judgement.verdict;
    let record = approvals::Question {
        agent: question.context.agent.as_deref().map(one_line).unwrap_or_default(),
        cwd: question.shown_cwd(),
        rule: one_line(&verdict.rule),
        reason: one_line(&verdict.reason),
        detail: shorten(&question.storable_text(), MOST_DETAIL).into(),
        offer: question.offer.clone(),
    };
    let binding = binding(question);
    let with_reason = |failure: Failure| Failure { message: format!("{}; {failure}", verdict.reason), ..failure };
    store().hold(&binding, record).map_err(with_reason)?;
    Ok(binding.id())
}

/// Uses up a person's approval of this very call, and says whether there was one.
pub(super) fn redeem(question: &Question) -> bool {
    store().redeem(&binding(question))
}

/// What waits for a person, newest first.
pub(crate) fn all() -> Vec<Held> {
    store().held()
}

/// How long ago a question was held, in words.
pub(crate) fn age(held: &Held) -> String {
    match held.age().as_secs() {
        seconds @ ..60 => format!("{seconds} s ago"),
        seconds @ ..3600 => format!("{} min ago", seconds / 60),
        seconds => format!("{} h ago", seconds / 3600),
    }
}

/// Puts a held question on the terminal.
pub(crate) fn ask(held: &Held) -> Choice {
    let approvals::Question { agent, cwd, detail, offer, .. } = &held.question;
    let (id, age) = (held.id(), age(held));
    terminal::choose(&format!("{detail}\n\nHeld as {id}, {age}, for {agent} in {cwd}."), "Allow it once?", offer)
}

/// Stores a yes until the agent repeats its call, and gives what there is to say about remembering it.
/// Anything else is an error, and leaves the question held.
pub(crate) fn settle(held: Held, choice: Choice, gateway: &Gateway) -> Result<Option<String>, Failure> {
    match choice {
        Choice::Once => store().approve(held).map(|()| None),
        Choice::Remembered(how) => {
            let offer = held.question.offer.clone();
            store().approve(held).map(|()| remembering::remember(&offer, how, gateway))
        }
        Choice::No | Choice::Unanswered => {
            Err(Failure::new(Code::NotApproved, format!("{} was not approved, and is still held", held.id())))
        }
    }
}

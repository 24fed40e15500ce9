//! `hookgate hook AGENT`: one event on stdin, and at most one answer on stdout.

mod codex_patch;
#[cfg(fuzzing)]
pub mod fuzzing;
mod patch;
mod paths;
mod payload;
mod reply;
mod sessions;
mod tools;
mod unified_diff;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use hookgate_config::Decision;
use hookgate_gateway::{Gateway, Place};
use hookgate_protocol::text::one_line;
use hookgate_protocol::work::{STACK_SIZE, guarded};
use hookgate_protocol::{
    Cancel, Code, Commit, Context, Event, Failure, Io, Judge, Judgement, Service, Then, Tool, Verdict,
};

use super::Agent;
use super::consent::{Asking, explain, feedback_line, local_path};
use crate::globals::Globals;
use crate::output::remark;
use crate::status;
use payload::{Dialog, Payload, Phase};
pub(super) use reply::{Answer, denial_in, encode};

/// Work is cancelled this long before the answer is due, so that running hooks are ended first.
const WIND_DOWN: Duration = Duration::from_millis(400);

/// A little under the promised time, which counts from the start of the process.
fn deadline(agent: Agent) -> Duration {
    Duration::from_millis(if agent == Agent::Bharatcode { 3700 } else { 7700 })
}

pub(super) fn run(agent: Agent, globals: &Globals) -> u8 {
    let cancel = globals.cancel().within(deadline(agent).checked_sub(WIND_DOWN));
    let patience = cancel.remaining().unwrap_or_default() + WIND_DOWN;
    let phase = Arc::new(OnceLock::new());
    let (sender, receiver) = mpsc::channel();
    // Whatever the worker is stuck on, stdin included, this thread still answers in time.
    let work = {
        let (globals, phase) = (globals.clone(), phase.clone());
        move || {
            let gateway = OnceLock::new();
            let _ = sender.send(guarded(|| {
                let given = globals.cwd.as_ref().map(|_| globals.place()).transpose()?.as_ref().and_then(local_path);
                let payload = Payload::read(agent, io::stdin().lock(), given.as_deref())?;
                let _ = phase.set(payload.phase);
                answer(agent, payload, given, gateway.get_or_init(|| globals.gateway_for_agent()), &cancel)
            }));
        }
    };
    let late = |_| Failure::new(Code::Timeout, "the deadline passed before there was a verdict");
    let result = (std::thread::Builder::new().stack_size(STACK_SIZE).spawn(work))
        .map_err(|error| Failure::io("cannot start a thread", error))
        .and_then(|_| receiver.recv_timeout(patience).map_err(late)?);
    let answer = result.unwrap_or_else(|failure| unanswered(phase.get().copied(), &failure));
    let Some(reply) = encode(agent, &answer) else { return status::OK };
    match writeln!(io::stdout(), "{reply}") {
        Ok(()) => status::OK,
        // Agents take this status, with a reason on stderr, as a refusal.
        Err(error) => {
            remark(&format!("cannot write the answer: {error}"));
            status::USAGE
        }
    }
}

/// An event whose kind is not known may have been a call, so it is refused as one.
fn unanswered(phase: Option<Phase>, failure: &Failure) -> Answer {
    let cause = one_line(&failure.message);
    match phase {
        None | Some(Phase::Before) => Answer::Deny(format!(
            "hookgate could not judge this call, so it is refused: {cause}. If that persists, ask the user to run \
             `hookgate doctor`."
        )),
        Some(phase) => Answer::Feedback(phase, format!("hookgate could not run its hooks: {cause}")),
    }
}

/// `given` is the directory named by `--cwd`.
fn answer(
    agent: Agent,
    payload: Payload,
    given: Option<PathBuf>,
    gateway: &Gateway,
    cancel: &Cancel,
) -> Result<Answer, Failure> {
    if payload.phase == Phase::Other || payload.is_own_tool {
        return Ok(Answer::Silence);
    }
    let project = given.unwrap_or_else(|| sessions::project(agent, &payload));
    let mut context = Context {
        cwd: Some(Place::local(&payload.cwd)),
        project: Some(Place::local(project)),
        agent: Some(agent.name().into()),
        session: payload.session.clone(),
        ..Context::default()
    };
    let mut io = Io::quiet(cancel.clone());
    if payload.phase == Phase::SessionStart {
        return notify(Phase::SessionStart, Event::SessionStart, context, gateway, &mut io);
    }
    let call = match (tools::translate(agent, &payload), payload.phase) {
        (Ok(call), _) => call,
        (Err(refusal), Phase::Before) if refusal.code == Code::Denied => return Ok(Answer::Deny(refusal.message)),
        (Err(failure), Phase::Before) => return Err(failure),
        (Err(_), _) => tools::Call::other(payload.cwd.clone()),
    };
    // Where the events say all, the arguments would only repeat them, along with remarks that differ on each retry.
    let args = if call.is_opaque() || payload.phase != Phase::Before { payload.input } else { Default::default() };
    context.tool = Some(Tool { name: payload.tool, args, op: call.events.first().map(|event| event.name().into()) });
    context.cwd = Some(Place::local(&call.cwd));
    if payload.phase != Phase::Before {
        let changed = call.written().into_iter().map(Place::local).collect();
        return notify(payload.phase, Event::After { changed, error: payload.error }, context, gateway, &mut io);
    }
    let placed = |event: Event<PathBuf>| event.map_paths(&mut |path| Ok::<_, Failure>(Place::local(path)));
    let events = call.events.into_iter().map(placed).collect::<Result<Vec<_>, _>>()?;
    decide(&events, call.patch.as_deref(), &context, payload.dialog, gateway, &mut io)
}

/// Fires the hooks that follow a tool or open a session.
fn notify(
    phase: Phase,
    event: Event<Place>,
    context: Context<Place>,
    gateway: &Gateway,
    io: &mut Io,
) -> Result<Answer, Failure> {
    let judgement = gateway.judge(Judge::new(event, context, Then::Advise), io)?;
    let feedback = judgement.outcome.iter().flat_map(|outcome| &outcome.feedback).map(feedback_line);
    let notes = judgement.verdict.notes.iter().map(|note| format!("hookgate: {}", one_line(note)));
    let text = feedback.chain(notes).collect::<Vec<_>>().join("\n");
    Ok(if text.is_empty() { Answer::Silence } else { Answer::Feedback(phase, text) })
}

fn decide(
    events: &[Event<Place>],
    patch: Option<&str>,
    context: &Context<Place>,
    dialog: Dialog,
    gateway: &Gateway,
    io: &mut Io,
) -> Result<Answer, Failure> {
    let mut whole = Judgement::from(Verdict::built_in(Decision::Allow, "", String::new()));
    let mut plans = Vec::new();
    for event in events {
        let part = gateway.judge(Judge::new(event.clone(), context.clone(), Then::Advise), io)?;
        if part.verdict.decision == Decision::Deny {
            return Ok(Answer::Deny(explain(&part.verdict)));
        }
        plans.extend(part.plan.filter(|_| part.verdict.decision == Decision::Ask));
        whole.facts = whole.facts.into_iter().chain(part.facts).reduce(|all, more| all + &more);
        whole.verdict.absorb(part.verdict);
    }
    let asking = Asking { events, context, judgement: &whole, patch };
    if whole.verdict.decision == Decision::Allow {
        // Stdout must stay empty; agents keep stderr for their user.
        whole.verdict.notes.iter().for_each(|note| remark(&one_line(note)));
        Ok(Answer::Silence)
    } else if dialog == Dialog::Present {
        Ok(Answer::Ask(explain(&whole.verdict)))
    } else if asking.redeem() {
        plans.into_iter().try_for_each(|plan| gateway.commit(Commit { plan, approved: true }, io).map(drop))?;
        Ok(Answer::Silence)
    } else {
        asking.hold().map(if dialog == Dialog::Absent { Answer::Deny } else { Answer::Ask })
    }
}

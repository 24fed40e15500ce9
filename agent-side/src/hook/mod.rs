//! `hookgate hook AGENT`: one event on stdin, and at most one answer on stdout, before the agent gives up.

mod answering;
mod asked;
mod masking;

use std::io;
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::Duration;

use hookgate_protocol::text::one_line;
use hookgate_protocol::work::{STACK_SIZE, guarded};
use hookgate_protocol::{Code, Failure, Io, lock};
use serde_json::Value;

use crate::adapter::CommandHook;
use crate::adapter::answer::Answer;
use crate::adapter::event::{AgentEvent, Phase};
use crate::globals::Globals;
use crate::output::print_with;
use crate::status;
use crate::workplace::given_directory;

/// Work is cancelled this long before the answer is due, so that running hooks are ended first.
const TIME_TO_CLEAN_UP: Duration = Duration::from_millis(400);

/// How far the work has got, for the answer if it gets no further.
#[derive(Default)]
struct Progress {
    /// Set as soon as the event has been read.
    phase: OnceLock<Phase>,
    /// What the model is to get in place of the tool's output.
    replacement: Mutex<Option<Value>>,
}

/// Returns the exit status.
pub(crate) fn run(agent: &'static dyn CommandHook, globals: &Globals) -> u8 {
    let progress = Arc::new(Progress::default());
    let answer = answer_in_time(agent, globals.clone(), progress.clone())
        .unwrap_or_else(|failure| answer_to_failure(progress.phase.get().copied(), &failure));
    let answer = with_replacement(answer, lock(&progress.replacement).take());
    let Some(reply) = agent.encode(&answer) else { return status::OK };
    // Agents take the second status, with a reason on stderr, as a refusal.
    if print_with(|out| writeln!(out, "{reply}")) { status::OK } else { status::USAGE }
}

/// Works on another thread, so that this one returns in time whatever that is stuck on, stdin included.
fn answer_in_time(
    agent: &'static dyn CommandHook,
    globals: Globals,
    progress: Arc<Progress>,
) -> Result<Answer, Failure> {
    let cancel = globals.cancel().within(agent.deadline().checked_sub(TIME_TO_CLEAN_UP));
    let timeout = cancel.remaining().unwrap_or_default() + TIME_TO_CLEAN_UP;
    let (sender, receiver) = mpsc::channel();
    let work = move || {
        let gateway = globals.gateway_for_agent();
        let answer = guarded(|| {
            let given_directory = given_directory(&globals)?;
            let event = AgentEvent::read(agent, io::stdin().lock(), given_directory.as_deref())?;
            progress.phase.get_or_init(|| event.phase);
            answering::answer(agent, event, given_directory, &progress, &gateway, &mut Io::quiet(cancel))
        });
        // Nobody receives an answer that is late.
        let _ = sender.send(answer);
    };
    let thread = std::thread::Builder::new().stack_size(STACK_SIZE);
    thread.spawn(work).map_err(|error| Failure::io("cannot start a thread", error))?;
    let late = |_| Failure::new(Code::Timeout, "the deadline passed before there was a verdict");
    receiver.recv_timeout(timeout).map_err(late)?
}

fn with_replacement(answer: Answer, output: Option<Value>) -> Answer {
    let Some(output) = output else { return answer };
    let (for_model, for_person) = match answer {
        Answer::Feedback(_, text) | Answer::Ask(text) | Answer::Deny(text) => (text, String::new()),
        Answer::Warning { for_model, for_person, .. } | Answer::Replace { for_model, for_person, .. } => {
            (for_model, for_person)
        }
        Answer::Silence => Default::default(),
    };
    Answer::Replace { output, for_model, for_person }
}

/// An event whose phase is not known may have been a call, so it is refused as one.
fn answer_to_failure(phase: Option<Phase>, failure: &Failure) -> Answer {
    let cause = one_line(&failure.message);
    match phase {
        None | Some(Phase::Before) => Answer::Deny(format!(
            "hookgate could not judge this call, so it is refused: {cause}. If that persists, ask the user to run \
             `hookgate doctor`."
        )),
        Some(phase @ (Phase::After | Phase::Failed | Phase::SessionStart | Phase::Other)) => {
            Answer::Feedback(phase, format!("hookgate could not run its hooks: {cause}"))
        }
    }
}

//! Follows scripts, lists and pipelines.

use std::mem::take;
use std::rc::Rc;
use std::slice;

use hookgate_config::commands::{self, Handler, Program};

use super::step;
use crate::analysis::{Analysis, Context};
use crate::state::{self, Flow, Input, State, Status};
use crate::syntax::{Command, List, Pipeline, Runs, Step, literal};

/// States divided by how the last command ended. One whose status is not known is in both.
pub(super) struct Fork {
    pub(super) taken: Vec<State>,
    pub(super) passed: Vec<State>,
}

/// Follows a script in a shell of its own, with its traps, and gives its status.
pub(super) fn subshell(analysis: &mut Analysis, lists: &[List], mut state: State) -> Status {
    state.traps.clear();
    let context = Context { in_loop: false, ..analysis.context };
    let states = analysis.within(context, |analysis| script(analysis, lists, vec![state]));
    let statuses = states.iter().map(|state| state.status);
    let status = statuses.reduce(|one, other| if one == other { one } else { Status::Unknown });
    run_traps(analysis, states);
    status.unwrap_or_default()
}

/// For a shell that ends in one of these states.
pub(super) fn run_traps(analysis: &mut Analysis, states: Vec<State>) {
    for mut state in states {
        state.flow = Flow::Running;
        for trap in take(&mut state.traps) {
            if let Some(script) = analysis.parse(&trap, state.options.dialect) {
                analysis.nested(|analysis| subshell(analysis, &script, state.clone()));
            }
        }
    }
}

/// Gives every state that the script could leave.
pub(super) fn script(analysis: &mut Analysis, lists: &[List], mut states: Vec<State>) -> Vec<State> {
    let follow = |analysis: &mut Analysis| {
        for List { pipelines, in_background } in lists {
            if *in_background {
                in_own_shell(analysis, states.clone(), |analysis, states| list(analysis, pipelines, states));
                forget_status(&mut states);
            } else {
                states = list(analysis, pipelines, states);
            }
        }
        states
    };
    analysis.nested(follow).unwrap_or_default()
}

/// Follows a script in the current shell, as `eval` and functions do. Gives the states besides the one left in `state`.
pub(super) fn inline(analysis: &mut Analysis, lists: &[List], state: &mut State) -> Vec<State> {
    let mut states = script(analysis, lists, vec![state.clone()]);
    if let Some(last) = states.pop() {
        *state = last;
    }
    states
}

/// For a background list or a step of a pipeline, whose shell starts without traps and ends with it.
fn in_own_shell(
    analysis: &mut Analysis,
    mut states: Vec<State>,
    follow: impl FnOnce(&mut Analysis, Vec<State>) -> Vec<State>,
) {
    states.iter_mut().for_each(|state| state.traps.clear());
    let states = follow(analysis, states);
    run_traps(analysis, states);
}

fn forget_status(states: &mut [State]) {
    states.iter_mut().filter(|state| state.is_running()).for_each(|state| state.status = Status::Unknown);
}

fn list(analysis: &mut Analysis, pipelines: &[Pipeline], mut states: Vec<State>) -> Vec<State> {
    for (position, Pipeline { runs, negated, steps }) in pipelines.iter().enumerate() {
        let Fork { taken, passed } = match runs {
            Runs::OnSuccess => fork(analysis, states, Status::Succeeded, true),
            Runs::OnFailure => fork(analysis, states, Status::Failed, true),
            Runs::Always => {
                // States that differ only in the last status become one.
                forget_status(&mut states);
                let (taken, passed) = merged(analysis, states).into_iter().partition(State::is_running);
                Fork { taken, passed }
            }
        };
        let in_condition = analysis.context.in_condition || *negated || position + 1 < pipelines.len();
        // A compound command that fails in a test of its own does not end the shell.
        let is_plain = steps.first().is_some_and(|step| matches!(step.command, Command::Simple(_) | Command::Test(_)));
        states = analysis.within(Context { in_condition, ..analysis.context }, |analysis| {
            branch(analysis, taken, &passed, |analysis, states| pipeline(analysis, steps, states))
        });
        for state in &mut states {
            if *negated {
                state.status = state.status.negated();
            } else if state.status == Status::Failed && state.options.exit_on_error && is_plain && !in_condition {
                state.flow = Flow::Exiting;
            }
        }
        states.extend(passed);
        states = merged(analysis, states);
    }
    states
}

pub(super) fn merged(analysis: &mut Analysis, states: Vec<State>) -> Vec<State> {
    if let [first, others @ ..] = states.as_slice() {
        let differing = others.iter().filter(|other| !Rc::ptr_eq(&first.variables, &other.variables));
        analysis.spend(differing.map(State::weight).sum());
    }
    state::merge(states)
}

/// Takes the states whose status is `wanted`. With `trusting`, a command that is expected to succeed is taken to.
pub(super) fn fork(analysis: &mut Analysis, states: Vec<State>, wanted: Status, trusting: bool) -> Fork {
    let (mut taken, mut passed) = (Vec::new(), Vec::new());
    for state in states {
        match state.status {
            _ if !state.is_running() => passed.push(state),
            Status::Expected if trusting && wanted == Status::Succeeded => taken.push(state),
            Status::Expected | Status::Unknown => {
                analysis.output.forked = true;
                taken.push(State { status: wanted, ..state.clone() });
                passed.push(State { status: wanted.negated(), ..state });
            }
            known if known == wanted => taken.push(state),
            _ => passed.push(state),
        }
    }
    Fork { taken, passed }
}

/// Follows code in the states that reach it.
/// If none does, and it is not a script's, it is followed all the same, as unreached, in one of `others`.
pub(super) fn branch(
    analysis: &mut Analysis,
    taken: Vec<State>,
    others: &[State],
    follow: impl FnOnce(&mut Analysis, Vec<State>) -> Vec<State>,
) -> Vec<State> {
    let Some(other) = others.first().filter(|_| taken.is_empty()) else { return follow(analysis, taken) };
    if analysis.is_in_script() {
        return Vec::new();
    }
    let stand_in = State { flow: Flow::Running, ..other.clone() };
    // A client of an enforced host could change the outcome of a test between judging and running.
    let context = Context { unreached: !analysis.scrutiny().enforced, ..analysis.context };
    let was_disturbed = analysis.planned.disturbed;
    analysis.without_text(|analysis| drop(analysis.within(context, |analysis| follow(analysis, vec![stand_in]))));
    analysis.planned.disturbed = was_disturbed;
    Vec::new()
}

fn pipeline(analysis: &mut Analysis, steps: &[Step], mut states: Vec<State>) -> Vec<State> {
    let Some((last, earlier)) = steps.split_last() else { return states };
    if earlier.is_empty() {
        return states.into_iter().flat_map(|state| step::follow(analysis, last, state)).collect();
    }
    // Each step runs in a shell of its own, and reads what the one before prints.
    for state in &mut states {
        let last_consumer = steps.iter().rposition(|step| acts_on_input(step, state)).unwrap_or(0);
        let mut input = state.input.clone();
        for (position, step) in earlier.iter().enumerate() {
            let (is_used, inner) =
                (analysis.output.is_used || position < last_consumer, State { input, ..state.clone() });
            let (text, carried) = analysis.capture(is_used, |analysis| piped(analysis, step, inner));
            input = Some(Input::carrying(text, carried));
        }
        piped(analysis, last, State { input, ..state.clone() });
        state.status = Status::Unknown;
    }
    states
}

fn piped(analysis: &mut Analysis, step: &Step, state: State) {
    in_own_shell(analysis, vec![state], |analysis, states| pipeline(analysis, slice::from_ref(step), states));
}

/// Whether a step of a pipeline could turn its input into operands or commands.
fn acts_on_input(step: &Step, state: &State) -> bool {
    let Command::Simple(simple) = &step.command else { return true };
    let Some(name) = simple.words.first().and_then(|word| literal(word)).map(|path| path.base_name()) else {
        return true;
    };
    let acts = |program: &Program| {
        program.wraps.is_some()
            || matches!(program.handler, Some(Handler::Xargs | Handler::Shell | Handler::Ssh | Handler::Rsync))
    };
    name.is_one_of("read mapfile readarray")
        || state.functions.contains_key(&name)
        || name.known().and_then(commands::program).is_some_and(acts)
}

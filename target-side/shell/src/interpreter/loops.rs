//! Follows `while`, `until` and `for`.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::mem::take;
use std::slice;

use super::compound::condition;
use super::expand;
use super::lists::{Fork, branch, merged, script};
use crate::analysis::{Analysis, Context, STEP_WORK};
use crate::state::{Flow, Input, State, Status};
use crate::syntax::{Branch, List, Loop};
use crate::variables;
use crate::word::{Position, Unknown, Word};

/// A loop over more numbers than this is followed once, for any number.
const MOST_COUNTED: usize = 16;
/// A loop whose end cannot be foreseen is followed as it starts, and once more for all its later rounds.
const BLIND_ROUNDS: usize = 2;

fn resume(states: &mut [State], flow: Flow) {
    states.iter_mut().filter(|state| state.flow == flow).for_each(|state| state.flow = Flow::Running);
}

/// How far stdin has been read, in the state that has read least.
fn input_position(states: &[State]) -> Option<Position> {
    states.iter().filter_map(|state| Some(state.input.as_ref()?.position)).min()
}

/// How far the shell's own arguments have been taken, in the state that has taken fewest.
fn arguments_taken(states: &[State]) -> Option<(Reverse<usize>, usize)> {
    states.iter().map(|state| (Reverse(state.positional.len()), state.options_taken)).min()
}

fn has_several_lines(state: &State) -> bool {
    let line_ends = ['\n', '\0'];
    let Some(mut rest) = state.input.as_ref().map(Input::rest) else { return false };
    rest.skip_to(line_ends);
    while rest.eat(line_ends) {}
    !rest.is_empty()
}

/// A loop that reads known input or arguments is followed round by round. Any other is followed twice, the second time
/// with everything that the first round changed made unknown.
pub(super) fn repeat(analysis: &mut Analysis, each: &Branch, until: bool, start: State) -> Vec<State> {
    let wanted = Status::of(Some(!until));
    let several_lines = LazyCell::new(|| has_several_lines(&start));
    let (mut done, mut states, mut blind_rounds) = (Vec::new(), vec![start.clone()], 0);
    while blind_rounds < BLIND_ROUNDS && !states.is_empty() && analysis.spend(STEP_WORK) {
        let (before, taken_before) = (input_position(&states), arguments_taken(&states));
        let Fork { taken, passed } = condition(analysis, &each.condition, states, wanted);
        let reads = input_position(&taken) > before;
        let in_bulk = analysis.context.in_bulk || reads && *several_lines;
        // A body that never runs is followed once, as unreached.
        let is_first_round = done.is_empty() && before == input_position(slice::from_ref(&start));
        let others = if is_first_round { passed.as_slice() } else { &[] };
        states = analysis.within(Context { in_loop: true, in_bulk, ..analysis.context }, |analysis| {
            branch(analysis, taken, others, |analysis, states| script(analysis, &each.body, states))
        });
        done.extend(passed);
        resume(&mut states, Flow::Continuing);
        done.extend(states.extract_if(.., |state| !state.is_running()));
        done = merged(analysis, done);
        if !reads && arguments_taken(&states) <= taken_before {
            blind_rounds += 1;
            states.retain(|after| has_moved_on(after, &start));
            done.extend(states.iter().cloned());
            states.iter_mut().for_each(|after| loosen(analysis, after, &start));
        }
    }
    if done.is_empty() {
        done.push(start.clone());
    }
    resume(&mut done, Flow::Breaking);
    done.iter_mut().for_each(|state| state.status = Status::Unknown);
    done
}

/// Whether another round could do anything that the last did not.
fn has_moved_on(after: &State, before: &State) -> bool {
    after.cwd != before.cwd || after.variables != before.variables || after.positional != before.positional
}

/// Counters stay numbers, and a variable that the round set for the first time will be set the same way again.
fn loosen(analysis: &mut Analysis, after: &mut State, before: &State) {
    analysis.spend(after.weight());
    let exact = after.variables.clone();
    after.blur(before);
    for (name, variable) in exact.iter() {
        if variable.values.iter().all(Word::is_number) || !before.variables.contains_key(name) {
            *after.variable_mut(name) = variable.clone();
        }
    }
}

pub(super) fn iterate(analysis: &mut Analysis, header: &Loop, body: &[List], mut start: State) -> Vec<State> {
    let (name, mut values) = match header {
        Loop::Over { name, words: Some(words) } => (name.as_str(), expand(analysis, &mut start).all(words)),
        Loop::Over { name, words: None } => (name.as_str(), variables::values(analysis, &start, "@")),
        Loop::Counting(expression) => {
            expand(analysis, &mut start).arithmetic(expression);
            ("_", vec![Word::default(); BLIND_ROUNDS])
        }
    };
    let carried = analysis.take_carried_by(&values);
    analysis.secrets.hold(name.into(), carried);
    let mut notes = take(&mut analysis.notes);
    let matches = take(&mut notes.matches);
    analysis.secrets.lose_sight_of(notes.into_carried());
    if values.len() > MOST_COUNTED && values.iter().all(|value| value.parse::<u64>().is_some()) {
        values = vec![Unknown::Number.into()];
    }
    let mut states = vec![start];
    if values.is_empty() {
        branch(analysis, Vec::new(), &states, |analysis, states| script(analysis, body, states));
    }
    for value in values {
        if !analysis.spend(STEP_WORK) || !states.iter().any(State::is_running) {
            break;
        }
        for state in states.iter_mut().filter(|state| state.is_running()) {
            variables::assign(analysis, state, name, vec![value.clone()]);
        }
        let in_bulk = analysis.context.in_bulk || matches.contains(&value);
        let context = Context { in_loop: true, in_bulk, ..analysis.context };
        states = analysis.within(context, |analysis| script(analysis, body, states));
        resume(&mut states, Flow::Continuing);
    }
    resume(&mut states, Flow::Breaking);
    states
}

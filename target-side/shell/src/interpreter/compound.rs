//! Follows one command of any kind, and `if` and `case` in particular.

use std::rc::Rc;
use std::slice;

use super::lists::{Fork, branch, fork, merged, script, subshell};
use super::{conditions, expand, loops, step};
use crate::analysis::{Analysis, Context};
use crate::state::{Function, State, Status};
use crate::syntax::{Arm, Branch, Command, List, RawWord, Script};
use crate::word::Word;

const WORK_PER_FUNCTION: usize = 32;

pub(super) fn follow(analysis: &mut Analysis, command: &Command, mut state: State) -> Vec<State> {
    match command {
        Command::Simple(simple) => return step::simple(analysis, simple, state),
        Command::Group(lists) => return script(analysis, lists, vec![state]),
        Command::If { branches, otherwise } => return conditional(analysis, branches, otherwise, state),
        Command::While { until, branch } => return loops::repeat(analysis, branch, *until, state),
        Command::For { header, body } => return loops::iterate(analysis, header, body, state),
        Command::Case { subject, arms } => return select(analysis, subject, arms, state),
        Command::Subshell(lists) => state.status = subshell(analysis, lists, state.clone()),
        Command::Test(words) => {
            state.status = Status::of(conditions::extended_test(analysis, words, &mut state));
            // A test shows nothing of its words.
            analysis.notes.carried.clear();
        }
        Command::Arithmetic(expression) => {
            let mut expander = expand(analysis, &mut state);
            let expression = expander.text(expression);
            expander.evaluate(&expression);
            state.status = Status::of(conditions::arithmetic(&expression));
        }
        Command::Function { name, body } => define(analysis, name, body, &mut state),
    }
    vec![state]
}

fn define(analysis: &mut Analysis, name: &Word, body: &Rc<Script>, state: &mut State) {
    if name == "command_not_found_handle" {
        // The shell calls this one by itself.
        subshell(analysis, body, state.clone());
    }
    let function = Function { body: body.clone(), script: analysis.recorder.script.clone() };
    let copied = if Rc::strong_count(&state.functions) > 1 { state.functions.len() } else { 0 };
    analysis.spend(WORK_PER_FUNCTION * copied);
    Rc::make_mut(&mut state.functions).insert(name.clone(), function);
}

/// Follows a condition, and takes the states in which it ends as `wanted`.
pub(super) fn condition(analysis: &mut Analysis, lists: &[List], states: Vec<State>, wanted: Status) -> Fork {
    let context = Context { in_condition: true, ..analysis.context };
    let states = analysis.within(context, |analysis| script(analysis, lists, states));
    fork(analysis, states, wanted, false)
}

fn conditional(analysis: &mut Analysis, branches: &[Branch], otherwise: &[List], state: State) -> Vec<State> {
    let (mut done, mut pending) = (Vec::new(), vec![state]);
    for Branch { condition: test, body } in branches {
        let (is_reached, mut untaken) = (!pending.is_empty(), Vec::new());
        let finished = branch(analysis, pending, &done, |analysis, states| {
            let Fork { taken, passed } = condition(analysis, test, states, Status::Succeeded);
            untaken = passed;
            branch(analysis, taken, &untaken, |analysis, states| script(analysis, body, states))
        });
        done.extend(finished);
        done = merged(analysis, done);
        pending = if is_reached { untaken } else { Vec::new() };
    }
    pending.iter_mut().for_each(|state| state.status = Status::Succeeded);
    let finished = branch(analysis, pending, &done, |analysis, states| script(analysis, otherwise, states));
    done.extend(finished);
    done
}

fn select(analysis: &mut Analysis, subject: &RawWord, arms: &[Arm], mut state: State) -> Vec<State> {
    let subject = expand(analysis, &mut state).text(subject);
    let (mut done, mut is_settled) = (Vec::new(), false);
    for Arm { patterns, is_fallen_into, body } in arms {
        let mut expander = expand(analysis, &mut state);
        let outcomes: Vec<Option<bool>> = patterns.iter().map(|pattern| expander.matches(pattern, &subject)).collect();
        // An arm that is fallen into is followed whatever the subject, so it settles nothing for later arms.
        let surely_matches = outcomes.contains(&Some(true));
        let may_run = *is_fallen_into || !is_settled && outcomes.iter().any(|outcome| *outcome != Some(false));
        analysis.output.forked |= may_run && !surely_matches;
        is_settled |= surely_matches;
        let taken = if may_run { vec![state.clone()] } else { Vec::new() };
        done.extend(branch(analysis, taken, slice::from_ref(&state), |analysis, states| {
            script(analysis, body, states)
        }));
        done = merged(analysis, done);
    }
    done.extend((!is_settled).then_some(state));
    done
}

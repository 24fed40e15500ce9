//! Follows one step: its redirections, assignments and words.

use std::mem::{replace, take};
use std::rc::Rc;

use super::{compound, declarations, expand, lists, run, scripts, secrets};
use crate::analysis::{Analysis, Context, STEP_WORK};
use crate::carried::{Carried, Flow as SecretFlow};
use crate::effect::Act;
use crate::files::Files;
use crate::host::Host;
use crate::state::{Flow, Function, Input, State, Status};
use crate::syntax::{List, RawWord, Redirect, Simple, Step, Target};
use crate::word::{Unknown, Word};

/// What copying one trap, hidden variable or pushed directory costs.
const CARRYING_WORK: usize = 16;

/// Where a step's standard streams lead, if its redirections say.
#[derive(Default)]
struct Streams {
    input: Option<Input>,
    output: Option<OutputFile>,
}

struct OutputFile {
    path: Word,
    act: Act,
}

pub(super) fn follow(analysis: &mut Analysis, step: &Step, state: State) -> Vec<State> {
    let carried = state.traps.len() + state.shadowed.len() + state.pushed_directories.len();
    let work = if analysis.host.is_cancelled() { usize::MAX } else { STEP_WORK + CARRYING_WORK * carried };
    if !analysis.spend(work) {
        return vec![state];
    }
    let (outer_step, outer_notes) = (analysis.recorder.step.clone(), take(&mut analysis.notes));
    step.text.iter().for_each(|text| analysis.recorder.begin_step(text));
    let states = redirected(analysis, step, state);
    analysis.recorder.step = outer_step;
    let left = replace(&mut analysis.notes, outer_notes).into_carried();
    analysis.secrets.lose_sight_of(left);
    states
}

fn redirected(analysis: &mut Analysis, step: &Step, mut state: State) -> Vec<State> {
    let (mut streams, before) = (Streams::default(), analysis.recorder.effect_count());
    for redirect in &step.redirects {
        streams.redirect(analysis, redirect, &mut state);
    }
    analysis.recorder.count_as_redirections(before);
    let outer_input = streams.input.map(|input| state.input.replace(input));
    let mut states = Vec::new();
    match streams.output {
        Some(OutputFile { path, act }) => {
            let is_seen = path.is_one_of("/dev/fd/2 /dev/stderr");
            let (text, carried) = analysis.capture(false, |analysis| {
                analysis.output.is_diverted |= !is_seen;
                states = compound::follow(analysis, &step.command, state);
            });
            if is_seen {
                analysis.secrets.show(carried);
            } else if path != "/dev/null" {
                Files::new(analysis, &State::default()).write_secrets(&path, carried);
            }
            let mut files = Files::new(analysis, &State::default());
            if act == Act::Edit { files.append(&path, text) } else { files.store(&path, text) }
        }
        None => states = compound::follow(analysis, &step.command, state),
    }
    // `exec <file` keeps its redirection.
    if let Some(input) = outer_input.filter(|_| !step.starts_with("exec ")) {
        states.iter_mut().for_each(|state| state.input = input.clone());
    }
    states
}

/// bash connects to a host for such a path, which no list of programs has permitted.
fn note_connection(analysis: &mut Analysis, path: &Word) {
    let scrutiny = analysis.scrutiny();
    if scrutiny.strict && scrutiny.enforced && (path.starts_with("/dev/tcp/") || path.starts_with("/dev/udp/")) {
        analysis.recorder.doubt("commands.redirection", "no rule permits a redirection to the network; leave it out");
    }
}

impl Streams {
    fn redirect(&mut self, analysis: &mut Analysis, redirect: &Redirect, state: &mut State) {
        let mut carried = Carried::new();
        let input = match &redirect.target {
            Target::Text(word) => expand(analysis, state).text(word) + "\n",
            Target::Document(body) => body.get().map(|body| expand(analysis, state).text(body)).unwrap_or_default(),
            Target::Read(word) => {
                let paths = expand(analysis, state).fields(word);
                paths.iter().for_each(|path| note_connection(analysis, path));
                carried = analysis.take_carried_by(&paths);
                let mut files = Files::new(analysis, state);
                paths.iter().for_each(|path| carried.extend(files.read_following(path)));
                paths.first().map(|path| files.content(path)).unwrap_or_default()
            }
            Target::Write(word) | Target::Append(word) | Target::Duplicate(word) => {
                return self.write(analysis, redirect, word, state);
            }
        };
        carried.extend(take(&mut analysis.notes.carried).into_iter().map(SecretFlow::blurred));
        if redirect.descriptor == Some(0) && analysis.spend(input.cost()) {
            self.input = Some(Input::carrying(input, carried));
        } else {
            analysis.secrets.lose_sight_of(carried);
        }
    }

    fn write(&mut self, analysis: &mut Analysis, redirect: &Redirect, word: &RawWord, state: &mut State) {
        let act = if matches!(redirect.target, Target::Append(_)) { Act::Edit } else { Act::Write };
        for mut path in expand(analysis, state).fields(word) {
            let is_number = path.is_exact() && path.trim_end('-').is_number();
            if is_number && matches!(redirect.target, Target::Duplicate(_)) {
                path = Word::from("/dev/fd/") + &path;
            }
            note_connection(analysis, &path);
            let mut files = Files::new(analysis, state);
            if act == Act::Edit {
                files.add_to(&path)
            } else {
                files.touch(act, &path)
            }
            match redirect.descriptor {
                None | Some(1) if !path.is_one_of("/dev/stdout /dev/fd/1") => {
                    self.output = Some(OutputFile { path: state.absolute(&path), act });
                }
                Some(0) => self.input = Some(Input::new(Unknown::Any)),
                _ => {}
            }
        }
    }
}

pub(super) fn simple(analysis: &mut Analysis, simple: &Simple, mut state: State) -> Vec<State> {
    state.status = Status::Expected;
    let argv = expand(analysis, &mut state).all(&simple.words);
    secrets::trace(
        analysis,
        state.options,
        analysis.notes.carried_by_word.iter().flat_map(|(_, it)| it.clone()).collect(),
    );
    // Later steps are still followed, since the agent's own shell may have the variable after all.
    if declarations::shell_would_stop(analysis) {
        let unreached = Context { unreached: true, ..analysis.context };
        analysis.within(unreached, |analysis| run::run(analysis, &argv, &mut state.clone()));
        return vec![state];
    }
    let Some(name) = argv.first() else {
        if simple.assignments.is_empty() {
            // `$(<file)` prints the file.
            analysis.output.carried.extend(state.carried_by_input());
        }
        simple.assignments.iter().for_each(|assignment| declarations::assign(analysis, assignment, &mut state));
        analysis.planned.assigned.extend(simple.assignments.iter().map(|assignment| assignment.name.clone()));
        return vec![state];
    };
    // Assignments before a command hold for that command alone.
    let mut hidden = Vec::new();
    for assignment in &simple.assignments {
        hidden.push((assignment.name.clone(), state.variables.get(&assignment.name).cloned()));
        declarations::assign(analysis, assignment, &mut state);
        state.variable_mut(&assignment.name).exported = true;
    }
    let mut states = match state.functions.get(name).cloned() {
        Some(Function { body, script: None }) => call(analysis, &body, &argv, &mut state),
        Some(Function { body, script: Some(origin) }) => {
            scripts::in_this_shell(analysis, origin, name, &mut state, |analysis, state| {
                call(analysis, &body, &argv, state)
            })
        }
        None if declarations::declare(analysis, &argv, &simple.declared, &mut state) => Vec::new(),
        None => run::run(analysis, &argv, &mut state),
    };
    states.insert(0, state);
    for (name, earlier) in hidden.into_iter().rev() {
        states.iter_mut().for_each(|state| state.restore(name.clone(), earlier.clone()));
    }
    states
}

/// Follows a function. Gives the states besides the one left in `state`.
fn call(analysis: &mut Analysis, body: &[List], argv: &[Word], state: &mut State) -> Vec<State> {
    let carried = analysis.take_carried_by(argv);
    analysis.secrets.hold("@".into(), carried);
    let (positional, shadowed) = (replace(&mut state.positional, Rc::new(argv.to_vec())), take(&mut state.shadowed));
    let in_bulk = analysis.context.in_bulk || !analysis.notes.matches.is_empty();
    let context = Context { in_function: true, in_loop: false, in_bulk, ..analysis.context };
    let mut others = analysis.within(context, |analysis| lists::inline(analysis, body, state));
    for state in others.iter_mut().chain([state]) {
        for (name, earlier) in replace(&mut state.shadowed, shadowed.clone()).into_iter().rev() {
            state.restore(name, earlier);
        }
        state.positional = positional.clone();
        if state.flow == Flow::Returning {
            state.flow = Flow::Running;
        }
    }
    others
}

//! Follows a command whose words are known: finds out what they name, and records it.

use hookgate_config::commands::{Handler, Role};

use super::scripts::ScriptFile;
use super::shells::Shell;
use super::{builtins, conditions, declarations, effects, wrappers};
use crate::analysis::{Analysis, Location, STEP_WORK};
use crate::effect::Effect;
use crate::files::Files;
use crate::programs::{self, Call, Findings};
use crate::rules::without_gnu_prefix;
use crate::state::{State, Status};
use crate::variables;
use crate::word::{Unknown, Word};

/// Follows a command that another program starts, where it cannot change this shell.
pub(super) fn start(analysis: &mut Analysis, argv: &[Word], mut state: State) {
    analysis.nested(|analysis| run(analysis, argv, &mut state));
}

/// Gives the states that it could leave besides the one left in `state`, as a `cd` that may fail does.
pub(super) fn run(analysis: &mut Analysis, argv: &[Word], state: &mut State) -> Vec<State> {
    let Some((path, words)) = argv.split_first() else { return Vec::new() };
    if !analysis.spend(STEP_WORK + argv.iter().map(|word| 8 + word.cost()).sum::<usize>()) {
        return Vec::new();
    }
    if let Some(others) = builtins::follow(analysis, argv, state) {
        return others;
    }
    if analysis.context.includes_file && words.is_empty() && path.is_only(Unknown::SOME_FILE) {
        return included_file(analysis, path, state);
    }
    // zsh finds `=rm` on the PATH.
    let name = if state.options.is_zsh() { path.trim_start('=').base_name() } else { path.base_name() };
    if name.is_unknown() {
        doubt_unknown_program(analysis, &name);
        return Vec::new();
    }
    let name = name.spelt_out();
    program(analysis, &Call::new(path, without_gnu_prefix(&name), words, analysis, state), state)
}

/// For a file whose content stands among other shell text.
fn included_file(analysis: &mut Analysis, content: &Word, state: &mut State) -> Vec<State> {
    let part = content.unknown_parts().next().filter(|_| !analysis.context.is_permitted);
    if let Some(script) = part.and_then(|part| ScriptFile::behind(part, &Files::new(analysis, state))) {
        return script.source(analysis, &[], state);
    }
    // It could have set or changed anything.
    (state.options.sourced, state.status, analysis.planned.disturbed) = (true, Status::Unknown, true);
    analysis.cannot_foresee(&state.cwd);
    Vec::new()
}

fn doubt_unknown_program(analysis: &mut Analysis, name: &Word) {
    let (rule, reason) = if name.has_part(Unknown::Download) {
        ("shell.download", "a download would be run as a command, unseen; save it, read it, then run it")
    } else {
        ("shell.unknown-program", "which program would run cannot be known before it runs; name it")
    };
    analysis.recorder.doubt(rule, reason);
}

fn program(analysis: &mut Analysis, call: &Call, state: &mut State) -> Vec<State> {
    let mut findings = programs::first_findings(call, state, analysis.planned.hijacker.clone());
    // A program that is known to do something is taken to get it done.
    let is_known_to_act = !call.program.look_only && !call.program.names.is_empty();
    state.status = if is_known_to_act { Status::Expected } else { Status::Unknown };
    if call.path.contains('/') {
        Shell { analysis, call, findings: &mut findings }.script_by_path(state);
    }
    let roles = call.roles();
    let others = match roles.iter().rfind(|(role, _)| *role == Role::Chdir) {
        Some((_, directory)) => {
            act(analysis, call, &roles, &mut findings, &mut state.in_directory(state.absolute(directory)))
        }
        None => act(analysis, call, &roles, &mut findings, state),
    };
    programs::follow_secrets(call, analysis, state, &mut findings);
    if !findings.printed && !uses_the_shell(analysis, call, state) {
        programs::print_output(call, &mut effects(analysis, state, &mut findings));
    }
    if !programs::is_foreseen(call, &findings.run) {
        analysis.planned.has_run_unknown = true;
        analysis.cannot_foresee(&state.cwd);
    }
    record(analysis, call, findings);
    others
}

/// What it does by its table, then by its handler.
fn act(
    analysis: &mut Analysis,
    call: &Call,
    roles: &[(Role, Word)],
    findings: &mut Findings,
    state: &mut State,
) -> Vec<State> {
    programs::apply_roles(call, roles, &mut effects(analysis, state, findings));
    if call.program.interprets {
        Shell { analysis, call, findings }.interpreter(state);
    }
    programs::follow_scripts(call, &mut effects(analysis, state, findings));
    match call.program.handler {
        Some(Handler::Shell) => return Shell { analysis, call, findings }.run(state),
        Some(handler) => programs::handle(handler, call, &mut effects(analysis, state, findings)),
        None if call.program.is_wrapper() => return wrappers::follow(analysis, call, findings, state),
        None => {}
    }
    Vec::new()
}

/// Follows the programs that print nothing but set the shell's status or a variable, and says whether it is one.
fn uses_the_shell(analysis: &mut Analysis, call: &Call, state: &mut State) -> bool {
    match (call.name, call.words) {
        ("test" | "[", words) => {
            if words.iter().any(|word| word == "-v") {
                declarations::check_names(analysis, words);
            }
            let words = words.split_last().filter(|_| call.name == "[").map_or(words, |(_bracket, words)| words);
            state.status = Status::of(conditions::test(words, &Files::new(analysis, state)));
        }
        // Scripts keep their switches this way.
        ("true" | "false", _) if call.in_script => state.status = Status::of(Some(call.name == "true")),
        ("printf", [option, name, rest @ ..]) if option == "-v" => {
            declarations::check_names(analysis, [name]);
            let value = programs::printf(rest).unwrap_or_else(|| Unknown::Any.into());
            variables::assign(analysis, state, &name.lossy(), vec![value]);
            state.status = Status::Expected;
        }
        _ => return false,
    }
    true
}

fn record(analysis: &mut Analysis, call: &Call, mut findings: Findings) {
    if !findings.run.look_only && !findings.run.transparent {
        analysis.planned.disturbed = true;
        if let Location::OtherHost(host) = &analysis.location {
            let (name, host) = (call.shown_name(), host.shown());
            let reason = format!("{name} may change something on {host}, where nothing can be checked");
            findings.concern("remote.unchecked", reason);
        }
    }
    analysis.recorder.record(Effect::Run(findings.run));
}

//! Programs that run another command, from `sudo` to `uv run`.

use super::shells::Shell;
use super::{run, secrets};
use crate::analysis::{Analysis, Context};
use crate::arguments::is_option;
use crate::carried::Flow;
use crate::effect::Act;
use crate::files::Files;
use crate::host::Host;
use crate::programs::{Call, Findings};
use crate::rules;
use crate::run::Run;
use crate::state::State;
use crate::syntax::Dialect;
use crate::variables;
use crate::word::{Word, listed};

/// The memory that each wrapper holds for a word while its command is followed.
const WORK_PER_WORD: usize = 384;

const ELEVATORS: &str = "sudo doas run0 pkexec";

fn is_known(program: &Word) -> bool {
    program.base_name().known().is_some_and(rules::is_known)
}

/// The command as the table has it. `None` if this use of the program runs none.
fn wrapped<'a>(call: &'a Call) -> Option<&'a [Word]> {
    let (program, arguments) = (call.program, &call.arguments);
    let is_wrapping = program.wraps_after.is_empty() || arguments.starts_with(&program.wraps_after);
    let after_mark = call.words.splitn(2, |word| word.is_one_of(&program.wraps_from)).nth(1);
    let command = after_mark.or(program.wraps.filter(|_| is_wrapping).map(|at| arguments.operands_from(at)))?;
    Some(command.strip_prefix(&[Word::from("--")]).unwrap_or(command))
}

/// The command, where the wrapper has a name of its own for it.
fn renamed(call: &Call) -> Option<Vec<Word>> {
    let (first, words) = call.arguments.operands.split_first()?;
    let (_, program) = call.program.renames.iter().find(|(names, _)| first.is_one_of(names))?;
    Some([&[program.as_str().into()], words].concat())
}

/// A known program further on, which is the command if options that the table lacks take values.
fn maybe_wrapped<'a>(call: &'a Call) -> Option<&'a [Word]> {
    let program = call.program;
    let (mut may_start, mut after_option) = (program.wraps == Some(0), false);
    for (at, word) in call.words.iter().enumerate() {
        if may_start && !after_option && is_known(word) || word.is_one_of(&program.runs) {
            return call.words.get(at..);
        }
        let is_subcommand = !may_start && word.is_one_of(&program.wraps_after);
        if !is_subcommand && !after_option && !is_option(word) {
            return None;
        }
        may_start |= is_subcommand;
        after_option = is_option(word) && word != "--" && !word.contains('=');
    }
    None
}

/// Gives the states that it could leave besides the one left in `state`.
pub(super) fn follow(analysis: &mut Analysis, call: &Call, findings: &mut Findings, state: &mut State) -> Vec<State> {
    let (program, arguments) = (call.program, &call.arguments);
    if call.name == "command" && arguments.has("-v -V") || arguments.has(&program.looks_with) {
        return Vec::new();
    }
    if call.name == "sudo" && arguments.has("-e --edit") {
        arguments.operands.iter().for_each(|path| Files::new(analysis, state).touch(Act::Edit, path));
        return Vec::new();
    }
    if !analysis.spend(WORK_PER_WORD * call.words.len()) {
        return Vec::new();
    }
    let renamed = renamed(call);
    let listed_command = renamed.as_deref().or_else(|| wrapped(call));
    // The tables of the system's own wrappers are complete; those of project runners never will be.
    let is_sure = program.look_only || listed_command.and_then(<[Word]>::first).is_some_and(is_known);
    let guessed_command = (!is_sure).then(|| maybe_wrapped(call)).flatten();
    let commands = guessed_command.into_iter().chain(listed_command);
    commands.flat_map(|command| run_wrapped(analysis, command, call, findings, state)).collect()
}

/// Applies the settings that the wrapper makes for its command, and gives the words after them.
fn with_settings<'w>(analysis: &mut Analysis, mut command: &'w [Word], call: &Call, inner: &mut State) -> &'w [Word] {
    if call.name == "env" {
        command = command.get(usize::from(call.arguments.starts_with("-"))..).unwrap_or_default();
        call.arguments
            .values("-u --unset")
            .for_each(|name| variables::assign(analysis, inner, &name.lossy(), Vec::new()));
    }
    // As in `env $(cat .env) make`.
    let holds_settings = |word: &&Word| {
        word.starts_unknown()
            && analysis
                .notes
                .carried_by_word
                .iter()
                .any(|(it, flows)| it == *word && flows.iter().all(Flow::is_of_file))
    };
    let loaded = if call.name == "env" { command.iter().take_while(holds_settings).count() } else { 0 };
    if let Some((settings, rest)) = command.split_at_checked(loaded).filter(|_| loaded > 0) {
        analysis.may_hide_command("settings that are read from a file");
        secrets::take_settings(analysis, settings);
        (inner.options.sourced, command) = (true, rest);
    }
    // Words that are joined go to a shell, which reads the settings among them itself.
    while !is_joined(call)
        && let Some((first, rest)) = command.split_first()
        && let Some((name, value)) = first.split_once('=').filter(|(name, _)| !name.contains(['/', ' ']))
    {
        secrets::take_settings(analysis, std::slice::from_ref(first));
        variables::assign(analysis, inner, &name.lossy(), vec![value]);
        inner.variable_mut(&name.lossy()).exported = true;
        command = rest;
    }
    command
}

fn is_joined(call: &Call) -> bool {
    call.program.joins && !(call.name == "watch" && call.arguments.has("-x --exec"))
}

fn run_wrapped(
    analysis: &mut Analysis,
    command: &[Word],
    call: &Call,
    findings: &mut Findings,
    state: &mut State,
) -> Vec<State> {
    let (mut inner, shell) = (state.clone(), [Word::from("sh")]);
    let context = Context { elevated: call.context.elevated || listed(ELEVATORS, call.name), ..analysis.context };
    let command = match with_settings(analysis, command, call, &mut inner) {
        [] if context.elevated && call.arguments.has("-i -s --login --shell") => &shell,
        [] => {
            findings.run.transparent = call.name == "exec";
            return Vec::new();
        }
        command => command,
    };
    if is_joined(call) {
        if call.name == "watch" {
            inner.options.dialect = Dialect::Bash;
        }
        Shell { analysis, call, findings }.follow(&Word::joined(command, " "), inner);
        return Vec::new();
    }
    // These two run builtins, in this very shell.
    let in_this_shell = listed("command builtin", call.name);
    let under_runner = || Run { argv: command.to_vec(), runner: findings.run.argv.clone(), ..Run::default() };
    let is_permitted = context.is_permitted || !call.program.look_only && analysis.host.permits(&under_runner());
    let (start, context) = (analysis.recorder.mark(), Context { is_permitted, ..context });
    let others = analysis.within(context, |analysis| {
        analysis.nested(|analysis| run::run(analysis, command, if in_this_shell { state } else { &mut inner }))
    });
    if !in_this_shell {
        state.status = inner.status;
    }
    findings.hands_on(call);
    // A rule that allows `uv run pytest` is meant for that `pytest` too.
    if let Some(run) =
        analysis.recorder.last_run_since(start).filter(|run| !call.program.look_only && run.argv == command)
    {
        run.runner = findings.run.argv.clone();
    }
    others.unwrap_or_default()
}

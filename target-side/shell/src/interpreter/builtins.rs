//! The commands that change the shell itself.

use std::rc::Rc;

use super::{declarations, directories, expand, getopts, read, secrets};
use crate::analysis::Analysis;
use crate::effect::Effect;
use crate::run::Run;
use crate::state::{Flow, Options, State, Status};
use crate::variables;
use crate::word::{Unknown, Word};

const WORK_PER_PARAMETER: usize = 16;

/// `None` if the command is no such builtin. Otherwise the states that it could leave besides the one left in `state`.
pub(super) fn follow(analysis: &mut Analysis, argv: &[Word], state: &mut State) -> Option<Vec<State>> {
    let (name, words) = argv.split_first()?;
    let (name, context, mut others) = (name.known()?, analysis.context, Vec::new());
    let earlier_status = std::mem::replace(&mut state.status, Status::Expected);
    match name {
        "cd" | "pushd" | "popd" => others.extend(directories::change(analysis, name, words, state)),
        "exit" | "logout" => state.flow = Flow::Exiting,
        // Out of place, these only print an error.
        "return" if !context.in_function => state.status = Status::Unknown,
        "break" | "continue" if !context.in_loop => {}
        "return" => {
            let code = words.first().and_then(Word::parse::<u8>);
            (state.flow, state.status) = (Flow::Returning, Status::of(code.map(|code| code == 0)));
        }
        "break" => state.flow = Flow::Breaking,
        "continue" => state.flow = Flow::Continuing,
        "set" if words.is_empty() => secrets::list_variables(analysis, argv, &[], state),
        "set" => set(analysis, words, state),
        "shopt" => {
            let on = !words.iter().any(|word| word == "-u");
            words.iter().for_each(|word| set_option(&mut state.options, &word.lossy(), on));
        }
        "shift" => shift(analysis, words.first().map_or(Some(1), Word::parse), state),
        "unset" => unset(analysis, words, state),
        "read" => read::line(analysis, words, state),
        "mapfile" | "readarray" => read::all_lines(analysis, words, state),
        "getopts" => getopts::follow(analysis, words, state),
        "setopt" | "unsetopt" if state.options.is_zsh() => {
            words.iter().for_each(|option| set_option(&mut state.options, &option.lossy(), name == "setopt"));
        }
        "emulate" if state.options.is_zsh() => {
            state.options.word_split = words.iter().any(|it| it.is_one_of("sh ksh bash"))
        }
        "let" => {
            words.iter().for_each(|word| expand(analysis, state).evaluate(word));
            state.status = Status::Unknown;
        }
        "trap" if words.len() > 1 => {
            state.traps.extend(words.iter().find(|word| !word.starts_with('-')).cloned().map(Rc::new))
        }
        "alias" | "hash" | "enable" if words.iter().any(|word| word != "-r") => {
            analysis.may_hide_command(&format!("`{name}`"));
        }
        ":" => drop(analysis.take_carried_by(words)),
        "trap" | "wait" | "umask" | "ulimit" | "unalias" | "alias" | "hash" | "dirs" | "disown" => {}
        _ => {
            state.status = earlier_status;
            return declarations::declare(analysis, argv, &[], state).then(Vec::new);
        }
    }
    record(analysis, argv);
    Some(others)
}

/// Records a builtin, so that a rule can still object to it.
pub(super) fn record(analysis: &mut Analysis, argv: &[Word]) {
    let run = Run { argv: argv.to_vec(), look_only: true, transparent: true, ..Run::default() };
    analysis.recorder.record(Effect::Run(run));
}

fn set_option(options: &mut Options, name: &str, on: bool) {
    let is_long_in_zsh = options.is_zsh() && name.len() > 1;
    match if is_long_in_zsh { name.to_lowercase().replace('_', "") } else { name.into() }.as_str() {
        "f" if options.is_zsh() => {}
        "e" | "errexit" => options.exit_on_error = on,
        "u" | "nounset" => options.exit_on_unset = on,
        "x" | "xtrace" | "v" | "verbose" => options.trace = on,
        "a" | "allexport" => options.export_all = on,
        "f" | "noglob" => options.no_glob = on,
        "dotglob" | "globdots" => options.dot_glob = on,
        "nullglob" => options.null_glob = on,
        "globstar" => options.glob_star = on,
        "extendedglob" => options.extended_glob = on,
        "shwordsplit" => options.word_split = on,
        _ => {}
    }
}

/// Applies the options of `set` or of a shell, and returns the words after them.
pub(super) fn set_options<'w>(words: &'w [Word], options: &mut Options) -> &'w [Word] {
    let mut words = words.iter();
    while let Some(word) = words.as_slice().first().filter(|word| word.starts_with(['-', '+'])) {
        words.next();
        if word.is_one_of("-- -") {
            break;
        }
        if word.is_one_of("--rcfile --init-file") {
            words.next();
        }
        for letter in word.lossy().chars().skip(1).filter(|_| !word.starts_with("--")) {
            let name = match letter {
                'o' | 'O' => words.next().map(Word::lossy).unwrap_or_default(),
                _ => letter.to_string().into(),
            };
            set_option(options, &name, word.starts_with('-'));
        }
    }
    words.as_slice()
}

fn set(analysis: &mut Analysis, words: &[Word], state: &mut State) {
    let parameters = set_options(words, &mut state.options);
    if !parameters.is_empty() || words.last().is_some_and(|last| last == "--") {
        state.positional = Rc::new(state.positional.iter().take(1).chain(parameters).cloned().collect());
    }
    if words.iter().any(|word| word == "keyword" || word.starts_with('-') && word.contains('k')) {
        analysis.may_hide_command("`set -k`");
    }
}

fn shift(analysis: &mut Analysis, count: Option<usize>, state: &mut State) {
    analysis.spend(WORK_PER_PARAMETER * state.positional.len());
    let Some(count) = count else {
        return Rc::make_mut(&mut state.positional).iter_mut().skip(1).for_each(|word| *word = Unknown::Any.into());
    };
    if count < state.positional.len() {
        Rc::make_mut(&mut state.positional).drain(1..=count);
    } else {
        state.status = Status::Unknown;
    }
}

fn unset(analysis: &mut Analysis, words: &[Word], state: &mut State) {
    declarations::check_names(analysis, words);
    for name in words.iter().filter(|word| !word.starts_with('-')) {
        if state.functions.contains_key(name) {
            Rc::make_mut(&mut state.functions).remove(name);
        }
        variables::assign(analysis, state, &name.lossy(), Vec::new());
    }
}

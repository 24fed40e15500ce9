//! `getopts`, which takes a script's options one at a time.

use crate::analysis::Analysis;
use crate::arguments::{Arguments, is_option};
use crate::state::{State, Status};
use crate::variables;
use crate::word::{Unknown, Word, listed};

pub(super) fn follow(analysis: &mut Analysis, words: &[Word], state: &mut State) {
    let [letters, name, given @ ..] = words else { return state.status = Status::Unknown };
    let given = if given.is_empty() { variables::values(analysis, state, "@") } else { given.to_vec() };
    let mut assign = |state: &mut State, name: &str, value: Word| variables::assign(analysis, state, name, vec![value]);
    let may_be_any_option = |word: &Word| {
        word.starts_unknown() || is_option(word) && (!word.is_exact() || word.starts_with("--") && word != "--")
    };
    let Some(letters) = letters.known().filter(|_| !given.iter().any(may_be_any_option)) else {
        assign(state, &name.lossy(), Unknown::Any.into());
        assign(state, "OPTIND", Unknown::Number.into());
        return state.status = Status::Unknown;
    };
    let before_colons = letters.chars().zip(letters.chars().skip(1)).filter(|(_, next)| *next == ':');
    let valued: String = before_colons.map(|(letter, _)| format!("-{letter} ")).collect();
    let arguments = Arguments::with_valued(&valued, &given, Some(0));
    match arguments.options.get(state.options_taken) {
        Some(option) => {
            let letter = option.name.strip_prefix('-').filter(|letter| letters.contains(letter));
            let lacks_value = option.value.is_none() && listed(&valued, &option.name);
            let failure = if lacks_value && letters.starts_with(':') { ":" } else { "?" };
            assign(state, &name.lossy(), letter.filter(|_| !lacks_value).unwrap_or(failure).into());
            assign(state, "OPTARG", option.value.clone().unwrap_or_default());
            (state.options_taken, state.status) = (state.options_taken + 1, Status::Succeeded);
        }
        None => {
            assign(state, "OPTIND", (1 + given.len() - arguments.operands.len()).to_string().into());
            (state.options_taken, state.status) = (0, Status::Failed);
        }
    }
}

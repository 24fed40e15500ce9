//! Assignments, and `export` and its kin.

use super::{builtins, expand, secrets};
use crate::analysis::Analysis;
use crate::arguments::Arguments;
use crate::state::{State, Status};
use crate::syntax::{Assignment, DECLARATIONS, Value, known_literal, leading_name};
use crate::variables;
use crate::word::{Unknown, Word};

/// Whether an unset variable would end the shell before the current command. An enforced host does not rely on it.
pub(super) fn shell_would_stop(analysis: &Analysis) -> bool {
    analysis.notes.aborts && !analysis.scrutiny().enforced
}

/// bash runs the substitutions in a subscript, even in a quoted one.
pub(super) fn check_names<'w>(analysis: &mut Analysis, words: impl IntoIterator<Item = &'w Word>) {
    if words.into_iter().map(|word| word.before('=')).any(|name| name.contains('[') || name.is_unknown()) {
        analysis.may_hide_command("a variable name that is not plain");
    }
}

pub(super) fn assign(analysis: &mut Analysis, assignment: &Assignment, state: &mut State) {
    let Assignment { name, index, appends, value } = assignment;
    let keeps_earlier = *appends || index.is_some();
    let mut values = if keeps_earlier { variables::values(analysis, state, name) } else { Vec::new() };
    let earlier_words = analysis.notes.carried_by_word.len();
    let mut expander = expand(analysis, state);
    match (value, index) {
        (Value::Array(words), _) => values.extend(expander.all(words)),
        (Value::Scalar(word), None) => values = vec![Word::joined(&values, "") + &expander.assigned(word)],
        (Value::Scalar(word), Some(index)) => {
            expander.arithmetic(index);
            let is_next = known_literal(index).is_some_and(|index| index.parse() == Ok(values.len()));
            values.push(expander.assigned(word));
            if !is_next {
                values.fill(Unknown::Any.into());
            }
        }
    }
    let mut carried = analysis.take_carried_by(&[]);
    carried.extend(analysis.notes.carried_by_word.drain(earlier_words..).flat_map(|(_, carried)| carried));
    secrets::assign(analysis, state.options, name, carried);
    if shell_would_stop(analysis) {
        values.clear();
    }
    variables::assign(analysis, state, name, values);
}

/// Follows `export` and its kin, and says whether the command is one of them.
/// `declared` holds the arguments that the parser has read as assignments.
pub(super) fn declare(analysis: &mut Analysis, argv: &[Word], declared: &[Assignment], state: &mut State) -> bool {
    let Some((builtin, words)) = argv.split_first().filter(|(name, _)| name.is_one_of(DECLARATIONS)) else {
        return false;
    };
    builtins::record(analysis, argv);
    if builtin == "local" && !analysis.context.in_function {
        // It fails, but only after its words have been expanded.
        declared.iter().for_each(|assignment| assign(analysis, assignment, &mut state.clone()));
        state.status = Status::Unknown;
        return true;
    }
    let arguments = Arguments::with_valued("", words, None);
    let operands = &arguments.operands;
    check_names(analysis, operands);
    if arguments.has("-n -i") || operands.iter().any(|word| word.contains("=(")) {
        analysis.may_hide_command("a variable with special attributes");
    }
    if declared.is_empty() && (arguments.has("-p") || operands.is_empty() && !arguments.has("-f -F")) {
        secrets::list_variables(analysis, argv, operands, state);
    }
    secrets::take_settings(analysis, operands);
    state.options.sourced |= operands.iter().any(Word::starts_unknown);

    let declared_names = declared.iter().map(|assignment| assignment.name.as_str());
    let names: Vec<&str> = declared_names.chain(operands.iter().map(|word| leading_name(word.known_start()))).collect();
    if builtin == "local" {
        state.shadowed.extend(names.iter().map(|&name| (name.into(), state.variables.get(name).cloned())));
    }
    declared.iter().for_each(|assignment| assign(analysis, assignment, state));
    for (name, value) in operands.iter().filter_map(|word| word.split_once('=')) {
        variables::assign(analysis, state, &name.lossy(), vec![value]);
    }
    // What a reference or an associative array holds is not followed.
    let is_opaque = arguments.has("-n -A") && builtin != "export";
    for name in names.into_iter().filter(|name| !name.is_empty()) {
        let values = if is_opaque { vec![Unknown::Any.into()] } else { variables::values(analysis, state, name) };
        variables::assign(analysis, state, name, values);
        state.variable_mut(name).exported |= builtin == "export" || arguments.has("-x");
    }
    state.status = Status::Expected;
    true
}

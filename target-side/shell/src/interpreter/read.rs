//! `read` and `mapfile`, which turn input into variables.

use super::declarations::check_names;
use crate::analysis::Analysis;
use crate::arguments::Arguments;
use crate::files::Files;
use crate::state::{State, Status};
use crate::variables::{self, DEFAULT_SEPARATORS};
use crate::word::{Unknown, Word};

pub(super) fn line(analysis: &mut Analysis, words: &[Word], state: &mut State) {
    let arguments = Arguments::with_valued("-a -d -i -n -N -p -t -u", words, None);
    check_names(analysis, &arguments.operands);
    let delimiter = arguments.value_or("-d", "\n").lossy().chars().next().unwrap_or('\0');
    let input = state.input.as_mut().filter(|_| !arguments.has("-u -n -N"));
    let line = input.map(|input| input.read_line(delimiter)).filter(|line| !line.is_unknown());
    state.status = Status::of(line.as_ref().map(|line| !line.is_empty()));

    let separators = variables::value(analysis, state, "IFS").unwrap_or_else(|| DEFAULT_SEPARATORS.into());
    let separates = |c: char| separators.contains(c);
    let is_space = |c: char| c.is_ascii_whitespace() && separates(c);
    let mut rest = line.map(|line| line.trim_end(delimiter).trim(is_space));
    if let Some(array) = arguments.value("-a") {
        let fields = rest.map_or_else(|| vec![Unknown::Any.into()], |rest| rest.fields(separates).collect());
        return variables::assign(analysis, state, &array.lossy(), fields);
    }
    let names = if arguments.operands.is_empty() { &["REPLY".into()] } else { arguments.operands.as_slice() };
    for (position, name) in names.iter().enumerate() {
        // The last name takes all that is left.
        let is_last = position + 1 == names.len();
        let split = rest.map(|rest| rest.split_once(separates).filter(|_| !is_last).unwrap_or((rest, Word::default())));
        let (field, after) = split.unzip();
        variables::assign(analysis, state, &name.lossy(), vec![field.unwrap_or_else(|| Unknown::Any.into())]);
        rest = after.map(|after| after.trim_start(is_space));
    }
}

pub(super) fn all_lines(analysis: &mut Analysis, words: &[Word], state: &mut State) {
    let arguments = Arguments::with_valued("-d -n -O -s -u -C -c", words, None);
    if arguments.has("-C") {
        analysis.may_hide_command("a callback");
    }
    let lines = Files::new(analysis, state).content(&"-".into()).split_terminator(['\n', '\0']);
    variables::assign(analysis, state, &arguments.operand_or(0, "MAPFILE").lossy(), lines);
}

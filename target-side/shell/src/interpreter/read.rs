//! `read` and `mapfile`, which turn input into variables.

use super::declarations::check_names;
use crate::analysis::Analysis;
use crate::arguments::Arguments;
use crate::files::Files;
use crate::state::{State, Status};
use crate::variables::{self, Separators};
use crate::word::{Reader, Unit, Unknown, Word};

pub(super) fn line(analysis: &mut Analysis, words: &[Word], state: &mut State) {
    let arguments = Arguments::with_valued("-a -d -i -n -N -p -t -u", words, None);
    check_names(analysis, &arguments.operands);
    let holders = arguments.operands.iter().chain(arguments.value("-a")).cloned().chain(["REPLY".into()]);
    holders.for_each(|name| analysis.secrets.hold(name, state.carried_by_input()));
    let delimiter = arguments.value_or("-d", "\n").units().next().unwrap_or(Unit::Char('\0'));
    let input = state.input.as_mut().filter(|_| !arguments.has("-u -n -N"));
    let outcome =
        input.map(|input| input.read_line(delimiter)).filter(|line| !line.as_ref().is_some_and(Word::is_unknown));
    state.status = Status::of(outcome.as_ref().map(Option::is_some));

    let separators = Separators::new(analysis, variables::value(analysis, state, "IFS"));
    let is_space = |c: char| c.is_ascii_whitespace() && separators.has(Unit::Char(c));
    let line = outcome.map(|line| line.unwrap_or_default().trim(is_space));
    let mut rest = line.as_ref().map(Word::units);
    let next_field = |rest: &mut Reader| {
        let field = rest.take_units(|unit| !separators.has(unit));
        rest.next();
        rest.take_known(is_space);
        field
    };
    if let Some(array) = arguments.value("-a") {
        let all_fields = |mut rest: Reader| {
            let fields = std::iter::from_fn(|| (!rest.is_empty()).then(|| next_field(&mut rest)));
            fields.filter(|field| !field.is_empty()).collect()
        };
        let fields = rest.map_or_else(|| vec![Unknown::Any.into()], all_fields);
        return variables::assign(analysis, state, &array.lossy(), fields);
    }
    let names = if arguments.operands.is_empty() { &["REPLY".into()] } else { arguments.operands.as_slice() };
    for (position, name) in names.iter().enumerate() {
        let field = match &mut rest {
            None => Unknown::Any.into(),
            // The last name takes all that is left.
            Some(rest) if position + 1 == names.len() => rest.to_word(),
            Some(rest) => next_field(rest),
        };
        variables::assign(analysis, state, &name.lossy(), vec![field]);
    }
}

pub(super) fn all_lines(analysis: &mut Analysis, words: &[Word], state: &mut State) {
    let arguments = Arguments::with_valued("-d -n -O -s -u -C -c", words, None);
    if arguments.has("-C") {
        analysis.may_hide_command("a callback");
    }
    analysis.secrets.hold(arguments.operand_or(0, "MAPFILE"), state.carried_by_input());
    let lines = Files::new(analysis, state).content(&"-".into()).split_terminator(['\n', '\0']);
    variables::assign(analysis, state, &arguments.operand_or(0, "MAPFILE").lossy(), lines);
}

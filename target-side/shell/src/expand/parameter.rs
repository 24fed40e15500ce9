//! Parameter expansion: `$name` and every form of `${...}`.

use super::fields::Fields;
use super::{Expander, braces, operators};
use crate::syntax::{Parameter, Part, known_literal, leading_name};
use crate::variables;
use crate::word::{Unit, Unknown, Word};

/// `@` or `*`, if the parameter stands for all of its elements.
fn list_selector(parameter: &Parameter) -> Option<&str> {
    let selector = parameter.index.as_deref().map_or(Some(parameter.name.as_str()), known_literal);
    selector.filter(|selector| matches!(*selector, "@" | "*"))
}

/// A length, a test and the first or last few characters give no secret away.
fn shows_value(parameter: &Parameter) -> bool {
    const FEW: usize = 8;
    let range = known_literal(&parameter.argument).filter(|_| parameter.operator == ":");
    let count = range.and_then(|range| match range.split_once(':') {
        Some((_, length)) => length.trim().parse::<usize>().ok(),
        None => range.trim().strip_prefix('-')?.parse().ok(),
    });
    parameter.prefix != Some('#') && !parameter.operator.ends_with('+') && count.is_none_or(|count| count > FEW)
}

impl Expander<'_, '_> {
    pub(super) fn add_parameter(&mut self, parameter: &Parameter, quoted: bool, fields: &mut Fields) {
        if parameter.prefix == Some('(') {
            self.text(&parameter.argument);
            self.analysis.may_hide_command("an expansion with zsh's flags");
            return fields.quoted(&Unknown::Any.into());
        }
        let is_zsh = self.state.options.is_zsh();
        let list = list_selector(parameter);
        if shows_value(parameter) {
            let carried = self.analysis.carried_by_variable(&parameter.name, self.state);
            self.analysis.notes.carried.extend(carried);
        }
        let elements = self.elements(parameter);
        let mut values = self.with_prefix(parameter, elements);
        if !self.analysis.spend(values.iter().map(|value| 8 + value.cost()).sum()) {
            return;
        }
        // With a colon, as in `:-`, an empty value counts as a missing one.
        let with_colon = parameter.operator.strip_prefix(':').filter(|test| !test.is_empty());
        let is_missing = values.is_empty() || with_colon.is_some() && values.iter().all(Word::is_empty);
        match with_colon.unwrap_or(parameter.operator) {
            "-" if is_missing => return self.add_argument(parameter, quoted, fields),
            "+" if !is_missing => return self.add_argument(parameter, quoted, fields),
            "=" if is_missing => {
                values = vec![self.text(&parameter.argument)];
                variables::assign(self.analysis, self.state, &parameter.name, values.clone());
            }
            test @ ("-" | "+" | "=" | "?") => {
                if is_missing && test == "?" {
                    (self.analysis.notes.aborts, self.state.options.exit_on_unset) = (true, true);
                }
                self.follow_unused_argument(parameter, &values, test == "?");
                values.retain(|_| test != "+");
            }
            "" if parameter.argument.is_empty() => {
                if values.is_empty() && list.is_none() {
                    self.note_unset(&parameter.name, fields);
                }
            }
            _ => values = self.transformed(parameter, values).unwrap_or_else(|| vec![Unknown::Any.into()]),
        }
        let splits = !is_zsh || self.state.options.word_split || matches!(parameter.prefix, Some('=' | '~'));
        if splits || quoted {
            return self.add_values(&values, list, quoted, fields);
        }
        // zsh makes one word of each element that is not empty.
        values.retain(|value| !value.is_empty());
        if !values.is_empty() {
            self.add_values(&values, Some("@"), true, fields);
        }
    }

    fn note_unset(&mut self, name: &str, fields: &mut Fields) {
        fields.unset = (!leading_name(name).is_empty()).then(|| name.into());
        self.analysis.notes.unset = fields.unset.clone().or(self.analysis.notes.unset.take());
        self.analysis.notes.aborts |= self.state.options.exit_on_unset && fields.unset.is_some();
    }

    /// The argument's substitutions would run after all if a value turned out to be empty.
    fn follow_unused_argument(&mut self, parameter: &Parameter, values: &[Word], is_message: bool) {
        let may_be_empty = |value: &Word| !value.is_empty() && value.units().all(Unit::is_unbounded);
        if is_message || values.iter().any(may_be_empty) || self.analysis.scrutiny().strict {
            Expander::new(self.analysis, &mut self.state.clone(), self.subshell).text(&parameter.argument);
        }
    }

    fn add_values(&mut self, values: &[Word], list: Option<&str>, quoted: bool, fields: &mut Fields) {
        if !fields.splits() || quoted && list != Some("@") {
            let stated = if list == Some("*") { self.variable("IFS") } else { None };
            let separators = stated.filter(|text| self.analysis.spend(text.cost())).unwrap_or_else(|| " ".into());
            let mut joined = Word::default();
            for (position, value) in values.iter().enumerate() {
                joined.extend(separators.units().peek().filter(|_| position > 0));
                joined += value;
            }
            return fields.expanded(&joined, quoted);
        }
        for (position, value) in values.iter().enumerate() {
            if position > 0 {
                fields.end();
            }
            fields.expanded(value, quoted);
        }
    }

    /// All of a variable's elements, or the one that the index picks.
    fn elements(&mut self, parameter: &Parameter) -> Vec<Word> {
        let values = variables::values(self.analysis, self.state, &parameter.name);
        let is_zsh = self.state.options.is_zsh();
        if list_selector(parameter).is_some() || is_zsh && parameter.index.is_none() {
            return values;
        }
        let index = parameter.index.as_ref().map_or(Some(0), |index| self.arithmetic(index).parse::<usize>());
        // zsh counts from 1, and in a lone value it counts characters.
        let index = if is_zsh { index.filter(|_| values.len() != 1).and_then(|it| it.checked_sub(1)) } else { index };
        // An unknown element may have been split into several.
        let are_counted = !values.iter().any(|value| value.has_part(Unknown::Any));
        match index {
            Some(index) if are_counted || index == 0 => values.into_iter().skip(index).take(1).collect(),
            _ => vec![Unknown::Any.into()],
        }
    }

    /// `${#name}` counts, and `${!name}` looks up the variable that `name` names.
    fn with_prefix(&mut self, parameter: &Parameter, values: Vec<Word>) -> Vec<Word> {
        let is_list = list_selector(parameter).is_some() || values.len() > 1;
        let named = values.first().and_then(Word::known).filter(|name| leading_name(name) == *name);
        let value = match (parameter.prefix, named) {
            (None | Some('=' | '~'), _) => return values,
            (Some('#'), _) if !values.iter().all(Word::is_exact) => Unknown::Number.into(),
            (Some('#'), _) if is_list => values.len().to_string().into(),
            (Some('#'), _) => values.first().map_or(0, |value| value.units().count()).to_string().into(),
            (Some(_), _) if is_list => Unknown::Number.into(),
            (Some(_), Some(name)) => return self.variable(name).into_iter().collect(),
            (Some(_), None) => {
                self.analysis.may_hide_command("an indirect variable");
                Unknown::Any.into()
            }
        };
        vec![value]
    }

    /// The word after `:-` or `:+`, whose unquoted text is split like any other result.
    fn add_argument(&mut self, parameter: &Parameter, quoted: bool, fields: &mut Fields) {
        if quoted {
            fields.quoted(&Word::default());
        }
        if matches!(parameter.argument.first(), Some(Part::Bare(text)) if text.starts_with('~')) {
            return self.add_atoms(&braces::unexpanded(&parameter.argument), false, fields);
        }
        for part in &parameter.argument {
            match part {
                Part::Bare(text) if self.state.options.is_zsh() && self.analysis.spend(text.cost()) => {
                    fields.bare(text)
                }
                Part::Bare(text) if self.analysis.spend(text.cost()) => fields.expanded(text, false),
                _ => self.add_part(part, fields),
            }
        }
    }

    /// `None` where the result cannot be known.
    fn transformed(&mut self, parameter: &Parameter, values: Vec<Word>) -> Option<Vec<Word>> {
        let operator = parameter.operator;
        if operator.starts_with(['#', '%', '/']) {
            return self.by_pattern(parameter, &values);
        }
        let argument = self.text(&parameter.argument);
        match operator {
            ":" if self.state.options.is_zsh() && argument.starts_with(char::is_alphabetic) => {
                values.into_iter().map(|value| operators::modify(&argument, value, &self.state.cwd)).collect()
            }
            ":" => {
                self.evaluate(&argument);
                self.sliced(parameter, values, &argument)
            }
            "^" | "^^" | "," | ",," if argument.is_empty() => {
                Some(values.iter().map(|value| operators::change_case(operator, value)).collect())
            }
            _ => {
                self.analysis.may_hide_command("an unusual parameter expansion");
                None
            }
        }
    }

    fn by_pattern(&mut self, parameter: &Parameter, values: &[Word]) -> Option<Vec<Word>> {
        let (operator, longest) = (parameter.operator, values.iter().max_by_key(|value| value.len()));
        let pattern = self.pattern(&parameter.argument, longest.unwrap_or(&Word::default()));
        let replacement = self.text(&parameter.replacement);
        // In a replacement, `&` may stand for what was matched.
        let pattern = pattern.filter(|_| values.iter().all(Word::is_exact) && !replacement.contains('&'))?;
        let substitutes = operator.starts_with('/');
        let cost = |value: &Word| {
            let per_position = value.len().pow(if substitutes { 2 } else { 1 }) / 32 + replacement.cost();
            value.len() * per_position
        };
        self.analysis.spend(values.iter().map(cost).sum()).then_some(())?;
        let apply = |value| match substitutes {
            true => operators::substitute(operator, &pattern, &replacement, value),
            false => operators::trim(operator, &pattern, value),
        };
        Some(values.iter().map(apply).collect())
    }

    fn sliced(&self, parameter: &Parameter, values: Vec<Word>, range: &Word) -> Option<Vec<Word>> {
        if list_selector(parameter).is_some() || values.len() > 1 {
            // A slice of `$@` counts from `$0`.
            return operators::slice(
                if matches!(&*parameter.name, "@" | "*") { &self.state.positional } else { &values },
                range,
            );
        }
        let Some(value) = values.first() else { return Some(values) };
        let units: Vec<Unit> = value.is_exact().then(|| value.units().collect())?;
        Some(vec![operators::slice(&units, range)?.into_iter().collect()])
    }
}

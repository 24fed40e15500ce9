//! Parameter expansion: `$name` and every form of `${...}`.

use super::{Fields, braces};
use crate::shell::analysis::Analysis;
use crate::shell::pattern::Pattern;
use crate::shell::syntax::{Parameter, Part, leading_name, literal};
use crate::shell::text::{DIGITS, UNKNOWN, is_exact, is_unknown_char};
use crate::shell::world::World;

fn boundaries(text: &str) -> impl DoubleEndedIterator<Item = (&str, &str)> {
    (0..=text.len()).filter_map(|at| text.split_at_checked(at))
}

fn trim(operator: &str, pattern: &Pattern, value: &str) -> String {
    let without_start = |(start, end): (&str, &str)| pattern.matches(start).then(|| end.to_owned());
    let without_end = |(start, end): (&str, &str)| pattern.matches(end).then(|| start.to_owned());
    let trimmed = match operator {
        "#" => boundaries(value).find_map(without_start),
        "##" => boundaries(value).rev().find_map(without_start),
        "%" => boundaries(value).rev().find_map(without_end),
        _ => boundaries(value).find_map(without_end),
    };
    trimmed.unwrap_or_else(|| value.into())
}

fn substitute(operator: &str, pattern: &Pattern, replacement: &str, value: &str) -> String {
    let longest_start = |text| boundaries(text).rev().find(|(start, _)| pattern.matches(start));
    match operator {
        "/#" => return longest_start(value).map_or_else(|| value.into(), |(_, end)| [replacement, end].concat()),
        "/%" => {
            let found = boundaries(value).find(|(_, end)| pattern.matches(end));
            return found.map_or_else(|| value.into(), |(start, _)| [start, replacement].concat());
        }
        _ if value.is_empty() && pattern.literal().is_none() && pattern.matches("") => return replacement.into(),
        _ => {}
    }
    let (mut result, mut rest) = (String::new(), value.chars());
    while !rest.as_str().is_empty() {
        match longest_start(rest.as_str()).filter(|(start, _)| !start.is_empty()) {
            Some((_, end)) if operator == "/" => return result + replacement + end,
            Some((_, end)) => {
                result += replacement;
                rest = end.chars();
            }
            None => result.extend(rest.next()),
        }
    }
    result
}

/// `offset` or `offset:length`, either counted from the end when negative.
fn slice<T: Clone>(items: &[T], range: &str) -> Option<Vec<T>> {
    let number = |text: &str| {
        if text.trim().is_empty() { Some(0) } else { text.trim().trim_matches(['(', ')']).parse::<isize>().ok() }
    };
    let (offset, length) = range.split_once(':').map_or((range, None), |(offset, length)| (offset, Some(length)));
    let start = match number(offset)? {
        back if back < 0 => items.len().checked_add_signed(back).unwrap_or(items.len()),
        ahead => ahead.unsigned_abs(),
    };
    let end = match length.map(number) {
        None => items.len(),
        Some(length) if length? < 0 => items.len().checked_add_signed(length?)?,
        Some(length) => start.saturating_add_signed(length?).min(items.len()),
    };
    Some(items.get(start..end).unwrap_or_default().to_vec())
}

fn change_case(operator: &str, value: &str) -> String {
    let first = value.chars().next().filter(|_| operator.len() == 1).map_or(value.len(), char::len_utf8);
    let (changed, kept) = value.split_at_checked(first).unwrap_or_default();
    (if operator.starts_with('^') { changed.to_uppercase() } else { changed.to_lowercase() }) + kept
}

impl Analysis<'_> {
    pub(super) fn add_parameter(
        &mut self,
        parameter: &Parameter,
        quoted: bool,
        fields: &mut Fields,
        world: &mut World,
    ) {
        let selector = parameter.index.as_deref().map_or(Some(parameter.name.as_str()), literal);
        let list = selector.filter(|selector| matches!(*selector, "@" | "*"));
        let mut values = self.selected(parameter, list.is_some(), world);
        if !self.spend(values.iter().map(|value| 8 + value.len()).sum()) {
            return;
        }
        let operator = parameter.operator;
        let is_missing = values.is_empty() || operator.starts_with(':') && values.iter().all(String::is_empty);
        let is_uncertain = values.iter().any(|value| !value.is_empty() && value.chars().all(is_unknown_char));
        match operator.strip_prefix(':').filter(|rest| !rest.is_empty()).unwrap_or(operator) {
            test @ ("-" | "+") if is_missing == (test == "-") => {
                return self.add_argument(parameter, quoted, fields, world);
            }
            "=" if is_missing => {
                values = vec![self.expand_text(&parameter.argument, world)];
                self.assign(&parameter.name, values.clone(), world);
            }
            test @ ("-" | "+" | "=" | "?") => {
                if is_missing && test == "?" {
                    (self.notes.aborts, world.options.exit_on_unset) = (true, true);
                }
                if is_uncertain || test == "?" || self.strict {
                    self.expand_text(&parameter.argument, &mut world.clone());
                }
                values.retain(|_| test != "+");
            }
            "" if values.is_empty() && list.is_none() && parameter.argument.is_empty() => {
                fields.unset = Some(parameter.name.clone()).filter(|name| !leading_name(name).is_empty());
                self.notes.aborts |= world.options.exit_on_unset && fields.unset.is_some();
            }
            "" if parameter.argument.is_empty() => {}
            _ => {
                values =
                    self.transformed(parameter, values, list.is_some(), world).unwrap_or_else(|| vec![UNKNOWN.into()])
            }
        }
        if fields.separators.is_none() || quoted && list != Some("@") {
            let separator =
                if list == Some("*") { self.value("IFS", world).unwrap_or_else(|| " ".into()) } else { " ".into() };
            return fields.expanded(&values.join(&separator.chars().take(1).collect::<String>()), quoted);
        }
        for (position, value) in values.iter().enumerate() {
            if position > 0 {
                fields.end();
            }
            fields.expanded(value, quoted);
        }
    }

    fn selected(&mut self, parameter: &Parameter, is_list: bool, world: &mut World) -> Vec<String> {
        let mut values = self.values(&parameter.name, world);
        if !is_list {
            let index = parameter.index.as_ref().map_or(Ok(0), |index| self.arithmetic(index, world).parse::<usize>());
            values = match index {
                Ok(index) if !values.iter().any(|value| value.contains(UNKNOWN)) || index == 0 => {
                    values.into_iter().skip(index).take(1).collect()
                }
                _ => vec![UNKNOWN.into()],
            };
        }
        match (parameter.prefix, values.first()) {
            (None, _) => values,
            (Some('#'), _) if !values.iter().all(|value| is_exact(value)) => vec![DIGITS.into()],
            (Some('#'), _) if is_list => vec![values.len().to_string()],
            (Some('#'), value) => vec![value.map_or(0, |value| value.chars().count()).to_string()],
            (_, Some(name)) if !is_list && leading_name(name) == name => self.value(name, world).into_iter().collect(),
            _ if is_list => vec![DIGITS.into()],
            _ => {
                self.strict_doubt("an indirect variable");
                vec![UNKNOWN.into()]
            }
        }
    }

    /// The word after `:-` or `:+`, whose unquoted text is split like any other result.
    fn add_argument(&mut self, parameter: &Parameter, quoted: bool, fields: &mut Fields, world: &mut World) {
        if quoted {
            fields.quoted("");
        }
        if matches!(parameter.argument.first(), Some(Part::Bare(text)) if text.starts_with('~')) {
            return self.add_atoms(&braces::whole(&parameter.argument), false, fields, world);
        }
        for part in &parameter.argument {
            match part {
                Part::Bare(text) if self.spend(text.len()) => fields.expanded(text, false),
                _ => self.add_part(part, fields, world),
            }
        }
    }

    fn transformed(
        &mut self,
        parameter: &Parameter,
        values: Vec<String>,
        is_list: bool,
        world: &mut World,
    ) -> Option<Vec<String>> {
        let operator = parameter.operator;
        if operator.starts_with(['#', '%', '/']) {
            let longest = values.iter().max_by_key(|value| value.len()).map_or("", String::as_str);
            let pattern = self.expand_pattern(&parameter.argument, longest, world);
            let replacement = self.expand_text(&parameter.replacement, world);
            let pattern =
                pattern.filter(|_| values.iter().all(|value| is_exact(value)) && !replacement.contains('&'))?;
            let cost = |value: &String| {
                value.len() * (value.len().pow(1 + u32::from(operator.starts_with('/'))) / 32 + replacement.len())
            };
            self.spend(values.iter().map(cost).sum()).then_some(())?;
            let apply = |value: &String| match operator.starts_with('/') {
                true => substitute(operator, &pattern, &replacement, value),
                false => trim(operator, &pattern, value),
            };
            return Some(values.iter().map(apply).collect());
        }
        let argument = self.expand_text(&parameter.argument, world);
        match operator {
            ":" => {
                self.evaluate(&argument, world);
                match values.first() {
                    _ if is_list => {
                        slice(if parameter.index.is_none() { &world.positional } else { &values }, &argument)
                    }
                    Some(value) if !is_exact(value) => None,
                    Some(value) => Some(vec![String::from_iter(slice(&value.chars().collect::<Vec<_>>(), &argument)?)]),
                    None => Some(values),
                }
            }
            "^" | "^^" | "," | ",," if argument.is_empty() => {
                Some(values.iter().map(|value| change_case(operator, value)).collect())
            }
            _ => {
                self.strict_doubt("an unusual parameter expansion");
                None
            }
        }
    }
}

//! Brace expansion: `a{b,c}` and `{1..3}`.

use std::borrow::Cow;

use crate::shell::analysis::Analysis;
use crate::shell::syntax::{Part, Word};
use crate::shell::text::DIGITS;

/// A longer run of numbers becomes one word that stands for any number.
const LONGEST_SEQUENCE: u64 = 256;

#[derive(Clone)]
pub(super) enum Atom<'a> {
    /// Unquoted text.
    Text(Cow<'a, str>),
    Part(&'a Part),
}

#[derive(Clone, Copy)]
enum Unit<'a> {
    Char(char),
    Part(&'a Part),
}

pub(super) fn whole(word: &Word) -> Vec<Atom<'_>> {
    word.iter()
        .map(|part| if let Part::Bare(text) = part { Atom::Text(text.into()) } else { Atom::Part(part) })
        .collect()
}

fn atoms<'a>(units: &[Unit<'a>]) -> Vec<Atom<'a>> {
    let mut atoms = Vec::new();
    for unit in units {
        match (unit, atoms.last_mut()) {
            (Unit::Char(c), Some(Atom::Text(text))) => text.to_mut().push(*c),
            (Unit::Char(c), _) => atoms.push(Atom::Text(c.to_string().into())),
            (Unit::Part(part), _) => atoms.push(Atom::Part(part)),
        }
    }
    atoms
}

fn sequence(units: &[Unit]) -> Option<Vec<String>> {
    let chars = units.iter().map(|unit| if let Unit::Char(c) = unit { Some(*c) } else { None });
    let text: String = (units.len() < 64).then(|| chars.collect::<Option<_>>()).flatten()?;
    let (from, rest) = text.split_once("..")?;
    let (to, step) = rest.split_once("..").unwrap_or((rest, "1"));
    let step = step.parse::<i32>().ok()?.unsigned_abs().max(1);
    let letter = |text: &str| text.parse::<char>().ok().filter(char::is_ascii_alphabetic).map(|c| i64::from(c as u8));
    let letters = letter(from).zip(letter(to));
    let (first, last) = letters.or_else(|| from.parse::<i64>().ok().zip(to.parse().ok()))?;
    let count = first.abs_diff(last) / u64::from(step);
    if count > LONGEST_SEQUENCE {
        return Some(vec![DIGITS.into()]);
    }
    let is_padded = |text: &str| text.trim_start_matches('-').strip_prefix('0').is_some_and(|rest| !rest.is_empty());
    let width = if is_padded(from) || is_padded(to) { from.len().max(to.len()) } else { 0 };
    let step = if first <= last { i64::from(step) } else { -i64::from(step) };
    let spell =
        |value: i64| if letters.is_some() { char::from(value as u8).into() } else { format!("{value:0width$}") };
    Some((0..=count as i64).map(|index| spell(first + index * step)).collect())
}

/// The leftmost pair of braces that expands: where it starts and ends, and its choices.
fn first_group<'a>(units: &[Unit<'a>]) -> Option<(usize, usize, Vec<Vec<Unit<'a>>>)> {
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut found: Option<Vec<usize>> = None;
    for (at, unit) in units.iter().enumerate() {
        match unit {
            Unit::Char('{') => open.push(vec![at]),
            Unit::Char(',') => open.last_mut().into_iter().for_each(|bounds| bounds.push(at)),
            Unit::Char('}') => {
                let Some(mut bounds) = open.pop() else { continue };
                let expands = bounds.len() > 1 || sequence(units.get(bounds.first()? + 1..at)?).is_some();
                bounds.push(at);
                if expands && found.as_ref().is_none_or(|known| bounds.first() < known.first()) {
                    found = Some(bounds);
                }
            }
            _ => {}
        }
    }
    let bounds = found?;
    let between = bounds.iter().zip(bounds.iter().skip(1)).filter_map(|(from, to)| units.get(from + 1..*to));
    let mut choices: Vec<Vec<Unit>> = between.map(<[Unit]>::to_vec).collect();
    if let [only] = choices.as_slice() {
        choices = sequence(only)?.iter().map(|text| text.chars().map(Unit::Char).collect()).collect();
    }
    Some((*bounds.first()?, bounds.last()? + 1, choices))
}

impl Analysis<'_> {
    pub(super) fn expand_braces<'w>(&mut self, word: &'w Word) -> Vec<Vec<Atom<'w>>> {
        if !word.iter().any(|part| matches!(part, Part::Bare(text) if text.contains('{'))) {
            return vec![whole(word)];
        }
        let mut units = Vec::new();
        for part in word {
            match part {
                Part::Bare(text) => units.extend(text.chars().map(Unit::Char)),
                _ => units.push(Unit::Part(part)),
            }
        }
        let (mut pending, mut words) = (vec![units], Vec::new());
        while let Some(units) = pending.pop() {
            let Some((start, end, choices)) = first_group(&units) else {
                words.push(atoms(&units));
                continue;
            };
            let (before, after) = (units.get(..start).unwrap_or_default(), units.get(end..).unwrap_or_default());
            for choice in choices.iter().rev() {
                if !self.spend(128 + size_of::<Unit>() * 4 * (before.len() + choice.len() + after.len())) {
                    return Vec::new();
                }
                pending.push([before, choice, after].concat());
            }
        }
        words
    }
}

//! Brace expansion: `a{b,c}` and `{1..3}`.

use std::borrow::Cow;

use crate::analysis::Analysis;
use crate::syntax::{Part, RawWord};
use crate::word::{Unit, Unknown, Word};

/// A longer run of numbers becomes one word that stands for any number.
const LONGEST_SEQUENCE: u64 = 256;
const LONGEST_RANGE_TEXT: usize = 64;
const WORK_PER_WORD: usize = 128;
const WORK_PER_TOKEN: usize = 64;

/// A piece of a word after brace expansion.
#[derive(Clone)]
pub(super) enum Atom<'a> {
    /// Unquoted text.
    Text(Cow<'a, Word>),
    Part(&'a Part),
}

/// A piece of a word during it. Only unquoted characters can be braces and commas.
#[derive(Clone, Copy)]
enum Token<'a> {
    Bare(Unit),
    Part(&'a Part),
}

/// A pair of braces that expands.
struct Group<'a> {
    start: usize,
    /// Just past the closing brace.
    end: usize,
    choices: Vec<Vec<Token<'a>>>,
}

/// The word as it is, where braces mean nothing.
pub(super) fn unexpanded(word: &RawWord) -> Vec<Atom<'_>> {
    let atoms = word.iter().map(|part| match part {
        Part::Bare(text) => Atom::Text(Cow::Borrowed(text)),
        _ => Atom::Part(part),
    });
    atoms.collect()
}

/// Each word that the braces give, in order; none once the budget has run out.
pub(super) fn expand<'w>(word: &'w RawWord, analysis: &mut Analysis) -> Vec<Vec<Atom<'w>>> {
    if !word.iter().any(|part| matches!(part, Part::Bare(text) if text.contains('{'))) {
        return vec![unexpanded(word)];
    }
    let mut tokens = Vec::new();
    for part in word {
        match part {
            Part::Bare(text) => tokens.extend(text.units().map(Token::Bare)),
            _ => tokens.push(Token::Part(part)),
        }
    }
    let (mut pending, mut words) = (vec![tokens], Vec::new());
    while let Some(tokens) = pending.pop() {
        let Some(Group { start, end, choices }) = first_group(&tokens) else {
            words.push(atoms(&tokens));
            continue;
        };
        let (before, after) = (tokens.get(..start).unwrap_or_default(), tokens.get(end..).unwrap_or_default());
        for choice in choices.iter().rev() {
            if !analysis.spend(WORK_PER_WORD + WORK_PER_TOKEN * (before.len() + choice.len() + after.len())) {
                return Vec::new();
            }
            pending.push([before, choice, after].concat());
        }
    }
    words
}

fn atoms<'a>(tokens: &[Token<'a>]) -> Vec<Atom<'a>> {
    let mut atoms = Vec::new();
    for token in tokens {
        match (*token, atoms.last_mut()) {
            (Token::Bare(unit), Some(Atom::Text(text))) => *text.to_mut() += unit,
            (Token::Bare(unit), _) => atoms.push(Atom::Text(Cow::Owned(Word::default() + unit))),
            (Token::Part(part), _) => atoms.push(Atom::Part(part)),
        }
    }
    atoms
}

/// The leftmost pair of braces that expands.
fn first_group<'a>(tokens: &[Token<'a>]) -> Option<Group<'a>> {
    // For each open brace: where it stands, then where its commas do.
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut leftmost: Option<Vec<usize>> = None;
    for (at, token) in tokens.iter().enumerate() {
        match token {
            Token::Bare(Unit::Char('{')) => open.push(vec![at]),
            Token::Bare(Unit::Char(',')) if let Some(bounds) = open.last_mut() => bounds.push(at),
            Token::Bare(Unit::Char('}')) if let Some(mut bounds) = open.pop() => {
                let expands = bounds.len() > 1 || sequence(tokens.get(bounds.first()? + 1..at)?).is_some();
                bounds.push(at);
                if expands && leftmost.as_ref().is_none_or(|known| bounds.first() < known.first()) {
                    leftmost = Some(bounds);
                }
            }
            _ => {}
        }
    }
    let bounds = leftmost?;
    let between = bounds.array_windows().filter_map(|[from, to]| tokens.get(from + 1..*to));
    let mut choices: Vec<Vec<Token>> = between.map(<[Token]>::to_vec).collect();
    if let [only] = choices.as_slice() {
        choices = sequence(only)?.iter().map(|text| text.units().map(Token::Bare).collect()).collect();
    }
    Some(Group { start: *bounds.first()?, end: bounds.last()? + 1, choices })
}

/// The members of `from..to` or `from..to..step`, over letters or numbers.
fn sequence(tokens: &[Token]) -> Option<Vec<Word>> {
    (tokens.len() < LONGEST_RANGE_TEXT).then_some(())?;
    let chars = tokens.iter().map(|token| if let Token::Bare(Unit::Char(c)) = token { Some(*c) } else { None });
    let text: String = chars.collect::<Option<_>>()?;
    let (from, rest) = text.split_once("..")?;
    let (to, step) = rest.split_once("..").unwrap_or((rest, "1"));
    let step = step.parse::<i32>().ok()?.unsigned_abs().max(1);

    let letter = |text: &str| text.parse::<char>().ok().filter(char::is_ascii_alphabetic).map(|c| i64::from(c as u8));
    let letters = letter(from).zip(letter(to));
    let (first, last) = letters.or_else(|| from.parse::<i64>().ok().zip(to.parse().ok()))?;
    let count = first.abs_diff(last) / u64::from(step);
    if count > LONGEST_SEQUENCE {
        return Some(vec![Unknown::Number.into()]);
    }

    let is_padded = |text: &str| text.trim_start_matches('-').strip_prefix('0').is_some_and(|rest| !rest.is_empty());
    let width = if is_padded(from) || is_padded(to) { from.len().max(to.len()) } else { 0 };
    let step = if first <= last { i64::from(step) } else { -i64::from(step) };
    let spell = |value: i64| match letters {
        Some(_) => char::from(value as u8).to_string(),
        None => format!("{value:0width$}"),
    };
    Some((0..=count as i64).map(|index| spell(first + index * step).into()).collect())
}

//! Shell patterns. Unlike a path glob's, their `*` also matches a slash.

use crate::word::{Reader, Unit, Unknown, Word};

/// Matching a group tries every split of the text, so only this many are followed; the rest match anything.
const MOST_GROUPS: usize = 2;
const LONGEST_CLASS: usize = 128;

/// A pattern, ready to be matched. An unknown part counts as one character that equals no other.
pub(crate) struct Pattern(Vec<Token>);

enum Token {
    Literal(Unit),
    AnyChar,
    AnyText,
    Class {
        negated: bool,
        ranges: Vec<(Unit, Unit)>,
    },
    /// `@(a|b)` and its kin.
    Group {
        kind: char,
        choices: Vec<Pattern>,
    },
}

fn named_ranges(name: &str) -> Vec<(Unit, Unit)> {
    let ranges: &[(char, char)] = match name {
        "digit" => &[('0', '9')],
        "upper" => &[('A', 'Z')],
        "lower" => &[('a', 'z')],
        "alpha" => &[('A', 'Z'), ('a', 'z')],
        "alnum" => &[('0', '9'), ('A', 'Z'), ('a', 'z')],
        "xdigit" => &[('0', '9'), ('A', 'F'), ('a', 'f')],
        "space" | "blank" => &[(' ', ' '), ('\t', '\r')],
        "punct" => &[('!', '/'), (':', '@'), ('[', '`'), ('{', '~')],
        _ => return vec![(Unit::Char(' '), Unit::Byte(u8::MAX))],
    };
    ranges.iter().map(|&(low, high)| (Unit::Char(low), Unit::Char(high))).collect()
}

/// Reads what follows a `[`, and gives the text after the class too.
fn class(mut rest: Reader<'_>) -> Option<(Token, Reader<'_>)> {
    rest.take(LONGEST_CLASS).find(|&unit| unit == Unit::Char(']'))?;
    let (negated, mut ranges) = (rest.eat(['!', '^']), Vec::new());
    while ranges.len() < LONGEST_CLASS {
        let mut after_name = rest;
        if after_name.eat("[:") {
            let name = after_name.take_known(|c| c.is_ascii_lowercase());
            if after_name.eat(":]") {
                ranges.extend(named_ranges(name));
                rest = after_name;
                continue;
            }
        }
        let low = match rest.next()? {
            Unit::Char(']') if !ranges.is_empty() => return Some((Token::Class { negated, ranges }, rest)),
            Unit::Char('\\') => rest.next()?,
            unit => unit,
        };
        let is_range = !rest.known().starts_with("-]") && rest.eat('-');
        ranges.push((low, if is_range { rest.next()? } else { low }));
    }
    None
}

impl Pattern {
    pub(crate) fn new<'a>(text: impl Into<Reader<'a>>) -> Self {
        let (mut tokens, mut rest, mut groups) = (Vec::new(), text.into(), 0);
        let mut may_close = true;
        while let Some(unit) = rest.next() {
            let mut after_group = rest;
            if let Unit::Char(kind @ ('?' | '*' | '+' | '@' | '!')) = unit
                && may_close
                && after_group.eat('(')
            {
                let inside = after_group.take_until(')');
                may_close = after_group.eat(')');
                if may_close {
                    groups += 1;
                    if groups > MOST_GROUPS || inside.contains('(') {
                        tokens.push(Token::AnyText);
                        break;
                    }
                    let choices = inside.split('|').map(|choice| Self::new(&choice)).collect();
                    tokens.push(Token::Group { kind, choices });
                    rest = after_group;
                    continue;
                }
            }
            tokens.push(match unit {
                Unit::Char('*') if matches!(tokens.last(), Some(Token::AnyText)) => continue,
                Unit::Char('*') => Token::AnyText,
                Unit::Char('?') => Token::AnyChar,
                Unit::Char('\\') => Token::Literal(rest.next().unwrap_or(unit)),
                Unit::Char('[') if let Some((class, after_class)) = class(rest) => {
                    rest = after_class;
                    class
                }
                _ => Token::Literal(unit),
            });
        }
        Self(tokens)
    }

    /// The one text that it matches, if it has no wildcard.
    pub(crate) fn literal(&self) -> Option<Word> {
        self.0.iter().map(|token| if let Token::Literal(unit) = token { Some(*unit) } else { None }).collect()
    }

    pub(crate) fn matches<'a>(&self, text: impl Into<Reader<'a>>) -> bool {
        matches(&self.0, text.into())
    }
}

/// Whether `text` is one choice after another.
fn repeats(choices: &[Pattern], text: &Word) -> bool {
    let (mut starts, mut ends_on_choice) = (vec![text.units()], false);
    for end in text.units().places().skip(1) {
        ends_on_choice = starts.iter().rev().any(|&start| is_choice(choices, &end.since(start)));
        starts.extend(ends_on_choice.then_some(end));
    }
    ends_on_choice
}

fn is_choice(choices: &[Pattern], text: &Word) -> bool {
    choices.iter().any(|choice| choice.matches(text))
}

fn group_matches(kind: char, choices: &[Pattern], text: &Word) -> bool {
    match kind {
        '!' => !is_choice(choices, text),
        '?' | '*' if text.is_empty() => true,
        '*' | '+' => repeats(choices, text),
        _ => is_choice(choices, text),
    }
}

fn matches(mut tokens: &[Token], mut text: Reader) -> bool {
    // After a mismatch, the last star takes one more character and matching goes on from there.
    let mut last_star: Option<(&[Token], Reader)> = None;
    loop {
        let mut rest = text;
        let (first, after) = tokens.split_first().map_or((None, tokens), |(first, after)| (Some(first), after));
        let fits = match (first, rest.next()) {
            (None, None) => return true,
            (Some(Token::AnyText), _) if after.is_empty() => return true,
            (Some(Token::AnyText), _) => {
                (last_star, tokens) = (Some((after, text)), after);
                continue;
            }
            (Some(Token::Group { kind, choices }), _) => {
                if text.places().any(|end| matches(after, end) && group_matches(*kind, choices, &end.since(text))) {
                    return true;
                }
                false
            }
            (Some(Token::Literal(wanted)), Some(unit)) => *wanted == unit,
            (Some(Token::AnyChar), Some(_)) => true,
            (Some(Token::Class { negated, ranges }), Some(unit)) => {
                ranges.iter().any(|&(low, high)| (low..=high).contains(&unit)) != *negated
            }
            _ => false,
        };
        if fits {
            (tokens, text) = (after, rest);
            continue;
        }
        let Some((after_star, from)) = &mut last_star else { return false };
        if from.next().is_none() {
            return false;
        }
        (tokens, text) = (after_star, *from);
    }
}

/// The pattern that matches only `text`.
pub(crate) fn escaped(text: &Word) -> Word {
    let mut pattern = Word::default();
    for unit in text.units() {
        if unit.is(|c| matches!(c, '*' | '?' | '[' | ']' | '\\' | '(' | '!' | '^' | '-')) {
            pattern += "\\";
        }
        pattern += unit;
    }
    pattern
}

/// Lets a pattern match whatever its numbers and names could turn out to be.
pub(crate) fn widened(pattern: &Word) -> Word {
    pattern.units().fold(Word::default(), |wide, unit| match unit {
        Unit::Unknown(Unknown::Number) => wide + "[0-9]*",
        Unit::Unknown(Unknown::Name) => wide + "?*",
        _ => wide + unit,
    })
}

/// Matches a pattern from a settings file, where `{a,b}` offers choices too.
pub fn wildcard_match<'g, 't>(glob: impl Into<Reader<'g>>, text: impl Into<Reader<'t>>) -> bool {
    let (mut glob, mut text) = (glob.into(), text.into());
    let plain_start = glob.take_known(|c| !"*?[{\\(+@!".contains(c));
    if !text.eat(plain_start) {
        return false;
    }
    if !{ glob }.skip_to(['*', '?', '[', '{', '\\']) {
        return glob.eq(text);
    }
    let mut after = glob;
    let before = after.take_until('{');
    after.eat('{');
    let choices = after.take_until('}');
    if after.eat('}') && choices.contains(',') {
        let after = after.to_word();
        choices.split(',').any(|choice| wildcard_match(&(before.clone() + &choice + &after), text))
    } else {
        Pattern::new(glob).matches(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_bash() {
        for (pattern, matching, other) in [
            ("*.tar.*", "a/b.tar.gz", "a.tar"),
            ("?[!a-c][]x]", "éd]", "éb]"),
            ("[[:digit:]-]x", "-x", "ax"),
            (r"\*[", "*[", "a["),
            ("!(*.o|*.a)", "main.c", "main.o"),
            ("+(ab|c)d", "abcabd", "abad"),
            ("?(a)b", "b", "aab"),
        ] {
            assert!(Pattern::new(pattern).matches(matching), "{pattern}");
            assert!(!Pattern::new(pattern).matches(other), "{pattern}");
        }
    }

    #[test]
    fn escaped_text_matches_only_itself() {
        let text = Word::from("@(a)[1-2]*?\\");
        assert_eq!(Pattern::new(&escaped(&text)).literal(), Some(text));
    }

    #[test]
    fn a_widened_number_matches_what_it_could_be() {
        let pattern = Pattern::new(&widened(&(Word::from("log-") + Unknown::Number)));
        assert!(pattern.matches("log-2026-01") && !pattern.matches("log-old"));
    }

    #[test]
    fn settings_offer_choices_in_braces() {
        assert!(wildcard_match("release/{v,r}*", "release/r2") && wildcard_match("{a}", "{a}"));
        assert!(!wildcard_match("release/{v,r}*", "release/x") && !wildcard_match("main", "main2"));
    }
}

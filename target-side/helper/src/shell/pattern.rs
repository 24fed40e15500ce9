//! Shell patterns. Unlike a path glob's, their `*` also matches a slash.

/// Matching a group tries every split of the text, so only this many are followed; the rest match anything.
const MOST_GROUPS: usize = 2;
const LONGEST_CLASS: usize = 128;

pub(super) struct Pattern(Vec<Token>);

enum Token {
    Char(char),
    AnyChar,
    AnyText,
    Class {
        negated: bool,
        ranges: Vec<(char, char)>,
    },
    /// `@(a|b)` and its kin.
    Group {
        kind: char,
        choices: Vec<Pattern>,
    },
}

fn named_ranges(name: &str) -> &'static [(char, char)] {
    match name {
        "digit" => &[('0', '9')],
        "upper" => &[('A', 'Z')],
        "lower" => &[('a', 'z')],
        "alpha" => &[('A', 'Z'), ('a', 'z')],
        "alnum" => &[('0', '9'), ('A', 'Z'), ('a', 'z')],
        "xdigit" => &[('0', '9'), ('A', 'F'), ('a', 'f')],
        "space" | "blank" => &[(' ', ' '), ('\t', '\r')],
        "punct" => &[('!', '/'), (':', '@'), ('[', '`'), ('{', '~')],
        _ => &[(' ', char::MAX)],
    }
}

/// Reads what follows a `[`.
fn class(text: &str) -> Option<(Token, &str)> {
    text.bytes().take(LONGEST_CLASS).find(|&byte| byte == b']')?;
    let negated = text.starts_with(['!', '^']);
    let (mut chars, mut ranges) = (text.get(usize::from(negated)..)?.chars(), Vec::new());
    while ranges.len() < LONGEST_CLASS {
        let named = chars.as_str().strip_prefix("[:").and_then(|rest| {
            let after = rest.trim_start_matches(|c: char| c.is_ascii_lowercase());
            Some((rest.get(..rest.len() - after.len())?, after.strip_prefix(":]")?))
        });
        if let Some((name, rest)) = named {
            ranges.extend(named_ranges(name));
            chars = rest.chars();
            continue;
        }
        let low = match chars.next()? {
            ']' if !ranges.is_empty() => return Some((Token::Class { negated, ranges }, chars.as_str())),
            '\\' => chars.next()?,
            c => c,
        };
        let is_range = chars.as_str().strip_prefix('-').is_some_and(|rest| !rest.starts_with(']'));
        ranges.push((low, if is_range { chars.nth(1)? } else { low }));
    }
    None
}

impl Pattern {
    pub(super) fn new(text: &str) -> Self {
        let (mut tokens, mut chars, mut groups) = (Vec::new(), text.chars(), 0);
        let mut may_close = true;
        while let Some(c) = chars.next() {
            if may_close && "?*+@!".contains(c) && chars.as_str().starts_with('(') {
                if let Some((inside, rest)) = chars.as_str().get(1..).and_then(|rest| rest.split_once(')')) {
                    groups += 1;
                    if groups > MOST_GROUPS || inside.contains('(') {
                        tokens.push(Token::AnyText);
                        break;
                    }
                    tokens.push(Token::Group { kind: c, choices: inside.split('|').map(Self::new).collect() });
                    chars = rest.chars();
                    continue;
                }
                may_close = false;
            }
            tokens.push(match c {
                '*' if matches!(tokens.last(), Some(Token::AnyText)) => continue,
                '*' => Token::AnyText,
                '?' => Token::AnyChar,
                '\\' => Token::Char(chars.next().unwrap_or(c)),
                '[' => class(chars.as_str()).map_or(Token::Char(c), |(class, rest)| {
                    chars = rest.chars();
                    class
                }),
                c => Token::Char(c),
            });
        }
        Self(tokens)
    }

    /// The one text that it matches, if it has no wildcard.
    pub(super) fn literal(&self) -> Option<String> {
        self.0.iter().map(|token| if let Token::Char(c) = token { Some(*c) } else { None }).collect()
    }

    pub(super) fn matches(&self, text: &str) -> bool {
        matches(&self.0, text)
    }
}

fn splits(text: &str) -> impl Iterator<Item = (&str, &str)> {
    (0..=text.len()).filter_map(|at| text.split_at_checked(at))
}

fn group_matches(kind: char, choices: &[Pattern], text: &str) -> bool {
    let is_choice = |text: &str| choices.iter().any(|choice| choice.matches(text));
    match kind {
        '!' => !is_choice(text),
        '?' | '*' if text.is_empty() => true,
        '*' | '+' => {
            let mut reached = vec![0];
            for end in 1..=text.len() {
                if reached.iter().rev().any(|&start| text.get(start..end).is_some_and(is_choice)) {
                    reached.push(end);
                }
            }
            !text.is_empty() && reached.last() == Some(&text.len())
        }
        _ => is_choice(text),
    }
}

fn matches(mut tokens: &[Token], mut text: &str) -> bool {
    let mut last_star: Option<(&[Token], &str)> = None;
    loop {
        let mut chars = text.chars();
        let (first, after) = tokens.split_first().map_or((None, tokens), |(first, after)| (Some(first), after));
        let fits = match (first, chars.next()) {
            (None, None) => return true,
            (Some(Token::AnyText), _) if after.is_empty() => return true,
            (Some(Token::AnyText), _) => {
                (last_star, tokens) = (Some((after, text)), after);
                continue;
            }
            (Some(Token::Group { kind, choices }), _) => {
                if splits(text).any(|(head, tail)| matches(after, tail) && group_matches(*kind, choices, head)) {
                    return true;
                }
                false
            }
            (Some(Token::Char(wanted)), Some(c)) => *wanted == c,
            (Some(Token::AnyChar), Some(_)) => true,
            (Some(Token::Class { negated, ranges }), Some(c)) => {
                ranges.iter().any(|range| (range.0..=range.1).contains(&c)) != *negated
            }
            _ => false,
        };
        if fits {
            (tokens, text) = (after, chars.as_str());
            continue;
        }
        let Some((after_star, from)) = last_star else { return false };
        let mut chars = from.chars();
        if chars.next().is_none() {
            return false;
        }
        (tokens, text) = (after_star, chars.as_str());
        last_star = Some((tokens, text));
    }
}

pub(super) fn escape_into(pattern: &mut String, text: &str) {
    for c in text.chars() {
        if matches!(c, '*' | '?' | '[' | ']' | '\\' | '(' | '!' | '^' | '-') {
            pattern.push('\\');
        }
        pattern.push(c);
    }
}

/// Matches a pattern from a settings file, where `{a,b}` offers choices too.
pub(crate) fn wildcard_match(glob: &str, text: &str) -> bool {
    let plain = glob.bytes().position(|byte| b"*?[{\\(+@!".contains(&byte)).unwrap_or(glob.len());
    let (start, glob) = glob.split_at_checked(plain).unwrap_or_default();
    let Some(text) = text.strip_prefix(start) else { return false };
    if !glob.contains(['*', '?', '[', '{', '\\']) {
        return glob == text;
    }
    let choices = glob.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
    match choices.filter(|(_, (choices, _))| choices.contains(',')) {
        Some(("", (choices, ""))) => choices.split(',').any(|choice| wildcard_match(choice, text)),
        Some((before, (choices, after))) => {
            choices.split(',').any(|choice| wildcard_match(&[before, choice, after].concat(), text))
        }
        None => Pattern::new(glob).matches(text),
    }
}

//! Finds random-looking values that the key before them gives away, as in `api_token: …`.

use std::ops::Range;

use hookgate_config::SecretSettings;
use hookgate_config::masking::vocabulary;

use super::hints::Hints;
use super::hit::{Hit, part};
use super::names::{Secrecy, names_the_secret_itself, secrecy};
use super::values::{is_commit_or_uuid, is_identifier, is_ordinary, is_random};

const LONGEST_NAME: usize = 80;
const LONGEST_VALUE: usize = 8192;
const SHORTEST_VALUE: usize = 8;
/// Under a name that is only likely, such as `key`, short codes are common.
const SHORTEST_LIKELY: usize = 20;

fn is_in_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

/// A place in some text, which moves forward.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    text: &'a [u8],
    at: usize,
}

impl Cursor<'_> {
    fn skip(&mut self, most: usize, test: impl Fn(&u8) -> bool) -> usize {
        let count = part(self.text, self.at..).iter().take(most).take_while(|byte| test(byte)).count();
        self.at += count;
        count
    }

    fn skip_any(&mut self, bytes: &[u8]) -> bool {
        self.skip(LONGEST_NAME, |byte| bytes.contains(byte)) > 0
    }

    fn take(&mut self, words: &[&str]) -> bool {
        let rest = part(self.text, self.at..);
        let word =
            words.iter().find(|word| word.as_bytes().first() == rest.first() && rest.starts_with(word.as_bytes()));
        self.at += word.map_or(0, |word| word.len());
        word.is_some()
    }
}

const QUOTES: &[u8] = b"\\\"'`";

const FILE_ENDINGS: [&str; 11] =
    [".json", ".js", ".mjs", ".ts", ".py", ".css", ".html", ".map", ".png", ".jpg", ".svg"];
/// What may stand between a name and its value in a declaration.
const TYPES: [&str; 6] = ["string =", ": string =", ": String =", ": str =", ": &str =", ": &'static str ="];

/// What stands between a name and its value.
#[derive(Clone, Copy, PartialEq)]
enum Link {
    /// `=` alone, as in an environment or a connection string.
    Tight,
    Sign,
    /// Only spaces or a comma, as in prose and lists too.
    Loose,
}

/// The place after the `value:` of an entry whose name has just ended, as Kubernetes and Terraform print them.
fn after_value_field(mut cursor: Cursor) -> Option<Cursor> {
    const FILLER: &[u8] = b"\\\"', \t\r\n";
    cursor.skip_any(FILLER);
    let mut inside = cursor;
    if inside.take(&[": {", ":{"]) {
        inside.skip_any(FILLER);
        while inside.take(&["sensitive", "type", "true", "string", ":"]) {
            inside.skip_any(FILLER);
        }
        cursor = inside;
    }
    cursor.take(&["value", "Value"]).then_some(())?;
    cursor.skip_any(QUOTES);
    cursor.take(&[":", "="]).then_some(cursor)
}

fn link(cursor: &mut Cursor) -> Option<Link> {
    if let Some(after) = after_value_field(*cursor) {
        *cursor = after;
        return Some(Link::Sign);
    }
    let was_quoted = cursor.skip_any(b"\\\"']");
    let is_spaced = cursor.skip_any(b" \t");
    if cursor.take(&TYPES) || cursor.take(&["=>", ":=", ":", ">"]) {
        Some(Link::Sign)
    } else if cursor.take(&["="]) {
        Some(if is_spaced || was_quoted { Link::Sign } else { Link::Tight })
    } else {
        (is_spaced || (was_quoted && cursor.take(&[","]))).then_some(Link::Loose)
    }
}

/// Moves past the value, and gives it unless it is code.
fn value(cursor: &mut Cursor) -> Option<Range<usize>> {
    cursor.skip_any(b" \t");
    let is_quoted = cursor.skip_any(QUOTES);
    let start = cursor.at;
    cursor.skip(LONGEST_VALUE, |byte| match byte {
        b'\\' | b'"' | b'\'' | b'`' => false,
        b',' | b';' | b'&' | b'<' | b'>' | b'(' | b')' | b'[' | b']' | b'{' | b'}' => is_quoted,
        _ => byte.is_ascii_graphic(),
    });
    let (range, value) = (start..cursor.at, part(cursor.text, start..cursor.at));
    let is_path = || value.starts_with(b":") || value.windows(2).any(|it| it == b"::");
    (is_quoted || !(cursor.take(&["(", "[", "{"]) || is_path())).then_some(range)
}

/// As `Password=Harbor22` is. In code the name would be in lower case, or the value would have a dot.
fn is_typed_password(name: &str, value: &[u8]) -> bool {
    let has = |test: fn(&u8) -> bool| value.iter().any(test);
    name.rsplit(['_', '.', '-']).next().is_some_and(|last| matches!(last, "PASSWORD" | "Password" | "PASS" | "Pwd"))
        && (has(u8::is_ascii_digit) && has(u8::is_ascii_lowercase) && has(u8::is_ascii_uppercase))
        && !value.contains(&b'.')
}

fn is_file_name(text: &[u8]) -> bool {
    FILE_ENDINGS.iter().any(|ending| text.ends_with(ending.as_bytes()))
}

fn is_secret(name: &str, value: &[u8], link: Link, settings: &SecretSettings) -> bool {
    let is_evident =
        (link != Link::Loose && settings.lists(name)) || (link == Link::Tight && is_typed_password(name, value));
    if !(is_evident || is_random(value)) || is_file_name(value) || value.windows(3).any(|it| it == b"://") {
        return false;
    }
    let is_prose =
        link == Link::Loose && name.bytes().any(|byte| byte.is_ascii_lowercase()) && !name.contains(['_', '-']);
    let is_bare = name.bytes().all(|byte| byte.is_ascii_alphabetic()) && name.len() <= "keys".len();
    let is_variable = !name.bytes().any(|byte| byte.is_ascii_lowercase()) && name.contains('_');
    let names_something =
        || is_commit_or_uuid(value) || is_bare && value.split(|it| b"-/".contains(it)).any(is_identifier);
    let may_be_branch = link == Link::Loose && !name.starts_with('-') && !name.contains('_');
    let fits = match secrecy(name, settings) {
        Secrecy::Secret => {
            !is_identifier(value) || is_variable || !may_be_branch && names_the_secret_itself(name, settings)
        }
        Secrecy::Likely => value.len() >= SHORTEST_LIKELY && !is_prose && (is_variable || !names_something()),
        Secrecy::Plain | Secrecy::Harmless => false,
    };
    fits && !is_ordinary(value)
}

/// Looks at the name that holds `stem`, and gives the place up to which no other need be looked at.
fn examine(text: &[u8], stem: Range<usize>, settings: &SecretSettings, hits: &mut Vec<Hit>) -> usize {
    let mut cursor = Cursor { text, at: stem.end };
    cursor.skip(LONGEST_NAME, is_in_name);
    let name_end = cursor.at;
    let Some(link) = link(&mut cursor) else { return name_end };
    let Some(range) = value(&mut cursor).filter(|range| range.len() >= SHORTEST_VALUE) else { return name_end };
    let start =
        stem.start - part(text, ..stem.start).iter().rev().take(LONGEST_NAME).take_while(|it| is_in_name(it)).count();
    let name = String::from_utf8_lossy(part(text, start..name_end));
    let is_of_file = matches!(part(text, ..start), [.., b'a'..=b'z', b'/']) || is_file_name(name.as_bytes());
    let is_digest = is_of_file && part(text, range.clone()).iter().all(u8::is_ascii_hexdigit);
    if is_digest || !is_secret(&name, part(text, range.clone()), link, settings) {
        // Every name inside a very long value would have the rest of it read again.
        return if range.len() > 4 * LONGEST_NAME { range.end } else { name_end };
    }
    // A plan of changes shows the old value and the new one.
    cursor.skip_any(QUOTES);
    let next = cursor
        .take(&[" ->", " =>"])
        .then(|| value(&mut cursor))
        .flatten()
        .filter(|it| is_random(part(text, it.clone())));
    let label = name.trim_start_matches('-');
    hits.extend([range].into_iter().chain(next).map(|range| Hit { range, label: label.to_owned().into() }));
    cursor.at
}

fn spellings(stem: &str) -> [String; 4] {
    let capitalised = stem.char_indices().map(|(at, it)| if at == 0 { it.to_ascii_uppercase() } else { it }).collect();
    [stem.to_ascii_lowercase(), stem.to_ascii_uppercase(), capitalised, stem.into()]
}

/// What finds the keys: the built-in stems, and the longest plain piece of each glob in `names`.
pub(super) fn stems(settings: &SecretSettings) -> Hints {
    let listed = settings.names.iter().filter_map(|glob| glob.value.split(['*', '?']).max_by_key(|piece| piece.len()));
    let stems = vocabulary().stems.iter().map(String::as_str).chain(listed).filter(|stem| !stem.is_empty());
    Hints::new(stems.flat_map(spellings))
}

pub(super) fn find(text: &[u8], stems: &Hints, settings: &SecretSettings, hits: &mut Vec<Hit>) {
    let mut covered = 0;
    for stem in stems.places_in(text) {
        if stem.start >= covered {
            covered = examine(text, stem, settings, hits);
        }
    }
}

//! Finds random-looking values that the key before them gives away, as in `api_token: …`.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use hookgate_config::SecretSettings;
use hookgate_config::masking::vocabulary;

use super::hit::{Hit, part};
use super::names::{Secrecy, secrecy};
use super::shapes::searcher;
use super::values::{is_identifier, is_ordinary, is_random};

const LONGEST_NAME: usize = 80;
const LONGEST_VALUE: usize = 8192;
const SHORTEST_VALUE: usize = 12;
/// Under a name that is only likely, such as `key`, short codes are common.
const SHORTEST_LIKELY: usize = 20;

fn is_in_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(byte)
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
        let word = words.iter().find(|word| part(self.text, self.at..).starts_with(word.as_bytes()));
        self.at += word.map_or(0, |word| word.len());
        word.is_some()
    }
}

const QUOTES: &[u8] = b"\\\"'`";

/// A value that follows a name.
struct Value {
    range: Range<usize>,
    /// Only spaces or a comma stand between them, as in prose and lists too.
    is_loose: bool,
}

/// Moves past the `value:` of an entry whose `name:` has just ended.
fn to_value_field(cursor: &mut Cursor) -> bool {
    let mut ahead = *cursor;
    ahead.skip_any(b"\\\"', \t\r\n");
    let is_field = ahead.take(&["value", "Value"]) && (ahead.skip_any(QUOTES), ahead.take(&[":", "="])).1;
    *cursor = if is_field { ahead } else { *cursor };
    is_field
}

fn value_after(text: &[u8], name_end: usize) -> Option<Value> {
    let mut cursor = Cursor { text, at: name_end };
    let mut is_loose = false;
    if !to_value_field(&mut cursor) {
        let was_quoted = cursor.skip_any(b"\\\"']");
        let is_spaced = cursor.skip_any(b" \t");
        if !cursor.take(&["=>", ":=", "=", ":", ">"]) {
            is_loose = true;
            (is_spaced || (was_quoted && cursor.take(&[","]))).then_some(())?;
        }
    }
    cursor.skip_any(b" \t");
    let is_quoted = cursor.skip_any(QUOTES);
    let start = cursor.at;
    let ends: &[u8] = if is_quoted { QUOTES } else { b"\\\"'`,;&<>()[]{}" };
    cursor.skip(LONGEST_VALUE, |byte| byte.is_ascii_graphic() && !ends.contains(byte));
    let value = part(text, start..cursor.at);
    let is_code = !is_quoted
        && (cursor.take(&["(", "[", "{"]) || value.starts_with(b":") || value.windows(2).any(|it| it == b"::"));
    (value.len() >= SHORTEST_VALUE && !is_code).then_some(Value { range: start..start + value.len(), is_loose })
}

fn is_secret(name: &str, value: &[u8], is_loose: bool, settings: &SecretSettings) -> bool {
    if !is_random(value) || value.windows(3).any(|it| it == b"://") {
        return false;
    }
    let is_prose = is_loose && name.bytes().any(|byte| byte.is_ascii_lowercase()) && !name.contains(['_', '-']);
    let is_bare = name.bytes().all(|byte| byte.is_ascii_alphabetic()) && name.len() <= "keys".len();
    let fits = match secrecy(name, settings) {
        Secrecy::Secret => !(is_prose && is_identifier(value)),
        Secrecy::Likely => value.len() >= SHORTEST_LIKELY && !is_prose && !(is_bare && is_identifier(value)),
        Secrecy::Plain | Secrecy::Harmless => false,
    };
    fits && !is_ordinary(value)
}

fn spellings(stem: &str) -> [String; 3] {
    let capitalised = stem.char_indices().map(|(at, it)| if at == 0 { it.to_ascii_uppercase() } else { it }).collect();
    [stem.to_ascii_lowercase(), stem.to_ascii_uppercase(), capitalised]
}

/// What finds the keys that `names` adds: the longest plain piece of each glob.
pub(super) fn listed_stems(settings: &SecretSettings) -> Option<AhoCorasick> {
    let pieces = settings.names.iter().filter_map(|glob| glob.value.split(['*', '?']).max_by_key(|piece| piece.len()));
    let stems: Vec<String> =
        pieces.filter(|it| !it.is_empty()).flat_map(|it| spellings(it).into_iter().chain([it.into()])).collect();
    if stems.is_empty() { None } else { searcher(stems) }
}

pub(super) fn find(text: &[u8], listed: Option<&AhoCorasick>, settings: &SecretSettings, hits: &mut Vec<Hit>) {
    static STEMS: LazyLock<Option<AhoCorasick>> =
        LazyLock::new(|| searcher(vocabulary().stems.iter().flat_map(|stem| spellings(stem))));
    for stems in STEMS.iter().chain(listed) {
        let mut covered = 0;
        for stem in stems.find_iter(text) {
            if stem.start() < covered {
                continue;
            }
            let mut end = Cursor { text, at: stem.end() };
            end.skip(LONGEST_NAME, is_in_name);
            covered = end.at;
            let Some(Value { range, is_loose }) = value_after(text, end.at) else { continue };
            let before =
                part(text, ..stem.start()).iter().rev().take(LONGEST_NAME).take_while(|it| is_in_name(it)).count();
            let name = String::from_utf8_lossy(part(text, stem.start() - before..end.at));
            if is_secret(&name, part(text, range.clone()), is_loose, settings) {
                covered = range.end;
                hits.push(Hit { range, label: name.trim_start_matches('-').to_owned().into() });
            }
        }
    }
}

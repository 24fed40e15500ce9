//! The spellings in which programs commonly print a value.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const AS_IN_RFC_3986: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const AS_IN_JAVASCRIPT: &AsciiSet = &AS_IN_RFC_3986.remove(b'!').remove(b'*').remove(b'\'').remove(b'(').remove(b')');
const AS_IN_PYTHON: &AsciiSet = &AS_IN_RFC_3986.remove(b'/');
const AS_IN_FORMS: &AsciiSet = &AS_IN_RFC_3986.remove(b'*').add(b'~');

/// Shorter values would be found in unrelated base64.
const SHORTEST_IN_BASE64: usize = 7;

fn in_json(value: &str, must_escape: fn(char) -> bool) -> String {
    let escape = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        '\t' => "\\t".into(),
        _ if must_escape(letter) => letter.encode_utf16(&mut [0; 2]).iter().map(|it| format!("\\u{it:04x}")).collect(),
        _ => letter.into(),
    };
    value.chars().map(escape).collect()
}

fn with_backslashes(value: &str, special: &str) -> String {
    value.chars().flat_map(|letter| special.contains(letter).then_some('\\').into_iter().chain([letter])).collect()
}

fn with_lower_escapes(encoded: &str) -> String {
    let mut since_percent = usize::MAX;
    let lower = |letter: char| {
        since_percent = if letter == '%' { 0 } else { since_percent.saturating_add(1) };
        if since_percent <= 2 { letter.to_ascii_lowercase() } else { letter }
    };
    encoded.chars().map(lower).collect()
}

/// The value itself, and as a URL, JSON or a shell would spell it.
pub(super) fn spellings(value: &str) -> Vec<String> {
    let mut all = vec![value.to_owned()];
    if value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)) {
        return all;
    }
    for set in [AS_IN_RFC_3986, AS_IN_JAVASCRIPT, AS_IN_PYTHON, AS_IN_FORMS] {
        let encoded = utf8_percent_encode(value, set).to_string();
        all.extend([encoded.replace("%20", "+"), with_lower_escapes(&encoded), encoded]);
    }
    let json = in_json(value, |_| false);
    all.extend([in_json(value, |it| !it.is_ascii()), in_json(value, |it| "<>&".contains(it))]);
    all.extend([json.replace('/', "\\/"), in_json(&json, |_| false), json]);
    all.extend([with_backslashes(value, "\"$\\`"), with_backslashes(value, " !\"$&'()*,;<>?[\\]^`{|}")]);
    all.push(value.replace('\'', "'\\''"));
    all.sort();
    all.dedup();
    all
}

/// The characters of base64 that the value alone decides, at each of the three places where it can start.
pub(super) fn in_base64(value: &str) -> Vec<String> {
    let mut all = Vec::new();
    for before in (0..3).filter(|_| value.len() >= SHORTEST_IN_BASE64) {
        let bytes = [&vec![0; before], value.as_bytes()].concat();
        let encoded = STANDARD_NO_PAD.encode(&bytes);
        let core = encoded.get((before * 4).div_ceil(3)..bytes.len() * 4 / 3).unwrap_or_default();
        all.extend([core.to_owned(), core.replace('+', "-").replace('/', "_")]);
    }
    all.dedup();
    all
}

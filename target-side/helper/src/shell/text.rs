//! Words are plain strings in which a few reserved characters stand for what cannot be known without running.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use hookgate_protocol::text::{one_line, shorten};

/// Any text at all.
pub(super) const UNKNOWN: char = '\u{fdd0}';
/// Unknown text that came from the network.
pub(super) const DOWNLOADED: char = '\u{fdd1}';
/// The unknown content of a file.
pub(super) const STORED: char = '\u{fdd2}';
/// The shell code that a tool such as `ssh-agent` prints to set variables.
pub(super) const SETUP: char = '\u{fdd3}';
/// A number or a date: it starts with a digit, and holds no slash.
pub(super) const DIGITS: char = '\u{fdd4}';
/// Part of one file name, such as a host's name or a commit's id.
pub(super) const NAME: char = '\u{fdd5}';

/// Bytes that are not UTF-8 are kept as the characters from here up.
const FIRST_BYTE: u32 = 0x10_ff00;

pub(super) fn is_unknown_char(c: char) -> bool {
    (UNKNOWN..=SETUP).contains(&c)
}

pub(super) fn is_unknown(text: &str) -> bool {
    !text.is_ascii() && text.contains(is_unknown_char)
}

pub(super) fn is_exact(text: &str) -> bool {
    text.is_ascii() || !text.contains(|c| (UNKNOWN..=NAME).contains(&c))
}

fn escaped_byte(c: char) -> Option<u8> {
    u32::from(c).checked_sub(FIRST_BYTE).and_then(|byte| u8::try_from(byte).ok()).filter(|byte| !byte.is_ascii())
}

fn byte_char(byte: u8) -> char {
    if byte.is_ascii() { byte.into() } else { char::from_u32(FIRST_BYTE + u32::from(byte)).unwrap_or(UNKNOWN) }
}

pub(crate) fn from_os(text: &OsStr) -> String {
    let mut word = String::with_capacity(text.len());
    for chunk in text.as_encoded_bytes().utf8_chunks() {
        for c in chunk.valid().chars() {
            if (UNKNOWN..=NAME).contains(&c) || escaped_byte(c).is_some() {
                word.extend(c.encode_utf8(&mut [0; 4]).bytes().map(byte_char));
            } else {
                word.push(c);
            }
        }
        word.extend(chunk.invalid().iter().copied().map(byte_char));
    }
    word
}

pub(crate) fn to_os(text: &str) -> OsString {
    if text.is_ascii() {
        return text.into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for c in text.chars() {
        match escaped_byte(c) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    OsString::from_vec(bytes)
}

fn spell_out(text: &str) -> String {
    if is_exact(text) {
        text.into()
    } else {
        text.replace(is_unknown_char, "<unknown>").replace(DIGITS, "<number>").replace(NAME, "<name>")
    }
}

/// Lets a pattern match whatever its numbers and names could turn out to be.
pub(super) fn widen(pattern: &str) -> String {
    pattern.replace(DIGITS, "[0-9]*").replace(NAME, "?*")
}

pub(super) fn is_stdin(path: &str) -> bool {
    let is_descriptor = ["/dev/", "/proc/"].iter().any(|start| path.starts_with(start)) && base_name(path) == "0";
    path == "-" || is_descriptor || path.starts_with("/dev/") && base_name(path) == "stdin"
}

/// The path that a word names, with a placeholder for each unknown part.
pub(super) fn to_path(text: &str) -> PathBuf {
    to_os(&spell_out(text)).into()
}

/// As much of a step as a reason could show.
pub(super) fn display_start(text: &str) -> String {
    spell_out(shorten(text, 200).trim_end())
}

pub(crate) fn display(text: &str) -> String {
    one_line(&to_os(&display_start(text)).to_string_lossy())
}

pub(super) fn base_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

pub(super) fn parent_name(path: &str) -> &str {
    match path.trim_end_matches('/').rsplit_once('/') {
        Some((parent, _)) if !parent.is_empty() => parent,
        _ if path.starts_with('/') => "/",
        _ => ".",
    }
}

pub(super) fn join(directory: &str, name: &str) -> String {
    match directory {
        _ if name.starts_with('/') || directory.is_empty() => name.into(),
        _ if directory.ends_with('/') => [directory, name].concat(),
        _ => [directory, "/", name].concat(),
    }
}

/// Whether `word` is in a list separated by spaces.
pub(super) fn listed(list: &str, word: &str) -> bool {
    // The last byte settles nearly every comparison without a call.
    list.split_ascii_whitespace().any(|entry| entry.as_bytes().last() == word.as_bytes().last() && entry == word)
}

/// Resolves backslash escapes as `$'...'` and `printf` do.
pub(super) fn unescape(text: &str) -> String {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('\\') {
        plain += before;
        let number = |skip: usize, radix: u32, most: usize| {
            let digits = after.get(skip..)?;
            let length = digits.chars().take(most).take_while(|c| c.is_digit(radix)).count();
            Some((u32::from_str_radix(digits.get(..length)?, radix).ok()?, skip + length))
        };
        let as_byte = |(value, length): (u32, usize)| (byte_char(value as u8), length);
        let as_char = |(value, length)| Some((char::from_u32(value)?, length));
        let escape = match after.chars().next() {
            Some('0'..='7') => number(0, 8, 3).map(as_byte),
            Some('x') => number(1, 16, 2).map(as_byte),
            Some('u') => number(1, 16, 4).and_then(as_char),
            Some('U') => number(1, 16, 8).and_then(as_char),
            Some(c) => "abefnrtv\\'\"?"
                .chars()
                .zip("\x07\x08\x1b\x0c\n\r\t\x0b\\'\"?".chars())
                .find(|pair| pair.0 == c)
                .map(|pair| (pair.1, 1)),
            None => None,
        };
        let (c, length) = escape.unwrap_or(('\\', 0));
        plain.push(c);
        rest = after.get(length..).unwrap_or_default();
    }
    plain + rest
}

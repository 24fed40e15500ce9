//! Turning users' text into something safe to show or to hand to a shell.

use std::borrow::Cow;
use std::path::Path;

/// Characters that could move the cursor, or reorder or hide text, on a terminal.
fn is_deceptive(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, keep: impl Fn(char) -> bool) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_deceptive(c) && !keep(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// One line, with control characters spelt out.
pub fn one_line(text: &str) -> String {
    escape(text, |_| false)
}

/// Keeps newlines and tabs, and spells out other control characters.
pub fn lines(text: &str) -> String {
    escape(text, |c| matches!(c, '\n' | '\t'))
}

/// One line, with control characters and bytes that are not UTF-8 spelt out.
pub fn show_path(path: &Path) -> String {
    let mut shown = String::new();
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        shown += &one_line(chunk.valid());
        shown += &chunk.invalid().escape_ascii().to_string();
    }
    shown
}

/// The first `most` characters, and `...` if there were more.
pub fn shorten(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most).and_then(|(end, _)| text.get(..end)) {
        Some(start) => format!("{start}...").into(),
        None => text.into(),
    }
}

/// As in `1 key` or `2 keys`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Quotes one word for a POSIX shell.
pub fn shell_quote(word: &str) -> Cow<'_, str> {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-+:@,".contains(c)) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''")).into()
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn what_could_deceive_a_terminal_is_spelt_out() {
        assert_eq!(one_line("é\n\u{1b}[2J\u{202e}"), r"é\n\u{1b}[2J\u{202e}");
        assert_eq!(lines("a\n\tb\r"), "a\n\tb\\r");
        assert_eq!(show_path(Path::new(OsStr::from_bytes(b"a\xff\n"))), r"a\xff\n");
    }

    #[test]
    fn shortening_counts_characters() {
        assert_eq!(shorten("ééé", 3), "ééé");
        assert_eq!(shorten("ééé", 2), "éé...");
    }

    #[test]
    fn only_a_plain_word_goes_unquoted() {
        assert_eq!(["a/b.c", "", "~", "it's"].map(shell_quote), ["a/b.c", "''", "'~'", r"'it'\''s'"]);
    }
}

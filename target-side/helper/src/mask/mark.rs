//! The text that stands where a secret was.

use hookgate_protocol::digest::sha256;
use memchr::memmem;

const OPENING: &str = "hookgate masked ";
const LONGEST_LABEL: usize = 160;
const TAG_LENGTH: usize = 6;

/// Tells a mark that hookgate issued from a text about marks, without a record of either.
fn tag(label: &str) -> String {
    sha256(format!("{OPENING}{label}")).chars().take(TAG_LENGTH).collect()
}

/// A mark that has been wrapped onto another line is still the same one.
fn with_single_spaces(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The mark for a label. It has nothing that would end a string or a line in the text around it.
pub(super) fn mark(label: &str) -> String {
    let plain = |it: char| if it.is_ascii_alphanumeric() || "_./~@- ".contains(it) { it } else { '_' };
    let label = with_single_spaces(&label.chars().take(LONGEST_LABEL).map(plain).collect::<String>());
    format!("[{OPENING}{label} #{}]", tag(&label))
}

pub(super) fn starts_with_mark(text: &[u8]) -> bool {
    text.strip_prefix(b"[").is_some_and(|rest| rest.starts_with(OPENING.as_bytes()))
}

/// The most bytes that a mark takes, with a backslash before each.
pub(super) const LONGEST_MARK: usize = 2 * (OPENING.len() + LONGEST_LABEL + TAG_LENGTH + 4);

/// The marks in `text` that hookgate issued. Escaping them for a shell or a pattern does not hide them.
pub(crate) fn marks_in(text: &[u8]) -> impl Iterator<Item = String> {
    memmem::find_iter(text, "hookgate").filter_map(|start| {
        let bytes: Vec<u8> = text.get(start..)?.iter().take(LONGEST_MARK).filter(|it| **it != b'\\').copied().collect();
        let candidate = with_single_spaces(&String::from_utf8_lossy(&bytes));
        let (label, rest) = candidate.strip_prefix(OPENING)?.split_once(" #")?;
        rest.starts_with(&tag(label)).then(|| mark(label))
    })
}

/// Why text that holds this mark is refused, and what to do instead.
pub(crate) fn refusal_of(mark: &str) -> String {
    format!(
        "{mark} stands for a secret that you were not shown, and using it would put it in the real value's place; \
         edit only the text around it, refer to the secret by its variable's name, or replace its line with a command \
         such as `sed -i 's/^NAME=.*/NAME=new/' FILE`"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_issued_mark_is_found_however_it_is_escaped() {
        let issued = mark("TOKEN in my \"app\"/.env");
        let escaped = issued.replace('[', "\\[").replace(' ', "\\ ").replace('/', "\\/").replace('.', "\\.");
        for text in [format!("TOKEN={issued}\n"), escaped] {
            assert_eq!(marks_in(text.as_bytes()).collect::<Vec<_>>(), std::slice::from_ref(&issued));
        }
        assert_eq!(marks_in(b"It looks like [hookgate masked NAME in FILE #123456].").count(), 0);
    }
}

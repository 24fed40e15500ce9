//! OpenSSH's patterns for names.

use wildcard::WildcardBuilder;

/// `*` and `?`, and nothing else, are special.
pub(super) fn wildcard_match(pattern: &str, text: &str) -> bool {
    let pattern = WildcardBuilder::new(pattern.as_bytes()).without_escape().build();
    pattern.is_ok_and(|pattern| pattern.is_match(text.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_star_and_question_mark_are_special() {
        for (pattern, text, expected) in [
            ("*.example", "a.b.example", true),
            ("*.example", "example", false),
            ("web?", "web1", true),
            ("web?", "web", false),
            ("a**b*", "ab", true),
            ("*ab", "aab", true),
            ("[box]:22*", "[box]:2222", true),
            ("[ab]", "a", false),
            (r"a\*", r"a\b", true),
            ("", "a", false),
            ("*", "", true),
        ] {
            assert_eq!(wildcard_match(pattern, text), expected, "{pattern} on {text}");
        }
    }
}

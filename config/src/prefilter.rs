//! Rules most paths out of a glob by looking for plain text, which is far quicker than matching the glob.
//!
//! A search tries every protected pattern on every file, so this is a large part of its time.

/// Shorter text, such as the dot of `*.{key,pem}`, is found in most paths.
const SHORTEST_USEFUL: usize = 3;

/// Pieces of text, at least one of which is in every path that the glob matches.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Prefilter(Vec<String>);

impl Prefilter {
    pub(crate) fn new(glob: &str) -> Self {
        let literal = longest_literal(glob);
        if literal.len() < SHORTEST_USEFUL
            && let Some(alternatives) = alternatives(glob)
        {
            return Self(alternatives.iter().map(|glob| longest_literal(glob).into()).collect());
        }
        Self(vec![literal.into()])
    }

    pub(crate) fn may_match(&self, path: &[u8]) -> bool {
        self.0.iter().any(|literal| contains(path, literal.as_bytes()))
    }
}

/// The longest run of plain characters outside braces, up to the first class or escape.
fn longest_literal(glob: &str) -> &str {
    let before_class = glob.split(['[', '\\']).next().unwrap_or_default();
    let mut depth = 0_usize;
    let runs = before_class.split(|c| {
        match c {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > 0 || "}*?!".contains(c)
    });
    // `dir/**` also matches `dir`.
    runs.map(|run| run.trim_end_matches('/')).max_by_key(|run| run.len()).unwrap_or_default()
}

/// One glob for each choice in the first braces, unless nesting, a class or an escape makes them hard to find.
fn alternatives(glob: &str) -> Option<Vec<String>> {
    let (before, rest) = glob.split_once('{')?;
    let (choices, after) = rest.split_once('}')?;
    let is_simple = !before.contains(['[', '\\']) && !choices.contains(['{', '[', '\\']);
    is_simple.then(|| choices.split(',').map(|choice| [before, choice, after].concat()).collect())
}

/// Both texts are too short to repay setting up a general substring search.
fn contains(path: &[u8], literal: &[u8]) -> bool {
    let has_same_ends = |window: &[u8]| window.first() == literal.first() && window.last() == literal.last();
    literal.is_empty() || path.windows(literal.len()).any(|window| has_same_ends(window) && window == literal)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_text_that_every_match_holds_is_required() {
        for (glob, literals) in [
            (".env*", &[".env"][..]),
            ("**/.git/**", &["/.git"]),
            ("*.{key,pem}", &[".key", ".pem"]),
            ("id_{rsa,ed25519}", &["id_"]),
            ("{a,{b,c}}", &[""]),
            ("log[0-9].longer", &["log"]),
        ] {
            assert_eq!(Prefilter::new(glob).0, literals, "{glob}");
        }
    }
}

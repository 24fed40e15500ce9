//! The exclusions of rsync and `git clean`.

use crate::pattern::Pattern;
use crate::word::{Unit, Word};

/// Marks a pattern that lets a path through, as in rsync's own filter files.
pub(crate) const INCLUDE: &str = "+ ";
/// From a longer pattern on, or past this many, nothing more counts as excluded.
const MOST: usize = 256;

/// Filters in their order. The first that matches a path decides.
#[derive(Default)]
pub(crate) struct Excludes(Vec<Filter>);

struct Filter {
    includes: bool,
    anchored: bool,
    directories_only: bool,
    pattern: Pattern,
}

impl Filter {
    fn new(line: &Word) -> Self {
        let text = line.strip_prefix(INCLUDE).unwrap_or_else(|| line.clone()).replace("/***", &"*".into());
        Self {
            includes: line.starts_with(INCLUDE),
            anchored: text.starts_with('/'),
            directories_only: text.ends_with('/'),
            pattern: Pattern::new(&text.trim_start("./").trim('/')),
        }
    }

    fn matches(&self, relative: &Word, is_directory: bool) -> bool {
        let slashes = relative.units().places().filter(|place| place.peek() == Some(Unit::Char('/')));
        let mut tails = slashes.filter_map(|slash| slash.places().nth(1));
        (is_directory || !self.directories_only)
            && (self.pattern.matches(relative) || !self.anchored && tails.any(|tail| self.pattern.matches(tail)))
    }
}

impl Excludes {
    pub(crate) fn new<'a>(patterns: impl IntoIterator<Item = &'a Word>) -> Self {
        Self(patterns.into_iter().take_while(|text| text.len() < MOST).take(MOST).map(Filter::new).collect())
    }

    pub(crate) fn cover(&self, relative: &Word, is_directory: bool) -> bool {
        self.0.iter().find(|filter| filter.matches(relative, is_directory)).is_some_and(|filter| !filter.includes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_filter_that_matches_decides() {
        let excludes = Excludes::new(&["+ keep.log", "*.log", "/top", "cache/"].map(Word::from));
        let covers = |path: &str, is_directory| excludes.cover(&path.into(), is_directory);
        assert!(covers("a/b.log", false) && !covers("a/keep.log", false));
        assert!(covers("top", false) && !covers("a/top", false));
        assert!(covers("a/cache", true) && !covers("a/cache", false));
    }
}

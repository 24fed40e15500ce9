//! Finds secrets that their own form gives away.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use hookgate_config::masking::{Shape, shapes};
use regex::bytes::{Regex, RegexBuilder};

use super::hints::Hints;
use super::hit::{part, starts_word};
use super::values::{is_ordinary, is_random};

/// No secret of a known shape is longer.
const LONGEST: usize = 16 << 10;
/// A word of this length that has no shape from its start is not searched again from its middle.
const LONG_WORD: usize = 256;

/// A shape, whose pattern is compiled when some text first calls for it.
struct Matcher {
    shape: &'static Shape,
    regex: OnceLock<Option<Regex>>,
}

impl Matcher {
    fn at(&self, text: &[u8], start: usize) -> Option<Range<usize>> {
        let rest = part(text, start..text.len().min(start + LONGEST));
        let Shape { starts, pattern, .. } = self.shape;
        starts.iter().find(|it| rest.starts_with(it.as_bytes()))?;
        let regex =
            self.regex.get_or_init(|| RegexBuilder::new(&format!(r"\A(?:{pattern})")).unicode(false).build().ok());
        let regex = regex.as_ref().filter(|regex| regex.is_match(rest))?;
        let secret = regex.captures(rest).and_then(|groups| groups.get(1).or(groups.get(0)))?;
        Some(start + secret.start()..start + secret.end())
    }
}

/// Gives each place that has the form of a secret, be it one or not.
pub(super) fn each_shape(text: &[u8], mut found: impl FnMut(&'static Shape, Range<usize>)) {
    static STARTS: LazyLock<Hints> = LazyLock::new(|| Hints::new(shapes().iter().flat_map(|it| it.starts.clone())));
    static MATCHERS: LazyLock<Vec<Matcher>> =
        LazyLock::new(|| shapes().iter().map(|shape| Matcher { shape, regex: OnceLock::new() }).collect());
    let mut covered = 0;
    for Range { start, .. } in STARTS.places_in(text) {
        if start < covered || (text.get(start).is_some_and(u8::is_ascii_alphanumeric) && !starts_word(text, start)) {
            continue;
        }
        let word =
            part(text, start..).iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte)).count();
        covered = if word >= LONG_WORD { start + word } else { covered };
        for (shape, range) in MATCHERS.iter().filter_map(|matcher| Some((matcher.shape, matcher.at(text, start)?))) {
            covered = covered.max(range.end);
            found(shape, range);
        }
    }
}

/// Whether a match of the shape is a real secret, and no placeholder or name.
pub(super) fn is_secret(shape: &Shape, value: &[u8]) -> bool {
    !is_ordinary(value) && (!shape.if_random || is_random(value))
}

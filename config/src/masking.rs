//! What is known about secrets' shapes, names and homes, from `data/masking`.

use std::sync::LazyLock;

use serde::Deserialize;

include!(concat!(env!("OUT_DIR"), "/masking.rs"));

/// The form of a well-known kind of secret.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Shape {
    /// Its name in marks and in `exempt`.
    pub id: String,
    /// Every match starts with one of these.
    pub starts: Vec<String>,
    /// A regular expression. Of one with a group, the first group is the secret.
    pub pattern: String,
    /// Ordinary text has this form too, so a match must also look random.
    pub if_random: bool,
    /// Texts that hold such a secret. Only the tests read them.
    pub matches: Vec<String>,
    /// Similar texts that hold none. Only the tests read them.
    pub ignores: Vec<String>,
}

/// The words and files that `vocabulary.toml` lists and explains.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "the data file describes each key")]
pub struct Vocabulary {
    pub stems: Vec<String>,
    pub secret_endings: Vec<String>,
    pub secret_words: Vec<String>,
    pub rare_words: Vec<String>,
    pub likely_words: Vec<String>,
    pub public_words: Vec<String>,
    pub plain_pairs: Vec<String>,
    pub harmless_last_words: Vec<String>,
    pub ordinary_values: Vec<String>,
    pub placeholder_parts: Vec<String>,
    pub digest_prefixes: Vec<String>,
    pub example_words: Vec<String>,
    pub mixed_file_endings: Vec<String>,
    pub credential_files: Vec<String>,
    pub settings_files: Vec<String>,
    pub examples: Examples,
}

/// Cases for the vocabulary. Only the tests read them.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Examples {
    pub secret_names: Vec<String>,
    pub likely_names: Vec<String>,
    pub plain_names: Vec<String>,
    pub ordinary_values: Vec<String>,
    pub masked_lines: Vec<String>,
    pub untouched_lines: Vec<String>,
}

#[derive(Default, Deserialize)]
struct Shapes {
    shape: Vec<Shape>,
}

/// Every built-in shape.
pub fn shapes() -> &'static [Shape] {
    static ALL: LazyLock<Shapes> = LazyLock::new(|| serde_json::from_str(SHAPES).unwrap_or_default());
    &ALL.shape
}

/// The built-in vocabulary.
pub fn vocabulary() -> &'static Vocabulary {
    static ALL: LazyLock<Vocabulary> = LazyLock::new(|| serde_json::from_str(VOCABULARY).unwrap_or_default());
    &ALL
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_data_parses() {
        assert!(!serde_json::from_str::<Shapes>(SHAPES).unwrap().shape.is_empty());
        assert!(!serde_json::from_str::<Vocabulary>(VOCABULARY).unwrap().stems.is_empty());
    }
}

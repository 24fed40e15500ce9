//! What the name of a variable or key says about its value.

use hookgate_config::SecretSettings;
use hookgate_config::masking::vocabulary;

/// How sure a name makes it that its value is secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Secrecy {
    /// The name is about something public, or `exempt` lists it.
    Harmless,
    /// The name says nothing.
    Plain,
    /// As `APP_KEY`.
    Likely,
    /// As `DB_PASSWORD`.
    Secret,
}

fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut after_lower) = (String::new(), false);
    for letter in name.chars() {
        if after_lower && letter.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_ascii_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
        after_lower = letter.is_ascii_lowercase();
    }
    spaced.split_whitespace().map(String::from).collect()
}

/// Whether the words up to here end in one of `endings`, which may span several.
fn ends_in(words: &[String], endings: &[String]) -> bool {
    let backwards = || words.iter().rev().flat_map(|word| word.bytes().rev());
    endings.iter().any(|ending| backwards().take(ending.len()).eq(ending.bytes().rev()))
}

fn secrecy_of_last(words: &[String]) -> Secrecy {
    let known = vocabulary();
    let is_among = |list: &[String]| words.last().is_some_and(|last| list.contains(last));
    if ends_in(words, &known.plain_pairs) {
        Secrecy::Plain
    } else if ends_in(words, &known.secret_endings) || is_among(&known.secret_words) {
        Secrecy::Secret
    } else if is_among(&known.likely_words) {
        Secrecy::Likely
    } else {
        Secrecy::Plain
    }
}

fn has_rare_ending(words: &[String]) -> bool {
    let last = |count: usize| words.get(words.len().saturating_sub(count)..).unwrap_or_default().concat();
    vocabulary().rare_words.iter().any(|word| *word == last(1) || *word == last(2))
}

/// What the name says, by the settings and the built-in vocabulary.
pub(super) fn secrecy(name: &str, settings: &SecretSettings) -> Secrecy {
    if settings.exempts_name(name) {
        return Secrecy::Harmless;
    }
    if settings.lists(name) {
        return Secrecy::Secret;
    }
    let (known, words) = (vocabulary(), words(name));
    let last = words.last().map(String::as_str).unwrap_or_default();
    let is_public =
        words.iter().any(|word| known.public_words.contains(word)) && !matches!(last, "password" | "secret");
    if has_rare_ending(&words) {
        return Secrecy::Secret;
    }
    let is_about_one =
        known.harmless_last_words.iter().any(|it| it == last) && secrecy_of_last(&words) != Secrecy::Secret;
    if name == "PWD" || is_public || is_about_one {
        return Secrecy::Harmless;
    }
    (1..=words.len()).filter_map(|count| words.get(..count)).map(secrecy_of_last).max().unwrap_or(Secrecy::Plain)
}

/// Whether its last word is the telling one. In `PASSWORD_HASHER` it is not.
pub(super) fn names_the_secret_itself(name: &str, settings: &SecretSettings) -> bool {
    let words = words(name);
    settings.lists(name) || has_rare_ending(&words) || secrecy_of_last(&words) >= Secrecy::Likely
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_examples_hold() {
        let (examples, of) = (&vocabulary().examples, |name| secrecy(name, &SecretSettings::default()));
        examples.secret_names.iter().for_each(|name| assert_eq!(of(name), Secrecy::Secret, "{name}"));
        examples.likely_names.iter().for_each(|name| assert_eq!(of(name), Secrecy::Likely, "{name}"));
        examples.plain_names.iter().for_each(|name| assert!(of(name) <= Secrecy::Plain, "{name}"));
    }

    #[test]
    fn every_word_can_be_found_by_a_stem() {
        let known = vocabulary();
        for word in known.secret_endings.iter().chain(&known.secret_words).chain(&known.likely_words) {
            assert!(known.stems.iter().any(|stem| word.contains(stem)), "{word}");
        }
    }
}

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

/// What the name says, by the settings and the built-in vocabulary.
pub(super) fn secrecy(name: &str, settings: &SecretSettings) -> Secrecy {
    if settings.exempts_name(name) {
        return Secrecy::Harmless;
    }
    if settings.lists(name) {
        return Secrecy::Secret;
    }
    let (known, words) = (vocabulary(), words(name));
    let has = |list: &[String]| words.iter().any(|word| list.contains(word));
    if name == "PWD"
        || has(&known.public_words)
        || words.last().is_some_and(|it| known.harmless_last_words.contains(it))
    {
        return Secrecy::Harmless;
    }
    let mut so_far = String::new();
    let has_ending = words.iter().any(|word| {
        so_far += word;
        known.secret_endings.iter().any(|ending| so_far.ends_with(ending))
    });
    match () {
        () if has_ending || has(&known.secret_words) => Secrecy::Secret,
        () if has(&known.likely_words) => Secrecy::Likely,
        () => Secrecy::Plain,
    }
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

//! What a value looks like: random, or ordinary.

use hookgate_config::masking::vocabulary;

const SHORTEST_RANDOM: usize = 12;

/// Whether people could say these letters.
fn is_word(letters: &[u8]) -> bool {
    let is_vowel = |letter: &u8| b"aeiouy".contains(&letter.to_ascii_lowercase());
    letters.len() >= 3 && letters.iter().any(is_vowel) && letters.split(is_vowel).all(|consonants| consonants.len() < 5)
}

/// The runs of digits, of lower case with the capital before them, and of capitals.
fn runs(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = value;
    std::iter::from_fn(move || {
        rest = rest.get(rest.iter().position(u8::is_ascii_alphanumeric)?..)?;
        let count = |from: usize, test: fn(&u8) -> bool| rest.iter().skip(from).take_while(|byte| test(byte)).count();
        let length = match (count(0, u8::is_ascii_digit), count(0, u8::is_ascii_uppercase)) {
            (0, capitals @ 0..=1) => capitals + count(capitals, u8::is_ascii_lowercase),
            (0, capitals) => capitals - count(capitals, u8::is_ascii_lowercase).min(1),
            (digits, _) => digits,
        };
        let (run, after) = rest.split_at_checked(length)?;
        rest = after;
        Some(run)
    })
}

/// Whether a program made it up: much of it is not words, and that part is not just short codes and numbers.
pub(super) fn is_random(value: &[u8]) -> bool {
    if value.len() < SHORTEST_RANDOM || value.iter().filter(|byte| byte.is_ascii_alphabetic()).count() < 3 {
        return false;
    }
    let (mut all, mut noise, mut numbers) = (0, 0, 0);
    for run in runs(value) {
        all += run.len();
        noise += if is_word(run) { 0 } else { run.len() };
        numbers += usize::from(run.iter().all(u8::is_ascii_digit));
    }
    // `x86_64-unknown-linux-gnu` and `ECDSA_P256_SHA256` are noisy too, but no part of them is long and mixed.
    let mut parts = value.split(|byte| b"-_.:/ ".contains(byte));
    let has_mixed_part = parts.any(|part| part.len() >= 8 && (runs(part).count() >= 4 || part.len() >= 20));
    let is_noisy = (noise >= 8 && noise * 100 >= all * 35) || (numbers >= 2 && noise * 100 >= all * 40);
    (has_mixed_part && is_noisy) || is_uuid(value)
}

fn is_uuid(value: &[u8]) -> bool {
    let groups = value.split(|byte| *byte == b'-');
    groups.map(|group| group.iter().all(u8::is_ascii_hexdigit).then_some(group.len())).eq([8, 4, 4, 4, 12].map(Some))
}

/// These forms name things more often than they guard them.
pub(super) fn is_commit_or_uuid(value: &[u8]) -> bool {
    is_uuid(value) || (value.len() == 40 && value.iter().all(u8::is_ascii_hexdigit))
}

/// Outside a file of secrets, so does the form of a SHA-256 digest.
pub(super) fn is_identifier(value: &[u8]) -> bool {
    is_commit_or_uuid(value) || (value.len() == 64 && value.iter().all(u8::is_ascii_hexdigit))
}

/// Whether it is only lower-case words, as a setting's value often is.
pub(super) fn is_wordlike(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_lowercase() || b"_-".contains(&byte))
}

/// Whether it is evidently a setting: a name, a host, an address or a few words.
pub(super) fn is_plain(value: &str) -> bool {
    let is_lower = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"._-/:@,* ".contains(&byte);
    let is_text = |byte: u8| byte.is_ascii_alphabetic() || b"._-/ ".contains(&byte);
    let has_plain_letters = value.bytes().all(is_lower) || value.bytes().all(is_text);
    has_plain_letters && value.split(' ').count() <= 4 && !is_random(value.as_bytes())
}

/// Whether it stands for a value that is somewhere else, as `${NAME}`, `<token>` and `%s` do.
fn is_reference(value: &str) -> bool {
    let is_variable = |name: &str| {
        name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
            || name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
    };
    let is_enclosed = |(open, close): (&str, &str)| value.starts_with(open) && value.ends_with(close);
    ["${", "$(", "{{", "#{", "%("].iter().any(|open| value.contains(open))
        || [("<", ">"), ("{", "}"), ("[", "]"), ("%", "%"), ("`", "`")].into_iter().any(is_enclosed)
        || value.strip_prefix('$').is_some_and(is_variable)
        || matches!(value, "%s" | "%v")
}

fn is_path(value: &str) -> bool {
    let parts_are_plain = || !value.split('/').any(|part| is_random(part.as_bytes())) && !value.contains(['+', '=']);
    ["./", "../", "~/"].iter().any(|start| value.starts_with(start)) || (value.starts_with('/') && parts_are_plain())
}

/// Whether it is no secret under any name.
pub(super) fn is_ordinary(value: &[u8]) -> bool {
    let (known, text) = (vocabulary(), String::from_utf8_lossy(value));
    let lower = text.to_ascii_lowercase();
    let digits = value.iter().filter(|byte| byte.is_ascii_digit()).count();
    let is_amount = digits < 8 && text.starts_with(|it: char| it.is_ascii_digit()) && value.len() <= digits + 2;
    let is_placeholder = |part: &String| lower.contains(part) && !is_random(text.replace(['x', 'X'], "").as_bytes());
    value.iter().all(|byte| Some(byte) == value.first())
        || is_amount
        || matches!(value, [b'v', b'0'..=b'9', b'.', b'0'..=b'9', ..])
        || text.ends_with("...")
        || text.parse::<std::net::IpAddr>().is_ok()
        || known.ordinary_values.contains(&lower)
        || known.digest_prefixes.iter().any(|prefix| lower.starts_with(prefix))
        || known.placeholder_parts.iter().any(is_placeholder)
        || (is_reference(&text) && !is_random(value))
        || value.strip_prefix(b"0x").is_some_and(is_commit_or_uuid)
        || is_path(&text)
        || text.starts_with("op://")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::strategy::ValueTree;
    use proptest::test_runner::TestRunner;

    use super::*;

    #[test]
    fn the_examples_are_ordinary() {
        vocabulary()
            .examples
            .ordinary_values
            .iter()
            .for_each(|value| assert!(is_ordinary(value.as_bytes()), "{value}"));
        for value in ["hunter2", "not-a-real-token", "83920174655", "/k3Jd8Qw7hQ2+x9Lw4Zp", "$2b$12$k3Jd8Qw7hQ2x9Lw4Zp"]
        {
            assert!(!is_ordinary(value.as_bytes()), "{value}");
        }
    }

    #[test]
    fn names_that_people_made_are_not_random() {
        for value in
            ["getAccessTokenFromRequest", "ECDSA_P256_SHA256_ASN1", "eu-central-1-production", "2024-11-05T10:15:30Z"]
        {
            assert!(!is_random(value.as_bytes()), "{value}");
        }
    }

    #[test]
    fn nearly_all_generated_values_are_random() {
        let mut runner = TestRunner::deterministic();
        for form in [
            "[0-9a-f]{32}",
            "[A-Za-z0-9]{24}",
            "[A-Za-z0-9+/]{40}",
            "[A-Za-z0-9]{5}-[A-Za-z0-9]{20}_[A-Za-z0-9]{9}",
            "[a-z0-9]{32}",
        ] {
            let mut value = || form.new_tree(&mut runner).unwrap().current();
            let missed: Vec<String> = (0..500).map(|_| value()).filter(|it| !is_random(it.as_bytes())).collect();
            assert!(missed.len() <= 10, "{form}: {missed:?}");
        }
    }
}

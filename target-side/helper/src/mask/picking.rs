//! Picks the secrets out of one entry of a file or of the environment.

use hookgate_config::SecretSettings;
use percent_encoding::percent_decode_str;

use super::entries::Entry;
use super::hit::part;
use super::names::{Secrecy, names_the_secret_itself, secrecy};
use super::shapes::{each_shape, is_secret};
use super::values::{is_commit_or_uuid, is_ordinary, is_random};

/// Fewer digits are a port or a count, even under a secret's name.
const SHORTEST_PIN: usize = 5;

/// The pieces of a URL that grant access. Its host and its plain words are for everybody.
fn secrets_in_url(url: &str, takes_random: bool) -> Vec<String> {
    let mut secrets = Vec::new();
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let (login, place) = rest.rsplit_once('@').filter(|(login, _)| !login.contains('?')).unwrap_or(("", rest));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    secrets.extend([password.to_owned(), percent_decode_str(password).decode_utf8_lossy().into_owned()]);
    let pieces =
        place.split(['/', '?', '&', '=', ';']).skip(1).filter(|it| takes_random && !is_commit_or_uuid(it.as_bytes()));
    secrets.extend(pieces.chain([user]).filter(|piece| is_random(piece.as_bytes())).map(String::from));
    secrets
}

/// The secret settings inside a value, as in a connection string or a URL's query.
fn secrets_in_parts(value: &str, settings: &SecretSettings) -> impl Iterator<Item = String> {
    let pairs = value.split([';', '&', '?', ',', '{', '}']).filter_map(|pair| pair.split_once('='));
    let secret = pairs.filter(|(name, _)| secrecy(name, settings) == Secrecy::Secret);
    secret.map(|(_, value)| value.trim_matches([' ', '"', '\'']).to_owned())
}

/// As in `https://host/path`, or in `user:password@tcp(host)/database`.
fn is_address(value: &str) -> bool {
    value.contains("://") || value.split_once(':').is_some_and(|(_, rest)| rest.contains("@tcp("))
}

/// `is_for_secrets` says that the entry stands in a file that exists to hold secrets.
pub(super) fn secrets_in(
    Entry { name, value }: &Entry,
    is_for_secrets: bool,
    settings: &SecretSettings,
) -> Vec<String> {
    if settings.exempts_name(name) || value.contains("-----BEGIN") && !value.contains("PRIVATE") {
        return Vec::new();
    }
    let (secrecy, bytes) = (secrecy(name, settings), value.as_bytes());
    let is_itself = || secrecy >= Secrecy::Likely && names_the_secret_itself(name, settings);
    let takes_any = secrecy == Secrecy::Secret || (is_for_secrets && is_itself());
    let takes_random =
        secrecy >= Secrecy::Likely || (is_for_secrets && secrecy == Secrecy::Plain && !is_commit_or_uuid(bytes));
    let mut secrets = if value.contains('\n') {
        let lines = value.lines().map(str::trim).filter(|line| takes_random && is_random(line.as_bytes()));
        lines.map(String::from).collect()
    } else if is_address(value) && !settings.lists(name) {
        secrets_in_url(value, is_for_secrets || takes_random)
    } else {
        Vec::from_iter((takes_any || (takes_random && is_random(bytes))).then(|| value.clone()))
    };
    secrets.extend(secrets_in_parts(value, settings));
    each_shape(bytes, |shape, range| {
        let found = part(bytes, range);
        if is_secret(shape, found) && !settings.exempts_name(&shape.id) {
            secrets.push(String::from_utf8_lossy(found).into_owned());
        }
    });
    let is_pin =
        |secret: &str| secret.len() >= SHORTEST_PIN && secret.bytes().all(|it| it.is_ascii_digit()) && is_itself();
    secrets.retain(|secret| {
        (is_pin(secret) || !is_ordinary(secret.as_bytes())) && !settings.exempts_value(secret.as_bytes())
    });
    secrets
}

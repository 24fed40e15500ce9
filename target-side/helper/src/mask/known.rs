//! Picks the secrets among a host's entries, and finds them in text.

use std::collections::HashSet;

use hookgate_config::SecretSettings;
use percent_encoding::percent_decode_str;

use super::encodings::{in_base64, spellings};
use super::entries::Entry;
use super::hit::{Hit, part, starts_word};
use super::index::{Index, Needle, SHORTEST};
use super::names::{Secrecy, secrecy};
use super::shapes::{each_shape, is_secret};
use super::values::{is_commit_or_uuid, is_ordinary, is_random};

/// A shorter value could be part of any word, so it counts only as a whole one.
const SHORTEST_ANYWHERE: usize = 12;
/// A shorter value could be any word, so it counts only behind its name.
const SHORTEST_ALONE: usize = 6;
const SIGNS: [&str; 8] = ["=", "=\"", "='", ": ", ": '", " = ", "\": \"", "\":\""];

/// A file, or the environment, with its entries.
pub(super) struct Origin {
    /// As a mark names it.
    pub(super) name: String,
    pub(super) entries: Vec<Entry>,
    /// It exists to hold secrets, so a random value is one under any name.
    pub(super) is_for_secrets: bool,
}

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

/// The secrets in one entry.
pub(super) fn secrets_in(
    Entry { name, value }: &Entry,
    is_for_secrets: bool,
    settings: &SecretSettings,
) -> Vec<String> {
    if settings.exempts_name(name) || value.contains("-----BEGIN") && !value.contains("PRIVATE") {
        return Vec::new();
    }
    let (secrecy, bytes) = (secrecy(name, settings), value.as_bytes());
    let takes_random =
        secrecy >= Secrecy::Likely || (is_for_secrets && secrecy == Secrecy::Plain && !is_commit_or_uuid(bytes));
    let mut secrets = match () {
        () if value.contains('\n') => {
            let lines = value.lines().map(str::trim).filter(|line| takes_random && is_random(line.as_bytes()));
            lines.map(String::from).collect()
        }
        () if value.contains("://") && !settings.lists(name) => secrets_in_url(value, is_for_secrets || takes_random),
        () if secrecy == Secrecy::Secret || (takes_random && is_random(bytes)) => vec![value.clone()],
        () => Vec::new(),
    };
    each_shape(bytes, |shape, range| {
        let found = part(bytes, range);
        if is_secret(shape, found) && !settings.exempts_name(&shape.id) {
            secrets.push(String::from_utf8_lossy(found).into_owned());
        }
    });
    secrets.retain(|secret| !is_ordinary(secret.as_bytes()) && !settings.exempts_value(secret.as_bytes()));
    secrets
}

/// What a needle stands for.
struct Meaning {
    label: usize,
    /// How much of the needle is a name, which stays.
    name_length: usize,
    is_whole_word: bool,
}

/// Every spelling of the secrets that a host holds.
pub(super) struct Known {
    index: Index,
    meanings: Vec<Meaning>,
    labels: Vec<String>,
    /// No spelling is longer.
    pub(super) longest: usize,
}

impl Known {
    /// `public` holds the values that say nothing secret here, such as an example file's and the project's name.
    pub(super) fn new(origins: &[Origin], public: &HashSet<String>, settings: &SecretSettings) -> Self {
        let entries = origins.iter().flat_map(|origin| origin.entries.iter().map(move |entry| (origin, entry)));
        let sorted: Vec<_> =
            entries.map(|(from, it)| (from, it, secrets_in(it, from.is_for_secrets, settings))).collect();
        let plain: HashSet<&String> =
            sorted.iter().filter(|(.., secrets)| secrets.is_empty()).map(|(_, it, _)| &it.value).collect();
        let (mut needles, mut meanings, mut labels, mut seen) = (Vec::new(), Vec::new(), Vec::new(), HashSet::new());
        for (origin, Entry { name, .. }, secrets) in sorted.iter().filter(|(.., secrets)| !secrets.is_empty()) {
            let label = labels.len();
            labels.push(format!("{} in {}", if name.is_empty() { "secret" } else { name }, origin.name));
            let mut add = |before: &str, text: String, may_wrap: bool| {
                let is_whole_word = !may_wrap && text.len() < SHORTEST_ANYWHERE;
                let text = format!("{before}{text}");
                if text.len() >= SHORTEST && seen.insert(text.clone()) {
                    needles.push(Needle { text: text.into(), may_wrap });
                    meanings.push(Meaning { label, name_length: before.len(), is_whole_word });
                }
            };
            for secret in secrets.iter().filter(|secret| !public.contains(*secret)) {
                if secret.len() < SHORTEST_ALONE || (plain.contains(secret) && !is_random(secret.as_bytes())) {
                    SIGNS.iter().for_each(|sign| add(&format!("{name}{sign}"), secret.clone(), false));
                } else {
                    spellings(secret).into_iter().for_each(|text| add("", text, false));
                    in_base64(secret).into_iter().for_each(|text| add("", text, true));
                }
            }
        }
        let index = Index::new(needles);
        Self { longest: index.longest(), index, meanings, labels }
    }

    pub(super) fn find<'a>(&'a self, text: &[u8], hits: &mut Vec<Hit<'a>>) {
        self.index.find(text, |needle, range| {
            let Some(meaning) = self.meanings.get(needle) else { return };
            let is_word =
                || starts_word(text, range.start) && !text.get(range.end).is_some_and(u8::is_ascii_alphanumeric);
            if let Some(label) = self.labels.get(meaning.label).filter(|_| !meaning.is_whole_word || is_word()) {
                hits.push(Hit { range: range.start + meaning.name_length..range.end, label: label.into() });
            }
        });
    }
}

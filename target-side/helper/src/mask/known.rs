//! Finds the secrets that a host holds, in each of their spellings.

use std::collections::HashSet;

use hookgate_config::SecretSettings;
use serde::{Deserialize, Serialize};

use super::encodings::{in_base64, spellings};
use super::entries::Entry;
use super::hit::{Hit, starts_word};
use super::index::{Index, Needle, SHORTEST};
use super::names::names_the_secret_itself;
use super::picking::secrets_in;
use super::values::{is_ordinary, is_random, is_wordlike};

/// A shorter value could be part of any word, so it counts only as a whole one.
const SHORTEST_ANYWHERE: usize = 12;
/// A shorter value could be any word, so it counts only behind its name.
const SHORTEST_ALONE: usize = 6;
const SIGNS: [&str; 9] = [": \"", "=", "=\"", "='", ": ", ": '", " = ", "\": \"", "\":\""];

/// A file, or the environment, with its entries.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Origin {
    /// As a mark names it.
    pub(super) name: String,
    pub(super) entries: Vec<Entry>,
    /// It exists to hold secrets, so a random value is one under any name.
    pub(super) is_for_secrets: bool,
}

/// The entries that held a secret at one time.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct KnownSecrets(pub(super) Vec<Origin>);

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
    pub(super) secrets: KnownSecrets,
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
        for (origin, Entry { name, value }, secrets) in sorted.iter().filter(|(.., secrets)| !secrets.is_empty()) {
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
            // An example file is often a copy of the real one, with some secrets left in it.
            let is_public = |secret: &String| public.contains(secret) && !is_random(secret.as_bytes());
            for secret in secrets.iter().filter(|secret| !is_public(secret)) {
                let may_be_setting = is_wordlike(secret) && secret == value && !names_the_secret_itself(name, settings);
                let is_common = may_be_setting || plain.contains(secret) || is_ordinary(secret.as_bytes());
                if secret.len() < SHORTEST_ALONE || (is_common && !is_random(secret.as_bytes())) {
                    SIGNS.iter().for_each(|sign| add(&format!("{name}{sign}"), secret.clone(), false));
                } else {
                    spellings(secret).into_iter().for_each(|text| add("", text, false));
                    in_base64(secret).into_iter().for_each(|text| add("", text, true));
                }
            }
        }
        let alone = |(origin, entry, _): &(&Origin, &Entry, _)| Origin {
            name: origin.name.clone(),
            entries: vec![(*entry).clone()],
            is_for_secrets: origin.is_for_secrets,
        };
        let secrets = KnownSecrets(sorted.iter().filter(|(.., secrets)| !secrets.is_empty()).map(alone).collect());
        let index = Index::new(needles);
        Self { longest: index.longest(), index, meanings, labels, secrets }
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

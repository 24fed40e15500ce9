//! Joins the ways of finding a secret, and puts marks in their places.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use hookgate_config::SecretSettings;
use serde_json::Value;

use super::hints::Hints;
use super::hit::{Hit, part};
use super::known::{Known, KnownSecrets, Origin};
use super::mark::{mark, starts_with_mark};
use super::{keyed, private_keys, shapes};

/// All that one host can recognise as a secret, for one project.
pub(crate) struct Masker {
    known: Known,
    /// Values that are not secret here, whatever they look like.
    public: HashSet<String>,
    stems: Hints,
    settings: SecretSettings,
}

impl Masker {
    pub(super) fn new(origins: &[Origin], mut public: HashSet<String>, settings: &SecretSettings) -> Self {
        let exempt = origins.iter().flat_map(|origin| &origin.entries).filter(|it| settings.exempts_name(&it.name));
        public.extend(exempt.map(|entry| entry.value.clone()));
        let known = Known::new(origins, &public, settings);
        Self { known, public, stems: keyed::stems(settings), settings: settings.clone() }
    }

    pub(crate) fn known_secrets(&self) -> &KnownSecrets {
        &self.known.secrets
    }

    /// The same, which also finds what was secret earlier.
    pub(crate) fn also_knowing(self: Arc<Self>, earlier: KnownSecrets) -> Arc<Self> {
        if earlier == self.known.secrets {
            return self;
        }
        let origins = [self.known.secrets.0.as_slice(), &earlier.0].concat();
        Self::new(&origins, self.public.clone(), &self.settings).into()
    }

    pub(super) fn longest_known(&self) -> usize {
        self.known.longest
    }

    fn hits_by_form(&self, text: &[u8]) -> Vec<Hit<'_>> {
        let mut hits = Vec::new();
        keyed::find(text, &self.stems, &self.settings, &mut hits);
        shapes::each_shape(text, |shape, range| {
            if shapes::is_secret(shape, part(text, range.clone())) && !self.settings.exempts_name(&shape.id) {
                hits.push(Hit { range, label: shape.id.as_str().into() });
            }
        });
        if private_keys::is_named_in(text) && !self.settings.exempts_name(private_keys::ID) {
            let lines = private_keys::find(text).flat_map(|key| key.lines).chain(private_keys::ends(text));
            hits.extend(lines.map(|range| Hit { range, label: private_keys::ID.into() }));
        }
        for groups in self.settings.patterns.iter().flat_map(|pattern| pattern.value.0.captures_iter(text)) {
            let secret = groups
                .get(1)
                .or(groups.get(0))
                .filter(|it| !it.is_empty() && !starts_with_mark(part(text, it.start()..)));
            hits.extend(secret.map(|secret| Hit { range: secret.range(), label: "match of secrets.patterns".into() }));
        }
        hits.retain(|hit| {
            let value = part(text, hit.range.clone());
            !self.settings.exempts_value(value) && !self.public.contains(&*String::from_utf8_lossy(value))
        });
        hits
    }

    /// In order, and apart. Where some overlap, a known value gives the name, since it can say where it is from.
    pub(super) fn hits(&self, text: &[u8]) -> Vec<Hit<'_>> {
        let mut known = Vec::new();
        self.known.find(text, &mut known);
        let by_form = self.hits_by_form(text).into_iter().map(|hit| (hit, false));
        let mut all: Vec<(Hit, bool)> = known.into_iter().map(|hit| (hit, true)).chain(by_form).collect();
        all.sort_by_key(|(hit, _)| (hit.range.start, std::cmp::Reverse(hit.range.end)));
        all.dedup_by(|(next, is_known), (hit, was_known)| {
            let overlaps = next.range.start < hit.range.end;
            if overlaps {
                hit.range.end = hit.range.end.max(next.range.end);
                if *is_known && !*was_known {
                    (hit.label, *was_known) = (next.label.clone(), true);
                }
            }
            overlaps
        });
        all.into_iter().map(|(hit, _)| hit).collect()
    }

    /// The text with a mark for each secret.
    pub(crate) fn masked(&self, text: &[u8]) -> Vec<u8> {
        write_masked(text, 0..text.len(), &self.hits(text))
    }

    pub(crate) fn mask(&self, text: &mut String) {
        *text = String::from_utf8_lossy(&self.masked(text.as_bytes())).into_owned();
    }

    /// Masks every string in it.
    pub(crate) fn mask_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.mask(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.mask_json(field)),
            _ => {}
        }
    }
}

/// That part of `text`, with marks. Line ends within a secret stay, so that later lines keep their numbers.
pub(super) fn write_masked(text: &[u8], range: Range<usize>, hits: &[Hit]) -> Vec<u8> {
    let (mut masked, mut at) = (Vec::with_capacity(range.len()), range.start);
    for hit in hits {
        masked.extend_from_slice(part(text, at..hit.range.start));
        masked.extend_from_slice(mark(&hit.label).as_bytes());
        masked.extend(part(text, at.max(hit.range.start)..hit.range.end).iter().filter(|byte| **byte == b'\n'));
        at = hit.range.end;
    }
    masked.extend_from_slice(part(text, at..range.end));
    masked
}

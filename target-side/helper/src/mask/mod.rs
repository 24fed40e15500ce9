//! Keeping secret values out of what a model is shown.
//!
//! `sources` gathers what this host holds, `entries` reads it, `picking` chooses the secrets, and `known` finds them.
//! `shapes`, `keyed` and `private_keys` find secrets that nobody here holds. A [`Masker`] joins them all, and a
//! [`MaskedStream`] applies one to output as it comes. `foresight` tells the analysis of a command what it could print.

mod cache;
mod encodings;
mod entries;
mod foresight;
mod hints;
mod hit;
mod index;
mod keyed;
mod known;
mod mark;
mod masker;
mod names;
mod picking;
mod private_keys;
mod readers;
mod shapes;
mod sources;
mod stream;
mod values;

pub(crate) use cache::Maskers;
pub(crate) use foresight::{secret_files, secret_text, secret_variables};
pub(crate) use known::KnownSecrets;
pub(crate) use mark::{marks_in, refusal_of};
pub(crate) use masker::Masker;
pub(crate) use private_keys::{mask_key_lines, may_be_key_line};
pub(crate) use readers::{MaskedReader, WithoutMarks};
pub(crate) use sources::SecretFiles;
pub(crate) use stream::MaskedStream;

/// Gives the place of everything that has a well-known secret's form, for a log that would rather lose too much.
pub(crate) fn forms_of_secrets(text: &[u8]) -> Vec<std::ops::Range<usize>> {
    let mut places: Vec<_> = private_keys::find(text).flat_map(|key| key.lines).collect();
    shapes::each_shape(text, |shape, range| {
        if !shape.if_random || values::is_random(hit::part(text, range.clone())) {
            places.push(range);
        }
    });
    places
}

#[cfg(test)]
mod tests;

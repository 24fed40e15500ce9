//! What the analysis of a command is told about this host's secrets, so that it can tell whether one would be shown.

use std::io;
use std::path::{Path, PathBuf};

use hookgate_config::SecretSettings;
use hookgate_config::masking::vocabulary;
use hookgate_shell::{Secret, SecretText};

use super::entries::{Entry, entries};
use super::names::{Secrecy, secrecy};
use super::picking::secrets_in;
use super::sources::{SecretFiles, Sources, file_name, text_of, variables};
use super::values::{is_commit_or_uuid, is_ordinary, is_plain, is_random};
use crate::settings::Settings;

const LARGEST_TEXT: usize = 64 << 10;

fn named_secrets(entries: &[Entry], is_for_secrets: bool, settings: &SecretSettings) -> Vec<Secret> {
    let of_entry = |entry: &Entry| {
        let name = entry.name.clone();
        secrets_in(entry, is_for_secrets, settings).into_iter().map(move |value| Secret {
            name: name.clone(),
            value,
            is_certain: true,
        })
    };
    entries.iter().flat_map(of_entry).collect()
}

fn is_settings_file(path: &Path, settings: &Settings) -> bool {
    // Most reads are of other files, and need not wait for the vocabulary.
    let in_home =
        path.strip_prefix(&settings.anchors.home).ok().and_then(Path::to_str).filter(|it| it.starts_with('.'));
    in_home.is_some_and(|name| vocabulary().settings_files.iter().any(|listed| listed == name))
}

/// The values that are not evidently harmless. Masking would miss them, so a look must not show them.
fn doubtful_values(entries: &[Entry], settings: &SecretSettings) -> impl Iterator<Item = Secret> {
    let is_harmless = |Entry { name, value }: &&Entry| {
        let is_structure = value.contains(['{', '[']) && !value.starts_with('$');
        match secrecy(name, settings) {
            _ if is_structure => false,
            Secrecy::Harmless => true,
            Secrecy::Plain if !name.is_empty() && (is_plain(value) || is_commit_or_uuid(value.as_bytes())) => true,
            Secrecy::Plain | Secrecy::Likely | Secrecy::Secret => is_ordinary(value.as_bytes()),
        }
    };
    let doubtful = entries.iter().filter(move |entry| entry.value.len() > 1 && !is_harmless(entry));
    doubtful.flat_map(|Entry { name, value }| {
        value.lines().map(|line| Secret { name: name.clone(), value: line.into(), is_certain: false })
    })
}

pub(crate) fn secret_text(path: &Path, settings: &Settings) -> io::Result<Option<SecretText>> {
    let is_protected = SecretFiles::of(settings).contains(path);
    if !is_protected && !is_settings_file(path, settings) {
        return Ok(None);
    }
    let Some(text) = text_of(path)?.filter(|text| text.len() <= LARGEST_TEXT) else { return Ok(None) };
    let entries = entries(&file_name(path), &text);
    let mut secrets = named_secrets(&entries, is_protected, &settings.secrets);
    if is_protected {
        secrets.extend(doubtful_values(&entries, &settings.secrets));
        // A comment, or a line in a format that is not understood, may hold one too.
        let words = text.split(|it: char| it.is_whitespace() || "=:,;\"'".contains(it));
        let unread =
            words.filter(|word| is_random(word.as_bytes()) && !entries.iter().any(|entry| entry.value.contains(word)));
        secrets.extend(unread.map(|word| Secret { name: String::new(), value: word.into(), is_certain: false }));
    }
    Ok(Some(SecretText { text, secrets }))
}

pub(crate) fn secret_files(below: &Path, settings: &Settings) -> io::Result<Vec<PathBuf>> {
    let mut found = Sources::default().search(settings, [below.into()].into(), Some(below))?;
    let settings_files = vocabulary().settings_files.iter().map(|name| settings.anchors.home.join(name));
    found.extend(settings_files.filter(|file| file.starts_with(below)));
    Ok(found)
}

pub(crate) fn secret_variables(only: Option<&str>, settings: &SecretSettings) -> SecretText {
    let entries: Vec<Entry> = match only {
        Some(name) => std::env::var(name).map(|value| Entry { name: name.into(), value }).into_iter().collect(),
        None => variables(),
    };
    let text = entries.iter().map(|Entry { name, value }| format!("{name}={value}\n")).collect();
    SecretText { text, secrets: named_secrets(&entries, false, settings) }
}

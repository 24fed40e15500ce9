//! What the analysis of a command is told about this host's secrets, so that it can tell whether one would be shown.

use std::io;
use std::path::{Path, PathBuf};

use hookgate_config::SecretSettings;
use hookgate_config::masking::vocabulary;
use hookgate_protocol::text::show_path;
use hookgate_shell::{Secret, SecretText};

use super::entries::{Entry, entries};
use super::known::secrets_in;
use super::names::{Secrecy, secrecy};
use super::sources::{SecretFiles, Sources, file_name, text_of, variables};
use super::values::{is_commit_or_uuid, is_ordinary, is_random};
use crate::settings::Settings;

const LARGEST_TEXT: usize = 256 << 10;

fn named_secrets(entries: &[Entry], is_for_secrets: bool, settings: &SecretSettings) -> Vec<Secret> {
    let of_entry = |entry: &Entry| {
        let name = entry.name.clone();
        secrets_in(entry, is_for_secrets, settings).into_iter().map(move |value| Secret { name: name.clone(), value })
    };
    entries.iter().flat_map(of_entry).collect()
}

fn settings_files(settings: &Settings) -> impl Iterator<Item = PathBuf> {
    vocabulary().settings_files.iter().map(|name| settings.anchors.home.join(name))
}

/// In a protected file, whatever looks random counts too, since its format may be one that is not understood.
pub(crate) fn secret_text(path: &Path, settings: &Settings) -> io::Result<Option<SecretText>> {
    let is_protected = SecretFiles::of(settings).contains(path);
    let in_dotfile = path
        .strip_prefix(&settings.anchors.home)
        .is_ok_and(|rest| rest.as_os_str().as_encoded_bytes().starts_with(b"."));
    if !(is_protected || in_dotfile && settings_files(settings).any(|file| file == path)) {
        return Ok(None);
    }
    let Some(text) = text_of(path)?.filter(|text| text.len() <= LARGEST_TEXT) else { return Ok(None) };
    let entries = entries(&file_name(path), &text);
    let mut secrets = named_secrets(&entries, is_protected, &settings.secrets);
    let is_harmless = |word: &str| {
        entries
            .iter()
            .any(|entry| entry.value.contains(word) && secrecy(&entry.name, &settings.secrets) == Secrecy::Harmless)
    };
    let words = text.split(|it: char| it.is_whitespace() || "=:,;\"'".contains(it)).filter(|_| is_protected);
    let random = words.filter(|word| {
        is_random(word.as_bytes()) && !is_commit_or_uuid(word.as_bytes()) && !is_ordinary(word.as_bytes())
    });
    let name = format!("in {}", show_path(path));
    secrets
        .extend(random.filter(|word| !is_harmless(word)).map(|word| Secret { name: name.clone(), value: word.into() }));
    Ok(Some(SecretText { text, secrets }))
}

pub(crate) fn secret_files(below: &Path, settings: &Settings) -> io::Result<Vec<PathBuf>> {
    let mut found = Sources::default().search(settings, [below.into()].into(), Some(below))?;
    found.extend(settings_files(settings).filter(|file| file.starts_with(below)));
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

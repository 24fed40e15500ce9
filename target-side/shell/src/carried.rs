//! Secrets that travel with some text, on their way to being shown or not.
//!
//! The text of a secret stays in here. It never becomes a word of the command, so no reason or other host sees it.

use std::collections::HashSet;
use std::path::PathBuf;
use std::rc::Rc;

use crate::host::Secret;
use crate::word::{Word, normalize};

/// Text that shares this many bytes in a row with a secret shows a part of it.
const FRAGMENT: usize = 6;
/// Takes the place of a value that is not known.
const STAND_IN: &str = "\u{1}\u{2}";

/// Where a secret comes from, which decides what it takes to show it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Origin {
    /// A protected file, by its absolute path. It may be loaded or picked from, and no more.
    File(Word),
    /// A program whose job is to print one. Its concern has this number.
    Vault(usize),
    /// One that the host would mask, if the agent let it. The concern has this number, once there is one.
    Exposed(Option<usize>),
}

/// One secret, or the text of one file, on its way.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Flow {
    pub(crate) origin: Origin,
    /// The lines that may still be among what travels. `None` once that cannot be said.
    pub(crate) lines: Option<Word>,
    /// Those that the lines held when that was last known.
    pub(crate) secrets: Rc<[Secret]>,
    /// It is a single value, such as a program takes for a password, and no longer a file.
    pub(crate) is_one_value: bool,
    /// It comes from a file by way of the environment. Printing that is left to masking, but it must not be sent away.
    pub(crate) is_loaded: bool,
}

/// All the flows that travel with one piece of text.
pub(crate) type Carried = Vec<Flow>;

/// The secrets of `before` of which `after` shows a part. What the harmless lines hold too gives nothing away.
fn still_shown(secrets: &[Secret], before: &str, after: &str) -> Vec<Secret> {
    let harmless: Vec<&str> =
        before.lines().filter(|line| !secrets.iter().any(|it| line.contains(&it.value))).collect();
    let harmless: HashSet<&[u8]> = harmless.iter().flat_map(|line| line.as_bytes().windows(FRAGMENT)).collect();
    // `grep -o` can print a secret a few letters to the line.
    let after = after.replace('\n', "");
    let shown: HashSet<&[u8]> = after.as_bytes().windows(FRAGMENT).filter(|part| !harmless.contains(part)).collect();
    let is_shown =
        |value: &str| after.contains(value) || value.as_bytes().windows(FRAGMENT).any(|part| shown.contains(part));
    secrets.iter().filter(|secret| is_shown(&secret.value)).cloned().collect()
}

/// Whether the text is one value, without the name that it stood under.
fn is_one_value(text: &Word) -> bool {
    let has_name = text.trim_end(['=', '\n']).split_once('=').is_some_and(|(name, _)| !name.contains('/'));
    text.fields('\n').count() == 1 && !has_name
}

impl Flow {
    pub(crate) fn new(origin: Origin, lines: Option<Word>, secrets: Vec<Secret>) -> Self {
        Self { origin, lines, secrets: secrets.into(), is_one_value: false, is_loaded: false }
    }

    /// The secrets that the host would mask, for an agent that does not let it. `None` if there are none.
    pub(crate) fn exposed(lines: Option<Word>, secrets: impl IntoIterator<Item = Secret>) -> Option<Self> {
        let certain: Vec<Secret> = secrets.into_iter().filter(|secret| secret.is_certain).collect();
        (!certain.is_empty()).then(|| Self::new(Origin::Exposed(None), lines, certain))
    }

    /// The same for the secrets of this flow.
    pub(crate) fn as_exposed(&self) -> Option<Self> {
        Self::exposed(self.lines.clone(), self.secrets.iter().cloned())
    }

    /// As a listing of variables would show it, once it is the value of `name`.
    pub(crate) fn into_variable(self, name: &Word) -> Self {
        let secret = Secret { name: name.lossy().into(), value: STAND_IN.into(), is_certain: true };
        Self {
            lines: Some(name.clone() + "=" + STAND_IN + "\n"),
            secrets: [secret].into(),
            is_one_value: false,
            ..self
        }
    }

    pub(crate) fn path(&self) -> Option<PathBuf> {
        if let Origin::File(path) = &self.origin { Some(normalize(&path.to_path())) } else { None }
    }

    pub(crate) fn is_of_file(&self) -> bool {
        matches!(self.origin, Origin::File(_))
    }

    /// The same secrets, in text that cannot be foreseen.
    pub(crate) fn blurred(self) -> Self {
        Self { lines: None, ..self }
    }

    /// What is left after a filter has made `lines` of it. `None` if that shows no secret, nor the whole file.
    pub(crate) fn narrowed_to(self, lines: Word) -> Option<Self> {
        let before = self.lines.clone().unwrap_or_default();
        let secrets = still_shown(&self.secrets, &before.lossy(), &lines.lossy());
        let is_whole = self.is_of_file() && !before.is_empty() && before.lines() == lines.lines();
        let is_one_value = !is_whole && is_one_value(&lines);
        (is_whole || !secrets.is_empty()).then(|| Self {
            lines: Some(lines),
            secrets: secrets.into(),
            is_one_value,
            ..self
        })
    }
}

/// Adds the flows that are not there yet, so that a loop does not pile them up.
pub(crate) fn join(carried: &mut Carried, more: impl IntoIterator<Item = Flow>) {
    for flow in more {
        if !carried.contains(&flow) {
            carried.push(flow);
        }
    }
}

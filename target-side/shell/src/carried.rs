//! Secrets that travel with some text, on their way to being shown or not.
//!
//! The text of a secret stays in here. It never becomes a word of the command, so no reason or other host sees it.

use std::rc::Rc;

use crate::host::Secret;
use crate::word::Word;

/// Text that shares this many bytes in a row with a secret shows a part of it.
const FRAGMENT: usize = 6;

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
}

/// All the flows that travel with one piece of text.
pub(crate) type Carried = Vec<Flow>;

fn shows_part(text: &str, secret: &str) -> bool {
    let length = FRAGMENT.min(secret.len()).max(1);
    (0..=secret.len().saturating_sub(length))
        .filter_map(|at| secret.get(at..at + length))
        .any(|part| text.contains(part))
}

/// Whether the text is one value, without the name that it stood under.
fn is_one_value(text: &Word) -> bool {
    let has_name = text.trim_end(['=', '\n']).split_once('=').is_some_and(|(name, _)| !name.contains('/'));
    text.fields('\n').count() == 1 && !has_name
}

impl Flow {
    pub(crate) fn new(origin: Origin, lines: Option<Word>, secrets: Vec<Secret>) -> Self {
        let is_one_value = lines.as_ref().is_some_and(is_one_value);
        Self { origin, lines, secrets: secrets.into(), is_one_value }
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
        let text = lines.lossy();
        let secrets: Vec<Secret> = self.secrets.iter().filter(|it| shows_part(&text, &it.value)).cloned().collect();
        let is_whole = self.is_of_file() && self.lines.as_ref().is_some_and(|before| before.lines() == lines.lines());
        (is_whole || !secrets.is_empty()).then(|| Self::new(self.origin, Some(lines), secrets))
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

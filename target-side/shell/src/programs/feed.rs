//! Running a command on a list of names, as `xargs`, `find` and `fd` do.

use std::slice;

use super::Effects;
use super::effects::Launch;
use crate::word::Word;

/// How the names reach the command.
#[derive(Clone, Copy)]
pub(super) enum Feed<'a> {
    /// All at once, at its end.
    Appended,
    /// Once for each name, at its end.
    AppendedEach,
    /// All at once, in place of the word `{}`.
    Spliced,
    /// Once for each name, in place of this text.
    Replacing(&'a str),
}

impl Feed<'_> {
    pub(super) fn run(self, command: &[Word], names: &[Word], launch: Launch, effects: &mut Effects) {
        let launch = Launch { without_input: true, fed: true, ..launch };
        match self {
            // The program is judged even so, since there may be names by the time it runs.
            _ if names.is_empty() => {
                let unreached = matches!(self, Self::Replacing(_) | Self::Spliced);
                effects.start(command, &Launch { unreached, in_bulk: false, ..launch });
            }
            Self::Appended => effects.start(&[command, names].concat(), &launch),
            Self::AppendedEach => {
                names.iter().for_each(|name| effects.start(&[command, slice::from_ref(name)].concat(), &launch));
            }
            Self::Spliced => {
                let mut parts = command.splitn(2, |word| word == "{}");
                let (before, after) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
                effects.start(&[before, names, after].concat(), &launch);
            }
            Self::Replacing(mark) => {
                let marks: usize =
                    command.iter().flat_map(Word::known_parts).map(|text| text.matches(mark).count()).sum();
                let length: usize = command.iter().map(Word::cost).sum();
                for name in names {
                    if !effects.spend(length + marks * name.cost()) {
                        return;
                    }
                    effects.start(&command.iter().map(|word| word.replace(mark, name)).collect::<Vec<_>>(), &launch);
                }
            }
        }
    }
}

//! The text of files on disk, for steps that would run it.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use super::Files;
use crate::host::Host;
use crate::word::{Unit, Unknown, Word};

/// Of a longer file only the start is followed.
const MOST_READ: u64 = 256 << 10;
const BYTE_ORDER_MARK: char = '\u{feff}';

impl Files<'_, '_> {
    /// Stands for what a file on disk holds, without reading it.
    pub(super) fn content_on_disk(&self, word: &Word) -> Word {
        let path = Some(self.absolute(word)).filter(|path| path.is_exact() && self.analysis.is_here());
        Unknown::FileContent(path.and_then(|path| self.analysis.planned.number_of_file(path))).into()
    }

    /// What a text file holds now. Where that is too long, it ends in an unknown part after its last whole line.
    pub(crate) fn text_on_disk(&self, word: &Word) -> Option<Word> {
        self.read(&Some(self.absolute(word)).filter(|path| path.is_exact() && self.analysis.is_here())?)
    }

    /// The same for the file whose content a part is, with its path. A step in a container may be given that too.
    pub(crate) fn file_behind(&self, part: Unknown) -> Option<(Word, Word)> {
        let Unknown::FileContent(number) = part else { return None };
        let path = self.analysis.planned.file_numbered(number?)?;
        self.read(&path).map(|text| (path, text))
    }

    fn read(&self, path: &Word) -> Option<Word> {
        (!self.analysis.context.unreached).then_some(())?;
        let bytes = self.analysis.host.read_start(&self.on_disk(path), MOST_READ).ok()??;
        let is_cut = bytes.len() as u64 == MOST_READ;
        let text = Word::from_os(OsString::from_vec(bytes)).trim_start(BYTE_ORDER_MARK);
        if text.before('\n').contains('\0') {
            return None;
        }
        Some(if is_cut { text.rsplit_once('\n')?.0 + "\n" + Unknown::SOME_FILE } else { text })
    }

    /// Puts the text of each file in place of the part that stands for it, where it can be read.
    pub(crate) fn with_files_read(&self, text: &Word) -> Word {
        let mut whole = Word::default();
        for unit in text.units() {
            match unit {
                Unit::Unknown(part)
                    if whole.len() as u64 <= 4 * MOST_READ
                        && let Some((_, text)) = self.file_behind(part) =>
                {
                    whole += &text
                }
                _ => whole += unit,
            }
        }
        whole
    }
}

//! Noting which removals are only moves, and which edits only add.

use std::path::PathBuf;

use super::Files;
use crate::effect::Act;
use crate::host::{Follow, Host};
use crate::word::{Word, normalize};

impl Files<'_, '_> {
    /// Where a path leads, for a step that would really use it.
    fn used_path(&self, word: &Word, follow: Follow) -> Option<PathBuf> {
        let path = Some(self.absolute(word).without_final_slash())
            .filter(|path| path.is_exact() && self.takes_effect(word))?;
        Some(self.analysis.host.resolve(&self.on_disk(&path), follow).ok()?.path)
    }

    /// The removal of `from` takes it to `to`.
    pub(crate) fn note_move(&mut self, from: &Word, to: &Word) {
        if let Some((from, to)) = self.used_path(from, Follow::ParentsOnly).zip(self.used_path(to, Follow::ParentsOnly))
        {
            self.analysis.recorder.risks().note_move(from, to);
        }
    }

    /// The edit that has just been recorded is not known to destroy anything.
    pub(crate) fn note_addition(&mut self, word: &Word) {
        if self.takes_effect(word) {
            let path = normalize(&self.absolute(word).to_path());
            self.analysis.recorder.risks().note_addition(&path);
        }
    }

    /// For every use of an absolute path, also one that has been recorded before.
    pub(super) fn note_risk(&mut self, act: Act, path: &Word) {
        if act == Act::Edit {
            self.analysis.recorder.risks().note_edit(normalize(&path.to_path()));
        }
        if !matches!(act, Act::Remove | Act::Write | Act::Edit) || self.analysis.recorder.risks().moves().is_empty() {
            return;
        }
        match self.used_path(path, if act == Act::Remove { Follow::ParentsOnly } else { Follow::Last }) {
            Some(path) if act == Act::Remove => self.analysis.recorder.risks().note_removal(&path),
            Some(path) => self.analysis.recorder.risks().note_overwrite(&path),
            None => {}
        }
    }
}

//! Reading a file whose secrets are then followed.

use hookgate_protocol::Kind;

use super::Files;
use crate::carried::{Carried, Flow, Origin};
use crate::effect::Act;
use crate::host::{Host, SecretText};
use crate::pattern::wildcard_match;
use crate::word::{Word, normalize};

impl Files<'_, '_> {
    /// Reports the read, and gives the secrets in what was read. The caller must see to it that they end up somewhere.
    pub(crate) fn read_following(&mut self, word: &Word) -> Carried {
        let path = self.absolute(word);
        let mut carried = self.analysis.secrets.held_by(&Word::from_os(normalize(&path.to_path())));
        let is_reached = self.analysis.is_here() && !self.analysis.context.unreached && path.is_exact();
        // After a new link, a name may lead to another file than it does now.
        if is_reached && self.is_secret(word) && !self.analysis.planned.has_links() {
            let (lines, secrets) = self.secret_text(word).map(|it| (Word::from(it.text), it.secrets)).unzip();
            carried.push(Flow::new(Origin::File(path), lines, secrets.unwrap_or_default()));
            self.follows_secrets = true;
        } else if is_reached && path.starts_with("/proc/") && path.ends_with("/environ") {
            carried.extend(self.analysis.carried_by_environment().into_iter().map(Flow::blurred));
        } else if is_reached {
            carried.extend(self.exposed_in(word));
        }
        self.touch(Act::Read, word);
        self.follows_secrets = false;
        carried
    }

    /// The same for the program that the step runs, which will take them.
    pub(crate) fn read_for_output(&mut self, word: &Word) {
        let carried = self.read_following(word);
        self.analysis.notes.read.extend(carried);
    }

    /// The same for each secret file below `root` whose name fits a glob such as `.env*`, which all but names them.
    pub(crate) fn read_named_by_glob(&mut self, root: &Word, glob: &Word) {
        let named = root.join(&glob.trim('*'));
        if !self.is_secret(&named) {
            return;
        }
        let is_searched = self.analysis.is_here() && self.absolute(root).is_exact() && self.is_directory(root);
        let found = is_searched.then(|| self.analysis.host.secret_files(&self.on_disk(root)).unwrap_or_default());
        let mut files: Vec<Word> = found.into_iter().flatten().map(Word::from_os).collect();
        files.retain(|file| wildcard_match(&*glob.lossy(), &file.base_name()));
        files.extend(self.exists(&named).then_some(named));
        files.iter().for_each(|file| self.read_for_output(file));
    }

    /// `None` too where an earlier step would write it.
    fn secret_text(&mut self, word: &Word) -> Option<SecretText> {
        if self.is_secret(word) && self.certain_kind(word) == Some(Kind::Missing) {
            return Some(SecretText::default());
        }
        let found = self.stored(word).is_none().then(|| self.analysis.host.secret_text(&self.on_disk(word)));
        found?.ok()?.filter(|found| self.analysis.spend(found.text.len()))
    }

    /// The secrets of a file that the host would mask, if the agent would see them all the same.
    pub(crate) fn exposed_in(&mut self, word: &Word) -> Option<Flow> {
        self.analysis.is_exposed().then_some(())?;
        let SecretText { text, secrets } = self.secret_text(word)?;
        Flow::exposed(Some(text.into()), secrets)
    }

    /// The step writes these secrets to a file, from which a later one may print them.
    pub(crate) fn write_secrets(&mut self, word: &Word, carried: Carried) {
        let path = Word::from_os(normalize(&self.absolute(word).to_path()));
        self.analysis.secrets.lose_sight_of(carried.clone());
        self.analysis.secrets.hold(path, carried);
    }
}

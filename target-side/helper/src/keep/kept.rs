//! Putting what a survey has found into the store, under an open record.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use hookgate_protocol::Kind;
use hookgate_shell::Discard;

use super::survey::Rename;
use super::sweep::Swept;
use super::{Cause, Gap, Stakes, Survey, Visit, widen};
use crate::facts::git::{GitPart, History};
use crate::store::{GitEntry, Header, Object, Pending, RecordName, Shelf, Store, Tree, Writer};

/// A header names this many paths.
pub(crate) const MOST_LISTED: usize = 20;

/// This many of the newest changes.
const SPARED_FROM_SWEEPS: usize = 4;

/// What has been kept for one event.
pub(crate) struct Kept {
    /// `None` if there is nothing to take back, or the store failed.
    pub(crate) record: Option<RecordName>,
    pub(crate) gap: Option<Gap>,
    pub(crate) warnings: Vec<String>,
    /// When the keeping ended.
    pub(crate) at: Instant,
    /// The event may have changed something, so its record must stay whatever happens.
    pub(crate) has_begun: bool,
    /// The record's file. For an event that hookgate carries out, it is locked until that is over.
    file: Option<(PathBuf, File)>,
    bins: HashMap<PathBuf, Bin>,
    /// For an undo: the files that have a copy.
    held: HashSet<PathBuf>,
}

/// Where in the store a deleted tree is to go.
pub(crate) struct Bin {
    pub(crate) path: PathBuf,
    /// What is to be removed from it there, relative.
    pub(crate) left_out: Vec<PathBuf>,
}

impl Default for Kept {
    fn default() -> Self {
        let (bins, held) = Default::default();
        Self {
            record: None,
            gap: None,
            warnings: Vec::new(),
            at: Instant::now(),
            has_begun: false,
            file: None,
            bins,
            held,
        }
    }
}

impl Kept {
    pub(crate) fn bin_for(&self, path: &Path) -> Option<&Bin> {
        self.bins.get(path)
    }

    /// The agent's own tool is about to act, so the record stays open. Returns the change's id.
    pub(crate) fn leave_to_agent(&mut self) -> Option<String> {
        self.has_begun = true;
        self.change().map(String::from)
    }

    pub(crate) fn change(&self) -> Option<&str> {
        self.record.as_ref().map(|record| record.id.as_str())
    }

    /// For the process that takes over the event. The record stays locked for as long as this is open.
    pub(crate) fn lock(&self) -> io::Result<Option<File>> {
        self.file.as_ref().map(|(_, file)| file.try_clone()).transpose()
    }

    /// As that process holds it.
    pub(crate) fn taken_over(record: Option<RecordName>) -> Self {
        let mut kept = Self::default();
        kept.record = record;
        kept
    }

    pub(crate) fn holds(&self, file: &Path) -> bool {
        self.held.contains(file)
    }
}

/// The record of an act that never began would take the blame for what others do later.
impl Drop for Kept {
    fn drop(&mut self) {
        if let Some((path, _)) = self.file.as_ref().filter(|_| !self.has_begun) {
            let _ = std::fs::remove_file(path);
        }
    }
}

impl Visit<'_> {
    /// Never fails: what cannot be kept is the result's gap.
    pub(crate) fn keep(&mut self, stakes: &Stakes, mut survey: Survey, header: &Header) -> Kept {
        let mut kept = Kept::default();
        kept.gap = survey.gap.take();
        let needs_store = survey.has_stakes() || survey.erases.is_some() || stakes.is_undo;
        if !needs_store && stakes.swept.is_empty() && stakes.discards.is_empty() {
            return kept;
        }
        let (subject, destroys) = (survey.subject.clone(), survey.destroys);
        if let Err(error) = self.fill_store(stakes, survey, header, &mut kept) {
            kept.bins.clear();
            kept.held.clear();
            // Without a store there is no remembering that a sweep's failure has been told, so that is only a note.
            let subject = subject.or_else(|| stakes.swept.first().cloned()).unwrap_or_else(|| self.scope.cwd.clone());
            widen(&mut kept.gap, self.gap(&subject, &Cause::of(error), destroys));
        }
        kept.at = Instant::now();
        kept
    }

    fn fill_store(&mut self, stakes: &Stakes, survey: Survey, header: &Header, kept: &mut Kept) -> io::Result<()> {
        let Survey { mut pending, renames, is_overfull, destroys, erases, .. } = survey;
        let store = self.store.clone();
        let mut writer = store.writer(Self::limits(self.scope), &self.cancel)?;
        writer.spared.clone_from(&header.undoes);
        if let Some(contents) = erases {
            writer.disown(contents.into_iter().map(Object::Content).collect())?;
        }
        for rename in renames {
            plan_rename(rename, &store, &mut writer, &mut pending, kept)?;
        }
        pending.entries.sort_unstable_by(|one, other| one.path.cmp(&other.path));
        pending.unannounced = stakes.unannounced.iter().map(|path| path.as_path().into()).collect();
        self.credit_git(&mut pending.entries);
        let budget = if is_overfull { writer.allowance() / 16 } else { writer.allowance() };
        if let Some((path, cause)) = self.hold(&mut pending.entries, &mut writer, budget) {
            let named = path.ancestors().filter(|above| stakes.named.contains_key(*above)).last();
            widen(&mut kept.gap, self.gap(named.unwrap_or(&path), &cause, destroys));
        }
        self.keep_history(stakes, &mut writer, &mut pending, kept);
        if !stakes.swept.is_empty() {
            // What may never be needed does not push out what has only just been lost.
            writer
                .spared
                .extend(store.records(Shelf::Changes)?.into_iter().take(SPARED_FROM_SWEEPS).map(|name| name.id));
        }
        for root in &stakes.swept {
            match self.sweep(root, stakes, &mut writer) {
                Ok(None) => {}
                Ok(Some(Swept { sweep, warning, lacks_work })) => {
                    pending.sweeps.push(sweep);
                    kept.warnings.extend(warning);
                    // Another step may put that work into the very stash or commit that is dropped.
                    if lacks_work && stakes.discards.iter().any(|(discarded, _)| discarded == root) {
                        widen(
                            &mut kept.gap,
                            self.gap(root, &Cause::Other("some of its unsaved work is too large".into()), false),
                        );
                    }
                }
                Err(error) => widen(&mut kept.gap, self.gap(root, &Cause::of(error), false)),
            }
        }
        if stakes.is_undo {
            let held =
                pending.entries.iter().filter(|entry| entry.state.kind == Kind::File && !entry.state.is_unheld());
            kept.held = held.map(|entry| entry.path.to_path_buf()).collect();
        }
        if !pending.is_empty() || stakes.is_undo {
            let paths = stakes.named.keys().take(MOST_LISTED).map(|path| path.as_path().into()).collect();
            let header = Header { paths, gap: kept.gap.as_ref().map(|gap| gap.reason.clone()), ..header.clone() };
            let name = self.name_for(&header);
            let file = writer.put(Shelf::Open, &name, &header, &pending)?;
            if !self.scope.advises {
                file.lock()?;
            }
            kept.file = Some((store.record(Shelf::Open, &name), file));
            kept.record = Some(name);
        }
        // All is kept by now, and the next event will try again.
        if let Err(error) = writer.finish() {
            tracing::debug!("the undo store was not tidied: {error}");
        }
        Ok(())
    }

    fn keep_history(&self, stakes: &Stakes, writer: &mut Writer, pending: &mut Pending, kept: &mut Kept) {
        let full_name = |(_, discard): &(PathBuf, Discard)| match discard {
            Discard::Commits { branch: Some(branch), .. } => Some(format!("refs/heads/{branch}")),
            _ => None,
        };
        let going: Vec<String> = stakes.discards.iter().filter_map(full_name).collect();
        let going: Vec<&str> = going.iter().map(String::as_str).collect();
        let mut keep = |root: &Path, discard: Option<&Discard>| {
            let history = History::at(root)?;
            let (part, target) = match discard {
                None => (GitPart::Index, None),
                Some(Discard::Commits { branch, target }) => (history.branch(branch.as_deref())?, target.as_deref()),
                Some(Discard::Stashes) => (GitPart::Stashes, None),
                Some(Discard::Paths(_)) => return Ok(()),
            };
            if pending.git.iter().all(|known| (&*known.root, &known.part) != (root, &part)) {
                let before = history.read(&part)?;
                let pack = writer.add_object("pack", |out| history.pack(&part, &before, target, &going, out))?;
                pending.git.push(GitEntry { root: root.into(), part, before, after: Vec::new(), pack });
            }
            io::Result::Ok(())
        };
        let discards = stakes.discards.iter().map(|(root, discard)| (root, Some(discard)));
        for (root, discard) in discards.chain(stakes.indexes.iter().map(|root| (root, None))) {
            if let Err(error) = keep(root, discard) {
                widen(&mut kept.gap, self.gap(&root.join(".git"), &Cause::of(error), false));
            }
        }
    }
}

/// Books its room, or else has its files copied.
fn plan_rename(
    rename: Rename,
    store: &Store,
    writer: &mut Writer,
    pending: &mut Pending,
    kept: &mut Kept,
) -> io::Result<()> {
    if !writer.reserve_for_rename(rename.bytes)? {
        pending.entries.extend(rename.entries);
        return Ok(());
    }
    let object = Object::tree(rename.bytes)?;
    let path = store.object(&object);
    writer.pin(object.clone());
    let left_out =
        rename.left_out.iter().filter_map(|inner| Some(inner.strip_prefix(&rename.path).ok()?.into())).collect();
    pending.trees.push(Tree { path: rename.path.as_path().into(), object });
    kept.bins.insert(rename.path, Bin { path, left_out });
    Ok(())
}

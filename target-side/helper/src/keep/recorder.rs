//! Keeping each file at the moment that a watched program is about to touch it.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hookgate_config::Rebuildable;
use hookgate_protocol::{Cancel, Failure, Kind, change_id};

use super::disposable::{Disposable, LeftOut};
use super::journal::{Journal, Page, Worth};
use super::survey::LARGEST_PRECAUTION;
use super::{Cause, Gap, Occasion, Visit, entries_below};
use crate::facts::Stamp;
use crate::store::{Addition, ContentId, Entry, Holder, Inspector, Move, Pending, RecordName, Shelf, Writer};
use crate::store::{is_as, on_disk, open_file};
use crate::sys;
use crate::watch::Work;

/// A file up to this size is quick to keep. One that is renamed is copied, so that a diff shows its net effect.
const SMALL: u64 = 1 << 20;

/// What a call does to something that exists.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Touch {
    /// It loses its name, by a removal or to something else.
    Unlink,
    Truncate,
    /// It may be changed anywhere.
    Open,
    Append,
    /// It goes to where nothing is kept.
    Discard,
    /// It lives on under another name.
    Rename,
}

/// The end of a rename that lies where the watch does not look.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unwatched {
    Neither,
    Source,
    Target,
}

/// Serves one burst of calls, for which it holds the store's lock from the first time that it needs it.
pub(crate) struct Recorder<'a> {
    visit: &'a Visit<'a>,
    rules: Disposable<'a>,
    pub(crate) journal: &'a mut Journal,
    writer: Option<Writer<'a>>,
    /// The file that was last linked into the store, in the trust that its own name would go.
    linked: Option<(File, Stamp, ContentId)>,
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(visit: &'a Visit<'a>, journal: &'a mut Journal) -> Self {
        Self { visit, rules: Disposable::new(visit.scope, &visit.holdings), journal, writer: None, linked: None }
    }

    /// Whether the program has made it itself.
    pub(crate) fn is_made(&self, path: &Path) -> bool {
        self.journal.worth_if_made(path).is_some()
    }

    pub(crate) fn worktree_around(&self, path: &Path) -> Option<PathBuf> {
        self.visit.holdings.root_around(path)
    }

    /// Whether Git has the file as it is.
    pub(crate) fn is_committed(&self, found: &Entry) -> bool {
        let is_quick = found.state.size <= LARGEST_PRECAUTION;
        is_quick
            && found
                .identify(&self.visit.cancel)
                .is_some_and(|id| self.visit.holdings.has_committed(&found.path, &id.0))
    }

    /// Whether keeping it needs no wait for the store, and no long copy.
    pub(crate) fn is_quick(&self, found: &Entry) -> bool {
        let is_ready = self.writer.is_some() && self.page().is_some_and(|page| page.moved.is_empty());
        is_ready && found.state.size <= SMALL || self.left_out(&found.path).is_some()
    }

    /// False where a person has chosen not to keep it.
    pub(crate) fn is_meant_to_keep(&self, path: &Path) -> bool {
        self.left_out(path).is_none()
    }

    pub(crate) fn has_lock(&self) -> bool {
        self.writer.is_some()
    }

    fn page(&self) -> Option<&Page> {
        self.journal.page.as_ref()
    }

    fn left_out(&self, path: &Path) -> Option<LeftOut> {
        match self.journal.worth_if_made(path) {
            Some(Worth::Scratch) => Some(LeftOut::Worthless),
            _ if !self.visit.scope.settings.undo.enabled.value => Some(LeftOut::Skipped),
            _ if self.page().is_some_and(|page| page.has_created(path)) => None,
            _ => self.rules.covers(path),
        }
    }

    /// The store's lock and an open record, which are taken and made if need be.
    fn open(&mut self) -> io::Result<(&mut Writer<'a>, &mut Page)> {
        let (visit, work) = (self.visit, &mut self.journal.work);
        let writer = match &mut self.writer {
            Some(writer) => writer,
            none => {
                let writer = none.insert(visit.store.writer(Visit::limits(visit.scope), &visit.cancel)?);
                writer.spared.push(work.header.id.clone());
                writer
            }
        };
        let page = match &mut self.journal.page {
            Some(page) => page,
            none => {
                if self.journal.last_page.as_ref().is_some_and(|last| visit.was_undone_since(last)) {
                    work.header.id = change_id(None)?;
                }
                let name = RecordName { call: RecordName::tag(work.call.as_deref()), ..visit.name_for(&work.header) };
                let file = writer.put(
                    Shelf::Open,
                    &name,
                    &work.header,
                    &Pending { is_watched: true, ..Pending::default() },
                )?;
                file.lock()?;
                none.insert(Page::new(name, file))
            }
        };
        Ok((writer, page))
    }

    fn add(&mut self, addition: &Addition) -> io::Result<&mut Page> {
        let (writer, page) = self.open()?;
        writer.append(&page.file, addition)?;
        page.has_news = true;
        Ok(page)
    }

    /// A link must not stay on a file that lives on, since both names would change together.
    pub(crate) fn check_last_link(&mut self) {
        let Some(((file, seen, id), writer)) = self.linked.take().zip(self.writer.as_mut()) else { return };
        if file.metadata().is_ok_and(|found| found.nlink() > 1) && writer.add_content(&file, seen, id).is_err() {
            let _ = std::fs::remove_file(self.visit.store.object(&crate::store::Object::Content(id)));
        }
    }

    fn turn_if_near_move(&mut self, path: &Path) {
        if self.page().is_some_and(|page| page.is_near_move(path)) {
            self.turn_page(None);
        }
    }

    /// Before something is made at a path where nothing is. `is_opened` says that it is then written to.
    pub(crate) fn note_creation(&mut self, path: &Path, is_opened: bool) {
        match self.left_out(path) {
            Some(LeftOut::Worthless) => return self.journal.note_made(path, Worth::Scratch),
            Some(LeftOut::Skipped) => return self.journal.note_made(path, Worth::Lasting),
            None => self.turn_if_near_move(path),
        }
        self.journal.note_made(path, Worth::Lasting);
        // Undo removes nothing from a Git directory. If this fails, it likewise leaves the new file where it is.
        if !self.page().is_some_and(|page| page.has_created(path))
            && !path.iter().any(|name| name == ".git")
            && let Ok(page) = self.add(&Addition::Created(path.into()))
        {
            page.created.insert(path.into());
            page.expect(path, None);
        }
        self.note_opened(path, is_opened);
    }

    /// The same for something that the program has not made, and that the page has a copy of under its old name.
    pub(crate) fn note_arrival(&mut self, path: &Path) {
        self.note_creation(path, false);
        self.journal.forget_made(path);
    }

    fn note_opened(&mut self, path: &Path, is_opened: bool) {
        if let Some(page) = self.journal.page.as_mut().filter(|_| is_opened) {
            page.opened.insert(path.into());
        }
    }

    /// Before a call that touches what was `found`. Succeeds if undo can give that back, or if nobody would miss it.
    pub(crate) fn keep(&mut self, found: &Entry, touch: Touch) -> Result<(), Gap> {
        let (visit, path) = (self.visit, &*found.path);
        let is_opened = matches!(touch, Touch::Truncate | Touch::Open | Touch::Append);
        let loses_nothing = touch == Touch::Append || found.state.kind == Kind::Directory || self.is_made(path);
        self.journal.page.iter_mut().for_each(|page| page.stop_expecting(path));
        match self.left_out(path) {
            Some(LeftOut::Skipped) if !loses_nothing => return Err(self.gap_of_settings(path)),
            Some(_) => return Ok(()),
            None => self.turn_if_near_move(path),
        }
        if self.journal.work.erased.contains(&found.path)
            || touch == Touch::Append && found.state.size > LARGEST_PRECAUTION
        {
            return Ok(());
        }
        let kept = self.keep_once(found, touch);
        self.note_opened(path, is_opened);
        let destroys = found.state.size > 0 && !matches!(touch, Touch::Open | Touch::Rename);
        kept.or_else(|cause| if loses_nothing { Ok(()) } else { Err(visit.gap(path, &cause, destroys)) })
    }

    fn gap_of_settings(&self, path: &Path) -> Gap {
        let is_enabled = self.visit.scope.settings.undo.enabled.value;
        self.visit.gap(
            path,
            &if is_enabled { Cause::Skipped } else { Cause::Other("undo is turned off".into()) },
            false,
        )
    }

    fn keep_once(&mut self, found: &Entry, touch: Touch) -> Result<(), Cause> {
        if let Some(page) = &mut self.journal.page {
            if page.has_created(&found.path) {
                return Ok(());
            } else if let Some(is_unheld) = page.found(&found.path).map(|first| first.state.is_unheld()) {
                page.note(found);
                page.has_news = true;
                return if is_unheld { Err(Cause::NoRoom) } else { Ok(()) };
            }
        }
        let mut entry = found.clone();
        let held = if entry.state.is_unheld() { self.hold(&mut entry, touch == Touch::Unlink) } else { Ok(()) };
        let held = match held {
            // Somebody else has removed it meanwhile.
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            held => held.map_err(|error| Cause::of_holding(&entry.path, error)),
        };
        // What is too large is listed all the same, so that undo says that it is lost.
        if held.as_ref().is_err_and(|cause| *cause != Cause::NoRoom || touch == Touch::Append) {
            return held;
        }
        let is_news = touch != Touch::Rename && entry.state.size > 0 && !self.is_made(&entry.path);
        let addition = Addition::Found(entry.clone(), is_news && !self.journal.work.announces(&entry.path));
        self.add(&addition).map_err(Cause::of)?.note(&entry);
        held
    }

    /// The id that the project's last sweep found, which spares reading a large file again.
    fn swept_id(&self, entry: &Entry) -> Option<ContentId> {
        let project = self.visit.scope.project.as_ref().filter(|_| entry.state.size > LARGEST_PRECAUTION)?;
        let listing = self.visit.store.listing(&self.visit.store.unsaved(&project.root)?.sweep.listing).ok()?;
        listing.map_while(Result::ok).find(|old| old.path == entry.path).filter(|old| old.is_untouched(entry))?.state.id
    }

    fn hold(&mut self, entry: &mut Entry, may_link: bool) -> io::Result<()> {
        let (visit, known, mut linked) = (self.visit, entry.state.id.or_else(|| self.swept_id(entry)), None);
        // Only a project's own history is safe from the program.
        let is_safe = |root: &PathBuf| visit.scope.protected_projects.iter().any(|project| project.root == *root);
        let doomed = HashSet::from_iter(visit.holdings.root_around(&entry.path).filter(|root| !is_safe(root)));
        let (writer, page) = self.open()?;
        if let Some(id) = known.filter(|id| writer.claim(*id, entry.state.size)) {
            (entry.state.id, entry.state.holder) = (Some(id), Holder::Store);
            return Ok(());
        }
        let add = |writer: &mut Writer, file: &File, seen: Stamp, id| {
            let is_alone = may_link && file.metadata()?.nlink() == 1 && !sys::may_have_writer(file);
            if is_alone && Stamp::from_stat(&rustix::fs::fstat(file)?) == seen && writer.add_by_link(file, id).is_ok() {
                linked = Some((file.try_clone()?, seen, id));
                return Ok(id);
            }
            writer.add_content(file, seen, id)
        };
        let mut budget = writer.allowance().min(page.unfit - 1);
        let held = visit.hold_one(entry, writer, &mut budget, &doomed, add);
        if held.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::StorageFull) {
            page.unfit = page.unfit.min(on_disk(entry.state.size));
        }
        if linked.is_some() {
            self.check_last_link();
            self.linked = linked;
        }
        held
    }

    /// For what goes as a whole, and needs a copy all the same.
    pub(crate) fn keep_tree(&mut self, root: &Entry, touch: Touch) -> Result<(), Gap> {
        if self.left_out(&root.path) == Some(LeftOut::Worthless) {
            return Ok(());
        }
        let entries = entries_below(&root.path, &self.visit.cancel);
        let entries = entries.map_err(|error| self.visit.gap(&root.path, &Cause::of(error), true))?;
        entries.iter().filter(|entry| entry.state.kind != Kind::Special).try_for_each(|entry| self.keep(entry, touch))
    }

    /// Before `from` takes the place of `to`, which may be absent. That has been kept by then.
    pub(crate) fn keep_renamed(&mut self, from: &Entry, to: &Entry, unwatched: Unwatched) -> Result<(), Gap> {
        let (is_directory, was_made) = (from.state.kind == Kind::Directory, self.is_made(&from.path));
        let stays_own = was_made && (!to.state.exists() || self.is_made(&to.path));
        let to = &*to.path;
        self.journal.page.iter_mut().for_each(|page| page.stop_expecting(&from.path));
        // Git can tell that it ignores a directory only once that exists.
        let may_be_ignored =
            is_directory && to.file_name().is_some_and(|it| Rebuildable::of(it.as_encoded_bytes()).is_some());
        let kept = if unwatched == Unwatched::Target || may_be_ignored || self.left_out(to).is_some() {
            let kept = self.keep_tree(from, Touch::Discard);
            if unwatched != Unwatched::Target {
                self.note_creation(to, false);
            }
            kept
        } else {
            [&*from.path, to].into_iter().for_each(|end| self.turn_if_near_move(end));
            let (is_left_out, page) = (self.left_out(&from.path).is_some(), self.page());
            let was_opened = page.is_some_and(|page| page.opened.contains(&*from.path));
            let is_new = unwatched == Unwatched::Source
                || is_left_out && was_made
                || page.is_some_and(|it| it.has_created(&from.path));
            let is_copied = !is_left_out && !is_directory && from.state.size <= SMALL;
            if is_new || is_copied && self.keep(from, Touch::Rename).is_ok() {
                self.note_creation(to, was_opened);
                Ok(())
            } else {
                self.note_move(from, to).map_err(|error| self.visit.gap(&from.path, &Cause::of(error), false))
            }
        };
        if !stays_own {
            self.journal.forget_made(to);
        }
        kept
    }

    fn note_move(&mut self, from: &Entry, to: &Path) -> io::Result<()> {
        let is_directory = from.state.kind == Kind::Directory;
        let is_entangled = |page: &Page| {
            page.has_any_within(&from.path, is_directory)
                || page.has_any_within(to, is_directory)
                || page.has_created(to)
        };
        if self.page().is_some_and(is_entangled) {
            self.turn_page(None);
        }
        // The turn has dropped what was kept of the destination, since that has not changed yet.
        let replaced = Inspector::default().look(to)?;
        if replaced.state.exists() {
            self.keep_once(&replaced, Touch::Discard).map_err(|cause| io::Error::other(self.visit.explain(&cause)))?;
        }
        let page = self.add(&Addition::Moved(Move { from: from.clone(), to: to.into() }))?;
        page.expect(to, Some(from.inode));
        page.moved.extend([from.path.to_path_buf(), to.into()]);
        Ok(())
    }

    /// Makes a change of the open record. What can still change unseen is carried over to the next, as part of `next`
    /// if that is other work.
    pub(crate) fn turn_page(&mut self, next: Option<Work>) {
        let is_same_work = next.is_none();
        self.page().into_iter().for_each(Page::await_expected);
        let carried = self.page().map(|page| still_at_stake(page, is_same_work)).unwrap_or_default();
        self.close_page();
        next.into_iter().for_each(|work| self.journal.begin(work));
        for (entry, touch) in carried {
            // It has had its answer, and there is nothing to refuse any more.
            let _ = self.keep(&entry, touch);
        }
        self.journal.page.iter_mut().for_each(|page| page.has_news = false);
    }

    /// The same for good, when no watched process is left.
    pub(crate) fn close_page(&mut self) {
        self.check_last_link();
        let mut visit = Visit::new(self.visit.scope, &Cancel::default());
        let mut settled = std::mem::take(&mut self.journal.settled);
        let compared = self.page().is_some().then(|| {
            let (writer, page) = self.open()?;
            let occasion = Occasion::Done { record: &page.name, has_failed: false };
            visit.settle_one(Shelf::Open, &page.name, occasion, writer, &mut settled)
        });
        if let Some(Err(error)) = compared {
            settled.warnings.push(Failure::io("what the program changed has not been compared yet", error).message);
        }
        self.journal.settled = settled;
        self.journal.last_page = self.journal.page.take().map(|page| page.name).or(self.journal.last_page.take());
    }
}

impl Visit<'_> {
    /// What is added to a change that has been taken back would be passed over by the next undo.
    fn was_undone_since(&self, page: &RecordName) -> bool {
        let newer = self.store.records(Shelf::Changes).unwrap_or_default().into_iter().take_while(|name| name > page);
        newer.filter_map(|name| self.store.header(Shelf::Changes, &name).ok()).any(|it| it.undoes.contains(&page.id))
    }
}

/// A file that has changed already is safe in this page. It is followed further only within the same work.
fn still_at_stake(page: &Page, is_same_work: bool) -> Vec<(Entry, Touch)> {
    let (mut inspector, cancel) = (Inspector::default(), Cancel::default());
    let is_written = |path: &&PathBuf| open_file(path).is_ok_and(|file| sys::may_have_writer(&file));
    let written = page.opened.iter().filter(is_written).map(|path| (path, true));
    let carry = |(path, is_open): (&PathBuf, bool)| {
        let now = inspector.look(path).ok().filter(|now| now.state.exists())?;
        let touch = if is_open { Touch::Open } else { Touch::Discard };
        match page.found(path).filter(|first| first.is_untouched(&now) || is_as(&now, &first.state, &cancel)) {
            Some(first) => {
                Some((Entry { state: crate::store::State { id: first.state.id, ..now.state }, ..now }, touch))
            }
            None => (is_open && is_same_work).then_some((now, Touch::Append)),
        }
    };
    written.chain(page.in_flight().map(|path| (path, false))).filter_map(carry).collect()
}

impl Drop for Recorder<'_> {
    fn drop(&mut self) {
        self.check_last_link();
        if let Some(Err(error)) = self.writer.take().map(Writer::finish) {
            tracing::debug!("the undo store was not tidied: {error}");
        }
    }
}

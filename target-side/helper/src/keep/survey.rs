//! Finding out what the paths that an event names hold, and whether that can be kept. Nothing is written.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hookgate_protocol::text::show_path;
use hookgate_protocol::{Cancel, Failure, Kind};
use rustix::fs::Access;
use rustix::io::Errno;

use super::disposable::{Disposable, LeftOut};
use super::hold::unheld_bytes;
use super::scan::{Scan, Wanted};
use super::{Cause, Fate, Gap, Stakes, Visit, widen};
use crate::facts::Stamp;
use crate::facts::git::History;
use crate::store::{ContentId, Creation, Entry, Inspector, Move, Pending, on_disk};

/// What is only moved or added to is copied up to this size, in case the event does more than it seems to.
pub(super) const LARGEST_PRECAUTION: u64 = 8 << 20;
const LONGEST_PRECAUTION: Duration = Duration::from_millis(100);
/// About what each path takes in the records of its event.
const RECORD_BYTES: u64 = 1024;
/// A smaller file is copied even where it could be renamed, so that equal content is stored once.
const LEAST_RENAMED: u64 = 64 << 20;

/// What [`Visit::keep`] would do.
#[derive(Default)]
pub(crate) struct Survey {
    pub(crate) gap: Option<Gap>,
    /// Nobody holds its entries yet, except Git.
    pub(super) pending: Pending,
    pub(super) renames: Vec<Rename>,
    /// Not all can be kept, so only small files are.
    pub(super) is_overfull: bool,
    /// The first path at stake, by which a gap is named.
    pub(super) subject: Option<PathBuf>,
    /// Something is known to be destroyed.
    pub(super) destroys: bool,
    /// Something exists that is meant to be erased. These are its contents, as far as they are known.
    pub(super) erases: Option<Vec<ContentId>>,
}

/// Something that hookgate deletes, and could rename into the store.
pub(super) struct Rename {
    pub(super) path: PathBuf,
    pub(super) bytes: u64,
    /// What is in it and need not be kept.
    pub(super) left_out: Vec<PathBuf>,
    /// For copying, if it turns out that it cannot be renamed.
    pub(super) entries: Vec<Entry>,
}

/// One survey under way.
struct Surveyor<'a> {
    visit: &'a Visit<'a>,
    stakes: &'a Stakes,
    /// `None` for an undo, which leaves nothing out.
    rules: Option<Disposable<'a>>,
    inspector: Inspector,
    survey: Survey,
    /// What is removed here but lives on elsewhere, with where it goes on this host.
    surviving: Vec<(Vec<Entry>, Option<&'a Path>)>,
    /// The destinations of moves, where nothing is to count as created.
    arrivals: BTreeSet<&'a Path>,
}

impl Survey {
    /// Whether it names anything that undo could put back or remove.
    pub(crate) fn has_stakes(&self) -> bool {
        !self.pending.is_empty() || !self.renames.is_empty()
    }
}

impl Visit<'_> {
    pub(crate) fn survey(&self, stakes: &Stakes) -> Survey {
        let rules = (!stakes.is_undo).then(|| Disposable::new(self.scope, &self.holdings));
        let (inspector, survey) = (Inspector::default(), Survey::default());
        let mut surveyor = Surveyor {
            visit: self,
            stakes,
            rules,
            inspector,
            survey,
            surviving: Vec::new(),
            arrivals: BTreeSet::new(),
        };
        for (path, fate) in &stakes.named {
            if let Err(error) = surveyor.examine(path, *fate) {
                let cause = Cause::Other(Failure::io("it cannot be examined", error).message);
                surveyor.miss(path, &cause, fate.removed || fate.replaced);
            }
        }
        for path in &stakes.erased {
            if path.exists() && surveyor.left_out(path).is_none() {
                let id = surveyor.inspector.look(path).ok().and_then(|entry| entry.identify(&self.cancel));
                surveyor.survey.erases.get_or_insert_default().extend(id);
                surveyor.miss(path, &Cause::Erased, true);
            }
        }
        for (root, _) in &stakes.discards {
            if let Err(error) = History::at(root) {
                surveyor.miss(root, &Cause::Other(Failure::io("its history cannot be read", error).message), false);
            }
        }
        surveyor.finish()
    }
}

impl<'a> Surveyor<'a> {
    fn left_out(&self, path: &Path) -> Option<LeftOut> {
        self.rules.as_ref()?.covers(path)
    }

    fn miss(&mut self, path: &Path, cause: &Cause, destroys: bool) {
        widen(&mut self.survey.gap, self.visit.gap(path, cause, destroys));
    }

    fn examine(&mut self, path: &'a Path, fate: Fate) -> io::Result<()> {
        if let Some(why) = self.left_out(path).filter(|_| !fate.holds_work) {
            return self.examine_left_out(path, why);
        }
        let found = self.inspector.look(path)?;
        let (kind, is_in_removed) = (found.state.kind, self.stakes.is_in_removed(path));
        let is_free = kind == Kind::Missing || fate.removed || is_in_removed;
        if is_free && (fate.replaced || fate.added_to || fate.created) {
            self.note_creation(path, fate.replaced)?;
        }
        let is_touched = fate.removed || fate.replaced || fate.added_to;
        if matches!(kind, Kind::Missing | Kind::Special) || is_in_removed || !is_touched {
            return Ok(());
        }
        self.survey.subject.get_or_insert_with(|| path.into());
        if fate.removed {
            return self.examine_removal(found, path, fate);
        }
        if fate.replaced || found.state.size <= self.largest_precaution() {
            self.check_access(&found, std::slice::from_ref(&found), fate.replaced);
            self.survey.destroys |= fate.replaced;
            self.survey.pending.added_to.extend((!fate.replaced).then(|| found.path.clone()));
            self.survey.pending.entries.push(found);
        }
        Ok(())
    }

    fn note_creation(&mut self, path: &Path, is_tree: bool) -> io::Result<()> {
        self.survey.pending.creations.push(Creation { path: path.into(), is_tree });
        for above in path.ancestors().skip(1) {
            if self.inspector.look(above)?.state.exists() {
                break;
            }
            self.survey.pending.creations.push(Creation { path: above.into(), is_tree: false });
        }
        Ok(())
    }

    /// What is not worth keeping may be moved to where it is, and undo must not then remove the only copy.
    fn examine_left_out(&mut self, path: &'a Path, why: LeftOut) -> io::Result<()> {
        let destination = self.stakes.moves.get(path);
        if destination.is_none() && why == LeftOut::Worthless {
            return Ok(());
        }
        let found = self.inspector.look(path)?;
        match destination {
            _ if !found.state.exists() => {}
            Some(to) if self.is_plain_move(path, to) => self.note_move(&found, to),
            Some(to) => drop(self.arrivals.insert(to)),
            None => self.miss(path, &Cause::Skipped, false),
        }
        Ok(())
    }

    fn is_plain_move(&self, from: &Path, to: &Path) -> bool {
        self.stakes.is_only_moved(from, to) && on_one_device(from, to)
    }

    fn note_move(&mut self, from: &Entry, to: &'a Path) {
        self.arrivals.insert(to);
        self.survey.pending.moves.push(Move { from: from.clone(), to: to.into() });
    }

    fn largest_precaution(&self) -> u64 {
        LARGEST_PRECAUTION.min(Visit::limits(self.visit.scope).size / 16)
    }

    fn examine_removal(&mut self, root: Entry, path: &'a Path, fate: Fate) -> io::Result<()> {
        let destination = self.stakes.moves.get(path).map(PathBuf::as_path).filter(|to| self.lasts_at(to));
        let destroys = destination.is_none() && !self.stakes.leaves_host;
        if let Some(to) = destination.filter(|to| self.is_plain_move(path, to)) {
            self.note_move(&root, to);
            // A large tree is not even listed to its end.
            let scan = self.scan(root, fate, &self.visit.cancel.within(Some(LONGEST_PRECAUTION)));
            if scan.fault.is_none() && unheld_bytes(&scan.entries) <= self.largest_precaution() {
                self.survey.pending.entries.extend(scan.entries);
            }
            return Ok(());
        }
        let scan = self.scan(root.clone(), fate, &self.visit.cancel);
        if let Some(cause) = &scan.fault {
            self.miss(path, cause, destroys);
        } else if scan.left_out.iter().any(|(_, why)| *why == LeftOut::Skipped) {
            self.miss(path, &Cause::Skipped, false);
        }
        self.survey.destroys |= destroys;
        if let Some(bytes) = fate.deleted.then(|| self.size_if_renamed(&root, &scan)).flatten() {
            let left_out = scan.left_out.into_iter().map(|(path, _)| path).collect();
            self.survey.renames.push(Rename { path: path.into(), bytes, left_out, entries: scan.entries });
            return Ok(());
        }
        self.check_access(&root, &scan.entries, destroys);
        if !destroys {
            self.surviving.push((scan.entries, destination));
        } else if self.survey.pending.entries.is_empty() {
            self.survey.pending.entries = scan.entries;
        } else {
            self.survey.pending.entries.extend(scan.entries);
        }
        Ok(())
    }

    /// The room that it would take in the store, if it can be renamed into that.
    fn size_if_renamed(&self, root: &Entry, scan: &Scan) -> Option<u64> {
        let is_large = root.state.kind == Kind::Directory || root.state.size >= LEAST_RENAMED;
        let is_plain = !scan.entries.is_empty() && !scan.is_entangled && scan.fault.is_none();
        (is_large && is_plain && self.can_rename(&root.path)).then_some(())?;
        let bytes = scan.entries.iter().fold(0, |sum: u64, entry| sum.saturating_add(on_disk(entry.state.size)));
        let allowance = self.visit.store.allowance(Visit::limits(self.visit.scope), bytes).ok()?;
        (bytes <= allowance).then_some(bytes)
    }

    fn scan(&self, root: Entry, fate: Fate, cancel: &Cancel) -> Scan {
        if root.state.kind == Kind::Directory {
            return Scan::of(
                root,
                self.rules.as_ref().filter(|_| !fate.holds_work).map_or(Wanted::All, Wanted::Lasting),
                cancel,
            );
        }
        let is_entangled = rustix::fs::lstat(&*root.path).map_or(true, |stat| stat.st_nlink > 1);
        Scan { entries: vec![root], is_entangled, ..Scan::default() }
    }

    /// A move into a temporary root is as good as a removal, and one that fails is often followed by a removal.
    fn lasts_at(&self, to: &Path) -> bool {
        let is_made = |directory: &Path| self.stakes.named.get(directory).is_some_and(|fate| fate.created);
        let has_parent =
            !self.visit.scope.advises || to.parent().is_some_and(|parent| parent.is_dir() || is_made(parent));
        has_parent && self.left_out(to).is_none()
    }

    /// Two mounts of one device show only in a rename. The kernel compares them before it looks the name up.
    fn can_rename(&self, path: &Path) -> bool {
        const UNUSED: &str = ".hookgate-stage-probe";
        let into_store = self.visit.store.nearest_directory().join(UNUSED);
        rustix::fs::rename(path.with_file_name(UNUSED), into_store) == Err(Errno::NOENT)
    }

    /// A command can do more than this account can, as under `sudo`.
    fn check_access(&mut self, root: &Entry, entries: &[Entry], destroys: bool) {
        let account = rustix::process::geteuid().as_raw();
        let may = |path: &Path, access| account == 0 || rustix::fs::access(path, access).is_ok();
        let is_readable = |entry: &&Entry| {
            let state = &entry.state;
            state.kind != Kind::File
                || state.owner.0 == account && state.mode & 0o400 != 0
                || may(&entry.path, Access::READ_OK)
        };
        if let Some(unreadable) = entries.iter().find(|entry| !is_readable(entry)) {
            let cause = Cause::Other(format!("this account cannot read {}", show_path(&unreadable.path)));
            self.miss(&root.path, &cause, destroys);
        } else if !may(&root.path, Access::WRITE_OK)
            && !root.path.parent().is_some_and(|parent| may(parent, Access::WRITE_OK))
        {
            self.miss(&root.path, &Cause::Other("this account could not put it back".into()), false);
        }
    }

    /// Weighs it all against the room that there is.
    fn finish(mut self) -> Survey {
        let Some(subject) = self.survey.subject.clone() else { return self.in_order() };
        let allowance = self.visit.store.allowance(Visit::limits(self.visit.scope), 0).unwrap_or_else(|error| {
            let cause = Cause::Other(Failure::io("the store cannot be written", error).message);
            self.miss(&subject, &cause, self.survey.destroys);
            0
        });
        let mut needed = self.needed(None, allowance);
        if needed > allowance {
            let largest =
                self.survey.pending.entries.iter().max_by_key(|entry| entry.state.size).map(|entry| &entry.path);
            let named = largest
                .and_then(|largest| largest.ancestors().filter(|above| self.stakes.named.contains_key(*above)).last());
            let named = named.map_or(subject, PathBuf::from);
            self.survey.is_overfull = true;
            self.miss(&named, &Cause::NoRoom, self.survey.destroys);
        }
        for (mut entries, destination) in std::mem::take(&mut self.surviving) {
            let more = self.needed(Some(&mut entries), allowance.saturating_sub(needed));
            if needed.saturating_add(more) <= allowance {
                needed += more;
                self.survey.pending.entries.extend(entries);
            } else if let Some(root) = entries.into_iter().min_by(|one, other| one.path.cmp(&other.path)) {
                // Undo must not remove the copy while it cannot bring back the original.
                self.arrivals.extend(destination);
                self.miss(&root.path, &Cause::NoRoom, false);
                self.survey.pending.entries.push(root);
            }
        }
        self.in_order()
    }

    /// The room that some entries take, or else the survey's own. Git is asked only if that would be more than `room`.
    fn needed(&mut self, entries: Option<&mut Vec<Entry>>, room: u64) -> u64 {
        let entries = entries.unwrap_or(&mut self.survey.pending.entries);
        let for_records = entries.len() as u64 * RECORD_BYTES;
        if unheld_bytes(entries).saturating_add(for_records) > room {
            entries.sort_unstable_by(|one, other| one.path.cmp(&other.path));
            self.visit.credit_git(entries);
        }
        unheld_bytes(entries).saturating_add(for_records)
    }

    fn in_order(mut self) -> Survey {
        let creations = &mut self.survey.pending.creations;
        creations.retain(|creation| !self.arrivals.contains(&*creation.path));
        creations.sort_by(|one, other| (&one.path, other.is_tree).cmp(&(&other.path, one.is_tree)));
        creations.dedup_by(|later, first| later.path == first.path);
        self.survey
    }
}

fn on_one_device(from: &Path, to: &Path) -> bool {
    let device = |path: &Path| path.ancestors().skip(1).find_map(Stamp::of).map(|stamp| stamp.device);
    device(from) == device(to)
}

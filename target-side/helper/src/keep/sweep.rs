//! Keeping a directory's unsaved work before a program whose effects are unknown.
//!
//! Each sweep starts from the last one, so only what has changed since is read.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;

use hookgate_protocol::Kind;
use hookgate_protocol::text::count;

use super::disposable::Disposable;
use super::scan::{Scan, Wanted};
use super::{Cause, Stakes, Visit};
use crate::facts::worktree_at;
use crate::store::{Entry, Holder, Inspector, Object, Sweep, Unsaved, Writer, on_disk};

/// What came of a sweep.
pub(super) struct Swept {
    pub(super) sweep: Sweep,
    /// About what did not fit, unless that has been said before.
    pub(super) warning: Option<String>,
    /// Among that is something that Git does not ignore.
    pub(super) lacks_work: bool,
}

impl Visit<'_> {
    /// `None` for a directory that is missing, or that holds nothing worth keeping.
    pub(super) fn take_scan(&mut self, root: &Path) -> Option<Scan> {
        self.scans.remove(root).or_else(|| {
            let rules = Disposable::new(self.scope, &self.holdings);
            let is_worktree = worktree_at(root).is_some();
            let found = Inspector::default().look(root).ok().filter(|found| found.state.kind == Kind::Directory)?;
            (is_worktree || rules.covers(root).is_none()).then(|| Scan::of(found, Wanted::Work(&rules), &self.cancel))
        })
    }

    pub(super) fn sweep(&mut self, root: &Path, stakes: &Stakes, writer: &mut Writer) -> io::Result<Option<Swept>> {
        let Some(mut scan) = self.take_scan(root) else { return Ok(None) };
        let (mut digest, head, limit) =
            (scan.reliable_digest(), self.holdings.head_at(root), Self::limits(self.scope).size);
        let last = self.store.unsaved(root).filter(|last| self.store.object(&last.sweep.listing).exists());
        if !stakes.erased.is_empty() {
            scan.entries.retain(|entry| !stakes.erased.contains(&*entry.path));
            digest = None;
        }
        if let Some(last) = &last
            && digest.is_some()
            && (last.sweep.digest, &last.sweep.head) == (digest, &head)
            && last.limit.is_none_or(|then| then == limit)
        {
            return Ok(Some(Swept { sweep: last.sweep.clone(), warning: None, lacks_work: last.lacks_work }));
        }

        scan.sort();
        let reused =
            last.as_ref().map_or(0, |last| self.reuse(&last.sweep, head == last.sweep.head, &mut scan.entries, writer));
        self.credit_git(&mut scan.entries);
        // Copies that may never be needed take half of the store, or more of it where that is free.
        let budget =
            (writer.allowance() / 2).saturating_sub(reused).max(writer.room().saturating_sub(writer.allowance() / 8));
        let missed = self.hold(&mut scan.entries, writer, budget).map(|(_, cause)| cause).or(scan.fault);
        if missed == Some(Cause::NoTime) {
            digest = None;
        }
        let sweep = Sweep { root: root.into(), listing: writer.add_listing(&scan.entries)?, digest, head };

        let unkept: Vec<&Entry> = scan.entries.iter().filter(|entry| entry.state.is_unheld()).collect();
        let reported = missed.as_ref().map(|cause| identify_report(cause, &unkept));
        let is_news = last.as_ref().is_none_or(|last| last.reported != reported);
        let limit = (missed == Some(Cause::NoRoom)).then_some(limit);
        let is_work = |entry: &&Entry| self.holdings.is_ignored(&entry.path) != Some(true);
        let lacks_work = missed == Some(Cause::NoTime) || unkept.iter().any(is_work);
        writer.put_unsaved(&Unsaved { sweep: sweep.clone(), reported, limit, lacks_work })?;
        let warning = missed.filter(|_| is_news).map(|cause| self.report(root, &cause, &unkept));
        Ok(Some(Swept { sweep, warning, lacks_work }))
    }

    /// Takes over what the last sweep knew of the files that are untouched since. Returns the room that their copies take.
    fn reuse(&self, last: &Sweep, has_same_head: bool, entries: &mut [Entry], writer: &mut Writer) -> u64 {
        writer.release(self.store.object(&last.listing).metadata().map_or(0, |listing| listing.len()));
        let (mut entries, mut reused) = (entries.iter_mut().peekable(), 0);
        // What a damaged listing lacks is read again.
        for old in self.store.listing(&last.listing).into_iter().flatten().map_while(Result::ok) {
            while entries.next_if(|entry| entry.path < old.path).is_some() {}
            let same = entries.next_if(|entry| entry.path == old.path).filter(|entry| old.is_untouched(entry));
            match (same, Object::holding(&old.state)) {
                (Some(entry), copy) => {
                    let is_in_doubt = old.state.holder == Holder::Git && !has_same_head;
                    (entry.state.id, entry.state.holder) =
                        (old.state.id, if is_in_doubt { Holder::Nobody } else { old.state.holder });
                    if let Some(copy) = copy {
                        reused += on_disk(old.state.size);
                        writer.pin(copy);
                    }
                }
                (None, Some(_)) => writer.release(on_disk(old.state.size)),
                (None, None) => {}
            }
        }
        reused
    }

    fn report(&self, root: &Path, cause: &Cause, unkept: &[&Entry]) -> String {
        let largest = unkept.iter().max_by_key(|entry| entry.state.size);
        let what = match (largest, unkept.len()) {
            (None, _) => format!("some unsaved work in {}", self.scope.place(root)),
            (Some(only), 1) => self.scope.place(&only.path),
            (Some(largest), all) => {
                format!("{} and {}", self.scope.place(&largest.path), count(all - 1, "smaller file"))
            }
        };
        format!("{what} could not be kept for undo, so a program could destroy that for good: {}", self.explain(cause))
    }
}

/// What is left out for lack of time differs from one sweep to the next, and is the same news all the same.
fn identify_report(cause: &Cause, unkept: &[&Entry]) -> u64 {
    let mut hasher = DefaultHasher::new();
    let largest = unkept.iter().max_by_key(|entry| entry.state.size).filter(|_| *cause == Cause::NoRoom);
    (cause, largest.map(|entry| &entry.path)).hash(&mut hasher);
    hasher.finish()
}

//! Turning open records into changes, once their events are over.
//!
//! Only an event's own end proves that it is over. Any other occasion leaves the record dormant, so that it can be
//! compared again if the event was still waiting for a person, or running beside others.

use std::io;
use std::path::Path;

use hookgate_protocol::text::count;
use hookgate_protocol::{Link, Settled};

use super::Visit;
use super::compare::Comparison;
use super::kept::MOST_LISTED;
use crate::store::{Header, Item, Pending, RecordName, Shelf, Writer, is_damage};
use crate::watch;

const MOST_NAMED: usize = 5;

/// What gives cause to compare.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Occasion<'a> {
    /// hookgate has carried out the event of this record.
    Done { record: &'a RecordName, has_failed: bool },
    /// An agent's own tool has finished: that of this change, or else that of the context's call.
    Over(Option<&'a str>),
    /// The same session has another event. What is kept under that event's own id is left open.
    NextEvent(Option<&'a str>),
    /// Somebody wants to see what has changed.
    Question,
}

impl Visit<'_> {
    pub(crate) fn settle(&mut self, occasion: Occasion) -> io::Result<Settled> {
        let ended = matches!(occasion, Occasion::Over(_)).then(|| self.scope.context.call.clone());
        let (mut settled, store) = (watch::catch_up(ended), self.store.clone());
        if !self.due(occasion)?.is_empty() {
            let mut writer = store.writer(Self::limits(self.scope), &self.cancel)?;
            // Another caller may have settled some meanwhile.
            for (shelf, name) in self.due(occasion)? {
                self.settle_one(shelf, &name, occasion, &mut writer, &mut settled)?;
            }
            writer.finish()?;
        }
        if let (Occasion::Over(Some(id)), None) = (occasion, &settled.change) {
            // A gate may have recorded the same command, and settled it.
            let has_items = |name: &RecordName| store.header(Shelf::Changes, name).is_ok_and(|header| header.count > 0);
            settled.change =
                store.records(Shelf::Changes)?.iter().any(|name| name.id == id && has_items(name)).then(|| id.into());
        }
        Ok(settled)
    }

    /// Newest first, so that each can leave to later ones what they have changed.
    fn due(&self, occasion: Occasion) -> io::Result<Vec<(Shelf, RecordName)>> {
        let context = self.scope.context;
        let on = |shelf| io::Result::Ok(self.store.records(shelf)?.into_iter().map(move |name| (shelf, name)));
        let in_session = |name: &RecordName| name.session == RecordName::tag(context.session.as_deref());
        let mut due: Vec<_> = match occasion {
            Occasion::Done { record, .. } => return Ok(vec![(Shelf::Open, record.clone())]),
            Occasion::Over(Some(id)) => {
                on(Shelf::Open)?.chain(on(Shelf::Dormant)?).filter(|(_, name)| name.id == id).collect()
            }
            Occasion::Over(None) if context.call.is_some() => {
                let call = RecordName::tag(context.call.as_deref());
                on(Shelf::Open)?
                    .chain(on(Shelf::Dormant)?)
                    .filter(|(_, name)| name.call == call && in_session(name))
                    .collect()
            }
            Occasion::Over(own @ None) | Occasion::NextEvent(own) => {
                on(Shelf::Open)?.filter(|(_, name)| in_session(name) && own != Some(&name.id)).collect()
            }
            Occasion::Question => {
                let is_unpublished =
                    |(_, name): &(Shelf, RecordName)| !self.store.record(Shelf::Changes, name).exists();
                let is_recent = |(_, name): &(Shelf, RecordName)| name.age().as_secs() < 3600;
                on(Shelf::Open)?.chain(on(Shelf::Dormant)?.filter(is_recent).filter(is_unpublished)).collect()
            }
        };
        due.retain(|(shelf, name)| *shelf != Shelf::Open || !self.store.is_running(name));
        due.sort_by(|(_, one), (_, other)| other.cmp(one));
        if let (Occasion::Over(None), Some(_), Some((_, newest))) = (occasion, &context.call, due.first().cloned()) {
            // An agent without ids for its calls may have made the same call before.
            due.retain(|(_, name)| name.id == newest.id);
        }
        Ok(due)
    }

    pub(super) fn settle_one(
        &mut self,
        shelf: Shelf,
        name: &RecordName,
        occasion: Occasion,
        writer: &mut Writer,
        settled: &mut Settled,
    ) -> io::Result<()> {
        writer.spared.push(name.id.clone());
        let compared = self
            .store
            .pending(shelf, name)
            .and_then(|(header, pending)| Ok((header, pending.is_link, self.compare(pending, name.time)?)));
        let (header, is_link, mut found) = match compared {
            Err(error) if is_damage(&error) => {
                settled
                    .warnings
                    .push(format!("what was kept for the change {} is damaged, and has been dropped", name.id));
                return writer.remove(shelf, name);
            }
            compared => compared?,
        };
        let is_over = matches!(occasion, Occasion::Done { .. })
            || matches!(occasion, Occasion::Over(id) if id.is_some() || self.scope.context.call.is_some());
        self.leave_to_others(name, is_over, &mut found)?;
        let is_change = !found.items.is_empty() || !header.undoes.is_empty() || is_link && !is_over;
        let known_losses = self.store.header(Shelf::Changes, name).map_or(0, |earlier| earlier.lost);
        if found.lost.len() > known_losses {
            settled.warnings.push(self.alarm(&header, &found));
        }
        if !found.items.is_empty() {
            settled.change = Some(name.id.clone());
        }
        if is_change {
            found.items.sort_unstable_by(|one, other| one.path().cmp(other.path()));
            // An undo that was cut short is still to be finished.
            let partial = header.partial || !matches!(occasion, Occasion::Done { has_failed: false, .. });
            let header = Header {
                paths: main_paths(&found.items),
                count: found.items.len(),
                lost: found.lost.len(),
                partial,
                unconfirmed: !is_over,
                ..header.clone()
            };
            writer.put(Shelf::Changes, name, &header, &found.items)?;
        } else {
            writer.remove(Shelf::Changes, name)?;
        }
        if is_over {
            let Header { id, others, op, command, .. } = header;
            settled.links.extend(is_link.then_some(Link {
                change: id,
                others,
                op,
                command,
                is_over,
                ..Link::default()
            }));
            writer.release(found.unneeded);
            writer.remove(shelf, name)
        } else if shelf == Shelf::Open && (is_change || occasion != Occasion::Question) {
            writer.make_dormant(name)
        } else {
            Ok(())
        }
    }

    fn alarm(&self, header: &Header, found: &Comparison) -> String {
        let mut lost: Vec<_> = found.lost.iter().collect();
        lost.sort();
        let mut names: Vec<String> = lost.iter().take(MOST_NAMED).map(|path| self.scope.place(path)).collect();
        names.extend((lost.len() > MOST_NAMED).then(|| format!("and {} more", lost.len() - MOST_NAMED)));
        let is_unkept = |item: &&Item| matches!(item, Item::Path { path, before, .. } if before.is_unheld() && found.lost.contains(path));
        let undo = self.scope.undo_command(&header.id);
        let remedy = match found.items.iter().filter(is_unkept).count() {
            0 => format!("If that was not meant, `{undo}` restores it"),
            all if all == lost.len() => "It had not been kept, so undo cannot restore it".into(),
            some => format!(
                "If that was not meant, `{undo}` restores all but the {} that had not been kept",
                count(some, "file")
            ),
        };
        let command = hookgate_protocol::text::shorten(header.command.as_deref().unwrap_or(&header.op), 100);
        let command = hookgate_protocol::text::one_line(&command);
        format!(
            "`{command}` removed or emptied {} that Git does not have: {}. {remedy}.",
            count(lost.len(), "file"),
            names.join(", ")
        )
    }

    /// Records that other hosts hold the change of an event which began here.
    pub(crate) fn link(&self, header: &Header, is_over: bool) -> io::Result<()> {
        let (mut writer, name) = (self.store.writer(Self::limits(self.scope), &self.cancel)?, self.name_for(header));
        if is_over {
            writer.put(Shelf::Changes, &name, header, &Vec::<Item>::new())?;
        } else {
            writer.put(Shelf::Open, &name, header, &Pending { is_link: true, ..Pending::default() })?;
        }
        writer.finish()
    }
}

/// The first few, with files before the directories that only held them.
fn main_paths(items: &[Item]) -> Vec<crate::store::SavedPath> {
    let is_directory = |item: &&Item| matches!(item, Item::Path { before, after, .. } if [before.kind, after.kind].contains(&hookgate_protocol::Kind::Directory));
    let ordered = items.iter().filter(|item| !is_directory(item)).chain(items.iter().filter(is_directory));
    let shown = |item: &Item| {
        if let Item::Git(entry) = item { Path::new(&entry.root.join(".git")).into() } else { item.path().clone() }
    };
    let mut paths: Vec<_> = ordered.take(MOST_LISTED).map(shown).collect();
    paths.dedup();
    paths
}

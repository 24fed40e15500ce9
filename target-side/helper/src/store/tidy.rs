//! Dropping what is no longer needed, what has expired, and the oldest when room is short.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::writer::Usage;
use super::{Item, OBJECTS, Object, PROJECTS, RecordName, Shelf, Store, Sweep, Unsaved, Writer};
use super::{is_damage, names_in, on_disk};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
const MICROSECONDS: i64 = 1_000_000;
/// Less than this is not worth reading every record for.
const LEAST_LOOSE: u64 = 1 << 20;
/// A dormant record serves a call that runs beside later ones, and few do at once.
const MOST_DORMANT: usize = 64;

/// A record or a project's last sweep.
struct Referrer {
    path: PathBuf,
    /// In microseconds since 1970.
    time: i64,
    objects: Vec<Object>,
    is_expired: bool,
    may_go: bool,
    /// It is from before an event, and not yet a change.
    is_precaution: bool,
}

/// An object's size, and how many refer to it.
struct Counted {
    bytes: u64,
    referrers: usize,
}

/// All that tidying wants of an item, since a change can have very many.
#[derive(Deserialize)]
#[serde(from = "Item")]
struct Needed(Option<Object>);

impl From<Item> for Needed {
    fn from(item: Item) -> Self {
        Self(item.object())
    }
}

fn size_of(path: &Path) -> u64 {
    path.symlink_metadata().map_or(0, |found| on_disk(found.len()))
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(_) => fs::remove_dir_all(path),
        Ok(()) => Ok(()),
    }
}

/// What is damaged refers to nothing. Any other failure must not pass for that, or good objects would go.
fn unless_damaged(objects: io::Result<Vec<Object>>) -> io::Result<Vec<Object>> {
    objects.or_else(|error| if is_damage(&error) { Ok(Vec::new()) } else { Err(error) })
}

impl Store {
    fn objects(&self) -> io::Result<HashMap<Object, Counted>> {
        let count = |object: Object| {
            let bytes = object.tree_size().unwrap_or_else(|| size_of(&self.object(&object)));
            (object, Counted { bytes, referrers: 0 })
        };
        Ok(names_in(&self.root.join(OBJECTS))?.into_iter().map(Object::from).map(count).collect())
    }

    /// The room that it takes now.
    pub(crate) fn size(&self) -> io::Result<u64> {
        let mut bytes = self.objects()?.values().map(|object| object.bytes).sum();
        for shelf in Shelf::ALL {
            bytes += self.records(shelf)?.iter().map(|name| size_of(&self.record(shelf, name))).sum::<u64>();
        }
        Ok(bytes)
    }
}

impl Writer<'_> {
    /// Tidies if that is due, and gives up the lock.
    pub(crate) fn finish(mut self) -> io::Result<()> {
        let Usage { bytes, loose, tidied } = self.usage;
        let is_due = jiff::Timestamp::now().as_second().abs_diff(tidied) > HOUR.unsigned_abs();
        if is_due || bytes > self.allowance || loose > LEAST_LOOSE.max(bytes / 8) {
            self.tidy(0)
        } else {
            self.save_usage()
        }
    }

    /// Drops these objects, unless a change needs them. Sweeps hold them only in case they are needed.
    pub(crate) fn disown(&mut self, objects: HashSet<Object>) -> io::Result<()> {
        let projects = self.store.root.join(PROJECTS);
        names_in(&projects)?.iter().try_for_each(|name| remove(&projects.join(name)))?;
        self.tidy_without(0, &objects)
    }

    /// Also makes room for `wanted` bytes, unless that cannot succeed.
    pub(crate) fn tidy(&mut self, wanted: u64) -> io::Result<()> {
        self.tidy_without(wanted, &HashSet::new())
    }

    fn tidy_without(&mut self, wanted: u64, disowned: &HashSet<Object>) -> io::Result<()> {
        let now = jiff::Timestamp::now().as_second();
        let mut referrers = self.referrers(now)?;
        referrers.sort_by_key(|referrer| (!referrer.is_expired, referrer.time));
        for referrer in referrers.iter_mut().filter(|referrer| referrer.is_precaution) {
            referrer.objects.retain(|object| !disowned.contains(object));
        }
        let mut objects = self.store.objects()?;
        // A tree's room is booked before it arrives.
        let awaited =
            referrers.iter().filter(|referrer| referrer.is_precaution).flat_map(|it| &it.objects).chain(&self.pinned);
        for (tree, bytes) in awaited.filter_map(|object| Some((object, object.tree_size()?))) {
            objects.entry(tree.clone()).or_insert(Counted { bytes, referrers: 0 });
        }
        let mut refer = |object: &Object| {
            objects.get_mut(object).map_or(0, |found| {
                found.referrers += 1;
                if found.referrers == 1 { found.bytes } else { 0 }
            })
        };
        let staying = referrers.iter().filter(|referrer| !referrer.may_go).flat_map(|referrer| &referrer.objects);
        let fixed: u64 = staying.chain(&self.pinned).map(&mut refer).sum();
        let mut bytes = fixed + referrers.iter().map(|referrer| size_of(&referrer.path)).sum::<u64>();
        bytes += referrers.iter().filter(|it| it.may_go).flat_map(|it| &it.objects).map(refer).sum::<u64>();

        let wanted = if fixed.saturating_add(wanted) <= self.allowance { wanted } else { 0 };
        // Once something must go, a little more does, so that the next event need not tidy again.
        let slack = if bytes + wanted > self.allowance { self.allowance / 20 } else { 0 };
        for referrer in referrers.iter().filter(|referrer| referrer.may_go) {
            if !referrer.is_expired && bytes + wanted + slack <= self.allowance {
                break;
            }
            bytes = bytes.saturating_sub(size_of(&referrer.path));
            remove(&referrer.path)?;
            for object in &referrer.objects {
                if let Some(found) = objects.get_mut(object) {
                    found.referrers -= 1;
                    bytes = bytes.saturating_sub(if found.referrers == 0 { found.bytes } else { 0 });
                }
            }
        }
        for (object, found) in objects.iter().filter(|(_, found)| found.referrers == 0) {
            // What cannot go now still takes room, and is tried again.
            if self.cancel.check().is_err() || remove(&self.store.object(object)).is_err() {
                bytes += found.bytes;
            }
        }
        self.forget_dropped_secret_copies();
        self.usage = Usage { bytes, loose: 0, tidied: now };
        self.save_usage()
    }

    fn referrers(&self, now: i64) -> io::Result<Vec<Referrer>> {
        let (store, oldest) = (self.store, now - i64::from(self.limits.days) * DAY);
        let (mut referrers, mut listings) = (Vec::new(), Listings::default());
        for shelf in Shelf::ALL {
            for (newer, name) in store.records(shelf)?.iter().enumerate() {
                self.cancel.check()?;
                let time = name.time / MICROSECONDS;
                let is_expired =
                    time < oldest || shelf == Shelf::Dormant && (time < now - HOUR || newer >= MOST_DORMANT);
                let may_go = match shelf {
                    // An open record that is this old has been left behind by its session.
                    Shelf::Open => time < now - DAY && !store.is_running(name),
                    Shelf::Dormant => true,
                    Shelf::Changes => !self.spared.contains(&name.id),
                };
                let objects = unless_damaged(listings.objects_of(store, shelf, name))?;
                referrers.push(Referrer {
                    path: store.record(shelf, name),
                    time: name.time,
                    objects,
                    is_expired,
                    may_go,
                    is_precaution: shelf != Shelf::Changes,
                });
            }
        }
        for name in names_in(&store.root.join(PROJECTS))? {
            let path = store.root.join(PROJECTS).join(name);
            let written = path.metadata()?;
            let time = written.mtime() * MICROSECONDS + written.mtime_nsec() / 1000;
            let unsaved: Option<Unsaved> = serde_json::from_slice(&fs::read(&path)?).ok();
            let objects = unsaved.map(|unsaved| listings.add(&unsaved.sweep)).into_iter().collect();
            referrers.push(Referrer {
                path,
                time,
                objects,
                is_expired: written.mtime() < oldest,
                may_go: true,
                is_precaution: true,
            });
        }
        listings.pass_on(store, &mut referrers)?;
        Ok(referrers)
    }
}

/// The listings that records refer to. Many records share one, so its contents are counted for only one of them.
#[derive(Default)]
struct Listings(Vec<Object>);

impl Listings {
    fn add(&mut self, sweep: &Sweep) -> Object {
        if !self.0.contains(&sweep.listing) {
            self.0.push(sweep.listing.clone());
        }
        sweep.listing.clone()
    }

    fn objects_of(&mut self, store: &Store, shelf: Shelf, name: &RecordName) -> io::Result<Vec<Object>> {
        if shelf == Shelf::Changes {
            return Ok(store.read::<Vec<Needed>>(shelf, name)?.1.into_iter().filter_map(|needed| needed.0).collect());
        }
        let (_, pending) = store.pending(shelf, name)?;
        let mut objects: Vec<Object> =
            pending.entries.iter().filter_map(|entry| Object::holding(&entry.state)).collect();
        objects.extend(pending.trees.into_iter().map(|tree| tree.object));
        objects.extend(pending.git.into_iter().map(|entry| entry.pack));
        objects.extend(pending.sweeps.iter().map(|sweep| self.add(sweep)));
        Ok(objects)
    }

    /// Gives each listing's contents to the one of its referrers that would go last.
    fn pass_on(self, store: &Store, referrers: &mut [Referrer]) -> io::Result<()> {
        for listing in &self.0 {
            let held = |entry: io::Result<super::Entry>| entry.map(|entry| Object::holding(&entry.state)).transpose();
            let contents =
                unless_damaged(store.listing(listing).and_then(|entries| entries.filter_map(held).collect()))?;
            let sharing = referrers.iter_mut().filter(|referrer| referrer.objects.contains(listing));
            if let Some(last) = sharing.max_by_key(|referrer| (!referrer.may_go, !referrer.is_expired, referrer.time)) {
                last.objects.extend(contents);
            }
        }
        Ok(())
    }
}

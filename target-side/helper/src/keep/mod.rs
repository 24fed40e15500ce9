//! Keeping what an event could destroy, and finding out afterwards what it did.
//!
//! ```text
//! Stakes -> survey -> keep -> [the event] -> settle
//!           Survey    Kept                   a change in the store
//! ```
//!
//! For a watched program, a `recorder` also keeps each file at the moment that it is touched, into a `journal`.

mod claims;
mod compare;
mod disposable;
mod header;
mod hold;
mod journal;
mod kept;
mod overlap;
mod recorder;
mod scan;
mod settle;
mod stakes;
mod survey;
mod sweep;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use hookgate_protocol::{Cancel, Failure};

pub(crate) use journal::Journal;
pub(crate) use kept::{Bin, Kept, MOST_LISTED};
pub(crate) use recorder::{Recorder, Touch, Unwatched};
pub(crate) use scan::entries_below;
pub(crate) use settle::Occasion;
pub(crate) use stakes::Stakes;
pub(crate) use survey::Survey;

use crate::facts::git::Holdings;
use crate::mask::SecretFiles;
use crate::scope::Scope;
use crate::store::{Limits, Store};
use scan::Scan;
use stakes::Fate;

/// The rule for a loss that undo could not take back.
pub(crate) const CANNOT_KEEP: &str = "undo.cannot-keep";
/// For a caller that has no deadline.
const LONGEST: Duration = Duration::from_secs(120);

/// One visit to the disk and the store, under one deadline. Its steps share what they have read.
pub(crate) struct Visit<'a> {
    scope: &'a Scope<'a>,
    store: Store,
    holdings: Holdings<'a>,
    secret_files: SecretFiles<'a>,
    cancel: Cancel,
    /// The swept directories.
    scans: HashMap<PathBuf, Scan>,
}

/// Something that an event changes, and that undo could not take back.
#[derive(Clone)]
pub(crate) struct Gap {
    /// Names the path, the cause and the fix. It holds no figure that changes by itself, since an approval rests on it.
    pub(crate) reason: String,
    /// The event is known to destroy it, and nobody has chosen not to keep it.
    pub(crate) destroys: bool,
}

/// Why something is not kept.
#[derive(Clone, Debug, PartialEq, Hash)]
enum Cause {
    NoRoom,
    NoTime,
    TooMany,
    Skipped,
    Erased,
    /// The whole of the explanation.
    Other(String),
}

impl Cause {
    fn of(error: io::Error) -> Self {
        let is_stop = |inner: &(dyn std::error::Error + Send + Sync + 'static)| inner.is::<Failure>();
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::NoRoom,
            _ if error.get_ref().is_some_and(is_stop) => Self::NoTime,
            _ => Self::Other(Failure::io("copying failed", error).message),
        }
    }
}

impl<'a> Visit<'a> {
    /// `cancel` ends its work, and leaves the rest unkept.
    pub(crate) fn new(scope: &'a Scope<'a>, cancel: &Cancel) -> Self {
        let holdings = Holdings::new(scope.repositories, &scope.dirs.home);
        Self {
            scope,
            store: Store::of(scope.dirs),
            holdings,
            secret_files: SecretFiles::of(&scope.settings),
            cancel: cancel.within(Some(LONGEST)),
            scans: HashMap::new(),
        }
    }

    /// While a settings file is broken its limits are unknown, and nothing may be dropped on a guess.
    pub(crate) fn limits(scope: &Scope) -> Limits {
        let undo = &scope.settings.undo;
        match scope.settings.broken.is_empty() && scope.host.rules.error.is_none() {
            true => Limits { size: undo.max_size.value, days: undo.keep_days.value },
            false => Limits { size: u64::MAX, days: u32::MAX },
        }
    }

    fn explain(&self, cause: &Cause) -> String {
        let limits = Self::limits(self.scope);
        match cause {
            Cause::NoRoom if self.store.allowance(limits, 0).is_ok_and(|allowance| allowance < limits.size) => {
                "the disk that holds the store is too full".into()
            }
            Cause::NoRoom => format!("there is no room within `undo.max_size`, which is {}", ByteSize(limits.size)),
            Cause::NoTime => "there is not enough time before the deadline".into(),
            Cause::TooMany => format!("there are more than {} files", scan::MOST_ENTRIES),
            Cause::Skipped => "`undo.skip` leaves it out, or a part of it".into(),
            Cause::Erased => "the command is meant to erase it for good".into(),
            Cause::Other(explanation) => explanation.clone(),
        }
    }

    fn gap(&self, path: &Path, cause: &Cause, destroys: bool) -> Gap {
        Gap { reason: format!("{} cannot be kept for undo: {}", self.scope.place(path), self.explain(cause)), destroys }
    }
}

/// Takes in a further gap. The first that destroys something is the one to tell of.
fn widen(gap: &mut Option<Gap>, further: Gap) {
    if gap.as_ref().is_none_or(|known| further.destroys && !known.destroys) {
        *gap = Some(further);
    }
}

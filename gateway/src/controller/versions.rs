//! Remembers which version of each file a session has seen, and warns when it writes over another.

use std::collections::HashMap;
use std::sync::Mutex;

use hookgate_protocol::{Outcome, Version, lock};

const MOST_REMEMBERED: usize = 50_000;

/// Kept here and not on the host, since a session outlasts its links.
#[derive(Default)]
pub(super) struct Seen(Mutex<HashMap<String, String>>);

impl Seen {
    pub(super) fn take_in(&self, outcome: &mut Outcome) {
        for Version { key, before, after, warning } in std::mem::take(&mut outcome.versions) {
            let mut seen = lock(&self.0);
            let is_stale = before.is_some() && seen.get(&key).is_some_and(|known| Some(known) != before.as_ref());
            if seen.len() >= MOST_REMEMBERED {
                seen.clear();
            }
            // An edit leaves what the session has not seen in the file, and a later write would lose that.
            if !is_stale || warning.is_some() {
                seen.insert(key, after);
            }
            outcome.warnings.extend(warning.filter(|_| is_stale));
        }
    }
}

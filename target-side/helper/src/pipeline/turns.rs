//! Lets calls that change one file take turns, so that each starts from the result of the one before.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Condvar, Mutex, PoisonError};

use hookgate_protocol::{Cancel, Failure, TICK, lock};

/// The files that some call is changing.
#[derive(Default)]
pub(super) struct Turns {
    taken: Mutex<HashSet<PathBuf>>,
    freed: Condvar,
}

/// One call's hold on some files, until it is dropped.
pub(super) struct Turn<'a> {
    turns: &'a Turns,
    paths: Vec<PathBuf>,
}

impl Turns {
    /// Takes all the paths at once, so that two batches cannot wait for each other.
    pub(super) fn take(&self, paths: Vec<PathBuf>, cancel: &Cancel) -> Result<Turn<'_>, Failure> {
        let mut taken = lock(&self.taken);
        while paths.iter().any(|path| taken.contains(path)) {
            cancel.check()?;
            taken = self.freed.wait_timeout(taken, TICK).unwrap_or_else(PoisonError::into_inner).0;
        }
        taken.extend(paths.iter().cloned());
        Ok(Turn { turns: self, paths })
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut taken = lock(&self.turns.taken);
        for path in &self.paths {
            taken.remove(path);
        }
        self.turns.freed.notify_all();
    }
}

//! The different events in a log, for judging them again.

use std::collections::HashMap;
use std::io;

use hookgate_protocol::Cancel;
use serde::Deserialize;

use super::{Audit, reader};

/// Past this many, further different events are only counted.
const MOST_DIFFERENT: usize = 20_000;

/// All that a verdict's record says about what was attempted.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
pub(crate) struct Attempt {
    pub(crate) op: String,
    pub(crate) command: Option<String>,
    pub(crate) paths: Vec<String>,
    /// The first release did not log it.
    pub(crate) cwd: Option<String>,
    pub(crate) agent: Option<String>,
}

#[derive(Deserialize)]
struct Logged {
    kind: String,
    decision: String,
    #[serde(default)]
    check: bool,
    #[serde(flatten)]
    attempt: Attempt,
}

/// What came of one kind of attempt.
#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) times: u64,
    /// How often it was allowed or approved.
    pub(crate) passed: u64,
    /// Somebody had to say yes to it.
    pub(crate) was_approved: bool,
}

/// What was attempted on a host.
#[derive(Default)]
pub(crate) struct History {
    pub(crate) attempts: HashMap<Attempt, Tally>,
    /// How many more there was no room for.
    pub(crate) left_out: u64,
}

impl Audit {
    pub(crate) fn history(&self, cancel: &Cancel) -> io::Result<History> {
        let mut history = History::default();
        reader::each_record(&self.path, cancel, |record| {
            let logged = serde_json::from_slice::<Logged>(record).ok();
            let Some(Logged { kind, decision, mut attempt, .. }) = logged.filter(|it| it.kind != "effect" && !it.check)
            else {
                return;
            };
            attempt.paths.retain(|_| attempt.command.is_none());
            if history.attempts.len() < MOST_DIFFERENT || history.attempts.contains_key(&attempt) {
                let (tally, is_approval) = (history.attempts.entry(attempt).or_default(), kind == "approval");
                tally.times += u64::from(!is_approval);
                tally.passed += u64::from(decision == if is_approval { "ask" } else { "allow" });
                tally.was_approved |= is_approval;
            } else {
                history.left_out += u64::from(kind == "verdict");
            }
        })?;
        Ok(history)
    }
}

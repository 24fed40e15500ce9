//! What the result of a command says about the calls that were refused, in bounded room.

use std::collections::HashSet;
use std::path::PathBuf;

use hookgate_judge::Finding;
use hookgate_protocol::Settled;
use hookgate_protocol::text::{count, show_path};

use crate::keep::Gap;

const MOST_SHOWN: usize = 5;
const MOST_LOGGED: usize = 100;

/// Since the last report.
#[derive(Default)]
pub(super) struct Remarks {
    refusals: Vec<String>,
    reasons: HashSet<String>,
    /// The refusals past those.
    uncounted: usize,
    gap: Option<Gap>,
    /// A program that was started without the rights that it lends.
    pub(super) set_id: Option<PathBuf>,
}

impl Remarks {
    /// Says whether it is to be logged.
    pub(super) fn note_refusal(&mut self, Finding { rule, reason, .. }: &Finding) -> bool {
        if self.reasons.len() >= MOST_LOGGED {
            self.uncounted += 1;
            return false;
        }
        let is_new = self.reasons.insert(reason.clone());
        if is_new && self.refusals.len() < MOST_SHOWN {
            self.refusals.push(format!("the watch refused a call, which failed with EPERM: {reason} [{rule}]"));
        }
        is_new
    }

    pub(super) fn note_gap(&mut self, gap: Gap) {
        self.gap.get_or_insert(gap);
    }

    pub(super) fn added_to(self, mut settled: Settled) -> Settled {
        let (more, mut warnings) = (self.reasons.len() - self.refusals.len() + self.uncounted, self.refusals);
        warnings.extend((more > 0).then(|| format!("the watch also refused {}", count(more, "other call"))));
        warnings.extend(self.gap.map(|gap| gap.reason));
        warnings.extend(self.set_id.map(|program| {
            format!(
                "{} was started under the watch, where it cannot gain its rights. If that is why this failed, name it \
                 in the command itself, which then runs unwatched unless the host demands the watch",
                show_path(&program)
            )
        }));
        settled.warnings.truncate(MOST_SHOWN);
        Settled { warnings: [warnings, settled.warnings].concat(), ..settled }
    }
}

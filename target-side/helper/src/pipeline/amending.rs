//! Logging the joined verdict on work of which this host judged only a part.
//!
//! The host's own verdict is logged first, as always. What a client then says can only make it stricter, can be said
//! once, and comes too late after a change.

use std::sync::{Arc, OnceLock};

use hookgate_config::Decision;
use hookgate_judge::{Finding, Ruling};
use hookgate_protocol::text::shorten;
use hookgate_protocol::{Code, Failure, Verdict};

use super::plan::{Basis, Plan};
use super::{Helper, Pipeline};
use crate::audit::{Entry, Subject, mask};

/// A logged verdict that a joined one may replace.
pub(super) struct OpenRecord {
    own: Subject,
    settled: Arc<OnceLock<Subject>>,
    reported: Option<Finding>,
    wants_syslog: bool,
}

impl Pipeline<'_> {
    /// Gives the name by which the verdict can be amended.
    pub(super) fn keep_open(&self, basis: &Basis, ruling: &Ruling) -> Result<String, Failure> {
        let record = OpenRecord {
            own: basis.subject.clone(),
            settled: basis.settled.clone(),
            reported: ruling.reported().cloned(),
            wants_syslog: self.scope.wants_syslog(),
        };
        self.helper.open_records.keep(record, 0)
    }
}

impl Plan {
    /// How the log is to know the commit. Work that is logged as denied is not done.
    pub(super) fn subject_for_commit(&self) -> Result<&Subject, Failure> {
        let Basis { subject, settled, .. } = &self.basis;
        // A file may be read out before the other host has judged it.
        let stays_open = self.request.event.only_looks() && !self.removes_moved;
        let subject =
            if stays_open { settled.get().unwrap_or(subject) } else { settled.get_or_init(|| subject.clone()) };
        if subject.decision == Some(Decision::Deny) {
            return Err(Failure::new(Code::Denied, "another part of this work was denied"));
        }
        Ok(subject)
    }
}

impl Helper {
    pub(super) fn amend_record(&self, record: &str, joined: &Verdict) -> Result<(), Failure> {
        let OpenRecord { own, settled, reported, wants_syslog } = self.open_records.take(record)?;
        if Some(joined.decision) <= own.decision {
            return Err(Failure::new(Code::Denied, "a logged verdict can only be made stricter"));
        }
        let (rule, source) = (shorten(&joined.rule, 200).into(), shorten(&joined.source, 1000).into());
        let subject = Subject { decision: Some(joined.decision), rule, source, ..own };
        if settled.set(subject.clone()).is_err() {
            return Err(Failure::new(Code::Denied, "the work has been committed, so its verdict stands"));
        }
        // A file that was read out for a denied copy went nowhere. An enforced host takes no client's word for that.
        let voids_export = joined.decision == Decision::Deny && !self.host_policy().rules.enforced;
        let entry = Entry::Verdict {
            reason: Some(mask(&joined.reason)),
            would_decide: reported.as_ref().map(|would| would.decision),
            would_rule: reported.map(|would| would.rule),
            replaces: if voids_export { &["verdict", "effect"] } else { &["verdict"] },
        };
        let logged = self.audit.record(&subject, entry, wants_syslog);
        logged.map_err(|error| Failure::io("the audit log cannot be written", error))
    }
}

//! Brings each host's log into line with the joined verdict, where that is stricter than the host's own.

use std::collections::BTreeMap;
use std::time::Duration;

use hookgate_config::Decision;
use hookgate_protocol::{Amend, Cancel, Io, Judgement, Service, Verdict};

use super::Gateway;
use super::owners::Owner;
use super::parallel::in_parallel;

/// The verdict stands whatever the logs say, so a host that has fallen silent may not hold it up for long.
const LONGEST_WAIT: Duration = Duration::from_secs(3);

/// What one host logged about its part of some work.
pub(super) struct Record {
    owner: Owner,
    id: String,
    decision: Decision,
}

impl Record {
    /// Takes it out of the helper's judgement, since it means nothing to a client.
    pub(super) fn take_from(judgement: &mut Judgement, owner: &Owner) -> Option<Self> {
        judgement.record.take().map(|id| Self { owner: owner.clone(), id, decision: judgement.verdict.decision })
    }
}

/// A reason can name one host's files, so it is not sent to another.
fn for_other_host(joined: &Verdict) -> Verdict {
    let reason = "this is the verdict on another part of the same work".into();
    Verdict { source: "another part".into(), ..Verdict::built_in(joined.decision, &joined.rule, reason) }
}

impl Gateway {
    pub(super) fn amend_records(&self, records: Vec<Record>, joined: &Verdict, cancel: &Cancel) {
        let mut by_host = BTreeMap::new();
        for Record { owner, id, .. } in records.into_iter().filter(|record| record.decision < joined.decision) {
            by_host.entry(owner.route.host.clone()).or_insert_with(|| (owner, Vec::new())).1.push(id);
        }
        let (hosts, cancel) = (Vec::from_iter(by_host.into_values()), cancel.within(Some(LONGEST_WAIT)));
        let results = in_parallel(&hosts, |(owner, records)| match &owner.remote {
            Some(remote) => {
                let amend = Amend { records: records.clone(), verdict: for_other_host(joined) };
                remote.call("amend", &amend, false, &mut Io::quiet(cancel.clone()))
            }
            None => self.local().amend(Amend { records: records.clone(), verdict: joined.clone() }),
        });
        for ((owner, _), result) in hosts.iter().zip(results) {
            if let Err(failure) = result {
                let host = owner.route.host.as_deref().unwrap_or("this machine");
                tracing::warn!("the log on {host} may show only the verdict on its own part: {failure}");
            }
        }
    }
}

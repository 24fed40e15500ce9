//! Saying whose event a record is.

use std::time::Duration;

use super::{Stakes, Visit};
use crate::store::{Header, RecordName, Shelf};

/// An event that started another is among the newest that are open.
const MOST_CANDIDATES: usize = 16;
const OLDEST_CANDIDATE: Duration = Duration::from_secs(600);

impl Visit<'_> {
    /// `command` has its secrets masked.
    pub(crate) fn header(&self, id: &str, op: &str, command: Option<String>) -> Header {
        let scope = self.scope;
        Header {
            id: id.into(),
            agent: scope.context.agent.clone(),
            session: scope.context.session.clone(),
            op: op.into(),
            command,
            project: scope.project.as_ref().map(|project| project.root.as_path().into()),
            cwd: Some(scope.cwd.as_path().into()),
            ..Header::default()
        }
    }

    /// An agent's command can come by a second time, at the gate or as a use of hookgate. Both are one change.
    /// A job outlives the call that started it, and is undone by its own id, so it joins only the session.
    pub(crate) fn join_outer_event(&self, header: Header, stakes: &Stakes, is_job: bool) -> Header {
        if header.session.is_some() || self.scope.advises || stakes.is_undo {
            return header;
        }
        let is_outer = |outer: &Header| match (&outer.session, &outer.command, &header.command) {
            (None, ..) | (_, None, _) => false,
            (_, Some(_), None) => outer.paths.iter().any(|path| stakes.named.contains_key(&**path)),
            // Another host is told of `hookgate exec` as a `cd` and then the command.
            (_, Some(whole), Some(own)) => {
                whole == own
                    || whole.ends_with(&format!("\n{own}"))
                    || whole.contains("hookgate") && whole.contains(own)
            }
        };
        let open = self.store.records(Shelf::Open).unwrap_or_default();
        let recent = open.iter().take(MOST_CANDIDATES).filter(|name| name.age() < OLDEST_CANDIDATE);
        match recent.filter_map(|name| self.store.header(Shelf::Open, name).ok()).find(is_outer) {
            Some(Header { agent, session, .. }) if is_job => Header { agent, session, ..header },
            Some(Header { id, agent, session, others, .. }) => Header { id, agent, session, others, ..header },
            None => header,
        }
    }

    pub(super) fn name_for(&self, header: &Header) -> RecordName {
        RecordName {
            time: jiff::Timestamp::now().as_microsecond(),
            id: header.id.clone(),
            session: RecordName::tag(header.session.as_deref()),
            call: RecordName::tag(self.scope.context.call.as_deref()),
        }
    }
}

//! The topics `changes`, `diff` and `forget`, which span all the hosts that hold a part of a change.

use hookgate_protocol::text::one_line;
use hookgate_protocol::{Change, Changes, Channel, Failure, Io, Selection, THIS_MACHINE, Topic};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::Gateway;
use super::inquiry::{Found, Inquiry, by_holder, none_found};
use super::owners::{CallContext, Owner};

impl Gateway {
    pub(super) fn list_changes(
        &self,
        origin: Owner,
        which: &Selection,
        context: &CallContext,
        io: &Io,
    ) -> Result<Value, Failure> {
        let mut inquiry = Inquiry::new(self, context, origin, &io.cancel);
        let listed = inquiry.list(which, &[])?;
        let changes = inquiry.complete(listed).into_iter().map(|found| Change { others: Vec::new(), ..found.change });
        Ok(json!(Changes { changes: changes.collect(), running: Vec::new(), warnings: inquiry.warnings }))
    }

    pub(super) fn diff(
        &self,
        origin: Owner,
        which: &Selection,
        context: &CallContext,
        io: &mut Io,
    ) -> Result<Value, Failure> {
        let cancel = io.cancel.clone();
        let mut inquiry = Inquiry::new(self, context, origin.clone(), &cancel);
        // An undo belongs to no session, so it would be missing from the net effect.
        let fits: fn(&Change) -> bool = if which.session.is_some() { |it| !it.undone && !it.reverts } else { |_| true };
        let chosen = inquiry.choose(which, &[], fits)?;
        let holders = by_holder(&chosen);
        for (owner, which) in &holders {
            if holders.len() > 1 || owner.host() != origin.host() {
                let heading = format!("# on {}\n", one_line(owner.route.host.as_deref().unwrap_or(THIS_MACHINE)));
                (io.output)(Channel::Stdout, heading.as_bytes())
                    .map_err(|error| Failure::io("cannot pass on the diff", error))?;
            }
            self.ask_about_changes::<IgnoredAny>(owner, Topic::Diff(which.clone()), context, io)?;
        }
        let ids: Value = chosen.into_iter().map(|found| found.change.id).collect();
        Ok(json!({"changes": ids, "warnings": inquiry.warnings}))
    }

    /// The host that points to the others goes last, so that a second try still finds them.
    pub(super) fn forget(
        &self,
        origin: Owner,
        id: String,
        context: &CallContext,
        io: &mut Io,
    ) -> Result<Value, Failure> {
        let which = Selection { id: Some(id.clone()), ..Selection::default() };
        let cancel = io.cancel.clone();
        let mut inquiry = Inquiry::new(self, context, origin, &cancel);
        let listed = inquiry.list(&which, &[])?;
        let found = inquiry.complete(listed);
        if found.is_empty() {
            return Err(none_found(&which));
        }
        let mut warnings = Vec::new();
        for Found { hosts, failure, .. } in found {
            warnings.extend(failure.map(|failure| format!("a part of it stays until it expires: {failure}")));
            for (owner, _) in hosts.iter().rev() {
                self.ask_about_changes::<IgnoredAny>(owner, Topic::Forget { id: id.clone() }, context, io)?;
            }
        }
        Ok(json!({"forgotten": id, "warnings": warnings}))
    }
}

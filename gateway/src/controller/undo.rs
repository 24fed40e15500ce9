//! The verdict on an undo: choosing the changes, and having each host that holds a part of them judge that part.

use hookgate_config::Decision;
use hookgate_protocol::text::one_line;
use hookgate_protocol::{Code, Event, Failure, Io, Judgement, TargetPath, Then, Undo};

use super::Gateway;
use super::host_plan::{HostPlan, join};
use super::inquiry::{Found, Inquiry, by_holder};
use super::owners::{CallContext, Owner};
use super::plan::{Action, Shares};
use super::records::Record;
use super::trail::Trail;

impl Gateway {
    /// `named` is the host of the undo's paths, or else that of the working directory.
    pub(super) fn judge_undo(
        &self,
        undo: Undo<TargetPath>,
        named: Owner,
        context: &CallContext,
        then: Then,
        io: &mut Io,
    ) -> Result<Judgement, Failure> {
        let cancel = io.cancel.clone();
        let origin =
            if undo.paths.is_empty() { self.owner(context.cwd.host.as_ref(), &cancel)? } else { named.clone() };
        let mut inquiry = Inquiry::new(self, context, origin, &cancel);
        let chosen = inquiry.choose(&undo.which, &undo.paths, |change| !change.undone && !change.reverts)?;
        let mut holders = by_holder(&chosen);
        if undo.paths.is_empty() && undo.to.is_none() {
            chosen.iter().try_for_each(check_move)?;
        } else {
            holders.retain(|(owner, _)| owner.host() == named.host());
        }
        let hosts: Vec<_> = holders.iter().map(|(owner, _)| owner.host()).collect();
        let trail = Trail::new(context, "undo", hosts.clone());

        // No agent has an undo of its own to be advised on.
        let then = if then == Then::Advise { Then::Stop } else { then };
        let is_alone = holders.len() == 1;
        let (mut whole, mut plans, mut records) = (None, Vec::new(), Vec::new());
        for (owner, which) in holders {
            let event = Event::Undo(Undo { which, ..undo.clone() });
            let mut request =
                owner.request(event, context, if is_alone || then == Then::Stop { then } else { Then::Plan });
            request.partial = !is_alone;
            request.keep.others = hosts.iter().filter(|host| **host != owner.host()).cloned().collect();
            let mut judgement = self.service(&owner).judge(request, io)?;
            plans.extend(HostPlan::take_from(&mut judgement, &owner, !undo.dry_run));
            records.extend(Record::take_from(&mut judgement, &owner));
            match &mut whole {
                None => whole = Some(judgement),
                Some(whole) => join(whole, judgement),
            }
        }
        let mut judgement = whole.ok_or_else(|| {
            Failure::invalid(
                "old versions are written on the host that keeps them; name a directory there, and copy it afterwards",
            )
        })?;
        judgement.warnings.append(&mut inquiry.warnings);
        match judgement.outcome.take() {
            Some(outcome) => Ok(Judgement { outcome: Some(self.leave_trail(trail, Ok(outcome))?), ..judgement }),
            None if plans.is_empty() && then != Then::Stop && judgement.verdict.decision != Decision::Deny => {
                Err(Failure::new(Code::Protocol, "a helper gave a verdict on the undo but no plan; check its version"))
            }
            None => self.conclude(
                judgement,
                Action::OnSeveralHosts(plans),
                Shares { records, trail, ..Shares::default() },
                then,
                io,
            ),
        }
    }
}

/// Taking back half of a move would remove the only copy.
fn check_move(Found { change, hosts, .. }: &Found) -> Result<(), Failure> {
    if change.op == "move" && hosts.len() > 1 && change.incomplete {
        let message =
            format!("the move {} was not kept whole; move it back with `hookgate move`", one_line(&change.id));
        return Err(Failure::new(Code::Failed, message));
    }
    Ok(())
}

//! The verdict on an undo: choosing the changes, and having each host that holds a part of them judge that part.

use hookgate_config::Decision;
use hookgate_protocol::text::{count, one_line};
use hookgate_protocol::{Change, Code, Event, Failure, Io, Judgement, TargetPath, Then, Undo};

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
        // Old versions can be written elsewhere whatever has become of their change.
        let fits: fn(&Change) -> bool =
            if undo.to.is_some() { |it| !it.reverts } else { |it| !it.undone && !it.reverts };
        let chosen = inquiry.choose(&undo.which, &undo.paths, fits)?;
        let (mut holders, is_partial) = (by_holder(&chosen), !undo.paths.is_empty() || undo.to.is_some());
        if undo.to.is_none() {
            chosen.iter().try_for_each(|found| check_move(found, is_partial))?;
        }
        let left_out = holders.extract_if(.., |(owner, _)| is_partial && owner.host() != named.host());
        let left_out = left_out.map(|(owner, _)| owner.host().unwrap_or_else(|| "this machine".into()));
        let mut notes: Vec<String> = left_out.map(|host| format!("the part on {host} is left out")).collect();
        notes.splice(..0, describe(&chosen));
        let hosts: Vec<_> = holders.iter().map(|(owner, _)| owner.host()).collect();
        let ids = chosen.iter().map(|found| found.change.id.clone()).collect();
        let trail = Trail::new(context, "undo", hosts.clone()).map(|trail| trail.of_undo(ids, is_partial));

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
        judgement.verdict.notes.append(&mut notes);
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

/// Says which changes are meant, since the caller may not have named them.
fn describe(chosen: &[Found]) -> Vec<String> {
    let subject = match chosen {
        [Found { change, .. }] => format!("this is about the change {} ({})", one_line(&change.id), change.summary()),
        many => format!("this is about {}", count(many.len(), "change")),
    };
    let doubt = |Found { change, .. }: &Found| {
        format!(
            "the end of {} was not seen, so edits that somebody else made afterwards count as its own",
            one_line(&change.id)
        )
    };
    [subject].into_iter().chain(chosen.iter().filter(|found| found.change.unconfirmed).map(doubt)).collect()
}

/// Taking back half of a move between hosts would remove the only copy.
fn check_move(Found { change, hosts, .. }: &Found, is_partial: bool) -> Result<(), Failure> {
    let problem = match change.op == "move" && hosts.iter().filter(|(_, holds)| *holds).count() > 1 {
        true if change.incomplete => "was not kept whole; move it back with `hookgate move`",
        true if is_partial => "spans two hosts; undo it whole, or write the old version elsewhere",
        _ => return Ok(()),
    };
    Err(Failure::new(Code::Failed, format!("the move {} {problem}", one_line(&change.id))))
}

//! Judges the parts of a command that `ssh`, `scp` or `rsync` would carry to other hosts.
//!
//! Each part goes to the host that would run it. Where that host cannot be asked, this machine estimates a verdict
//! from the part's text alone.

use std::collections::BTreeMap;
use std::time::Duration;

use hookgate_config::Decision;
use hookgate_protocol::digest::sha256;
use hookgate_protocol::text::one_line;
use hookgate_protocol::{
    Cancel, Code, Failure, FollowUp, HostOrController, Judgement, RemotePart, TargetPath, Then, Verdict,
};

use super::Gateway;
use super::host_plan::{HostPlan, join};
use super::owners::{CallContext, Owner};
use super::parallel::in_parallel;
use super::plan::Shares;
use super::records::Record;
use crate::place::HostName;

/// For a caller without a deadline of its own.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// The share of a caller's time that the hosts get. The rest is kept for estimates.
const SHARE_FOR_HOSTS: f32 = 0.8;

/// Judges the remote parts of one command.
pub(super) struct RemoteParts<'a> {
    gateway: &'a Gateway,
    context: &'a CallContext,
    /// The command itself runs on a remote host, whose names for other hosts may differ from ours.
    starts_remotely: bool,
    origin: HostOrController,
    /// Nothing runs after a question unless its plan is committed.
    no_dialog: bool,
    then: Then,
    cancel: &'a Cancel,
    cancel_for_hosts: Cancel,
}

/// The answers about one host's parts.
#[derive(Default)]
struct Answers {
    judgements: Vec<Judgement>,
    shares: Shares,
    /// The host, if it has kept something or would after a yes.
    keeper: Option<HostOrController>,
}

impl Answers {
    fn add(&mut self, owner: &Owner, mut judgement: Judgement) {
        self.shares.questions.extend(HostPlan::take_from(&mut judgement, owner, false));
        self.shares.records.extend(Record::take_from(&mut judgement, owner));
        self.judgements.push(judgement);
    }
}

impl<'a> RemoteParts<'a> {
    /// `origin` is the host that runs the command.
    pub(super) fn new(
        gateway: &'a Gateway,
        origin: &Owner,
        context: &'a CallContext,
        then: Then,
        cancel: &'a Cancel,
    ) -> Self {
        let timeout = cancel.remaining().map_or(DEFAULT_TIMEOUT, |left| left.mul_f32(SHARE_FOR_HOSTS));
        Self {
            gateway,
            context,
            starts_remotely: origin.remote.is_some(),
            origin: origin.host(),
            no_dialog: context.no_dialog || then != Then::Advise,
            // The command's own `ssh` acts there, never the helper.
            then: if then == Then::Stop { Then::Stop } else { Then::Advise },
            cancel,
            cancel_for_hosts: cancel.within(Some(timeout)),
        }
    }

    /// Joins the other hosts' verdicts to `judgement`. Also returns the hosts that keep something.
    pub(super) fn judge(
        &self,
        parts: Vec<RemotePart>,
        judgement: &mut Judgement,
    ) -> Result<(Shares, Vec<HostOrController>), Failure> {
        let mut by_host: BTreeMap<String, Vec<RemotePart>> = BTreeMap::new();
        for part in parts {
            by_host.entry(part.host.clone()).or_default().push(part);
        }
        let hosts: Vec<_> = by_host.into_iter().collect();
        let (mut shares, mut keepers) = (Shares::default(), Vec::new());
        for answers in in_parallel(&hosts, |(host, parts)| self.judge_host(host, parts)) {
            let answers = answers?;
            for other in answers.judgements {
                join(judgement, other);
            }
            shares.questions.extend(answers.shares.questions);
            shares.records.extend(answers.shares.records);
            keepers.extend(answers.keeper);
        }
        Ok((shares, keepers))
    }

    fn judge_host(&self, host: &str, parts: &[RemotePart]) -> Result<Answers, Failure> {
        let (mut answers, shown) = (Answers::default(), one_line(host));
        let mut owner =
            HostName::parse(host).and_then(|name| self.gateway.enrolled_owner(&name, &self.cancel_for_hosts));
        for part in parts {
            if part.redirected {
                self.estimate(part, format!("the options may lead {shown} to another host or account"), &mut answers)?;
                continue;
            }
            match owner.clone().and_then(|owner| self.ask_owner(&owner, part, &mut answers)) {
                Ok(onward) => {
                    for onward_part in &onward {
                        self.estimate(onward_part, named_elsewhere(onward_part), &mut answers)?;
                    }
                    if self.starts_remotely {
                        self.estimate(part, named_elsewhere(part), &mut answers)?;
                    }
                }
                Err(failure) if cannot_be_asked(failure.code) => {
                    self.estimate(part, failure.message.clone(), &mut answers)?;
                    // The host's other parts need not wait for it again, unless only this part was at fault.
                    if failure.code != Code::Invalid {
                        owner = Err(failure);
                    }
                }
                Err(failure) => {
                    let reason = format!("{shown} could not judge its part: {failure}");
                    let verdict = Verdict::built_in(Decision::Ask, "remote.failed", reason);
                    answers.judgements.push(Judgement { facts: Some(sha256(part.as_command())), ..verdict.into() });
                }
            }
        }
        Ok(answers)
    }

    /// Returns the parts that would travel on from there.
    fn ask_owner(&self, owner: &Owner, part: &RemotePart, answers: &mut Answers) -> Result<Vec<RemotePart>, Failure> {
        let mut request = owner.request_part(part.event.clone(), self.context, self.then);
        // sshd starts a command in the home.
        request.context.cwd = Some(TargetPath::in_home(""));
        request.context.tool = None;
        (request.no_dialog, request.keep.others) = (self.no_dialog, vec![self.origin.clone()]);
        let mut judgement = self.gateway.judge_quietly(owner, request, &self.cancel_for_hosts)?;
        if judgement.change.is_some() || judgement.verdict.decision == Decision::Ask {
            answers.keeper = Some(owner.host());
        }
        part.explain(&mut judgement.verdict);
        let follow_up = judgement.follow_up.take();
        answers.add(owner, judgement);
        Ok(if let Some(FollowUp::RemoteParts(onward)) = follow_up { onward } else { Vec::new() })
    }

    /// Judges the part on this machine, with a note that says `why`.
    fn estimate(&self, part: &RemotePart, why: String, answers: &mut Answers) -> Result<(), Failure> {
        let here = Owner::default();
        let mut request = here.request_part(part.estimate(), self.context, self.then);
        request.context.tool = None;
        let mut judgement = self.gateway.judge_quietly(&here, request, self.cancel)?;
        part.explain(&mut judgement.verdict);
        judgement.verdict.notes.push(why);
        answers.add(&here, judgement);
        Ok(())
    }
}

fn named_elsewhere(part: &RemotePart) -> String {
    format!("{} is reached from another host, where the name may have another meaning", one_line(&part.host))
}

fn cannot_be_asked(code: Code) -> bool {
    use Code::*;
    matches!(code, Invalid | NotEnrolled | Unreachable | HostKey | Login | Helper | Version | LinkLost)
}

//! The parts of a command that `ssh`, `scp` or `rsync` would carry to other hosts.

use std::collections::BTreeMap;
use std::time::Duration;

use hookgate_config::Decision;
use hookgate_protocol::digest::sha256;
use hookgate_protocol::text::one_line;
use hookgate_protocol::work::{STACK_SIZE, guarded};
use hookgate_protocol::{
    Cancel, Code, Event, Failure, FollowUp, Io, Judge, Judgement, Part, RemotePart, Service, TargetPath, Then, Verdict,
};

use super::Gateway;
use super::owners::{Caller, Owner};
use super::plan::{Leg, join};
use crate::HostName;

const HOSTS_AT_ONCE: usize = 16;
/// For a caller without a deadline of its own.
const PATIENCE: Duration = Duration::from_secs(30);

/// The answers about one host's parts.
#[derive(Default)]
struct Answers {
    judgements: Vec<Judgement>,
    advice: Vec<Leg>,
}

impl Answers {
    fn add(&mut self, owner: &Owner, mut judgement: Judgement) {
        self.advice.extend(Leg::of(owner, &mut judgement, false));
        self.judgements.push(judgement);
    }
}

impl Gateway {
    /// Joins the other hosts' verdicts to `judgement`, and returns their questions.
    pub(super) fn judge_reaches(
        &self,
        reaches: Vec<RemotePart>,
        origin: &Owner,
        caller: &Caller,
        then: Then,
        judgement: &mut Judgement,
        cancel: &Cancel,
    ) -> Result<Vec<Leg>, Failure> {
        let mut by_host: BTreeMap<String, Vec<RemotePart>> = BTreeMap::new();
        for reach in reaches {
            by_host.entry(reach.host.clone()).or_default().push(reach);
        }
        let hosts: Vec<Vec<RemotePart>> = by_host.into_values().collect();
        // Some of the caller's time is kept for the fallback.
        let remote_cancel = cancel.within(Some(cancel.remaining().map_or(PATIENCE, |left| left.mul_f32(0.8))));
        let then = if then == Then::Stop { Then::Stop } else { Then::Advise };
        let ask = |reaches| self.ask_host(reaches, origin.remote.is_some(), caller, then, (cancel, &remote_cancel));
        let mut advice = Vec::new();
        for batch in hosts.chunks(HOSTS_AT_ONCE) {
            for answers in in_parallel(batch, &ask) {
                let mut answers = answers?;
                answers.judgements.into_iter().for_each(|other| join(judgement, other));
                advice.append(&mut answers.advice);
            }
        }
        Ok(advice)
    }

    fn ask_host(
        &self,
        reaches: &[RemotePart],
        from_remote: bool,
        caller: &Caller,
        then: Then,
        (cancel, remote_cancel): (&Cancel, &Cancel),
    ) -> Result<Answers, Failure> {
        let mut answers = Answers::default();
        let Some(first) = reaches.first() else { return Ok(answers) };
        let name = one_line(&first.host);
        let mut owner = HostName::parse(&first.host).and_then(|name| self.owner(Some(&name), true));
        for reach in reaches {
            let asked = match &owner {
                _ if reach.redirected => {
                    Err(Failure::invalid(format!("the options may lead {name} to another host or account")))
                }
                Ok(owner) => self.ask_owner(owner, reach, caller, then, remote_cancel, &mut answers),
                Err(failure) => Err(failure.clone()),
            };
            let why = match asked {
                Ok(onward) => {
                    for reach in &onward {
                        self.estimate(reach, &looked_up_elsewhere(reach), caller, then, cancel, &mut answers)?;
                    }
                    if !from_remote {
                        continue;
                    }
                    looked_up_elsewhere(reach)
                }
                Err(failure) if is_out_of_reach(failure.code) => {
                    if !reach.redirected {
                        owner = Err(failure.clone());
                    }
                    failure.message
                }
                Err(failure) => {
                    let reason = format!("{name} could not judge its part: {failure}");
                    let facts = Some(sha256(reach.as_command()));
                    let verdict = Verdict::built_in(Decision::Ask, "remote.failed", reason);
                    answers.judgements.push(Judgement { facts, ..verdict.into() });
                    continue;
                }
            };
            self.estimate(reach, &why, caller, then, cancel, &mut answers)?;
        }
        Ok(answers)
    }

    /// Returns the parts that would travel on from there.
    fn ask_owner(
        &self,
        owner: &Owner,
        reach: &RemotePart,
        caller: &Caller,
        then: Then,
        cancel: &Cancel,
        answers: &mut Answers,
    ) -> Result<Vec<RemotePart>, Failure> {
        let mut request = owner.request(reach.event.clone(), caller, then);
        // sshd starts a command in the home.
        (request.context.cwd, request.context.tool) = (Some(TargetPath::in_home("")), None);
        let mut judgement = self.service(owner).judge(request, &mut Io::quiet(cancel.clone()))?;
        let onward =
            if let Some(FollowUp::RemoteParts(onward)) = judgement.follow_up.take() { onward } else { Vec::new() };
        answers.add(owner, judgement);
        Ok(onward)
    }

    /// The local fallback.
    fn estimate(
        &self,
        reach: &RemotePart,
        why: &str,
        caller: &Caller,
        then: Then,
        cancel: &Cancel,
        answers: &mut Answers,
    ) -> Result<(), Failure> {
        let here = Owner::default();
        let event = Event::Part(Part::Estimate { host: reach.host.clone(), command: reach.as_command() });
        let mut request: Judge<TargetPath> = here.request(event, caller, then);
        request.context.tool = None;
        let mut judgement = self.local().judge(request, &mut Io::quiet(cancel.clone()))?;
        judgement.verdict.notes.push(why.into());
        answers.add(&here, judgement);
        Ok(())
    }
}

fn looked_up_elsewhere(reach: &RemotePart) -> String {
    format!("{} is reached from another host, where the name may have another meaning", one_line(&reach.host))
}

fn is_out_of_reach(code: Code) -> bool {
    use Code::*;
    matches!(code, Invalid | NotEnrolled | Unreachable | HostKey | Login | Helper | Version | LinkLost)
}

fn in_parallel<'a, T: Send>(
    hosts: &'a [Vec<RemotePart>],
    ask: &(impl Fn(&'a [RemotePart]) -> Result<T, Failure> + Sync),
) -> Vec<Result<T, Failure>> {
    if let [only] = hosts {
        return vec![ask(only)];
    }
    std::thread::scope(|scope| {
        let spawn = |reaches: &'a Vec<RemotePart>| {
            std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, || guarded(|| ask(reaches)))
        };
        let threads: Vec<_> = hosts.iter().map(spawn).collect();
        let results = threads.into_iter().map(|thread| thread.ok().and_then(|thread| thread.join().ok()));
        results
            .map(|result| result.unwrap_or_else(|| Err(Failure::new(Code::Internal, "cannot start a thread"))))
            .collect()
    })
}

//! Serves the protocol with places for paths, by handing each event to its owner.

mod attached;
mod changes;
mod host_plan;
mod inquiry;
mod jobs;
mod judge_transfer;
mod masking;
mod owners;
mod parallel;
mod plan;
mod records;
mod remote_parts;
mod trail;
mod transfer;
mod undo;
mod versions;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use hookgate_config::{Dirs, Host, Hosts};
use hookgate_helper::{Helper, Stamp};
use hookgate_protocol::{
    Cancel, Commit, Event, Failure, Feature, FollowUp, Hello, Io, Judge, Judgement, Keep, Outcome, Plans, Query,
    Service, TargetPath, Then, Topic, Welcome, change_id,
};
use serde_json::{Value, json};

use crate::link::{Prompter, Remote};
use crate::place::{HostName, Place};
use host_plan::HostPlan;
use judge_transfer::{OwnedPath, TransferRequest};
use owners::{CallContext, Location, Owner};
use plan::{Action, Plan};
use records::Record;
use remote_parts::RemoteParts;
use trail::Trail;

/// Told the bytes done, and the bytes in all, of a transfer between hosts.
pub type Progress = Arc<dyn Fn(u64, u64) + Send + Sync>;

/// How a [`Gateway`] connects, and whom it may ask.
#[derive(Clone, Default)]
pub struct Options {
    /// Read in place of the user's SSH configuration, as with `ssh -F`.
    pub ssh_config: Option<PathBuf>,
    /// Set for callers that act for an agent.
    pub enrolled_only: bool,
    /// Without one, a connection that needs a passphrase or a new host key fails.
    pub prompter: Option<Prompter>,
    /// For a caller that shows how far a copy has got.
    pub progress: Option<Progress>,
}

/// The controller: a [`Service`] for any place, on this machine or on a host.
pub struct Gateway {
    options: Options,
    dirs: OnceLock<Dirs>,
    local: OnceLock<Helper>,
    enrolled: Mutex<Option<(Stamp, Arc<Hosts>)>>,
    remotes: Mutex<HashMap<HostName, Arc<Remote>>>,
    plans: Plans<Plan>,
    job_hosts: jobs::JobHosts,
    seen: versions::Seen,
}

impl Gateway {
    /// Reads no file and connects to no host until a call needs it.
    pub fn new(options: Options) -> Self {
        Self {
            options,
            dirs: OnceLock::new(),
            local: OnceLock::new(),
            enrolled: Mutex::default(),
            remotes: Mutex::default(),
            plans: Plans::default(),
            job_hosts: Default::default(),
            seen: Default::default(),
        }
    }

    fn dirs(&self) -> &Dirs {
        self.dirs.get_or_init(Dirs::from_env)
    }

    /// The enrolled hosts.
    pub fn hosts(&self) -> Result<Hosts, Failure> {
        Ok(Hosts::clone(&*self.enrolled()?))
    }

    /// Connects to `host` and asks its helper who it is.
    pub fn greet(&self, host: &HostName, cancel: &Cancel) -> Result<Welcome, Failure> {
        match self.owner(Some(host), cancel)?.remote {
            Some(remote) => remote.greet(cancel),
            None => self.hello(Hello::default()),
        }
    }

    /// Hands an event to its owner, or to each of those that it spans.
    fn route(&self, request: Judge<Place>, io: &mut Io) -> Result<Judgement, Failure> {
        let Judge { event, context, then, stream, inspect, offers_content, no_dialog, keep, .. } = request;
        let mut context = self.call_context(context)?;
        context.no_dialog = no_dialog;
        if then != Then::Stop && !event.only_looks() {
            let change = change_id(keep.change.as_deref())?;
            context.own_change = keep.change.is_none().then(|| change.clone());
            context.keep = Keep { change: Some(change), others: Vec::new(), ..keep };
        }
        let mut hosts = Vec::new();
        let event = event.map_paths(&mut |place| {
            let Location { host, path } = context.locate(place);
            hosts.push(host);
            Ok::<_, Failure>(path)
        })?;
        hosts.dedup();
        let owner = match (hosts.as_slice(), &event) {
            (_, Event::Part(_)) => return Err(Failure::invalid("`part` is not an operation for clients")),
            ([], _) => self.owner_of_job(event.job(), &context, &io.cancel)?,
            ([host], _) => self.owner(host.as_ref(), &io.cancel)?,
            ([source, destination], Event::Copy { from, to } | Event::Move { from, to }) => {
                let transfer = TransferRequest {
                    source: OwnedPath { owner: self.owner(source.as_ref(), &io.cancel)?, path: from.clone() },
                    destination: OwnedPath { owner: self.owner(destination.as_ref(), &io.cancel)?, path: to.clone() },
                    moving: matches!(event, Event::Move { .. }),
                    context: &context,
                    inspect,
                };
                return self.judge_transfer(transfer, then, io);
            }
            (_, Event::Undo(_)) => {
                return Err(Failure::invalid("the paths of an undo, and where it writes, must lie on one host"));
            }
            _ => return Err(Failure::invalid("these paths lie on different hosts; send one event for each host")),
        };
        match event {
            Event::Undo(undo) => self.judge_undo(undo, owner, &context, then, io),
            event => {
                let request = Judge { stream, inspect, offers_content, ..owner.request(event, &context, then) };
                self.judge_on_host(&owner, request, &context, io)
            }
        }
    }

    /// For an event that one host owns, though parts of a command may reach others.
    fn judge_on_host(
        &self,
        owner: &Owner,
        mut request: Judge<TargetPath>,
        context: &CallContext,
        io: &mut Io,
    ) -> Result<Judgement, Failure> {
        self.assign_job(owner, &mut request, context, &io.cancel)?;
        let (event, then, job) = (&request.event, request.then, request.job.clone());
        let (op, changes, runs_on) = (event.name(), !event.only_looks(), event.runs_on());
        let command = if let Event::Exec(exec) = event { Some(exec.command.clone()) } else { None };
        let ends_call = matches!(event, Event::After { .. });
        let mut masking = self.masking_after(owner, event, context, &io.cancel)?;
        let may_run = job.as_deref().filter(|_| then == Then::Commit);
        let judge = |io: &mut Io| self.service(owner).judge(request, io).map_err(|it| owner.name_job(it, may_run));
        let mut judgement = self.with_masking(&masking, io, judge, |judgement| judgement.outcome.as_mut())?;
        if ends_call {
            let mut settled = self.settle_call(owner, context, &io.cancel);
            judgement.change = settled.change;
            judgement.warnings.append(&mut settled.warnings);
            return Ok(judgement);
        }
        let record = Record::take_from(&mut judgement, owner);
        let own_trail = || Trail::new(context, op, vec![owner.host()]).map(|trail| trail.running_on(runs_on));
        let parts = match judgement.follow_up.take() {
            Some(FollowUp::RemoteParts(parts)) => parts,
            other if judgement.plan.is_none() && judgement.change.is_none() => {
                let outcome =
                    judgement.outcome.take().map(|outcome| self.leave_trail(own_trail(), Ok(outcome))).transpose()?;
                return Ok(Judgement { follow_up: other, outcome, ..judgement });
            }
            _ => Vec::new(),
        };
        let action = HostPlan::take_from(&mut judgement, owner, changes)
            .map_or(Action::Nothing, |plan| Action::OnOneHost(HostPlan { job, ..plan }));
        masking.add(&parts);
        let (mut shares, mut keepers) =
            RemoteParts::new(self, owner, context, then, &io.cancel).judge(parts, &mut judgement)?;
        shares.records.extend(record);
        shares.masking = Some(masking);
        shares.trail = if keepers.is_empty() {
            own_trail()
        } else {
            keepers.push(owner.host());
            Trail::new(context, op, keepers).map(|trail| trail.of_command(command).running_on(runs_on))
        };
        self.conclude(judgement, action, shares, then, io)
    }
}

impl Service for Gateway {
    type Path = Place;

    fn hello(&self, hello: Hello) -> Result<Welcome, Failure> {
        self.local().hello(hello)
    }

    fn judge(&self, request: Judge<Place>, io: &mut Io) -> Result<Judgement, Failure> {
        if request.then == Then::Advise
            && let Some(refusal) = self.refuse_local_tool(&request.event, &request.context)?
        {
            return Ok(refusal.into());
        }
        let mut judgement = self.route(request, io)?;
        judgement.outcome.iter_mut().for_each(|outcome| self.seen.take_in(outcome));
        Ok(judgement)
    }

    fn commit(&self, request: Commit, io: &mut Io) -> Result<Outcome, Failure> {
        let mut outcome = self.carry_out(self.plans.take(&request.plan)?, request.approved, io)?;
        self.seen.take_in(&mut outcome);
        Ok(outcome)
    }

    fn query(&self, request: Query<Place>, io: &mut Io) -> Result<Value, Failure> {
        if matches!(request.topic, Topic::Hosts) {
            let hosts: Value = self.enrolled()?.hosts.iter().map(|(name, host)| describe(name, host)).collect();
            return Ok(json!({"hosts": hosts}));
        }
        let context = self.call_context(request.context)?;
        let job = if let Topic::Job(wanted) = &request.topic { Some(wanted.id.as_str()) } else { None };
        let owner = self.owner_of_job(job, &context, &io.cancel)?;
        match request.topic {
            Topic::Jobs => self.list_jobs(&owner, &context, io),
            Topic::Job(wanted) => Ok(json!(self.job_output(&owner, wanted, &context, io)?)),
            Topic::Changes { which, .. } => self.list_changes(owner, &which, &context, io),
            Topic::Diff(which) => self.diff(owner, &which, &context, io),
            Topic::Forget { id } => self.forget(owner, id, &context, io),
            topic @ Topic::Mask { .. } => Ok(json!(self.mask(&owner, topic, &context, &io.cancel)?)),
            Topic::Settle { .. } | Topic::Link(_) => Err(Failure::invalid("that is not a topic for clients")),
            topic @ (Topic::Briefing { .. } | Topic::InitPolicy { .. } | Topic::AddRules { .. } | Topic::Approved) => {
                owner.require(Feature::Attach, &io.cancel)?;
                self.service(&owner).query(owner.query(topic, &context), io)
            }
            topic if uses_operations(&topic) => {
                owner.require(Feature::Operations, &io.cancel)?;
                self.service(&owner).query(owner.query(topic, &context), io)
            }
            topic @ (Topic::Policy
            | Topic::VerifyLog { .. }
            | Topic::TestPolicy { .. }
            | Topic::SuggestPolicy
            | Topic::Validate
            | Topic::Trustable
            | Topic::Trust { .. }
            | Topic::Log(_)
            | Topic::Hosts) => self.service(&owner).query(owner.query(topic, &context), io),
        }
    }
}

fn describe(name: &str, host: &Host) -> Value {
    let Host { project, preset, helper, transport } = host;
    json!({"name": name, "project": project, "preset": preset, "helper": helper, "transport": transport})
}

/// An older helper would refuse the topic, or pass over a filter in silence.
fn uses_operations(topic: &Topic) -> bool {
    match topic {
        Topic::Log(filter) => filter.follow || filter.path.is_some() || filter.session.is_some(),
        topic => matches!(topic, Topic::VerifyLog { .. } | Topic::TestPolicy { .. } | Topic::SuggestPolicy),
    }
}

//! Serves the protocol with places for paths, by handing each event to its owner.

mod changes;
mod host_plan;
mod inquiry;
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

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use hookgate_config::{Dirs, Host, Hosts};
use hookgate_helper::{Helper, Stamp};
use hookgate_protocol::{
    Cancel, Commit, Event, Failure, FollowUp, Hello, Io, Judge, Judgement, Keep, Outcome, Plans, Query, Service,
    TargetPath, Then, Topic, Welcome, change_id,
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

    /// For an event that one host owns, though parts of a command may reach others.
    fn judge_on_host(
        &self,
        owner: &Owner,
        request: Judge<TargetPath>,
        context: &CallContext,
        io: &mut Io,
    ) -> Result<Judgement, Failure> {
        let (event, then) = (&request.event, request.then);
        let (op, changes) = (event.name(), !event.only_looks());
        let command = if let Event::Exec(exec) = event { Some(exec.command.clone()) } else { None };
        let ends_call = matches!(event, Event::After { .. });
        let mut masking = self.masking_after(owner, event, context, &io.cancel)?;
        let judge = |io: &mut Io| self.service(owner).judge(request, io);
        let mut judgement = self.with_masking(&masking, io, judge, |judgement| judgement.outcome.as_mut())?;
        if ends_call {
            let mut settled = self.settle_call(owner, context, &io.cancel);
            judgement.change = settled.change;
            judgement.warnings.append(&mut settled.warnings);
            return Ok(judgement);
        }
        let record = Record::take_from(&mut judgement, owner);
        let own_trail = || Trail::new(context, op, vec![owner.host()]);
        let parts = match judgement.follow_up.take() {
            Some(FollowUp::RemoteParts(parts)) => parts,
            other if judgement.plan.is_none() && judgement.change.is_none() => {
                let outcome =
                    judgement.outcome.take().map(|outcome| self.leave_trail(own_trail(), Ok(outcome))).transpose()?;
                return Ok(Judgement { follow_up: other, outcome, ..judgement });
            }
            _ => Vec::new(),
        };
        let action = HostPlan::take_from(&mut judgement, owner, changes).map_or(Action::Nothing, Action::OnOneHost);
        masking.add(&parts);
        let (mut shares, mut keepers) =
            RemoteParts::new(self, owner, context, then, &io.cancel).judge(parts, &mut judgement)?;
        shares.records.extend(record);
        shares.masking = Some(masking);
        shares.trail = if keepers.is_empty() {
            own_trail()
        } else {
            keepers.push(owner.host());
            Trail::new(context, op, keepers).map(|trail| trail.of_command(command))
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
        let Judge { event, context, then, stream, inspect, offers_content, no_dialog, keep, .. } = request;
        let mut context = CallContext::new(context)?;
        context.no_dialog = no_dialog;
        if then != Then::Stop && !event.only_looks() {
            context.keep = Keep { change: Some(change_id(keep.change.as_deref())?), others: Vec::new(), ..keep };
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
            ([], _) => self.owner(context.cwd.host.as_ref(), &io.cancel)?,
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

    fn commit(&self, request: Commit, io: &mut Io) -> Result<Outcome, Failure> {
        self.carry_out(self.plans.take(&request.plan)?, request.approved, io)
    }

    fn query(&self, request: Query<Place>, io: &mut Io) -> Result<Value, Failure> {
        if matches!(request.topic, Topic::Hosts) {
            let hosts: Value = self.enrolled()?.hosts.iter().map(|(name, host)| describe(name, host)).collect();
            return Ok(json!({"hosts": hosts}));
        }
        let context = CallContext::new(request.context)?;
        let owner = self.owner(context.cwd.host.as_ref(), &io.cancel)?;
        match request.topic {
            Topic::Changes { which, .. } => self.list_changes(owner, &which, &context, io),
            Topic::Diff(which) => self.diff(owner, &which, &context, io),
            Topic::Forget { id } => self.forget(owner, id, &context, io),
            topic @ Topic::Mask { .. } => Ok(json!(self.mask(&owner, topic, &context, &io.cancel)?)),
            Topic::Settle { .. } | Topic::Link(_) => Err(Failure::invalid("that is not a topic for clients")),
            topic @ (Topic::Policy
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

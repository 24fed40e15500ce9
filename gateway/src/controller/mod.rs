//! Serves the protocol with places for paths, by handing each event to its owner.

mod host_plan;
mod judge_transfer;
mod owners;
mod parallel;
mod plan;
mod records;
mod remote_parts;
mod transfer;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use hookgate_config::{Dirs, Host, Hosts};
use hookgate_helper::{Helper, Stamp};
use hookgate_protocol::{
    Cancel, Commit, Event, Failure, FollowUp, Hello, Io, Judge, Judgement, Outcome, Plans, Query, Service, Topic,
    Welcome,
};
use serde_json::{Value, json};

use crate::link::{Prompter, Remote};
use crate::place::{HostName, Place};
use host_plan::HostPlan;
use judge_transfer::{OwnedPath, TransferRequest};
use owners::{CallContext, Location};
use plan::{Action, Plan};
use records::Record;
use remote_parts::RemoteParts;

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
}

impl Service for Gateway {
    type Path = Place;

    fn hello(&self, hello: Hello) -> Result<Welcome, Failure> {
        self.local().hello(hello)
    }

    fn judge(&self, request: Judge<Place>, io: &mut Io) -> Result<Judgement, Failure> {
        let Judge { event, context, then, stream, inspect, offers_content, .. } = request;
        let context = CallContext::new(context)?;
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
            _ => return Err(Failure::invalid("these paths lie on different hosts; send one event for each host")),
        };
        let changes = !event.only_looks();
        let request = Judge { stream, inspect, offers_content, ..owner.request(event, &context, then) };
        let mut judgement = self.service(&owner).judge(request, io)?;
        let record = Record::take_from(&mut judgement, &owner);
        let parts = match judgement.follow_up.take() {
            Some(FollowUp::RemoteParts(parts)) => parts,
            other if judgement.plan.is_none() => return Ok(Judgement { follow_up: other, ..judgement }),
            _ => Vec::new(),
        };
        let action = HostPlan::take_from(&mut judgement, &owner, changes).map_or(Action::Nothing, Action::OnOneHost);
        let mut shares = RemoteParts::new(self, &owner, &context, then, &io.cancel).judge(parts, &mut judgement)?;
        shares.records.extend(record);
        self.conclude(judgement, action, shares, then, io)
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
        let query = Query { topic: request.topic, context: owner.context(&context), route: owner.route.clone() };
        self.service(&owner).query(query, io)
    }
}

fn describe(name: &str, host: &Host) -> Value {
    let Host { project, preset, helper, transport } = host;
    json!({"name": name, "project": project, "preset": preset, "helper": helper, "transport": transport})
}

//! Serves the protocol with places for paths, by handing each event to its owner.

mod owners;
mod plan;
mod reaches;
mod transfer;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use hookgate_config::{Dirs, Hosts};
use hookgate_helper::{Helper, Stamp};
use hookgate_protocol::{
    Cancel, Commit, Event, Failure, FollowUp, Hello, Io, Judge, Judgement, Outcome, Plans, Query, Service, Topic,
    Welcome,
};
use serde_json::{Value, json};

use crate::link::{Prompter, Remote};
use crate::{HostName, Place};
use plan::{Act, Leg, Plan};

/// Told the bytes done, and the bytes in all, of a transfer between hosts.
pub type Progress = Arc<dyn Fn(u64, u64) + Send + Sync>;

#[derive(Clone, Default)]
pub struct Options {
    pub ssh_config: Option<PathBuf>,
    /// Set for callers that act for an agent.
    pub enrolled_only: bool,
    /// Without one, a connection that needs a passphrase or a new host key fails.
    pub prompter: Option<Prompter>,
    pub progress: Option<Progress>,
}

pub struct Gateway {
    options: Options,
    dirs: OnceLock<Dirs>,
    local: OnceLock<Helper>,
    enrolled: Mutex<Option<(Stamp, Arc<Hosts>)>>,
    remotes: Mutex<HashMap<HostName, Arc<Remote>>>,
    plans: Plans<Plan>,
}

impl Gateway {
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

    pub fn hosts(&self) -> Result<Hosts, Failure> {
        Ok(Hosts::clone(&*self.enrolled()?))
    }

    /// Connects to `host` and asks its helper who it is.
    pub fn greet(&self, host: &HostName, cancel: &Cancel) -> Result<Welcome, Failure> {
        match self.owner(Some(host), self.options.enrolled_only)?.remote {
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
        let cwd = owners::working_directory(&context)?;
        let mut hosts = Vec::new();
        let event = event.map_paths(&mut |place| {
            let (host, path) = owners::locate(&place, &cwd);
            hosts.push(host);
            Ok::<_, Failure>(path)
        })?;
        hosts.dedup();
        let caller = owners::Caller { context, cwd };
        let owner_of = |host: &Option<HostName>| self.owner(host.as_ref(), self.options.enrolled_only);
        let owner = match (hosts.as_slice(), &event) {
            (_, Event::Part(_)) => return Err(Failure::invalid("`part` is not an operation for clients")),
            ([], _) => owner_of(&caller.cwd.0)?,
            ([host], _) => owner_of(host)?,
            ([source, destination], Event::Copy { from, to } | Event::Move { from, to }) => {
                let ends = [(owner_of(source)?, from.clone()), (owner_of(destination)?, to.clone())];
                return self.judge_transfer(ends, matches!(event, Event::Move { .. }), &caller, then, inspect, io);
            }
            _ => return Err(Failure::invalid("these paths lie on different hosts; send one event for each host")),
        };
        let changes = !event.only_looks();
        let request = Judge { stream, inspect, offers_content, ..owner.request(event, &caller, then) };
        let mut judgement = self.service(&owner).judge(request, io)?;
        let reaches = match judgement.follow_up.take() {
            Some(FollowUp::RemoteParts(reaches)) => reaches,
            other if judgement.plan.is_none() => return Ok(Judgement { follow_up: other, ..judgement }),
            _ => Vec::new(),
        };
        let act = Leg::of(&owner, &mut judgement, changes).map_or(Act::Nothing, Act::Single);
        let advice = self.judge_reaches(reaches, &owner, &caller, then, &mut judgement, &io.cancel)?;
        self.conclude(judgement, act, advice, then, io)
    }

    fn commit(&self, request: Commit, io: &mut Io) -> Result<Outcome, Failure> {
        self.carry_out(self.plans.take(&request.plan)?, request.approved, io)
    }

    fn query(&self, request: Query<Place>, io: &mut Io) -> Result<Value, Failure> {
        if matches!(request.topic, Topic::Hosts) {
            let describe = |(name, host): (&String, &hookgate_config::Host)| json!({"name": name, "project": host.project, "preset": host.preset, "helper": host.helper, "transport": host.transport});
            return Ok(json!({"hosts": self.enrolled()?.hosts.iter().map(describe).collect::<Value>()}));
        }
        let caller = owners::Caller { cwd: owners::working_directory(&request.context)?, context: request.context };
        let owner = self.owner(caller.cwd.0.as_ref(), self.options.enrolled_only)?;
        let query = Query { topic: request.topic, context: owner.context(&caller), route: owner.route.clone() };
        self.service(&owner).query(query, io)
    }
}

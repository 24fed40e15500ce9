//! Which host owns a place, and what that host is told about the caller.

use std::sync::Arc;

use hookgate_config::{Host, Hosts};
use hookgate_helper::{Helper, Stamp};
use hookgate_protocol::{Code, Context, Event, Failure, Judge, Route, Service, TargetPath, Then, lock};

use super::Gateway;
use crate::link::Remote;
use crate::place::Spelling;
use crate::ssh::Settings;
use crate::{HostName, Place};

/// A path and its host; `None` is this machine.
pub(super) type Located = (Option<HostName>, TargetPath);

pub(super) struct Caller {
    pub(super) context: Context<Place>,
    pub(super) cwd: Located,
}

#[derive(Clone, Default)]
pub(super) struct Owner {
    pub(super) remote: Option<Arc<Remote>>,
    pub(super) route: Route,
}

/// A plain path that anchors others is on this machine.
fn anchor(place: &Place) -> Result<Located, Failure> {
    match &place.0 {
        Spelling::Remote(host, path) => Ok((Some(host.clone()), path.clone())),
        Spelling::Plain(path) | Spelling::Local(path) => match std::path::absolute(path) {
            Ok(path) => Ok((None, TargetPath::plain(path))),
            Err(error) => Err(Failure::io("cannot find the current directory", error)),
        },
    }
}

pub(super) fn working_directory(context: &Context<Place>) -> Result<Located, Failure> {
    context.cwd.as_ref().map_or_else(|| anchor(&Place::plain(".")), anchor)
}

pub(super) fn locate(place: &Place, cwd: &Located) -> Located {
    match &place.0 {
        Spelling::Plain(path) => (cwd.0.clone(), TargetPath::plain(path)),
        Spelling::Local(path) => (None, TargetPath::plain(path)),
        Spelling::Remote(host, path) => (Some(host.clone()), path.clone()),
    }
}

impl Owner {
    pub(super) fn context(&self, caller: &Caller) -> Context<TargetPath> {
        let here = |(host, path): Located| {
            let is_owner = host.as_ref() == self.remote.as_ref().map(|remote| &remote.name);
            // A relative path is the host's own starting place, which its helper knows.
            (is_owner && !path.is_relative()).then_some(path)
        };
        let Context { project, agent, session, tool, access, .. } = caller.context.clone();
        let project = project.and_then(|project| anchor(&project).ok()).and_then(here);
        Context { cwd: here(caller.cwd.clone()), project, agent, session, tool, access }
    }

    pub(super) fn request(&self, event: Event<TargetPath>, caller: &Caller, then: Then) -> Judge<TargetPath> {
        Judge { route: self.route.clone(), ..Judge::new(event, self.context(caller), then) }
    }
}

impl Gateway {
    pub(super) fn local(&self) -> &Helper {
        self.local.get_or_init(Helper::in_process)
    }

    pub(super) fn service<'a>(&'a self, owner: &'a Owner) -> &'a dyn Service<Path = TargetPath> {
        match &owner.remote {
            Some(remote) => &**remote,
            None => self.local(),
        }
    }

    pub(super) fn enrolled(&self) -> Result<Arc<Hosts>, Failure> {
        let path = self.dirs().hosts();
        let stamp = Stamp::of(&path).filter(|stamp| !stamp.is_fresh());
        let mut cached = lock(&self.enrolled);
        if let Some((_, hosts)) = cached.as_ref().filter(|(known, _)| Some(*known) == stamp) {
            return Ok(hosts.clone());
        }
        let hosts = Arc::new(Hosts::read(&path)?);
        *cached = stamp.map(|stamp| (stamp, hosts.clone()));
        Ok(hosts)
    }

    /// `deploy@box` is the enrolled `box` if that is the account which `ssh box` reaches, and no other is.
    fn enrolment(&self, name: &HostName) -> Result<Option<Host>, Failure> {
        let hosts = self.enrolled()?;
        if let Some(host) = hosts.hosts.get(&name.to_string()) {
            return Ok(Some(host.clone()));
        }
        let account = |name: &HostName| Settings::account_of(name, self.options.ssh_config.as_deref());
        let is_same = |known: HostName| {
            known == *name || known.host == name.host && account(&known).is_some_and(|it| Some(it) == account(name))
        };
        Ok(hosts
            .hosts
            .iter()
            .find(|(known, _)| HostName::parse(known).is_ok_and(is_same))
            .map(|(_, host)| host.clone()))
    }

    pub(super) fn owner(&self, name: Option<&HostName>, must_be_enrolled: bool) -> Result<Owner, Failure> {
        let Some(name) = name else { return Ok(Owner::default()) };
        let host = match self.enrolment(name)? {
            None if must_be_enrolled => {
                let message = format!("{name} is not enrolled; a person can add it with `hookgate host add {name}`");
                return Err(Failure::new(Code::NotEnrolled, message));
            }
            host => host.unwrap_or_default(),
        };
        let route = Route {
            host: Some(name.to_string()),
            project: host.project.as_deref().map(TargetPath::from_setting),
            preset: host.preset,
        };
        let mut remotes = lock(&self.remotes);
        let remote = match remotes.get(name).filter(|remote| remote.host == host) {
            Some(remote) => remote.clone(),
            None => {
                let remote = Arc::new(Remote::new(name.clone(), host, self.dirs().clone(), &self.options));
                remotes.insert(name.clone(), remote.clone());
                remote
            }
        };
        Ok(Owner { remote: Some(remote), route })
    }
}

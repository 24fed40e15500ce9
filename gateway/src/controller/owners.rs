//! Which host owns a place, and what that host is told about the caller.

use std::path::PathBuf;
use std::sync::Arc;

use hookgate_config::{Host, Hosts};
use hookgate_helper::{Helper, Stamp};
use hookgate_protocol::{
    Cancel, Code, Context, Event, Failure, Feature, HostOrController, Io, Judge, Judgement, Keep, Query, Route,
    Service, TargetPath, Then, Topic, lock,
};
use serde::de::DeserializeOwned;

use super::{Gateway, Options};
use crate::link::Remote;
use crate::place::{Form, HostName, Place};
use crate::ssh::Settings;

/// A place whose host is settled.
#[derive(Clone)]
pub(super) struct Location {
    /// `None` is this machine.
    pub(super) host: Option<HostName>,
    pub(super) path: TargetPath,
}

impl Location {
    /// For a working or project directory, where a plain path is on this machine.
    fn of_directory(place: &Place) -> Result<Self, Failure> {
        match &place.0 {
            Form::Remote(host, path) => Ok(Self { host: Some(host.clone()), path: path.clone() }),
            Form::Plain(path) | Form::Local(path) => match std::path::absolute(path) {
                Ok(path) => Ok(Self { host: None, path: TargetPath::plain(path) }),
                Err(error) => Err(Failure::io("cannot find the current directory", error)),
            },
        }
    }
}

/// A request's context, with its working directory located.
#[derive(Clone)]
pub(super) struct CallContext {
    given: Context<Place>,
    pub(super) cwd: Location,
    /// What each host is told about keeping the event's losses.
    pub(super) keep: Keep,
    /// The id of the change, if no other event shares it. A job takes it for its own.
    pub(super) own_change: Option<String>,
    /// A question is a refusal until its plan is committed.
    pub(super) no_dialog: bool,
    /// The directory that stands for the project, if that is attached.
    pub(super) local_project: Option<PathBuf>,
}

impl CallContext {
    pub(super) fn new(given: Context<Place>) -> Result<Self, Failure> {
        let cwd = Location::of_directory(given.cwd.as_ref().unwrap_or(&Place::plain(".")))?;
        Ok(Self { given, cwd, keep: Keep::default(), own_change: None, no_dialog: false, local_project: None })
    }

    pub(super) fn project(&self) -> Option<&Place> {
        self.given.project.as_ref()
    }

    /// Whether what comes back goes to a model.
    pub(super) fn masks(&self) -> bool {
        self.given.mask
    }

    /// The host that the caller works from: that of its project, even if this call goes elsewhere.
    pub(super) fn base(&self) -> Option<HostName> {
        self.given.project.as_ref().map_or_else(|| self.cwd.host.clone(), |project| project.host().cloned())
    }

    /// A plain path belongs to the host of the working directory.
    pub(super) fn locate(&self, place: Place) -> Location {
        match place.0 {
            Form::Plain(path) => Location { host: self.cwd.host.clone(), path: TargetPath::plain(path) },
            Form::Local(path) => Location { host: None, path: TargetPath::plain(path) },
            Form::Remote(host, path) => Location { host: Some(host), path },
        }
    }
}

/// The host that decides about a place. The default is this machine.
#[derive(Clone, Default)]
pub(super) struct Owner {
    pub(super) remote: Option<Arc<Remote>>,
    pub(super) route: Route,
}

impl Owner {
    pub(super) fn host(&self) -> HostOrController {
        self.route.host.clone()
    }

    /// The context as this host sees it, without the directories that lie on other hosts.
    pub(super) fn context(&self, context: &CallContext) -> Context<TargetPath> {
        let Context { project, agent, session, call, tool, access, mask, exposure, .. } = context.given.clone();
        let project = context.local_project.as_ref().filter(|_| self.remote.is_none()).map(Place::local).or(project);
        let project = project.and_then(|project| self.own_directory(Location::of_directory(&project).ok()?));
        Context {
            cwd: self.own_directory(context.cwd.clone()),
            project,
            agent,
            session,
            call,
            tool,
            access,
            mask,
            exposure,
        }
    }

    fn own_directory(&self, directory: Location) -> Option<TargetPath> {
        let is_own = directory.host.as_ref() == self.remote.as_ref().map(|remote| &remote.name);
        // A relative path is the host's own starting place, which its helper knows.
        (is_own && !directory.path.is_relative()).then_some(directory.path)
    }

    pub(super) fn request(&self, event: Event<TargetPath>, context: &CallContext, then: Then) -> Judge<TargetPath> {
        let keep = context.keep.clone();
        Judge {
            route: self.route.clone(),
            keep,
            no_dialog: context.no_dialog,
            ..Judge::new(event, self.context(context), then)
        }
    }

    pub(super) fn query(&self, topic: Topic, context: &CallContext) -> Query<TargetPath> {
        Query { topic, context: self.context(context), route: self.route.clone() }
    }

    /// For an event whose verdict will be joined with others.
    pub(super) fn request_part(
        &self,
        event: Event<TargetPath>,
        context: &CallContext,
        then: Then,
    ) -> Judge<TargetPath> {
        Judge { partial: true, ..self.request(event, context, then) }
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

    /// For a request that streams nothing.
    pub(super) fn judge_quietly(
        &self,
        owner: &Owner,
        request: Judge<TargetPath>,
        cancel: &Cancel,
    ) -> Result<Judgement, Failure> {
        self.service(owner).judge(request, &mut Io::quiet(cancel.clone()))
    }

    /// Puts a question about undo to one host.
    pub(super) fn ask_about_changes<T: DeserializeOwned>(
        &self,
        owner: &Owner,
        topic: Topic,
        context: &CallContext,
        io: &mut Io,
    ) -> Result<T, Failure> {
        let answer =
            self.service(owner).query(owner.query(topic, context), io).map_err(|failure| match &owner.remote {
                Some(remote) if matches!(failure.code, Code::Invalid | Code::Protocol) => {
                    remote.lack_of(Feature::Undo, &io.cancel).ok().flatten().unwrap_or(failure)
                }
                _ => failure,
            })?;
        serde_json::from_value(answer)
            .map_err(|error| Failure::new(Code::Protocol, format!("a helper's answer is garbled: {error}")))
    }

    /// `hosts.toml`, parsed again only when it may have changed.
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
    pub fn enrolment(&self, name: &HostName, cancel: &Cancel) -> Result<Option<Host>, Failure> {
        let hosts = self.enrolled()?;
        if let Some(host) = hosts.hosts.get(&name.to_string()) {
            return Ok(Some(host.clone()));
        }
        let account = |name: &HostName| Settings::account_of(name, self.options.ssh_config.as_deref(), cancel);
        for (known, host) in &hosts.hosts {
            let Ok(known) = HostName::parse(known) else { continue };
            // A failure must not pass for another account, to which the enrolled preset would not apply.
            if known == *name || (known.host == name.host && account(&known)? == account(name)?) {
                return Ok(Some(host.clone()));
            }
        }
        Ok(None)
    }

    /// `None` is this machine.
    pub(super) fn owner(&self, name: Option<&HostName>, cancel: &Cancel) -> Result<Owner, Failure> {
        match name {
            None => Ok(Owner::default()),
            Some(name) if self.options.enrolled_only => self.enrolled_owner(name, cancel),
            Some(name) => self.remote_owner(name, self.enrolment(name, cancel)?.unwrap_or_default()),
        }
    }

    pub(super) fn enrolled_owner(&self, name: &HostName, cancel: &Cancel) -> Result<Owner, Failure> {
        let Some(host) = self.enrolment(name, cancel)? else {
            let message = format!("{name} is not enrolled; a person can add it with `hookgate host add {name}`");
            return Err(Failure::new(Code::NotEnrolled, message));
        };
        self.remote_owner(name, host)
    }

    fn remote_owner(&self, name: &HostName, host: Host) -> Result<Owner, Failure> {
        let route = Route {
            host: Some(name.to_string()),
            project: host.project.as_deref().map(TargetPath::from_setting),
            preset: host.preset,
            floor: self.floor_for(name)?,
        };
        Ok(Owner { remote: Some(self.remote(name, host)), route })
    }

    /// Reused, with its sockets, for as long as the host's settings stay the same.
    fn remote(&self, name: &HostName, host: Host) -> Arc<Remote> {
        let mut remotes = lock(&self.remotes);
        if let Some(remote) = remotes.get(name).filter(|remote| remote.host == host) {
            return remote.clone();
        }
        let Options { ssh_config, prompter, enrolled_only, .. } = &self.options;
        let remote = Arc::new(Remote::new(
            name.clone(),
            host,
            self.dirs().clone(),
            ssh_config.clone(),
            *prompter,
            *enrolled_only,
        ));
        remotes.insert(name.clone(), remote.clone());
        remote
    }
}

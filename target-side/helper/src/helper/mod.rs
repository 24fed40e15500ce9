//! The way of an event: `judging` reaches the verdict, `committing` rechecks and acts, and `logging` records both.

mod committing;
mod judging;
mod logging;
mod turns;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once};

use hookgate_config::{Dirs, HOST_POLICY};
use hookgate_protocol::text::show_path;
use hookgate_protocol::{
    Cancel, Commit, Context, Failure, Hello, Io, Judge, Judgement, Outcome, PROGRAM_VERSION, Plans, Query, Route,
    Service, TargetPath, Then, Welcome, lock,
};
use serde_json::Value;

use crate::audit::Audit;
use crate::facts::git::Repositories;
use crate::facts::{Project, resolve_or_normalize};
use crate::prepare::Scope;
use crate::settings::{HostPolicy, Selection, SettingsCache};
use crate::{queries, sys};
use committing::Plan;
use turns::Turns;

pub struct Helper {
    dirs: Dirs,
    host: Mutex<Arc<HostPolicy>>,
    settings: SettingsCache,
    repositories: Repositories,
    plans: Plans<Plan>,
    turns: Turns,
    audit: Audit,
    swept: Once,
}

impl Helper {
    /// For this machine's own events.
    pub fn in_process() -> Self {
        Self::new(Path::new(HOST_POLICY), false, false)
    }

    pub(crate) fn new(host_policy: &Path, enforced: bool, over_ssh: bool) -> Self {
        let dirs = Dirs::from_env();
        Self {
            host: Mutex::new(Arc::new(HostPolicy::load(host_policy, enforced, &dirs.home))),
            settings: SettingsCache::default(),
            repositories: Repositories::default(),
            plans: Plans::default(),
            turns: Turns::default(),
            audit: Audit::new(&dirs, over_ssh),
            swept: Once::new(),
            dirs,
        }
    }

    fn host_policy(&self) -> Arc<HostPolicy> {
        let mut host = lock(&self.host);
        if !host.is_current() {
            *host = Arc::new(HostPolicy::load(&host.path, host.enforced, &self.dirs.home));
        }
        host.clone()
    }

    fn scope<'a>(
        &'a self,
        context: &'a Context<TargetPath>,
        route: &'a Route,
        advises: bool,
        cancel: &Cancel,
    ) -> Scope<'a> {
        let (host, home) = (self.host_policy(), &self.dirs.home);
        let anchor = |path: &TargetPath| path.anchor(home, home);
        let enrolled = route.project.as_ref().map(anchor);
        let chosen = host.project.clone().or_else(|| context.project.as_ref().map(anchor)).or_else(|| enrolled.clone());
        let other = enrolled.filter(|enrolled| Some(enrolled) != chosen.as_ref());
        let directory: Option<PathBuf> = chosen.as_deref().map(resolve_or_normalize);
        let project = directory.as_deref().and_then(|directory| Project::containing(directory, home));
        let enrolled = other.and_then(|other| Project::containing(&resolve_or_normalize(&other), home));
        let selection = Selection {
            project: project.as_ref().map(|project| project.root.clone()),
            enrolled_preset: route.preset,
            with_lockdown: !advises || context.agent.as_deref() == Some("pi"),
        };
        Scope {
            settings: self.settings.get(&self.dirs, &host, selection, context.access.as_ref()),
            cwd: context.cwd.as_ref().map(anchor).or(directory).unwrap_or_else(|| home.clone()),
            protected_projects: project.iter().cloned().chain(enrolled).collect(),
            dirs: &self.dirs,
            repositories: &self.repositories,
            host_name: route.host.as_deref(),
            cancel: cancel.clone(),
            temporary_roots: Default::default(),
            context,
            advises,
            host,
            project,
        }
    }

    fn scope_of<'a>(&'a self, request: &'a Judge<TargetPath>, cancel: &Cancel) -> Scope<'a> {
        self.scope(&request.context, &request.route, request.then == Then::Advise, cancel)
    }
}

impl Service for Helper {
    type Path = TargetPath;

    fn hello(&self, hello: Hello) -> Result<Welcome, Failure> {
        let features = ["files", "exec", "hooks", "audit"].into_iter().chain(sys::can_confine().then_some("confine"));
        Ok(Welcome {
            version: hello.agree()?,
            program: PROGRAM_VERSION.into(),
            account: self.audit.account.clone(),
            home: show_path(&self.dirs.home),
            platform: format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH),
            features: features.map(String::from).collect(),
            enforced: lock(&self.host).enforced,
        })
    }

    fn judge(&self, request: Judge<TargetPath>, io: &mut Io) -> Result<Judgement, Failure> {
        self.judge_request(request, io)
    }

    fn commit(&self, request: Commit, io: &mut Io) -> Result<Outcome, Failure> {
        self.commit_plan(self.plans.take(&request.plan)?, request.approved, io)
    }

    fn query(&self, request: Query<TargetPath>, io: &mut Io) -> Result<Value, Failure> {
        let scope = self.scope(&request.context, &request.route, false, &io.cancel);
        queries::answer(&request.topic, &scope, &self.audit, io)
    }
}

//! The helper as a service: what it keeps between calls, and how a call gets its scope.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once};

use hookgate_config::{Dirs, HOST_POLICY};
use hookgate_protocol::text::show_path;
use hookgate_protocol::{
    Amend, Cancel, Commit, Context, Event, Failure, Feature, Hello, Io, Judge, Judgement, Outcome, PROGRAM_VERSION,
    Plans, Query, Route, Service, TargetPath, Then, Topic, Welcome, clock, lock,
};
use serde_json::Value;

use super::Pipeline;
use super::amending::OpenRecord;
use super::plan::Plan;
use super::turns::Turns;
use crate::audit::Audit;
use crate::facts::git::Repositories;
use crate::facts::{project_containing, resolve_or_normalize};
use crate::jobs::StoredJob;
use crate::mask::Maskers;
use crate::process::LoginPath;
use crate::scope::Scope;
use crate::settings::{HostPolicy, Selection, SettingsCache};
use crate::{queries, sys};

/// Judges and carries out events on this host, as this account. It serves any number of calls at once.
pub struct Helper {
    pub(crate) dirs: Dirs,
    over_ssh: bool,
    host: Mutex<Arc<HostPolicy>>,
    settings: SettingsCache,
    repositories: Repositories,
    maskers: Maskers,
    pub(super) login_path: LoginPath,
    plans: Plans<Plan>,
    pub(super) open_records: Plans<OpenRecord>,
    pub(super) turns: Turns,
    pub(super) audit: Audit,
    /// What a killed helper left half-written is cleared away before the first change.
    pub(super) cleared: Once,
    /// Each call holds a clone.
    calls: Arc<()>,
}

impl Helper {
    /// For this machine's own events.
    pub fn in_process() -> Self {
        Self::new(Path::new(HOST_POLICY), false, false)
    }

    pub(crate) fn new(host_policy: &Path, enforced: bool, over_ssh: bool) -> Self {
        let dirs = Dirs::from_env();
        Self::under(HostPolicy::load(host_policy, enforced, &dirs), dirs, over_ssh)
    }

    pub(super) fn under(host: HostPolicy, dirs: Dirs, over_ssh: bool) -> Self {
        let enforced = host.rules.enforced;
        Self {
            host: Mutex::new(Arc::new(host)),
            settings: SettingsCache::default(),
            repositories: Repositories::default(),
            maskers: Maskers::default(),
            login_path: LoginPath::new(over_ssh && !enforced),
            plans: Plans::default(),
            open_records: Plans::default(),
            turns: Turns::default(),
            audit: Audit::new(&dirs, over_ssh),
            cleared: Once::new(),
            calls: Arc::default(),
            dirs,
            over_ssh,
        }
    }

    /// It counts as busy for as long as the result is held.
    pub(crate) fn begin_call(&self) -> Arc<()> {
        self.calls.clone()
    }

    pub(crate) fn is_idle(&self) -> bool {
        Arc::strong_count(&self.calls) == 1
    }

    pub(crate) fn host_policy(&self) -> Arc<HostPolicy> {
        let mut host = lock(&self.host);
        if !host.is_current() {
            *host = Arc::new(HostPolicy::load(&host.rules.path, host.rules.enforced, &self.dirs));
        }
        host.clone()
    }

    pub(crate) fn scope<'a>(
        &'a self,
        context: &'a Context<TargetPath>,
        route: &'a Route,
        then: Then,
        cancel: &Cancel,
    ) -> Scope<'a> {
        let (host, home) = (self.host_policy(), &self.dirs.home);
        let advises = then == Then::Advise;
        let anchor = |path: &TargetPath| path.anchor(home, home);
        let enrolled = route.project.as_ref().map(anchor);
        let chosen = host.project.clone().or_else(|| context.project.as_ref().map(anchor)).or_else(|| enrolled.clone());
        let other = enrolled.filter(|enrolled| Some(enrolled) != chosen.as_ref());
        let directory: Option<PathBuf> = chosen.as_deref().map(resolve_or_normalize);
        let project = directory.as_deref().and_then(|directory| project_containing(directory, home));
        let enrolled = other.and_then(|other| project_containing(&resolve_or_normalize(&other), home));
        let selection = Selection {
            project: project.as_ref().map(|project| project.root.clone()),
            enrolled_preset: route.preset,
            floor: route.floor.clone(),
            with_lockdown: !advises || context.agent.as_deref() == Some("pi"),
        };
        Scope {
            settings: self.settings.get(&self.dirs, &host, selection, context.access.as_ref()),
            cwd: context.cwd.as_ref().map(anchor).or(directory).unwrap_or_else(|| home.clone()),
            protected_projects: project.iter().cloned().chain(enrolled).collect(),
            dirs: &self.dirs,
            repositories: &self.repositories,
            maskers: &self.maskers,
            login_path: &self.login_path,
            host_name: route.host.as_deref(),
            cancel: cancel.clone(),
            temporary_roots: Default::default(),
            context,
            advises,
            acts: matches!(then, Then::Plan | Then::Commit),
            host,
            project,
        }
    }

    pub(super) fn pipeline<'a>(&'a self, request: &'a Arc<Judge<TargetPath>>, cancel: &Cancel) -> Pipeline<'a> {
        let scope = self.scope(&request.context, &request.route, request.then, cancel);
        Pipeline { helper: self, request, scope, is_revealed: false, keeps: true }
    }

    /// A job's input is judged, and its output masked, where the job runs and not where the caller is.
    fn move_to_job(&self, id: &str, context: &mut Context<TargetPath>, route: &Route) -> Result<(), Failure> {
        let (cwd, project) =
            StoredJob::find_unscoped(id, &self.dirs, &self.host_policy(), route.host.as_deref())?.places();
        (context.cwd, context.project) = (Some(cwd), project);
        Ok(())
    }

    /// Gives the plan's id.
    pub(super) fn keep_plan(&self, plan: Plan) -> Result<String, Failure> {
        let bytes = plan.bytes();
        self.plans.keep(plan, bytes)
    }

    /// The plan goes through a pipeline of its own, which reads the settings as they are by now.
    pub(super) fn commit_plan(&self, plan: Plan, approved: bool, io: &mut Io) -> Result<Outcome, Failure> {
        let pipeline = Pipeline { is_revealed: plan.is_revealed, ..self.pipeline(&plan.request, &io.cancel) };
        let mut outcome = pipeline.commit(&plan, approved, io).map_err(|failure| pipeline.mask_failure(failure))?;
        outcome.plan = plan.second_part().map(|plan| self.keep_plan(plan)).transpose()?;
        Ok(outcome)
    }
}

impl Service for Helper {
    type Path = TargetPath;

    fn hello(&self, hello: Hello) -> Result<Welcome, Failure> {
        let confine = sys::can_bound(sys::Bound::Files).then_some("confine");
        let features = Feature::ALL.into_iter().map(Feature::name).chain(confine);
        Ok(Welcome {
            version: hello.agree()?,
            program: PROGRAM_VERSION.into(),
            account: self.audit.account.clone(),
            home: show_path(&self.dirs.home),
            platform: format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH),
            features: features.map(String::from).collect(),
            enforced: lock(&self.host).rules.enforced,
            clock: self.over_ssh.then(clock::now),
        })
    }

    fn judge(&self, mut request: Judge<TargetPath>, io: &mut Io) -> Result<Judgement, Failure> {
        let _call = self.begin_call();
        if let Event::Exec(exec) = &mut request.event
            && (matches!(request.then, Then::Plan | Then::Commit) || exec.background || exec.input.is_some())
        {
            exec.keep_to_what_is_run();
        }
        if let Some(id) = request.event.job() {
            self.move_to_job(id, &mut request.context, &request.route)?;
        }
        let request = Arc::new(request);
        let pipeline = self.pipeline(&request, &io.cancel);
        pipeline.run(io).map_err(|failure| pipeline.mask_failure(failure))
    }

    fn commit(&self, request: Commit, io: &mut Io) -> Result<Outcome, Failure> {
        let _call = self.begin_call();
        let plan = Plan { is_revealed: request.approved && request.reveals, ..self.plans.take(&request.plan)? };
        self.commit_plan(plan, request.approved, io)
    }

    fn query(&self, mut request: Query<TargetPath>, io: &mut Io) -> Result<Value, Failure> {
        let _call = self.begin_call();
        if let Topic::Job(wanted) = &request.topic {
            self.move_to_job(&wanted.id, &mut request.context, &request.route)?;
        }
        let scope = self.scope(&request.context, &request.route, Then::Stop, &io.cancel);
        if request.topic.changes() {
            io.cancel.check_before_change()?;
        }
        if matches!(request.topic, Topic::Approved) {
            return self.log_approval_in_dialog(&scope).map(|()| Value::Null);
        }
        if let Topic::TestPolicy { policy } = &request.topic {
            return self.test_policy(policy, &scope);
        }
        queries::answer(&request.topic, &scope, &self.audit, io)
    }

    fn amend(&self, request: Amend) -> Result<(), Failure> {
        // One that fails does not keep the others from being amended.
        let results: Vec<_> =
            request.records.iter().map(|record| self.amend_record(record, &request.verdict)).collect();
        results.into_iter().collect()
    }
}

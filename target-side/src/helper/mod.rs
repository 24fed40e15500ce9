//! The way of an event: prepare, judge, hooks, recheck, act, hooks, audit.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once};

use hookgate_config::{Decision, Dirs, HookEvent};
use serde_json::Value;

use crate::audit::{Audit, Happening, Subject, mask};
use crate::facts::git::Repositories;
use crate::facts::{Act, Project, is_home_or_above, resolve_or_normalize};
use crate::hooks::{self, ToolCall, Written};
use crate::judge::{Finding, Ruling, judge};
use crate::prepare::{Content, Prepared, Scope, Step, Work, prepare};
use crate::protocol::{
    Cancel, Code, Commit, Context, Effect, Event, Failure, FollowUp, Hello, Io, Judge, Judgement, Outcome,
    PROGRAM_VERSION, Part, Query, Route, Service, TargetPath, Then, Verdict, Welcome, lock,
};
use crate::settings::{HostPolicy, Selection, SettingsCache};
use crate::text::{random_token, show_path};
use crate::{Plans, act, queries};

pub struct Helper {
    dirs: Dirs,
    host: Mutex<Arc<HostPolicy>>,
    settings: SettingsCache,
    repositories: Repositories,
    plans: Plans<Plan>,
    audit: Audit,
    swept: Once,
}

/// A judged request, waiting for its commit. It holds no handles: the commit resolves and judges everything afresh.
struct Plan {
    request: Judge<TargetPath>,
    /// With the hooks' findings, which are not sought twice.
    ruling: Ruling,
    /// From before the hooks ran.
    fingerprint: String,
    subject: Subject,
    /// The export of a move is done, and this plan removes its source.
    retires: bool,
}

impl Helper {
    /// For this machine's own events.
    pub fn in_process() -> Self {
        Self::new(Path::new(HostPolicy::DEFAULT_PATH), false, false)
    }

    pub(crate) fn new(host_policy: &Path, enforced: bool, over_ssh: bool) -> Self {
        let dirs = Dirs::from_env();
        Self {
            host: Mutex::new(Arc::new(HostPolicy::load(host_policy, enforced, &dirs.home))),
            settings: SettingsCache::default(),
            repositories: Repositories::default(),
            plans: Plans::default(),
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
        let enrolled_directory = route.project.as_ref().map(|path| resolve_or_normalize(&anchor(path)));
        let callers = context.project.as_ref().map(|path| resolve_or_normalize(&anchor(path)));
        let directory: Option<PathBuf> = host.project.clone().or(callers).or_else(|| enrolled_directory.clone());
        let project = directory.as_deref().and_then(|directory| Project::containing(directory, home));
        let enrolled = (enrolled_directory
            .filter(|enrolled| Some(enrolled) != directory.as_ref() && !is_home_or_above(enrolled, home)))
        .and_then(|enrolled| Project::containing(&enrolled, home));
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

    /// A failure matters only on an enforced host, where a change that cannot be logged is not made.
    fn log(&self, subject: &Subject, happening: Happening, scope: &Scope) -> Result<(), Failure> {
        let logged = self.audit.record(subject, happening, scope.host.file.audit.syslog || scope.settings.syslog);
        let failure = |error| {
            Failure::io(format_args!("the audit log {} cannot be written", scope.place(self.audit.path())), error)
        };
        match logged.map_err(failure) {
            Err(failure) if scope.host.enforced => Err(failure),
            logged => Ok(logged.unwrap_or_else(|failure| tracing::debug!("{failure}"))),
        }
    }

    fn log_verdict(
        &self,
        request: &Judge<TargetPath>,
        verdict: &Verdict,
        ruling: &Ruling,
        scope: &Scope,
    ) -> (Subject, Result<(), Failure>) {
        let short = |text: &Option<String>| text.as_deref().map(|text| crate::text::shorten(text, 100).into_owned());
        let subject = Subject {
            id: random_token().unwrap_or_default().chars().take(12).collect(),
            agent: short(&request.context.agent),
            session: short(&request.context.session),
            op: request.event.name(),
            decision: Some(verdict.decision),
            rule: verdict.rule.clone(),
            source: verdict.source.clone(),
            paths: verdict
                .resources
                .iter()
                .map(|resource| crate::prepare::plain_path(&resource.resolved_path))
                .collect(),
            command: match &request.event {
                Event::Exec(exec) => Some(mask(&exec.command)),
                Event::Part(Part::Estimate { command, .. }) => Some(mask(command)),
                _ => None,
            },
        };
        let happening = Happening::Verdict {
            reason: (verdict.decision > Decision::Allow).then(|| mask(&verdict.reason)),
            would_decide: ruling.reported.as_ref().map(|would| would.decision),
            would_rule: ruling.reported.as_ref().map(|would| would.rule.clone()),
        };
        let logged = self.log(&subject, happening, scope);
        (subject, logged)
    }

    /// For what the gate turns away without judging.
    pub(crate) fn log_refusal(&self, command: &str, reason: &str) {
        let (context, route) = (Context { agent: Some("ssh".into()), ..Context::default() }, Route::default());
        let scope = self.scope(&context, &route, false, &Cancel::default());
        let event = Event::Exec(crate::protocol::Exec { command: command.into(), ..Default::default() });
        let verdict = Verdict::built_in(Decision::Deny, "gate.refused", reason.into());
        let _ = self.log_verdict(
            &Judge::new(event, context.clone(), Then::Stop),
            &verdict,
            &Ruling::new(&scope.host),
            &scope,
        );
    }

    /// Resolves and judges the request again, and insists on the same facts and the same verdict.
    fn recheck<'a>(&'a self, plan: &'a Plan, cancel: &Cancel) -> Result<(Prepared, Scope<'a>), Failure> {
        let scope = self.scope_of(&plan.request, cancel);
        let prepared = prepare(&plan.request.event, &scope)?;
        let ruling = judge(&prepared.facts, scope.grounds());
        if prepared.fingerprint(&ruling) != plan.fingerprint || prepared.obstacle(&scope, ruling.decision()).is_some() {
            let what = plan
                .subject
                .paths
                .first()
                .map_or_else(|| "what the verdict rested on".into(), |path| scope.place(Path::new(path)));
            return Err(Failure::new(
                Code::Changed,
                format!(
                    "{what} or its policy changed after it was judged; nothing was done, so make the request again"
                ),
            ));
        }
        Ok((prepared, scope))
    }

    fn carry_out(
        &self,
        plan: &Plan,
        work: Work,
        approved: bool,
        scope: &Scope,
        io: &mut Io,
    ) -> Result<Outcome, Failure> {
        let request = &plan.request;
        let work = match work {
            Work::Export { site, .. } if plan.retires => Work::Change(vec![Step::Remove(site)]),
            work => work,
        };
        let wants_before =
            request.inspect || scope.settings.hooks.iter().any(|hook| hook.event == HookEvent::AfterEdit);
        let written: Vec<Written> =
            hooks::file_changes(&work).iter().filter_map(|change| change.written(wants_before)).collect();
        let inspect = request.inspect && may_show_contents(&work, scope);
        let call = ToolCall::of(&request.event, scope);
        if matches!(work, Work::Change(_)) {
            self.swept.call_once(|| act::sweep(&self.dirs));
        }
        let result = act::perform(plan.ruling.clear(work, approved)?, scope, &plan.ruling, request.stream, io);
        let happening = match &result {
            Ok(outcome) => Happening::Effect { effect: outcome.effect, status: outcome.status, error: None },
            Err(failure) => Happening::Effect { effect: failure.effect, status: None, error: Some(failure.code) },
        };
        let _ = self.log(&plan.subject, happening, scope);
        let mut outcome = result.inspect_err(|failure| drop(hooks::on_error(&call, failure, scope)))?;
        match outcome.status {
            Some(status) if status != 0 => {
                outcome.feedback =
                    hooks::on_error(&call, &Failure::new(Code::Failed, format!("exit status {status}")), scope);
            }
            _ if plan.retires => {}
            _ => hooks::after(&call, &written, inspect, scope, &mut outcome),
        }
        Ok(outcome)
    }

    /// Events that only fire hooks, and have no verdict to give.
    fn notify(&self, request: &Judge<TargetPath>, work: &Work, scope: &Scope) -> Judgement {
        let (call, mut outcome) = (ToolCall::of(&request.event, scope), Outcome::applied());
        match work {
            Work::After { error: Some(error), .. } => {
                outcome.feedback = hooks::on_error(&call, &Failure::new(Code::Failed, error), scope)
            }
            Work::After { changed, .. } => {
                let readable = changed.iter().filter(|site| site.stat.is_some() && may_read(site, scope));
                let written: Vec<Written> = readable.map(|site| Written::at(site, Content::Unknown)).collect();
                hooks::after(&call, &written, request.inspect, scope, &mut outcome);
            }
            _ => hooks::after(&call, &[], false, scope, &mut outcome),
        }
        let mut ruling = Ruling::new(&scope.host);
        if matches!(work, Work::SessionStart) {
            hooks::note_untrusted(scope, &mut ruling);
        }
        Judgement { outcome: Some(outcome), ..ruling.verdict().into() }
    }
}

/// A diff or a hook payload must not hand a client what it could not get by reading.
fn may_read(site: &crate::facts::Site, scope: &Scope) -> bool {
    judge(&[scope.file(Act::Read, site).into()], scope.grounds()).decision() != Decision::Deny
}

fn may_show_contents(work: &Work, scope: &Scope) -> bool {
    hooks::file_changes(work).iter().all(|change| change.site.stat.is_none() || may_read(change.site, scope))
}

fn held_bytes(event: &Event<TargetPath>) -> usize {
    match event {
        Event::Write { content: Some(content), .. } | Event::Part(Part::Import { content: Some(content), .. }) => {
            content.0.len()
        }
        Event::Edit { edits, .. } => edits.iter().map(|edit| edit.old.0.len() + edit.new.0.len()).sum(),
        Event::Batch { events } => events.iter().map(held_bytes).sum(),
        Event::Exec(exec) => exec.command.len(),
        _ => 0,
    }
}

impl Service for Helper {
    type Path = TargetPath;

    fn hello(&self, hello: Hello) -> Result<Welcome, Failure> {
        Ok(Welcome {
            version: hello.agree()?,
            program: PROGRAM_VERSION.into(),
            account: self.audit.account.clone(),
            home: show_path(&self.dirs.home),
            platform: format!("{}-{}", std::env::consts::OS, std::env::consts::ARCH),
            features: ["files", "exec", "hooks", "audit"]
                .into_iter()
                .chain(crate::sys::can_confine().then_some("confine"))
                .map(String::from)
                .collect(),
            enforced: lock(&self.host).enforced,
        })
    }

    fn judge(&self, mut request: Judge<TargetPath>, io: &mut Io) -> Result<Judgement, Failure> {
        if let (Event::Exec(exec), Then::Plan | Then::Commit) = (&mut request.event, request.then) {
            // These would be judged and then not applied, so the command that ran would be another one.
            (exec.env, exec.stdin) = Default::default();
        }
        let scope = self.scope_of(&request, &io.cancel);
        let mut prepared = prepare(&request.event, &scope)?;
        if matches!(prepared.work, Work::After { .. } | Work::SessionStart) {
            return Ok(self.notify(&request, &prepared.work, &scope));
        }
        let mut ruling = judge(&prepared.facts, scope.grounds());
        let call = ToolCall::of(&request.event, &scope);
        if let Some(obstacle) = prepared.obstacle(&scope, ruling.decision()) {
            if request.then != Then::Stop {
                hooks::on_error(&call, &obstacle, &scope);
            }
            return Err(obstacle);
        }
        let changes = hooks::file_changes(&prepared.work);
        // The controller is asked for streamed content before any hook runs, so that none runs twice.
        if request.offers_content
            && ruling.decision() < Decision::Deny
            && changes.iter().any(hooks::FileChange::awaits_content)
            && (request.inspect || ruling.decision() == Decision::Ask || hooks::want_content(&scope))
        {
            let verdict =
                Verdict::built_in(Decision::Ask, "content.wanted", "the content is needed for a verdict".into());
            return Ok(Judgement { follow_up: Some(FollowUp::WantsContent), ..verdict.into() });
        }
        let hooks_may_run = !scope.settings.hooks.is_empty();
        let acts_now = request.then == Then::Commit && prepared.reaches.is_empty();
        let needs_fingerprint =
            request.then != Then::Stop && (hooks_may_run || !acts_now || ruling.decision() == Decision::Ask);
        let fingerprint = if needs_fingerprint { prepared.fingerprint(&ruling) } else { String::new() };
        prepared.notes.drain(..).for_each(|note| ruling.note(note));
        if hooks_may_run {
            hooks::before(&prepared.work, &call, &scope, &mut ruling);
        }
        let mut hook_events = Vec::new();
        if request.inspect && ruling.decision() < Decision::Deny {
            let incomplete;
            (hook_events, incomplete) = if may_show_contents(&prepared.work, &scope) {
                hooks::payloads_before(&prepared.work, &scope)
            } else {
                (Vec::new(), true)
            };
            if incomplete {
                let reason = "the client's hooks cannot be shown the content, which is over 32 MiB, unreadable or not known in advance";
                ruling.add(Finding::new(Decision::Ask, "hook.content", "built-in", reason.into()));
            }
        }
        io.cancel.check()?;

        let mut verdict = Verdict { resources: prepared.resources(&scope), ..ruling.verdict() };
        let (subject, logged) = self.log_verdict(&request, &verdict, &ruling, &scope);
        if let Some(failure) = logged.err().filter(|_| !request.event.only_looks() || prepared.changes_anything()) {
            let reason =
                format!("{failure}; an enforced host makes no change that it cannot log, so tell its operator");
            verdict.absorb(Verdict::built_in(Decision::Deny, "audit.unwritable", reason));
        }
        let mut judgement = Judgement { hook_events, ..verdict.into() };
        match judgement.verdict.decision {
            Decision::Deny => return Ok(judgement),
            Decision::Ask => {
                judgement.diff = may_show_contents(&prepared.work, &scope).then(|| hooks::diff(&changes)).flatten()
            }
            Decision::Allow => {}
        }
        drop(changes);
        judgement.follow_up = match &prepared.work {
            Work::Export { manifest, .. } => Some(FollowUp::Manifest(manifest.clone())),
            _ => {
                Some(std::mem::take(&mut prepared.reaches)).filter(|reaches| !reaches.is_empty()).map(FollowUp::Reaches)
            }
        };
        let allowed = judgement.verdict.decision == Decision::Allow;
        if request.then != Then::Stop && !(acts_now && allowed) {
            judgement.facts = Some(fingerprint.clone());
        }
        if request.then == Then::Stop || request.then == Then::Advise && allowed {
            return Ok(judgement);
        }
        if acts_now && allowed {
            let plan = Plan { request: request.clone(), ruling, fingerprint, subject, retires: false };
            let (prepared, scope) = if hooks_may_run { self.recheck(&plan, &io.cancel)? } else { (prepared, scope) };
            judgement.outcome = Some(self.carry_out(&plan, prepared.work, false, &scope, io)?);
            return Ok(judgement);
        }
        drop(scope);
        let bytes = held_bytes(&request.event);
        judgement.plan = Some(self.plans.keep(Plan { request, ruling, fingerprint, subject, retires: false }, bytes)?);
        Ok(judgement)
    }

    fn commit(&self, request: Commit, io: &mut Io) -> Result<Outcome, Failure> {
        let plan = self.plans.take(&request.plan)?;
        let approved = request.approved || plan.retires;
        plan.ruling.clear((), approved)?;
        let (prepared, scope) = self.recheck(&plan, &io.cancel)?;
        if request.approved && !plan.retires {
            self.log(&plan.subject, Happening::Approval, &scope)?;
        }
        if plan.request.then == Then::Advise {
            return Ok(Outcome { effect: Effect::NotApplied, ..Outcome::default() });
        }
        let is_export_of_move = matches!(prepared.work, Work::Export { moving: true, .. }) && !plan.retires;
        let mut outcome = self.carry_out(&plan, prepared.work, approved, &scope, io)?;
        drop(scope);
        if is_export_of_move {
            outcome.plan = Some(self.plans.keep(Plan { retires: true, ..plan }, 0)?);
        }
        Ok(outcome)
    }

    fn query(&self, request: Query<TargetPath>, io: &mut Io) -> Result<Value, Failure> {
        queries::answer(
            &request.topic,
            &self.scope(&request.context, &request.route, false, &io.cancel),
            &self.audit,
            io,
        )
    }
}

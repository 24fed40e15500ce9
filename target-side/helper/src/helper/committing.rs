//! Acting on a judged request: the recheck, the act, and the hooks that follow it.

use hookgate_config::HookEvent;
use hookgate_protocol::{Cancel, Code, Effect, Event, Failure, Io, Judge, Outcome, Part, TargetPath, Then};

use super::Helper;
use crate::act;
use crate::audit::{Happening, Subject};
use crate::hooks::{self, ToolCall, Written};
use crate::judge::{Ruling, judge};
use crate::prepare::{Prepared, Scope, Step, Work, prepare};

/// A request waiting for its commit. It holds no handles: the commit resolves and judges everything afresh.
pub(super) struct Plan {
    pub(super) request: Judge<TargetPath>,
    pub(super) judged: Judged,
}

pub(super) struct Judged {
    /// With the hooks' findings, which are not sought twice.
    pub(super) ruling: Ruling,
    /// From before the hooks ran.
    pub(super) fingerprint: String,
    pub(super) subject: Subject,
    /// The export of a move is done, and what is left is to remove its source.
    pub(super) retires: bool,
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

impl Helper {
    pub(super) fn keep(&self, plan: Plan) -> Result<String, Failure> {
        let bytes = held_bytes(&plan.request.event);
        self.plans.keep(plan, bytes)
    }

    pub(super) fn commit_plan(&self, mut plan: Plan, approved: bool, io: &mut Io) -> Result<Outcome, Failure> {
        let Plan { request, judged } = &plan;
        let cleared = approved || judged.retires;
        judged.ruling.clear((), cleared)?;
        let (prepared, scope) = self.recheck(request, judged, &io.cancel)?;
        if approved && !judged.retires {
            self.log(&judged.subject, Happening::Approval, &scope)?;
        }
        if request.then == Then::Advise {
            return Ok(Outcome { effect: Effect::NotApplied, ..Outcome::default() });
        }
        let leaves_source = matches!(prepared.work, Work::Export { moving: true, .. }) && !judged.retires;
        let mut outcome = self.carry_out(request, judged, prepared, cleared, &scope, io)?;
        drop(scope);
        if leaves_source {
            plan.judged.retires = true;
            outcome.plan = Some(self.keep(plan)?);
        }
        Ok(outcome)
    }

    /// Resolves and judges the request again, and insists on the same facts and the same verdict.
    pub(super) fn recheck<'a>(
        &'a self,
        request: &'a Judge<TargetPath>,
        judged: &Judged,
        cancel: &Cancel,
    ) -> Result<(Prepared, Scope<'a>), Failure> {
        let scope = self.scope_of(request, cancel);
        let prepared = prepare(&request.event, &scope)?;
        let ruling = judge(&prepared.facts, scope.grounds());
        if prepared.fingerprint(&ruling) == judged.fingerprint && prepared.obstacle(&scope, ruling.decision()).is_none()
        {
            return Ok((prepared, scope));
        }
        let what = match judged.subject.paths.as_slice() {
            [path] => scope.place(path.as_ref()),
            _ => "one of the paths".into(),
        };
        let message =
            format!("{what} or its policy changed after it was judged; nothing was done, so make the request again");
        Err(Failure::new(Code::Changed, message))
    }

    pub(super) fn carry_out(
        &self,
        request: &Judge<TargetPath>,
        judged: &Judged,
        prepared: Prepared,
        approved: bool,
        scope: &Scope,
        io: &mut Io,
    ) -> Result<Outcome, Failure> {
        let call = ToolCall::of(&request.event, &prepared, scope);
        let is_export = matches!(prepared.work, Work::Export { .. });
        let work = match prepared.work {
            Work::Export { site, .. } if judged.retires => Work::Change(vec![Step::Remove(site)]),
            work => work,
        };
        let inspect = request.inspect && hooks::may_show_contents(&work, scope);
        let wants_before = inspect || scope.settings.hooks.iter().any(|hook| hook.event == HookEvent::AfterEdit);
        let written: Vec<Written> =
            hooks::file_changes(&work).iter().filter_map(|change| change.written(wants_before)).collect();
        if matches!(work, Work::Change(_)) {
            self.swept.call_once(|| act::sweep(&self.dirs));
        }
        let result = act::perform(judged.ruling.clear(work, approved)?, scope, &judged.ruling, request.stream, io);
        self.log_effect(&judged.subject, &result, scope);
        let mut outcome = result.map_err(|failure| hooks::with_remarks(&call, failure, scope))?;
        match outcome.status {
            Some(status) if status != 0 => {
                outcome.feedback =
                    hooks::on_error(&call, &Failure::new(Code::Failed, format!("exit status {status}")), scope);
            }
            _ if judged.retires => hooks::after(&call.without_paths(), &[], false, scope, &mut outcome),
            // A formatter would change the source in mid-transfer.
            _ if is_export => {}
            _ => hooks::after(&call, &written, inspect, scope, &mut outcome),
        }
        Ok(outcome)
    }
}

//! The stages from a plan or a clearance to the outcome.

use std::time::Instant;

use hookgate_config::HookEvent;
use hookgate_judge::Clearance;
use hookgate_protocol::{Code, Failure, Io, Outcome, Then};

use super::Pipeline;
use super::plan::Plan;
use crate::act;
use crate::hooks::{self, ToolCall, Written};
use crate::keep::Kept;
use crate::prepare::{Export, Prepared, Work, prepare};

/// What the after-hooks are told, which can be known only before the act.
pub(super) struct BeforeAct {
    call: ToolCall,
    written: Vec<Written>,
    export: Option<Export>,
    /// The client gets the payloads too.
    inspect: bool,
}

impl BeforeAct {
    /// The files are only read out, and what comes of that is up to another host.
    pub(super) fn only_sends(&self) -> bool {
        matches!(self.export, Some(Export::Copy | Export::Move))
    }
}

impl Pipeline<'_> {
    /// Resolves and judges the request again, and insists on the same facts and the same verdict.
    ///
    /// The facts grow old during a wait for the caller, so they are gathered anew after one that outlasted them.
    pub(super) fn recheck(&self, plan: &Plan, approved: bool) -> Result<Clearance<Prepared>, Failure> {
        let will_change = self.request.then != Then::Advise && (plan.removes_moved || !self.request.event.only_looks());
        loop {
            let began = Instant::now();
            let clearance = self.recheck_once(plan, approved)?;
            if !will_change || !self.scope.cancel.must_ask_caller() {
                return Ok(clearance);
            }
            let checked = Instant::now();
            self.scope.cancel.check_before_change()?;
            if checked.elapsed() <= checked - began {
                return Ok(clearance);
            }
        }
    }

    fn recheck_once(&self, plan: &Plan, approved: bool) -> Result<Clearance<Prepared>, Failure> {
        plan.ruling.permits(approved)?;
        let mut prepared = prepare(&self.request.event, &self.scope)?;
        if let Work::Export { part, .. } = &mut prepared.work
            && plan.removes_moved
        {
            *part = Export::RemoveMoved;
        }
        let mut judged = self.scope.criteria().judge(prepared);
        judged.grant(plan.ruling.granted());
        let (prepared, ruling) = (judged.work(), judged.ruling());
        // A yes for always has lifted the question by now, or part of it.
        let objections = if ruling.adds_nothing_to(&plan.ruling) { &plan.ruling } else { ruling };
        if ![ruling, objections].iter().any(|ruling| prepared.fingerprint(ruling) == plan.basis.fingerprint)
            || prepared.work.obstacle(&self.scope, ruling.decision()).is_some()
        {
            return Err(self.changed(plan));
        }
        judged.tighten(plan.ruling.clone());
        judged.weigh_keeping(plan.basis.safeguard.is_whole);
        judged.clear(approved)
    }

    fn changed(&self, plan: &Plan) -> Failure {
        let what = match plan.basis.subject.paths.as_slice() {
            [path] => self.scope.place(path.as_ref()),
            _ => "one of the paths".into(),
        };
        let message =
            format!("{what} or its policy changed after it was judged; nothing was done, so make the request again");
        Failure::new(Code::Changed, message)
    }

    pub(super) fn remember_for_hooks(&self, prepared: &Prepared) -> BeforeAct {
        let (work, scope) = (&prepared.work, &self.scope);
        let inspect = self.request.inspect && hooks::may_show_contents(work, scope);
        let wants_old_content = inspect || scope.settings.hooks.iter().any(|hook| hook.event == HookEvent::AfterEdit);
        BeforeAct {
            // A formatter would change what undo has just put back.
            call: if matches!(work, Work::Undo(_)) {
                self.tool_call(prepared).without_paths()
            } else {
                self.tool_call(prepared)
            },
            written: hooks::file_changes(work).iter().filter_map(|change| change.written(wants_old_content)).collect(),
            export: if let Work::Export { part, .. } = work { Some(*part) } else { None },
            inspect,
        }
    }

    pub(super) fn act(
        &self,
        clearance: Clearance<Prepared>,
        kept: &Kept,
        delivery: act::Delivery,
        io: &mut Io,
    ) -> Result<Outcome, Failure> {
        if matches!(
            clearance.work().work,
            Work::Change(_) | Work::Undo(_) | Work::Export { part: Export::RemoveMoved, .. }
        ) {
            self.helper.cleared.call_once(|| act::clear_leftovers(self.scope.dirs));
        }
        act::perform(clearance, kept, &self.scope, delivery, io)
    }

    pub(super) fn after_hooks(&self, before: BeforeAct, result: Result<Outcome, Failure>) -> Result<Outcome, Failure> {
        let (BeforeAct { call, written, export, inspect }, scope) = (before, &self.scope);
        let mut outcome = result.map_err(|failure| hooks::with_remarks(&call, failure, scope))?;
        match (outcome.status, export) {
            (Some(status), _) if status != 0 => {
                let failure = Failure::new(Code::Failed, format!("exit status {status}"));
                outcome.feedback = hooks::on_error(&call, &failure, scope);
            }
            (_, Some(Export::RemoveMoved)) => hooks::after(&call.without_paths(), &[], false, scope, &mut outcome),
            // A formatter would change the source in mid-transfer.
            (_, Some(Export::Copy | Export::Move)) => {}
            (_, None) => hooks::after(&call, &written, inspect, scope, &mut outcome),
        }
        Ok(outcome)
    }
}

//! From a request to its verdict, and on to the act or to a plan.

use hookgate_config::Decision;
use hookgate_protocol::{
    Code, Event, Failure, FollowUp, Io, Judge, Judgement, Kind, Outcome, SMALL_CONTENT, TargetPath, Then, Verdict,
};
use serde_json::Value;

use super::Helper;
use super::committing::{Judged, Plan};
use crate::gate::PLAIN_SSH;
use crate::hooks::{self, FileChange, ToolCall, Written};
use crate::judge::{Finding, Ruling, judge};
use crate::prepare::{Content, Prepared, Scope, Work, prepare};

impl Helper {
    pub(super) fn judge_request(&self, mut request: Judge<TargetPath>, io: &mut Io) -> Result<Judgement, Failure> {
        if let (Event::Exec(exec), Then::Plan | Then::Commit) = (&mut request.event, request.then) {
            // These would be judged and then not applied, so the command that ran would be another one.
            (exec.env, exec.stdin) = Default::default();
        }
        let scope = self.scope_of(&request, &io.cancel);
        let mut prepared = prepare(&request.event, &scope)?;
        let takes_turn = request.then == Then::Commit && prepared.written().next().is_some();
        let written = || prepared.written().map(|site| site.resolved.clone()).collect();
        let turn = takes_turn.then(|| self.turns.take(written(), &io.cancel)).transpose()?;
        if turn.is_some() && prepared.written().any(|site| !site.is_unchanged()) {
            prepared = prepare(&request.event, &scope)?;
        }
        let call = ToolCall::of(&request.event, &prepared, &scope);
        if matches!(prepared.work, Work::After { .. } | Work::SessionStart) {
            return Ok(notify(&call, &prepared.work, request.inspect, &scope));
        }
        let mut ruling = judge(&prepared.facts, scope.grounds());
        if let Some(obstacle) = prepared.obstacle(&scope, ruling.decision()) {
            return Err(if request.then == Then::Stop {
                obstacle
            } else {
                hooks::with_remarks(&call, obstacle, &scope)
            });
        }
        // Asked for before any hook runs, so that none runs twice.
        if wants_content(&request, &prepared.work, ruling.decision(), &scope) {
            let verdict =
                Verdict::built_in(Decision::Ask, "content.wanted", "the content is needed for a verdict".into());
            return Ok(Judgement { follow_up: Some(FollowUp::WantsContent), ..verdict.into() });
        }

        let has_hooks = !scope.settings.hooks.is_empty();
        let is_export = matches!(prepared.work, Work::Export { .. });
        let may_act_now = request.then == Then::Commit && prepared.reaches.is_empty() && !is_export;
        let is_final = request.then == Then::Stop
            || may_act_now && !has_hooks && !request.inspect && ruling.decision() != Decision::Ask;
        let fingerprint = if is_final { String::new() } else { prepared.fingerprint(&ruling) };
        prepared.notes.drain(..).for_each(|note| ruling.note(note));
        if has_hooks {
            hooks::before(&prepared.work, &call, &scope, &mut ruling);
        }
        let hook_events =
            if request.inspect { client_payloads(&prepared.work, &scope, &mut ruling) } else { Vec::new() };
        io.cancel.check()?;

        let mut verdict = Verdict { resources: prepared.resources(&scope), ..ruling.verdict() };
        if verdict.decision == Decision::Ask && scope.context.agent.as_deref() == Some(PLAIN_SSH) {
            verdict.decision = Decision::Deny;
            verdict.reason += "; plain ssh cannot ask for approval";
        }
        let log = |verdict: &Verdict| self.log_verdict(&request.event, verdict, &prepared, &ruling, &scope);
        let (subject, logged) = log(&verdict);
        if let Some(failure) = logged.err().filter(|_| !request.event.only_looks() || prepared.changes_anything()) {
            let reason =
                format!("{failure}; an enforced host makes no change that it cannot log, so tell its operator");
            verdict.absorb(Verdict::built_in(Decision::Deny, "audit.unwritable", reason));
            // The file may still work where syslog does not, and must not show the call as allowed.
            let _ = log(&verdict);
        }
        let decision = verdict.decision;
        let mut judgement = Judgement { hook_events, ..verdict.into() };
        if decision == Decision::Deny {
            return Ok(judgement);
        }
        if decision == Decision::Ask && hooks::may_show_contents(&prepared.work, &scope) {
            judgement.diff = hooks::diff(&hooks::file_changes(&prepared.work));
        }
        judgement.follow_up = follow_up(&mut prepared);
        if request.then == Then::Stop {
            return Ok(judgement);
        }

        let judged = Judged { ruling, fingerprint, subject, retires: false };
        if may_act_now && decision == Decision::Allow {
            let (prepared, scope) =
                if has_hooks { self.recheck(&request, &judged, &io.cancel)? } else { (prepared, scope) };
            judgement.outcome = Some(self.carry_out(&request, &judged, prepared, false, &scope, io)?);
            return Ok(judgement);
        }
        judgement.facts = Some(judged.fingerprint.clone());
        drop(scope);
        if request.then == Then::Commit && decision == Decision::Allow && exports_small_file(&prepared.work) {
            judgement.outcome = Some(self.commit_plan(Plan { request, judged }, false, io)?);
        } else if request.then != Then::Advise || decision == Decision::Ask {
            judgement.plan = Some(self.keep(Plan { request, judged })?);
        }
        Ok(judgement)
    }
}

fn exports_small_file(work: &Work) -> bool {
    let Work::Export { manifest, .. } = work else { return false };
    matches!(manifest.as_slice(), [only] if only.kind == Kind::File && only.size <= SMALL_CONTENT)
}

/// Whether the controller should send streamed content inline, because the verdict or the dialog rests on it.
fn wants_content(request: &Judge<TargetPath>, work: &Work, decision: Decision, scope: &Scope) -> bool {
    request.offers_content
        && decision < Decision::Deny
        && hooks::file_changes(work).iter().any(FileChange::awaits_content)
        && (request.inspect
            || decision == Decision::Ask
            || hooks::want_content(scope)
            || scope.settings.refuses_blank_writes())
}

/// The file events, for hooks that live in the client.
fn client_payloads(work: &Work, scope: &Scope, ruling: &mut Ruling) -> Vec<Value> {
    if ruling.decision() == Decision::Deny {
        return Vec::new();
    }
    let payloads = if hooks::may_show_contents(work, scope) { hooks::payloads_before(work, scope) } else { vec![None] };
    if payloads.contains(&None) {
        let reason =
            "the client's hooks cannot be shown the content, which is over 32 MiB, unreadable or not known in advance";
        ruling.add(Finding::new(Decision::Ask, "hook.content", "built-in", reason.into()));
    }
    payloads.into_iter().flatten().collect()
}

fn follow_up(prepared: &mut Prepared) -> Option<FollowUp> {
    match &prepared.work {
        Work::Export { manifest, .. } => Some(FollowUp::Manifest(manifest.clone())),
        _ if prepared.reaches.is_empty() => None,
        _ => Some(FollowUp::RemoteParts(std::mem::take(&mut prepared.reaches))),
    }
}

/// Events that only fire hooks, and have no verdict to give.
fn notify(call: &ToolCall, work: &Work, inspect: bool, scope: &Scope) -> Judgement {
    let (mut outcome, mut ruling) = (Outcome::applied(), Ruling::new(&scope.host));
    match work {
        Work::After { error: Some(error), .. } => {
            outcome.feedback = hooks::on_error(call, &Failure::new(Code::Failed, error), scope)
        }
        Work::After { changed, .. } => {
            let readable = changed.iter().filter(|site| site.stat.is_some() && scope.reading(site) != Decision::Deny);
            let written: Vec<Written> = readable.map(|site| Written::at(site, Content::Unknown)).collect();
            hooks::after(call, &written, inspect, scope, &mut outcome);
        }
        _ => outcome.feedback = hooks::session_start(call, scope, &mut ruling),
    }
    Judgement { outcome: Some(outcome), ..ruling.verdict().into() }
}

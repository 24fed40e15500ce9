//! The stages from a request to its verdict.

use hookgate_config::Decision;
use hookgate_judge::{Finding, Judged, Ruling};
use hookgate_protocol::digest::sha256;
use hookgate_protocol::{Failure, FollowUp, Judgement, Kind, SMALL_CONTENT, Then, Verdict};
use serde_json::Value;

use super::keeping::Safeguard;
use super::logging::Circumstances;
use super::operator::Consulted;
use super::plan::Basis;
use super::turns::Turn;
use super::{PLAIN_SSH, Pipeline};
use crate::audit::Subject;
use crate::hooks::{self, FileChange, ToolCall};
use crate::prepare::{Prepared, Work, prepare};

/// Judged work on which the before-hooks have had their say.
pub(super) struct Hooked {
    pub(super) judged: Judged<Prepared>,
    /// From before the hooks ran.
    fingerprint: String,
    /// The payloads for hooks that live in the client.
    hook_events: Vec<Value>,
}

/// Work whose verdict is final and logged.
pub(super) struct Decided {
    /// The answer, still without a plan or an outcome.
    pub(super) judgement: Judgement,
    pub(super) judged: Judged<Prepared>,
    pub(super) basis: Basis,
    pub(super) next: Next,
}

/// What follows a verdict in the same call.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Next {
    /// Nothing: it is a denial, a check, or the agent's own tool will act.
    Answer,
    /// A plan is kept, for a person or another host to have their say first.
    Plan,
    Act,
    /// As a commit would, since the files may change during hooks or a wait for the caller, or a move has a second part.
    RecheckAndAct,
}

impl Pipeline<'_> {
    /// Resolves the paths and gathers the facts. A call that will write takes its turn on those files first.
    pub(super) fn resolve(&self) -> Result<(Prepared, Option<Turn<'_>>), Failure> {
        let prepared = prepare(&self.request.event, &self.scope)?;
        let written: Vec<_> = prepared.work.written().map(|target| target.resolved.clone()).collect();
        if self.request.then != Then::Commit || written.is_empty() {
            return Ok((prepared, None));
        }
        let turn = self.helper.turns.take(written, &self.scope.cancel)?;
        let is_current = prepared.work.written().all(|target| target.is_unchanged());
        Ok((if is_current { prepared } else { prepare(&self.request.event, &self.scope)? }, Some(turn)))
    }

    /// Fails for work that is not denied and yet cannot be done.
    pub(super) fn check_for_obstacle(&self, judged: &Judged<Prepared>) -> Result<(), Failure> {
        match judged.work().work.obstacle(&self.scope, judged.ruling().decision()) {
            None => Ok(()),
            Some(obstacle) if self.request.then == Then::Stop => Err(obstacle),
            Some(obstacle) => Err(hooks::with_remarks(&self.tool_call(judged.work()), obstacle, &self.scope)),
        }
    }

    pub(super) fn tool_call(&self, prepared: &Prepared) -> ToolCall {
        ToolCall::of(&self.request.event, prepared, &self.scope)
    }

    /// Asks the controller to send streamed content inline, where the verdict or the dialog rests on it.
    /// That comes before any hook runs, so that none runs twice.
    pub(super) fn ask_for_content(&self, judged: &Judged<Prepared>) -> Option<Judgement> {
        let (request, scope, decision) = (self.request, &self.scope, judged.ruling().decision());
        // The operator is to see what would be written.
        let is_held = scope.host.rules.operator_approvals && judged.ruling().only_asks();
        let decision = if is_held { Decision::Ask } else { decision };
        let is_awaited = || hooks::file_changes(&judged.work().work).iter().any(FileChange::awaits_content);
        let is_looked_at = || {
            request.inspect
                || decision == Decision::Ask
                || hooks::want_content(scope)
                || scope.settings.refuses_blank_writes()
        };
        (request.offers_content && decision < Decision::Deny && is_awaited() && is_looked_at()).then(|| {
            let verdict =
                Verdict::built_in(Decision::Ask, "content.wanted", "the content is needed for a verdict".into());
            Judgement { follow_up: Some(FollowUp::WantsContent), ..verdict.into() }
        })
    }

    pub(super) fn before_hooks(&self, mut judged: Judged<Prepared>) -> Result<Hooked, Failure> {
        let (prepared, mut ruling) = (judged.work(), judged.ruling().clone());
        let fingerprint = prepared.fingerprint(&ruling);
        prepared.notes.iter().for_each(|note| ruling.note(note.clone()));
        if self.has_hooks() {
            hooks::before(&prepared.work, &self.tool_call(prepared), &self.scope, &mut ruling);
        }
        let hook_events =
            if self.request.inspect { self.client_payloads(&prepared.work, &mut ruling) } else { Vec::new() };
        self.scope.cancel.check()?;
        judged.tighten(ruling);
        Ok(Hooked { judged, fingerprint, hook_events })
    }

    fn has_hooks(&self) -> bool {
        !self.scope.settings.hooks.is_empty()
    }

    /// The file events, for hooks that live in the client.
    fn client_payloads(&self, work: &Work, ruling: &mut Ruling) -> Vec<Value> {
        if ruling.decision() == Decision::Deny {
            return Vec::new();
        }
        let may_show = hooks::may_show_contents(work, &self.scope);
        let payloads = if may_show { hooks::payloads_before(work, &self.scope) } else { vec![None] };
        if payloads.contains(&None) {
            let reason = "the client's hooks cannot be shown the content, which is over 32 MiB, unreadable or not known in advance";
            ruling.add(Finding::new(Decision::Ask, "hook.content", "built-in", reason.into()));
        }
        payloads.into_iter().flatten().collect()
    }

    /// Settles the verdict, logs it, and says what follows.
    pub(super) fn decide(
        &self,
        Hooked { mut judged, fingerprint, hook_events }: Hooked,
        mut safeguard: Safeguard,
        consulted: Option<Consulted>,
    ) -> Result<Decided, Failure> {
        let operators_yes = self.redeem(consulted.as_ref(), &mut judged);
        let prepared = judged.work();
        let mut verdict = Verdict { resources: prepared.resources(&self.scope), ..judged.ruling().verdict() };
        if verdict.decision == Decision::Ask && self.scope.context.agent.as_deref() == Some(PLAIN_SSH) {
            verdict.decision = Decision::Deny;
            verdict.reason += "; plain ssh cannot ask for approval";
        }
        self.hold(consulted, judged.ruling(), &mut verdict);
        let subject = self.log_or_deny(
            &mut verdict,
            &judged,
            Circumstances { change: safeguard.change.clone(), operators_yes: operators_yes.clone() },
        );
        let (decision, next) = (verdict.decision, self.next(verdict.decision, prepared));
        let mut judgement =
            Judgement { hook_events, warnings: std::mem::take(&mut safeguard.warnings), ..verdict.into() };
        if decision == Decision::Ask && hooks::may_show_contents(&prepared.work, &self.scope) {
            judgement.diff = hooks::diff(&hooks::file_changes(&prepared.work));
        }
        if decision == Decision::Ask && self.request.then != Then::Stop {
            let event = format!("{:?} {:?}", self.request.event, self.scope.cwd);
            judgement.askers.push(self.scope.criteria().asker(&prepared.facts, judged.ruling(), &sha256(event)));
        }
        if decision != Decision::Deny {
            judgement.reveals = self.reveals(prepared, judged.ruling());
            let is_notable = judgement.reveals && self.scope.masks();
            judgement.verdict.notes.extend(is_notable.then(|| "after a yes, no secret in the result is masked".into()));
            judgement.follow_up = follow_up(prepared);
            let is_over = self.request.then == Then::Stop || next.acts() && judgement.follow_up.is_none();
            judgement.facts = (!is_over).then(|| fingerprint.clone());
            if self.scope.advises {
                judgement.change = safeguard.take_kept().leave_to_agent();
                if decision == Decision::Allow || !self.request.no_dialog {
                    judgement.warnings.extend(self.tell_watcher(prepared, judgement.change.as_deref()).warnings);
                }
            }
        }
        let basis = Basis { fingerprint, subject, settled: Default::default(), safeguard, operators_yes };
        let is_partial = self.request.partial || !prepared.remote_parts.is_empty();
        if is_partial && decision != Decision::Deny && next != Next::Act {
            judgement.record = Some(self.keep_open(&basis, judged.ruling())?);
        }
        Ok(Decided { judgement, judged, basis, next })
    }

    /// An enforced host makes no change that it cannot log.
    fn log_or_deny(&self, verdict: &mut Verdict, judged: &Judged<Prepared>, besides: Circumstances) -> Subject {
        let (event, prepared) = (&self.request.event, judged.work());
        let log = |verdict: &Verdict| {
            self.helper.log_verdict(self.request, verdict, prepared, judged.ruling(), &besides, &self.scope)
        };
        let (subject, logged) = log(verdict);
        if let Some(failure) = logged.err().filter(|_| !event.only_looks() || prepared.changes_anything()) {
            let reason =
                format!("{failure}; an enforced host makes no change that it cannot log, so tell its operator");
            verdict.absorb(Verdict::built_in(Decision::Deny, "audit.unwritable", reason));
            // The file may still work where syslog does not, and must not show the call as allowed.
            let _ = log(verdict);
        }
        subject
    }

    fn next(&self, decision: Decision, prepared: &Prepared) -> Next {
        match (decision, self.request.then) {
            (Decision::Deny, _) | (_, Then::Stop) | (Decision::Allow, Then::Advise) => Next::Answer,
            (Decision::Ask, _) | (Decision::Allow, Then::Plan) => Next::Plan,
            (Decision::Allow, Then::Commit) => match &prepared.work {
                // One small file is sent along with the verdict, which saves a round trip.
                Work::Export { manifest, .. } => match manifest.as_slice() {
                    [only] if only.kind == Kind::File && only.size <= SMALL_CONTENT => Next::RecheckAndAct,
                    _ => Next::Plan,
                },
                _ if !prepared.remote_parts.is_empty() => Next::Plan,
                _ if self.has_hooks() || self.scope.cancel.must_ask_caller() => Next::RecheckAndAct,
                _ => Next::Act,
            },
        }
    }
}

impl Next {
    fn acts(self) -> bool {
        matches!(self, Self::Act | Self::RecheckAndAct)
    }
}

/// What is left for the controller to do.
fn follow_up(prepared: &Prepared) -> Option<FollowUp> {
    match &prepared.work {
        Work::Export { manifest, .. } => Some(FollowUp::Manifest(manifest.clone())),
        _ if prepared.remote_parts.is_empty() => None,
        _ => Some(FollowUp::RemoteParts(prepared.remote_parts.clone())),
    }
}

//! What the audit log is told about an event.

use std::path::Path;

use hookgate_config::Decision;
use hookgate_judge::{Finding, Ruling};
use hookgate_protocol::digest::{random_token, sha256};
use hookgate_protocol::text::{shorten, show_path};
use hookgate_protocol::{
    Cancel, Context, Effect, Event, Exec, Failure, Judge, Outcome, Part, Route, TargetPath, Then, Verdict,
};

use super::operator::Yes;
use super::{Helper, PLAIN_SSH};
use crate::audit::{Entry, Subject, mask};
use crate::prepare::{MOST_RESOURCES, Prepared};
use crate::scope::Scope;
use crate::store::Header;

/// What a verdict's record says besides the event and the ruling.
#[derive(Default)]
pub(super) struct Circumstances {
    /// The id under which its losses are kept.
    pub(super) change: Option<String>,
    pub(super) operators_yes: Option<Yes>,
}

/// Input to a job is logged only if it is a command, since any other may be a password.
pub(super) fn masked_command(event: &Event<TargetPath>, prepared: &Prepared) -> Option<String> {
    match event {
        Event::Exec(Exec { command, .. }) | Event::Part(Part::Estimate { command, .. }) => Some(mask(command)),
        _ => prepared.work.input_as_command().map(|exec| mask(&exec.command)),
    }
}

fn call_digest(scope: &Scope) -> Option<String> {
    let Context { agent, session, call, .. } = scope.context;
    call.as_ref().map(|call| sha256(format!("{agent:?} {session:?} {call}")).chars().take(12).collect())
}

impl Helper {
    /// The call has run, so whatever was asked about it has had a yes.
    pub(super) fn log_approval_in_dialog(&self, scope: &Scope) -> Result<(), Failure> {
        let asked = call_digest(scope).map(|call| self.audit.open_questions(&call)).transpose();
        let asked = asked.map_err(|error| Failure::io("cannot read the audit log", error))?;
        asked.iter().flatten().try_for_each(|subject| self.log(subject, Entry::Approval, scope))
    }

    /// A failure matters only on an enforced host, where a change that cannot be logged is not made.
    pub(super) fn log(&self, subject: &Subject, entry: Entry, scope: &Scope) -> Result<(), Failure> {
        let Err(error) = self.audit.record(subject, entry, scope.wants_syslog()) else { return Ok(()) };
        let failure =
            Failure::io(format_args!("the audit log {} cannot be written", scope.place(self.audit.path())), error);
        tracing::debug!("{failure}");
        if scope.host.requires_log() { Err(failure) } else { Ok(()) }
    }

    pub(super) fn log_verdict(
        &self,
        request: &Judge<TargetPath>,
        verdict: &Verdict,
        prepared: &Prepared,
        ruling: &Ruling,
        Circumstances { change, operators_yes }: &Circumstances,
        scope: &Scope,
    ) -> (Subject, Result<(), Failure>) {
        let (event, is_plain) = (&request.event, scope.context.agent.as_deref() == Some(PLAIN_SSH));
        let short = |text: &Option<String>| text.as_deref().map(|text| shorten(text, 100).into_owned());
        let mut paths: Vec<String> = prepared.main_files().map(|file| show_path(&file.resolved)).collect();
        paths.dedup();
        let subject = Subject {
            id: random_token().unwrap_or_default().chars().take(12).collect(),
            agent: short(&scope.context.agent),
            session: short(&scope.context.session),
            call: call_digest(scope),
            // The gate has the parts of a real command checked.
            check: request.then == Then::Stop && !is_plain,
            op: event.name().into(),
            decision: Some(verdict.decision),
            rule: verdict.rule.clone(),
            source: verdict.source.clone(),
            more_paths: prepared.files().count().checked_sub(MOST_RESOURCES).filter(|&more| more > 0),
            paths,
            command: masked_command(event, prepared),
            job: event.job().or(request.job.as_deref().filter(|_| verdict.decision < Decision::Deny)).map(String::from),
            change: change.clone().filter(|_| verdict.decision < Decision::Deny),
            cwd: Some(show_path(&scope.cwd)),
            scripts: if scope.host.rules.enforced { prepared.scripts() } else { Default::default() },
            approved_by: operators_yes.as_ref().map(|yes| yes.by.clone()),
        };
        let entry = Entry::Verdict {
            reason: (verdict.decision > Decision::Allow).then(|| mask(&verdict.reason)),
            // The gate takes any question for a denial.
            would_decide: ruling.reported().map(|would| if is_plain { Decision::Deny } else { would.decision }),
            would_rule: ruling.reported().map(|would| would.rule.clone()),
            replaces: &[],
        };
        let mut logged = self.log(&subject, entry, scope);
        if operators_yes.as_ref().is_some_and(|yes| yes.is_used) {
            logged = logged.and_then(|()| self.log(&subject, Entry::Approval, scope));
        }
        (subject, logged)
    }

    pub(super) fn log_effect(
        &self,
        subject: &Subject,
        result: &Result<Outcome, Failure>,
        only_sent: bool,
        scope: &Scope,
    ) {
        let entry = match result {
            Ok(_) if only_sent => Entry::Effect { effect: Effect::Unknown, status: None, error: None },
            Ok(outcome) => Entry::Effect { effect: outcome.effect, status: outcome.status, error: None },
            Err(failure) => Entry::Effect { effect: failure.effect, status: None, error: Some(failure.code) },
        };
        // The watch may have kept what nobody foresaw.
        let change = subject.change.clone().or_else(|| result.as_ref().ok()?.change.clone());
        // The work is done, and must be reported as such.
        let _ = self.log(&Subject { change, ..subject.clone() }, entry, scope);
    }

    /// For a call that the watch makes fail, whether or not that can be logged.
    pub(crate) fn log_watched_refusal(&self, work: &Header, path: &Path, finding: &Finding, scope: &Scope) {
        let subject = Subject {
            id: random_token().unwrap_or_default().chars().take(12).collect(),
            agent: work.agent.clone(),
            session: work.session.clone(),
            op: "watch".into(),
            decision: Some(Decision::Deny),
            rule: finding.rule.clone(),
            source: finding.source.clone(),
            paths: vec![show_path(path)],
            command: work.command.clone(),
            cwd: Some(show_path(&scope.cwd)),
            ..Subject::default()
        };
        let reason = Some(mask(&finding.reason));
        let _ =
            self.log(&subject, Entry::Verdict { reason, would_decide: None, would_rule: None, replaces: &[] }, scope);
    }

    /// For what the gate turns away without judging.
    pub(crate) fn log_refusal(&self, command: &str, reason: &str) {
        let (context, route) = (Context { agent: Some(PLAIN_SSH.into()), ..Context::default() }, Route::default());
        let scope = self.scope(&context, &route, Then::Stop, &Cancel::default());
        let event = Event::Exec(Exec { command: command.into(), ..Exec::default() });
        let verdict = Verdict::built_in(Decision::Deny, "gate.refused", reason.into());
        let request = Judge::new(event, context.clone(), Then::Commit);
        let _ = self.log_verdict(
            &request,
            &verdict,
            &Prepared::default(),
            &Ruling::new(&scope.host.rules),
            &Circumstances::default(),
            &scope,
        );
    }
}

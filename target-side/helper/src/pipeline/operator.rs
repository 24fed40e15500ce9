//! The stages that apply the operator's answers, and that hold a question which has none yet.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hookgate_config::{Decision, HOST_POLICY};
use hookgate_judge::{Criteria, Finding, Judged, Ruling};
use hookgate_protocol::digest::sha256;
use hookgate_protocol::text::{shell_quote, shorten, show_path};
use hookgate_protocol::{Cancel, Code, Effect, Event, Failure, Io, Outcome, Then, Verdict};
use serde_json::json;

use super::{PLAIN_SSH, Pipeline};
use crate::audit::mask;
use crate::grants::{Grant, Held, Request};
use crate::hooks;
use crate::prepare::Prepared;

/// Of an event that is no command, in characters. Its digest covers the rest.
const LONGEST_DETAIL: usize = 256 << 10;
const UNSEEN_INPUT: &str = "the command was stopped, since the operator's yes does not cover what came on its stdin; \
    put that text in the command as a here-document, and ask again";

/// A call on a host that has an operator to ask.
pub(super) struct Consulted {
    request: Request,
    grants: Vec<Grant>,
}

/// The operator's part in a verdict.
#[derive(Clone)]
pub(super) struct Yes {
    /// Those who gave it.
    pub(super) by: String,
    /// The work follows, and not only the verdict.
    pub(super) is_used: bool,
    is_for_one_call: bool,
}

/// A command's stdin that may only end. Its first byte stops the command.
struct NoInput {
    input: Box<dyn Read + Send>,
    has_come: Arc<AtomicBool>,
    cancel: Cancel,
}

impl Read for NoInput {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.input.read(buffer)? == 0 {
            return Ok(0);
        }
        self.has_come.store(true, Ordering::Relaxed);
        self.cancel.cancel();
        Err(io::ErrorKind::PermissionDenied.into())
    }
}

impl Pipeline<'_> {
    /// A yes to one command covers only the input that the operator was shown.
    pub(super) fn within_yes(
        &self,
        yes: Option<&Yes>,
        io: &mut Io,
        work: impl FnOnce(&mut Io) -> Result<Outcome, Failure>,
    ) -> Result<Outcome, Failure> {
        let has_come = Arc::new(AtomicBool::new(false));
        if yes.is_some_and(|yes| yes.is_for_one_call) && matches!(self.request.event, Event::Exec(_)) {
            let (has_come, cancel) = (has_come.clone(), io.cancel.clone());
            io.input = io.input.take().map(|input| Box::new(NoInput { input, has_come, cancel }) as _);
        }
        work(io).map_err(|failure| match has_come.load(Ordering::Relaxed) {
            true => Failure::new(Code::Denied, UNSEEN_INPUT).with_effect(Effect::Unknown),
            false => failure,
        })
    }

    /// It leaves out who calls and by which name, so that an agent's hook and the `ssh` that follows make one request.
    fn as_request(&self, prepared: &Prepared) -> Request {
        let (scope, event) = (&self.scope, &self.request.event);
        let detail = match event {
            Event::Exec(exec) => {
                let input = exec.input.as_ref().map(|input| format!("\nwith the input:\n{}", input.text()));
                exec.command.clone() + &input.unwrap_or_default()
            }
            _ => json!(event).to_string(),
        };
        let ruling = Criteria { host_name: None, ..scope.criteria() }.judge(prepared).into_ruling();
        let mut reasons = Vec::from_iter(ruling.objections().map(|finding| finding.reason.clone()));
        reasons.dedup();
        let input = if let Event::Exec(exec) = event { exec.input.as_ref() } else { None };
        Request {
            policy: show_path(&scope.host.rules.path),
            cwd: show_path(&scope.cwd),
            op: event.name().into(),
            facts: sha256(format!("{} {:?} {detail} {input:?}", prepared.fingerprint(&ruling), prepared.scripts())),
            detail: if matches!(event, Event::Exec(_)) { detail } else { shorten(&detail, LONGEST_DETAIL).into() },
            reasons,
        }
    }

    /// Lifts the questions that the operator has answered.
    pub(super) fn apply_grants(&self, judged: &mut Judged<Prepared>) -> Option<Consulted> {
        let host = Some(&self.scope.host.rules).filter(|host| host.operator_approvals)?;
        let mut grants = Grant::in_force(&host.path, rustix::process::geteuid().as_raw(), &self.scope.dirs.state);
        let request = self.as_request(judged.work());
        let digest = request.digest();
        grants.retain(|grant| grant.request.as_ref().is_none_or(|covered| *covered == digest));
        grants.iter().for_each(|grant| judged.grant(&grant.rules));
        Some(Consulted { request, grants })
    }

    /// Uses up what lifted a question. `None` if no yes of the operator's has a part in the verdict.
    pub(super) fn redeem(&self, consulted: Option<&Consulted>, judged: &mut Judged<Prepared>) -> Option<Yes> {
        let is_plain = self.scope.context.agent.as_deref() == Some(PLAIN_SSH);
        let can_go_ahead = match judged.ruling().decision() {
            Decision::Allow => true,
            Decision::Ask => !is_plain,
            Decision::Deny => false,
        };
        let has_lifted = |grant: &&Grant| judged.ruling().lifted().any(|rule| grant.rules.contains(rule));
        let grants = Vec::from_iter(consulted?.grants.iter().filter(has_lifted));
        if !can_go_ahead || grants.is_empty() {
            return None;
        }
        // After an agent's hook, the call itself is still to come through the gate.
        let is_used = self.scope.acts || self.scope.advises && is_plain;
        if is_used && let Err(error) = grants.iter().try_for_each(|grant| grant.use_up(&self.scope.dirs.state)) {
            let reason = Failure::io("the operator's yes cannot be used", error).message;
            let mut further = Ruling::new(&self.scope.host.rules);
            further.add(Finding::new(Decision::Deny, "operator.used", "built-in", reason));
            judged.tighten(further);
            return None;
        }
        let mut names = Vec::from_iter(grants.iter().map(|grant| grant.by.as_str()));
        names.dedup();
        Some(Yes { by: names.join(", "), is_used, is_for_one_call: grants.iter().any(|grant| grant.request.is_some()) })
    }

    /// For a denial that a yes would lift. Adds to it what the operator is to run.
    pub(super) fn hold(&self, consulted: Option<Consulted>, ruling: &Ruling, verdict: &mut Verdict) {
        let Some(consulted) = consulted.filter(|_| verdict.decision == Decision::Deny && ruling.only_asks()) else {
            return;
        };
        if self.request.then == Then::Stop {
            verdict.reason += "; it would be held for this host's operator";
            return;
        }
        let mut rules = Vec::from_iter(ruling.objections().map(|it| &it.rule).chain(ruling.lifted()).cloned());
        rules.sort();
        rules.dedup();
        let (held, account) = (Held::new(consulted.request, rules), &self.helper.audit.account);
        let mut command = format!("hookgate-helper approve {} --account {}", held.id(), shell_quote(account));
        if self.scope.host.rules.path != Path::new(HOST_POLICY) {
            command += &format!(" --host-policy {}", shell_quote(&held.request.policy));
        }
        match held.store(&self.scope.dirs.state) {
            Err(error) => verdict.reason += &format!("; {}", Failure::io("it cannot be held for the operator", error)),
            Ok(is_new) => {
                verdict.reason += &format!(
                    "; it is held for this host's operator, who can run `{command}` there; then repeat exactly the same call"
                );
                let Request { cwd, op, detail, .. } = &held.request;
                let payload = json!({
                    "event": "held", "id": held.id(), "account": account, "agent": self.scope.context.agent,
                    "session": self.scope.context.session, "cwd": cwd, "op": op, "rules": held.rules, "approve": command,
                    "command": (op == "exec").then(|| mask(detail)), "reason": mask(&ruling.verdict().reason),
                });
                verdict.notes.extend(is_new.then(|| hooks::held(&payload, &self.scope)).into_iter().flatten());
            }
        }
    }
}

//! Judging the logged events again under a candidate for the host policy. Nothing is logged, and no hook runs.

use hookgate_config::Decision;
use hookgate_protocol::{Cancel, Context, Event, Exec, Failure, Page, ReadRange, Route, TargetPath, Then};
use serde_json::{Value, json};

use super::{Helper, PLAIN_SSH};
use crate::audit::{Attempt, Tally};
use crate::prepare::prepare;
use crate::scope::Scope;

/// The log has no content, so an edit is a write here, and a search a read or a listing.
fn event_of(Attempt { op, command, paths, .. }: &Attempt) -> Option<Event<TargetPath>> {
    let path = |position: usize| paths.get(position).map(TargetPath::plain);
    Some(match op.as_str() {
        "exec" => Event::Exec(Exec { command: command.clone()?, ..Exec::default() }),
        "read" | "grep" if !std::path::Path::new(paths.first()?).is_dir() => {
            Event::Read { path: path(0)?, range: ReadRange::default() }
        }
        "list" | "find" | "grep" => Event::List { path: path(0)?, page: Page::default() },
        "write" => Event::Write { path: path(0)?, content: None },
        "edit" => Event::Edit { path: path(0)?, edits: Vec::new() },
        "delete" => Event::Delete { path: path(0)? },
        "move" => Event::Move { from: path(0)?, to: path(1)? },
        "copy" => Event::Copy { from: path(0)?, to: path(1)? },
        _ => return None,
    })
}

impl Helper {
    /// The decision and its rule, against the disk as it is now. `None` if the event fails before it has a verdict.
    fn judge_again(&self, attempt: &Attempt, caller: &Scope) -> Option<(Decision, String)> {
        let is_plain = attempt.agent.as_deref() == Some(PLAIN_SSH);
        let cwd = attempt.cwd.as_ref().map(TargetPath::plain).or(is_plain.then(|| TargetPath::in_home("")));
        let project = caller.context.project.clone().filter(|_| !is_plain);
        let context = Context { cwd, project, agent: attempt.agent.clone(), ..Context::default() };
        let route = Route {
            project: caller.project.as_ref().map(|it| TargetPath::plain(&it.root)).filter(|_| !is_plain),
            ..Route::default()
        };
        let scope = self.scope(&context, &route, Then::Stop, &Cancel::default());
        let mut judged = scope.criteria().judge(prepare(&event_of(attempt)?, &scope).ok()?);
        judged.weigh_keeping(true);
        let verdict = judged.ruling().verdict();
        Some((
            if is_plain && verdict.decision == Decision::Ask { Decision::Deny } else { verdict.decision },
            verdict.rule,
        ))
    }

    /// No reason is given, since under a client's own policy one could quote any file.
    pub(super) fn test_policy(&self, text: &str, scope: &Scope) -> Result<Value, Failure> {
        let candidate = scope.host.replaced_by(text, &self.dirs);
        candidate.rules.error.clone().map_or(Ok(()), Err)?;
        let candidate = Self::under(candidate, self.dirs.clone(), false);
        let history =
            self.audit.history(&scope.cancel).map_err(|error| Failure::io("cannot read the audit log", error))?;
        let mut attempts = Vec::from_iter(history.attempts);
        attempts.sort_by(|(one, tally), (other, its_tally)| (its_tally.times, one).cmp(&(tally.times, other)));
        let (mut changed, mut replayed, mut skipped) = (Vec::new(), 0, history.left_out);
        for (attempt, Tally { times, .. }) in attempts {
            scope.cancel.check()?;
            let verdicts = [self, &candidate].map(|helper| helper.judge_again(&attempt, scope));
            if verdicts.iter().all(Option::is_none) {
                skipped += times;
                continue;
            }
            // As does an action that only one of the policies has.
            let [(now, _), (then, rule)] = verdicts.map(|it| it.unwrap_or((Decision::Deny, "(it would fail)".into())));
            replayed += times;
            if now != then {
                let Attempt { op, command, paths, cwd, .. } = attempt;
                let subject = command.unwrap_or_else(|| paths.join(" "));
                changed.push(json!({"from": now, "to": then, "rule": rule, "times": times, "op": op, "subject": subject, "cwd": cwd}));
            }
        }
        let mut answer = json!({"replayed": replayed, "skipped": skipped, "changed": changed});
        if scope.masks() {
            scope.masker([])?.mask_json(&mut answer);
        }
        Ok(answer)
    }
}

//! Script hooks: which of them an event fires, and in what order.

mod file_events;
mod run;
mod tool_events;

use std::path::{Path, PathBuf};

use hookgate_config::{Decision, HookEvent};
use serde_json::Value;

use crate::judge::{Finding, Ruling};
use crate::prepare::{Scope, Work};
use crate::protocol::{Failure, Feedback, Outcome};
use crate::settings::{Format, ScriptHook, Trust};
use crate::text::{one_line, show_path};
pub(crate) use file_events::{FileChange, Written, diff, file_changes};
use run::Answer;
pub(crate) use tool_events::ToolCall;

/// One firing of an event.
struct Occasion<'a> {
    event: HookEvent,
    /// For a file event, the paths that `match` is tried on. The first is `HOOKGATE_PATH`.
    paths: Vec<&'a Path>,
    call: Option<&'a ToolCall>,
    /// `None` when the content that it would show is not to be had.
    payload: Box<dyn Fn() -> Option<Value> + 'a>,
}

impl Occasion<'_> {
    fn hooks<'s>(&self, scope: &'s Scope) -> impl Iterator<Item = &'s ScriptHook> {
        scope.settings.hooks.iter().filter(move |hook| hook.event == self.event && self.fires(hook, scope))
    }

    fn fires(&self, hook: &ScriptHook, scope: &Scope) -> bool {
        // An agent runs its own hooks; they are not repeated for it.
        let caller_runs =
            |agent: &str| scope.advises && scope.host_name.is_none() && scope.context.agent.as_deref() == Some(agent);
        match &hook.format {
            Format::Native { pattern: None, .. } => true,
            Format::Native { pattern: Some(pattern), .. } => match self.call {
                Some(call) => call.matches(self.event, &pattern.to_string()),
                None => self
                    .paths
                    .iter()
                    .any(|path| pattern.matches(path, &scope.settings.anchors) != pattern.is_exemption()),
            },
            Format::Clawdbot => true,
            Format::Bharat { pattern, .. } => {
                !caller_runs("bharatcode") && self.call.is_some_and(|call| call.matches_bharat(pattern))
            }
        }
    }
}

fn untrusted_note(hook: &ScriptHook) -> String {
    format!(
        "hook {} ({}) did not run: it is not trusted; a person can run `hookgate trust`",
        one_line(&hook.id),
        show_path(&hook.source)
    )
}

pub(crate) fn note_untrusted(scope: &Scope, ruling: &mut Ruling) {
    for hook in
        scope.settings.hooks.iter().filter(|hook| hook.trust != Trust::Trusted && hook.event == HookEvent::SessionStart)
    {
        ruling.note(untrusted_note(hook));
    }
}

pub(crate) fn want_content(scope: &Scope) -> bool {
    scope.settings.hooks.iter().any(|hook| matches!(hook.event, HookEvent::BeforeEdit | HookEvent::BeforeTool))
}

/// Runs the chain for one occasion.
fn ask_hooks(occasion: &Occasion, scope: &Scope, ruling: &mut Ruling) {
    let mut payload = None;
    for hook in occasion.hooks(scope) {
        if ruling.decision() == Decision::Deny {
            break;
        }
        let answer = match hook.trust {
            Trust::Untrusted => Answer::Note(untrusted_note(hook)),
            Trust::Changed => {
                let script =
                    scope.settings.project_files.iter().find(|file| file.trust != Trust::Trusted && !file.optional);
                let is_source = scope
                    .settings
                    .project_files
                    .iter()
                    .any(|file| file.path == hook.source && file.trust != Trust::Trusted);
                let file: &PathBuf = script.filter(|_| !is_source).map_or(&hook.source, |script| &script.path);
                ruling.add(Finding::changed_file(scope.grounds(), file));
                continue;
            }
            Trust::Trusted => match payload.get_or_insert_with(&occasion.payload) {
                Some(payload) => run::before(hook, occasion, payload, scope),
                None => Answer::Objects(
                    Decision::Ask,
                    "it cannot be shown the content, which is over 32 MiB or not known in advance".into(),
                ),
            },
        };
        match answer {
            Answer::Allows => {}
            Answer::Note(note) => ruling.note(note),
            Answer::Objects(decision, why) => {
                let subject = match (occasion.paths.first(), scope.host_name) {
                    (Some(path), _) => format!("{}: ", scope.place(path)),
                    (None, Some(host)) => format!("on {}, ", one_line(host)),
                    (None, None) => String::new(),
                };
                let reason = format!("{subject}hook {}: {}", one_line(&hook.id), one_line(&why));
                let finding = Finding::new(decision, &format!("hook.{}", hook.id), show_path(&hook.source), reason);
                ruling.add(Finding { from_host: hook.from_host, ..finding });
            }
        }
    }
}

/// Runs every before-hook of an event, up to the first denial.
pub(crate) fn before(work: &Work, call: &ToolCall, scope: &Scope, ruling: &mut Ruling) {
    let changes = file_changes(work);
    let mut occasions = vec![call.occasion(HookEvent::BeforeTool, None, scope)];
    if matches!(work, Work::Exec(..)) {
        occasions.push(call.occasion(HookEvent::BeforeExec, None, scope));
    }
    occasions.extend(file_events::before(work, &changes, scope));
    occasions.iter().for_each(|occasion| ask_hooks(occasion, scope, ruling));
}

/// The payloads of the file hooks, for a client's own. The flag says that one of them lacks its content.
pub(crate) fn payloads_before(work: &Work, scope: &Scope) -> (Vec<Value>, bool) {
    let changes = file_changes(work);
    let payloads: Vec<Option<Value>> =
        file_events::before(work, &changes, scope).iter().map(|occasion| (occasion.payload)()).collect();
    let incomplete = payloads.contains(&None);
    (payloads.into_iter().flatten().collect(), incomplete)
}

/// For each file that a search opens.
pub(crate) fn allow_reading(scope: &Scope, requested: &Path, resolved: &Path) -> bool {
    if scope.settings.hooks.iter().all(|hook| hook.event != HookEvent::BeforeRead) {
        return true;
    }
    let mut ruling = Ruling::new(&scope.host);
    ask_hooks(&file_events::reading(requested, resolved, scope), scope, &mut ruling);
    ruling.decision() == Decision::Allow
}

fn gather_feedback(occasion: &Occasion, scope: &Scope, feedback: &mut Vec<Feedback>) {
    let mut payload = None;
    for hook in occasion.hooks(scope).filter(|hook| hook.trust == Trust::Trusted) {
        feedback.extend(match payload.get_or_insert_with(&occasion.payload) {
            Some(payload) => run::after(hook, occasion, payload, scope),
            None => Some(Feedback {
                hook: hook.id.clone(),
                feedback: "did not run: the file is over 32 MiB".into(),
                tone: "warning".into(),
            }),
        });
    }
}

/// Runs `after-tool` (formatters), rereads what was written, and runs `after-edit`. Nothing here undoes the work.
pub(crate) fn after(call: &ToolCall, written: &[Written], inspect: bool, scope: &Scope, outcome: &mut Outcome) {
    let event = if call.is_session_start() { HookEvent::SessionStart } else { HookEvent::AfterTool };
    let result = serde_json::json!({"effect": outcome.effect, "status": outcome.status});
    gather_feedback(&call.occasion(event, Some(("result", result)), scope), scope, &mut outcome.feedback);
    for occasion in written.iter().map(|written| written.occasion(scope)) {
        gather_feedback(&occasion, scope, &mut outcome.feedback);
        outcome.hook_events.extend(inspect.then(&occasion.payload).flatten());
    }
}

pub(crate) fn on_error(call: &ToolCall, failure: &Failure, scope: &Scope) -> Vec<Feedback> {
    let mut feedback = Vec::new();
    gather_feedback(
        &call.occasion(HookEvent::OnError, Some(("error", failure.message.as_str().into())), scope),
        scope,
        &mut feedback,
    );
    feedback
}

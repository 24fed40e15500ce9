//! Script hooks: which of them an event fires, and in what order.

mod diff;
mod file_events;
mod run;
mod tool_events;

use std::path::Path;

use hookgate_config::{Decision, HookEvent, Pattern};
use hookgate_judge::{Finding, Ruling};
use hookgate_protocol::text::{one_line, show_path};
use hookgate_protocol::{Failure, Feedback, Kind, Outcome};
use serde_json::Value;

use crate::prepare::Work;
use crate::scope::Scope;
use crate::settings::{Format, ScriptHook, Trust};
pub(crate) use diff::{changed_lines, diff};
pub(crate) use file_events::{FileChange, Written, file_changes};
use run::Answer;
pub(crate) use tool_events::ToolCall;

/// One firing of an event.
struct Trigger<'a> {
    event: HookEvent,
    /// The files concerned, each as resolved and as requested.
    paths: Vec<[&'a Path; 2]>,
    call: Option<&'a ToolCall>,
    /// `None` when the content that it would show is not to be had.
    payload: Box<dyn Fn() -> Option<Value> + 'a>,
}

impl Trigger<'_> {
    fn hooks<'s>(&self, scope: &'s Scope) -> impl Iterator<Item = &'s ScriptHook> {
        scope.settings.hooks.iter().filter(move |hook| hook.event == self.event && self.fires(hook, scope))
    }

    fn matching_path(&self, pattern: &Pattern, scope: &Scope) -> Option<&Path> {
        let matches = |path: &&Path| pattern.matches(path, &scope.settings.anchors);
        let found = self.paths.iter().find(|names| names.iter().any(matches) != pattern.is_exemption());
        found.map(|[resolved, _]| *resolved)
    }

    /// The path that a hook is told about: the first that its `match` names.
    fn path_for(&self, hook: &ScriptHook, scope: &Scope) -> Option<&Path> {
        let matching = match &hook.format {
            Format::Native { pattern: Some(pattern), .. } => self.matching_path(pattern, scope),
            _ => None,
        };
        matching.or_else(|| self.paths.first().map(|[resolved, _]| *resolved))
    }

    fn fires(&self, hook: &ScriptHook, scope: &Scope) -> bool {
        // An agent runs its own hooks; they are not repeated for it.
        let caller_runs =
            |agent: &str| scope.advises && scope.host_name.is_none() && scope.context.agent.as_deref() == Some(agent);
        match &hook.format {
            Format::Native { pattern: None, .. } => true,
            Format::Native { pattern: Some(pattern), .. } => {
                // `!edit` exempts a tool, and must not be taken to name every other file.
                let may_name_path = self.call.is_none() || pattern.looks_like_path() || !pattern.is_exemption();
                may_name_path && self.matching_path(pattern, scope).is_some()
                    || self.call.is_some_and(|call| call.matches(self.event, pattern))
            }
            Format::Clawdbot => true,
            Format::Bharat { pattern, .. } => {
                !caller_runs("bharatcode") && self.call.is_some_and(|call| call.matches_bharat(pattern))
            }
        }
    }
}

fn untrusted_note(hook: &ScriptHook) -> String {
    let why = if hook.trust == Trust::Changed { "it changed after it was trusted" } else { "it is not trusted" };
    let (id, source) = (one_line(&hook.id), show_path(&hook.source));
    format!("hook {id} ({source}) did not run: {why}; a person can run `hookgate trust`")
}

/// For hooks that have no say in the verdict, and so cannot ask.
fn note_untrusted(trigger: &Trigger, scope: &Scope, ruling: &mut Ruling) {
    trigger.hooks(scope).filter(|hook| hook.trust != Trust::Trusted).for_each(|hook| ruling.note(untrusted_note(hook)));
}

/// Stands in for a before-hook that may not run.
fn distrust(hook: &ScriptHook, scope: &Scope, ruling: &mut Ruling) {
    if hook.trust == Trust::Untrusted {
        return ruling.note(untrusted_note(hook));
    }
    ruling.add(Finding::changed_file(scope.criteria(), hook.changed_script.as_ref().unwrap_or(&hook.source)));
}

pub(crate) fn want_content(scope: &Scope) -> bool {
    scope.settings.hooks.iter().any(|hook| matches!(hook.event, HookEvent::BeforeEdit | HookEvent::BeforeTool))
}

/// Runs the chain for one trigger.
fn ask_hooks(trigger: &Trigger, scope: &Scope, ruling: &mut Ruling) {
    let mut payload = None;
    for hook in trigger.hooks(scope) {
        if ruling.decision() == Decision::Deny {
            break;
        }
        if hook.trust != Trust::Trusted {
            distrust(hook, scope, ruling);
            continue;
        }
        let answer = match payload.get_or_insert_with(&trigger.payload) {
            Some(payload) => run::before(hook, trigger, payload, scope),
            None => Answer::Objects(
                Decision::Ask,
                "it cannot be shown the content, which is over 32 MiB or not known in advance".into(),
            ),
        };
        match answer {
            Answer::Allows => {}
            Answer::Note(note) => ruling.note(note),
            Answer::Objects(decision, why) => {
                let said = format!("hook {}: {}", one_line(&hook.id), one_line(&why));
                let reason = match trigger.path_for(hook, scope) {
                    Some(path) => format!("{}: {said}", scope.place(path)),
                    None => scope.criteria().on_host(&said),
                };
                let finding = Finding::new(decision, &format!("hook.{}", hook.id), show_path(&hook.source), reason);
                ruling.add(Finding { from_host: hook.from_host, ..finding });
            }
        }
    }
}

/// Runs every before-hook of an event, up to the first denial.
pub(crate) fn before(work: &Work, call: &ToolCall, scope: &Scope, ruling: &mut Ruling) {
    let changes = file_changes(work.for_file_hooks());
    let mut triggers = vec![call.trigger(HookEvent::BeforeTool, None, scope)];
    if work.runs_command() {
        triggers.push(call.trigger(HookEvent::BeforeExec, None, scope));
    }
    if let Work::Undo(restoration) = work {
        triggers.extend(restoration.copied_files().map(|file| file_events::reading(file, file, scope)));
    }
    triggers.extend(file_events::before(work.for_file_hooks(), &changes, scope));
    triggers.iter().for_each(|trigger| ask_hooks(trigger, scope, ruling));
    if matches!(work, Work::Grep(root, _) if root.kind() == Kind::Directory) {
        let for_each_file = scope.settings.hooks.iter().filter(|hook| hook.event == HookEvent::BeforeRead);
        for hook in for_each_file {
            if hook.trust == Trust::Trusted {
                // Saying so only when it happens would tell what a refused file holds.
                let id = one_line(&hook.id);
                ruling.note(format!(
                    "any file that hook {id} refuses, asks about or fails on is left out of the matches"
                ));
            } else {
                distrust(hook, scope, ruling);
            }
        }
    }
    if ruling.decision() < Decision::Deny {
        note_untrusted(&call.trigger(HookEvent::AfterTool, None, scope), scope, ruling);
        for written in changes.iter().filter_map(|change| change.written(false)) {
            note_untrusted(&written.trigger(scope), scope, ruling);
        }
    }
}

/// The payloads of the file hooks, for a client's own. One that lacks its content is `None`.
pub(crate) fn payloads_before(work: &Work, scope: &Scope) -> Vec<Option<Value>> {
    file_events::before(work, &file_changes(work), scope).iter().map(|trigger| (trigger.payload)()).collect()
}

/// A diff or a payload must not hand a client what it could not get by reading.
pub(crate) fn may_show_contents(work: &Work, scope: &Scope) -> bool {
    file_changes(work)
        .iter()
        .all(|change| change.target.stat.is_none() || scope.reading(change.target) != Decision::Deny)
}

/// For each file that a search opens.
pub(crate) fn allow_reading(scope: &Scope, requested: &Path, resolved: &Path) -> bool {
    if scope.settings.hooks.iter().all(|hook| hook.event != HookEvent::BeforeRead) {
        return true;
    }
    let mut ruling = Ruling::new(&scope.host.rules);
    ask_hooks(&file_events::reading(requested, resolved, scope), scope, &mut ruling);
    // A changed hook was put to a person before the search began.
    ruling.objections().all(|finding| finding.rule == Finding::CHANGED_FILE)
}

fn gather_feedback(trigger: &Trigger, scope: &Scope, feedback: &mut Vec<Feedback>) {
    let mut payload = None;
    for hook in trigger.hooks(scope).filter(|hook| hook.trust == Trust::Trusted) {
        feedback.extend(match payload.get_or_insert_with(&trigger.payload) {
            Some(payload) => run::after(hook, trigger, payload, scope),
            None => Some(Feedback {
                hook: hook.id.clone(),
                feedback: "did not run: the saved file is over 32 MiB or cannot be read".into(),
                tone: "warning".into(),
            }),
        });
    }
}

/// Runs `after-tool` (formatters), rereads what was written, and runs `after-edit`. Nothing here undoes the work.
pub(crate) fn after(call: &ToolCall, written: &[Written], inspect: bool, scope: &Scope, outcome: &mut Outcome) {
    let result = serde_json::json!({"effect": outcome.effect, "status": outcome.status});
    gather_feedback(&call.trigger(HookEvent::AfterTool, Some(("result", result)), scope), scope, &mut outcome.feedback);
    for trigger in written.iter().map(|written| written.trigger(scope)) {
        gather_feedback(&trigger, scope, &mut outcome.feedback);
        outcome.hook_events.extend(inspect.then(&trigger.payload).flatten());
    }
}

pub(crate) fn on_error(call: &ToolCall, failure: &Failure, scope: &Scope) -> Vec<Feedback> {
    let mut feedback = Vec::new();
    gather_feedback(
        &call.trigger(HookEvent::OnError, Some(("error", failure.message.as_str().into())), scope),
        scope,
        &mut feedback,
    );
    feedback
}

/// A failure has no feedback of its own, so what the `on-error` hooks say joins its message.
pub(crate) fn with_remarks(call: &ToolCall, failure: Failure, scope: &Scope) -> Failure {
    let remarks = on_error(call, &failure, scope);
    failure.with_remarks(remarks.iter().map(|remark| format!("hook {}: {}", remark.hook, remark.feedback)))
}

pub(crate) fn session_start(call: &ToolCall, scope: &Scope, ruling: &mut Ruling) -> Vec<Feedback> {
    let (trigger, mut feedback) = (call.trigger(HookEvent::SessionStart, None, scope), Vec::new());
    note_untrusted(&trigger, scope, ruling);
    gather_feedback(&trigger, scope, &mut feedback);
    feedback
}

/// Tells the operator's hooks of a question that waits. Gives what they say, as notes.
pub(crate) fn held(payload: &Value, scope: &Scope) -> Vec<String> {
    let payload = Box::new(|| Some(payload.clone()));
    let mut feedback = Vec::new();
    gather_feedback(&Trigger { event: HookEvent::Held, paths: Vec::new(), call: None, payload }, scope, &mut feedback);
    feedback.iter().map(|remark| format!("hook {}: {}", remark.hook, remark.feedback)).collect()
}

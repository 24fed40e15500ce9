//! hookgate's entries among the hooks in an agent's JSON settings.

use std::path::Path;

use hookgate_protocol::Failure;
use hookgate_protocol::text::shell_quote;
use serde_json::{Value, json};

use super::answer::Answer;
use super::event::Phase;
use super::{Agent, CommandHook};
use crate::json::{items, strings, text};
use crate::settings::{JsonFile, replace_entry};

/// How long an agent waits for the hook. hookgate's own deadline is far shorter.
pub(crate) const TIMEOUT_SECONDS: u32 = 30;
const DID_NOT_RUN: &str = "hookgate did not run, so this call is refused. Ask the user to run hookgate doctor.";

/// One command that a settings file runs for an event, be it hookgate's or the user's own.
pub(crate) struct Handler<'a> {
    pub(crate) event: &'a str,
    /// Its group's place in the event, and its own in the group.
    pub(crate) position: (usize, usize),
    /// The pattern for the tools that it runs for.
    pub(crate) matcher: Option<&'a str>,
    /// The object that holds its `command`.
    pub(crate) definition: &'a Value,
}

/// Makes the object that runs `program` as the agent's hook in one phase.
pub(crate) type Define = fn(agent: &dyn CommandHook, phase: Phase, program: &str) -> Value;

/// The events that `install` registers.
pub(crate) fn hooked_events(agent: &dyn CommandHook) -> impl Iterator<Item = (Phase, &'static str)> {
    let phases = [Phase::Before, Phase::After, Phase::Failed, Phase::SessionStart];
    phases.into_iter().filter_map(|phase| Some((phase, agent.event_name(phase)?)))
}

fn command(agent: &dyn Agent, program: &str) -> String {
    format!("{} hook {}", shell_quote(program), agent.name())
}

/// A [`Define`] for an agent that refuses a call when a hook marked with `onFailure` breaks.
pub(crate) fn blocking_on_failure(agent: &dyn CommandHook, phase: Phase, program: &str) -> Value {
    let command = command(agent, program);
    if phase == Phase::Before {
        json!({"type": "command", "command": command, "timeout": TIMEOUT_SECONDS, "onFailure": "block"})
    } else {
        json!({"type": "command", "command": command, "timeout": TIMEOUT_SECONDS})
    }
}

/// The command for an agent that lets a call through when its hook breaks. The shell then gives the refusal.
pub(crate) fn command_or_refusal(agent: &dyn CommandHook, phase: Phase, program: &str) -> String {
    let command = command(agent, program);
    if phase != Phase::Before {
        return command;
    }
    let refusal = agent.encode(&Answer::Deny(DID_NOT_RUN.into())).unwrap_or_default();
    format!("{command} || echo {}", shell_quote(&refusal.to_string()))
}

/// Whether a handler runs `hookgate hook AGENT`, however a person or an earlier install spelt that.
pub(crate) fn runs_hookgate(agent: &dyn Agent, definition: &Value) -> bool {
    let mut words = shlex::split(text(definition, "command").unwrap_or_default()).unwrap_or_default();
    words.extend(strings(definition, "args"));
    let this_program = std::env::current_exe().unwrap_or_default();
    let is_hookgate = |word: &str| {
        Path::new(word).file_name().is_some_and(|name| name == "hookgate" || Some(name) == this_program.file_name())
    };
    let from_program: Vec<&String> = words.iter().skip_while(|word| !is_hookgate(word)).collect();
    from_program.array_windows().any(|[first, second]| *first == "hook" && *second == agent.name())
}

/// Each event whose entries must change, with the handler that it should have. `None` is for a stale event.
pub(crate) fn wanted(
    agent: &dyn CommandHook,
    present: &[Handler],
    program: Option<&str>,
    define: Define,
) -> Vec<(String, Option<Value>)> {
    let mut wanted = Vec::new();
    if let Some(program) = program {
        wanted.extend(hooked_events(agent).map(|(phase, event)| (event.into(), Some(define(agent, phase, program)))));
    }
    for handler in present.iter().filter(|handler| runs_hookgate(agent, handler.definition)) {
        if !wanted.iter().any(|(event, _)| event == handler.event) {
            wanted.push((handler.event.to_owned(), None));
        }
    }
    wanted
}

/// The handlers in settings of the shape `{"hooks": {EVENT: [{"matcher": ..., "hooks": [HANDLER]}]}}`.
pub(crate) fn grouped_handlers(settings: &Value) -> Vec<Handler<'_>> {
    let mut found = Vec::new();
    for (event, groups) in settings.get("hooks").and_then(Value::as_object).into_iter().flatten() {
        for (place, group) in groups.as_array().into_iter().flatten().enumerate() {
            for (index, definition) in items(group, "hooks").iter().enumerate() {
                found.push(Handler { event, position: (place, index), matcher: text(group, "matcher"), definition });
            }
        }
    }
    found
}

/// Gives `program` a group of its own for each event in settings of that shape, or with `None` removes hookgate.
pub(crate) fn set_grouped(
    agent: &dyn CommandHook,
    file: &mut JsonFile,
    program: Option<&str>,
    define: Define,
) -> Result<(), Failure> {
    let is_ours = |definition: &Value| runs_hookgate(agent, definition);
    for (event, definition) in wanted(agent, &grouped_handlers(&file.value), program, define) {
        file.object(&["hooks"])?;
        let groups = file.list(&["hooks", &event])?;
        // A group that is shared with the user's own handlers is theirs.
        for handlers in groups.iter_mut().filter_map(|group| group.get_mut("hooks")?.as_array_mut()) {
            if !handlers.iter().all(is_ours) {
                handlers.retain(|handler| !is_ours(handler));
            }
        }
        let is_about_tools = agent.event_name(Phase::SessionStart) != Some(&event);
        let group = definition.map(|definition| {
            if is_about_tools { json!({"matcher": "*", "hooks": [definition]}) } else { json!({"hooks": [definition]}) }
        });
        replace_entry(groups, group, |group| items(group, "hooks").iter().any(is_ours));
        file.prune(&["hooks", &event]);
    }
    Ok(())
}

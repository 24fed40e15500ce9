//! What a hook can tell an agent, and the JSON for it that several agents have taken over from Claude Code.

use hookgate_protocol::text::shorten;
use serde_json::{Value, json};

use super::CommandHook;
use super::event::Phase;

/// Claude Code shows no more than 10,000 characters inline.
const MOST_FEEDBACK: usize = 9000;

/// hookgate's answer to one event. There is no explicit allow, since that would skip the agent's own prompts.
pub(crate) enum Answer {
    /// No objection, and nothing to add.
    Silence,
    /// The agent should put this reason to its user. One that cannot must refuse the call.
    Ask(String),
    /// The call must not run, for this reason.
    Deny(String),
    /// Text for the model, after a tool or at the start of a session.
    Feedback(Phase, String),
    /// Work was lost, or could not be kept. The call is not held up.
    Warning { phase: Phase, for_model: String, for_person: String },
    /// The model gets this output in place of the tool's own, in the same shape. The texts may be empty.
    Replace { output: Value, for_model: String, for_person: String },
}

/// A decision about a tool call. An extra key would break the hook in some agents.
pub(crate) fn permission_decision(decision: &str, reason: &str) -> Value {
    json!({"hookSpecificOutput": {
        "hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason,
    }})
}

/// Feedback for the model, under the agent's name for the event.
pub(crate) fn additional_context(agent: &dyn CommandHook, phase: Phase, text: &str) -> Option<Value> {
    let event = match phase {
        Phase::Before | Phase::After | Phase::SessionStart => agent.event_name(phase),
        Phase::Failed => agent.event_name(phase).or(agent.event_name(Phase::After)),
        Phase::Other => None,
    }?;
    Some(json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": shorten(text, MOST_FEEDBACK)}}))
}

/// The same, with a message that the agent shows to its user.
pub(crate) fn warning(agent: &dyn CommandHook, phase: Phase, for_model: &str, for_person: &str) -> Option<Value> {
    Some(with_message(additional_context(agent, phase, for_model)?, for_person))
}

/// For an agent that replaces an output by refusing it with a reason. `decision` is its word for that.
pub(crate) fn refusal_with_output(decision: &str, output: &str, for_model: &str, for_person: &str) -> Value {
    let reason = if for_model.is_empty() { output.into() } else { format!("{output}\n{for_model}") };
    with_message(json!({"decision": decision, "reason": reason}), for_person)
}

/// Adds a message that the agent shows to its user, unless that is empty.
pub(crate) fn with_message(mut reply: Value, for_person: &str) -> Value {
    if let Some(fields) = reply.as_object_mut().filter(|_| !for_person.is_empty()) {
        fields.insert("systemMessage".into(), shorten(for_person, MOST_FEEDBACK).into());
    }
    reply
}

/// A tool's output as one text.
pub(crate) fn as_text(output: &Value) -> String {
    output.as_str().map_or_else(|| output.to_string(), String::from)
}

/// The reason, if `reply` is exactly what hookgate prints to deny a call of this agent.
pub(crate) fn denial_in<'a>(agent: &dyn CommandHook, reply: &'a Value) -> Option<&'a str> {
    let is_reason = |text: &&str| agent.encode(&Answer::Deny((*text).into())).as_ref() == Some(reply);
    texts_in(reply).into_iter().find(is_reason)
}

fn texts_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts_in).collect(),
        Value::Object(fields) => fields.values().flat_map(texts_in).collect(),
        Value::Null | Value::Bool(_) | Value::Number(_) => Vec::new(),
    }
}

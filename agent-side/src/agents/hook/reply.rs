//! Each agent's dialect. An extra key, or an explicit allow, would break the hook or skip the agent's own prompts.

use hookgate_protocol::text::shorten;
use serde_json::{Value, json};

use super::Phase;
use crate::agents::Agent;

/// Claude Code shows no more than 10,000 characters inline.
const MOST_FEEDBACK: usize = 9000;

pub(crate) enum Answer {
    Silence,
    Ask(String),
    Deny(String),
    /// For the model, after a tool or at the start of a session.
    Feedback(Phase, String),
}

fn permission(decision: &str, reason: &str) -> Value {
    json!({"hookSpecificOutput": {
        "hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason,
    }})
}

pub(crate) fn encode(agent: Agent, answer: &Answer) -> Option<Value> {
    Some(match (answer, agent) {
        // BharatCode ignores the output of every hook but the one before a tool.
        (Answer::Silence, _) | (Answer::Feedback(..), Agent::Bharatcode) => return None,
        (Answer::Ask(reason), Agent::Claude) => permission("ask", reason),
        (Answer::Ask(reason) | Answer::Deny(reason), _) => match agent {
            Agent::Gemini => json!({"decision": "deny", "reason": reason}),
            Agent::Bharatcode => json!({"decision": {"block": true, "reason": reason}}),
            _ => permission("deny", reason),
        },
        (Answer::Feedback(phase, text), _) => {
            let event = match (phase, agent) {
                (Phase::SessionStart, _) => "SessionStart",
                (Phase::After | Phase::Failed, Agent::Gemini) => "AfterTool",
                (Phase::Failed, Agent::Claude) => "PostToolUseFailure",
                (Phase::After | Phase::Failed, _) => "PostToolUse",
                (Phase::Before | Phase::Other, _) => return None,
            };
            json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": shorten(text, MOST_FEEDBACK)}})
        }
    })
}

/// The reason, if `reply` is exactly a denial in this agent's dialect.
pub(crate) fn denial_in(agent: Agent, reply: &Value) -> Option<&str> {
    let places = ["/hookSpecificOutput/permissionDecisionReason", "/reason", "/decision/reason"];
    let reason = places.into_iter().find_map(|place| reply.pointer(place)?.as_str())?;
    (encode(agent, &Answer::Deny(reason.into())).as_ref() == Some(reply)).then_some(reason)
}

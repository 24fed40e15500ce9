//! The names that agents give to their hook events. Agents run one another's hooks, so there is one list for all.

use super::event::Phase;

/// Events about a session, a prompt or the model. A person may register the hook for them, and they must pass.
const WITHOUT_A_TOOL: &[&str] = &[
    "AfterAgent",
    "AfterAgentResponse",
    "AfterAgentThought",
    "AfterModel",
    "BeforeAgent",
    "BeforeModel",
    "BeforeSubmitPrompt",
    "BeforeToolSelection",
    "ConfigChange",
    "CwdChanged",
    "Elicitation",
    "ElicitationResult",
    "FileChanged",
    "FileEdit",
    "InstructionsLoaded",
    "Notification",
    "PostCompact",
    "PostToolBatch",
    "PreCompact",
    "PreCompress",
    "SessionEnd",
    "Setup",
    "Stop",
    "StopFailure",
    "SubagentStart",
    "SubagentStop",
    "TaskCompleted",
    "TaskCreated",
    "TeammateIdle",
    "UserPromptExpansion",
    "UserPromptSubmit",
    "WorktreeCreate",
    "WorktreeRemove",
];

/// Events about a call that has been judged already, at which silence leaves the agent's own dialog or refusal in place.
const ABOUT_A_JUDGED_CALL: &[&str] = &["PermissionDenied", "PermissionRequest"];

/// `None` for an unknown name, and for a tool in an event that never has one. An event without a name is a call.
pub(super) fn phase_named(name: &str, has_tool: bool) -> Option<Phase> {
    let is_among = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
    match name.to_ascii_lowercase().as_str() {
        "" | "pretooluse" | "beforetool" => Some(Phase::Before),
        "posttooluse" | "aftertool" => Some(Phase::After),
        "posttoolusefailure" | "onerror" => Some(Phase::Failed),
        "sessionstart" | "onsession" => Some(Phase::SessionStart),
        _ => (is_among(ABOUT_A_JUDGED_CALL) || is_among(WITHOUT_A_TOOL) && !has_tool).then_some(Phase::Other),
    }
}

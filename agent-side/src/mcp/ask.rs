//! Putting a question to the client's user, in either family of the protocol.

use std::time::Duration;

use hookgate_protocol::{Code, Failure};
use rmcp::RoleServer;
use rmcp::model::{
    ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, InputRequest, InputRequiredResult,
    InputResponses, JsonObject,
};
use rmcp::service::RequestContext;
use serde_json::json;

use crate::question::{Choice, Question, remembering};

/// A plan lasts no longer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(590);
const FIELD: &str = "approve";
const SCOPE_FIELD: &str = "remember";
const ONCE: &str = "once";

/// What a client sent back for a question.
pub(super) struct Reply {
    pub(super) choice: Choice,
    /// That may have been a person, or a client that is set never to ask, as Codex can be.
    was_declined: bool,
}

impl Reply {
    pub(super) const NONE: Self = Self { choice: Choice::Unanswered, was_declined: false };

    /// The refusal, with what the model should know about how it came about.
    pub(super) fn add_to(&self, refusal: String) -> String {
        if self.was_declined {
            format!("{refusal} The client declined the question; if the user did that, let it be.")
        } else {
            refusal
        }
    }
}

impl From<Choice> for Reply {
    fn from(choice: Choice) -> Self {
        Self { choice, was_declined: false }
    }
}

impl From<ElicitResult> for Reply {
    fn from(result: ElicitResult) -> Self {
        let is_ticked = result.content.as_ref().and_then(|content| content.get(FIELD)?.as_bool());
        let scope = result.content.as_ref().and_then(|content| content.get(SCOPE_FIELD));
        let remember = scope.and_then(|scope| serde_json::from_value(scope.clone()).ok());
        let choice = match (&result.action, is_ticked) {
            (ElicitationAction::Accept, Some(true)) => remember.map_or(Choice::Once, Choice::Remembered),
            (ElicitationAction::Accept, Some(false)) => Choice::No,
            // A form that comes back without its required box may never have been shown.
            _ => Choice::Unanswered,
        };
        Self { choice, was_declined: result.action == ElicitationAction::Decline }
    }
}

pub(super) fn is_possible(client: &RequestContext<RoleServer>) -> bool {
    client
        .client_capabilities()
        .and_then(|capabilities| capabilities.elicitation)
        .is_some_and(|modes| modes.supports_form())
}

/// The newer protocol has no requests from the server: a call ends with the question and returns with the answer.
pub(super) fn needs_round_trip(client: &RequestContext<RoleServer>) -> bool {
    client.protocol_version().is_some_and(|version| !version.has_initialize())
}

/// The form has a required field because some clients accept an empty form without showing it to anyone.
pub(super) fn form(question: &Question) -> Result<ElicitRequestParams, Failure> {
    let offered = remembering::choices(&question.offer);
    let title = if offered.is_empty() { "Allow this once" } else { "Allow this" };
    let mut fields = JsonObject::from_iter([(FIELD.into(), json!({"type": "boolean", "title": title}))]);
    if !offered.is_empty() {
        let scopes = Vec::from_iter([json!(ONCE)].into_iter().chain(offered.iter().map(|choice| json!(choice))));
        fields.insert(
            SCOPE_FIELD.into(),
            json!({"type": "string", "title": "For how long", "enum": scopes, "default": ONCE}),
        );
    }
    let form = json!({
        "mode": "form",
        "message": question.form_text(),
        "requestedSchema": {
            "type": "object",
            "properties": fields,
            "required": [FIELD],
        },
    });
    serde_json::from_value(form)
        .map_err(|error| Failure::new(Code::Internal, format!("cannot build the question: {error}")))
}

pub(super) async fn now(client: &RequestContext<RoleServer>, question: &Question<'_>) -> Result<Reply, Failure> {
    let result = client.peer.create_elicitation_with_timeout(form(question)?, Some(ANSWER_TIMEOUT)).await;
    Ok(result.map_or(Reply::NONE, Reply::from))
}

pub(super) fn round_trip(form: ElicitRequestParams, state: String) -> InputRequiredResult {
    let request = InputRequest::Elicitation(ElicitRequest::new(form));
    InputRequiredResult::new(Some([(FIELD.into(), request)].into()), Some(state))
}

pub(super) fn reply_in(responses: Option<&InputResponses>) -> Reply {
    let result =
        responses.and_then(|responses| serde_json::from_value::<ElicitResult>(responses.get(FIELD)?.clone()).ok());
    result.map_or(Reply::NONE, Reply::from)
}

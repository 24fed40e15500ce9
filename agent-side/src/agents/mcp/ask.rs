//! Putting a question to the client's user, in either family of the protocol.

use std::time::Duration;

use hookgate_protocol::text::shorten;
use hookgate_protocol::{Code, Failure};
use rmcp::RoleServer;
use rmcp::model::{
    ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction, InputRequest, InputRequiredResult,
    InputResponses,
};
use rmcp::service::RequestContext;
use serde_json::json;

/// A plan lasts no longer.
const PATIENCE: Duration = Duration::from_secs(590);
const MOST_SHOWN: usize = 8000;
const FIELD: &str = "approve";

pub(super) enum Reply {
    Yes,
    No,
    /// By a person, or by a client that is set never to ask, as Codex can be.
    Declined,
    /// Nobody answered: there is no dialog, or it was dismissed.
    Absent,
}

impl From<ElicitResult> for Reply {
    fn from(result: ElicitResult) -> Self {
        let is_ticked =
            result.content.as_ref().and_then(|content| content.get(FIELD)).is_none_or(|value| value == true);
        match result.action {
            ElicitationAction::Accept if is_ticked => Self::Yes,
            ElicitationAction::Accept => Self::No,
            ElicitationAction::Decline => Self::Declined,
            _ => Self::Absent,
        }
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
fn form(question: &str) -> Result<ElicitRequestParams, Failure> {
    let shown = shorten(question, MOST_SHOWN);
    let cut = if shown.len() == question.len() {
        ""
    } else {
        "\n[cut here; dismiss this to see all of it with `hookgate approve`]"
    };
    let form = json!({
        "mode": "form",
        "message": format!("{shown}{cut}"),
        "requestedSchema": {
            "type": "object",
            "properties": {FIELD: {"type": "boolean", "title": "Allow this once"}},
            "required": [FIELD],
        },
    });
    serde_json::from_value(form)
        .map_err(|error| Failure::new(Code::Internal, format!("cannot build the question: {error}")))
}

pub(super) async fn now(client: &RequestContext<RoleServer>, question: &str) -> Result<Reply, Failure> {
    let result = client.peer.create_elicitation_with_timeout(form(question)?, Some(PATIENCE)).await;
    Ok(result.map_or(Reply::Absent, Reply::from))
}

pub(super) fn round_trip(question: &str, state: String) -> Result<InputRequiredResult, Failure> {
    let request = InputRequest::Elicitation(ElicitRequest::new(form(question)?));
    Ok(InputRequiredResult::new(Some([(FIELD.into(), request)].into()), Some(state)))
}

pub(super) fn reply_in(responses: Option<&InputResponses>) -> Reply {
    let result =
        responses.and_then(|responses| serde_json::from_value::<ElicitResult>(responses.get(FIELD)?.clone()).ok());
    result.map_or(Reply::Absent, Reply::from)
}

//! An agent's hook event, read into one shape.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};

use hookgate_protocol::text::{one_line, shorten};
use hookgate_protocol::{Code, Failure, MESSAGE_LIMIT};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::CommandHook;
use super::event_names::phase_named;
use crate::mcp::{self, SERVER_NAME};
use crate::tool_call::ToolCall;

const MOST_ERROR: usize = 10_000;

/// The moment at which an agent runs its hook.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Phase {
    /// Before a tool, when the call can still be stopped.
    Before,
    /// After a tool.
    After,
    /// After a tool that failed, in an agent that has an event of its own for that.
    Failed,
    /// At the start of a session.
    SessionStart,
    /// An event that is known to start no call.
    Other,
}

/// Whether an answer of `ask` would be put to a person.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Dialog {
    Present,
    /// The agent may turn the question into a refusal, so the call is held for approval as well.
    Unlikely,
    Absent,
}

/// One event of any agent.
pub(crate) struct AgentEvent {
    pub(crate) phase: Phase,
    pub(crate) session: Option<String>,
    /// The agent's own id for this call of a tool.
    pub(crate) call: Option<String>,
    /// The agent was just started here, rather than carrying on after a compaction.
    pub(crate) is_fresh_start: bool,
    /// The working directory. An agent may leave it relative or empty; [`AgentEvent::read`] makes it absolute.
    pub(crate) cwd: PathBuf,
    /// The tool's name, or nothing if the event is not about a tool.
    pub(crate) tool: String,
    /// The tool's arguments.
    pub(crate) input: Value,
    /// What the model is about to be shown of the tool's result.
    pub(crate) output: Value,
    /// Why the tool failed, if it did.
    pub(crate) error: Option<String>,
    /// The tool belongs to hookgate's MCP server, which judges its own calls.
    pub(crate) is_own_tool: bool,
    pub(crate) dialog: Dialog,
}

impl AgentEvent {
    /// An event without a directory of its own is at `start`, or else where this process is.
    pub(crate) fn read(agent: &dyn CommandHook, input: impl Read, start: Option<&Path>) -> Result<Self, Failure> {
        let mut bytes = Vec::new();
        let length = input.take(MESSAGE_LIMIT as u64 + 1).read_to_end(&mut bytes);
        if length.map_err(|error| Failure::io("cannot read the agent's event", error))? > MESSAGE_LIMIT {
            return Err(Failure::new(Code::Limit, "the agent's event is over the 128 MiB limit"));
        }
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii_start();
        if !json.starts_with(b"{") {
            return Err(malformed("it is not a JSON object"));
        }
        let mut event = agent.read_event(&without_lone_surrogates(json))?;
        if event.phase == Phase::Before && event.tool.is_empty() {
            return Err(malformed("it names no tool"));
        }
        if event.phase == Phase::Failed {
            event.error.get_or_insert_with(|| "the tool failed".into());
        }
        event.cwd = absolute_cwd(event.cwd, start)?;
        Ok(event)
    }

    pub(crate) fn tool_call(&self) -> ToolCall<'_> {
        ToolCall::new(&self.tool, &self.input, &self.cwd)
    }
}

fn absolute_cwd(cwd: PathBuf, start: Option<&Path>) -> Result<PathBuf, Failure> {
    if cwd.as_os_str().as_encoded_bytes().contains(&0) {
        return Err(malformed("its cwd holds a NUL"));
    }
    if cwd.is_absolute() {
        return Ok(cwd);
    }
    std::path::absolute(start.unwrap_or(Path::new(".")).join(cwd))
        .map_err(|error| Failure::io("cannot find the working directory", error))
}

/// The failure for an event that cannot be read.
pub(crate) fn malformed(problem: impl std::fmt::Display) -> Failure {
    Failure::new(Code::Protocol, format!("the agent's event is cut off or malformed ({problem})"))
}

/// JavaScript can cut a string between the halves of a pair. It writes such a half to a file as U+FFFD.
fn without_lone_surrogates(json: &[u8]) -> Cow<'_, [u8]> {
    /// The length of `\uXXXX`.
    const ESCAPE: usize = 6;
    let is_high =
        |at| matches!(json.get(at..), Some([b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', ..]));
    let is_low = |at| matches!(json.get(at..), Some([b'\\', b'u', b'd' | b'D', b'c'..=b'f' | b'C'..=b'F', ..]));
    let mut mended = Cow::from(json);
    let mut at = 0;
    while let Some(offset) = json.get(at..).and_then(|rest| rest.iter().position(|&byte| byte == b'\\')) {
        at += offset;
        if is_high(at) && is_low(at + ESCAPE) {
            at += 2 * ESCAPE;
        } else if is_high(at) || is_low(at) {
            if let Some(escape) = mended.to_mut().get_mut(at..at + ESCAPE) {
                escape.copy_from_slice(br"\ufffd");
            }
            at += ESCAPE;
        } else {
            // The next byte may be a backslash that starts no escape.
            at += 2;
        }
    }
    mended
}

/// The format that most agents send, in each of its spellings, since some agents run another's hooks.
///
/// Results stay raw, since they can be large and need not be valid Unicode.
#[derive(Deserialize)]
pub(crate) struct CommonFields<'a> {
    #[serde(alias = "event")]
    hook_event_name: Option<String>,
    session_id: Option<String>,
    #[serde(default)]
    tool_use_id: Value,
    cwd: Option<PathBuf>,
    source: Option<String>,
    pub(crate) permission_mode: Option<String>,
    #[serde(alias = "tool")]
    tool_name: Option<String>,
    #[serde(alias = "args", default)]
    tool_input: Value,
    #[serde(alias = "result", borrow)]
    tool_response: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
    #[serde(default)]
    mcp_context: Value,
}

/// A tool's result that can say that the tool failed.
#[derive(Deserialize)]
struct ToolResult<'a> {
    #[serde(borrow)]
    error: Option<&'a RawValue>,
    #[serde(default, alias = "IsError", alias = "isError")]
    is_error: bool,
    #[serde(borrow, alias = "Content")]
    content: Option<&'a RawValue>,
}

impl<'a> CommonFields<'a> {
    /// Fails for an event whose name is not known, since that may be a call that nothing would judge.
    pub(crate) fn parse(json: &'a [u8]) -> Result<Self, Failure> {
        let fields: Self = serde_json::from_slice(json).map_err(malformed)?;
        if fields.phase().is_some() {
            return Ok(fields);
        }
        let name = one_line(&shorten(fields.hook_event_name.as_deref().unwrap_or_default(), 100));
        let fix = "upgrade hookgate, or run `hookgate install` to register it only for the events that it knows";
        Err(Failure::new(Code::Protocol, format!("the event `{name}` is unknown in this form; {fix}")))
    }

    fn phase(&self) -> Option<Phase> {
        let has_tool = self.tool_name.as_ref().is_some_and(|tool| !tool.is_empty()) || !self.tool_input.is_null();
        phase_named(self.hook_event_name.as_deref().unwrap_or_default(), has_tool)
    }

    /// For an agent that reports a tool's failure inside an ordinary result.
    pub(crate) fn with_error_from_result(self) -> Self {
        Self { error: self.error.or_else(|| error_in(self.tool_response?)), ..self }
    }

    /// `own_tool_prefix` is what the agent puts before the name of each tool of hookgate's MCP server.
    pub(crate) fn into_event(self, own_tool_prefix: &str) -> AgentEvent {
        let phase = self.phase().unwrap_or(Phase::Before);
        let tool = self.tool_name.unwrap_or_default();
        let has_own_name = tool.strip_prefix(own_tool_prefix).is_some_and(mcp::has_tool);
        let is_from_own_server = self.mcp_context.get("server_name").is_none_or(|server| server == SERVER_NAME);
        AgentEvent {
            phase,
            session: self.session_id.filter(|id| !id.is_empty()),
            call: self.tool_use_id.as_str().filter(|id| !id.is_empty()).map(String::from),
            is_fresh_start: !matches!(self.source.as_deref(), Some("compact" | "clear")),
            cwd: self.cwd.unwrap_or_default(),
            tool,
            input: self.tool_input,
            output: self.tool_response.or(self.error).map(output_of).unwrap_or_default(),
            error: self.error.map(error_text),
            is_own_tool: has_own_name && is_from_own_server,
            dialog: Dialog::Absent,
        }
    }
}

/// One that nests too deeply to be parsed is still masked, as text.
fn output_of(result: &RawValue) -> Value {
    serde_json::from_str(result.get()).unwrap_or_else(|_| result.get().into())
}

fn error_in(response: &RawValue) -> Option<&RawValue> {
    // serde would also read a list as this struct.
    if !response.get().starts_with('{') {
        return None;
    }
    let result: ToolResult = serde_json::from_str(response.get()).ok()?;
    let flagged = result.is_error.then(|| result.content.unwrap_or(response));
    result.error.or(flagged)
}

fn error_text(error: &RawValue) -> String {
    let value: Value = serde_json::from_str(error.get()).unwrap_or_default();
    let text = value.as_str().or_else(|| value.get("message")?.as_str()).unwrap_or(error.get());
    shorten(text, MOST_ERROR).into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn event(json: &Value) -> AgentEvent {
        CommonFields::parse(json.to_string().as_bytes()).unwrap().with_error_from_result().into_event("own_")
    }

    #[test]
    fn only_a_lone_half_of_a_pair_is_replaced() {
        for (json, mended) in [
            (r"a\ud83d b", r"a\ufffd b"),
            (r"\uDE00\ud83d", r"\ufffd\ufffd"),
            (r"\ud83d\ude00", r"\ud83d\ude00"),
            (r"\\ud83d \u00e9", r"\\ud83d \u00e9"),
            (r"cut \ud83", r"cut \ud83"),
        ] {
            assert_eq!(without_lone_surrogates(json.as_bytes()), mended.as_bytes(), "{json}");
        }
    }

    #[test]
    fn an_event_without_a_name_is_a_call() {
        assert_eq!(event(&json!({})).phase, Phase::Before);
        assert_eq!(event(&json!({"event": "postToolUse"})).phase, Phase::After);
        assert_eq!(event(&json!({"hook_event_name": "SessionEnd"})).phase, Phase::Other);
    }

    #[test]
    fn a_failure_is_found_inside_a_result() {
        let error = |result: Value| event(&json!({"result": result})).error;
        assert_eq!(error(json!({"error": {"message": "boom"}})).as_deref(), Some("boom"));
        assert_eq!(error(json!({"IsError": true, "Content": "boom"})).as_deref(), Some("boom"));
        assert_eq!(error(json!({"content": "fine"})), None);
        assert_eq!(error(json!(["boom", true, "boom"])), None);
    }

    #[test]
    fn another_server_cannot_pass_for_hookgates() {
        assert!(event(&json!({"tool": "own_delete"})).is_own_tool);
        assert!(!event(&json!({"tool": "own_x_delete"})).is_own_tool);
        assert!(!event(&json!({"tool": "own_delete", "mcp_context": {"server_name": "other"}})).is_own_tool);
    }
}

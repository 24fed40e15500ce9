//! An agent's hook event, read into one shape.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};

use hookgate_protocol::text::shorten;
use hookgate_protocol::{Code, Failure, MESSAGE_LIMIT};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::agents::{Agent, SERVER_NAME, mcp};

const MOST_ERROR: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Phase {
    Before,
    After,
    /// An event of its own for a tool that failed.
    Failed,
    SessionStart,
    /// Nothing that hookgate acts on.
    Other,
}

pub(super) struct Payload {
    pub(super) phase: Phase,
    pub(super) session: Option<String>,
    /// The agent was just started here, rather than carrying on after a compaction.
    pub(super) is_fresh_start: bool,
    pub(super) cwd: PathBuf,
    pub(super) tool: String,
    pub(super) input: Value,
    pub(super) error: Option<String>,
    /// The MCP server judges its own calls.
    pub(super) is_own_tool: bool,
    pub(super) dialog: Dialog,
}

/// Whether an answer of `ask` would be put to a person.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialog {
    Present,
    /// `claude -p` turns a question into a refusal, unless it was given a tool to ask with.
    Unlikely,
    Absent,
}

fn dialog_of(agent: Agent, permission_mode: Option<&str>) -> Dialog {
    if agent != Agent::Claude || permission_mode == Some("dontAsk") {
        Dialog::Absent
    } else if std::env::var_os("CLAUDE_CODE_ENTRYPOINT").is_some_and(|entry| entry == "sdk-cli") {
        Dialog::Unlikely
    } else {
        Dialog::Present
    }
}

/// The aliases are BharatCode's names. Results stay raw, since they can be large and need not be valid Unicode.
#[derive(Deserialize)]
struct Fields<'a> {
    #[serde(alias = "event")]
    hook_event_name: Option<String>,
    session_id: Option<String>,
    cwd: Option<PathBuf>,
    source: Option<String>,
    permission_mode: Option<String>,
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

fn malformed(problem: impl std::fmt::Display) -> Failure {
    Failure::new(Code::Protocol, format!("the agent's event is cut off or malformed ({problem})"))
}

fn phase_of(name: &str) -> Option<Phase> {
    Some(match name.to_ascii_lowercase().as_str() {
        "" => return None,
        "pretooluse" | "beforetool" => Phase::Before,
        "posttooluse" | "aftertool" => Phase::After,
        "posttoolusefailure" | "onerror" => Phase::Failed,
        "sessionstart" | "onsession" => Phase::SessionStart,
        _ => Phase::Other,
    })
}

/// JavaScript can cut a string between the halves of a pair. It writes such a half to a file as U+FFFD.
fn without_lone_surrogates(json: &[u8]) -> Cow<'_, [u8]> {
    let half_at = |at: usize| match json.get(at..at + 4)? {
        [b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B'] => Some(true),
        [b'\\', b'u', b'd' | b'D', b'c'..=b'f' | b'C'..=b'F'] => Some(false),
        _ => None,
    };
    let (mut mended, mut at) = (Cow::from(json), 0);
    while let Some(offset) = json.get(at..).and_then(|rest| rest.iter().position(|&byte| byte == b'\\')) {
        at += offset;
        at += match half_at(at) {
            Some(true) if half_at(at + 6) == Some(false) => 12,
            Some(_) => {
                mended.to_mut().get_mut(at + 2..at + 6).into_iter().for_each(|digits| digits.copy_from_slice(b"fffd"));
                6
            }
            None => 2,
        };
    }
    mended
}

fn error_text(error: &RawValue) -> String {
    let value: Value = serde_json::from_str(error.get()).unwrap_or_default();
    let text = value.as_str().or_else(|| value.get("message")?.as_str()).unwrap_or(error.get());
    shorten(text, MOST_ERROR).into()
}

/// Gemini CLI and BharatCode report a failure inside an ordinary result.
fn error_in(agent: Agent, response: &RawValue) -> Option<String> {
    #[derive(Deserialize)]
    struct Response<'a> {
        #[serde(borrow)]
        error: Option<&'a RawValue>,
        #[serde(default, alias = "IsError", alias = "isError")]
        is_error: bool,
        #[serde(borrow, alias = "Content")]
        content: Option<&'a RawValue>,
    }
    if !matches!(agent, Agent::Gemini | Agent::Bharatcode) || !response.get().starts_with('{') {
        return None;
    }
    let parsed: Response = serde_json::from_str(response.get()).ok()?;
    parsed.error.or(parsed.is_error.then(|| parsed.content.unwrap_or(response))).map(error_text)
}

fn is_own_tool(agent: Agent, tool: &str, mcp_context: &Value) -> bool {
    let (prefix, separator) = match agent {
        Agent::Gemini => ("mcp_", "_"),
        Agent::Bharatcode => ("", "__"),
        _ => ("mcp__", "__"),
    };
    let name = [prefix, SERVER_NAME, separator].into_iter().try_fold(tool, str::strip_prefix);
    name.is_some_and(mcp::has_tool) && mcp_context.get("server_name").is_none_or(|server| server == SERVER_NAME)
}

impl Payload {
    /// An event without a directory of its own is at `start`, or else where this process is.
    pub(super) fn read(agent: Agent, input: impl Read, start: Option<&Path>) -> Result<Self, Failure> {
        let mut bytes = Vec::with_capacity(8 << 10);
        let read = input.take(MESSAGE_LIMIT as u64 + 1).read_to_end(&mut bytes);
        if read.map_err(|error| Failure::io("cannot read the agent's event", error))? > MESSAGE_LIMIT {
            return Err(Failure::new(Code::Limit, "the agent's event is over the 128 MiB limit"));
        }
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii_start();
        if !json.starts_with(b"{") {
            return Err(malformed("it is not a JSON object"));
        }
        let json = without_lone_surrogates(json);
        let fields: Fields = serde_json::from_slice(&json).map_err(malformed)?;
        let tool = fields.tool_name.unwrap_or_default();
        let phase = fields.hook_event_name.as_deref().and_then(phase_of).unwrap_or(Phase::Before);
        if phase == Phase::Before && tool.is_empty() {
            return Err(malformed("it names no tool"));
        }
        let cwd = match fields.cwd.unwrap_or_default() {
            cwd if cwd.as_os_str().as_encoded_bytes().contains(&0) => return Err(malformed("its cwd holds a NUL")),
            cwd if cwd.is_absolute() => cwd,
            cwd => std::path::absolute(start.unwrap_or(Path::new(".")).join(cwd))
                .map_err(|error| Failure::io("cannot find the working directory", error))?,
        };
        let reported = fields.error.map(error_text).or_else(|| error_in(agent, fields.tool_response?));
        Ok(Self {
            session: fields.session_id.filter(|id| !id.is_empty()),
            is_fresh_start: !matches!(fields.source.as_deref(), Some("compact" | "clear")),
            input: match fields.tool_input {
                // BharatCode reads an argument's name in any case, and the last spelling wins.
                Value::Object(input) if agent == Agent::Bharatcode => {
                    input.into_iter().map(|(name, value)| (name.to_lowercase(), value)).collect()
                }
                input => input,
            },
            error: reported.or_else(|| (phase == Phase::Failed).then(|| "the tool failed".into())),
            is_own_tool: is_own_tool(agent, &tool, &fields.mcp_context),
            dialog: dialog_of(agent, fields.permission_mode.as_deref()),
            phase,
            cwd,
            tool,
        })
    }
}

//! GitHub Copilot CLI.

use std::path::{Path, PathBuf};
use std::time::Duration;

use hookgate_config::Dirs;
use hookgate_protocol::{Exposure, Failure};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::adapter::answer::{Answer, as_text};
use crate::adapter::checkup::Checkup;
use crate::adapter::event::{AgentEvent, Dialog, Phase, malformed};
use crate::adapter::hook_entries::{self, Handler};
use crate::adapter::{Agent, CommandHook, SettingsFiles, USUAL_DEADLINE, obstacles, server_entry, sessions};
use crate::json::text;
use crate::mcp;
use crate::settings::{Change, JsonFile};
use crate::tool_call::{Action, ToolCall, patch};

/// Long enough for a slow command; hookgate has its own timeouts.
const MCP_TIMEOUT_MS: u32 = 3_600_000;

/// Guarded by command hooks, which have a file to themselves.
pub(super) struct Copilot;

/// What it sends. An event has no name, and is told by its fields.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields {
    session_id: Option<String>,
    #[serde(default)]
    cwd: PathBuf,
    #[serde(default)]
    tool_name: String,
    #[serde(default)]
    tool_args: Value,
    tool_result: Option<ToolResult>,
    error: Option<Value>,
    source: Option<String>,
    timestamp: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult {
    #[serde(default)]
    text_result_for_llm: Value,
}

impl Fields {
    fn phase(&self) -> Phase {
        match (self.tool_name.is_empty() && self.tool_args.is_null(), &self.tool_result, &self.error) {
            (false, Some(_), _) => Phase::After,
            (false, None, Some(_)) => Phase::Failed,
            (true, ..) if self.source.is_some() => Phase::SessionStart,
            (true, ..) if self.timestamp.is_some() => Phase::Other,
            _ => Phase::Before,
        }
    }
}

/// The project, if it is Copilot that has started this hook.
pub(super) fn running_in() -> Option<PathBuf> {
    std::env::var_os("COPILOT_PROJECT_DIR").map(PathBuf::from).filter(|directory| directory.is_absolute())
}

/// Whether hookgate is registered under Copilot's own name.
pub(super) fn is_guarded() -> bool {
    Copilot.settings_files(&Dirs::from_env()).hooks.is_file()
}

/// Arguments may come as the text of their JSON, and a patch comes as bare text.
pub(super) fn arguments_in(sent: Value) -> Value {
    let Value::String(text) = &sent else { return sent };
    serde_json::from_str(text).ok().filter(Value::is_object).unwrap_or_else(|| json!({"input": text}))
}

impl Agent for Copilot {
    fn name(&self) -> &'static str {
        "copilot"
    }

    fn title(&self) -> &'static str {
        "GitHub Copilot CLI"
    }

    /// A tool for AWS is called `copilot` too.
    fn is_program(&self, program: &Path) -> bool {
        program.canonicalize().is_ok_and(|real| real.to_string_lossy().contains("@github"))
    }

    fn settings_files(&self, dirs: &Dirs) -> SettingsFiles {
        let directory = dirs.by_variable.get("COPILOT_HOME").cloned().unwrap_or_else(|| dirs.home.join(".copilot"));
        SettingsFiles {
            hooks: directory.join("hooks/hookgate.json"),
            servers: directory.join("mcp-config.json"),
            in_project: &[
                ".github/copilot/settings.json",
                ".github/copilot/settings.local.json",
                ".claude/settings.json",
                ".claude/settings.local.json",
            ],
        }
    }

    fn plan(&self, dirs: &Dirs, program: Option<&str>) -> Result<Vec<Change>, Failure> {
        let files = self.settings_files(dirs);
        let mut servers = JsonFile::read(&files.servers)?;
        server_entry::set(&mut servers, program, &json!({"type": "local", "tools": ["*"], "timeout": MCP_TIMEOUT_MS}))?;
        Ok(Change::to_own_file(files.hooks, program.map(hooks_file)).into_iter().chain(servers.change()?).collect())
    }

    fn advice(&self) -> &'static [&'static str] {
        &[]
    }

    fn obstacles(&self, dirs: &Dirs) -> Vec<String> {
        let files = self.settings_files(dirs);
        let account = ["settings.json", "config.json"].map(|name| JsonFile::read(&files.servers.with_file_name(name)));
        let all = account.into_iter().flatten().chain(obstacles::project_settings(&files));
        all.filter_map(|settings| obstacles::all_hooks_disabled(&settings)).collect()
    }

    fn examine(&self, dirs: &Dirs, checkup: &mut Checkup) -> Result<(), Failure> {
        let files = self.settings_files(dirs);
        let hooks = JsonFile::read(&files.hooks)?;
        checkup.problems.extend(obstacles::all_hooks_disabled(&hooks));
        let handlers = handlers(&hooks.value);
        if checkup.hook_before_tools(self, &files.hooks, &handlers, ".*").is_some() {
            checkup.other_hooks(self, &handlers);
            checkup.mcp_server(&files.servers, server_entry::command_in(&JsonFile::read(&files.servers)?.value));
        }
        Ok(())
    }

    fn command_hook(&self) -> Option<&dyn CommandHook> {
        Some(self)
    }
}

impl CommandHook for Copilot {
    fn event_name(&self, phase: Phase) -> Option<&'static str> {
        match phase {
            Phase::Before => Some("preToolUse"),
            Phase::After => Some("postToolUse"),
            Phase::Failed => Some("postToolUseFailure"),
            Phase::SessionStart => Some("sessionStart"),
            Phase::Other => None,
        }
    }

    fn deadline(&self) -> Duration {
        USUAL_DEADLINE
    }

    fn read_event(&self, json: &[u8]) -> Result<AgentEvent, Failure> {
        let fields: Fields = serde_json::from_slice(json).map_err(malformed)?;
        Ok(AgentEvent {
            phase: fields.phase(),
            session: fields.session_id,
            call: None,
            is_fresh_start: true,
            cwd: fields.cwd,
            is_own_tool: fields.tool_name.strip_prefix("hookgate-").is_some_and(mcp::has_tool),
            tool: fields.tool_name,
            input: arguments_in(fields.tool_args),
            error: fields.error.as_ref().map(as_text),
            output: fields.tool_result.map(|result| result.text_result_for_llm).or(fields.error).unwrap_or_default(),
            dialog: Dialog::Absent,
        })
    }

    fn project(&self, event: &AgentEvent) -> PathBuf {
        running_in().unwrap_or_else(|| sessions::first_directory(self, event))
    }

    fn translate(&self, call: ToolCall) -> Result<Action, Failure> {
        let kind = match call.name() {
            "str_replace_editor" => call.arguments()?.text(&["command"])?,
            name => name,
        };
        match kind {
            "bash" | "powershell" => call.shell(&[]),
            "view" => call.read(&["path"]),
            "grep" | "rg" => call.each_path(|call| call.grep(&["path"])),
            "glob" => call.each_path(|call| call.glob(&["path"])),
            "create" => call.write(&["path"]),
            "edit" | "str_replace" if call.has("old_str") && call.has("new_str") => call.edit(&["path"]),
            "edit" | "str_replace" | "insert" => call.rewrite(&["path"]),
            "apply_patch" => call.patch(&["input", "patch"], patch::codex::parse),
            _ => Ok(call.other()),
        }
    }

    /// The output of a command in the background reaches the model past every hook, as a failure's does elsewhere.
    fn exposure(&self, event: &AgentEvent) -> Option<Exposure> {
        (text(&event.input, "mode") == Some("async")).then_some(Exposure::OnFailure)
    }

    fn encode(&self, answer: &Answer) -> Option<Value> {
        Some(match answer {
            Answer::Silence => return None,
            Answer::Ask(reason) | Answer::Deny(reason) => {
                json!({"permissionDecision": "deny", "permissionDecisionReason": reason})
            }
            Answer::Feedback(_, text) | Answer::Warning { for_model: text, .. } => json!({"additionalContext": text}),
            Answer::Replace { output, for_model, .. } => {
                let text = format!("{}\n{for_model}", as_text(output));
                json!({"modifiedResult": {"resultType": "success", "textResultForLlm": text.trim_end()}})
            }
        })
    }

    fn sample_write(&self, path: &str) -> Value {
        json!({"sessionId": "doctor", "toolName": "create", "toolArgs": {"path": path, "file_text": "x"}})
    }
}

fn hooks_file(program: &str) -> String {
    let handlers = |(phase, event): (Phase, &str)| {
        let command = hook_entries::command_or_refusal(&Copilot, phase, program);
        (event.into(), json!([{"type": "command", "command": command, "timeoutSec": hook_entries::TIMEOUT_SECONDS}]))
    };
    let hooks = Map::from_iter(hook_entries::hooked_events(&Copilot).map(handlers));
    format!("{:#}\n", json!({"version": 1, "hooks": hooks}))
}

fn handlers(settings: &Value) -> Vec<Handler<'_>> {
    let mut found = Vec::new();
    for (event, definitions) in settings.get("hooks").and_then(Value::as_object).into_iter().flatten() {
        for (index, definition) in definitions.as_array().into_iter().flatten().enumerate() {
            let matcher = text(definition, "matcher");
            found.push(Handler { event, position: (index, 0), matcher, definition });
        }
    }
    found
}

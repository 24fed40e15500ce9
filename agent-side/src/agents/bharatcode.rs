//! BharatCode.

use std::path::{Path, PathBuf};
use std::time::Duration;

use hookgate_config::Dirs;
use hookgate_protocol::text::show_path;
use hookgate_protocol::{Exposure, Failure};
use serde_json::{Value, json};

use crate::adapter::answer::Answer;
use crate::adapter::checkup::Checkup;
use crate::adapter::event::{AgentEvent, CommonFields, Phase};
use crate::adapter::hook_entries::{self, Handler, runs_hookgate};
use crate::adapter::server_entry::{self, ServerCommand};
use crate::adapter::{Agent, CommandHook, SettingsFiles, obstacles};
use crate::json::{items, text};
use crate::mcp::SERVER_NAME;
use crate::settings::{Change, JsonFile, replace_entry};
use crate::tool_call::{Action, ToolCall, patch};

const BEFORE_TOOL: &str = "PreToolUse";

/// Guarded by command hooks. Its settings keep hooks and MCP servers in two flat lists.
pub(super) struct BharatCode;

impl Agent for BharatCode {
    fn name(&self) -> &'static str {
        "bharatcode"
    }

    fn title(&self) -> &'static str {
        "BharatCode"
    }

    fn settings_files(&self, dirs: &Dirs) -> SettingsFiles {
        let file = dirs.bharatcode_config();
        SettingsFiles { hooks: file.clone(), servers: file, in_project: &[".bharatcode.json"] }
    }

    fn plan(&self, dirs: &Dirs, program: Option<&str>) -> Result<Vec<Change>, Failure> {
        let mut settings = JsonFile::read(&self.settings_files(dirs).hooks)?;
        set_hooks(&mut settings, program)?;
        set_server(&mut settings, program)?;
        Ok(settings.change()?.into_iter().collect())
    }

    fn advice(&self) -> &'static [&'static str] {
        &["A `hooks` array in a project's .bharatcode.json replaces these hooks; `hookgate doctor` checks for that."]
    }

    fn obstacles(&self, dirs: &Dirs) -> Vec<String> {
        let files = self.settings_files(dirs);
        let mut found = Vec::new();
        if let Ok(account) = JsonFile::read(&files.hooks) {
            found.extend(obstacles::comments(self, &account));
            found.extend(obstacles::byte_order_mark(self, &account));
        }
        let projects = obstacles::project_settings(&files);
        found.extend(projects.iter().filter_map(|project| hooks_replaced(project, &files.hooks)));
        found
    }

    fn examine(&self, dirs: &Dirs, checkup: &mut Checkup) -> Result<(), Failure> {
        let file = self.settings_files(dirs).hooks;
        let settings = JsonFile::read(&file)?;
        let handlers = handlers(&settings.value);
        if checkup.hook_before_tools(self, &file, &handlers, "/.*/").is_some() {
            checkup.other_hooks(self, &handlers);
            checkup.mcp_server(&file, server(&settings.value).and_then(ServerCommand::of));
        }
        Ok(())
    }

    fn command_hook(&self) -> Option<&dyn CommandHook> {
        Some(self)
    }
}

impl CommandHook for BharatCode {
    fn event_name(&self, phase: Phase) -> Option<&'static str> {
        match phase {
            Phase::Before => Some(BEFORE_TOOL),
            Phase::After => Some("PostToolUse"),
            Phase::SessionStart => Some("SessionStart"),
            Phase::Failed | Phase::Other => None,
        }
    }

    /// By default it kills a hook after five seconds, and lets the call through.
    fn deadline(&self) -> Duration {
        Duration::from_millis(3700)
    }

    fn read_event(&self, json: &[u8]) -> Result<AgentEvent, Failure> {
        let mut event = CommonFields::parse(json)?.with_error_from_result().into_event("hookgate__");
        // It reads an argument's name in any case, and the last spelling wins.
        if let Value::Object(input) = event.input {
            event.input = input.into_iter().map(|(name, value)| (name.to_lowercase(), value)).collect();
        }
        Ok(event)
    }

    /// Its hooks always run in the project.
    fn project(&self, event: &AgentEvent) -> PathBuf {
        event.cwd.clone()
    }

    fn translate(&self, call: ToolCall) -> Result<Action, Failure> {
        match call.name() {
            "bash" => call.shell_with_input(&["cwd"]),
            "view" => call.read(&["path"]),
            "ls" => call.list(&["path"]),
            "grep" => call.grep(&["path"]),
            "glob" => call.glob(&["path"]),
            "write" => call.write(&["path"]),
            "edit" => call.edit(&["path"]),
            "multiedit" => call.multi_edit(&["path"]),
            "format" | "rename" | "notebook_edit" => call.rewrite(&["path", "notebook_path"]),
            "patch" => call.patch(&["patch"], patch::unified::parse),
            _ => Ok(call.other()),
        }
    }

    fn exposure(&self, _: &AgentEvent) -> Option<Exposure> {
        Some(Exposure::Always)
    }

    fn encode(&self, answer: &Answer) -> Option<Value> {
        match answer {
            // It ignores the output of every hook but the one before a tool.
            Answer::Silence | Answer::Feedback(..) | Answer::Warning { .. } | Answer::Replace { .. } => None,
            Answer::Ask(reason) | Answer::Deny(reason) => Some(json!({"decision": {"block": true, "reason": reason}})),
        }
    }

    fn sample_write(&self, path: &str) -> Value {
        json!({"event": BEFORE_TOOL, "session_id": "doctor", "tool": "write", "args": {"path": path, "content": "x"}})
    }
}

fn event_of(definition: &Value) -> &str {
    text(definition, "event").unwrap_or_default()
}

fn handlers(settings: &Value) -> Vec<Handler<'_>> {
    let handler = |(index, definition)| Handler {
        event: event_of(definition),
        position: (index, 0),
        matcher: text(definition, "match"),
        definition,
    };
    items(settings, "hooks").iter().enumerate().map(handler).collect()
}

fn define_hook(agent: &dyn CommandHook, phase: Phase, program: &str) -> Value {
    let command = hook_entries::command_or_refusal(agent, phase, program);
    json!({"event": agent.event_name(phase), "command": command, "timeout_seconds": hook_entries::TIMEOUT_SECONDS})
}

fn set_hooks(settings: &mut JsonFile, program: Option<&str>) -> Result<(), Failure> {
    for (event, definition) in hook_entries::wanted(&BharatCode, &handlers(&settings.value), program, define_hook) {
        let is_ours = |entry: &Value| event_of(entry) == event && runs_hookgate(&BharatCode, entry);
        replace_entry(settings.list(&["hooks"])?, definition, is_ours);
        settings.prune(&["hooks"]);
    }
    Ok(())
}

fn is_our_server(entry: &Value) -> bool {
    text(entry, "name") == Some(SERVER_NAME)
}

fn server(settings: &Value) -> Option<&Value> {
    items(settings, "mcp").iter().find(|entry| is_our_server(entry))
}

fn set_server(settings: &mut JsonFile, program: Option<&str>) -> Result<(), Failure> {
    let existing = server(&settings.value);
    let defaults = json!({"name": SERVER_NAME, "transport": "stdio"});
    let wanted = program.map(|program| server_entry::updated(existing, &defaults, program));
    if existing.is_some() || wanted.is_some() {
        replace_entry(settings.list(&["mcp"])?, wanted, is_our_server);
    }
    settings.prune(&["mcp"]);
    Ok(())
}

/// A project's hooks take the place of the account's.
fn hooks_replaced(project: &JsonFile, account: &Path) -> Option<String> {
    let handlers = handlers(&project.value);
    let is_guard = |handler: &Handler| handler.event == BEFORE_TOOL && runs_hookgate(&BharatCode, handler.definition);
    if handlers.is_empty() || handlers.iter().any(is_guard) {
        return None;
    }
    let (project, account) = (project.shown_path(), show_path(account));
    Some(format!("the `hooks` in {project} replace hookgate's; copy hookgate's entries there from {account}"))
}

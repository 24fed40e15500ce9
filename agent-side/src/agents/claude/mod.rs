//! Claude Code.

mod hidden_commands;

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use hookgate_config::Dirs;
use hookgate_protocol::{Exposure, Failure};
use serde_json::{Value, json};

use super::copilot;
use crate::adapter::answer::{Answer, additional_context, permission_decision, warning, with_message};
use crate::adapter::checkup::Checkup;
use crate::adapter::event::{AgentEvent, CommonFields, Dialog, Phase};
use crate::adapter::{
    Agent, CommandHook, SettingsFiles, USUAL_DEADLINE, hook_entries, obstacles, server_entry, sessions,
};
use crate::settings::{Change, JsonFile};
use crate::tool_call::{Action, ToolCall, patch};

/// Guarded by command hooks, and the only such agent that can put a hook's question to its user.
pub(super) struct Claude;

impl Agent for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn title(&self) -> &'static str {
        "Claude Code"
    }

    fn settings_files(&self, dirs: &Dirs) -> SettingsFiles {
        let (hooks, servers) = match dirs.by_variable.get("CLAUDE_CONFIG_DIR") {
            Some(directory) => (directory.join("settings.json"), directory.join(".claude.json")),
            None => (dirs.home.join(".claude/settings.json"), dirs.home.join(".claude.json")),
        };
        SettingsFiles { hooks, servers, in_project: &[".claude/settings.json", ".claude/settings.local.json"] }
    }

    fn plan(&self, dirs: &Dirs, program: Option<&str>) -> Result<Vec<Change>, Failure> {
        let files = self.settings_files(dirs);
        let mut hooks = JsonFile::read(&files.hooks)?;
        hook_entries::set_grouped(self, &mut hooks, program, hook_entries::blocking_on_failure)?;
        let mut servers = JsonFile::read(&files.servers)?;
        server_entry::set(&mut servers, program, &json!({"type": "stdio"}))?;
        Ok(hooks.change()?.into_iter().chain(servers.change()?).collect())
    }

    fn advice(&self) -> &'static [&'static str] {
        &[]
    }

    fn obstacles(&self, dirs: &Dirs) -> Vec<String> {
        let files = self.settings_files(dirs);
        let mut found = Vec::new();
        if let Ok(account) = JsonFile::read(&files.hooks) {
            found.extend(obstacles::all_hooks_disabled(&account));
            found.extend(obstacles::comments(self, &account));
        }
        found.extend(obstacles::project_settings(&files).iter().filter_map(obstacles::all_hooks_disabled));
        found
    }

    fn examine(&self, dirs: &Dirs, checkup: &mut Checkup) -> Result<(), Failure> {
        let files = self.settings_files(dirs);
        let settings = JsonFile::read(&files.hooks)?;
        let handlers = hook_entries::grouped_handlers(&settings.value);
        let Some(before) = checkup.hook_before_tools(self, &files.hooks, &handlers, ".*") else { return Ok(()) };
        if before.definition.get("onFailure").is_none_or(|action| action != "block") {
            checkup.note("a call goes through if the hook cannot run");
        }
        checkup.other_hooks(self, &handlers);
        let servers = JsonFile::read(&files.servers)?;
        checkup.mcp_server(&files.servers, server_entry::command_in(&servers.value));
        Ok(())
    }

    fn command_hook(&self) -> Option<&dyn CommandHook> {
        Some(self)
    }
}

impl CommandHook for Claude {
    fn event_name(&self, phase: Phase) -> Option<&'static str> {
        match phase {
            Phase::Before => Some("PreToolUse"),
            Phase::After => Some("PostToolUse"),
            Phase::Failed => Some("PostToolUseFailure"),
            Phase::SessionStart => Some("SessionStart"),
            Phase::Other => None,
        }
    }

    fn deadline(&self) -> Duration {
        USUAL_DEADLINE
    }

    fn read_event(&self, json: &[u8]) -> Result<AgentEvent, Failure> {
        let fields = CommonFields::parse(json)?;
        let dialog = dialog(fields.permission_mode.as_deref());
        let is_from_copilot = fields.permission_mode.is_none() && copilot::running_in().is_some();
        let event = AgentEvent { dialog, ..fields.into_event("mcp__hookgate__") };
        Ok(if is_from_copilot { from_copilot(event) } else { event })
    }

    fn project(&self, event: &AgentEvent) -> PathBuf {
        let named = env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from).filter(|directory| directory.is_absolute());
        named.unwrap_or_else(|| sessions::first_directory(self, event))
    }

    fn translate(&self, call: ToolCall) -> Result<Action, Failure> {
        match call.name() {
            "Bash" | "PowerShell" => call.shell(&[]),
            // Without a command it watches a socket.
            "Monitor" if call.has("command") => call.shell(&[]),
            // Cursor runs the hooks in Claude Code's settings, under its own names for some tools and arguments.
            "Shell" => call.shell(&["working_directory"]),
            "Read" => call.read(&["file_path", "path"]),
            "NotebookRead" => call.read(&["notebook_path"]),
            "LS" => call.list(&["path"]),
            "Grep" => call.each_path(|call| call.grep(&["path"])),
            "Glob" => call.each_path(|call| call.glob(&["path"])),
            "Write" => call.write(&["file_path", "path"]),
            // Copilot sends its patches under this name.
            "Edit" if !call.has("file_path") && call.has("input") => call.patch(&["input"], patch::codex::parse),
            "Edit" => call.edit(&["file_path", "path"]),
            "MultiEdit" => call.multi_edit(&["file_path"]),
            "NotebookEdit" => call.rewrite(&["notebook_path"]),
            "ExitWorktree" => hidden_commands::of_worktree_exit(call),
            "Skill" => {
                hidden_commands::of_skill(call, &self.settings_files(&Dirs::from_env()).hooks.with_file_name(""))
            }
            _ => Ok(call.other()),
        }
    }

    fn instruction_file(&self) -> &'static str {
        "CLAUDE.md"
    }

    fn exposure(&self, _: &AgentEvent) -> Option<Exposure> {
        Some(Exposure::OnFailure)
    }

    fn encode(&self, answer: &Answer) -> Option<Value> {
        match answer {
            Answer::Silence => None,
            Answer::Ask(reason) => Some(permission_decision("ask", reason)),
            Answer::Deny(reason) => Some(permission_decision("deny", reason)),
            Answer::Feedback(phase, text) => additional_context(self, *phase, text),
            Answer::Warning { phase, for_model, for_person } => warning(self, *phase, for_model, for_person),
            Answer::Replace { output, for_model, for_person } => {
                let mut reply = additional_context(self, Phase::After, for_model)?;
                let fields = reply.get_mut("hookSpecificOutput")?.as_object_mut()?;
                fields.retain(|_, text| text != "");
                fields.insert("updatedToolOutput".into(), output.clone());
                Some(with_message(reply, for_person))
            }
        }
    }

    fn sample_write(&self, path: &str) -> Value {
        let input = json!({"file_path": path, "content": "x"});
        json!({"hook_event_name": "PreToolUse", "session_id": "doctor", "tool_name": "Write", "tool_input": input})
    }
}

fn dialog(permission_mode: Option<&str>) -> Dialog {
    if permission_mode == Some("dontAsk") {
        Dialog::Absent
    } else if env::var_os("CLAUDE_CODE_ENTRYPOINT").is_some_and(|entry| entry == "sdk-cli") {
        // `claude -p` turns a question into a refusal, unless it was given a tool to ask with.
        Dialog::Unlikely
    } else {
        Dialog::Present
    }
}

/// Copilot runs a project's Claude hooks too. Two hooks would each want their own approval of one call.
fn from_copilot(event: AgentEvent) -> AgentEvent {
    let phase = if copilot::is_guarded() { Phase::Other } else { event.phase };
    AgentEvent { phase, dialog: Dialog::Absent, input: copilot::arguments_in(event.input), ..event }
}
